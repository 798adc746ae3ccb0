// Packing: copying a block of a matrix into the order in which tiles read it.
#pragma once

#include <algorithm>
#include <cstring>

#include "gemm.hpp"
#include "simd.hpp"

namespace ctensor::gemm {

// Shuffles are cheap only within 16 bytes. So a transposition takes 16 bytes of each column, and a wider
// register holds two columns side by side.
template <class T>
constexpr int TRANSPOSED_ROWS = 16 / sizeof(T);

#if XSIMD_WITH_AVX2
template <class T>
using Shuffled = xsimd::batch<T, xsimd::avx2>;

template <class T>
inline Shuffled<T> load_columns(const T* column, int64_t column_stride) {
    const T* partner = column + TRANSPOSED_ROWS<T> * column_stride;
    if constexpr (sizeof(T) == 4) return _mm256_set_m128(_mm_loadu_ps(partner), _mm_loadu_ps(column));
    else return _mm256_set_m128d(_mm_loadu_pd(partner), _mm_loadu_pd(column));
}

template <class T>
inline void interleave(Shuffled<T> x, Shuffled<T> y, Shuffled<T>& low, Shuffled<T>& high) {
    if constexpr (sizeof(T) == 4) low = _mm256_unpacklo_ps(x, y), high = _mm256_unpackhi_ps(x, y);
    else low = _mm256_unpacklo_pd(x, y), high = _mm256_unpackhi_pd(x, y);
}
#else
template <class T>
using Shuffled = Vec<T>;

template <class T>
inline Shuffled<T> load_columns(const T* column, int64_t) { return load(column); }

template <class T>
inline void interleave(Shuffled<T> x, Shuffled<T> y, Shuffled<T>& low, Shuffled<T>& high) {
    low = xsimd::zip_lo(x, y);
    high = xsimd::zip_hi(x, y);
}
#endif

// Turns TRANSPOSED_ROWS elements from each of a register's worth of contiguous columns into rows.
template <class T>
inline void transpose_block(const T* from, int64_t column_stride, T* to, int64_t row_stride) {
    constexpr int ROWS = TRANSPOSED_ROWS<T>;
    Shuffled<T> lines[ROWS];
    for (int i = 0; i < ROWS; i++) lines[i] = load_columns(from + i * column_stride, column_stride);
    if constexpr (ROWS == 4) {
        Shuffled<T> even[2], odd[2];
        interleave<T>(lines[0], lines[2], even[0], even[1]);
        interleave<T>(lines[1], lines[3], odd[0], odd[1]);
        interleave<T>(even[0], odd[0], lines[0], lines[1]);
        interleave<T>(even[1], odd[1], lines[2], lines[3]);
    } else {
        interleave<T>(lines[0], lines[1], lines[0], lines[1]);
    }
    for (int i = 0; i < ROWS; i++) lines[i].store_unaligned(to + i * row_stride);
}

// Packs a cache line's worth of contiguous columns. A wide panel's rows evict each other from the
// first-level cache, so each line is written whole, a square at a time. The next columns are fetched.
template <int64_t WIDTH, class T>
void transpose_into_lines(Matrix<const T> from, int64_t depth, T* to) {
    constexpr int64_t SIDE = CACHE_LINE<T>, BLOCK_COLUMNS = Shuffled<T>::size;
    for (int64_t next = 0; next < depth; next += SIDE) {
        const int64_t top = std::min(next, depth - SIDE);
        for (int64_t column = 0; column < SIDE; column += BLOCK_COLUMNS) {
            const T* source = from.data + column * from.column_stride;
            for (int64_t i = 0; i < BLOCK_COLUMNS; i++) fetch_early(from.at(top, SIDE + column + i));
            for (int64_t row = top; row < top + SIDE; row += TRANSPOSED_ROWS<T>) {
                transpose_block(source + row, from.column_stride, to + row * WIDTH + column, WIDTH);
            }
        }
    }
}

// Packs one panel of at most WIDTH columns, whatever its strides.
template <int64_t WIDTH, class T>
void pack_panel(Matrix<const T> from, int64_t depth, int64_t columns, T* to) {
    if (WIDTH % LANES<T> == 0 && from.column_stride == 1) {
        for (int64_t column = 0; column < columns; column += LANES<T>) {
            const Lanes<T> lanes(std::min(LANES<T>, columns - column));
            for (int64_t row = 0; row < depth; row++) {
                store(to + row * WIDTH + column, lanes.load(from.at(row, column)));
            }
        }
        return;
    }
    // Leftover bits in the padding could be subnormal numbers, which are slow to multiply.
    if (columns < WIDTH) std::fill_n(to, depth * WIDTH, T(0));
    constexpr int64_t BLOCK_COLUMNS = Shuffled<T>::size;
    int64_t column = 0;
    if (VECTORS_FILL_LINES && from.row_stride == 1 && depth >= 2 * CACHE_LINE<T>) {
        for (; column + CACHE_LINE<T> <= columns; column += CACHE_LINE<T>) {
            transpose_into_lines<WIDTH>(from.from(0, column), depth, to + column);
        }
    }
    if (from.row_stride == 1 && depth >= TRANSPOSED_ROWS<T>) {
        for (; column + BLOCK_COLUMNS <= columns; column += BLOCK_COLUMNS) {
            for (int64_t next = 0; next < depth; next += TRANSPOSED_ROWS<T>) {
                const int64_t row = std::min(next, depth - TRANSPOSED_ROWS<T>);
                transpose_block(from.data + column * from.column_stride + row, from.column_stride,
                                to + row * WIDTH + column, WIDTH);
            }
        }
    }
    for (; column < columns; column++) {
        for (int64_t row = 0; row < depth; row++) to[row * WIDTH + column] = *from.at(row, column);
    }
}

// Copies a (depth, columns) matrix into consecutive contiguous panels of (depth, WIDTH).
template <int64_t WIDTH, class T>
void pack(Matrix<const T> from, int64_t depth, int64_t columns, T* to) {
    // Contiguous rows are read from end to end, a few at a time, which the prefetcher can follow.
    constexpr int64_t ROWS_AT_A_TIME = 8;
    const int64_t copied = from.column_stride == 1 ? columns - columns % WIDTH : 0;
    for (int64_t first = 0; copied && first < depth; first += ROWS_AT_A_TIME) {
        const int64_t end = std::min(depth, first + ROWS_AT_A_TIME);
        for (int64_t column = 0; column < copied; column += WIDTH) {
            for (int64_t row = first; row < end; row++) {
                const T* source = from.data + row * from.row_stride + column;
                T* target = to + column * depth + row * WIDTH;
                if (VECTORS_FILL_LINES) fetch_early(source + ROWS_AT_A_TIME * from.row_stride, WIDTH);
                if constexpr (WIDTH % LANES<T> == 0) {
                    for (int64_t i = 0; i < WIDTH; i += LANES<T>) store(target + i, load(source + i));
                } else {
                    std::memcpy(target, source, WIDTH * sizeof(T));
                }
            }
        }
    }
    for (int64_t column = copied; column < columns; column += WIDTH) {
        const int64_t count = std::min(WIDTH, columns - column);
        pack_panel<WIDTH>(from.from(0, column), depth, count, to + column * depth);
    }
}

}  // namespace ctensor::gemm
