// CUDA's keywords, barriers, warp functions, bit functions and atomics.
#pragma once

#include <cstring>

#include "link.hpp"
#include "math.hpp"

#define __global__
#define __device__
#define __host__
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)  // the driver reads them from the cubin
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __shared__ static  // blocks run in turn

constexpr int warpSize = stand_in::WARP;

#define __syncthreads_count(vote) stand_in::meet_block(vote, __LINE__)
#define __syncthreads_or(vote) int(__syncthreads_count(vote) > 0)
#define __syncthreads_and(vote) int(__syncthreads_count(!(vote)) == 0)
#define __syncthreads() ((void)__syncthreads_count(false))

inline void __syncwarp(unsigned mask = 0xFFFFFFFF) { stand_in::meet_warp(mask, 0); }
inline void __threadfence() {}

namespace stand_in {

enum class Shuffle { INDEX, UP, DOWN, XOR };

// A lane that is absent gives an undefined value on a GPU, and all ones here.
uint64_t shuffle_bits(Shuffle kind, unsigned mask, uint64_t bits, int operand, int width);

// Unary plus promotes small integers, as CUDA's overloads do.
template <class T>
auto shuffle(Shuffle kind, unsigned mask, T value, int operand, int width) {
    auto promoted = +value;
    uint64_t bits = 0;
    __builtin_memcpy(&bits, &promoted, sizeof promoted);
    bits = shuffle_bits(kind, mask, bits, operand, width);
    __builtin_memcpy(&promoted, &bits, sizeof promoted);
    return promoted;
}

template <class T>
T replace(T* address, T value) {
    T old = *address;
    *address = value;
    return old;
}

}  // namespace stand_in

template <class T>
auto __shfl_sync(unsigned mask, T value, int lane, int width = warpSize) {
    return stand_in::shuffle(stand_in::Shuffle::INDEX, mask, value, lane, width);
}

template <class T>
auto __shfl_up_sync(unsigned mask, T value, unsigned delta, int width = warpSize) {
    return stand_in::shuffle(stand_in::Shuffle::UP, mask, value, delta, width);
}

template <class T>
auto __shfl_down_sync(unsigned mask, T value, unsigned delta, int width = warpSize) {
    return stand_in::shuffle(stand_in::Shuffle::DOWN, mask, value, delta, width);
}

template <class T>
auto __shfl_xor_sync(unsigned mask, T value, int lane_mask, int width = warpSize) {
    return stand_in::shuffle(stand_in::Shuffle::XOR, mask, value, lane_mask, width);
}

unsigned __ballot_sync(unsigned mask, int vote);
inline int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }
inline int __all_sync(unsigned mask, int vote) { return !__any_sync(mask, !vote); }

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __popc(x) + __popc(x >> 32); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline unsigned __umulhi(unsigned a, unsigned b) { return uint64_t(a) * b >> 32; }
inline unsigned long long __umul64hi(uint64_t a, uint64_t b) { return __uint128_t(a) * b >> 64; }

// A thread runs alone until it waits, so plain code is atomic. NVRTC checks which types are allowed.
template <class T, class V> T atomicExch(T* at, V value) { return stand_in::replace(at, T(value)); }
template <class T, class V> T atomicAdd(T* at, V value) { return atomicExch(at, *at + T(value)); }
template <class T, class V> T atomicOr(T* at, V value) { return atomicExch(at, *at | T(value)); }
template <class T, class V> T atomicAnd(T* at, V value) { return atomicExch(at, *at & T(value)); }
template <class T, class V> T atomicMax(T* at, V value) { return atomicExch(at, max(*at, T(value))); }
template <class T, class V> T atomicMin(T* at, V value) { return atomicExch(at, min(*at, T(value))); }

template <class T, class E, class V>
T atomicCAS(T* at, E expected, V value) { return *at == T(expected) ? atomicExch(at, value) : *at; }
