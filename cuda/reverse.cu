// Reversing the last dim. See cpu/kernels/reverse.cpp.
#include "layout.cuh"

namespace ctensor::reverse {

constexpr int THREADS = 256;

// Both operands are aligned to a pack of COUNT elements, and a row has `length` whole packs.
template <class T, int COUNT, class Index>
__global__ void __launch_bounds__(THREADS)
    rows(T* out, const T* input, int64_t packs, Divisor<Index> length) {
    int64_t position = thread_in_grid();
    if (position >= packs) return;
    int64_t row = int64_t(length.quotient(Index(position))) * length.value;
    Pack<T, COUNT> pack = load<COUNT>(input + (2 * row + length.value - 1 - position) * COUNT), reversed;
#pragma unroll
    for (int i = 0; i < COUNT; i++) reversed.items[i] = pack.items[COUNT - 1 - i];
    store<COUNT>(out + position * COUNT, reversed);
}

}  // namespace ctensor::reverse
