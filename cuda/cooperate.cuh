// Merging one value from each of several threads into one that they all get.
//
// A value is any plain struct, and merge(a, b) is associative. `a` comes from the earlier threads, and the
// order is fixed, so that results repeat exactly. Every thread of the block must make the same call. The
// block has at most two dims, each a power of two, and at least one whole warp.
#pragma once

#include "common.cuh"

namespace ctensor {

constexpr int MAX_WARPS = 32;

inline int thread_in_block() { return threadIdx.y * blockDim.x + threadIdx.x; }
inline int threads_in_block() { return blockDim.x * blockDim.y; }

struct Plus {
    template <class T>
    T operator()(T a, T b) const { return a + b; }
};

// The value of the lane whose number differs from this one's in the bits of `distance`.
template <class T>
T swap_with_lane(T value, int distance) {
    constexpr int WORDS = (sizeof(T) + 3) / 4;
    unsigned words[WORDS] = {};
    std::memcpy(words, &value, sizeof value);
#pragma unroll
    for (int i = 0; i < WORDS; i++) words[i] = __shfl_xor_sync(WHOLE_WARP, words[i], distance);
    std::memcpy(&value, words, sizeof value);
    return value;
}

// Merges lanes that lie `spacing` apart, within each run of `span` lanes. It needs only the warp to call it.
template <class T, class Merge>
T merge_lanes(T value, Merge merge, int span = WARP, int spacing = 1) {
    for (int distance = spacing; distance < span; distance *= 2) {
        T other = swap_with_lane(value, distance);
        bool is_later = thread_in_block() & distance;
        value = merge(is_later ? other : value, is_later ? value : other);
    }
    return value;
}

// Merges each run of `span` consecutive threads.
template <class T, class Merge>
T merge_neighbours(T value, Merge merge, int span) {
    __shared__ T of_warp[MAX_WARPS];
    value = merge_lanes(value, merge, span < WARP ? span : WARP);
    if (span <= WARP) return value;

    int warp = thread_in_block() / WARP, lane = thread_in_block() % WARP, warps = span / WARP;
    if (lane == 0) of_warp[warp] = value;
    __syncthreads();
    value = of_warp[(warp & -warps) + (lane & (warps - 1))];
    __syncthreads();  // the next call overwrites `of_warp`
    return merge_lanes(value, merge, warps);
}

template <class T, class Merge>
T merge_block(T value, Merge merge) { return merge_neighbours(value, merge, threads_in_block()); }

// Merges the threads that have the same threadIdx.y.
template <class T, class Merge>
T merge_along_x(T value, Merge merge) { return merge_neighbours(value, merge, blockDim.x); }

// Merges the threads that have the same threadIdx.x, in a block of at most MAX_THREADS.
template <int MAX_THREADS, class T, class Merge>
T merge_along_y(T value, Merge merge) {
    __shared__ T of_thread[MAX_THREADS];
    int thread = thread_in_block(), spacing = blockDim.x < WARP ? WARP : blockDim.x;
    value = merge_lanes(value, merge, WARP, blockDim.x);
    if (spacing == threads_in_block()) return value;

    of_thread[thread] = value;
    __syncthreads();
    if (thread < spacing) {
        for (int i = thread + spacing; i < threads_in_block(); i += spacing) {
            value = merge(value, of_thread[i]);
        }
        of_thread[thread] = value;
    }
    __syncthreads();
    value = of_thread[threadIdx.x];
    __syncthreads();  // the next call overwrites `of_thread`
    return value;
}

}  // namespace ctensor
