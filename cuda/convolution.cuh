// Which elements of an image, taps of a window and positions of a feature map belong together.
#pragma once

#include "layout.cuh"

namespace ctensor::convolution {

constexpr int AXES = 3;

// Takes the remainder off a flat index, and leaves the quotient.
template <class Index>
Index split(Index& index, const Divisor<Index>& size) {
    const Index outer = size.quotient(index), inner = index - outer * Index(size.value);
    index = outer;
    return inner;
}

// Tap t at position p lies on element first + p * stride + t * dilation. Index is unsigned, so whatever lies
// before the start wraps round to beyond the end.
template <class Index>
struct Axis {
    Divisor<Index> size, positions, taps, stride;
    int64_t first, dilation;

    // These two map a place on one side to that on the other, and say whether there is one.
    bool element_under(Index position, Index tap, Index& element) const {
        element = Index(first) + position * Index(stride.value) + tap * Index(dilation);
        return element < Index(size.value);
    }

    bool position_over(Index element, Index tap, Index& position) const {
        const Index distance = element - Index(first) - tap * Index(dilation);
        position = stride.quotient(distance);
        return position * Index(stride.value) == distance && position < Index(positions.value) &&
               distance <= Index(-1) / 2;
    }
};

template <class Index>
struct Point {
    Index along[AXES];
};

// FORWARD walks from a position to the elements under its taps, and otherwise from an element to positions.
template <class Index>
struct Geometry {
    Axis<Index> axes[AXES];
    int64_t plane, positions, taps;

    // Takes a position, or an element, off a flat index.
    template <bool FORWARD>
    Point<Index> split_point(Index& index) const {
        Point<Index> point;
#pragma unroll
        for (int i = AXES - 1; i >= 0; i--) {
            point.along[i] = split(index, FORWARD ? axes[i].positions : axes[i].size);
        }
        return point;
    }

    // Extends `other`, a flat index of the other side, by one axis.
    template <bool FORWARD>
    bool link(int i, const Point<Index>& point, Index tap, Index& other) const {
        Index place;
        const bool exists = FORWARD ? axes[i].element_under(point.along[i], tap, place)
                                    : axes[i].position_over(point.along[i], tap, place);
        other = other * Index(FORWARD ? axes[i].size.value : axes[i].positions.value) + place;
        return exists;
    }

    // Calls visit(tap, other, exists) for every tap in order.
    template <bool FORWARD, class Visit>
    void for_each_tap(const Point<Index>& point, Visit visit) const {
        Index tap = 0;
        for (Index z = 0; z < Index(axes[0].taps.value); z++) {
            Index slice = 0;
            const bool has_slice = link<FORWARD>(0, point, z, slice);
            for (Index y = 0; y < Index(axes[1].taps.value); y++) {
                Index row = slice;
                const bool has_row = link<FORWARD>(1, point, y, row) && has_slice;
#pragma unroll 3
                for (Index x = 0; x < Index(axes[2].taps.value); x++) {
                    Index other = row;
                    const bool exists = link<FORWARD>(2, point, x, other) && has_row;
                    visit(tap++, other, exists);
                }
            }
        }
    }
};

}  // namespace ctensor::convolution
