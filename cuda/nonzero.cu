// The coordinates of a mask's true elements, in row-major order.
//
// Each block has `span` neighbouring elements, a whole number of tiles. One kernel counts the true ones in
// each span. The host allocates for their total, and a second kernel then knows where each block writes.
#include "layout.cuh"

namespace ctensor::nonzero {

constexpr int THREADS = 256, RUN = 16, TILE = THREADS * RUN;

struct Mask {
    const uint8_t* items;
    int64_t numel, span;

    int64_t begin() const { return blockIdx.x * span; }
    int64_t end() const { return begin() + span < numel ? begin() + span : numel; }

    // A bit for each element of this thread's run in the tile that starts at `tile`.
    unsigned bits_in(int64_t tile) const {
        int64_t first = tile + threadIdx.x * RUN;
        unsigned bits = 0;
        if (first + RUN <= numel && reinterpret_cast<uint64_t>(items) % RUN == 0) {
            Pack<uint8_t, RUN> pack = load<RUN>(items + first);
#pragma unroll
            for (int i = 0; i < RUN; i++) bits |= unsigned(pack.items[i] != 0) << i;
        } else {
#pragma unroll 1
            for (int i = 0; i < RUN && first + i < numel; i++) bits |= unsigned(items[first + i] != 0) << i;
        }
        return bits;
    }
};

template <class T>
struct Sums {
    T before, total;
};

// The sums of `value` over the earlier threads of the block, and over all of them.
template <class T>
Sums<T> sum_over_block(T value) {
    __shared__ T warp_totals[THREADS / WARP];
    int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
    T running = value;
#pragma unroll
    for (int distance = 1; distance < WARP; distance *= 2) {
        T earlier = __shfl_up_sync(WHOLE_WARP, running, distance);
        if (lane >= distance) running += earlier;
    }
    if (lane == WARP - 1) warp_totals[warp] = running;
    __syncthreads();
    Sums<T> sums = {running - value, 0};
#pragma unroll
    for (int other = 0; other < THREADS / WARP; other++) {
        if (other < warp) sums.before += warp_totals[other];
        sums.total += warp_totals[other];
    }
    __syncthreads();
    return sums;
}

__global__ void __launch_bounds__(THREADS) count(int64_t* counts, const Mask mask) {
    int64_t found = 0;
    for (int64_t tile = mask.begin(); tile < mask.end(); tile += TILE) found += __popc(mask.bits_in(tile));
    found = sum_over_block(found).total;
    if (threadIdx.x == 0) counts[blockIdx.x] = found;
}

template <class Index>
struct Sizes {
    int64_t rank;
    Divisor<Index> dims[MAX_DIMS];

    void write_coordinates(int64_t* row, Index position) const {
        for (int dim = int(rank) - 1; dim > 0; dim--) {
            Index outer = dims[dim].quotient(position);
            row[dim] = position - outer * Index(dims[dim].value);
            position = outer;
        }
        row[0] = position;
    }
};

// `rows` bounds the writes, in case another thread has changed the mask since it was counted.
template <class Index>
__global__ void __launch_bounds__(THREADS)
    compact(int64_t* out, int64_t rows, const int64_t* counts, const Mask mask, const Sizes<Index> sizes) {
    // A tile's finds are listed here first, so that neighbouring threads write neighbouring rows.
    __shared__ uint16_t places[TILE];
    int64_t row = 0;
    for (unsigned block = threadIdx.x; block < blockIdx.x; block += THREADS) row += counts[block];
    row = sum_over_block(row).total;

    for (int64_t tile = mask.begin(); tile < mask.end(); tile += TILE) {
        unsigned bits = mask.bits_in(tile);
        // Its barriers also keep `places` until every thread has finished with the previous tile.
        Sums<int> found = sum_over_block(int(__popc(bits)));
        for (int i = found.before; bits; bits &= bits - 1) places[i++] = threadIdx.x * RUN + __ffs(bits) - 1;
        __syncthreads();
        for (int i = threadIdx.x; i < found.total && row + i < rows; i += THREADS)
            sizes.write_coordinates(out + (row + i) * sizes.rank, Index(tile) + places[i]);
        row += found.total;
    }
}

}  // namespace ctensor::nonzero
