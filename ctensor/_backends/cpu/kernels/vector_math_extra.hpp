// Trigonometry, powers, remainders and rounding on whole vectors. The rules of vector_math.hpp hold.
#pragma once

#include <algorithm>
#include <cmath>

#include "vector_math.hpp"

namespace ctensor {
namespace math {

#if defined(__FMA__) || defined(__aarch64__)
constexpr bool FMA_IS_FUSED = true;
#else
constexpr bool FMA_IS_FUSED = false;
#endif

// Hands the chosen lanes to a scalar function, one by one, and keeps `result` in the others.
template <class T, class Function>
__attribute__((noinline)) Vec<T> by_lane(xsimd::batch_bool<T> chosen, Vec<T> result, Function function,
                                         Vec<T> a, Vec<T> b = Vec<T>(0)) {
    T results[LANES<T>], first[LANES<T>], second[LANES<T>], is_chosen[LANES<T>];
    store(results, result);
    store(first, a);
    store(second, b);
    store(is_chosen, select(chosen, Vec<T>(1), Vec<T>(0)));
    for (int64_t i = 0; i < LANES<T>; i++)
        if (is_chosen[i]) results[i] = function(first[i], second[i]);
    return load(results);
}

// |x| = turns * pi / 2 + r, with the sine and cosine of r.
template <class T>
struct Angle {
    using C = MathConstants<T>;
    Vec<T> x, rounded_turns, sine, cosine;

    CTENSOR_INLINE explicit Angle(Vec<T> angle) : x(angle) {
        rounded_turns = fma(abs(x), Vec<T>(T(0.6366197723675814)), Vec<T>(ROUNDER<T>));
        Vec<T> r = subtract_multiple(abs(x), rounded_turns - ROUNDER<T>, C::HALF_PI), square = r * r;
        sine = fma(r * square, polynomial(square, C::SIN), r);
        cosine = fma(square, fma(square, polynomial(square, C::COS), Vec<T>(T(-0.5))), Vec<T>(1));
    }

    // sin(|x| + extra_turns * pi / 2)
    CTENSOR_INLINE Vec<T> turned_sine(int extra_turns) const {
        constexpr int TOP_BIT = 8 * sizeof(T) - 1;
        auto turns = bits_of(rounded_turns + T(extra_turns));
        auto is_even = (xsimd::bitwise_cast<T>(turns << TOP_BIT) | Vec<T>(1)) > T(0);
        return select(is_even, sine, cosine) ^ sign_bit(xsimd::bitwise_cast<T>(turns << (TOP_BIT - 1)));
    }

    // A huge angle needs hundreds of bits of pi, which the C library has.
    template <class Function>
    CTENSOR_INLINE Vec<T> unless_huge(Vec<T> result, Function exact) const {
        auto huge = abs(x) > C::LARGEST_REDUCED_ANGLE;
        return any(huge) ? by_lane(huge, result, exact, x) : result;
    }
};

}  // namespace math

template <class T>
CTENSOR_INLINE Vec<T> sin(Vec<T> x) {
    math::Angle<T> angle(x);
    return angle.unless_huge(angle.turned_sine(0) ^ math::sign_bit(x), [](T a, T) { return std::sin(a); });
}

template <class T>
CTENSOR_INLINE Vec<T> cos(Vec<T> x) {
    math::Angle<T> angle(x);
    return angle.unless_huge(angle.turned_sine(1), [](T a, T) { return std::cos(a); });
}

template <class T>
CTENSOR_INLINE Vec<T> tan(Vec<T> x) {
    math::Angle<T> angle(x);
    Vec<T> ratio = angle.turned_sine(0) / angle.turned_sine(1);
    return angle.unless_huge(ratio ^ math::sign_bit(x), [](T a, T) { return std::tan(a); });
}

// xsimd's asin, acos and atan serve as they are. Its atan2 is wrong at zeros and infinities.
template <class T>
inline Vec<T> atan2(Vec<T> y, Vec<T> x) {
    Vec<T> slope = select(abs(y) == abs(x), select(y == T(0), Vec<T>(0), Vec<T>(1)), abs(y / x));
    Vec<T> acute = xsimd::atan(slope);
    auto leftward = copysign(Vec<T>(1), x) < T(0);
    return select(leftward, T(3.141592653589793) - acute, acute) | math::sign_bit(y);
}

// Without SSE4.1, xsimd's rounding loses the sign of a zero.
template <class T>
CTENSOR_INLINE Vec<T> floor(Vec<T> x) { return xsimd::floor(x) | math::sign_bit(x); }
template <class T>
CTENSOR_INLINE Vec<T> ceil(Vec<T> x) { return xsimd::ceil(x) | math::sign_bit(x); }
template <class T>
CTENSOR_INLINE Vec<T> trunc(Vec<T> x) { return xsimd::trunc(x) | math::sign_bit(x); }

// Exact, as in C.
template <class T>
inline Vec<T> fmod(Vec<T> a, Vec<T> b) {
    Vec<T> quotient = xsimd::trunc(abs(a / b));
    Vec<T> rest = fma(-quotient, abs(b), abs(a));
    rest = select(rest < T(0), rest + abs(b), rest) | math::sign_bit(a);
    constexpr T EXACT_QUOTIENT_LIMIT = math::FMA_IS_FUSED ? 1 / std::numeric_limits<T>::epsilon() : 2;
    auto exact = (quotient < EXACT_QUOTIENT_LIMIT) & (abs(b) < math::INFINITE<T>);
    return all(exact) ? rest : math::by_lane(!exact, rest, [](T x, T y) { return std::fmod(x, y); }, a, b);
}

namespace math {

template <class T>
CTENSOR_INLINE auto is_whole(Vec<T> x) { return xsimd::trunc(x) == x; }

// A number with twice the digits of a double, as a sum of two. It needs a fused multiply-add.
struct Wide {
    Vec<double> high, low;

