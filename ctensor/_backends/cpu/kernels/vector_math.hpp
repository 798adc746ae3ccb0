// Exponentials, logarithms and their relatives on whole vectors, within 4 ulp.
//
// A lane's result never depends on its neighbours: where all() or any() picks a shorter path, the
// longer one gives those lanes the same bits.
#pragma once

#include <limits>

#include "simd.hpp"
#include "vector_math_constants.hpp"

namespace ctensor {
namespace math {

template <class T>
constexpr T INFINITE = std::numeric_limits<T>::infinity();
template <class T>
constexpr T NOT_A_NUMBER = std::numeric_limits<T>::quiet_NaN();

// Adding this rounds a small number to a whole one, and leaves that in the low bits of the sum.
template <class T>
constexpr T ROUNDER = T(1.5) / std::numeric_limits<T>::epsilon();

template <class T>
CTENSOR_INLINE auto bits_of(Vec<T> x) { return xsimd::bitwise_cast<typename MathConstants<T>::Bits>(x); }

template <class T>
CTENSOR_INLINE Vec<T> sign_bit(Vec<T> x) { return x & Vec<T>(T(-0.0)); }

// NaN stays NaN: x86 returns the second operand when the two are unordered, and Arm the NaN.
template <class T>
CTENSOR_INLINE Vec<T> at_most(Vec<T> x, T limit) { return xsimd::min(Vec<T>(limit), x); }

// Even and odd terms are summed apart, which halves the chain of dependent operations.
template <class T, int N>
CTENSOR_INLINE Vec<T> polynomial(Vec<T> x, const T (&terms)[N]) {
    Vec<T> square = x * x, sums[2];
    sums[(N - 1) % 2] = terms[N - 1];
    sums[(N - 2) % 2] = terms[N - 2];
#pragma GCC unroll 32
    for (int i = N - 3; i >= 0; i--) sums[i % 2] = fma(sums[i % 2], square, Vec<T>(terms[i]));
    return fma(sums[1], x, sums[0]);
}

// x - n * c, where the constant c is the sum of `parts`.
template <class T, int N>
CTENSOR_INLINE Vec<T> subtract_multiple(Vec<T> x, Vec<T> n, const T (&parts)[N]) {
    for (T part : parts) x = fma(n, Vec<T>(-part), x);
    return x;
}

// 2^n, given n + ROUNDER.
template <class T>
CTENSOR_INLINE Vec<T> power_of_two(Vec<T> rounded) {
    return xsimd::bitwise_cast<T>((bits_of(rounded) << MathConstants<T>::FRACTION_BITS) + bits_of(Vec<T>(1)));
}

// exp(x) = 2^n * (1 + excess)
template <class T>
struct ExpParts {
    Vec<T> rounded, n, excess;

    CTENSOR_INLINE explicit ExpParts(Vec<T> x) {
        rounded = fma(x, Vec<T>(T(1.4426950408889634)), Vec<T>(ROUNDER<T>));
        n = rounded - ROUNDER<T>;
        Vec<T> r = subtract_multiple(x, n, MathConstants<T>::LN_2);
        excess = fma(r * r, polynomial(r, MathConstants<T>::EXPM1), r);
    }

    // These two need |x| <= EXP_IS_NORMAL.
    CTENSOR_INLINE Vec<T> exp() const { return (excess + T(1)) * power_of_two(rounded); }
    CTENSOR_INLINE Vec<T> expm1() const {
        Vec<T> scale = power_of_two(rounded);
        return fma(excess, scale, scale - T(1));
    }
};

// x = 2^exponent * (1 + f), with 1 + f between sqrt(1/2) and sqrt(2). For a normal x > 0.
template <class T>
struct NearOne {
    Vec<T> exponent, f;

