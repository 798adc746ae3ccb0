// The elementwise kernels: `apply` of elementwise.cuh, with any of the shared formulas.
#include "elementwise.cuh"
#include "vocabulary.cuh"

namespace ctensor::elementwise {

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

}  // namespace ctensor::elementwise
