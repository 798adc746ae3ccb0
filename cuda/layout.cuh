// From a position in a shape to the offset of each operand there. planners/layout.py fills these in.
#pragma once

#include "common.cuh"

namespace ctensor {

// Divides by multiplying, since a GPU has no instruction for it. Index is uint32_t or uint64_t, and
// the top bit of a dividend must be clear.
template <class Index>
struct Divisor {
    int64_t value, multiplier, shift;

    Index quotient(Index dividend) const {
        Index high;
        if constexpr (sizeof(Index) == 4) high = __umulhi(dividend, Index(multiplier));
        else high = __umul64hi(dividend, Index(multiplier));
        return (high + dividend) >> int(shift);
    }
};

// The first `rank` of `dims` are in use, innermost first. There is at least one.
template <class IndexType, int OPERANDS, int CAPACITY>
struct Layout {
    using Index = IndexType;

    struct Offsets {
        Index of[OPERANDS];
    };

    int64_t rank;
    struct {
        Divisor<Index> size;
        int64_t strides[OPERANDS];
    } dims[CAPACITY];

    Offsets offsets(Index position) const {
        Offsets result = {};
#pragma unroll
        for (int dim = 0; dim < CAPACITY; dim++) {
            Index outer = dims[dim].size.quotient(position);
            Index steps = position - outer * Index(dims[dim].size.value);
#pragma unroll
            for (int k = 0; k < OPERANDS; k++) result.of[k] += steps * Index(dims[dim].strides[k]);
            if (dim + 1 == int(rank)) break;
            position = outer;
        }
        return result;
    }
};

}  // namespace ctensor
