// The math functions that CUDA has and the C library lacks.
#include <cmath>

namespace {

// erfc falls all the way, so bisection finds its inverse.
long double inverse_erfc(long double y) {
    if (!(y > 0 && y < 2)) return y == 0 ? INFINITY : y == 2 ? -INFINITY : NAN;
    long double low = -28, high = 28;
    for (int step = 0; step < 24; ++step) {
        long double middle = (low + high) / 2;
        (std::erfc(double(middle)) > y ? low : high) = middle;
    }
    for (int step = 0; step < 3; ++step) low += (std::erfc(low) - y) / (M_2_SQRTPIl * std::exp(-low * low));
    return low;
}

// Near 0, 1 - y has lost digits of y, which a step of Newton's method brings back.
long double inverse_erf(long double y) {
    if (std::abs(y) > 0.5) return std::copysign(inverse_erfc(1 - std::abs(y)), y);
    long double x = std::abs(y) < 1e-9 ? y : inverse_erfc(1 - y);
    return x - (std::erf(x) - y) / (M_2_SQRTPIl * std::exp(-x * x));
}

// Reflecting into [-1/2, 1/2] first makes the zeros exact.
long double sine_of_half_turns(long double x) {
    x = std::remainder(x, 2.0L);
    return std::sin(M_PIl * (std::abs(x) > 0.5 ? std::copysign(1.0L, x) - x : x));
}

}  // namespace

// Newer C libraries declare some of these names too, so they are given only to the linker.
#define EXPORT(T, symbol, formula)       \
    T exported_##symbol(T) asm(#symbol); \
    T exported_##symbol(T x) { return formula; }
#define FOR_FLOAT_AND_DOUBLE(name, formula) EXPORT(double, name, formula) EXPORT(float, name##f, formula)

FOR_FLOAT_AND_DOUBLE(rsqrt, 1 / std::sqrt(double(x)))
FOR_FLOAT_AND_DOUBLE(sinpi, sine_of_half_turns(x))
FOR_FLOAT_AND_DOUBLE(cospi, sine_of_half_turns(0.5L - std::abs(std::remainder(x, 2))))
FOR_FLOAT_AND_DOUBLE(normcdf, std::erfc(-x * M_SQRT1_2l) / 2)
FOR_FLOAT_AND_DOUBLE(normcdfinv, -M_SQRT2l * inverse_erfc(2.0L * x))
FOR_FLOAT_AND_DOUBLE(erfinv, inverse_erf(x))
FOR_FLOAT_AND_DOUBLE(erfcinv, inverse_erfc(x))

extern "C" void sincospi(double x, double* sine, double* cosine) {
    *sine = exported_sinpi(x);
    *cosine = exported_cospi(x);
}

extern "C" void sincospif(float x, float* sine, float* cosine) {
    *sine = exported_sinpif(x);
    *cosine = exported_cospif(x);
}
