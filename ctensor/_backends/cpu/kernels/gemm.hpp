// Matrix products on the calling thread, for any kernel that needs one.
#pragma once

#include <algorithm>
#include <cstdint>

#include "parallel.hpp"

namespace ctensor::gemm {

// The scratch slots that products use. A kernel that calls `multiply` keeps its own data in the others.
constexpr int PACKING_SLOT = 3;
constexpr int PARTIAL_SUMS_SLOT = 2;

template <class T>
struct Matrix {
    T* data;
    int64_t row_stride, column_stride;

    T* at(int64_t row, int64_t column) const { return data + row * row_stride + column * column_stride; }
    Matrix from(int64_t row, int64_t column) const { return {at(row, column), row_stride, column_stride}; }
    Matrix transposed() const { return {data, column_stride, row_stride}; }
    Matrix<const T> read_only() const { return {data, row_stride, column_stride}; }
};

// Where sums go: out = alpha * sum + beta * bias. The bias may be `out` itself, or `{}` for none.
template <class T>
struct Output {
    Matrix<T> out;
    Matrix<const T> bias;
    T alpha, beta;

    Output from(int64_t row, int64_t column) const {
        return {out.from(row, column), bias.from(row, column), alpha, beta};
    }
    Output transposed() const { return {out.transposed(), bias.transposed(), alpha, beta}; }
    Output accumulating() const { return {out, out.read_only(), alpha, T(1)}; }

    bool has_dense_rows() const { return out.column_stride == 1 && bias.column_stride <= 1; }

    void write(int64_t row, int64_t column, T sum) const {
        *out.at(row, column) = bias.data ? alpha * sum + beta * *bias.at(row, column) : alpha * sum;
    }
};

// An (m, k) matrix times a (k, n) one. Only k may be zero.
template <class T>
struct Product {
    int64_t m, n, k;
    Matrix<const T> a, b;
    Output<T> output;

    Product transposed() const { return {n, m, k, b.transposed(), a.transposed(), output.transposed()}; }

    // A rectangle of the output, cut short at the edges.
    Product part(int64_t row, int64_t column, int64_t rows, int64_t columns) const {
        rows = std::min(rows, m - row);
        columns = std::min(columns, n - column);
        return {rows, columns, k, a.from(row, 0), b.from(0, column), output.from(row, column)};
    }

    // Up to `count` terms of every sum. All but the first run of terms add to what is in the output.
    Product terms(int64_t first, int64_t count) const {
        count = std::min(count, k - first);
        return {m, n, count, a.from(0, first), b.from(first, 0), first ? output.accumulating() : output};
    }
};

constexpr int64_t FEW_ROWS = 12;

// A method fixes the order in which the terms of a sum are added. So the parts of a product, each
// computed by the method chosen for the whole, give the same bits as the whole. DOTS may be cut only
// between groups of DOT_COLUMN_GROUP columns, and the others anywhere.
enum class Method {
    SCALAR,    // too small for vectors to pay
    DOTS,      // few rows, and b's columns are contiguous: vectors run along k
    DIRECT,    // b is small, and tiles read it where it lies
    STREAMED,  // few rows, and b is large: tiles sweep a few of its rows at a time
    PACKED,    // tiles read blocks of b that were copied into the order of use
};

// Chooses the method, and transposes the product if that leaves it fewer rows and suits it better.
template <class T>
Method plan(Product<T>& product);

// Returns false if there was no memory for packing.
template <class T>
[[nodiscard]] bool multiply(const Product<T>& product, Method method);

}  // namespace ctensor::gemm
