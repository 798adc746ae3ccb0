// The gradient of a weight with a single tap that visits every element. Each image is then a matrix
// already, and needs no staging.
#pragma once

#include "convolution_weight.hpp"
#include "gemm_tile.hpp"

namespace ctensor::convolution {

// Vectors run along the channels or the filters, whichever are fewer, since that side must be transposed.
template <class T>
class Pointwise {
  public:
    static constexpr int64_t WANTED_TASKS = 16;

    static bool suits(const Geometry& geometry) {
        constexpr int64_t LEAST_POSITIONS = 32;
        auto is_plain = [](const Axis& axis) {
            return axis.taps == 1 && axis.first == 0 && axis.positions == axis.size;
        };
        return std::all_of(geometry.axes.begin(), geometry.axes.end(), is_plain) &&
               std::min(geometry.channels, geometry.filters) >= LANES<T> &&
               geometry.positions() >= LEAST_POSITIONS;
    }

    struct Plan {
        static constexpr int64_t BOX_POSITIONS = 1024, MOST_ROWS = 512, MOST_COLUMNS = 64;

        explicit Plan(const Geometry& geometry)
            : boxes(geometry, BOX_POSITIONS), along_channels(geometry.channels <= geometry.filters),
              block(along_channels ? WeightBlock{columns_of(geometry.channels), rows_of(geometry.filters)}
                                   : WeightBlock{rows_of(geometry.channels), columns_of(geometry.filters)}) {}

        static int64_t rows_of(int64_t count) { return even_block(count, MOST_ROWS); }
        static int64_t columns_of(int64_t count) {
            return std::min(count, round_up(even_block(count, MOST_COLUMNS), gemm::PANEL_WIDTH<T>));
        }

        Boxes boxes;
        bool along_channels;
        WeightBlock block;
    };

    Pointwise(const Geometry& geometry, const Plan& plan, WeightBlock block)
        : geometry(geometry), block(block), along_channels(plan.along_channels) {}

    int64_t sums_size() const { return block.filters * block.channels; }
    void take_memory(Arena&) {}
    void move_to(const Boxes::Part& next) { part = next; }

    bool add(const T* image, const T* features, int64_t images, T* sums) {
        const int64_t plane = geometry.plane(), first = Placement::row_major(geometry).offset_of(part.start);
        const gemm::Output<T> output{as_weights(sums), {}, T(1), T(0)};
        for (int64_t i = 0; i < images; i++) {
            const gemm::Matrix<const T> filters{features + geometry.features_offset(i, 0) + first, plane, 1};
            const gemm::Matrix<const T> channels{image + geometry.image_offset(i, 0) + first, 1, plane};
            const gemm::Product<T> product{
                block.filters, block.channels, part.positions(), filters, channels, output.accumulating(),
            };
            const gemm::Product<T> oriented = along_channels ? product : product.transposed();
            if (!gemm::multiply(oriented, gemm::Method::PACKED)) return false;
        }
        return true;
    }

    void write(const T* sums, T* out) const {
        const gemm::Output<T> output{{out, geometry.channels, 1}, {}, T(1), T(0)};
        gemm::write_sums(output, 0, as_weights(sums), block.filters, block.channels);
    }

  private:
    // A row for each filter, and a column for each channel.
    template <class Sum>
    gemm::Matrix<Sum> as_weights(Sum* sums) const {
        if (along_channels) return {sums, block.channels, 1};
        return {sums, 1, block.filters};
    }

    const Geometry& geometry;
    const WeightBlock block;
    const bool along_channels;
    Boxes::Part part{};
};

}  // namespace ctensor::convolution
