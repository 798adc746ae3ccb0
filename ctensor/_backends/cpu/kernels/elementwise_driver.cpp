// Planes that a loop cannot use as they lie are copied, a block at a time, through buffers that it can.
#include "elementwise_driver.hpp"

#include "casts.hpp"

namespace ctensor {
namespace {

// Many short rows are packed into one long one, so that they fill whole vectors.
bool needs_packing(const Tile& tile) { return tile.columns < SHORT_ROW && tile.rows > 4; }

bool suits(const Plane& plane, int dtype) { return plane.dtype == dtype && plane.column_stride <= 1; }

void run_block(const Tile& block, const ElementwiseLoop& loop) {
    alignas(64) Slot buffers[MAX_TILE_OPERANDS][BLOCK_ELEMENTS];
    bool packing = needs_packing(block);
    Tile ready;
    ready.rows = block.rows;
    ready.columns = block.columns;
    ready.count = block.count;
    for (int k = 0; k < block.count; k++) {
        const Plane& plane = block.planes[k];
        if (suits(plane, loop.dtypes[k]) && (!packing || plane.is_one_run(block.columns))) {
            ready.planes[k] = plane;
        } else {
            ready.planes[k] = {reinterpret_cast<char*>(buffers[k]), block.columns, 1, loop.dtypes[k]};
            if (k > 0) copy_block(ready.planes[k], plane, block.rows, block.columns);
        }
    }
    ready.join_rows_if_possible();
    loop.run(ready);
    if (ready.planes[0].data != block.planes[0].data)
        copy_block(block.planes[0], ready.planes[0], block.rows, block.columns);
}

// Not inlined, so that calls which need no buffers do not pay for a large stack frame.
__attribute__((noinline)) void run_in_blocks(const Tile& tile, const ElementwiseLoop& loop) {
    for_each_block(tile, [&](const Tile& block) { run_block(block, loop); });
}

void run_tile(Tile& tile, const ElementwiseLoop& loop) {
    Slot slots[MAX_TILE_OPERANDS];
    bool is_usable = !needs_packing(tile) && suits(tile.planes[0], loop.dtypes[0]), has_gaps = false;
    for (int k = 1; k < tile.count; k++) {
        convert_if_one_element(tile.planes[k], loop.dtypes[k], slots[k]);
        is_usable &= tile.planes[k].dtype == loop.dtypes[k];
        has_gaps |= tile.planes[k].column_stride > 1;
    }
    if (is_usable && !has_gaps) loop.run(tile);
    else if (is_usable && loop.run_strided && !tile.has_transposed_plane()) loop.run_strided(tile);
    else run_in_blocks(tile, loop);
}

}  // namespace

__attribute__((flatten)) Status run_elementwise(const Call& call, const ElementwiseLoop& loop) {
    for_each_tile(call, loop.grain, [&](Tile& tile) { run_tile(tile, loop); });
    return OK;
}

}  // namespace ctensor
