// What attention's forward and backward kernels share: one head's matrices, cut into tiles of scores.
//
// A tile is kept transposed, with a row for each key and a lane for each query. So the softmax never adds
// across lanes, and the keys and values are read where they lie, whatever their strides.
#pragma once

#include "gemm_pack.hpp"
#include "gemm_tile.hpp"
#include "parallel.hpp"
#include "table.hpp"
#include "vector_math.hpp"

namespace ctensor::attention {

using gemm::Matrix;

// A tile of scores stays in the first-level cache, beside its queries.
constexpr int64_t QUERY_BLOCK = 64;
constexpr int64_t KEY_BLOCK = 128;
// Where a causal mask cuts through a block, its keys are taken so many at a time.
constexpr int64_t DIAGONAL_STEP = 32;
// Multiply-adds that repay handing a task to another thread.
constexpr double TASK_WORK = 256 * 1024;

// The matrix that an operand has for one head, counting through all its batch dims.
template <class T>
Matrix<T> matrix_of(const Operand& operand, int64_t head) {
    if (!operand.data) return {};
    const int rows = operand.ndim - 2;
    T* data = operand.as<T>();
    for (int dim = rows - 1; dim > 0; head /= operand.sizes[dim--]) {
        data += head % operand.sizes[dim] * operand.strides[dim];
    }
    return {data + head * operand.strides[0], operand.strides[rows], operand.strides[rows + 1]};
}

// Working memory, with a lane for each query of a block.
template <class T>
Matrix<T> lanes_at(T* data) { return {data, QUERY_BLOCK, 1}; }

struct Range {
    int64_t first, count;

    int64_t end() const { return first + count; }
};

struct Tile {
    Range queries, keys;

    // Where its queries start within their block.
    int64_t lane() const { return queries.first % QUERY_BLOCK; }
};

// The last four operands of either kernel are the query, key, value and mask.
struct Problem {
    const Operand* inputs;
    int64_t heads, queries, keys, width, value_width;
    bool is_causal;
    double scale;

    explicit Problem(const Call& call)
        : inputs(call.operands + call.operand_count - 4), is_causal(call.params[0].integer),
          scale(call.params[1].real) {
        const int rows = inputs[0].ndim - 2;
        queries = inputs[0].sizes[rows];
        width = inputs[0].sizes[rows + 1];
        keys = inputs[2].sizes[rows];
        value_width = inputs[2].sizes[rows + 1];
        heads = inputs[0].numel / (queries * width);
    }

    int64_t query_blocks() const { return ceil_div(queries, QUERY_BLOCK); }

    Range query_block(int64_t index) const {
        return {index * QUERY_BLOCK, std::min(QUERY_BLOCK, queries - index * QUERY_BLOCK)};
    }

    // How many pieces, of so many queries each, make a task.
    int64_t grain(int64_t queries_each) const {
        return std::max(1.0, TASK_WORK / (double(queries_each) * keys * (width + value_width)));
    }

