// The elementwise formulas of the gamma function's family. See formulas_special.hpp for the rules.
//
// From FAR on, each has an asymptotic series. A smaller argument is moved by the recurrence
// gamma(x + 1) = x gamma(x), and a negative one is reflected by gamma(x) gamma(1 - x) = pi / sin(pi x).
#pragma once

#include "formulas_special.hpp"

namespace ctensor::formulas {

constexpr int FAR = 6;

template <class T>
struct Lgamma {
    // For x > -1/2.
    static T unreflected(T x) {
        T whole = nearbyint(x), t = x - whole;
        T product = select(whole == T(0), abs(x) * (x + T(1)), select(whole == T(1), x, T(1)));
        for (int k = 2; k < FAR; k++) product = select(whole > T(k), product * (t + T(k)), product);
        T logarithm = log(select(x < T(FAR), product, x)), inverse = T(1) / x;
        T near = fma(t, lgamma_near_two(t), select(whole < T(2), -logarithm, logarithm));
        T correction = fma(inverse, lgamma_far(inverse * inverse), T(0.4189385332046728));
        return select(x < T(FAR), near, fma(x - T(0.5), logarithm - T(1), correction));
    }

    static T apply(T x) {
        auto reflects = x <= T(-0.5);
        T result = unreflected(select(reflects, -x, x));
        if (any(reflects)) result = select(reflects, log(T(PI) / abs(x * sin_pi(x))) - result, result);
        return select(abs(x) == infinity<T>(), infinity<T>(), select(is_pole(x), infinity<T>(), result));
    }

    static auto is_pole(T x) { return (x <= T(0)) & (x == floor(x)); }
};

// A sum of reciprocals, kept as one fraction so that it takes one division.
template <class T>
struct Reciprocals {
    T numerator = T(0), denominator = T(1);

    template <class Condition>
    void add_where(Condition wanted, T x) {
        numerator = select(wanted, fma(numerator, x, denominator), numerator);
        denominator = select(wanted, denominator * x, denominator);
    }

    T sum() const { return numerator / denominator; }
};

template <class T>
struct Digamma {
    // The root is at 1 + ROOT_HIGH + ROOT_LOW. The first part is exact in either precision.
    static constexpr double ROOT_HIGH = 0.4616321325302124, ROOT_LOW = 1.2438149938918909e-8;

    static T of_size(T x) {
        T whole = floor(x), part = x - whole, inverse = T(1) / x, square = inverse * inverse;
        Reciprocals<T> steps;
        for (int k = 1; k < FAR - 1; k++) steps.add_where(whole > T(k), part + T(k));
        T near = (part - T(ROOT_HIGH) - T(ROOT_LOW)) * digamma_near_root(part - T(0.5)) / (part + T(1));
        T far = log(x) - fma(square, digamma_far(square), T(0.5) * inverse);
        return select(x < T(FAR), near + select(x < T(1), -inverse, steps.sum()), far);
    }

    static T apply(T x) {
        T result = of_size(abs(x));
        if (any(x < T(0))) {
            T part = x - nearbyint(x), cotangent = sin_pi(T(0.5) - abs(part)) / sin_pi(part);
            T reflected = select(x > T(-1e-9), T(-0.5772156649015329) - T(1) / x,
                                 result - T(1) / x - T(PI) * cotangent);
            result = select(x < T(0), select(part == T(0), not_a_number<T>(), reflected), result);
        }
        return select(x == T(0), T(-1) / x, result);
    }
};

template <class T>
struct Trigamma {
    static T of_positive(T x) {
        Reciprocals<T> steps;
        for (int k = FAR - 1; k > 0; k--) steps.add_where(x < T(FAR), (x + T(k)) * (x + T(k)));
        T inverse = T(1) / select(x < T(FAR), x + T(FAR), x), square = inverse * inverse;
        T far = fma(square, fma(inverse, trigamma_far(square), T(0.5)), inverse);
        return select(x < T(FAR), far + steps.sum() + T(1) / (x * x), far);
    }

