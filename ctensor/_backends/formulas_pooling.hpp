// Where the windows of a pool lie, for the CPU and for CUDA.
#pragma once

#include <cstdint>

namespace ctensor::pooling {

// A window's elements along one dim, from `begin` to before `end`. `padded` counts its padding too.
template <class Index>
struct Span {
    Index begin, end, padded;
};

// `count` windows along a dim of `length` elements. Each holds at least one element.
// A `size` of 0 makes them adaptive: as even in size as they can be, and just enough to cover the dim.
struct Axis {
    int64_t length, count, size, stride, padding, dilation;

    int64_t reach() const { return (size - 1) * dilation + 1; }

    // Index is signed.
    template <class Index>
    Span<Index> span(Index window) const {
        Index limit = Index(length), step = Index(dilation);
        if (size == 0) {
            Index begin = window * limit / Index(count), end = ((window + 1) * limit - 1) / Index(count) + 1;
            return {begin, end, end - begin};
        }
        Index begin = window * Index(stride) - Index(padding), end = begin + Index(reach());
        Index padded = (end < limit + Index(padding) ? end : limit + Index(padding)) - begin;
        if (begin < 0) begin = step == 1 ? 0 : (begin + 1) % step + step - 1;
        return {begin, end < limit ? end : limit, padded};
    }
};

template <class Index>
struct Window {
    Span<Index> depth, height, width;
};

// The operands are contiguous planes, each of three dims. A pool of fewer has axes of length 1.
struct Axes {
    Axis depth, height, width;

    int64_t image() const { return depth.length * height.length * width.length; }
    int64_t windows() const { return depth.count * height.count * width.count; }

    template <class Index>
    Index offset(Index z, Index y, Index x) const {
        return (z * Index(height.length) + y) * Index(width.length) + x;
    }

    template <class Index>
    Index first_of(const Window<Index>& window) const {
        return offset(window.depth.begin, window.height.begin, window.width.begin);
    }

    // Calls visit(offset) for each element of a window, in row-major order.
    template <class Index, class Visit>
    void each(const Window<Index>& window, Visit visit) const {
        Index across = window.width.end - window.width.begin;
        for (Index z = window.depth.begin; z < window.depth.end; z += Index(depth.dilation)) {
            for (Index y = window.height.begin; y < window.height.end; y += Index(height.dilation)) {
                Index first = offset(z, y, window.width.begin);
                for (Index x = 0; x < across; x += Index(width.dilation)) visit(first + x);
            }
        }
    }
};

// What the sum of a window is divided by: `fixed`, or if that is 0, how many elements it has.
struct Averaging {
    int64_t counts_padding, fixed;

    template <class T, class Index>
    T divisor(const Window<Index>& window) const {
        auto size = [&](const auto& span) { return T(counts_padding ? span.padded : span.end - span.begin); };
        return fixed ? T(fixed) : size(window.depth) * size(window.height) * size(window.width);
    }
};

}  // namespace ctensor::pooling
