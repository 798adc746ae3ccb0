// The formulas that the CPU shares, with the functions that they need beyond CUDA's own.
#pragma once

#include "common.cuh"

namespace ctensor::formulas {

template <class T>
T select(bool condition, T a, T b) { return condition ? a : b; }

inline bool any(bool condition) { return condition; }

template <class T>
T fma(T a, T b, T c) {
    if constexpr (IS_FLOAT<T>) return ::fma(a, b, c);
    else return a * b + c;
}

template <class T>
T abs(T x) {
    if constexpr (IS_FLOAT<T>) return fabs(x);
    else return x < 0 ? -x : x;
}

// The exponential is at most 1, so it cannot overflow.
template <class T>
T sigmoid(T x) {
    T decayed = exp(-abs(x));
    return select(x < T(0), decayed, T(1)) / (decayed + T(1));
}

template <class T>
T normal_pdf(T x) { return T(0.3989422804014327) * exp(T(-0.5) * x * x); }

// (1 + erf) / 2 would lose every digit for large negative x.
template <class T>
T normal_cdf(T x) { return T(0.5) * erfc(x * T(-0.7071067811865476)); }

}  // namespace ctensor::formulas

#include "formulas.hpp"
#include "formulas_integer.hpp"
#include "formulas_math.hpp"
#include "formulas_gamma.hpp"
#include "formulas_layers.hpp"
