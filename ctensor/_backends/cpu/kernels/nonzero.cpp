// The coordinates of a mask's true elements, in row-major order.
//
// The mask is contiguous, and is cut into as many even spans as `counts` has elements. One kernel counts the
// true elements of each. The caller allocates for them all, and a second then knows where each writes.
#include <cstring>
#include <numeric>

#include "parallel.hpp"
#include "table.hpp"

namespace ctensor {
namespace {

constexpr int64_t TASK_ELEMENTS = 1 << 16, WORD_BITS = 64;

struct Spans {
    int64_t count, numel, length;

    Spans(const Operand& counts, const Operand& mask)
        : count(counts.numel), numel(mask.numel), length(ceil_div(numel, count * WORD_BITS) * WORD_BITS) {}

    int64_t begin(int64_t span) const { return std::min(span * length, numel); }

    template <class Body>
    void in_parallel(const Body& body) const { parallel_for(count, ceil_div(TASK_ELEMENTS, length), body); }
};

// A bit for each of the first `count` elements, or of the first WORD_BITS.
inline uint64_t true_bits(const uint8_t* mask, int64_t count) {
    uint64_t bits = 0;
    if (count < WORD_BITS) {
        for (int64_t i = 0; i < count; i++) bits |= uint64_t(mask[i] != 0) << i;
        return bits;
    }
    for (int64_t i = 0; i < WORD_BITS; i += 8) {
        constexpr uint64_t LOW_BITS = 0x7F7F7F7F7F7F7F7F, GATHER_TOP_BITS = 0x0002040810204081;
        uint64_t bytes;
        std::memcpy(&bytes, mask + i, 8);
        uint64_t top_bits = (((bytes & LOW_BITS) + LOW_BITS) | bytes) & ~LOW_BITS;
        bits |= top_bits * GATHER_TOP_BITS >> 56 << i;
    }
    return bits;
}

// Operands: [counts, mask].
template <class>
struct CountTrue {
    // So few that their count fits a byte, and so takes a byte's lane of a vector.
    static constexpr int64_t RUN = 240;

    static Status run(Call& call) {
        const Spans spans(call.operands[0], call.operands[1]);
        const uint8_t* mask = call.operands[1].as<uint8_t>();
        spans.in_parallel([&](int64_t first, int64_t last) {
            for (int64_t span = first; span < last; span++) {
                int64_t total = 0, end = spans.begin(span + 1);
                for (int64_t start = spans.begin(span); start < end; start += RUN) {
                    uint8_t count = 0;
                    for (int64_t i = start; i < std::min(start + RUN, end); i++) count += mask[i] != 0;
                    total += count;
                }
                call.operands[0].as<int64_t>()[span] = total;
            }
        });
        return OK;
    }
};

// Operands: [out, counts, mask]. `out` is contiguous, with a row for each true element.
template <class>
struct LocateTrue {
    static Status run(Call& call) {
        const Operand& mask = call.operands[2];
        const Spans spans(call.operands[1], mask);
        const int64_t* counts = call.operands[1].as<int64_t>();
        spans.in_parallel([&](int64_t first, int64_t last) {
            int64_t* out = call.operands[0].as<int64_t>();
            out += std::accumulate(counts, counts + first, int64_t(0)) * mask.ndim;
            for (int64_t span = first; span < last; out += counts[span++] * mask.ndim) {
                list_positions(out, counts[span], mask, spans.begin(span), spans.begin(span + 1));
                if (mask.ndim > 1) unravel(out, counts[span], mask);
            }
        });
        return OK;
    }

    // Fills the first column. It writes `rows` rows, even if another thread has changed the mask.
    static void list_positions(int64_t* out, int64_t rows, const Operand& mask, int64_t begin, int64_t end) {
        const int64_t ndim = mask.ndim;
        for (int64_t start = begin; start < end && rows; start += WORD_BITS) {
            uint64_t bits = true_bits(mask.as<uint8_t>() + start, end - start);
            for (; bits && rows; bits &= bits - 1, rows--, out += ndim) *out = start + __builtin_ctzll(bits);
        }
        for (; rows; rows--, out += ndim) *out = begin;
    }

    // Each dim in turn splits what is left of a position into its coordinate and the next column.
    static void unravel(int64_t* out, int64_t rows, const Operand& mask) {
        const int64_t ndim = mask.ndim;
        uint64_t inner = mask.numel;
        for (int dim = 0; dim + 1 < ndim; dim++) {
            inner /= mask.sizes[dim];
            // Multiplying is quicker than dividing, and this estimate is at most 1 too low.
            const uint64_t inverse = ~uint64_t(0) / inner;
            for (int64_t* left = out + dim; left < out + rows * ndim; left += ndim) {
                uint64_t position = left[0], quotient = __uint128_t(position) * inverse >> 64;
                quotient += position - quotient * inner >= inner;
                left[0] = quotient;
                left[1] = position - quotient * inner;
            }
        }
    }
};

const Family family([](Table& table) {
    add_bool<CountTrue>(table, "count_true");
    add_bool<LocateTrue>(table, "locate_true");
});

}  // namespace
}  // namespace ctensor
