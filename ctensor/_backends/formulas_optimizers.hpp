// What an optimizer's step does to one element. See formulas.hpp for the rules, and include it first.
//
// The arithmetic is on V, which is Real or a vector of them. An option that is a flag is 0 or 1.
#pragma once

namespace ctensor::formulas {

struct SgdOptions {
    double lr, momentum, dampening, weight_decay, nesterov, maximize, first_step;
};

template <class Real, class V = Real>
struct Sgd {
    V minus_lr, momentum, undamped, weight_decay, direction;
    bool decays, nesterov, has_velocity, reads_velocity;

    Sgd(SgdOptions options, bool has_velocity)
        : minus_lr(Real(-options.lr)), momentum(Real(options.momentum)),
          undamped(Real(1 - options.dampening)), weight_decay(Real(options.weight_decay)),
          direction(Real(options.maximize ? -1 : 1)), decays(options.weight_decay != 0),
          nesterov(options.nesterov != 0), has_velocity(has_velocity),
          reads_velocity(has_velocity && !options.first_step) {}

    void apply(V& param, V& velocity, V grad) const {
        grad = grad * direction;
        if (decays) grad = fma(param, weight_decay, grad);
        if (has_velocity) {
            velocity = reads_velocity ? fma(grad, undamped, velocity * momentum) : grad;
            grad = nesterov ? fma(velocity, momentum, grad) : velocity;
        }
        param = fma(grad, minus_lr, param);
    }
};

// The last two correct the moments for having started at 0. They are lr / (1 - beta1^step) and
// 1 / sqrt(1 - beta2^step).
struct AdamOptions {
    double lr, beta1, beta2, eps, weight_decay, decoupled, maximize, step_size, unbias_root;
};

template <class Real, class V = Real>
struct Adam {
    // The mean is interpolated from its nearer end, which makes it exact when beta1 is 0.
    bool from_mean, decays_grad, has_peak;
    V minus_step_size, unbias_root, eps, weight_decay, shrink, direction, mean_weight, old_share, new_share;

    Adam(AdamOptions options, bool has_peak)
        : from_mean(options.beta1 > 0.5), decays_grad(options.weight_decay != 0 && !options.decoupled),
          has_peak(has_peak), minus_step_size(Real(-options.step_size)),
          unbias_root(Real(options.unbias_root)), eps(Real(options.eps)),
          weight_decay(Real(options.weight_decay)),
          shrink(Real(options.decoupled ? 1 - options.lr * options.weight_decay : 1)),
          direction(Real(options.maximize ? -1 : 1)),
          mean_weight(Real(from_mean ? 1 - options.beta1 : -options.beta1)), old_share(Real(options.beta2)),
          new_share(Real(1 - options.beta2)) {}

    void apply(V& param, V& mean, V& square, V& peak, V grad) const {
        grad = grad * direction;
        if (decays_grad) grad = fma(param, weight_decay, grad);
        mean = fma(grad - mean, mean_weight, from_mean ? mean : grad);
        square = fma(grad * new_share, grad, square * old_share);
        if (has_peak) peak = Maximum<V>::apply(peak, square);
        V denominator = fma(sqrt(has_peak ? peak : square), unbias_root, eps);
        param = param * shrink + mean * minus_step_size / denominator;
    }
};

}  // namespace ctensor::formulas
