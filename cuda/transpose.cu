// A copy whose source and target are dense along different dims.
#include "casts.cuh"
#include "layout.cuh"

namespace ctensor::transpose {

constexpr int THREADS = 256;

// The target is dense along a row and the source along a column. A block turns one square tile round in
// shared memory, so that it both reads and writes whole cache lines. For each block, `tiles` gives the
// tile's offsets in the target and the source, and its first row and column.
template <class To, class From, int SIDE, class Tiles>
__global__ void __launch_bounds__(THREADS)
    copy(To* __restrict__ to, const From* __restrict__ from, const Tiles tiles, int64_t rows, int64_t columns,
         int64_t to_row_stride, int64_t from_column_stride) {
    using Index = typename Tiles::Index;
    constexpr int LINES = THREADS / SIDE, ROUNDS = SIDE / LINES;
    // The padding spreads the elements of a row over all the banks.
    __shared__ To tile[SIDE][SIDE + (sizeof(To) < 4 ? 4 / sizeof(To) : 1)];

    auto corner = tiles.offsets(blockIdx.x);
    Index rows_left = Index(rows) - corner.of[2], columns_left = Index(columns) - corner.of[3];
    Index along = threadIdx.x % SIDE, first_line = threadIdx.x / SIDE;

    From items[ROUNDS] = {};
#pragma unroll
    for (int round = 0; round < ROUNDS; round++) {
        Index column = first_line + round * LINES;
        if (along < rows_left && column < columns_left)
            items[round] = from[corner.of[1] + column * Index(from_column_stride) + along];
    }
#pragma unroll
    for (int round = 0; round < ROUNDS; round++)
        assign(tile[first_line + round * LINES][along], items[round]);
    __syncthreads();
#pragma unroll
    for (int round = 0; round < ROUNDS; round++) {
        Index row = first_line + round * LINES;
        if (along < columns_left && row < rows_left)
            to[corner.of[0] + row * Index(to_row_stride) + along] = tile[along][row];
    }
}

}  // namespace ctensor::transpose