    CTENSOR_INLINE explicit NearOne(Vec<T> x) {
        constexpr int SHIFT = MathConstants<T>::FRACTION_BITS;
        constexpr int BIAS = std::numeric_limits<T>::max_exponent - 1;
        auto one = bits_of(Vec<T>(1));
        auto biased = (bits_of(x) + (one - bits_of(Vec<T>(T(0.7071067811865476))))) >> SHIFT;
        exponent = xsimd::bitwise_cast<T>(biased | bits_of(Vec<T>(ROUNDER<T>))) - (ROUNDER<T> + BIAS);
        f = xsimd::bitwise_cast<T>(bits_of(x) + one - (biased << SHIFT)) - T(1);
    }
};

// log(x) = exponent * log(2) + rest, for x > 0. Otherwise `rest` is the infinite or NaN result.
template <class T>
struct LogParts {
    Vec<T> exponent, rest;

    CTENSOR_INLINE explicit LogParts(Vec<T> x) {
        using Limits = std::numeric_limits<T>;
        if (all((x >= Limits::min()) & (x < INFINITE<T>))) {
            split(x);
            return;
        }
        auto subnormal = x < Limits::min();
        split(select(subnormal, x * (1 / Limits::epsilon()), x));
        exponent = select(subnormal, exponent - T(MathConstants<T>::FRACTION_BITS), exponent);
        rest = select(x < INFINITE<T>, rest, x);
        rest = select(x < T(0), Vec<T>(NOT_A_NUMBER<T>), select(x == T(0), Vec<T>(-INFINITE<T>), rest));
    }

