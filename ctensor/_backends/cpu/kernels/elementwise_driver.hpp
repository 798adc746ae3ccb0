// The driver that all elementwise kernels share. It deals with layouts, dtypes and threads, so that an
// op only has to supply a loop over contiguous rows.
#pragma once

#include "elementwise_tiles.hpp"

namespace ctensor {

using TileLoop = void (*)(const Tile&);

struct ElementwiseLoop {
    // The tile's planes have the dtypes below. Along a row, each is contiguous or repeats one element.
    TileLoop run;
    TileLoop run_strided;  // the same for inputs of any stride, or null
    int dtypes[MAX_TILE_OPERANDS];
    int64_t grain;  // how many elements are worth handing to another thread
};

// Operands: out, then up to four inputs that broadcast to it. Each has any dtype, and is converted to
// or from the loop's. An input may be `out` itself.
Status run_elementwise(const Call& call, const ElementwiseLoop& loop);

}  // namespace ctensor