    static T apply(T x) {
        T result = of_positive(select(x < T(0), T(1) - x, x));
        if (!any(x < T(0))) return result;
        T cosecant = T(PI) / sin_pi(x);
        return select(x < T(0), cosecant * cosecant - result, result);
    }
};

// The sum of (q + k)^-s over k = 0, 1, 2...
template <class T>
struct Zeta {
    // Nine terms, and the Euler-Maclaurin formula for the rest.
    static T of_positive(T s, T q) {
        // The Bernoulli numbers B(2 k), over (2 k)!.
        constexpr double WEIGHTS[] = {
            1. / 12, -1. / 720, 1. / 30240, -1. / 1209600, 1. / 47900160, -5.284190138687493e-10,
            1.3382536530684679e-11, -3.3896802963225827e-13, 8.586062056277845e-15, -2.174868698558062e-16};
        T edge = q + T(9), power = pow(edge, T(1) - s), total = power / (s - T(1)) + T(0.5) * power / edge;
        T rising = s - T(1), term = power * s / edge / edge;
        for (double weight : WEIGHTS) {
            total = fma(term, T(weight), total);
            rising = rising + T(2);
            term = term * (rising / edge) * ((rising + T(1)) / edge);
        }
        for (int k = 8; k >= 0; k--) total = total + pow(q + T(k), -s);
        return total;
    }

    static T apply(T s, T q) {
        T result = of_positive(s, select(q < T(0), q - floor(q), q));
        if (any(q < T(0))) {
            // The terms below zero are a difference of two such sums. They are real only if s is whole.
            T below = of_positive(s, ceil(q) - q) - of_positive(s, T(1) - q);
            result = select(q < T(0), fma(pow(T(-1), s), below, result), result);
        }
        result = select((s == T(1)) | Lgamma<T>::is_pole(q), infinity<T>(), result);
        return select(s < T(1), not_a_number<T>(), result);
    }
};

// The share of gamma(a)'s integral that lies below x, or above x if `upper` is 1.
template <class T>
struct IncompleteGamma {
    // Both expansions take about 8 sqrt(a) steps where x is near a. One that has not settled gives NaN.
    static constexpr int MOST_STEPS = 100000;
    static constexpr double EPSILON = IS_DOUBLE<T> ? 0x1p-52 : 0x1p-23;

    static T series(T a, T x) {
        T term = T(1) / a, total = term;
        for (int k = 1; k < MOST_STEPS && any(term > total * T(EPSILON)); k++) {
            term = select(term > total * T(EPSILON), term * x / (a + T(k)), T(0));
            total = total + term;
        }
        return select(term > total * T(EPSILON), not_a_number<T>(), total);
    }

    // By Steed's method, which turns the fraction into a sum of ever smaller changes.
    static T continued_fraction(T a, T x) {
        T base = x + T(1) - a, ratio = T(1) / base, change = ratio, total = ratio;
        for (int k = 1; k < MOST_STEPS && any(abs(change) > total * T(EPSILON)); k++) {
            T numerator = T(k) * (a - T(k)) * ratio;
            ratio = T(1) / (base + T(2 * k) + numerator);
            change = select(abs(change) > total * T(EPSILON), -change * numerator * ratio, T(0));
            total = total + change;
        }
        return select(abs(change) > total * T(EPSILON), not_a_number<T>(), total);
    }

    static T apply(T a, T x, T upper) {
        auto is_low = x < a + T(1);
        T sum = select(is_low, series(a, select(is_low, x, T(0))),
                       continued_fraction(select(is_low, T(1), a), select(is_low, T(2), x)));
        T tail = sum * exp(a * log(x) - x - Lgamma<T>::apply(a));
        tail = select((a + x == infinity<T>()) | (a == T(0)) | (x == T(0)), T(0), tail);
        is_low = is_low & (a > T(0));
        T result = select(is_low != (upper == T(1)), tail, T(1) - tail);
        auto is_undefined = (a < T(0)) | (x < T(0)) | ((a == x) & ((a == T(0)) | (a == infinity<T>())));
        return select(is_undefined | (a != a) | (x != x), not_a_number<T>(), result);
    }
};

}  // namespace ctensor::formulas
