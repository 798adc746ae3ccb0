// Layer norm and RMS norm of the rows of contiguous operands, and their gradients.
//
// `statistics` has the shape (2, rows): each row's mean, and then 1 / sqrt(variance + eps). Unless the rows
// are `centred`, their mean is taken to be 0. A `weight` or `bias` is as long as a row, and may be left out.
#include <cmath>

#include "norms.hpp"
#include "table.hpp"

namespace ctensor {
namespace {

// The elements of a weight or a bias that belong at a spot, or `missing` if there are none.
template <class T, class AnySpot>
Vec<T> along_row(const T* numbers, AnySpot spot, int64_t length, T missing) {
    spot.offset -= spot.slot * length;
    return numbers ? spot.load(numbers) : Vec<T>(missing);
}

// Rows go through each pass together so that their latencies overlap, if they fit the first cache.
template <class T, class Visit>
void in_groups(int64_t begin, int64_t end, int64_t length, const Visit& visit) {
    int64_t step = std::clamp<int64_t>(8192 / sizeof(T) / length, 1, MAX_SLOTS);
    for (int64_t first = begin; first < end; first += step) {
        visit(Rows<T>{std::min(step, end - first), length}, first);
    }
}

// The last pass over a group reads only from the cache, so memory can meanwhile deliver the next group.
template <class T>
XSIMD_INLINE void fetch_next(const T* data, Rows<T> rows, int64_t offset) {
    __builtin_prefetch(data + rows.offset(rows.lines, offset));
}

constexpr int64_t TASK_ELEMENTS = 1 << 15;

// Operands: [out, statistics, input, weight, bias]. Params: [centred, eps].
template <class T>
struct LayerNorm {
    static Status run(Call& call) {
        int64_t count = call.operands[1].sizes[1], length = call.operands[0].numel / count;
        parallel_for(count, ceil_div(TASK_ELEMENTS, length), [&](int64_t begin, int64_t end) {
            in_groups<T>(begin, end, length, [&](Rows<T> rows, int64_t at) { normalise(call, rows, at); });
        });
        return OK;
    }

    static void normalise(const Call& call, Rows<T> rows, int64_t first) {
        const Operand* operands = call.operands;
        int64_t length = rows.length, count = operands[1].sizes[1];
        T *out = operands[0].as<T>() + first * length, *statistics = operands[1].as<T>() + first;
        const T* input = operands[2].as<T>() + first * length;
        const T *weight = operands[3].as<T>(), *bias = operands[4].as<T>();
        T eps = call.params[1].real;

        bool centred = call.params[0].integer;
        auto zero = [](int64_t) { return T(0); };
        PerLine<T> means = centred ? line_means(rows, input) : per_line<T>(rows, zero);
        PerLine<T> squares = line_squares(rows, input, means);
        PerLine<T> scales = per_line<T>(rows, [&](int64_t row) {
            statistics[row] = rows.number(means, row);
            return statistics[count + row] = 1 / std::sqrt(rows.number(squares, row) / T(length) + eps);
        });
        rows.each([=, &means, &scales](auto spot) {
            fetch_next(input, rows, spot.offset);
            Vec<T> standard = (spot.load(input) - means[spot.slot]) * scales[spot.slot];
            Vec<T> shift = along_row(bias, spot, length, T(0));
            spot.store(out, xsimd::fma(standard, along_row(weight, spot, length, T(1)), shift));
        });
    }
};

// Operands: [grad_input, grad_weight, grad_bias, grad, input, statistics, weight]. Params: [centred].
// `grad_weight` and `grad_bias` may each be left out.
template <class T>
struct LayerNormBackward {
    static constexpr int64_t MAX_PIECES = 64;

    // Each piece of the rows has its own totals for the weight and the bias, so that no threads share any.
    static Status run(Call& call) {
        int64_t count = call.operands[5].sizes[1], length = call.operands[0].numel / count;
        int64_t grain = std::max(ceil_div(TASK_ELEMENTS, length), ceil_div(count, MAX_PIECES));
        int64_t pieces = ceil_div(count, grain), pitch = round_up(length, LANES<T>);
        T* totals = scratch<T>(0, pieces * 2 * pitch);
        if (!totals) return OUT_OF_MEMORY;
        parallel_for(count, grain, [&](int64_t begin, int64_t end) {
            T* own = totals + begin / grain * 2 * pitch;
            std::fill_n(own, 2 * pitch, T(0));
            in_groups<T>(begin, end, length, [&](Rows<T> rows, int64_t first) {
                differentiate(call, rows, first, own, own + pitch);
            });
        });
        for (int64_t piece = 1; piece < pieces; piece++) {
            for (int64_t i = 0; i < 2 * pitch; i++) totals[i] += totals[piece * 2 * pitch + i];
        }
        if (call.operands[1].data) std::copy_n(totals, length, call.operands[1].as<T>());
        if (call.operands[2].data) std::copy_n(totals + pitch, length, call.operands[2].as<T>());
        return OK;
    }

    static void differentiate(const Call& call, Rows<T> rows, int64_t first, T* by_weight, T* by_bias) {
        const Operand* operands = call.operands;
        int64_t length = rows.length, count = operands[5].sizes[1], start = first * length;
        T* grad_input = operands[0].as<T>() + start;
        const T *grad = operands[3].as<T>() + start, *input = operands[4].as<T>() + start;
        const T *statistics = operands[5].as<T>() + first, *weight = operands[6].as<T>();

        PerLine<T> means = per_line<T>(rows, [=](int64_t row) { return statistics[row]; });
        PerLine<T> scales = per_line<T>(rows, [=](int64_t row) { return statistics[count + row]; });
        auto standard = [input, &means, &scales](auto spot) {
            return (spot.load(input) - means[spot.slot]) * scales[spot.slot];
        };
        auto weighted = [=](auto spot) { return spot.load(grad) * along_row(weight, spot, length, T(1)); };
        PerLine<T> sums = line_sums<T>(rows, weighted);
        PerLine<T> dots = line_sums<T>(rows, [=](auto spot) { return weighted(spot) * standard(spot); });

        Vec<T> share = T(1) / T(length), share_of_sum = call.params[0].integer ? share : Vec<T>(0);
        rows.each([=, &sums, &dots, &scales](auto spot) {
            fetch_next(input, rows, spot.offset);
            fetch_next(grad, rows, spot.offset);
            Vec<T> x = standard(spot), upstream = spot.load(grad);
            Vec<T> explained = xsimd::fma(x, dots[spot.slot] * share, sums[spot.slot] * share_of_sum);
            spot.store(grad_input, (weighted(spot) - explained) * scales[spot.slot]);
            Spot<T> column{spot.offset - spot.slot * length, 0};
            column.store(by_weight, xsimd::fma(upstream, x, column.load(by_weight)));
            column.store(by_bias, upstream + column.load(by_bias));
        });
    }
};

const Family family([](Table& table) {
    add_floats<LayerNorm>(table, "layer_norm");
    add_floats<LayerNormBackward>(table, "layer_norm_backward");
});

}  // namespace
}  // namespace ctensor
