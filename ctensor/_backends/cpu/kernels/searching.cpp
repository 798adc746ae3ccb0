// Finding where values belong in sorted lines.
//
// Operands [places, bounds, values], contiguous. `bounds` has lines along its last dim, none empty, and each
// serves an equal share of the values in turn. Params [right].
#include "../../formulas_order.hpp"
#include "parallel.hpp"
#include "table.hpp"

namespace ctensor {
namespace {

constexpr int64_t PIECE_ELEMENTS = 4 << 10;
constexpr int64_t BATCH = 32;

// The searches of a batch halve their ranges in step and without branches, so that their loads overlap.
template <bool RIGHT, class T>
void search_batch(int64_t* __restrict out, const T* bounds, int64_t length, const T* values, int64_t count) {
    std::fill_n(out, count, 0);
    for (int64_t left = length; left > 0; left /= 2) {
        const int64_t step = left - left / 2;
        for (int64_t i = 0; i < count; i++) {
            out[i] += step & -int64_t(order::goes_after(values[i], bounds[out[i] + step - 1], RIGHT));
        }
    }
}

template <class T>
struct SearchSorted {
    static Status run(Call& call) {
        const Operand &out = call.operands[0], &bounds = call.operands[1], &values = call.operands[2];
        const int64_t length = bounds.sizes[bounds.ndim - 1], share = out.numel / (bounds.numel / length);
        const auto search = call.params[0].integer ? search_batch<true, T> : search_batch<false, T>;
        parallel_for(out.numel, PIECE_ELEMENTS, [&](int64_t at, int64_t end) {
            while (at < end) {
                const int64_t line = at / share, count = std::min({BATCH, end - at, (line + 1) * share - at});
                const T* own_bounds = bounds.as<T>() + line * length;
                search(out.as<int64_t>() + at, own_bounds, length, values.as<T>() + at, count);
                at += count;
            }
        });
        return OK;
    }
};

const Family family([](Table& table) { add_every_type<SearchSorted>(table, "searchsorted"); });

}  // namespace
}  // namespace ctensor
