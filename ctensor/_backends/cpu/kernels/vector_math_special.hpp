// What formulas_special.hpp adds to the vocabulary. The rules of vector_math.hpp hold.
#pragma once

#include "vector_math.hpp"

namespace ctensor::formulas {

template <class V>
V infinity() { return V(math::INFINITE<typename V::value_type>); }

template <class V>
V not_a_number() { return V(math::NOT_A_NUMBER<typename V::value_type>); }

// Exact for whole numbers. 2^n is applied in two halves, as in exp.
template <class T>
CTENSOR_INLINE Vec<T> exp2(Vec<T> x) {
    using namespace math;
    constexpr T LIMIT = 2 * std::numeric_limits<T>::max_exponent - 6;
    Vec<T> bounded = at_most(abs(x), LIMIT) | sign_bit(x), rounded = bounded + ROUNDER<T>;
    Vec<T> n = rounded - ROUNDER<T>, r = (bounded - n) * T(0.6931471805599453);
    Vec<T> half = fma(n, Vec<T>(T(0.5)), Vec<T>(ROUNDER<T>)), other_half = rounded - (half - ROUNDER<T>);
    Vec<T> power = fma(r * r, polynomial(r, MathConstants<T>::EXPM1), r) + T(1);
    return power * power_of_two(half) * power_of_two(other_half);
}

}  // namespace ctensor::formulas
