// The elementwise formulas of the rarer functions. See formulas.hpp for the rules.
//
// The vocabulary here also has infinity<T>(), not_a_number<T>() and any(condition). A branch on any() only
// skips work whose result no lane would select, so a lane's result never depends on its neighbours.
#pragma once

#include "formulas_fits.hpp"

namespace ctensor::formulas {

constexpr double PI = 3.141592653589793, LN_2 = 0.6931471805599453;

template <class T>
struct Copysign { static T apply(T size, T sign) { return copysign(size, sign); } };

template <class T>
struct NanToNum {
    static T apply(T x, T nan, T high, T low) {
        return select(x != x, nan, select(abs(x) < infinity<T>(), x, select(x > T(0), high, low)));
    }
};

// Scaling by a power of two is exact, and keeps the squares in range.
template <class T>
struct Hypot {
    static T apply(T a, T b) {
        constexpr double LARGE = IS_DOUBLE<T> ? 0x1p450 : 0x1p50, SCALE = IS_DOUBLE<T> ? 0x1p600 : 0x1p90;
        T size = abs(a) + abs(b);
        T scale = select(size > T(LARGE), T(1 / SCALE), select(size < T(1 / LARGE), T(SCALE), T(1)));
        T x = a * scale, y = b * scale;
        auto is_infinite = (abs(a) == infinity<T>()) | (abs(b) == infinity<T>());
        return select(is_infinite, infinity<T>(), sqrt(fma(x, x, y * y)) / scale);
    }
};

template <class T>
struct Gcd {
    static T apply(T a, T b) {
        while (b != 0) {
            T rest = IntegerFmod<T>::apply(a, b);
            a = b;
            b = rest;
        }
        return abs(a);
    }
};

// Exponentials and logarithms

template <class T>
struct Exp2 { static T apply(T x) { return exp2(x); } };

// Equal infinities are no distance apart.
template <class T>
T minus_distance(T a, T b) { return select(a == b, T(0), -abs(a - b)); }

template <class T>
struct Logaddexp {
    static T apply(T a, T b) { return Maximum<T>::apply(a, b) + log1p(exp(minus_distance(a, b))); }
};

template <class T>
struct Logaddexp2 {
    static T apply(T a, T b) { return Maximum<T>::apply(a, b) + log1p(exp2(minus_distance(a, b))) / T(LN_2); }
};

template <class T>
struct Xlogy { static T apply(T x, T y) { return select((x == T(0)) & (y == y), T(0), x * log(y)); } };

template <class T>
struct Xlog1py { static T apply(T x, T y) { return select((x == T(0)) & (y == y), T(0), x * log1p(y)); } };

// Near 1/2 the odds are near 1, and their logarithm would lose its digits.
template <class T>
struct Logit {
    static T apply(T p) {
        return select(p < T(0.25), log(p / (T(1) - p)), log1p((p + p - T(1)) / (T(1) - p)));
    }
};

// asinh and acosh: log(1 + excess), or log(2 x) where x is so large that `excess` may have overflowed.
template <class T>
T log_of_sum_with_root(T x, T excess) {
    auto is_large = x > T(1e17);
    return log1p(select(is_large, x, excess)) + select(is_large, T(LN_2), T(0));
}

template <class T>
struct Asinh {
    static T apply(T x) {
        return copysign(log_of_sum_with_root(abs(x), abs(x) + x * x / (T(1) + sqrt(fma(x, x, T(1))))), x);
    }
};

template <class T>
struct Acosh {
    static T apply(T x) {
        T above = select(x < T(1), not_a_number<T>(), x - T(1));
        return log_of_sum_with_root(x, above + sqrt(above * (x + T(1))));
    }
};

template <class T>
struct Atanh {
    static T apply(T x) { return copysign(T(0.5) * log1p(T(2) * abs(x) / (T(1) - abs(x))), x); }
};

// sin(pi x), with the whole turns taken off before pi is rounded.
template <class T>
T sin_pi(T x) {
    T whole = nearbyint(x), sine = sin(T(PI) * (x - whole));
    return select(floor(whole * T(0.5)) == whole * T(0.5), sine, -sine);
}

template <class T>
struct Sinc { static T apply(T x) { return select(abs(x) < T(1e-9), T(1), sin_pi(x) / (T(PI) * x)); } };

// The error function's relatives

// exp(sign x^2). Rounding x^2 would cost x^2 ulp, so x is split at a point whose square is exact.
template <class T>
T exp_of_square(T x, T sign) {
    T size = Minimum<T>::apply(abs(x), T(30)), high = trunc(size * T(128)) * T(1.0 / 128);
    return exp(sign * high * high) * exp(sign * (size - high) * (size + high));
}

template <class T>
T erfcx_of_size(T x) {
    T inverse = T(1) / (abs(x) + T(3));
    return erfcx_fit(select(abs(x) < T(3), (abs(x) - T(3)) * inverse, fma(inverse, T(-6), T(1)))) * inverse;
}

template <class T>
struct Erfc {
    static T apply(T x) {
        T tail = erfcx_of_size(x) * exp_of_square(x, T(-1));
        return select(x == T(0), T(1), select(x < T(0), T(2) - tail, tail));
    }
};

template <class T>
struct Erfcx {
    static T apply(T x) {
        T result = select(x == T(0), T(1), erfcx_of_size(x));
        return any(x < T(0)) ? select(x < T(0), T(2) * exp_of_square(x, T(1)) - result, result) : result;
    }
};

// The y at which erfc(y) is a small `tail`, by Newton's method on the logarithms of both.
template <class T>
T inverse_erfc(T tail) {
    T depth = -log(tail), y = sqrt(depth - T(0.5) * log(T(PI) * depth));
    for (int step = 0; step < (IS_DOUBLE<T> ? 3 : 2); step++) {
        T scaled = erfcx_of_size(y);
        y = fma(fma(-y, y, depth) + log(scaled), scaled * T(0.886226925452758), y);
    }
    return select(tail == T(0), infinity<T>(), y);
}

// erfinv(x), given 1 - |x| as well, since a caller may know that better than x.
template <class T>
T inverse_erf(T x, T tail) {
    T w = -log(tail * (T(2) - tail)), near = x * erfinv_near(w - T(3));
    return any(w > T(6)) ? select(w > T(6), copysign(inverse_erfc(tail), x), near) : near;
}

template <class T>
struct Erfinv { static T apply(T x) { return inverse_erf(x, T(1) - abs(x)); } };

template <class T>
struct Ndtri {
    static T apply(T p) {
        return T(1.4142135623730951) * inverse_erf(p + p - T(1), T(2) * Minimum<T>::apply(p, T(1) - p));
    }
};

// The modified Bessel function of order 0 or 1, times exp(-|x|) if it is SCALED.
template <int ORDER, bool SCALED, class T>
T bessel(T x) {
    T size = abs(x), square = x * x, t = T(16) / size - T(1);
    T near = ORDER ? size * fma(square, i1_near(square), T(0.5)) : fma(square, i0_near(square), T(1));
    T far = (ORDER ? i1_far(t) : i0_far(t)) / sqrt(size);
    if constexpr (SCALED) {
        near = near * exp(-size);
    } else {
        // exp(|x|) overflows sooner than the result does.
        T root = exp(size * T(0.5));
        far = select(size == infinity<T>(), size, far * root * root);
    }
    T result = select(size > T(8), far, near);
    return ORDER ? copysign(result, x) : result;
}

template <class T>
struct I0 { static T apply(T x) { return bessel<0, false>(x); } };

template <class T>
struct I0e { static T apply(T x) { return bessel<0, true>(x); } };

template <class T>
struct I1 { static T apply(T x) { return bessel<1, false>(x); } };

template <class T>
struct I1e { static T apply(T x) { return bessel<1, true>(x); } };

}  // namespace ctensor::formulas
