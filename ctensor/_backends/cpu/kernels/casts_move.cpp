// Moving elements between layouts without looking at them: copies, fills, transposes and gathers.
#include "casts.hpp"
#include "simd.hpp"

namespace ctensor {
namespace {

Plane flipped(const Plane& plane) { return {plane.data, plane.column_stride, plane.row_stride, plane.dtype}; }

template <class Word>
void move_one_by_one(Plane to, Plane from, int64_t rows, int64_t columns) {
    for (int64_t row = 0; row < rows; row++) {
        Word* target = to.row<Word>(row);
        const Word* source = from.row<Word>(row);
#pragma GCC unroll 4
        for (int64_t i = 0; i < columns; i++) target[i * to.column_stride] = source[i * from.column_stride];
    }
}

// With both strides known, the compiler moves whole vectors.
template <class Word>
void move_every_other(Plane to, Plane from, int64_t rows, int64_t columns) {
    for (int64_t row = 0; row < rows; row++) {
        Word* target = to.row<Word>(row);
        const Word* source = from.row<Word>(row);
        for (int64_t i = 0; i < columns; i++) target[i] = source[2 * i];
    }
}

// The longer side goes in the inner loop.
template <class Word>
void move_strided(const Plane& to, const Plane& from, int64_t rows, int64_t columns) {
    if (columns >= SHORT_ROW || columns >= rows) return move_one_by_one<Word>(to, from, rows, columns);
    constexpr int64_t CACHED_ROWS = BLOCK_ELEMENTS / SHORT_ROW;
    for (int64_t row = 0; row < rows; row += CACHED_ROWS)
        move_one_by_one<Word>(flipped(to.from(row, 0)), flipped(from.from(row, 0)), columns,
                              std::min(CACHED_ROWS, rows - row));
}

// Calling memmove costs more than copying a row of a few vectors does.
template <class Word>
void copy_rows(Plane to, Plane from, int64_t rows, int64_t columns) {
    constexpr int64_t STEP = LANES<Word>, LONG_ROW = 512 / sizeof(Word);
    for (int64_t row = 0; row < rows; row++) {
        Word* target = to.row<Word>(row);
        const Word* source = from.row<Word>(row);
        if (columns < STEP || columns > LONG_ROW) {
            std::memmove(target, source, columns * sizeof(Word));
            continue;
        }
        for (int64_t i = 0; i < columns - STEP; i += STEP) store(target + i, load(source + i));
        store(target + columns - STEP, load(source + columns - STEP));
    }
}

// Every instruction set can interleave two 16-byte vectors in one step, which is not so for wider ones.
template <class Word>
constexpr int SQUARE_SIDE = 16 / sizeof(Word);

// Interleaving the top half of the lines with the bottom half, log2(SIDE) times, transposes them.
template <class Word>
inline void transpose_square(Word* to, int64_t to_stride, const Word* from, int64_t from_stride) {
    constexpr int SIDE = SQUARE_SIDE<Word>;
    using Line = xsimd::make_sized_batch_t<Word, SIDE>;
    Line lines[SIDE], mixed[SIDE];
    for (int i = 0; i < SIDE; i++) lines[i] = Line::load_unaligned(from + i * from_stride);
#pragma GCC unroll 4
    for (int round = 0; 1 << round < SIDE; round++) {
        for (int i = 0; i < SIDE / 2; i++) {
            mixed[2 * i] = xsimd::zip_lo(lines[i], lines[i + SIDE / 2]);
            mixed[2 * i + 1] = xsimd::zip_hi(lines[i], lines[i + SIDE / 2]);
        }
        for (int i = 0; i < SIDE; i++) lines[i] = mixed[i];
    }
    for (int i = 0; i < SIDE; i++) lines[i].store_unaligned(to + i * to_stride);
}

// `to` is contiguous along its rows, and `from` along its columns.
template <class Word>
void transpose(Plane to, Plane from, int64_t rows, int64_t columns) {
    constexpr int SIDE = SQUARE_SIDE<Word>;
    int64_t square_rows = rows / SIDE * SIDE, square_columns = columns / SIDE * SIDE;
    for (int64_t row = 0; row < square_rows; row += SIDE)
        for (int64_t column = 0; column < square_columns; column += SIDE)
            transpose_square(to.row<Word>(row) + column, to.row_stride,
                             from.row<Word>(row) + column * from.column_stride, from.column_stride);
    if (square_columns < columns)
        move_strided<Word>(to.from(0, square_columns), from.from(0, square_columns), square_rows,
                           columns - square_columns);
    if (square_rows < rows)
        move_strided<Word>(to.from(square_rows, 0), from.from(square_rows, 0), rows - square_rows, columns);
}

template <class Word>
void fetch_rows_early(const Plane& plane, int64_t rows, int64_t columns) {
    for (int64_t row = 0; row < rows; row++) fetch_early(plane.row<Word>(row), columns);
}

// The columns of a wide matrix lie so far apart that they evict each other from the cache. So a patch is
// first copied, in whole cache lines, to where they do not.
template <class Word>
__attribute__((noinline)) void transpose_in_patches(Plane to, Plane from, int64_t rows, int64_t columns) {
    constexpr int64_t HEIGHT = 256 / sizeof(Word), WIDTH = 64, PADDED_HEIGHT = HEIGHT + CACHE_LINE<Word>;
    alignas(64) Word storage[WIDTH * PADDED_HEIGHT];
    const Plane patch = {reinterpret_cast<char*>(storage), 1, PADDED_HEIGHT, from.dtype};
    for (int64_t row = 0; row < rows; row += HEIGHT) {
        for (int64_t column = 0; column < columns; column += WIDTH) {
            int64_t height = std::min(HEIGHT, rows - row), width = std::min(WIDTH, columns - column);
            // This patch's output and the next one's input. Narrow rows are adjacent, and need no help.
            if (VECTORS_FILL_LINES && to.row_stride > WIDTH) {
                const int64_t next = column + width, next_width = std::min(WIDTH, columns - next);
                fetch_rows_early<Word>(to.from(row, column), height, width);
                fetch_rows_early<Word>(flipped(from.from(row, next)), next_width, height);
            }
            copy_rows<Word>(flipped(patch), flipped(from.from(row, column)), width, height);
            transpose<Word>(to.from(row, column), patch, height, width);
        }
    }
}

template <class Word>
void move_words(const Plane& to, const Plane& from, int64_t rows, int64_t columns) {
    if (to.is_one_run(columns) && from.is_one_run(columns)) {
        columns *= rows;
        rows = 1;
    }
    bool long_rows = to.column_stride == 1 && columns >= SHORT_ROW;
    if (long_rows && from.column_stride == 1) {
        copy_rows<Word>(to, from, rows, columns);
    } else if (long_rows && from.column_stride == 0) {
        for (int64_t row = 0; row < rows; row++)
            std::fill_n(to.row<Word>(row), columns, *from.row<Word>(row));
    } else if (to.column_stride == 1 && from.row_stride == 1 && from.column_stride > 1) {
        bool is_large = rows * columns > BLOCK_ELEMENTS && std::min(rows, columns) >= BLOCK_SIDE;
        if (is_large) transpose_in_patches<Word>(to, from, rows, columns);
        else transpose<Word>(to, from, rows, columns);
    } else if (long_rows && from.column_stride == 2) {
        move_every_other<Word>(to, from, rows, columns);
    } else {
        move_strided<Word>(to, from, rows, columns);
    }
}

}  // namespace

void move_plane(const Plane& to, const Plane& from, int64_t rows, int64_t columns) {
    switch (ITEM_SIZES[to.dtype]) {
        case 1: return move_words<uint8_t>(to, from, rows, columns);
        case 2: return move_words<uint16_t>(to, from, rows, columns);
        case 4: return move_words<uint32_t>(to, from, rows, columns);
        default: return move_words<uint64_t>(to, from, rows, columns);
    }
}

}  // namespace ctensor
