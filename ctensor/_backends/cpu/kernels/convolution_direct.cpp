// A correlation as a matrix product: the filters, where they lie, times the rows of a staged box.
//
// Vectors run along the positions, so a group with few filters fills them too.
#include "convolution_stage.hpp"
#include "gemm_tile.hpp"

namespace ctensor::convolution {
namespace {

using gemm::TILE_ROWS;

// The staged channels stay in the second-level cache while all the filters pass over them.
template <class T>
constexpr int64_t STAGE_SIZE = (gemm::REGISTERS == 32 ? 384 : 192) * 1024 / sizeof(T);
// A few filters' weights for them stay in the first.
constexpr int64_t MOST_TERMS = 640;
constexpr int64_t MOST_FILTERS = 96 * TILE_ROWS;

// A few filters, times all the columns of a box.
template <class T>
struct Strip {
    int64_t columns, terms;
    gemm::Matrix<const T> weights;
    const T* staged;
    const int64_t* term_offsets;
    const T* bias;  // where the sums start, if it is not null
    gemm::Output<T> output;
};

template <class T, int ROWS, int VECTORS>
[[gnu::always_inline]] inline void correlate_tiles(const Strip<T>& strip, int64_t column) {
    for (; strip.columns - column > (VECTORS - 1) * LANES<T>; column += VECTORS * LANES<T>) {
        gemm::Tile<T, ROWS, VECTORS> tile;
        if (strip.bias) tile.for_each([&](Vec<T>& sum, int row, int) { sum = strip.bias[row]; });
        const T* staged = strip.staged + column;
#pragma GCC unroll 2
        for (int64_t term = 0; term < strip.terms; term++) {
            const gemm::Panels<T> row{staged + strip.term_offsets[term], 0, gemm::PANEL_WIDTH<T>};
            tile.add_products({strip.weights.data + term, strip.weights.row_stride, 1}, row, 1);
        }
        tile.write(strip.output, column, strip.columns - column);
    }
    if constexpr (VECTORS > 1) correlate_tiles<T, ROWS, VECTORS / 2>(strip, column);
}

template <class T, int ROWS>
void correlate_strip(const Strip<T>& strip) {
    constexpr int VECTORS = std::max<int>(gemm::TILE_VECTORS, ceil_div(gemm::SUMS_IN_FLIGHT, ROWS));
    correlate_tiles<T, ROWS, VECTORS>(strip, 0);
}

template <class T>
void correlate_strips(Strip<T> strip, int64_t filters) {
    static constexpr void (*by_rows[TILE_ROWS])(const Strip<T>&) = {
        correlate_strip<T, 1>, correlate_strip<T, 2>, correlate_strip<T, 3>,
        correlate_strip<T, 4>, correlate_strip<T, 5>, correlate_strip<T, 6>,
    };
    while (filters > 0) {
        const int64_t rows = filters >= 2 * TILE_ROWS ? TILE_ROWS : even_block(filters, TILE_ROWS);
        by_rows[rows - 1](strip);
        filters -= rows;
        strip.weights = strip.weights.from(rows, 0);
        strip.output = strip.output.from(rows, 0);
        if (strip.bias) strip.bias += rows;
    }
}

// What depends on the shape alone, and so fixes the order in which terms are added.
template <class T>
struct Plan {
    explicit Plan(const Geometry& geometry)
        : boxes(geometry, box_positions(geometry)), layout(geometry, boxes, LANES<T>, costs(geometry)),
          channels(even_block(geometry.channels,
                              std::min(STAGE_SIZE<T> / layout.channel_pitch, MOST_TERMS / geometry.taps()))) {
    }

    // With few channels there is little to do for each position, so a box needs more of them.
    static int64_t box_positions(const Geometry& geometry) {
        return std::clamp<int64_t>(64 / (geometry.channels + geometry.filters), 2, 8) * 1024 / sizeof(T);
    }

    // In multiply-adds. A tile of one or two rows is held up by its loads.
    static Costs costs(const Geometry& geometry) {
        return {double(geometry.filters + 1) * geometry.terms(), COPY_COST * geometry.channels,
                COPY_COST * geometry.filters};
    }

    Boxes boxes;
    Layout layout;
    int64_t channels;  // staged at a time
};

// Some of the filters, for any number of boxes.
template <class T>
class Task {
  public:
    Task(const Correlation<T>& correlation, const Plan<T>& plan, Block filters)
        : correlation(correlation), geometry(correlation.geometry), plan(plan), filters(filters),
          stage(geometry, plan.layout, plan.channels) {}

    [[nodiscard]] bool prepare() {
        return Arena::provide([&](Arena& arena) {
            stage.take_memory(arena);
            outputs.take_memory(arena, plan.layout);
            arena.take(sums, filters.count * plan.layout.strand_pitch);
        });
    }

    void move_to(const Boxes::Part& part) {
        const Placement& placement = correlation.placement;
        stage.move_to(part);
        outputs.list(placement.offset_of(part.start), placement.steps, plan.layout.pitches, part.size);
        size = part.size;
    }

    bool run(Block images, int64_t group) {
        const int64_t columns = plan.layout.columns(images.count, size), pitch = plan.layout.strand_pitch;
        const int64_t first = group * geometry.filters + filters.first, plane = correlation.placement.plane;
        if (images.count == 1 && outputs.is_one_stretch()) {
            T* out = correlation.out_at(images.first, first) + outputs.begin()->plain;
            add_up(images, group, columns, {out, plane, 1});
            return true;
        }
        add_up(images, group, round_up(columns, LANES<T>), {sums, pitch, 1});
        for (int64_t image = 0; image < images.count; image++) {
            T* out = correlation.out_at(images.first + image, first);
            outputs.scatter(sums + image * plan.layout.image_pitch, pitch, out, plane, filters.count);
        }
        return true;
    }

  private:
    void add_up(Block images, int64_t group, int64_t columns, gemm::Matrix<T> to) {
        const int64_t first = group * geometry.filters + filters.first, taps = geometry.taps();
        const T* image = correlation.image_at(images.first, group);
        const T* bias = correlation.bias ? correlation.bias + first : nullptr;
        const gemm::Matrix<const T> weights{correlation.weight + first * geometry.terms(), geometry.terms(),
                                            1};
        Strip<T> strip{columns, 0, weights, stage.data, stage.term_offsets, bias, {to, {}, T(1), T(0)}};
        for (int64_t channel = 0; channel < geometry.channels; channel += plan.channels) {
            const int64_t channels = std::min(plan.channels, geometry.channels - channel);
            stage.copy(image + channel * geometry.plane(), images.count, channels);
            strip.terms = channels * taps;
            strip.weights = weights.from(0, channel * taps);
            correlate_strips(strip, filters.count);
            strip.bias = nullptr;
            strip.output = strip.output.accumulating();
        }
    }

    const Correlation<T>& correlation;
    const Geometry& geometry;
    const Plan<T>& plan;
    const Block filters;
    Stage<T> stage;
    Runs outputs;
    Point size;
    T* sums = nullptr;
};

}  // namespace

template <class T>
bool correlate_directly(const Correlation<T>& correlation) {
    const Geometry& geometry = correlation.geometry;
    return share_out<Task<T>>(correlation, Plan<T>(geometry), work_of<T>(geometry), MOST_FILTERS);
}

template bool correlate_directly(const Correlation<float>&);
template bool correlate_directly(const Correlation<double>&);

}  // namespace ctensor::convolution
