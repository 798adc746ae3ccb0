// Ordering and joining the axes of a reduction, and cutting it into units of work.
#include "reduce_plan.hpp"

#include <algorithm>

#include "parallel.hpp"

namespace ctensor {
namespace {

constexpr int64_t TASK_ELEMENTS = 1 << 16;
constexpr int64_t PIECE_BLOCKS = 16;
constexpr int64_t MIN_RUN = 4;          // a shorter run is not worth a vector of its own
constexpr int64_t GATHER_LIMIT = 16;    // runs that are shorter and closer than this are gathered
constexpr int64_t MIN_INNER_WORK = 32;  // below this, stepping the outer axes costs more than the work
constexpr int64_t CACHED_BYTES = 1 << 14;
constexpr int64_t STREAMS = 8;  // as many distant rows as prefetchers follow well

// An expanded axis is cheap wherever it goes, so it leaves the inner place to a contiguous one.
bool is_denser(const Axis& a, const Axis& b) { return a.stride && (!b.stride || a.stride < b.stride); }

inline void add_axis(Axes& list, Axis axis, bool by_density) {
    int place = list.count++;
    for (; by_density && place && is_denser(axis, list.axes[place - 1]); place--) {
        list.axes[place] = list.axes[place - 1];
    }
    list.axes[place] = axis;
}

inline void join_axes(Axes& list) {
    if (!list.count) list.axes[list.count++] = {1, 0, 0};
    int last = 0;
    for (int i = 1; i < list.count; i++) {
        Axis& inner = list.axes[last];
        const Axis& axis = list.axes[i];
        if (axis.stride == inner.size * inner.stride && axis.out_stride == inner.size * inner.out_stride) {
            inner.size *= axis.size;
        } else {
            list.axes[++last] = axis;
        }
    }
    list.count = last + 1;
}

inline void move_longest_inward(Axes& list) {
    for (int i = 1; i < list.count; i++) {
        if (list.axes[i].size > list.axes[0].size) std::swap(list.axes[0], list.axes[i]);
    }
}

// Gathering a vector's worth of short runs that lie close costs less than merging the lanes of each.
bool is_worth_gathering(const Axis& row, const Axis& run, int64_t lanes) {
    return lanes > 1 && row.size >= lanes && row.stride && std::max(run.size, row.stride) < GATHER_LIMIT;
}

// Tiny reductions would notice the divisions.
int64_t count_parts(int64_t total, int64_t part) { return total <= part ? 1 : ceil_div(total, part); }

// Going across, a segment is walked once for each vector of the tile, so it must stay in the cache.
int64_t rows_per_segment(const Axis& run, int64_t item_size) {
    int64_t row_bytes = run.stride * item_size;
    if (std::min(run.size, BLOCK_VECTORS) * row_bytes <= CACHED_BYTES) return BLOCK_VECTORS;
    return std::max(STREAMS, CACHED_BYTES / row_bytes);
}

}  // namespace

ReductionPlan::ReductionPlan(const Operand& out, const Operand& input, const ReducerTraits& reducer) {
    length = 1;
    for (int dim = input.ndim - 1; dim >= 0; dim--) {
        int64_t size = input.sizes[dim];
        if (size == 1) continue;
        if (out.sizes[dim] == 1) {
            add_axis(reduced, {size, input.strides[dim], 0}, !reducer.needs_positions);
            length *= size;
        } else {
            add_axis(kept, {size, input.strides[dim], out.strides[dim]}, true);
        }
    }
    join_axes(kept);
    join_axes(reduced);

    const Axis& row = kept.inner();
    const Axis& run = reduced.inner();
    if (row.size * run.size < MIN_INNER_WORK) {
        move_longest_inward(kept);
        if (!reducer.needs_positions) move_longest_inward(reduced);
    }

    across = row.size > 1 && (run.size < MIN_RUN || is_denser(row, run) ||
                              is_worth_gathering(row, run, reducer.lanes));
    is_dense = (across ? row : run).stride == 1;
    int64_t block_length = across ? rows_per_segment(run, reducer.item_size) : BLOCK_VECTORS * reducer.lanes;
    piece_length = std::min(length, PIECE_BLOCKS * std::min(block_length, run.size));
    segment_length = across ? block_length : piece_length;
    piece_count = count_parts(length, piece_length);

    tile_width = std::min(row.size, reducer.max_states * (across ? reducer.lanes : 1));
    if (!across && tile_width * piece_length > TASK_ELEMENTS) {
        tile_width = ceil_div(TASK_ELEMENTS, piece_length);
    }
    tiles_per_row = count_parts(row.size, tile_width);
    tile_count = kept.count == 1 ? tiles_per_row : tiles_per_row * (out.numel / row.size);
    units_per_task = input.numel <= TASK_ELEMENTS ? tile_count * piece_count
                                                  : ceil_div(TASK_ELEMENTS, tile_width * piece_length);
}

}  // namespace ctensor