  private:
    CTENSOR_INLINE void split(Vec<T> x) {
        auto [power, f] = NearOne<T>(x);
        exponent = power;
        Vec<T> s = f / (f + T(2)), square = s * s;
        rest = fma(s, fms(square, polynomial(square, MathConstants<T>::LOG), f), f);
    }
};

// n * c + rest, where the constant c is the sum of `parts`.
template <class T>
CTENSOR_INLINE Vec<T> add_multiple(Vec<T> rest, Vec<T> n, const T (&parts)[2]) {
    return fma(n, Vec<T>(parts[0]), fma(n, Vec<T>(parts[1]), rest));
}

}  // namespace math

template <class T>
CTENSOR_INLINE Vec<T> exp(Vec<T> x) {
    using namespace math;
    using C = MathConstants<T>;
    if (__builtin_expect(all(abs(x) <= C::EXP_IS_NORMAL), true)) return ExpParts<T>(x).exp();
    // Vanishing lanes are set aside, because some processors are very slow to underflow.
    auto vanishes = x < C::EXP_IS_ZERO;
    ExpParts<T> parts(select(vanishes, Vec<T>(0), at_most(x, C::EXP_IS_INFINITE)));
    // 2^n may be out of range when the result is not, so it is applied in two halves.
    Vec<T> half = fma(parts.n, Vec<T>(T(0.5)), Vec<T>(ROUNDER<T>));
    Vec<T> other_half = parts.rounded - (half - ROUNDER<T>);
    return select(vanishes, Vec<T>(0), (parts.excess + T(1)) * power_of_two(half) * power_of_two(other_half));
}

template <class T>
CTENSOR_INLINE Vec<T> expm1(Vec<T> x) {
    auto extreme = abs(x) > MathConstants<T>::EXP_IS_NORMAL;
    Vec<T> result = math::ExpParts<T>(x).expm1() | math::sign_bit(x);
    return any(extreme) ? select(extreme, ctensor::exp(x) - T(1), result) : result;
}

template <class T>
CTENSOR_INLINE Vec<T> log(Vec<T> x) {
    math::LogParts<T> parts(x);
    return math::add_multiple(parts.rest, parts.exponent, MathConstants<T>::LN_2);
}

template <class T>
CTENSOR_INLINE Vec<T> log2(Vec<T> x) {
    math::LogParts<T> parts(x);
    return fma(parts.rest, Vec<T>(T(1.4426950408889634)), parts.exponent);
}

template <class T>
CTENSOR_INLINE Vec<T> log10(Vec<T> x) {
    math::LogParts<T> parts(x);
    return math::add_multiple(parts.rest * T(0.4342944819032518), parts.exponent, MathConstants<T>::LOG10_2);
}

template <class T>
CTENSOR_INLINE Vec<T> log1p(Vec<T> x) {
    Vec<T> sum = x + T(1);
    Vec<T> lost_to_rounding = (x - (sum - T(1))) / sum;
    Vec<T> correction = select(isnan(lost_to_rounding), Vec<T>(0), lost_to_rounding);
    return (ctensor::log(sum) + correction) | math::sign_bit(x);
}

template <class T>
CTENSOR_INLINE Vec<T> tanh(Vec<T> x) {
    Vec<T> size = math::at_most(abs(x), MathConstants<T>::TANH_IS_ONE);
    Vec<T> grown = math::ExpParts<T>(size + size).expm1();
    return (grown / (grown + T(2))) | math::sign_bit(x);
}

template <class T>
CTENSOR_INLINE Vec<T> sigmoid(Vec<T> x) {
    Vec<T> decayed = ctensor::exp(x | Vec<T>(T(-0.0)));
    return select(x < T(0), decayed, Vec<T>(1)) / (decayed + T(1));
}

namespace math {

// Replaces the lanes where exp(size) may overflow although half of it does not.
template <class T>
CTENSOR_INLINE Vec<T> half_exp_where_huge(Vec<T> size, Vec<T> result) {
    auto huge = size > MathConstants<T>::EXP_IS_NORMAL;
    if (none(huge)) return result;
    Vec<T> root = ctensor::exp(size * T(0.5));
    return select(huge, root * T(0.5) * root, result);
}

}  // namespace math

template <class T>
CTENSOR_INLINE Vec<T> sinh(Vec<T> x) {
    Vec<T> grown = math::ExpParts<T>(abs(x)).expm1();
    return math::half_exp_where_huge(abs(x), (grown + grown / (grown + T(1))) * T(0.5)) | math::sign_bit(x);
}

template <class T>
CTENSOR_INLINE Vec<T> cosh(Vec<T> x) {
    Vec<T> grown = math::ExpParts<T>(abs(x)).exp();
    return math::half_exp_where_huge(abs(x), fma(grown, Vec<T>(T(0.5)), T(0.5) / grown));
}

template <class T>
CTENSOR_INLINE Vec<T> erf(Vec<T> x) {
    using namespace math;
    using C = MathConstants<T>;
    Vec<T> size = at_most(abs(x), C::ERF_IS_ONE);
    Vec<T> near = fma(size, polynomial(size * size, C::ERF_NEAR), size);
    Vec<T> far = T(1) - ExpParts<T>(polynomial(size - T(1), C::ERF_FAR)).exp();
    return select(size < T(1), near, far) | sign_bit(x);
}

namespace math {

constexpr int BELL_SHIFT = 60;
constexpr double UNSHIFT = 1.0 / (int64_t(1) << BELL_SHIFT);

// exp(-x^2 / 2) * 2^BELL_SHIFT, for |x| <= BELL_IS_ZERO. The shift spares it the branch that exp has for
// subnormal results. At the limit the exponent's bits reach 0, which gives a zero without underflow.
template <class T>
CTENSOR_INLINE Vec<T> shifted_bell(Vec<T> size) {
    using C = MathConstants<T>;
    const Vec<T> square = size * size, to_base_two(T(-0.7213475204444817)), rounder(ROUNDER<T> + BELL_SHIFT);
    Vec<T> rounded = fma(square, to_base_two, rounder);
    return polynomial(fma(square, to_base_two, rounder - rounded), C::EXP2) * power_of_two(rounded);
}

}  // namespace math

// These two are the exceptions to the 4 ulp: the error grows with x^2, as does the effect of rounding x.
template <class T>
CTENSOR_INLINE Vec<T> normal_pdf(Vec<T> x) {
    using namespace math;
    return shifted_bell(at_most(abs(x), MathConstants<T>::BELL_IS_ZERO)) * T(0.3989422804014327 * UNSHIFT);
}

template <class T>
CTENSOR_INLINE Vec<T> normal_cdf(Vec<T> x) {
    using namespace math;
    using C = MathConstants<T>;
    Vec<T> size = at_most(abs(x), C::BELL_IS_ZERO);
    Vec<T> ratio = polynomial(size, C::TAIL_ABOVE) / polynomial(size, C::TAIL_BELOW);
    Vec<T> tail = ratio * T(UNSHIFT) * shifted_bell(size);
    return select(x < T(0), tail, T(1) - tail);
}

}  // namespace ctensor
