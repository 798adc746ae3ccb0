// The steps of Gaussian elimination, for LU and Cholesky factors and the systems that they solve. They work
// on narrow blocks, and leave the rest of a large problem to GEMM. Operands are batches of matrices with
// equal batch dims, and a matrix that is written has contiguous rows.
#include <cmath>

#include "parallel.hpp"
#include "simd.hpp"
#include "table.hpp"

namespace ctensor {
namespace {

constexpr int64_t PIECE_WORK = 64 << 10;
constexpr int STRIP_VECTORS = 4;

template <class T>
struct Matrix {
    T* data;
    int64_t rows, columns, row_stride, column_stride;

    Matrix(const Operand& batch, int64_t index) : data(batch.as<T>()) {
        int first = batch.ndim - 2;
        rows = batch.sizes[first], columns = batch.sizes[first + 1];
        row_stride = batch.strides[first], column_stride = batch.strides[first + 1];
        for (int dim = first - 1; dim >= 0; index /= batch.sizes[dim--]) {
            data += index % batch.sizes[dim] * batch.strides[dim];
        }
    }

    T* row(int64_t i) const { return data + i * row_stride; }
    T at(int64_t i, int64_t j) const { return row(i)[j * column_stride]; }

    void reverse_rows() { data += (rows - 1) * row_stride, row_stride = -row_stride; }
    void reverse_columns() { data += (columns - 1) * column_stride, column_stride = -column_stride; }

