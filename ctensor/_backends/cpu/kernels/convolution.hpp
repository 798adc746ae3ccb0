// The shape of a convolution, and the sum that its forward and transposed kernels both come down to.
#pragma once

#include <array>

#include "../../abi.hpp"

namespace ctensor::convolution {

// Fewer spatial dims are given leading ones of size 1.
constexpr int AXES = 3, LAST = AXES - 1;

using Point = std::array<int64_t, AXES>;

// One spatial dim. Tap t of the window at position p lies on element first + p * stride + t * dilation of the
// image, or on a zero if there is no such element.
struct Axis {
    int64_t size, positions, taps;
    int64_t first, stride, dilation;
};

struct Geometry {
    int64_t images, groups;
    int64_t channels, filters;  // of one group
    std::array<Axis, AXES> axes;

    int64_t product_of(int64_t Axis::* count) const {
        return axes[0].*count * axes[1].*count * axes[2].*count;
    }
    int64_t plane() const { return product_of(&Axis::size); }
    int64_t positions() const { return product_of(&Axis::positions); }
    int64_t taps() const { return product_of(&Axis::taps); }
    int64_t image_offset(int64_t image, int64_t group) const {
        return (image * groups + group) * channels * plane();
    }
    int64_t features_offset(int64_t image, int64_t group) const {
        return (image * groups + group) * filters * positions();
    }
    // How many products there are in each feature.
    int64_t terms() const { return channels * taps(); }
    double multiply_adds() const { return double(images * groups * filters * positions()) * terms(); }
};

// Operands: image (images, groups * channels, size...), weight (groups * filters, channels, taps...) and
// features (images, groups * filters, positions...), with one to three spatial dims. They are row-major and
// not empty. Params: groups, then three each of strides, paddings and dilations.
inline Geometry geometry_of(const Operand& image, const Operand& weight, const Operand& features,
                            const Param* params) {
    const int64_t groups = params[0].integer;
    Geometry geometry{image.sizes[0], groups, weight.sizes[1], weight.sizes[0] / groups, {}};
    for (int i = 0; i < AXES; i++) {
        const int dim = image.ndim - AXES + i;
        auto size_of = [&](const Operand& operand) { return dim < 2 ? 1 : operand.sizes[dim]; };
        auto setting = [&](int kind) { return params[1 + kind * AXES + i].integer; };
        geometry.axes[i] = {size_of(image), size_of(features), size_of(weight),
                            -setting(1),    setting(0),        setting(2)};
    }
    return geometry;
}

// Where each position's result goes within a plane of the output.
struct Placement {
    int64_t plane, origin;
    Point steps;

    int64_t offset_of(const Point& at) const {
        return origin + at[0] * steps[0] + at[1] * steps[1] + at[2] * steps[2];
    }

    static Placement row_major(const Geometry& geometry) {
        const int64_t height = geometry.axes[1].positions, width = geometry.axes[LAST].positions;
        return {geometry.positions(), 0, {height * width, width, 1}};
    }
};

// out[image, filter, position] = bias[filter] + the sum of a filter's weights times what they lie on.
template <class T>
struct Correlation {
    Geometry geometry;
    const T *image, *weight, *bias;  // the bias may be null
    T* out;
    Placement placement;

    const T* image_at(int64_t number, int64_t group) const {
        return image + geometry.image_offset(number, group);
    }
    T* out_at(int64_t number, int64_t filter) const {
        return out + (number * geometry.groups * geometry.filters + filter) * placement.plane;
    }
};

// These return false if there was no memory to work in.
template <class T>
[[nodiscard]] bool correlate_directly(const Correlation<T>& correlation);
template <class T>
[[nodiscard]] bool correlate_depthwise(const Correlation<T>& correlation);  // needs steps[LAST] == 1
// With `transposes`, the weight is a 2-D convolution's, whose taps are yet to be reversed and swapped.
template <class T>
[[nodiscard]] bool correlate_by_winograd(const Correlation<T>& correlation, bool transposes);

}  // namespace ctensor::convolution
