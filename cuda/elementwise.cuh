// What elementwise.cu and fused.cu share: the formulas, and the order in which threads visit positions.
//
// A formula is a type with a static `apply` of any number of arguments. Each operand is converted between
// the type that it is stored in and the one in the formula's signature.
#pragma once

#include "casts.cuh"
#include "layout.cuh"
#include "unopened.cuh"
#include "vocabulary.cuh"

namespace ctensor::elementwise {

constexpr int THREADS = 256;

// All threads have the same exponent, so they take the same branch.
template <class T>
struct PowOfOneExponent {
    static T apply(T base, T exponent) {
        using namespace formulas;
        if (exponent == T(2)) return Square<T>::apply(base);
        if (exponent == T(3)) return Cube<T>::apply(base);
        if (exponent == T(0.5)) return Sqrt<T>::apply(base);
        if (exponent == T(1)) return Identity<T>::apply(base);
        if (exponent == T(0)) return One<T>::apply(base);
        if (exponent == T(-0.5)) return Rsqrt<T>::apply(base);
        if (exponent == T(-1)) return Reciprocal<T>::apply(base);
        if (exponent == T(-2)) return ReciprocalSquare<T>::apply(base);
        return Pow<T>::apply(base, exponent);
    }
};

// Marks a formula of a dividend and a divisor. Over zero it leaves the dividend, and reports a fault.
template <class Formula>
struct IntegerDivision : Formula {};

template <class Formula, class... T>
auto evaluate(Formula, Fault*, T... arguments) { return Formula::apply(arguments...); }

template <class Formula, class T>
T evaluate(IntegerDivision<Formula>, Fault* fault, T dividend, T divisor) {
    if (divisor != 0) return Formula::apply(dividend, divisor);
    fault->report(DIVISION_BY_ZERO);
    return dividend;
}

template <class... T> struct Types {};
template <int... K> struct Places {};
template <int COUNT, int... K> struct PlacesUpTo : PlacesUpTo<COUNT - 1, COUNT - 1, K...> {};
template <int... K> struct PlacesUpTo<0, K...> { using type = Places<K...>; };

// A thread takes ROUNDS packs of COUNT elements. If COUNT is over 1, every operand either repeats along
// the innermost dim or is dense and aligned there, and only a shape of one dim may leave a remainder.
template <int COUNT, int ROUNDS, class Walker>
void walk(const Walker& walker, int64_t numel) {
    using Index = typename Walker::Index;
    Index first = (Index(blockIdx.x) * THREADS * ROUNDS + threadIdx.x) * COUNT;
    Index in_packs = Index(numel) / COUNT * COUNT;
    walker.template run<COUNT, ROUNDS>(first, in_packs);
    if constexpr (COUNT > 1) {
        if (blockIdx.x == 0) walker.template run<1, 1>(in_packs + threadIdx.x, Index(numel));
    }
}

}  // namespace ctensor::elementwise
