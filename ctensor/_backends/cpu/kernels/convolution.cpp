// The "convolve" and "convolve_transposed" kernels. See `geometry_of` for their shapes and params.
#include "convolution_winograd.hpp"
#include "table.hpp"

namespace ctensor::convolution {
namespace {

bool suits_winograd(const Geometry& geometry) {
    constexpr int64_t LEAST_CHANNELS = std::max<int64_t>(16, 2 * LANES<float>), LEAST_TILES = 16;
    return winograd::suits(geometry, LEAST_CHANNELS, LEAST_TILES);
}

template <class T>
bool correlate(const Correlation<T>& correlation) {
    constexpr int64_t LEAST_ROWS = 5, LONGEST_ROW = 512;
    const Geometry& geometry = correlation.geometry;
    if (suits_winograd(geometry)) return correlate_by_winograd(correlation, false);
    const bool is_depthwise = geometry.channels == 1 && geometry.filters == 1;
    const bool has_rows = geometry.axes[1].positions >= LEAST_ROWS &&
                          correlation.placement.steps[LAST] == 1 &&
                          geometry.axes[LAST].positions <= LONGEST_ROW;
    return is_depthwise && has_rows ? correlate_depthwise(correlation) : correlate_directly(correlation);
}

// Operands: features, image, weight, bias (groups * filters), which may be absent.
template <class T>
struct Convolve {
    static Status run(Call& call) {
        const Operand &out = call.operands[0], &image = call.operands[1], &weight = call.operands[2];
        const Geometry geometry = geometry_of(image, weight, out, call.params);
        const T* bias = call.operands[3].as<T>();
        const Placement placement = Placement::row_major(geometry);
        const Correlation<T> whole{geometry, image.as<T>(), weight.as<T>(), bias, out.as<T>(), placement};
        return correlate(whole) ? OK : OUT_OF_MEMORY;
    }
};

// The elements of an image's axis that leave one remainder by the stride are all reached by the same taps. So
// they are a correlation of the features, with a stride of 1, by those taps in reverse.
struct Phase {
    // `index` counts back from the last tap. The remainder may be beyond the end of a short image.
    Phase(const Axis& forward, int64_t index)
        : last_tap(forward.taps - 1 - index), taps_apart(period_of(forward)) {
        const int64_t stride = forward.stride, reach = forward.first + last_tap * forward.dilation;
        remainder = (reach % stride + stride) % stride;
        axis = {forward.positions,
                ceil_div(forward.size - remainder, stride),
                last_tap / taps_apart + 1,
                (remainder - reach) / stride,
                1,
                forward.dilation / (stride / taps_apart)};
    }

    static int64_t period_of(const Axis& forward) {
        return forward.stride / std::gcd(forward.stride, forward.dilation);
    }
    static int64_t count(const Axis& forward) { return std::min(forward.taps, period_of(forward)); }

    int64_t tap(int64_t i) const { return last_tap - i * taps_apart; }

    int64_t last_tap, taps_apart, remainder;
    Axis axis;
};

bool has_unreached_elements(const Axis& axis) {
    int64_t reached = 0;
    for (int64_t i = 0; i < Phase::count(axis); i++) reached += Phase(axis, i).axis.positions;
    return reached < axis.size;
}

// Lists the phases' taps by their places in a filter.
void list_taps(const Geometry& geometry, const Phase* phases, int64_t* taps) {
    for (int64_t z = 0; z < phases[0].axis.taps; z++) {
        for (int64_t y = 0; y < phases[1].axis.taps; y++) {
            const int64_t row =
                (phases[0].tap(z) * geometry.axes[1].taps + phases[1].tap(y)) * geometry.axes[2].taps;
            for (int64_t x = 0; x < phases[2].axis.taps; x++) *taps++ = row + phases[2].tap(x);
        }
    }
}

// Copies `kept` taps of every filter, with the channels and filters of each group swapped.
template <class T>
void reverse_filters(const Geometry& geometry, const int64_t* kept_taps, int64_t kept, const T* weight,
                     T* to) {
    constexpr int64_t CHANNELS = 64, FILTERS = 8, GRAIN = 32 * 1024;
    const int64_t channels = geometry.channels, filters = geometry.filters, taps = geometry.taps();
    const int64_t blocks = ceil_div(channels, CHANNELS);
    const int64_t block_size = std::min(channels, CHANNELS) * filters * kept;
    auto copy_block = [&](const T* source, T* target, int64_t channel_count, auto filter_count) {
        for (int64_t channel = 0; channel < channel_count;
             channel++, source += taps, target += filters * kept) {
            for (int64_t i = 0; i < kept; i++) {
                const T* tap = source + kept_taps[i];
                for (int64_t j = 0; j < filter_count; j++) target[j * kept + i] = tap[j * channels * taps];
            }
        }
    };
    parallel_for(geometry.groups * blocks, ceil_div(GRAIN, block_size), [&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; i++) {
            const int64_t group = i / blocks;
            const Block block(channels, CHANNELS, i % blocks);
            for (int64_t filter = 0; filter < filters; filter += FILTERS) {
                const T* source = weight + ((group * filters + filter) * channels + block.first) * taps;
                T* target = to + ((group * channels + block.first) * filters + filter) * kept;
                if (filters - filter < FILTERS) copy_block(source, target, block.count, filters - filter);
                else copy_block(source, target, block.count, std::integral_constant<int64_t, FILTERS>());
            }
        }
    });
}

template <class T>
void fill_with_bias(const Geometry& geometry, const T* bias, T* image) {
    constexpr int64_t GRAIN = 64 * 1024;
    const int64_t channels = geometry.groups * geometry.channels, plane = geometry.plane();
    parallel_for(geometry.images * channels, ceil_div(GRAIN, plane), [&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; i++) {
            std::fill_n(image + i * plane, plane, bias ? bias[i % channels] : 0);
        }
    });
}

