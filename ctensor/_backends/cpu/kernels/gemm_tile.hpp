// The micro-kernel: a tile of the output stays in registers while its sums are formed.
#pragma once

#include <algorithm>

#include "gemm.hpp"
#include "simd.hpp"

namespace ctensor::gemm {

#if XSIMD_WITH_AVX512F || XSIMD_WITH_NEON64
constexpr int REGISTERS = 32;
#else
constexpr int REGISTERS = 16;
#endif

// Three quarters of the registers hold sums. The rest hold a row of b and an element of a.
constexpr int TILE_ROWS = 6;
constexpr int TILE_VECTORS = REGISTERS / 8;
// So many independent sums keep two multiply-add units with a latency of four cycles busy.
constexpr int SUMS_IN_FLIGHT = 8;

template <class T>
constexpr int64_t PANEL_WIDTH = TILE_VECTORS * LANES<T>;

// b, seen as panels of PANEL_WIDTH adjacent columns. Its rows can be read up to a whole vector.
template <class T>
struct Panels {
    const T* data;
    int64_t row_stride, panel_stride;

    const T* vector(uint64_t index) const {
        return data + index / TILE_VECTORS * panel_stride + index % TILE_VECTORS * LANES<T>;
    }
};

// Writes one vector's width of each row. `read` and `write` move either whole vectors or part of one.
template <class T, class Read, class Write>
inline void write_vectors(Output<T> output, Matrix<const T> sums, int64_t rows, Read read, Write write) {
    for (; rows > 0; rows--, output = output.from(1, 0), sums = sums.from(1, 0)) {
        Vec<T> value = read(sums.data) * output.alpha;
        if (const T* bias = output.bias.data) {
            value += (output.bias.column_stride ? read(bias) : Vec<T>(*bias)) * output.beta;
        }
        write(output.out.data, value);
    }
}

template <class T>
inline void write_scalars(Output<T> output, Matrix<const T> sums, int64_t rows, int64_t columns) {
    for (int64_t row = 0; row < rows; row++) {
        for (int64_t column = 0; column < columns; column++) output.write(row, column, *sums.at(row, column));
    }
}

// Writes sums of any shape to an output of any layout, from `first_column` on.
template <class T>
[[gnu::noinline, gnu::flatten]] void write_sums(const Output<T>& destination, int64_t first_column,
                                                const Matrix<const T>& sums, int64_t rows, int64_t columns) {
    const Output<T> output = destination.from(0, first_column);
    if (columns == 1 || sums.column_stride != 1 || !output.has_dense_rows()) {
        if (rows <= columns) return write_scalars(output, sums, rows, columns);
        return write_scalars(output.transposed(), sums.transposed(), columns, rows);
    }
    int64_t column = 0;
    for (; column + LANES<T> <= columns; column += LANES<T>) {
        write_vectors(
            output.from(0, column), sums.from(0, column), rows, [](const T* from) { return load(from); },
            [](T* to, Vec<T> value) { store(to, value); });
    }
    if (column == columns) return;
    const Lanes<T> tail(columns - column);
    write_vectors(
        output.from(0, column), sums.from(0, column), rows, [&](const T* from) { return tail.load(from); },
        [&](T* to, Vec<T> value) { tail.store(to, value); });
}

// The loops over a tile must be unrolled, or its sums would live in memory.
template <class T, int ROWS, int VECTORS>
class Tile {
  public:
    [[gnu::always_inline]] Tile() {
        for_each([](Vec<T>& sum, int, int) { sum = T(0); });
    }

    [[gnu::always_inline]] void add_products(Matrix<const T> a, Panels<T> b, int64_t depth) {
#pragma GCC unroll 4
        for (; depth > 0; depth--, a.data += a.column_stride, b.data += b.row_stride) {
            for_each([&](Vec<T>& sum, int row, int vector) {
                sum = xsimd::fma(Vec<T>(*a.at(row, 0)), load(b.vector(vector)), sum);
            });
        }
    }

