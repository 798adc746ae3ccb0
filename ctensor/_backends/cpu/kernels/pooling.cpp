// Max and average pooling, and their gradients. Params begin with the `Axes` of formulas_pooling.hpp.
#include "pooling.hpp"

#include <atomic>
#include <limits>

namespace ctensor::pooling {
namespace {

// Operands: [out, indices, input]. An index is an offset into a plane, which has under 2**31 elements unless
// `indices` is left out. The first of equal elements wins, except that any NaN beats what came before it.
template <class T>
struct MaxPool {
    using Offset = xsimd::as_integer_t<T>;

    template <bool WITH_INDICES>
    static void run_with(Call& call) {
        T* out = call.operands[0].as<T>();
        int64_t* indices = call.operands[1].as<int64_t>();
        auto pool = [=](const Axes& axes, auto read, const Window<int64_t>& window, Targets targets) {
            auto in_lanes = [](int64_t at) { return xsimd::bitwise_cast<T>(Vec<Offset>(Offset(at))); };
            Vec<T> best = -std::numeric_limits<T>::infinity(), place = in_lanes(axes.first_of(window));
            axes.each(window, [&](int64_t at) {
                Vec<T> element = read(at);
                auto wins = (element > best) | (element != element);
                best = xsimd::select(wins, element, best);
                if constexpr (WITH_INDICES) place = xsimd::select(wins, in_lanes(at), place);
            });
            write(out, targets, best);
            if constexpr (WITH_INDICES) write_indices(indices, targets, xsimd::bitwise_cast<Offset>(place));
        };
        Sweep<T, decltype(pool)>(axes_of(call.params), call.operands[2], pool).run();
    }

    static void write_indices(int64_t* indices, Targets targets, Vec<Offset> places) {
        Offset lanes[LANES<T>];
        store(lanes, places);
        int64_t* to = indices + targets.first;
        if (targets.stride == 1 && targets.count == LANES<T>) {
            for (Offset i = 0; i < LANES<T>; i++) to[i] = Offset(lanes[i] + i * Offset(targets.shift));
        } else {
            for (int64_t i = 0; i < targets.count; i++) to[i * targets.stride] = lanes[i] + i * targets.shift;
        }
    }

    static Status run(Call& call) {
        call.operands[1].data ? run_with<true>(call) : run_with<false>(call);
        return OK;
    }
};

// Operands: [grad_input, grad, indices], where each index is of an element of its own window.
template <class T>
struct MaxPoolBackward {
    static Status run(Call& call) {
        const Axes axes = axes_of(call.params);
        int64_t image = axes.image(), windows = axes.windows();
        const int64_t* indices = call.operands[2].as<int64_t>();
        std::atomic<const int64_t*> bad{nullptr};
        int64_t planes = call.operands[0].numel / image;
        parallel_for(planes, ceil_div(TASK_ELEMENTS, image), [&, image, windows](int64_t begin, int64_t end) {
            const T* grad = call.operands[1].as<T>();
            for (int64_t plane = begin; plane < end; plane++) {
                T* totals = call.operands[0].as<T>() + plane * image;
                std::fill_n(totals, image, T(0));
                for (int64_t i = plane * windows; i < (plane + 1) * windows; i++) {
                    if (uint64_t(indices[i]) >= uint64_t(image)) return bad.store(indices + i);
                    totals[indices[i]] += grad[i];
                }
            }
        });
        if (!bad) return OK;
        call.bad_index = *bad;
        call.bad_index_limit = image;
        return INDEX_OUT_OF_RANGE;
    }
};

Averaging averaging_of(const Param* params) {
    return {params[AXES_PARAMS].integer, params[AXES_PARAMS + 1].integer};
}

// Operands: [out, input]. Params end with an `Averaging`, and every dilation is 1.
template <class T>
struct AvgPool {
    static Status run(Call& call) {
        T* out = call.operands[0].as<T>();
        Averaging averaging = averaging_of(call.params);
        auto pool = [=](const Axes& axes, auto read, const Window<int64_t>& window, Targets targets) {
            Vec<T> sum(0);
            axes.each(window, [&](int64_t at) { sum += read(at); });
            write(out, targets, sum / averaging.divisor<T>(window));
        };
        Sweep<T, decltype(pool)>(axes_of(call.params), call.operands[1], pool).run();
        return OK;
    }
};

// Operands: [grad_input, grad]. Params are as for AvgPool.
// A row of windows is spread along one line of the image, which is then added to each line that they cover.
template <class T>
struct AvgPoolBackward {
    // A window's columns, and its share of the divisor.
    struct Column {
        int64_t begin, end;
        T divisor;
    };

    static Status run(Call& call) {
        const Axes axes = axes_of(call.params);
        const Averaging averaging = averaging_of(call.params), along_width{averaging.counts_padding, 0};
        Column* columns = scratch<Column>(0, axes.width.count + 1);
        if (!columns) return OUT_OF_MEMORY;
        for (int64_t x = 0; x < axes.width.count; x++) {
            Span<int64_t> span = axes.width.span(x);
            T divisor = averaging.fixed ? T(1) : along_width.divisor<T>(Window<int64_t>{ONE, ONE, span});
            columns[x] = {span.begin, span.end, divisor};
        }
        std::atomic<Status> status{OK};
        int64_t planes = call.operands[0].numel / axes.image();
        parallel_for(planes, ceil_div(TASK_ELEMENTS, axes.image()), [&](int64_t begin, int64_t end) {
            T* line = scratch<T>(1, axes.width.length);
            if (!line) return status.store(OUT_OF_MEMORY);
            for (int64_t plane = begin; plane < end; plane++) {
                T* totals = call.operands[0].as<T>() + plane * axes.image();
                const T* grad = call.operands[1].as<T>() + plane * axes.windows();
                spread(totals, grad, axes, averaging, columns, line);
            }
        });
        return status;
    }

    static constexpr Span<int64_t> ONE{0, 1, 1};

    static void spread(T* totals, const T* grad, const Axes& axes, Averaging averaging, const Column* columns,
                       T* __restrict line) {
        int64_t length = axes.width.length;
        std::fill_n(totals, axes.image(), T(0));
        for (int64_t z = 0; z < axes.depth.count; z++) {
            for (int64_t y = 0; y < axes.height.count; y++, grad += axes.width.count) {
                Window<int64_t> lines{axes.depth.span(z), axes.height.span(y), ONE};
                T divisor = averaging.divisor<T>(lines);
                std::fill_n(line, length, T(0));
                for (int64_t x = 0; x < axes.width.count; x++) {
                    T share = grad[x] / (divisor * columns[x].divisor);
                    for (int64_t i = columns[x].begin; i < columns[x].end; i++) line[i] += share;
                }
                axes.each(lines, [&](int64_t start) {
                    for (int64_t i = 0; i < length; i++) totals[start + i] += line[i];
                });
            }
        }
    }
};

const Family family([](Table& table) {
    add_floats<MaxPool>(table, "max_pool");
    add_floats<MaxPoolBackward>(table, "max_pool_backward");
    add_floats<AvgPool>(table, "avg_pool");
    add_floats<AvgPoolBackward>(table, "avg_pool_backward");
});

}  // namespace
}  // namespace ctensor::pooling
