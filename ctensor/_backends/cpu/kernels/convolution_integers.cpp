// Convolutions of integers, which wrap round. These loops are the definition, with no blocking.
#include <algorithm>

#include "convolution.hpp"
#include "table.hpp"

namespace ctensor::convolution {
namespace {

// Calls visit(element, tap, position) within one plane, for every tap that lies on the image.
template <int AXIS = 0, class Visit>
void for_each_link(const Geometry& geometry, int64_t element, int64_t tap, int64_t position,
                   const Visit& visit) {
    if constexpr (AXIS == AXES) {
        visit(element, tap, position);
    } else {
        const Axis& axis = geometry.axes[AXIS];
        for (int64_t t = 0; t < axis.taps; t++) {
            for (int64_t p = 0; p < axis.positions; p++) {
                const int64_t e = axis.first + p * axis.stride + t * axis.dilation;
                if (e < 0 || e >= axis.size) continue;
                for_each_link<AXIS + 1>(geometry, element * axis.size + e, tap * axis.taps + t,
                                        position * axis.positions + p, visit);
            }
        }
    }
}

// IMAGE, WEIGHT and FEATURES are places among the operands. The one at 0 is the sum of the others' products.
template <class T, int IMAGE, int WEIGHT, int FEATURES>
struct Sums {
    static Status run(Call& call) {
        const Operand* operands = call.operands;
        const Geometry geometry =
            geometry_of(operands[IMAGE], operands[WEIGHT], operands[FEATURES], call.params);
        T* out = operands[0].as<T>();
        const T *left = operands[1].as<T>(), *right = operands[2].as<T>(), *bias = operands[3].as<T>();
        const int64_t channels = operands[0].sizes[1],
                      plane = operands[0].numel / operands[0].sizes[0] / channels;
        for (int64_t i = 0; i * plane < operands[0].numel; i++) {
            std::fill_n(out + i * plane, plane, bias ? bias[i % channels] : 0);
        }
        const int64_t all_filters = geometry.groups * geometry.filters;
        for (int64_t feature = 0; feature < geometry.images * all_filters; feature++) {
            for (int64_t channel = 0; channel < geometry.channels; channel++) {
                const int64_t in_image = feature / geometry.filters * geometry.channels + channel;
                const int64_t in_weight = feature % all_filters * geometry.channels + channel;
                for_each_link(geometry, in_image, in_weight, feature,
                              [&](auto element, auto tap, auto position) {
                                  int64_t at[3];
                                  at[IMAGE] = element, at[WEIGHT] = tap, at[FEATURES] = position;
                                  out[at[0]] += left[at[1]] * right[at[2]];
                              });
            }
        }
        return OK;
    }
};

template <class T>
using Convolve = Sums<T, 1, 2, 0>;
template <class T>
using ConvolveTransposed = Sums<T, 0, 2, 1>;
template <class T>
using ConvolveWeightGradient = Sums<T, 1, 0, 2>;

const Family family([](Table& table) {
    add_integers<Convolve>(table, "convolve");
    add_integers<ConvolveTransposed>(table, "convolve_transposed");
    add_integers<ConvolveWeightGradient>(table, "convolve_weight_gradient");
});

}  // namespace
}  // namespace ctensor::convolution
