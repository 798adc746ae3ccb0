// The elementwise formulas of transcendental functions and activations. See formulas.hpp for the rules.
// The vocabulary here also has sigmoid(x), normal_pdf(x) and normal_cdf(x).
#pragma once

namespace ctensor::formulas {

template <class T>
struct Exp { static T apply(T x) { return exp(x); } };

template <class T>
struct Expm1 { static T apply(T x) { return expm1(x); } };

template <class T>
struct Log { static T apply(T x) { return log(x); } };

template <class T>
struct Log1p { static T apply(T x) { return log1p(x); } };

template <class T>
struct Log2 { static T apply(T x) { return log2(x); } };

template <class T>
struct Log10 { static T apply(T x) { return log10(x); } };

template <class T>
struct Sin { static T apply(T x) { return sin(x); } };

template <class T>
struct Cos { static T apply(T x) { return cos(x); } };

template <class T>
struct Tan { static T apply(T x) { return tan(x); } };

template <class T>
struct Asin { static T apply(T x) { return asin(x); } };

template <class T>
struct Acos { static T apply(T x) { return acos(x); } };

template <class T>
struct Atan { static T apply(T x) { return atan(x); } };

template <class T>
struct Atan2 { static T apply(T y, T x) { return atan2(y, x); } };

template <class T>
struct Sinh { static T apply(T x) { return sinh(x); } };

template <class T>
struct Cosh { static T apply(T x) { return cosh(x); } };

template <class T>
struct Tanh { static T apply(T x) { return tanh(x); } };

template <class T>
struct Sigmoid { static T apply(T x) { return sigmoid(x); } };

template <class T>
struct Erf { static T apply(T x) { return erf(x); } };

// Activations, and their backward passes in one step

template <class T>
struct TanhBackward { static T apply(T grad, T result) { return grad * fma(-result, result, T(1)); } };

template <class T>
struct SigmoidBackward { static T apply(T grad, T result) { return grad * (T(1) - result) * result; } };

template <class T>
struct Relu { static T apply(T x) { return select(x < T(0), T(0), x); } };

template <class T>
struct ReluBackward { static T apply(T grad, T result) { return select(result <= T(0), T(0), grad); } };

template <class T>
struct LeakyRelu { static T apply(T x, T slope) { return select(x > T(0), x, x * slope); } };

template <class T>
struct LeakyReluBackward {
    static T apply(T grad, T x, T slope) { return select(x > T(0), grad, grad * slope); }
};

template <class T>
struct Gelu { static T apply(T x) { return x * normal_cdf(x); } };

template <class T>
struct GeluBackward { static T apply(T grad, T x) { return grad * fma(x, normal_pdf(x), normal_cdf(x)); } };

// x (1 + tanh(u)) / 2 with u = sqrt(2 / pi) (x + 0.044715 x^3), which is x sigmoid(2 u).
template <class T>
struct GeluTanh {
    static constexpr double LINEAR = 1.5957691216057308, CUBIC = LINEAR * 0.044715;
    static T gate(T x) { return sigmoid(x * fma(x * x, T(CUBIC), T(LINEAR))); }
    static T apply(T x) { return x * gate(x); }
};

template <class T>
struct GeluTanhBackward {
    static T apply(T grad, T x) {
        using Forward = GeluTanh<T>;
        T gate = Forward::gate(x), slope = fma(x * x, T(3 * Forward::CUBIC), T(Forward::LINEAR));
        return grad * fma(x * gate * (T(1) - gate), slope, gate);
    }
};

template <class T>
struct Silu { static T apply(T x) { return x * sigmoid(x); } };

template <class T>
struct SiluBackward {
    static T apply(T grad, T x) {
        T gate = sigmoid(x);
        return grad * gate * fma(x, T(1) - gate, T(1));
    }
};

// log(1 + exp(x)), without overflow.
template <class T>
T log1p_exp(T x) { return Relu<T>::apply(x) + log1p(exp(-abs(x))); }

template <class T>
struct Softplus {
    static T apply(T x, T beta, T threshold) {
        return select(x * beta > threshold, x, log1p_exp(x * beta) / beta);
    }
};

template <class T>
struct LogSigmoid { static T apply(T x) { return T(0) - log1p_exp(-x); } };

}  // namespace ctensor::formulas