    void swap_rows(int64_t i, int64_t j) const {
        if (i != j) std::swap_ranges(row(i), row(i) + columns, row(j));
    }
};

// Calls body(index) for each of `count` tasks, of about `work` multiplications each.
template <class Body>
void for_each_task(int64_t count, int64_t work, const Body& body) {
    parallel_for(count, ceil_div(PIECE_WORK, work), [&](int64_t begin, int64_t end) {
        for (int64_t index = begin; index < end; index++) body(index);
    });
}

// Solves for the columns of x from `first` on: VECTORS whole vectors of them.
template <int VECTORS, class T>
void substitute_vectors(const Matrix<T>& lower, const Matrix<T>& x, int64_t first, bool unit) {
    for (int64_t i = 0; i < x.rows; i++) {
        T* unknown = x.row(i) + first;
        Vec<T> rest[VECTORS];
        for (int v = 0; v < VECTORS; v++) rest[v] = load(unknown + v * LANES<T>);
        for (int64_t j = 0; j < i; j++) {
            Vec<T> weight(-lower.at(i, j));
            const T* known = x.row(j) + first;
            for (int v = 0; v < VECTORS; v++) {
                rest[v] = xsimd::fma(weight, load(known + v * LANES<T>), rest[v]);
            }
        }
        for (int v = 0; v < VECTORS; v++) {
            store(unknown + v * LANES<T>, unit ? rest[v] : rest[v] / lower.at(i, i));
        }
    }
}

// The same for one column. Each unknown is taken out of all the later rows, so no sum waits for another.
template <class T>
void substitute_column(const Matrix<T>& lower, const Matrix<T>& x, int64_t column, bool unit) {
    for (int64_t j = 0; j < x.rows; j++) {
        if (!unit) x.row(j)[column] /= lower.at(j, j);
        T known = x.row(j)[column];
        for (int64_t i = j + 1; i < x.rows; i++) x.row(i)[column] -= lower.at(i, j) * known;
    }
}

// [x, triangle], params [upper, unit]. Replaces x with the solution of `triangle @ solution = x`. The other
// half of the triangle is not read, nor is its diagonal if `unit` says that it holds ones.
template <class T>
struct Substitute {
    static Status run(Call& call) {
        constexpr int64_t STRIP = STRIP_VECTORS * LANES<T>;
        const Operand &unknowns = call.operands[0], &triangles = call.operands[1];
        bool upper = call.params[0].integer, unit = call.params[1].integer;
        Matrix<T> shape(unknowns, 0);
        int64_t count = unknowns.numel / (shape.rows * shape.columns);
        int64_t strips = ceil_div(shape.columns, STRIP);
        for_each_task(count * strips, shape.rows * shape.rows * LANES<T>, [&](int64_t task) {
            Matrix<T> x(unknowns, task / strips), lower(triangles, task / strips);
            if (upper) x.reverse_rows(), lower.reverse_rows(), lower.reverse_columns();
            int64_t column = task % strips * STRIP, end = std::min(column + STRIP, x.columns);
            if (end - column == STRIP) return substitute_vectors<STRIP_VECTORS>(lower, x, column, unit);
            for (; column + LANES<T> <= end; column += LANES<T>) {
                substitute_vectors<1>(lower, x, column, unit);
            }
            for (; column < end; column++) substitute_column(lower, x, column, unit);
        });
        return OK;
    }
};

template <class T>
void subtract_multiple(T* row, const T* pivot_row, T multiple, int64_t from, int64_t end) {
    Vec<T> weight(-multiple);
    for (; from + LANES<T> <= end; from += LANES<T>) {
        store(row + from, xsimd::fma(weight, load(pivot_row + from), load(row + from)));
    }
    for (; from < end; from++) row[from] -= multiple * pivot_row[from];
}

template <class T>
int64_t row_of_largest(const Matrix<T>& a, int64_t column) {
    int64_t best = column;
    T largest = std::abs(a.row(column)[column]);
    for (int64_t i = column + 1; i < a.rows; i++) {
        T size = std::abs(a.row(i)[column]);
        if (size > largest) best = i, largest = size;
    }
    return best;
}

// [a, pivots, info], params [first, end]. Factors the columns from `first` up to `end` with partial
// pivoting, swapping whole rows. Pivots and info are contiguous int32, and count from 1: the row that each
// step swapped in, and the first step whose pivot was zero. Info is left alone if it is already set.
template <class T>
struct Eliminate {
    static Status run(Call& call) {
        int64_t first = call.params[0].integer, end = call.params[1].integer;
        int64_t count = call.operands[2].numel, steps = call.operands[1].numel / count;
        int64_t work = Matrix<T>(call.operands[0], 0).rows * (end - first) * (end - first + LANES<T>);
        for_each_task(count, work, [&](int64_t index) {
            Matrix<T> a(call.operands[0], index);
            int32_t* pivots = call.operands[1].as<int32_t>() + index * steps;
            int32_t& info = call.operands[2].as<int32_t>()[index];
            for (int64_t j = first; j < end; j++) {
                int64_t best = row_of_largest(a, j);
                pivots[j] = int32_t(best + 1);
                a.swap_rows(j, best);
                T pivot = a.row(j)[j];
                if (pivot == 0 && info == 0) info = int32_t(j + 1);
                for (int64_t i = j + 1; i < a.rows; i++) {
                    if (pivot != 0) a.row(i)[j] /= pivot;
                    subtract_multiple(a.row(i), a.row(j), a.row(i)[j], j + 1, end);
                }
            }
        });
        return OK;
    }
};

// [a]. Replaces the upper triangle of a square matrix with the U for which U.T @ U is the symmetric whole.
// It stops at a pivot that is not positive, and leaves that on the diagonal.
template <class T>
struct Cholesky {
    static Status run(Call& call) {
        int64_t size = Matrix<T>(call.operands[0], 0).rows;
        int64_t count = call.operands[0].numel / (size * size);
        for_each_task(count, size * size * (size + LANES<T>), [&](int64_t index) {
            Matrix<T> a(call.operands[0], index);
            for (int64_t j = 0; j < size && a.row(j)[j] > 0; j++) {
                T* pivot_row = a.row(j);
                T root = pivot_row[j] = std::sqrt(pivot_row[j]);
                for (int64_t i = j + 1; i < size; i++) pivot_row[i] /= root;
                for (int64_t i = j + 1; i < size; i++) {
                    subtract_multiple(a.row(i), pivot_row, pivot_row[i], i, size);
                }
            }
        });
        return OK;
    }
};

// [x, pivots], params [undo]. Swaps row i of x with the row that pivot i names, for each i in turn, or from
// the last to the first. Pivots are int32 matrices of one row, no longer than x is tall, and count from 1.
template <class T>
struct Interchange {
    static Status run(Call& call) {
        Matrix<T> shape(call.operands[0], 0);
        for (int64_t index = 0; index < call.operands[0].numel / (shape.rows * shape.columns); index++) {
            Matrix<T> x(call.operands[0], index);
            Matrix<int32_t> pivots(call.operands[1], index);
            for (int64_t step = 0; step < pivots.columns; step++) {
                int64_t i = call.params[0].integer ? pivots.columns - 1 - step : step;
                int64_t other = int64_t(pivots.at(0, i)) - 1;
                if (other < 0 || other >= x.rows) {
                    call.bad_index = other, call.bad_index_limit = x.rows;
                    return INDEX_OUT_OF_RANGE;
                }
                x.swap_rows(i, other);
            }
        }
        return OK;
    }
};

const Family elimination([](Table& table) {
    add_floats<Substitute>(table, "substitute");
    add_floats<Eliminate>(table, "eliminate");
    add_floats<Cholesky>(table, "cholesky");
    add_floats<Interchange>(table, "interchange");
});

}  // namespace
}  // namespace ctensor
