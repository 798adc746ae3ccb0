// The steps of batch norm and group norm, whose weights belong to channels. Operands are contiguous.
//
// The input has the shape (outer, lines, strips, inner). A line has one `mean` and one `variance`, and each
// of its strips lies in one channel: strip `i`, counting across lines, in channel `i % channels`. Batch norm
// has a line for each channel. Group norm has an `outer` of 1, and a line for each group of each sample.
// A `weight` or a `bias` may be left out. Params begin with: [outer, lines, strips, inner, channels].
#include "norms.hpp"
#include "table.hpp"

namespace ctensor {
namespace {

struct Channels {
    int64_t outer, lines, strips, inner, channels;

    explicit Channels(const Param* params)
        : outer(params[0].integer), lines(params[1].integer), strips(params[2].integer),
          inner(params[3].integer), channels(params[4].integer) {}

    int64_t run() const { return strips * inner; }

    // Returns a function from a strip to its weight or bias in each line of a group.
    template <class T, class Group>
    auto of_strips(const T* numbers, T missing, Group group, int64_t first_line) const {
        int64_t first = first_line * strips % channels;
        return [=, channels = channels](int64_t strip) {
            return per_line<T>(group, [&](int64_t i) {
                int64_t channel = first + strip + i;
                return numbers ? numbers[channel < channels ? channel : channel % channels] : missing;
            });
        };
    }

    // Calls visit(group, first_line) until all lines are done. A group has `width` elements of each run.
    template <class T, class Visit>
    void in_groups(int64_t width, const Visit& visit) const {
        constexpr int64_t STEP = MAX_SLOTS * LANES<T>;
        if (run() == 1) {
            parallel_groups(ceil_div(lines, STEP), std::min(lines, STEP) * outer, [&](int64_t index) {
                visit(Columns<T>{std::min(STEP, lines - index * STEP), outer, lines}, index * STEP);
            });
        } else {
            Runs<T> runs{outer, width, lines * run()};
            parallel_groups(lines, outer * run(), [&](int64_t line) { visit(runs, line); });
        }
    }
};

// 1 / sqrt(variance + eps) of each line.
template <class T, class Group>
PerLine<T> line_scales(Group group, const T* variances, T eps) {
    PerLine<T> scales = per_line<T>(group, [=](int64_t line) { return variances[line]; });
    for (int64_t i = 0; i < group.slots(); i++) scales[i] = T(1) / xsimd::sqrt(scales[i] + eps);
    return scales;
}

// Operands: [mean, variance, running_mean, running_var, input]. Params end with: [momentum].
// Unless they are left out, the running statistics move towards the mean and the unbiased variance.
template <class T>
struct ChannelMoments {
    static Status run(Call& call) {
        const Channels shape(call.params);
        T *mean = call.operands[0].as<T>(), *variance = call.operands[1].as<T>();
        T *running_mean = call.operands[2].as<T>(), *running_var = call.operands[3].as<T>();
        double momentum = call.params[5].real;
        shape.in_groups<T>(shape.run(), [&](auto group, int64_t first) {
            const T* input = call.operands[4].as<T>() + first * shape.run();
            PerLine<T> means = line_means(group, input), squares = line_squares(group, input, means);
            for (int64_t i = 0, line = first; i < group.lines; i++, line++) {
                mean[line] = group.number(means, i);
                variance[line] = group.number(squares, i) / T(group.length);
                if (!running_mean) continue;
                double unbiased = group.number(squares, i) / double(group.length - 1);
                running_mean[line] = momentum * mean[line] + (1 - momentum) * running_mean[line];
                running_var[line] = momentum * unbiased + (1 - momentum) * running_var[line];
            }
        });
        return OK;
    }
};

// Operands: [out, input, mean, variance, weight, bias]. Params end with: [eps].
template <class T>
struct ChannelNorm {
    static Status run(Call& call) {
        const Channels shape(call.params);
        const T *mean = call.operands[2].as<T>(), *variance = call.operands[3].as<T>();
        const T *weight = call.operands[4].as<T>(), *bias = call.operands[5].as<T>();
        T eps = call.params[5].real;
        shape.in_groups<T>(shape.inner, [&](auto group, int64_t first) {
            PerLine<T> means = per_line<T>(group, [&](int64_t i) { return mean[first + i]; });
            PerLine<T> scales = line_scales(group, variance + first, eps);
            auto weights_of = shape.of_strips(weight, T(1), group, first);
            auto biases_of = shape.of_strips(bias, T(0), group, first);
            for (int64_t strip = 0; strip < shape.strips; strip++) {
                PerLine<T> gains = weights_of(strip), shifts = biases_of(strip);
                for (int64_t slot = 0; slot < group.slots(); slot++) gains[slot] *= scales[slot];
                int64_t start = first * shape.run() + strip * shape.inner;
                T* out = call.operands[0].as<T>() + start;
                const T* input = call.operands[1].as<T>() + start;
                group.each([out, input, &means, &gains, &shifts](auto spot) {
                    Vec<T> distance = spot.load(input) - means[spot.slot];
                    spot.store(out, xsimd::fma(distance, gains[spot.slot], shifts[spot.slot]));
                });
            }
        });
        return OK;
    }
};

// Operands: [by_weight, by_bias, grad_input, grad, input, mean, variance, weight]. The first two get each
// strip's share of those gradients, and `grad_input` may be left out.
// Params end with: [eps, measured], the last being whether the mean and the variance are the input's own.
template <class T>
struct ChannelNormBackward {
    static Status run(Call& call) {
        const Channels shape(call.params);
        shape.in_groups<T>(shape.inner, [&](auto group, int64_t at) { differentiate(call, group, at); });
        return OK;
    }

