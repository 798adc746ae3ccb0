// A batch of matrix products, out = alpha * a @ b + beta * bias: where its terms lie and its sums go.
#pragma once

#include "common.cuh"

namespace ctensor::gemm {

// The type in which terms are added. Unsigned integers wrap, and leave the right low bits for any T.
template <class T> using Sum = Either<IS_FLOAT<T>, Wide<T>, Either<sizeof(T) == 8, uint64_t, uint32_t>>;

template <class S>
S multiply_add(S a, S b, S c) {
    if constexpr (IS_FLOAT<S>) return fma(a, b, c);
    else return a * b + c;
}

template <class T>
struct Matrix {
    T* data;
    int64_t row_stride, column_stride;

    T* at(int64_t row, int64_t column) const { return data + row * row_stride + column * column_stride; }
};

template <class T>
struct Product {
    Matrix<T> out;
    Matrix<const T> a, b, bias;  // the bias may be null, or `out` itself
    Either<IS_FLOAT<T>, double, int64_t> alpha, beta;

    T element(int64_t row, int64_t column, Sum<T> sum) const {
        sum *= Sum<T>(alpha);
        if (bias.data && beta != 0) sum = multiply_add(Sum<T>(beta), Sum<T>(*bias.at(row, column)), sum);
        return T(sum);
    }
};

struct BatchDim {
    int64_t size, out_stride, a_stride, b_stride, bias_stride;
};

template <class T, int DIMS>
struct Batch {
    Product<T> first;
    int64_t count, m, n, k;
    BatchDim dims[DIMS];  // innermost first
    // Too few sums to fill the device are cut into runs of terms, one for each blockIdx.y. Those are
    // left in `partial_sums`, which is otherwise null, with the shape (runs, count, m, n).
    int64_t run_length;
    Sum<T>* partial_sums;

    Product<T> operator[](int64_t index) const {
        Product<T> product = first;
#pragma unroll
        for (int dim = 0; dim < DIMS; dim++) {
            if (index == 0) break;
            const int64_t position = index % dims[dim].size;
            index /= dims[dim].size;
            product.out.data += position * dims[dim].out_stride;
            product.a.data += position * dims[dim].a_stride;
            product.b.data += position * dims[dim].b_stride;
            product.bias.data += position * dims[dim].bias_stride;
        }
        return product;
    }

    int64_t outputs() const { return count * m * n; }
    int64_t first_term() const { return blockIdx.y * run_length; }
    int64_t terms() const { return k - first_term() < run_length ? k - first_term() : run_length; }
    Sum<T>* sums_of_run(int64_t run) const { return partial_sums + run * outputs(); }
};

}  // namespace ctensor::gemm
