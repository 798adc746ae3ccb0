// Loops that do nothing but multiply and add, or move bytes. limits.py compiles and times them.
#include <cstddef>

#if defined(__AVX512F__)
#include <immintrin.h>
constexpr size_t vector_bytes = 64;
#define STORE_PAST_CACHE(place, value) _mm512_stream_ps(reinterpret_cast<float*>(place), value)
#elif defined(__AVX__)
#include <immintrin.h>
constexpr size_t vector_bytes = 32;
#define STORE_PAST_CACHE(place, value) _mm256_stream_ps(reinterpret_cast<float*>(place), value)
#else
constexpr size_t vector_bytes = 16;
#define STORE_PAST_CACHE(place, value) (*(place) = value)
#endif

typedef float Floats __attribute__((vector_size(vector_bytes)));
typedef double Doubles __attribute__((vector_size(vector_bytes)));

// Enough independent sums to hide the latency of every unit, and few enough to stay in registers.
constexpr int chains = vector_bytes == 32 ? 12 : 24;

// Makes the compiler assume that the memory is read and changed, so that it keeps every loop.
static void escape(const void* memory) { asm volatile("" : : "r"(memory) : "memory"); }

template <class Vector>
static double multiply_add(size_t repeats) {
    Vector start[chains + 2] = {}, sums[chains];
    escape(start);
    const Vector scale = start[chains], shift = start[chains + 1];
#pragma GCC unroll 24
    for (int i = 0; i < chains; ++i) sums[i] = start[i];
    for (size_t repeat = 0; repeat < repeats; ++repeat) {
#pragma GCC unroll 24
        for (int i = 0; i < chains; ++i) sums[i] = sums[i] * scale + shift;
    }
#pragma GCC unroll 24
    for (int i = 0; i < chains; ++i) start[i] = sums[i];
    escape(start);
    return 2.0 * repeats * chains * (sizeof(Vector) / sizeof(scale[0]));
}

// Four stretches at a time, since one alone leaves too few reads in flight to fill the bus.
static void read_all(const Floats* input, size_t count) {
    Floats sums[8] = {};
    for (size_t i = 0; i < count / 4; i += 2) {
#pragma GCC unroll 8
        for (int j = 0; j < 8; ++j) sums[j] += input[j / 2 * (count / 4) + i + j % 2];
    }
    Floats total = sums[0] + sums[1] + sums[2] + sums[3] + sums[4] + sums[5] + sums[6] + sums[7];
    escape(&total);
}

// The output follows the inputs in memory. Adding to a lone input keeps the loop from becoming memcpy.
template <int inputs, bool past_cache>
static void combine(Floats* arrays, size_t count) {
    Floats* output = arrays + inputs * count;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; ++i) {
        Floats sum = inputs == 2 ? arrays[i] + arrays[count + i] : arrays[i] + 1;
        if (past_cache) STORE_PAST_CACHE(output + i, sum);
        else output[i] = sum;
    }
}

// Each returns the work that it did, in floating-point operations or in bytes.
extern "C" {

double multiply_add_float32(size_t repeats) { return multiply_add<Floats>(repeats); }
double multiply_add_float64(size_t repeats) { return multiply_add<Doubles>(repeats); }

// Splits `memory` into 1, 2 or 3 arrays, and reads one, maps one to another, or adds two into a third.
double stream(Floats* memory, size_t bytes, size_t arrays, size_t past_cache, size_t repeats) {
    const size_t count = bytes / arrays / vector_bytes / 8 * 8;
    for (size_t repeat = 0; repeat < repeats; ++repeat) {
        if (arrays == 1) read_all(memory, count);
        else if (arrays == 2) (past_cache ? combine<1, true> : combine<1, false>)(memory, count);
        else (past_cache ? combine<2, true> : combine<2, false>)(memory, count);
        escape(memory);
    }
    return 1.0 * repeats * arrays * count * vector_bytes;
}
}
