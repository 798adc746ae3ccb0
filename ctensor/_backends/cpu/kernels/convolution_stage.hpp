// Staging: copying the part of an image that a box of positions reads, so that it can stand in for im2col.
//
// The positions of a box are numbered as columns. In the staged copy, what one tap of one channel reads for
// all the columns is contiguous, at an offset of its own. So it is a row of a matrix product's right-hand side,
// and rows overlap. Padding is written out as zeros, and a stride splits an axis into strands, one for each
// remainder. Taps that share a strand need a halo beyond the box, whose columns give results that are dropped.
#pragma once

#include <algorithm>
#include <cstring>
#include <numeric>

#include "convolution.hpp"
#include "parallel.hpp"
#include "simd.hpp"

namespace ctensor::convolution {

// The size of the equal blocks, none above `limit` unless that is zero, that cover `size`.
inline int64_t even_block(int64_t size, int64_t limit) {
    return ceil_div(size, ceil_div(size, std::max<int64_t>(limit, 1)));
}

// Cuts all the positions into boxes, each of which is several whole images or a contiguous part of one.
class Boxes {
  public:
    Boxes(const Geometry& geometry, int64_t most_positions);

    // Where a part of an image starts, and its size, which the image's end may cut short.
    struct Part {
        Point start, size;

        int64_t positions() const { return size[0] * size[1] * size[2]; }
    };
    Part part(int64_t index) const;

    int64_t images, batches, parts = 1;  // a batch is so many images
    Point size;

  private:
    Point limits;
};

// What the loops that use a layout spend on each of these, in any one unit.
struct Costs {
    double column, staged_element, dropping_halo;
};

// Where a box's elements lie in the staged copy of a channel.
class Layout {
  public:
    // An axis can give every tap a strand of its own, to copy more and have no halo. The cheapest way is taken.
    Layout(const Geometry& geometry, const Boxes& boxes, int64_t lanes, const Costs& costs);

    // The box's positions lie among so many columns.
    int64_t columns(int64_t images, const Point& size) const {
        return (images - 1) * image_pitch + (size[0] - 1) * pitches[0] + (size[1] - 1) * pitches[1] + size[2];
    }

    void list_term_offsets(int64_t channels, int64_t* offsets) const;

    struct Strands {
        int64_t count, taps_apart, shift, halo;  // taps that are so far apart share one, `shift` elements apart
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

    static int64_t most(const Layout& layout);

    explicit Runs(Run* memory) : runs(memory) {}

    // Lists the elements that a part of an image reads, or else the places of its results.
    void list_inputs(const Layout& layout, const Boxes::Part& part);
    void list_outputs(const Layout& layout, const Boxes::Part& part, const Placement& placement);

    template <class T>
    void gather(const T* plain, T* staged) const;
    template <class T>
    void scatter(const T* staged, T* plain) const;

    bool is_one_stretch() const { return count == 1 && step == 1; }
    const Run* begin() const { return runs; }
    const Run* end() const { return runs + count; }

  private:
    void add_block(int64_t plain, const Point& plain_steps, int64_t staged, const Point& pitches, const Point& size);

    Run* runs;
    int64_t count = 0, step = 1;
};

// Hands out parts of a task's scratch memory. `carve` calls `take` for each, once to measure and once for real.
class Arena {
  public:
    template <class Carve>
    [[nodiscard]] static bool provide(const Carve& carve) {
        Arena measure;
        carve(measure);
        Arena arena;
        arena.memory = scratch<char>(TASK_SLOT, measure.used);
        if (arena.memory) carve(arena);
        return arena.memory;
    }

    template <class T>
    void take(T*& part, int64_t count) {
        constexpr int64_t CACHE_LINE = 64;
        if (memory) part = reinterpret_cast<T*>(memory + used);
        used += ceil_div(count * sizeof(T), CACHE_LINE) * CACHE_LINE;
    }

  private:
    char* memory = nullptr;
    int64_t used = 0;
};

// A task's staged copy of some channels.
template <class T>
class Stage {
  public:
    Stage(const Geometry& geometry, const Layout& layout, int64_t channels)
        : geometry(geometry), layout(layout), channels(channels) {}

    void take_memory(Arena& arena) {
        arena.take(data, size());
        arena.take(term_offsets, channels * geometry.taps());
        arena.take(run_memory, Runs::most(layout));
    }

    // The padding is written here, and stays for any number of copies of this part.
    void move_to(const Boxes::Part& part) {
        std::memset(data, 0, size() * sizeof(T));
        layout.list_term_offsets(channels, term_offsets);
        runs = Runs(run_memory);
        runs.list_inputs(layout, part);
    }

    // `first` is the first image's first channel.
    void copy(const T* first, int64_t image_count, int64_t channel_count) {
        const int64_t plane = geometry.plane(), image_stride = geometry.groups * geometry.channels * plane;
        for (int64_t image = 0; image < image_count; image++) {
            for (int64_t channel = 0; channel < channel_count; channel++) {
                runs.gather(first + image * image_stride + channel * plane,
                            data + image * layout.image_pitch + channel * layout.channel_pitch);
            }
        }
    }

    T* data = nullptr;
    int64_t* term_offsets = nullptr;

  private:
    // The last columns are read as a whole vector.
    int64_t size() const { return channels * layout.channel_pitch + LANES<T>; }

    const Geometry& geometry;
    const Layout& layout;
    int64_t channels;
    Runs::Run* run_memory = nullptr;
    Runs runs{nullptr};
};

}  // namespace ctensor::convolution
