// How a reduction walks its input. It follows from the layout alone, so the order of additions, and
// with it the result, is the same for any number of threads.
#pragma once

#include <cstdint>

#include "../../abi.hpp"

namespace ctensor {

struct Axis {
    int64_t size;
    int64_t stride;
    int64_t out_stride;  // 0 when the axis is reduced
};

struct Offsets {
    int64_t input;
    int64_t out;
};

// Innermost first, and at least one.
struct Axes {
    Axis axes[MAX_DIMS];
    int count = 0;

    const Axis& inner() const { return axes[0]; }

    // Where the inner axis starts for the index-th setting of the others.
    Offsets outer_offsets(int64_t index) const {
        Offsets offsets{0, 0};
        for (int i = 1; index; i++) {
            int64_t step = index < axes[i].size ? index : index % axes[i].size;
            index = index < axes[i].size ? 0 : index / axes[i].size;
            offsets.input += step * axes[i].stride;
            offsets.out += step * axes[i].out_stride;
        }
        return offsets;
    }
};

// What the plan has to know of a reducer.
struct ReducerTraits {
    int64_t lanes;
    int64_t max_states;  // in one tile
    int64_t item_size;
    bool needs_positions;  // the reduced axes must stay in row-major order
};

constexpr int64_t BLOCK_VECTORS = 128;

// Outputs are cut into tiles, which are neighbours on the inner kept axis. The elements of one output
// are cut into pieces, and those into segments, which lie on the inner reduced axis. A segment is folded
// in registers, up to BLOCK_VECTORS at a time. The blocks of a piece are merged one after another, and
// pieces pairwise, so no chain of additions is long. One piece of one tile is the unit of work.
struct ReductionPlan {
    ReductionPlan(const Operand& out, const Operand& input, const ReducerTraits& reducer);

    Axes kept;
    Axes reduced;
    bool across;     // a vector holds one element of several outputs, rather than several of one
    bool is_dense;   // and those elements are neighbours in memory
    int64_t length;  // elements for each output
    int64_t segment_length;
    int64_t piece_length;
    int64_t piece_count;
    int64_t tile_width;
    int64_t tiles_per_row;
    int64_t tile_count;
    int64_t units_per_task;
};

}  // namespace ctensor
