// Products of square pieces of matrices, for a block of 16 by 16 threads that keeps each in registers.
#pragma once

#include "cooperate.cuh"

namespace ctensor::squares {

constexpr int SPAN = 16;
constexpr int THREADS = SPAN * SPAN;

// A thread holds PATCH by PATCH elements of a square, so that one load fetches a side's worth of factors.
template <class W> inline constexpr int PATCH = 16 / sizeof(W);
template <class W> inline constexpr int SIDE = SPAN * PATCH<W>;

// Beyond its edges it reads as zeros.
template <class T>
struct Matrix {
    T* data;
    int64_t rows, columns, row_stride, column_stride;

    bool has(int64_t row, int64_t column) const { return row < rows && column < columns; }
    T& at(int64_t row, int64_t column) const { return data[row * row_stride + column * column_stride]; }
    Wide<T> read(int64_t row, int64_t column) const {
        return has(row, column) ? widen(at(row, column)) : Wide<T>(0);
    }

    Matrix from(int64_t row, int64_t column = 0) const {
        return {&at(row, column), rows - row, columns - column, row_stride, column_stride};
    }
};

// A thread's part of a square: the rows that threadIdx.y picks, and the columns that threadIdx.x does.
template <class W>
struct Patch {
    W items[PATCH<W>][PATCH<W>] = {};

    static int row(int i) { return threadIdx.y * PATCH<W> + i; }
    static int column(int j) { return threadIdx.x * PATCH<W> + j; }

    template <class Visit>
    void each(Visit visit) {
#pragma unroll
        for (int i = 0; i < PATCH<W>; i++) {
#pragma unroll
            for (int j = 0; j < PATCH<W>; j++) visit(items[i][j], i, j);
        }
    }
};

// SIDE rows of a matrix that is at most COUNT squares wide.
template <class W, int COUNT>
struct Band {
    Patch<W> patches[COUNT];

    template <class Visit>
    void each(Visit visit) {
#pragma unroll
        for (int n = 0; n < COUNT; n++) {
            const int first = n * SIDE<W>;
            patches[n].each([&](W& item, int i, int j) { visit(item, i, first + Patch<W>::column(j)); });
        }
    }

    template <class T>
    void write(Matrix<T> to, W factor) {
        each([&](W item, int i, int column) {
            if (to.has(Patch<W>::row(i), column)) to.at(Patch<W>::row(i), column) = T(item * factor);
        });
    }
};

// A factor in shared memory, with a line for each term of the sums. The padding spreads a column over the
// banks. A matrix is read along its rows either way, so that neighbouring threads read neighbours.
template <class W>
struct Factor {
    Pack<W, PATCH<W>> lines[SIDE<W>][SPAN + 1];

    template <class T>
    void fetch(Matrix<T> from) {
        const int column = thread_in_block() % SIDE<W>;
#pragma unroll
        for (int n = 0; n < PATCH<W> * PATCH<W>; n++) {
            const int row = thread_in_block() / SIDE<W> + n * (THREADS / SIDE<W>);
            lines[row][column / PATCH<W>].items[column % PATCH<W>] = from.read(row, column);
        }
    }

    template <class T>
    void fetch_transposed(Matrix<T> from) {
        const int column = thread_in_block() % SIDE<W>;
#pragma unroll
        for (int n = 0; n < PATCH<W>; n++) {
            const int place = thread_in_block() / SIDE<W> + n * (THREADS / SIDE<W>);
            Pack<W, PATCH<W>> pack;
#pragma unroll
            for (int i = 0; i < PATCH<W>; i++) pack.items[i] = from.read(place * PATCH<W> + i, column);
            lines[column][place] = pack;
        }
    }
};

// Every thread of the block must make each call. Shared memory is free again when one returns.
template <class W>
struct Multiplier {
    Factor<W> left, right;

    // The first square of a @ b.T.
    template <class T>
    Patch<W> times_transposed(Matrix<T> a, Matrix<T> b) {
        Patch<W> sums;
        for (int first = 0; first < a.columns; first += SIDE<W>) {
            left.fetch_transposed(a.from(0, first));
            right.fetch_transposed(b.from(0, first));
            add_terms(sums, a.columns - first);
        }
        return sums;
    }

    // sums += square @ b, or square.T @ b, over the first SIDE rows of b.
    template <bool TRANSPOSES, int COUNT, class T>
    void add_product(Band<W, COUNT>& sums, Patch<W> square, Matrix<T> b) {
        square.each([&](W item, int i, int j) {
            if (TRANSPOSES) left.lines[square.row(i)][threadIdx.x].items[j] = item;
            else left.lines[square.column(j)][threadIdx.y].items[i] = item;
        });
#pragma unroll
        for (int n = 0; n < COUNT; n++) {
            if (n > 0 && n * SIDE<W> >= b.columns) break;
            right.fetch(b.from(0, n * SIDE<W>));
            add_terms(sums.patches[n], b.rows);
        }
    }

  private:
    void add_terms(Patch<W>& sums, int64_t remaining) {
        const int count = remaining < SIDE<W> ? remaining : SIDE<W>;
        __syncthreads();
#pragma unroll 8
        for (int term = 0; term < count; term++) {
            const Pack<W, PATCH<W>> a = left.lines[term][threadIdx.y], b = right.lines[term][threadIdx.x];
            sums.each([&](W& sum, int i, int j) { sum = fma(a.items[i], b.items[j], sum); });
        }
        __syncthreads();
    }
};

}  // namespace ctensor::squares
