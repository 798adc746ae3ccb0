// The "convolve" and "convolve_transposed" kernels. See `geometry_of` for their shapes and params.
#include "convolution.hpp"

#include <numeric>

#include "parallel.hpp"
#include "table.hpp"

namespace ctensor::convolution {
namespace {

// Operands: features, image, weight, bias (groups * filters), which may be absent.
template <class T>
struct Convolve {
    static Status run(Call& call) {
        const Operand &out = call.operands[0], &image = call.operands[1], &weight = call.operands[2];
        const Geometry geometry = geometry_of(image, weight, out, call.params);
        const Correlation<T> correlation{geometry,    image.as<T>(), weight.as<T>(), call.operands[3].as<T>(),
                                         out.as<T>(), Placement::row_major(geometry)};
        return correlate(correlation) ? OK : OUT_OF_MEMORY;
    }
};

// The elements of an image's axis that leave one remainder by the stride are all reached by the same taps. So
// they are a correlation of the features, with a stride of 1, by those taps in reverse.
struct Phase {
    Phase() = default;

    Phase(const Axis& forward, int64_t remainder) {
        const int64_t common = std::gcd(forward.stride, forward.dilation);
        auto distance_from = [&](int64_t tap) { return remainder - forward.first - tap * forward.dilation; };
        taps_apart = forward.stride / common;
        last_tap = forward.taps - 1;
        while (last_tap >= 0 && distance_from(last_tap) % forward.stride) last_tap--;
        axis = {forward.positions,
                ceil_div(forward.size - remainder, forward.stride),
                last_tap < 0 ? 0 : last_tap / taps_apart + 1,
                distance_from(last_tap) / forward.stride,
                1,
                forward.dilation / common};
    }

    int64_t tap(int64_t i) const { return last_tap - i * taps_apart; }

    Axis axis;
    int64_t last_tap, taps_apart;
};

// Copies the phases' taps, with the channels and filters of each group swapped.
template <class T>
void reverse_filters(const Geometry& geometry, const Phase* phases, const T* weight, T* reversed) {
    constexpr int64_t BLOCK = 16, GRAIN = 32 * 1024;
    const int64_t channels = geometry.channels, filters = geometry.filters, taps = geometry.taps();
    const int64_t kept = phases[0].axis.taps * phases[1].axis.taps * phases[2].axis.taps;
    const int64_t blocks = ceil_div(channels, BLOCK), block_size = std::min(channels, BLOCK) * filters * kept;
    auto reverse_block = [&](const T* from, T* to, int64_t channel_count, int64_t filter_count) {
        for (int64_t z = 0; z < phases[0].axis.taps; z++) {
            for (int64_t y = 0; y < phases[1].axis.taps; y++) {
                const int64_t row = phases[0].tap(z) * geometry.axes[1].taps + phases[1].tap(y);
                for (int64_t x = 0; x < phases[2].axis.taps; x++, to++) {
                    const T* tap = from + row * geometry.axes[2].taps + phases[2].tap(x);
                    for (int64_t filter = 0; filter < filter_count; filter++) {
                        for (int64_t channel = 0; channel < channel_count; channel++) {
                            to[(channel * filters + filter) * kept] = tap[(filter * channels + channel) * taps];
                        }
                    }
                }
            }
        }
    };
    parallel_for(geometry.groups * blocks, ceil_div(GRAIN, block_size), [&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; i++) {
            const int64_t group = i / blocks, channel = i % blocks * BLOCK;
            for (int64_t filter = 0; filter < filters; filter += BLOCK) {
                reverse_block(weight + ((group * filters + filter) * channels + channel) * taps,
                              reversed + ((group * channels + channel) * filters + filter) * kept,
                              std::min(BLOCK, channels - channel), std::min(BLOCK, filters - filter));
            }
        }
    });
}

template <class T>
void fill_with_bias(const Geometry& geometry, const T* bias, T* image) {
    constexpr int64_t GRAIN = 64 * 1024;
    const int64_t channels = geometry.groups * geometry.channels, plane = geometry.plane();
    parallel_for(geometry.images * channels, ceil_div(GRAIN, plane), [&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; i++) std::fill_n(image + i * plane, plane, bias ? bias[i % channels] : 0);
    });
}

// Operands: image, features, weight, bias (groups * channels), which may be absent.
template <class T>
struct ConvolveTransposed {
    static Status run(Call& call) {
        const Operand &out = call.operands[0], &features = call.operands[1], &weight = call.operands[2];
        const T* bias = call.operands[3].as<T>();
        Geometry geometry = geometry_of(out, weight, features, call.params);
        Point counts;
        bool reaches_all = true;
        for (int i = 0; i < AXES; i++) {
            Axis& axis = geometry.axes[i];
            // A window that never moves could have any stride. This one spares it products with zeros.
            if (axis.positions == 1) axis.stride = std::max(axis.size, (axis.taps - 1) * axis.dilation + 1);
            counts[i] = std::min(axis.stride, axis.size);
            for (int64_t j = 0; j < counts[i]; j++) reaches_all &= Phase(axis, j).axis.taps > 0;
        }
        if (!reaches_all) fill_with_bias(geometry, bias, out.as<T>());
        T* reversed = scratch<T>(SHARED_SLOT, weight.numel);
        if (!reversed) return OUT_OF_MEMORY;

        const Geometry swapped{geometry.images, geometry.groups, geometry.filters, geometry.channels, {}};
        for (int64_t index = 0; index < counts[0] * counts[1] * counts[2]; index++) {
            Correlation<T> correlation{swapped, features.as<T>(), reversed, bias, out.as<T>(), {1, 0, {}}};
            Placement& placement = correlation.placement;
            Phase phases[AXES];
            for (int64_t i = LAST, rest = index; i >= 0; rest /= counts[i--]) {
                phases[i] = Phase(geometry.axes[i], rest % counts[i]);
                correlation.geometry.axes[i] = phases[i].axis;
                placement.origin += rest % counts[i] * placement.plane;
                placement.steps[i] = geometry.axes[i].stride * placement.plane;
                placement.plane *= geometry.axes[i].size;
            }
            if (correlation.geometry.taps() == 0) continue;
            reverse_filters(geometry, phases, weight.as<T>(), reversed);
            if (!correlate(correlation)) return OUT_OF_MEMORY;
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
