// Winograd's F(2x2, 3x3), which gets a 2x2 tile of results from 16 products where the direct sums take 36.
//
// A 4x4 patch of the image and a 3x3 filter each become 16 "points". A tile's points are their products,
// summed over the channels: one matrix product for each point. The transforms only add and halve, so the
// rounding error is about that of the direct sum. Larger tiles would save more and lose that.
#pragma once

#include "convolution_stage.hpp"
#include "gemm.hpp"

namespace ctensor::convolution::winograd {

constexpr int POINTS = 16, FILTER_TAPS = 9;

// Channels, and taps along the first axis, are what the products are summed over.
inline int64_t depth_of(const Geometry& geometry) { return geometry.channels * geometry.axes[0].taps; }

// The same image, with a position for each tile and a tap for each element of its patch.
inline Geometry tiled(Geometry geometry) {
    for (int i = 1; i < AXES; i++) {
        Axis& axis = geometry.axes[i];
        axis = {axis.size, ceil_div(axis.positions, 2), 4, axis.first, 2, 1};
    }
    return geometry;
}

// Whether the window is 3x3, and the products would save more than the transforms cost.
inline bool suits(const Geometry& geometry, int64_t least_channels, int64_t least_tiles) {
    for (int i = 1; i < AXES; i++) {
        const Axis& axis = geometry.axes[i];
        if (axis.taps != 3 || axis.stride != 1 || axis.dilation != 1 || axis.positions < 4) return false;
    }
    return std::min(depth_of(geometry), geometry.filters) >= least_channels &&
           geometry.images * tiled(geometry).positions() >= least_tiles;
}

// A matrix for each point. The gap between them takes a vector that overruns, and spreads them over a cache.
template <class T>
struct Points {
    Points(int64_t rows, int64_t columns)
        : row_pitch(round_up(columns, LANES<T>)), point_pitch(rows * row_pitch + CACHE_LINE<T>) {}

    int64_t size() const { return POINTS * point_pitch; }
    gemm::Matrix<T> operator[](int point) const { return {data + point * point_pitch, row_pitch, 1}; }
    // Reads or writes a vector of every point.
    auto reader(int64_t row, int64_t column) const {
        return [at = data + row * row_pitch + column, pitch = point_pitch](int point) {
            return load(at + point * pitch);
        };
    }
    auto writer(int64_t row, int64_t column) const {
        return [at = data + row * row_pitch + column, pitch = point_pitch](int point, Vec<T> value) {
            store(at + point * pitch, value);
        };
    }

    T* data = nullptr;
    int64_t row_pitch, point_pitch;
};

// The transforms of one line, each with the lengths that it takes and gives.
struct PatchToPoints {
    static constexpr int IN = 4, OUT = 4;
    template <class V>
    static std::array<V, OUT> of(const V* x) {
        return {x[0] - x[2], x[1] + x[2], x[2] - x[1], x[1] - x[3]};
    }
};

struct FilterToPoints {
    static constexpr int IN = 3, OUT = 4;
    template <class V>
    static std::array<V, OUT> of(const V* x) {
        const V ends = x[0] + x[2];
        return {x[0], (ends + x[1]) * V(0.5), (ends - x[1]) * V(0.5), x[2]};
    }
};

struct PointsToTile {
    static constexpr int IN = 4, OUT = 2;
    template <class V>
    static std::array<V, OUT> of(const V* x) {
        return {x[0] + x[1] + x[2], x[1] - x[2] - x[3]};
    }
};

// The transposes of the last two, for the gradient of the weight.
struct TileToPoints {
    static constexpr int IN = 2, OUT = 4;
    template <class V>
    static std::array<V, OUT> of(const V* x) {
        return {x[0], x[0] + x[1], x[0] - x[1], V(0) - x[1]};
    }
};

struct PointsToFilter {
    static constexpr int IN = 4, OUT = 3;
    template <class V>
    static std::array<V, OUT> of(const V* x) {
        const V middle = (x[1] + x[2]) * V(0.5);
        return {x[0] + middle, (x[1] - x[2]) * V(0.5), middle + x[3]};
    }
};

// Transforms the rows of a square of vectors, and then its columns. Places in a square are row-major.
template <class Line, class Read, class Write>
[[gnu::always_inline]] inline void transform(const Read& read, const Write& write) {
    using V = decltype(read(0));
    std::array<V, Line::OUT> rows[Line::IN];
    V line[Line::IN];
#pragma GCC unroll 4
    for (int y = 0; y < Line::IN; y++) {
        for (int x = 0; x < Line::IN; x++) line[x] = read(y * Line::IN + x);
        rows[y] = Line::of(line);
    }
#pragma GCC unroll 4
    for (int x = 0; x < Line::OUT; x++) {
        for (int y = 0; y < Line::IN; y++) line[y] = rows[y][x];
        const std::array<V, Line::OUT> column = Line::of(line);
        for (int y = 0; y < Line::OUT; y++) write(y * Line::OUT + x, column[y]);
    }
}

// Turns the square that each position of a box reads into a column of points. The columns have no gaps.
template <class T, class Line>
class Encoder {
  public:
    // A few channels at a time are staged, so that they stay in the first-level cache.
    Encoder(const Geometry& geometry, const Layout& layout)
        : geometry(geometry), layout(layout),
          channels(std::clamp<int64_t>(8 * 1024 / sizeof(T) / layout.channel_pitch, 1, geometry.channels)),
          stage(geometry, layout, channels) {}

    void take_memory(Arena& arena) {
        stage.take_memory(arena);
        positions.take_memory(arena, layout);
    }

    void move_to(const Boxes::Part& part) {
        stage.move_to(part);
        const Point& size = part.size;
        positions.list(0, {size[1] * size[2], size[2], 1}, layout.pitches, size);
        count = part.positions();
    }

    void encode(const T* first, int64_t images, int64_t channel_count, const Points<T>& points) {
        const int64_t slices = geometry.axes[0].taps;
        for (int64_t channel = 0; channel < channel_count; channel += channels) {
            const int64_t staged = std::min(channels, channel_count - channel);
            stage.copy(first + channel * geometry.plane(), images, staged);
            for (int64_t i = 0; i < staged * slices; i++) {
                encode_row(stage.data + stage.term_offsets[i * SQUARE], images, points, channel * slices + i);
            }
        }
    }

  private:
    static constexpr int SQUARE = Line::IN * Line::IN;

    // A vector that overruns its run is overwritten by the next run, or the next row.
    void encode_row(const T* staged, int64_t images, const Points<T> points, int64_t row) const {
        int64_t down[Line::IN], across[Line::IN];
        for (int i = 0; i < Line::IN; i++)
            down[i] = stage.term_offsets[i * Line::IN], across[i] = stage.term_offsets[i];
        for (int64_t image = 0; image < images; image++, staged += layout.image_pitch) {
            for (const Runs::Run run : positions) {
                for (int64_t i = 0; i < run.count; i += LANES<T>) {
                    const T* corner = staged + run.staged + i;
                    transform<Line>(
                        [&](int at) { return load(corner + down[at / Line::IN] + across[at % Line::IN]); },
                        points.writer(row, image * count + run.plain + i));
                }
            }
        }
    }

    const Geometry& geometry;
    const Layout& layout;
    const int64_t channels;
    Stage<T> stage;
    Runs positions;
    int64_t count = 0;
};

}  // namespace ctensor::convolution::winograd
