// CUDA's math functions. <cmath> lacks some of them, and has overloads and macros that NVRTC lacks.
#pragma once

#define FOR_FLOAT_AND_DOUBLE(Result, name, arguments, ...)          \
    namespace stand_in::name##_double {                             \
    using T = double;                                               \
    extern "C" Result name(__VA_ARGS__) noexcept;                   \
    }                                                               \
    namespace stand_in::name##_float {                              \
    using T = float;                                                \
    extern "C" Result name##f(__VA_ARGS__) noexcept;                \
    inline Result name(__VA_ARGS__) { return name##f arguments; }   \
    }                                                               \
    using stand_in::name##_double::name, stand_in::name##_float::name, stand_in::name##_float::name##f;

#define UNARY(name) FOR_FLOAT_AND_DOUBLE(T, name, (x), T x)
#define BINARY(name) FOR_FLOAT_AND_DOUBLE(T, name, (x, y), T x, T y)

// From the C library.
UNARY(acos) UNARY(acosh) UNARY(asin) UNARY(asinh) UNARY(atan) UNARY(atanh) UNARY(cbrt) UNARY(ceil)
UNARY(cos) UNARY(cosh) UNARY(erf) UNARY(erfc) UNARY(exp) UNARY(exp10) UNARY(exp2) UNARY(expm1)
UNARY(fabs) UNARY(floor) UNARY(lgamma) UNARY(log) UNARY(log10) UNARY(log1p) UNARY(log2)
UNARY(nearbyint) UNARY(rint) UNARY(round) UNARY(sin) UNARY(sinh) UNARY(sqrt) UNARY(tan) UNARY(tanh)
UNARY(tgamma) UNARY(trunc)
BINARY(atan2) BINARY(copysign) BINARY(fmax) BINARY(fmin) BINARY(fmod) BINARY(hypot) BINARY(nextafter)
BINARY(pow) BINARY(remainder)
FOR_FLOAT_AND_DOUBLE(T, fma, (x, y, z), T x, T y, T z)
FOR_FLOAT_AND_DOUBLE(T, ldexp, (x, exponent), T x, int exponent)
FOR_FLOAT_AND_DOUBLE(T, frexp, (x, exponent), T x, int* exponent)
FOR_FLOAT_AND_DOUBLE(void, sincos, (x, sine, cosine), T x, T* sine, T* cosine)

// From the driver's special_functions.cpp.
UNARY(rsqrt) UNARY(sinpi) UNARY(cospi) UNARY(normcdf) UNARY(normcdfinv) UNARY(erfinv) UNARY(erfcinv)
FOR_FLOAT_AND_DOUBLE(void, sincospi, (x, sine, cosine), T x, T* sine, T* cosine)

#undef UNARY
#undef BINARY
#undef FOR_FLOAT_AND_DOUBLE

inline float __expf(float x) { return expf(x); }
inline float __logf(float x) { return logf(x); }
inline float __fdividef(float a, float b) { return a / b; }
inline float __frcp_rn(float x) { return 1 / x; }

template <class T> bool isnan(T x) { return __builtin_isnan(x); }
template <class T> bool isinf(T x) { return __builtin_isinf(x); }
template <class T> bool isfinite(T x) { return __builtin_isfinite(x); }
template <class T> bool signbit(T x) { return __builtin_signbit(x); }

// Not templates, so that overloads in the kernels' sources compete with them as they do under NVRTC.
inline int abs(int x) { return x < 0 ? -x : x; }
inline long abs(long x) { return x < 0 ? -x : x; }
inline long long abs(long long x) { return x < 0 ? -x : x; }
inline float abs(float x) { return __builtin_fabsf(x); }
inline double abs(double x) { return __builtin_fabs(x); }

// A NaN loses.
#define MIN_AND_MAX(A, B)                                          \
    inline auto min(A a, B b) { return b < a || a != a ? b : a; } \
    inline auto max(A a, B b) { return b > a || a != a ? b : a; }
#define IN_ANY_MIX(A, B) MIN_AND_MAX(A, A) MIN_AND_MAX(A, B) MIN_AND_MAX(B, A) MIN_AND_MAX(B, B)

IN_ANY_MIX(int, unsigned)
IN_ANY_MIX(long, unsigned long)
IN_ANY_MIX(long long, unsigned long long)
IN_ANY_MIX(float, double)

#undef IN_ANY_MIX
#undef MIN_AND_MAX

inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
inline int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
inline float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
inline float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
inline long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
inline double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }
