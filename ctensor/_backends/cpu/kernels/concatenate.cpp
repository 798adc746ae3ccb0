// Joining tensors along a dim.
#include "rows.hpp"

namespace ctensor {
namespace {

constexpr int64_t PIECE_BYTES = 128 << 10;

template <class Item>
struct Concatenate {
    // [out, input...], params [dim]. Out is contiguous. Inputs have any strides, and may be empty.
    static Status run(Call& call) {
        const Operand& out = call.operands[0];
        int dim = int(call.params[0].integer);
        if (out.numel * int64_t(sizeof(Item)) >= 2 * PIECE_BYTES) {
            copy_in_parallel(call, dim);
            return OK;
        }
        Item* to = out.as<Item>();
        for (int i = 1; i < call.operand_count; i++) {
            const Operand& input = call.operands[i];
            if (input.numel == 0) continue;
            copy_box(out, to, input, input.as<Item>(), input.sizes);
            to += input.sizes[dim] * out.strides[dim];
        }
        return OK;
    }

    // Pieces are cut from the output, so that narrow inputs fill a cache line while it is still at hand.
    static void copy_in_parallel(const Call& call, int dim) {
        const Operand& out = call.operands[0];
        int64_t pieces = out.numel * int64_t(sizeof(Item)) / PIECE_BYTES;
        int cut = dim_to_cut(out, pieces);
        // Each piece looks at every input, which must stay cheap beside the copying.
        pieces = std::min(pieces, ceil_div(out.numel, 16 * int64_t(call.operand_count)));
        parallel_slabs(out, cut, pieces, [&](Slab slab) { copy_slab(call, dim, slab); });
    }

    static void copy_slab(const Call& call, int dim, Slab slab) {
        const Operand& out = call.operands[0];
        int64_t shape[MAX_DIMS], position = 0;
        for (int i = 1; i < call.operand_count; i++) {
            const Operand& input = call.operands[i];
            if (input.numel == 0) continue;
            int64_t slab_begin = slab.dim == dim ? slab.begin - position : slab.begin;
            int64_t begin = std::max<int64_t>(slab_begin, 0);
            int64_t end = std::min(slab_begin + slab.length, input.sizes[slab.dim]);
            if (begin < end) {
                Item* to = out.as<Item>() + position * out.strides[dim] + begin * out.strides[slab.dim];
                const Item* from = input.as<Item>() + begin * input.strides[slab.dim];
                copy_box(out, to, input, from, Slab{slab.dim, begin, end - begin}.shape_in(input, shape));
            }
            position += input.sizes[dim];
        }
    }

    static void copy_box(const Operand& out, Item* to, const Operand& input, const Item* from,
                         const int64_t* shape) {
        RowLoops loops(shape, out.ndim, out, &input, 1);
        if (loops.count <= 2) copy_plane(loops, out, to, input, from);
        else copy_planes(loops, loops.count - 1, out, to, input, from);
    }

    [[gnu::noinline]] static void copy_planes(const RowLoops& loops, int loop, const Operand& out, Item* to,
                                              const Operand& input, const Item* from) {
        int64_t to_step = loops.stride(out, loop), from_step = loops.stride(input, loop);
        for (int64_t i = 0; i < loops.size(loop); i++, to += to_step, from += from_step) {
            if (loop == 2) copy_plane(loops, out, to, input, from);
            else copy_planes(loops, loop - 1, out, to, input, from);
        }
    }

    static void copy_plane(const RowLoops& loops, const Operand& out, Item* to, const Operand& input,
                           const Item* from) {
        int64_t rows = loops.size(1), columns = loops.size(0);
        int64_t to_row = loops.stride(out, 1), to_column = loops.stride(out, 0);
        int64_t from_row = loops.stride(input, 1), from_column = loops.stride(input, 0);
        if (to_column == 1 && from_column == 1) {
            for (; rows > 0; rows--, to += to_row, from += from_row) copy_row(to, from, columns);
            return;
        }
        // A transposed input is read in strips, so that the next row finds its cache lines still there.
        int64_t strip = rows > 1 && from_row < from_column ? 16 : columns;
        for (int64_t begin = 0; begin < columns; begin += strip) {
            int64_t end = std::min(columns, begin + strip);
            for (int64_t row = 0; row < rows; row++) {
#pragma GCC unroll 4
                for (int64_t column = begin; column < end; column++) {
                    to[row * to_row + column * to_column] = from[row * from_row + column * from_column];
                }
            }
        }
    }
};

const Family family([](Table& table) { add_by_item_size<Concatenate>(table, "concatenate"); });

}  // namespace
}  // namespace ctensor
