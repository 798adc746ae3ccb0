// What passes between the call path and a kernel. Every back end receives the same Call.
#pragma once

#include <cstdint>

namespace ctensor {

// In the order of `ctensor.dtypes.ALL`.
enum DType : int { BOOL, UINT8, INT8, INT16, INT32, INT64, FLOAT16, BFLOAT16, FLOAT32, FLOAT64, DTYPE_COUNT };

constexpr int MAX_DIMS = 64;
constexpr int ITEM_SIZES[DTYPE_COUNT] = {1, 1, 1, 2, 4, 8, 2, 2, 4, 8};

// Strides count elements and are never negative. `data` is aligned to one element and no more.
struct Operand {
    char* data;  // null for an optional operand that was left out
    const int64_t* sizes;
    const int64_t* strides;
    int64_t numel;
    int ndim;
    int dtype;
    bool contiguous;

    template <class T>
    T* as() const { return reinterpret_cast<T*>(data); }
};

// A Python number, readable either way. A float's `integer` is 0.
struct Param {
    double real;
    int64_t integer;
};

// The operands that are written come first. None of them overlaps itself or an input, unless the
// kernel says that it may.
struct Call {
    const Operand* operands;
    int operand_count;
    const Param* params;
    int64_t bad_index;  // these two are set with INDEX_OUT_OF_RANGE
    int64_t bad_index_limit;
};

// Kernels check only what depends on the values of elements.
enum Status : int { OK, DIVISION_BY_ZERO, INDEX_OUT_OF_RANGE, OUT_OF_MEMORY, BROKEN_REQUIREMENT };

using KernelFunction = Status (*)(Call&);

}  // namespace ctensor
