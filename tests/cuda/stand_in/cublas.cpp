// A libcublas.so.13 for the stand-in driver: the GEMM that ctensor calls, with the real one's checks.
// It also refuses memory outside the current device, and any setting that would cost precision.
#include <cstdint>
#include <cstdio>

#include "driver.hpp"
#include "half.hpp"
#include "memory.hpp"

namespace stand_in {
namespace {

// The values of enums in cublas_api.h and library_types.h.
enum Status : int { STATUS_SUCCESS = 0, STATUS_INVALID_VALUE = 7, STATUS_EXECUTION_FAILED = 13 };
enum : int { OP_N = 0, OP_T = 1, GEMM_DEFAULT = -1, COMPUTE_32F = 68, COMPUTE_64F = 70 };
enum : int { R_32F = 0, R_64F = 1, R_16F = 2, R_16BF = 14, DISALLOW_REDUCED_PRECISION_REDUCTION = 16 };

struct Handle {
    int device, math_mode;
};

// Column-major, with the rows and columns that it has after its operation.
struct Matrices {
    int operation;
    void* data;
    int64_t rows, columns, leading, stride;

    template <class T>
    T& at(int64_t batch, int64_t row, int64_t column) const {
        int64_t within = operation == OP_N ? row + column * leading : column + row * leading;
        return static_cast<T*>(data)[batch * stride + within];
    }

    template <class T>
    void check(int64_t count) const {
        require(operation == OP_N || operation == OP_T, INVALID_VALUE, "an unknown operation");
        require(rows > 0 && columns > 0 && stride >= 0, INVALID_VALUE, "a bad size or stride");
        require(leading >= (operation == OP_N ? rows : columns), INVALID_VALUE, "a short leading dimension");
        require(uintptr_t(data) % sizeof(T) == 0, INVALID_VALUE, "a misaligned matrix");
        size_t span = &at<T>(count - 1, rows - 1, columns - 1) + 1 - static_cast<T*>(data);
        int device = allocation_holding(data, span * sizeof(T)).device;
        require(device == current_device(), ILLEGAL_ADDRESS, "a matrix on another device");
    }
};

template <class T, class Real>
void multiply(Matrices a, Matrices b, Matrices c, int64_t count, const void* alpha_at, const void* beta_at) {
    for (const Matrices& matrices : {a, b, c}) matrices.check<T>(count);
    require(count == 1 || c.stride > 0, INVALID_VALUE, "the results overlap");
    Real alpha = *static_cast<const Real*>(alpha_at), beta = *static_cast<const Real*>(beta_at);
    OpenMemory open;
    for (int64_t batch = 0; batch < count; ++batch) {
        for (int64_t column = 0; column < c.columns; ++column) {
            for (int64_t row = 0; row < c.rows; ++row) {
                Real sum = 0;
                for (int64_t term = 0; term < a.columns && alpha != 0; ++term)
                    sum += Real(a.at<T>(batch, row, term)) * Real(b.at<T>(batch, term, column));
                T& result = c.at<T>(batch, row, column);
                result = T(beta == 0 ? alpha * sum : alpha * sum + beta * Real(result));
            }
        }
    }
}

// The real library has no way to return a reason either, and prints it.
template <class Body>
Status library_call(Body body) {
    try {
        std::lock_guard lock(one_call_at_a_time);
        body();
        return STATUS_SUCCESS;
    } catch (const Failure& failure) {
        std::fprintf(stderr, "the stand-in for cuBLAS: %s\n", failure.reason.c_str());
        return failure.result == INVALID_VALUE ? STATUS_INVALID_VALUE : STATUS_EXECUTION_FAILED;
    }
}

}  // namespace

extern "C" {

int cublasCreate_v2(void** handle) {
    return library_call([&] { *handle = new Handle{current_device(), 0}; });
}

int cublasSetMathMode(void* handle, int mode) {
    return library_call([&] { static_cast<Handle*>(handle)->math_mode = mode; });
}

const char* cublasGetStatusName(int status) {
    return status == STATUS_INVALID_VALUE ? "CUBLAS_STATUS_INVALID_VALUE" : "CUBLAS_STATUS_EXECUTION_FAILED";
}

int cublasGemmStridedBatchedEx_64(void* handle, int transa, int transb, int64_t m, int64_t n, int64_t k,
                                  const void* alpha, void* a, int a_type, int64_t lda, long long a_stride,
                                  void* b, int b_type, int64_t ldb, long long b_stride, const void* beta,
                                  void* c, int c_type, int64_t ldc, long long c_stride, int64_t count,
                                  int compute_type, int algorithm) {
    return library_call([&] {
        auto [device, math_mode] = *static_cast<Handle*>(handle);
        require(device == current_device(), INVALID_HANDLE, "the handle is another device's");
        require(math_mode == DISALLOW_REDUCED_PRECISION_REDUCTION, INVALID_VALUE, "an imprecise math mode");
        int full_precision = c_type == R_64F ? COMPUTE_64F : COMPUTE_32F;
        require(compute_type == full_precision, INVALID_VALUE, "a wrong compute type");
        require(a_type == c_type && b_type == c_type, INVALID_VALUE, "mixed data types");
        require(algorithm == GEMM_DEFAULT && count > 0, INVALID_VALUE, "an unknown algorithm or no products");
        auto run = c_type == R_32F    ? multiply<float, float>
                   : c_type == R_64F  ? multiply<double, double>
                   : c_type == R_16F  ? multiply<ctensor::Float16, float>
                   : c_type == R_16BF ? multiply<ctensor::BFloat16, float>
                                      : nullptr;
        require(run, INVALID_VALUE, "an unknown data type");
        run({transa, a, m, k, lda, a_stride}, {transb, b, k, n, ldb, b_stride},
            {OP_N, c, m, n, ldc, c_stride}, count, alpha, beta);
    });
}

}  // extern "C"

}  // namespace stand_in
