// Reversing the last dim. Operands: [out, input], which are contiguous and of one shape.
#include "rows.hpp"

namespace ctensor {
namespace {

constexpr int64_t TASK_BYTES = 1 << 17;

template <class Item>
struct ReverseRows {
    static Status run(Call& call) {
        const Operand& out = call.operands[0];
        const int64_t length = out.sizes[out.ndim - 1];
        parallel_for(out.numel, TASK_BYTES / sizeof(Item), [&](int64_t begin, int64_t end) {
            reverse(out.as<Item>(), call.operands[1].as<Item>(), length, begin, end);
        });
        return OK;
    }

    // Writes the elements from `begin` to `end`, which may lie in the middle of rows.
    static void reverse(Item* __restrict to, const Item* __restrict from, int64_t length, int64_t begin,
                        int64_t end) {
        for (int64_t row = begin - begin % length; row < end; row += length) {
            const int64_t mirror = 2 * row + length - 1, stop = std::min(row + length, end);
            for (int64_t i = std::max(row, begin); i < stop; i++) to[i] = from[mirror - i];
        }
    }
};

const Family family([](Table& table) { add_by_item_size<ReverseRows>(table, "reverse_rows"); });

}  // namespace
}  // namespace ctensor
