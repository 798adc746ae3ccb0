// A correlation by Winograd's method.
#include "convolution_winograd.hpp"

#include "gemm_pack.hpp"

namespace ctensor::convolution {
namespace winograd {
namespace {

// So many filters' points are summed before they are turned into results.
constexpr int64_t FILTER_BLOCK = 48;

template <class T>
struct Plan {
    Plan(const Geometry& geometry, bool transposes)
        : transposes(transposes), tiles(tiled(geometry)), depth(depth_of(geometry)),
          keeps_filters(geometry.groups == 1 && POINTS * depth * geometry.filters * sizeof(T) <= KEPT_BYTES),
          boxes(tiles, box_tiles()), layout(tiles, boxes, LANES<T>, LEAST_STAGING) {}

    // A box's points should stay in the second-level cache, but must also repay the fetching of the filters.
    int64_t box_tiles() const {
        return std::clamp<int64_t>(256 * 1024 / (POINTS * depth * sizeof(T)), keeps_filters ? 64 : 128, 256);
    }

    static constexpr size_t KEPT_BYTES = 1024 * 1024;

    bool transposes;
    Geometry tiles;
    int64_t depth;
    bool keeps_filters;  // or else a task transforms them again for each box
    Boxes boxes;
    Layout layout;
};

// Some of the filters, for any number of boxes.
template <class T>
class Task {
  public:
    Task(const Correlation<T>& correlation, const Plan<T>& plan, Block filters)
        : correlation(correlation), geometry(correlation.geometry), plan(plan), filters(filters),
          encoder(plan.tiles, plan.layout), patches(plan.depth, plan.boxes.positions()),
          weights(plan.keeps_filters ? filters.count : FILTER_BLOCK, plan.depth),
          sums(FILTER_BLOCK, plan.boxes.positions()) {}

    [[nodiscard]] bool prepare() {
        const bool has_memory = Arena::provide([&](Arena& arena) {
            encoder.take_memory(arena);
            for (Points<T>* points : {&patches, &weights, &sums}) arena.take(points->data, points->size());
            for (Runs& runs : outputs) runs.take_memory(arena, plan.layout);
            arena.take(results, 4 * sums.row_pitch);
        });
        if (!has_memory) return false;
        // Leftover bits beyond the last column could be subnormal numbers, which are slow to multiply.
        std::fill_n(patches.data, patches.size(), T(0));
        if (plan.keeps_filters) encode_filters(0, filters.first, filters.count);
        return true;
    }

    void move_to(const Boxes::Part& part) {
        encoder.move_to(part);
        tiles = part.positions();
        const Point &steps = correlation.placement.steps, &size = part.size;
        const Point corner{part.start[0], 2 * part.start[1], 2 * part.start[2]};
        const int64_t height = std::min(2 * size[1], geometry.axes[1].positions - corner[1]);
        const int64_t width = std::min(2 * size[2], geometry.axes[2].positions - corner[2]);
        for (int row = 0; row < 2; row++) {
            outputs[row].list(correlation.placement.offset_of(corner) + row * steps[1],
                              {steps[0], 2 * steps[1], steps[2]}, {2 * size[1] * size[2], 2 * size[2], 1},
                              {size[0], (height + 1 - row) / 2, width});
        }
    }

    [[nodiscard]] bool run(Block images, int64_t group) {
        encoder.encode(correlation.image_at(images.first, group), images.count, geometry.channels, patches);
        const int64_t columns = round_up(images.count * tiles, LANES<T>);
        for (int64_t done = 0; done < filters.count; done += FILTER_BLOCK) {
            const int64_t rows = std::min(FILTER_BLOCK, filters.count - done);
            const int64_t first = group * geometry.filters + filters.first + done;
            if (!plan.keeps_filters) encode_filters(group, filters.first + done, rows);
            for (int point = 0; point < POINTS; point++) {
                const gemm::Product<T> product{
                    rows,
                    columns,
                    plan.depth,
                    weights[point].from(plan.keeps_filters ? done : 0, 0).read_only(),
                    patches[point].read_only(),
                    {sums[point], {}, T(1), T(0)}};
                if (!gemm::multiply(product, gemm::Method::DIRECT)) return false;
            }
            for (int64_t row = 0; row < rows; row++) decode(row, first + row, images, columns);
        }
        return true;
    }

