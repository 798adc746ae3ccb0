// Visiting the windows of a pool, a vector of equally shaped ones at a time.
//
// Windows that lie inside the image along its width are taken with their neighbours in a row. The others, at
// the edges or adaptive, are taken with the same window of the next planes.
#pragma once

#include "../../formulas_pooling.hpp"
#include "parallel.hpp"
#include "simd.hpp"
#include "table.hpp"

namespace ctensor::pooling {

constexpr int AXES_PARAMS = 18;
constexpr int64_t TASK_ELEMENTS = 1 << 15;

inline Axes axes_of(const Param* params) {
    auto axis = [](const Param* p) {
        return Axis{p[0].integer, p[1].integer, p[2].integer, p[3].integer, p[4].integer, p[5].integer};
    };
    return {axis(params), axis(params + 6), axis(params + 12)};
}

// Where the results of `count` windows go. Each window lies `shift` further into its plane than the last.
struct Targets {
    int64_t first, stride, count, shift;
};

// Calls pool(axes, read, window, targets), where read(offset) gives that element of each window.
template <class T, class Pool>
class Sweep {
  public:
    Sweep(const Axes& axes, const Operand& input, const Pool& pool)
        : axes(axes), input(input.as<T>()), image(axes.image()), planes(input.numel / image), pool(pool) {
        const Axis& width = axes.width;
        int64_t room = width.length + width.padding - width.reach();
        if (width.size == 0 || room < 0) return;
        int64_t begin = ceil_div(width.padding, width.stride);
        int64_t end = std::min(room / width.stride + 1, width.count);
        bool planes_fill_more_lanes = end - begin <= std::min(planes, LANES<T>) / 4;
        if (!planes_fill_more_lanes) inside_begin = begin, inside_end = end;
    }

    void run() const {
        int64_t rows = axes.depth.count * axes.height.count, groups = ceil_div(planes, LANES<T>);
        int64_t per_row = std::min(planes, LANES<T>) * ceil_div(image, rows);
        parallel_for(groups * rows, ceil_div(TASK_ELEMENTS, per_row), [&](int64_t begin, int64_t end) {
            for (int64_t group = begin / rows; group * rows < end; group++) {
                int64_t start = group * rows;
                sweep(group * LANES<T>, std::max(begin - start, int64_t(0)), std::min(end - start, rows));
            }
        });
    }

  private:
    // Calls visit(depth, height, row) for some rows of the result, with the spans that their windows share.
    template <class Visit>
    void each_row(int64_t begin, int64_t end, const Visit& visit) const {
        int64_t z = begin < axes.height.count ? 0 : begin / axes.height.count;
        for (int64_t row = begin, y = begin - z * axes.height.count; row < end; row++, y++) {
            if (y == axes.height.count) y = 0, z++;
            visit(axes.depth.span(z), axes.height.span(y), row);
        }
    }

    void sweep(int64_t first_plane, int64_t begin, int64_t end) const {
        int64_t count = std::min(LANES<T>, planes - first_plane), stride = axes.width.stride;
        int64_t size = axes.width.dilation == 1 ? axes.width.size : 0;
        bool is_line = image == axes.width.length;
        for (int64_t plane = first_plane; inside_end && plane < first_plane + count; plane++) {
            if (is_line && stride == 2) along_rows<2, 0, true>(plane, begin, end);
            else if (is_line && stride > 2) along_rows<0, 0, true>(plane, begin, end);
            else if (stride == 1 && size == 3) along_rows<1, 3>(plane, begin, end);
            else if (stride == 2 && size == 2) along_rows<2, 2>(plane, begin, end);
            else if (stride == 2 && size == 3) along_rows<2, 3>(plane, begin, end);
            else if (stride == 1) along_rows<1, 0>(plane, begin, end);
            else if (stride == 2) along_rows<2, 0>(plane, begin, end);
            else along_rows<0, 0>(plane, begin, end);
        }
        across_planes(first_plane, count, begin, end, 0, inside_begin);
        across_planes(first_plane, count, begin, end, inside_end, axes.width.count);
    }

    // A STRIDE or a SIZE of 0 stands for any. A known stride reads whole vectors, unless those would leave
    // the tensor, and a known size unrolls the loop along a window. IS_LINE removes the loops around that.
    template <int STRIDE, int SIZE, bool IS_LINE = false>
    CTENSOR_HOT_LOOP void along_rows(int64_t plane, int64_t begin, int64_t end) const {
        // Copies, which no store of a vector can be taken to change.
        Axes axes = this->axes;
        const Pool pool = this->pool;
        const int64_t inside_begin = this->inside_begin, inside_end = this->inside_end;
        if (STRIDE) axes.width.stride = STRIDE;
        if (SIZE) axes.width.size = SIZE, axes.width.dilation = 1;
        if (IS_LINE) axes.depth.dilation = axes.height.dilation = 1;
        const T* data = input + plane * image;
        int64_t stride = axes.width.stride, readable = (planes - plane) * image - STRIDE * LANES<T>;
        int64_t count = std::min(LANES<T>, inside_end - inside_begin), last = inside_end - count;
        each_row(begin, end, [&](Span<int64_t> depth, Span<int64_t> height, int64_t row) {
            if (IS_LINE) depth = {0, 1, depth.padded}, height = {0, 1, height.padded};
            int64_t first = plane * axes.windows() + row * axes.width.count;
            int64_t last_line = axes.offset(depth.end - 1, height.end - 1, int64_t(0));
            for (int64_t next = inside_begin; next < inside_end; next += LANES<T>) {
                int64_t x = std::min(next, last), left = x * stride - axes.width.padding;
                Span<int64_t> width{left, left + axes.width.reach(), axes.width.reach()};
                if (STRIDE && last_line + width.end <= readable) {
                    auto read = [=](int64_t at) {
                        return STRIDE == 2 ? load_every_other(data + at) : load(data + at);
                    };
                    pool(axes, read, {depth, height, width}, {first + x, 1, count, stride});
                } else if (!STRIDE && count == LANES<T>) {
                    auto read = [=](int64_t at) { return gather(data + at, stride); };
                    pool(axes, read, {depth, height, width}, {first + x, 1, count, stride});
                } else {
                    gathered(data, stride, {depth, height, width}, {first + x, 1, count, stride});
                }
            }
        });
    }

    void across_planes(int64_t plane, int64_t count, int64_t begin, int64_t end, int64_t left,
                       int64_t right) const {
        if (left == right) return;
        each_row(begin, end, [&](const Span<int64_t>& depth, const Span<int64_t>& height, int64_t row) {
            int64_t first = plane * axes.windows() + row * axes.width.count;
            for (int64_t x = left; x < right; x++) {
                Window<int64_t> window{depth, height, axes.width.span(x)};
                gathered(input + plane * image, image, window, {first + x, axes.windows(), count, 0});
            }
        });
    }

    CTENSOR_HOT_LOOP void gathered(const T* data, int64_t stride, const Window<int64_t>& window,
                                   const Targets& targets) const {
        auto read = [=](int64_t at) { return gather(data + at, stride, targets.count); };
        pool(axes, read, window, targets);
    }

    const Axes axes;
    const T* const input;
    const int64_t image, planes;
    const Pool pool;
    int64_t inside_begin = 0, inside_end = 0;
};

template <class T>
XSIMD_INLINE void write(T* out, Targets targets, Vec<T> values) {
    if (targets.stride == 1 && targets.count < LANES<T>) {
        Lanes<T>(targets.count).store(out + targets.first, values);
    } else {
        scatter(out + targets.first, targets.stride, targets.count, values);
    }
}

}  // namespace ctensor::pooling
