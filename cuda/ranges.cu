// Evenly spaced numbers. See cpu/kernels/ranges.cpp.
#include "casts.cuh"

namespace ctensor::ranges {

constexpr int THREADS = 256;

// Counter is int64_t or double. `out` is aligned to a pack of COUNT elements.
template <class T, int COUNT, class Counter>
__global__ void __launch_bounds__(THREADS)
    arange(T* out, int64_t numel, Counter first, Counter step, Counter last) {
    // Unsigned, since the distance from the first integer may overflow where the sum does not.
    using Wrapping = Either<IS_FLOAT<Counter>, Counter, uint64_t>;
    int64_t position = thread_in_grid() * COUNT;
    Pack<T, COUNT> pack;
#pragma unroll
    for (int i = 0; i < COUNT; i++) {
        Counter value = (Wrapping(position) + Wrapping(i)) * Wrapping(step) + Wrapping(first);
        assign(pack.items[i], position + i == numel - 1 ? last : value);
    }
    if (position + COUNT <= numel) return store<COUNT>(out + position, pack);
#pragma unroll
    for (int i = 0; i < COUNT; i++)
        if (position + i < numel) out[position + i] = pack.items[i];
}

}  // namespace ctensor::ranges
