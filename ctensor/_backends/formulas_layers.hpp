// The elementwise formulas of more activations, and of losses. See formulas_special.hpp for the rules.
#pragma once

namespace ctensor::formulas {

template <class T>
struct Elu {
    static T apply(T x, T alpha, T rate) {
        if (!any(x <= T(0))) return x;
        return select(x > T(0), x, alpha * expm1(select(x > T(0), T(0), x * rate)));
    }
};

template <class T>
struct EluBackward {
    static T apply(T grad, T x, T alpha, T rate) {
        if (!any((x <= T(0)) | (x != x))) return grad;
        return select(x > T(0), grad, grad * (alpha * rate) * exp(select(x > T(0), T(0), x * rate)));
    }
};

template <class T>
struct HardtanhBackward {
    static T apply(T grad, T x, T low, T high) { return select((x <= low) | (x >= high), T(0), grad); }
};

template <class T>
struct Hardsigmoid { static T apply(T x) { return Clamp<T>::apply(x + T(3), T(0), T(6)) / T(6); } };

template <class T>
struct Hardswish { static T apply(T x) { return x * Hardsigmoid<T>::apply(x); } };

template <class T>
struct HardswishBackward {
    static T apply(T grad, T x) {
        return select(x <= T(-3), T(0), select(x < T(3), grad * fma(x, T(1.0 / 3), T(0.5)), grad));
    }
};

// tanh(log(1 + e)) is n / (n + 2), where n = e (e + 2). It is 1 long before n overflows.
template <class T>
struct Mish {
    static T apply(T x) {
        T e = exp(Minimum<T>::apply(x, T(20))), n = e * (e + T(2));
        return x * (n / (n + T(2)));
    }
};

// Losses

template <class T>
struct Huber {
    static T apply(T x, T target, T delta, T scale) {
        T size = abs(x - target);
        return select(size < delta, T(0.5) * size * (size * scale), delta * scale * (size - T(0.5) * delta));
    }
};

// NaN if either is no probability.
template <class T>
struct LogLoss {
    static T apply(T p, T target) {
        T if_yes = Maximum<T>::apply(log(p), T(-100)), if_no = Maximum<T>::apply(log1p(-p), T(-100));
        T loss = (target - T(1)) * if_no - target * if_yes;
        return select((target < T(0)) | (target > T(1)), not_a_number<T>(), loss);
    }
};

template <class T>
struct LogLossBackward {
    static T apply(T grad, T p, T target) {
        T variance = (T(1) - p) * p, slope = (p - target) / Maximum<T>::apply(variance, T(1e-12f));
        return select((variance < T(0)) | (target < T(0)) | (target > T(1)), not_a_number<T>(), grad * slope);
    }
};

// Each answer has a term of its own, so that nothing cancels when a confident score is right.
template <class T>
struct LogisticLoss {
    static T apply(T x, T target, T positive_weight) {
        T yes = target * positive_weight, no = T(1) - target;
        return fma(yes + no, log1p(exp(-abs(x))), select(x < T(0), yes, no) * abs(x));
    }
};

template <class T>
struct LogisticLossBackward {
    static T apply(T grad, T x, T target, T positive_weight) {
        T yes = target * positive_weight, no = T(1) - target, decayed = exp(-abs(x));
        return grad * select(x < T(0), no * decayed - yes, no - yes * decayed) / (T(1) + decayed);
    }
};

}  // namespace ctensor::formulas