// `whole` has the forward convolution's geometry and weight, with the features as its image.
template <class T>
bool correlate_phase(const Correlation<T>& whole, const Phase* phases) {
    const Geometry& forward = whole.geometry;
    Correlation<T> phase = whole;
    Geometry& geometry = phase.geometry;
    std::swap(geometry.channels, geometry.filters);
    Placement& placement = phase.placement = {1, 0, {}};
    for (int i = LAST; i >= 0; i--) {
        geometry.axes[i] = phases[i].axis;
        placement.origin += phases[i].remainder * placement.plane;
        placement.steps[i] = forward.axes[i].stride * placement.plane;
        placement.plane *= forward.axes[i].size;
    }
    if (geometry.positions() == 0) return true;
    if (forward.taps() == winograd::FILTER_TAPS && suits_winograd(geometry)) {
        return correlate_by_winograd(phase, true);
    }

    T* reversed = nullptr;
    int64_t* kept_taps = nullptr;
    auto carve = [&](Arena& arena) {
        arena.take(reversed, geometry.groups * geometry.filters * geometry.terms());
        arena.take(kept_taps, geometry.taps());
    };
    if (!Arena::provide(carve, SHARED_SLOT)) return false;
    list_taps(forward, phases, kept_taps);
    reverse_filters(forward, kept_taps, geometry.taps(), whole.weight, reversed);
    phase.weight = reversed;
    return correlate(phase);
}

// Operands: image, features, weight, bias (groups * channels), which may be absent.
template <class T>
struct ConvolveTransposed {
    static Status run(Call& call) {
        const Operand &out = call.operands[0], &features = call.operands[1], &weight = call.operands[2];
        const Geometry geometry = geometry_of(out, weight, features, call.params);
        const T* bias = call.operands[3].as<T>();
        Correlation<T> whole{geometry, features.as<T>(), weight.as<T>(), bias, out.as<T>(), {}};
        std::array<Axis, AXES>& axes = whole.geometry.axes;
        for (Axis& axis : axes) {
            // A window that never moves could have any stride. This one spares it products with zeros.
            if (axis.positions == 1) axis.stride = std::max(axis.size, (axis.taps - 1) * axis.dilation + 1);
        }
        if (std::any_of(axes.begin(), axes.end(), has_unreached_elements)) {
            fill_with_bias(geometry, bias, whole.out);
        }
        for (int64_t z = 0; z < Phase::count(axes[0]); z++) {
            for (int64_t y = 0; y < Phase::count(axes[1]); y++) {
                for (int64_t x = 0; x < Phase::count(axes[2]); x++) {
                    const Phase phases[AXES] = {{axes[0], z}, {axes[1], y}, {axes[2], x}};
                    if (!correlate_phase(whole, phases)) return OUT_OF_MEMORY;
                }
            }
        }
        return OK;
    }
};

const Family family([](Table& table) {
    add_floats<Convolve>(table, "convolve");
    add_floats<ConvolveTransposed>(table, "convolve_transposed");
});

}  // namespace
}  // namespace ctensor::convolution