    // Writes at most `columns` columns, which start at `first_column` of the output.
    [[gnu::always_inline]] void write(const Output<T>& output, int64_t first_column, int64_t columns) {
        const bool has_plain_bias = !output.bias.data || output.bias.column_stride == 1;
        if (columns >= WIDTH && output.out.column_stride == 1 && has_plain_bias) {
            return write_whole_vectors(output, first_column);
        }
        T spilled[ROWS * WIDTH];
        store_to({spilled, WIDTH, 1});
        write_sums<T>(output, first_column, {spilled, WIDTH, 1}, ROWS, std::min(columns, WIDTH));
    }

    template <class Visit>
    [[gnu::always_inline]] void for_each(const Visit& visit) {
#pragma GCC unroll 8
        for (int row = 0; row < ROWS; row++) {
#pragma GCC unroll 8
            for (int vector = 0; vector < VECTORS; vector++) visit(sums[row][vector], row, vector);
        }
    }

  private:
    static constexpr int64_t WIDTH = VECTORS * LANES<T>;

    [[gnu::always_inline]] void write_whole_vectors(const Output<T>& output, int64_t first_column) {
        if (output.alpha != 1) for_each([&](Vec<T>& sum, int, int) { sum *= output.alpha; });
        if (output.bias.data) {
            const Matrix<const T> bias{output.bias.data + first_column, output.bias.row_stride, 1};
            for_each([&](Vec<T>& sum, int row, int vector) {
                sum += load(bias.at(row, vector * LANES<T>)) * output.beta;
            });
        }
        store_to({output.out.data + first_column, output.out.row_stride, 1});
    }

    [[gnu::always_inline]] void store_to(Matrix<T> to) {
        for_each([&](Vec<T>& sum, int row, int vector) { store(to.at(row, vector * LANES<T>), sum); });
    }

    Vec<T> sums[ROWS][VECTORS];
};

// A few rows of a, times all the columns of b.
template <class T>
struct Strip {
    int64_t columns, depth;
    Matrix<const T> a;
    Panels<T> b;
    Output<T> output;
    bool prefetches;
};

// A deep tile takes long enough to hide the fetching of its output, and of its share of the rows of a
// that the next strip will read. Where vectors fill lines, both would stall the core, so a's are left out.
template <class T, int ROWS, int VECTORS>
[[gnu::always_inline]] inline void prefetch_for_tile(const Strip<T>& strip, int64_t column) {
    constexpr int WRITE = 1;
    for (int64_t line = column; line < column + VECTORS * LANES<T>; line += CACHE_LINE<T>) {
        for (int i = 0; i < ROWS; i++) __builtin_prefetch(strip.output.out.at(i, line), WRITE, SECOND_LEVEL);
        if constexpr (VECTORS_FILL_LINES) continue;
        for (int64_t term = line; term < strip.depth; term += strip.columns) {
            for (int i = 0; i < ROWS; i++) fetch_early(strip.a.at(ROWS + i, term));
        }
    }
}

// Covers the strip with tiles of VECTORS while they fit, and what is left with narrower ones.
template <class T, int ROWS, int VECTORS>
[[gnu::always_inline]] inline void multiply_tiles(const Strip<T>& strip, int64_t column) {
    for (; strip.columns - column > (VECTORS - 1) * LANES<T>; column += VECTORS * LANES<T>) {
        const Panels<T> b{strip.b.vector(column / LANES<T>), strip.b.row_stride, strip.b.panel_stride};
        Tile<T, ROWS, VECTORS> tile;
        if (strip.prefetches) prefetch_for_tile<T, ROWS, VECTORS>(strip, column);
        tile.add_products(strip.a, b, strip.depth);
        tile.write(strip.output, column, strip.columns - column);
    }
    if constexpr (VECTORS > 1) multiply_tiles<T, ROWS, VECTORS / 2>(strip, column);
}

template <class T, int ROWS>
void multiply_strip(const Strip<T>& strip) {
    multiply_tiles<T, ROWS, std::max(TILE_VECTORS, SUMS_IN_FLIGHT / ROWS)>(strip, 0);
}

template <class T>
void multiply_strip(const Strip<T>& strip, int64_t rows) {
    static constexpr void (*by_rows[TILE_ROWS])(const Strip<T>&) = {
        multiply_strip<T, 1>, multiply_strip<T, 2>, multiply_strip<T, 3>,
        multiply_strip<T, 4>, multiply_strip<T, 5>, multiply_strip<T, 6>,
    };
    by_rows[rows - 1](strip);
}

}  // namespace ctensor::gemm