    // Visits the tiles of a block of queries, leaving out what a causal mask hides. `some_keys` starts at a
    // multiple of KEY_BLOCK, so the tiles are the same however the keys are shared out.
    template <class Visit>
    void each_tile(Range block, Range some_keys, const Visit& visit) const {
        const int64_t end = std::min({some_keys.end(), keys, is_causal ? block.end() : keys});
        const int64_t diagonal = is_causal ? std::min(block.first, end) : end;
        for (int64_t key = some_keys.first; key < diagonal; key += KEY_BLOCK) {
            visit(Tile{block, {key, std::min(KEY_BLOCK, diagonal - key)}});
        }
        for (int64_t key = std::max(diagonal, some_keys.first); key < end; key += DIAGONAL_STEP) {
            visit(Tile{{key, block.end() - key}, {key, std::min(DIAGONAL_STEP, end - key)}});
        }
    }
};

// exp(x) for x <= 0. What would be subnormal is 0, as some processors multiply those very slowly.
template <class T>
CTENSOR_INLINE Vec<T> decay(Vec<T> x) {
    return select(x < -MathConstants<T>::EXP_IS_NORMAL, Vec<T>(0), math::ExpParts<T>(x).exp());
}

// Copies the rows of a block of queries into lanes. The lanes beyond them hold zeros.
template <class T>
void rows_to_lanes(Matrix<const T> rows, Range block, int64_t width, T* lanes) {
    gemm::pack_panel<QUERY_BLOCK>(rows.from(block.first, 0).transposed(), width, block.count, lanes);
}

template <class T>
void lanes_to_rows(const T* lanes, Range block, int64_t width, Matrix<T> rows) {
    constexpr int64_t ROWS = gemm::TRANSPOSED_ROWS<T>, COLUMNS = gemm::Shuffled<T>::size;
    const bool by_vectors = rows.column_stride == 1 && block.count >= ROWS && width >= COLUMNS;
    const int64_t row_step = by_vectors ? ROWS : 1, column_step = by_vectors ? COLUMNS : 1;
    for (int64_t next_row = 0; next_row < block.count; next_row += row_step) {
        for (int64_t next_column = 0; next_column < width; next_column += column_step) {
            const int64_t row = std::min(next_row, block.count - row_step);
            const int64_t column = std::min(next_column, width - column_step);
            const T* from = lanes + column * QUERY_BLOCK + row;
            T* to = rows.at(block.first + row, column);
            if (by_vectors) gemm::transpose_block(from, QUERY_BLOCK, to, rows.row_stride);
            else *to = *from;
        }
    }
}

template <class T>
class Head {
  public:
    Head(const Problem& problem, int64_t index)
        : problem(problem), query(matrix_of<const T>(problem.inputs[0], index)),
          key(matrix_of<const T>(problem.inputs[1], index)),
          value(matrix_of<const T>(problem.inputs[2], index)),
          mask(matrix_of<const T>(problem.inputs[3], index)) {}

    bool succeeded = true;

  protected:
    static int64_t lanes_of(Range queries) { return round_up(queries.count, LANES<T>); }

    // out = alpha * a @ b, plus what `out` held if it `adds`.
    void multiply(int64_t m, int64_t n, int64_t k, Matrix<const T> a, Matrix<const T> b, Matrix<T> out,
                  T alpha, bool adds) {
        const gemm::Output<T> output{out, {}, alpha, T(0)};
        const auto method = b.column_stride == 1 ? gemm::Method::DIRECT : gemm::Method::PACKED;
        succeeded &= gemm::multiply<T>({m, n, k, a, b, adds ? output.accumulating() : output}, method);
    }

    // Fills `scores` from its first lane on, given the block's queries in lanes.
    void score(const Tile& tile, const T* query_lanes, T* scores) {
        if (mask.data) rows_to_lanes(mask.from(0, tile.keys.first), tile.queries, tile.keys.count, scores);
        multiply(tile.keys.count, lanes_of(tile.queries), problem.width, key.from(tile.keys.first, 0),
                 lanes_at(query_lanes + tile.lane()), lanes_at(scores), T(problem.scale), mask.data);
        if (problem.is_causal && tile.keys.first == tile.queries.first) hide_later_keys(tile, scores);
    }

    const Problem& problem;
    const Matrix<const T> query, key, value, mask;

  private:
    static void hide_later_keys(const Tile& tile, T* scores) {
        static constexpr T NUMBERS[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
        for (int64_t row = 1; row < tile.keys.count; row++) {
            for (int64_t lane = 0; lane < row; lane += LANES<T>) {
                T* place = scores + row * QUERY_BLOCK + lane;
                store(place, select(load(NUMBERS) < T(row - lane), Vec<T>(-math::INFINITE<T>), load(place)));
            }
        }
    }
};

}  // namespace ctensor::attention
