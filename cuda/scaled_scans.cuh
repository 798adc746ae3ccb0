// The states of the scans that multiply floats, in the form of those in formulas_scans.hpp.
//
// Stretches of a line are multiplied out side by side, and one may overflow or underflow although no result
// does: think of large numbers that follow a zero. So a product keeps its exponent apart.
#pragma once

#include "common.cuh"

namespace ctensor::scans {

// mantissa * 2^exponent. The mantissa's size is from 0.5 to 1, unless it is zero, infinite or NaN.
template <class T>
struct ScaledProduct {
    static constexpr bool HAS_FACTORS = false;
    static constexpr T BEYOND_RANGE = 4096;
    T mantissa, exponent;  // along a long line, an int would wrap

    static ScaledProduct none() { return {1, 0}; }
    static ScaledProduct of(T x, T, int64_t) {
        int exponent;
        const T mantissa = frexp(x, &exponent);
        return {mantissa, T(exponent)};
    }
    ScaledProduct then(ScaledProduct later) const {
        const T product = mantissa * later.mantissa;
        const bool is_small = fabs(product) < T(0.5);
        return {is_small ? 2 * product : product, exponent + later.exponent - is_small};
    }
    T times(T x) const { return ldexp(x * mantissa, int(fmin(fmax(exponent, -BEYOND_RANGE), BEYOND_RANGE))); }
    T result() const { return times(1); }
};

// Each result is its element plus its factor times the result before. A zero stays zero under any factor.
template <class T>
struct ScaledRecurrence {
    static constexpr bool HAS_FACTORS = true;
    using Factor = ScaledProduct<T>;
    T total;
    Factor factor;

    static ScaledRecurrence none() { return {0, Factor::none()}; }
    static ScaledRecurrence of(T x, T factor, int64_t) { return {x, Factor::of(factor, 0, 0)}; }
    ScaledRecurrence then(ScaledRecurrence later) const {
        return {(total == 0 ? 0 : later.factor.times(total)) + later.total,
                factor.mantissa == 0 ? factor : factor.then(later.factor)};
    }
    T result() const { return total; }
};

}  // namespace ctensor::scans