    template <class Group>
    static void differentiate(const Call& call, Group group, int64_t first) {
        const Channels shape(call.params);
        const Operand* operands = call.operands;
        T *by_weight = operands[0].as<T>(), *by_bias = operands[1].as<T>();
        const T *mean = operands[5].as<T>(), *variance = operands[6].as<T>(), *weight = operands[7].as<T>();
        T eps = call.params[5].real;
        auto at_strip = [&](int operand, int64_t strip) {
            return operands[operand].as<T>() + first * shape.run() + strip * shape.inner;
        };
        auto weights_of = shape.of_strips(weight, T(1), group, first);

        PerLine<T> means = per_line<T>(group, [&](int64_t i) { return mean[first + i]; });
        PerLine<T> scales = line_scales(group, variance + first, eps);
        T per_element = 1 / T(shape.outer * shape.run());
        // A line's gradient loses offset + slope * (input - mean), which its statistics take back.
        PerLine<T> offsets, slopes;
        for (int64_t slot = 0; slot < group.slots(); slot++) offsets[slot] = slopes[slot] = T(0);
        for (int64_t strip = 0; strip < shape.strips; strip++) {
            const T *grad = at_strip(3, strip), *input = at_strip(4, strip);
            PerLine<T> dots = line_sums<T>(group, [grad, input, &means](auto spot) {
                return spot.load(grad) * (spot.load(input) - means[spot.slot]);
            });
            PerLine<T> sums = line_sums<T>(group, [grad](auto spot) { return spot.load(grad); });
            PerLine<T> weights = weights_of(strip);
            for (int64_t slot = 0; slot < group.slots(); slot++) {
                Vec<T> share = weights[slot] * per_element;
                dots[slot] *= scales[slot];
                offsets[slot] += share * sums[slot];
                slopes[slot] += share * dots[slot] * scales[slot];
            }
            for (int64_t i = 0; i < group.lines; i++) {
                by_weight[(first + i) * shape.strips + strip] = group.number(dots, i);
                by_bias[(first + i) * shape.strips + strip] = group.number(sums, i);
            }
        }

        bool measured = call.params[6].integer;
        for (int64_t strip = 0; operands[2].data && strip < shape.strips; strip++) {
            T* grad_input = at_strip(2, strip);
            const T *grad = at_strip(3, strip), *input = at_strip(4, strip);
            PerLine<T> weights = weights_of(strip);
            group.each([&, grad_input, grad, input, measured](auto spot) {
                int64_t slot = spot.slot;
                Vec<T> kept = spot.load(grad) * weights[slot];
                if (measured) kept -= xsimd::fma(spot.load(input) - means[slot], slopes[slot], offsets[slot]);
                spot.store(grad_input, kept * scales[slot]);
            });
        }
    }
};

const Family family([](Table& table) {
    add_floats<ChannelMoments>(table, "channel_moments");
    add_floats<ChannelNorm>(table, "channel_norm");
    add_floats<ChannelNormBackward>(table, "channel_norm_backward");
});

}  // namespace
}  // namespace ctensor
