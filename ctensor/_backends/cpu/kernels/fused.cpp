// A group of elementwise kernels, run one after another on each block that fits the cache.
//
// The operands all have the same sizes, and a stride of 0 where they repeat. One with no data is a value
// that only the group uses: it needs no more room than a block. One with no dims is a single number.
//
// The params are a block's length in elements, the number of kernels, and for each kernel its
// address, its number of operands and their places. jit/_compiler/blocks.py writes them.
#include <atomic>

#include "elementwise_tiles.hpp"
#include "parallel.hpp"
#include "table.hpp"

namespace ctensor {
namespace {

constexpr int MAX_OPERANDS = 64;
constexpr int64_t BLOCKS_PER_TASK = 8;
constexpr int64_t ELEMENTS_PER_CUT = 64;  // a shortened block is still a whole number of vectors

// A block is `rows` slices along dim `split`, at one position of the dims before that.
class Blocks {
  public:
    Blocks(const Operand& shape, int64_t length) : shape(shape), split(shape.ndim - 1) {
        while (split > 0 && slice * shape.sizes[split] <= length) slice *= shape.sizes[split--];
        rows = std::min(shape.sizes[split], length / slice);
        // A block of one element would be taken for a single number, for which pow has other formulas.
        while (slice == 1 && shape.sizes[split] % rows == 1) rows -= ELEMENTS_PER_CUT;
        along_split = ceil_div(shape.sizes[split], rows);
    }

    int64_t count() const { return shape.numel / (slice * shape.sizes[split]) * along_split; }

    // Sets `parts` to block number `block` of each operand. They all share `sizes`.
    void cut(const Call& call, int64_t block, int64_t* sizes, char* const* locals, Operand* parts) const {
        int ndim = shape.ndim - split;
        int64_t position[MAX_DIMS];
        position[split] = block % along_split * rows;
        block /= along_split;
        for (int dim = split - 1; dim >= 0; block /= shape.sizes[dim--]) {
            position[dim] = block % shape.sizes[dim];
        }
        std::copy_n(shape.sizes + split, ndim, sizes);
        sizes[0] = std::min(rows, sizes[0] - position[split]);
        for (int k = 0; k < call.operand_count; k++) {
            const Operand& whole = call.operands[k];
            parts[k] = whole;
            if (whole.ndim == 0) continue;
            parts[k] = {locals[k], sizes, whole.strides + split, sizes[0] * slice, ndim, whole.dtype, true};
            if (!whole.data) continue;
            int64_t offset = 0;
            for (int dim = 0; dim <= split; dim++) offset += position[dim] * whole.strides[dim];
            parts[k].data = whole.data + offset * ITEM_SIZES[whole.dtype];
            parts[k].contiguous = is_row_major(parts[k]);
        }
    }

  private:
    static bool is_row_major(const Operand& operand) {
        int64_t expected = 1;
        for (int dim = operand.ndim - 1; dim >= 0; expected *= operand.sizes[dim--])
            if (operand.strides[dim] != expected) return false;
        return true;
    }

    const Operand& shape;
    int split;
    int64_t slice = 1, rows, along_split;
};

Status run_kernels(const Param* program, const Operand* parts) {
    for (int64_t left = program++->integer; left > 0; left--) {
        auto kernel = reinterpret_cast<KernelFunction>(program++->integer);
        Operand operands[MAX_TILE_OPERANDS];
        Call call{operands, int(program++->integer)};
        for (int k = 0; k < call.operand_count; k++) operands[k] = parts[program++->integer];
        if (Status status = kernel(call); status != OK) return status;
    }
    return OK;
}

Status run_blocks(const Call& call, const Blocks& blocks, int64_t begin, int64_t end) {
    int64_t length = call.params[0].integer, local_bytes = 0, sizes[MAX_DIMS];
    for (int k = 0; k < call.operand_count; k++)
        if (!call.operands[k].data) local_bytes += length * ITEM_SIZES[call.operands[k].dtype];
    char* room = scratch<char>(0, local_bytes + 1);
    if (!room) return OUT_OF_MEMORY;
    char* locals[MAX_OPERANDS];
    for (int k = 0; k < call.operand_count; k++) {
        locals[k] = room;
        if (!call.operands[k].data) room += length * ITEM_SIZES[call.operands[k].dtype];
    }
    Operand parts[MAX_OPERANDS];
    for (int64_t block = begin; block < end; block++) {
        blocks.cut(call, block, sizes, locals, parts);
        if (Status status = run_kernels(call.params + 1, parts); status != OK) return status;
    }
    return OK;
}

Status fused(Call& call) {
    const Blocks blocks(call.operands[0], call.params[0].integer);
    std::atomic<Status> result{OK};
    parallel_for(blocks.count(), BLOCKS_PER_TASK, [&](int64_t begin, int64_t end) {
        if (Status status = run_blocks(call, blocks, begin, end); status != OK) result = status;
    });
    return result;
}

const Family fusion([](Table& table) {
    if (IS_BASELINE) table.push_back({"fused", FLOAT32, fused});
});

}  // namespace
}  // namespace ctensor
