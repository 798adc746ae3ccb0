// Staging: copying the part of an image that a box of positions reads, so that it can stand in for im2col.
//
// The positions of a box are numbered as columns. In the staged copy, what one tap of one channel reads for
// all the columns is contiguous, at an offset of its own. So it is a row of a matrix product's right-hand
// side, and rows overlap. Padding is written out as zeros, and a stride splits an axis into strands, one for
// each remainder. Taps that share a strand need a halo beyond the box, whose columns give results that are
// dropped.
#pragma once

#include <cstring>

#include "convolution_tasks.hpp"
#include "simd.hpp"

namespace ctensor::convolution {

// What the loops that use a layout spend on each of these, in any one unit.
struct Costs {
    double column, staged_element, dropping_halo;
};

// Copying an element, in multiply-adds.
constexpr double COPY_COST = 6;
// For loops that skip the halo.
constexpr Costs LEAST_STAGING{0, 1, 0};

// Where a box's elements lie in the staged copy of a channel.
class Layout {
  public:
    // An axis can give every tap a strand of its own, to copy more and have no halo. The cheapest way is
    // taken.
    Layout(const Geometry& geometry, const Boxes& boxes, int64_t lanes, const Costs& costs);

    // The box's positions lie among so many columns.
    int64_t columns(int64_t images, const Point& size) const {
        return (images - 1) * image_pitch + (size[0] - 1) * pitches[0] + (size[1] - 1) * pitches[1] + size[2];
    }

    void list_term_offsets(int64_t channels, int64_t* offsets) const;

    // Taps that are `taps_apart` share a strand, in which they start `shift` elements apart.
    struct Strands {
        int64_t count, taps_apart, shift, halo;
    };

    std::array<Axis, AXES> axes;
    std::array<Strands, AXES> strands;
    Point pitches;
    int64_t image_pitch, strand_pitch, channel_pitch;

  private:
    void arrange(const Boxes& boxes, int64_t lanes, int unshared_axes);
};

// The stretches in which one plane of a tensor is copied to or from a staged one.
class Runs {
  public:
    struct Run {
        int64_t plain, staged, count;
    };

    void take_memory(Arena& arena, const Layout& layout) {
        arena.take(runs, layout.channel_pitch / layout.pitches[1]);
    }

    // Lists a block that starts at `plain` in the tensor's plane, and at 0 in the staged one.
    void list(int64_t plain, const Point& plain_steps, const Point& pitches, const Point& size) {
        count = 0;
        add_block(plain, plain_steps, 0, pitches, size);
    }
    // Lists the elements that a part of an image reads.
    void list_inputs(const Layout& layout, const Boxes::Part& part);

    // These copy `planes` planes, which lie so far apart on each side.
    template <class T>
    void gather(const T* plain, int64_t plain_pitch, T* staged, int64_t staged_pitch, int64_t planes) const;
    template <class T>
    void scatter(const T* staged, int64_t staged_pitch, T* plain, int64_t plain_pitch, int64_t planes) const;

    bool is_one_stretch() const { return count == 1 && step == 1; }
    const Run* begin() const { return runs; }
    const Run* end() const { return runs + count; }

  private:
    void add_block(int64_t plain, const Point& plain_steps, int64_t staged, const Point& pitches,
                   const Point& size);

    Run* runs = nullptr;
    int64_t count = 0, step = 1;
};

// A task's staged copy of some channels.
template <class T>
class Stage {
  public:
    // A vector may be read from any column, and from `spare_rows` rows beyond the last.
    Stage(const Geometry& geometry, const Layout& layout, int64_t channels, int64_t spare_rows = 0)
        : geometry(geometry), layout(layout), channels(channels),
          size(channels * layout.channel_pitch + spare_rows * layout.pitches[1] + LANES<T>) {}

    void take_memory(Arena& arena) {
        arena.take(data, size);
        arena.take(term_offsets, channels * geometry.taps());
        runs.take_memory(arena, layout);
    }

    // The padding is written here, and stays for any number of copies of this part.
    void move_to(const Boxes::Part& part) {
        std::memset(data, 0, size * sizeof(T));
        layout.list_term_offsets(channels, term_offsets);
        runs.list_inputs(layout, part);
    }

    // `first` is the first image's first channel.
    void copy(const T* first, int64_t image_count, int64_t channel_count) {
        const int64_t image_stride = geometry.image_offset(1, 0);
        if (channel_count == 1 && image_count > 1)
            return runs.gather(first, image_stride, data, layout.image_pitch, image_count);
        for (int64_t image = 0; image < image_count; image++) {
            runs.gather(first + image * image_stride, geometry.plane(), data + image * layout.image_pitch,
                        layout.channel_pitch, channel_count);
        }
    }

    T* data = nullptr;
    int64_t* term_offsets = nullptr;

  private:
    const Geometry& geometry;
    const Layout& layout;
    const int64_t channels, size;
    Runs runs;
};

}  // namespace ctensor::convolution