    // Exact, if `larger` is 0 or its exponent is not below that of `smaller`.
    static CTENSOR_INLINE Wide sum(Vec<double> larger, Vec<double> smaller) {
        Vec<double> high = larger + smaller;
        return {high, smaller - (high - larger)};
    }

    CTENSOR_INLINE Wide operator*(Vec<double> factor) const {
        Vec<double> product = high * factor;
        return {product, fma(low, factor, fms(high, factor, product))};
    }

    CTENSOR_INLINE Wide operator*(Wide other) const {
        Wide product = *this * other.high;
        return {product.high, fma(high, other.low, product.low)};
    }
};

// For a normal x > 0. log(1 + f) = 2 s + 2 s^3 / 3 + ..., where s = f / (2 + f).
CTENSOR_INLINE Wide wide_log(Vec<double> x) {
    using C = MathConstants<double>;
    auto [exponent, f] = NearOne<double>(x);
    Wide divisor = Wide::sum(2.0, f);
    Vec<double> inverse = 1.0 / divisor.high, rough = f * inverse;
    Wide s = {rough, fnma(rough, divisor.low, fnma(rough, divisor.high, f)) * inverse}, square = s * s;
    Wide series = Wide::sum(2.0 / 3, square.high * polynomial(square.high, C::LOG_REST));
    constexpr double REST_OF_TWO_THIRDS = 3.700743415417188e-17;
    series.low += fma(square.low, Vec<double>(C::LOG_REST[0]), Vec<double>(REST_OF_TWO_THIRDS));
    Wide higher = square * s * series;
    Wide leading = Wide::sum(exponent * C::LN_2[0], s.high + s.high);
    Wide total = Wide::sum(leading.high, higher.high);
    Vec<double> lows = fma(exponent, Vec<double>(C::LN_2[1]), s.low + s.low) + higher.low;
    return Wide::sum(total.high, lows + leading.low + total.low);
}

}  // namespace math

// exp(y log x) magnifies the error of the logarithm, so it takes more precision than the result has.
// The C library has the lanes whose base or result is not a normal real number.
inline Vec<double> pow(Vec<double> base, Vec<double> exponent) {
    using namespace math;
    auto exact = [](double x, double y) { return std::pow(x, y); };
    if constexpr (!FMA_IS_FUSED) return by_lane(xsimd::batch_bool<double>(true), base, exact, base, exponent);
    Wide power = wide_log(abs(base)) * exponent;
    ExpParts<double> parts(power.high);
    parts.excess += fma(parts.excess, power.low, power.low);
    auto is_normal = (abs(base) >= std::numeric_limits<double>::min()) & (abs(base) < INFINITE<double>) &
                     (abs(power.high) <= MathConstants<double>::EXP_IS_NORMAL);
    if (all(is_normal & (base > 0.0))) return parts.exp();
    auto is_usual = is_normal & ((base > 0.0) | is_whole(exponent));
    Vec<double> result = select(is_whole(exponent * 0.5), parts.exp(), parts.exp() | sign_bit(base));
    return all(is_usual) ? result : by_lane(!is_usual, result, exact, base, exponent);
}

inline Vec<float> pow(Vec<float> base, Vec<float> exponent) {
    float sizes[LANES<float>], exponents[LANES<float>];
    double wide_sizes[LANES<float>], wide_exponents[LANES<float>];
    store(sizes, abs(base));
    store(exponents, exponent);
    std::copy_n(sizes, LANES<float>, wide_sizes);
    std::copy_n(exponents, LANES<float>, wide_exponents);
    for (int64_t i = 0; i < LANES<float>; i += LANES<double>)
        store(wide_sizes + i, ctensor::exp(load(wide_exponents + i) * ctensor::log(load(wide_sizes + i))));
    std::copy_n(wide_sizes, LANES<float>, sizes);

    Vec<float> size = select((exponent == 0.0f) | (abs(base) == 1.0f), Vec<float>(1), load(sizes));
    auto is_odd = math::is_whole(exponent) & !math::is_whole(exponent * 0.5f);
    auto is_complex = (base < 0.0f) & (base > -math::INFINITE<float>) & !math::is_whole(exponent);
    Vec<float> result = select(is_odd, size | math::sign_bit(base), size);
    return select(is_complex, Vec<float>(math::NOT_A_NUMBER<float>), result);
}

}  // namespace ctensor
