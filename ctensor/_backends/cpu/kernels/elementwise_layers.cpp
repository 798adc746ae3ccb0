// More activations, and losses. Operands: out, then the arguments of the formula.
#include "vector_math_special.hpp"

#include "elementwise.hpp"

#include "../../formulas_layers.hpp"

namespace ctensor {
namespace {

using namespace formulas;

const Family activations_and_losses([](Table& table) {
    KernelsOf<Elu, MODERATE>(table, "elu").floats();
    KernelsOf<EluBackward, MODERATE>(table, "elu_backward").floats();
    KernelsOf<HardtanhBackward>(table, "hardtanh_backward").floats();
    KernelsOf<Hardsigmoid>(table, "hardsigmoid").floats();
    KernelsOf<Hardswish>(table, "hardswish").floats();
    KernelsOf<HardswishBackward>(table, "hardswish_backward").floats();
    KernelsOf<Mish, MODERATE>(table, "mish").floats();

    KernelsOf<Huber>(table, "huber").floats();
    KernelsOf<LogLoss, COSTLY>(table, "log_loss").floats();
    KernelsOf<LogLossBackward>(table, "log_loss_backward").floats();
    KernelsOf<LogisticLoss, COSTLY>(table, "logistic_loss").floats();
    KernelsOf<LogisticLossBackward, MODERATE>(table, "logistic_loss_backward").floats();
});

}  // namespace
}  // namespace ctensor