  private:
    void encode_filters(int64_t group, int64_t first, int64_t count) {
        const T* weight = correlation.weight + group * geometry.filters * geometry.terms();
        gemm::Matrix<const T> windows{weight, geometry.terms(), FILTER_TAPS};
        if (plan.transposes) windows = {weight, FILTER_TAPS, geometry.filters * FILTER_TAPS};
        T taps[FILTER_TAPS * LANES<T>];
        const T* first_tap = plan.transposes ? taps + (FILTER_TAPS - 1) * LANES<T> : taps;
        const int64_t tap_step = plan.transposes ? -LANES<T> : LANES<T>;
        auto encode = [&](int64_t row, int64_t column) {
            gemm::pack_panel<LANES<T>, T>({windows.at(first + row, column), 1, windows.column_stride},
                                          FILTER_TAPS, std::min(LANES<T>, plan.depth - column), taps);
            transform<FilterToPoints>([&](int tap) { return load(first_tap + tap * tap_step); },
                                      weights.writer(row, column));
        };
        // Either way, the weight is read in the order in which it lies.
        const int64_t columns_at_a_time = plan.transposes ? CACHE_LINE<T> : plan.depth;
        for (int64_t left = 0; left < plan.depth; left += columns_at_a_time) {
            const int64_t right = std::min(plan.depth, left + columns_at_a_time);
            for (int64_t row = 0; row < count; row++) {
                for (int64_t column = left; column < right; column += LANES<T>) encode(row, column);
            }
        }
    }

    void decode(int64_t row, int64_t filter, Block images, int64_t columns) {
        const Vec<T> bias(correlation.bias ? correlation.bias[filter] : T(0));
        T* const lines[2] = {results, results + 2 * columns};  // the tiles' upper and lower halves
        for (int64_t column = 0; column < columns; column += LANES<T>) {
            Vec<T> tile[4];
            transform<PointsToTile>(sums.reader(row, column),
                                    [&](int at, Vec<T> sum) { tile[at] = sum + bias; });
            for (int i = 0; i < 2; i++) {
                store(lines[i] + 2 * column, xsimd::zip_lo(tile[2 * i], tile[2 * i + 1]));
                store(lines[i] + 2 * column + LANES<T>, xsimd::zip_hi(tile[2 * i], tile[2 * i + 1]));
            }
        }
        T* out = correlation.out_at(images.first, filter);
        const int64_t image_stride = correlation.out_at(1, 0) - correlation.out;
        for (int i = 0; i < 2; i++) outputs[i].scatter(lines[i], 2 * tiles, out, image_stride, images.count);
    }

    const Correlation<T>& correlation;
    const Geometry& geometry;
    const Plan<T>& plan;
    const Block filters;
    Encoder<T, PatchToPoints> encoder;
    Points<T> patches, weights, sums;
    Runs outputs[2];
    T* results = nullptr;
    int64_t tiles = 0;  // in each image of the box
};

}  // namespace
}  // namespace winograd

template <class T>
bool correlate_by_winograd(const Correlation<T>& correlation, bool transposes) {
    const double work = work_of<T>(correlation.geometry) / 2;
    const winograd::Plan<T> plan(correlation.geometry, transposes);
    return share_out<winograd::Task<T>>(correlation, plan, work, INT64_MAX);
}

template bool correlate_by_winograd(const Correlation<float>&, bool);
template bool correlate_by_winograd(const Correlation<double>&, bool);

}  // namespace ctensor::convolution
