// The rarer functions. Operands: out, then the arguments of the formula.
#include "vector_math_special.hpp"

#include "elementwise.hpp"

#include "../../formulas_gamma.hpp"

namespace ctensor {
namespace {

using namespace formulas;

const Family special_functions([](Table& table) {
    KernelsOf<Copysign>(table, "copysign").floats();
    KernelsOf<NanToNum>(table, "nan_to_num").floats();
    KernelsOf<Hypot, MODERATE>(table, "hypot").floats();
    KernelsOf<Gcd, COSTLY>(table, "gcd").integers();
    KernelsOf<Exp2, MODERATE>(table, "exp2").floats();
    KernelsOf<Logaddexp, COSTLY>(table, "logaddexp").floats();
    KernelsOf<Logaddexp2, COSTLY>(table, "logaddexp2").floats();
    KernelsOf<Xlogy, MODERATE>(table, "xlogy").floats();
    KernelsOf<Xlog1py, MODERATE>(table, "xlog1py").floats();
    KernelsOf<Logit, COSTLY>(table, "logit").floats();
    KernelsOf<Asinh, COSTLY>(table, "asinh").floats();
    KernelsOf<Acosh, COSTLY>(table, "acosh").floats();
    KernelsOf<Atanh, MODERATE>(table, "atanh").floats();
    KernelsOf<Sinc, MODERATE>(table, "sinc").floats();

    KernelsOf<Erfc, COSTLY>(table, "erfc").floats();
    KernelsOf<Erfcx, COSTLY>(table, "erfcx").floats();
    KernelsOf<Erfinv, COSTLY>(table, "erfinv").floats();
    KernelsOf<Ndtri, COSTLY>(table, "ndtri").floats();
    KernelsOf<I0, COSTLY>(table, "i0").floats();
    KernelsOf<I0e, COSTLY>(table, "i0e").floats();
    KernelsOf<I1, COSTLY>(table, "i1").floats();
    KernelsOf<I1e, COSTLY>(table, "i1e").floats();

    KernelsOf<Lgamma, COSTLY>(table, "lgamma").floats();
    KernelsOf<Digamma, COSTLY>(table, "digamma").floats();
    KernelsOf<Trigamma, COSTLY>(table, "trigamma").floats();
    KernelsOf<Zeta, COSTLY>(table, "zeta").floats();
    KernelsOf<IncompleteGamma, COSTLY>(table, "incomplete_gamma").floats();
});

}  // namespace
}  // namespace ctensor
