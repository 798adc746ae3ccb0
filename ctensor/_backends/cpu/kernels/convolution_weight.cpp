// The "convolve_weight_gradient" kernel: the rows of staged boxes, times the features at their positions.
#include "convolution_weight.hpp"

#include "convolution_pointwise.hpp"
#include "convolution_winograd.hpp"
#include "gemm_pack.hpp"
#include "gemm_tile.hpp"
#include "table.hpp"

namespace ctensor::convolution {
namespace {

using gemm::PANEL_WIDTH;
using gemm::TILE_ROWS;

// What the two direct methods share. Their sums are a matrix of (terms, filters).
template <class T>
class Direct {
  public:
    static constexpr int64_t WANTED_TASKS = 32;

    struct Plan {
        Plan(const Geometry& geometry, int64_t box_positions, const Costs& costs)
            : boxes(geometry, box_positions), layout(geometry, boxes, LANES<T>, costs) {
            // The staged channels and the sums stay in the second-level cache.
            constexpr int64_t STAGE_SIZE = 272 * 1024 / sizeof(T), MOST_TERMS = 288, MOST_FILTERS = 128;
            const int64_t most_channels =
                std::min(MOST_TERMS / geometry.taps(), STAGE_SIZE / layout.channel_pitch);
            const int64_t filters = round_up(even_block(geometry.filters, MOST_FILTERS), PANEL_WIDTH<T>);
            block = {even_block(geometry.channels, most_channels), std::min(geometry.filters, filters)};
        }

        Boxes boxes;
        Layout layout;
        WeightBlock block;
    };

    int64_t sums_size() const { return round_up(terms, TILE_ROWS) * pitch; }

    void write(const T* sums, T* out) const {
        constexpr int64_t ROWS = gemm::TRANSPOSED_ROWS<T>, COLUMNS = gemm::Shuffled<T>::size;
        const int64_t out_pitch = geometry.terms();
        for (int64_t row = 0; row < block.filters; row += ROWS) {
            const int64_t rows = std::min(ROWS, block.filters - row);
            int64_t term = 0;
            for (; rows == ROWS && term + COLUMNS <= terms; term += COLUMNS) {
                gemm::transpose_block(sums + term * pitch + row, pitch, out + row * out_pitch + term,
                                      out_pitch);
            }
            for (; term < terms; term++) {
                for (int64_t i = row; i < row + rows; i++) out[i * out_pitch + term] = sums[term * pitch + i];
            }
        }
    }

  protected:
    Direct(const Geometry& geometry, const Plan& plan, WeightBlock block, int64_t pitch)
        : geometry(geometry), layout(plan.layout), block(block), terms(block.channels * geometry.taps()),
          pitch(pitch), stage(geometry, layout, block.channels) {}

    void take_memory(Arena& arena) {
        stage.take_memory(arena);
        positions.take_memory(arena, layout);
    }

    void move_to(const Boxes::Part& next) {
        const Placement placement = Placement::row_major(geometry);
        part = next;
        stage.move_to(part);
        positions.list(placement.offset_of(part.start), placement.steps, layout.pitches, part.size);
    }

    const Geometry& geometry;
    const Layout& layout;
    const WeightBlock block;
    const int64_t terms, pitch;
    Stage<T> stage;
    Boxes::Part part;
    Runs positions;
};

// For many filters. Vectors run along the filters, so the features are transposed, and the halo is skipped.
template <class T>
class Tiles : public Direct<T> {
    using Base = Direct<T>;
    using Base::block, Base::geometry, Base::layout, Base::pitch, Base::positions, Base::stage, Base::terms;
    static constexpr int64_t BOX_POSITIONS = 256;

  public:
    struct Plan : Base::Plan {
        explicit Plan(const Geometry& geometry) : Base::Plan(geometry, BOX_POSITIONS, LEAST_STAGING) {}
    };

    Tiles(const Geometry& geometry, const Plan& plan, WeightBlock block)
        : Base(geometry, plan, block, round_up(block.filters, LANES<T>)),
          most_images(plan.boxes.images) {}

    void take_memory(Arena& arena) {
        Base::take_memory(arena);
        arena.take(packed, round_up(block.filters, PANEL_WIDTH<T>) * BOX_POSITIONS);
        arena.take(column_of, BOX_POSITIONS);
    }

    void move_to(const Boxes::Part& part) {
        Base::move_to(part);
        int64_t* next = column_of;
        for (int64_t image = 0; image < most_images; image++) {
            for (const Runs::Run& run : positions) {
                std::iota(next, next + run.count, image * layout.image_pitch + run.staged);
                next += run.count;
            }
        }
    }

    bool add(const T* image, const T* features, int64_t images, T* sums) {
        const int64_t count = Base::part.positions(), plane = geometry.positions();
        depth = images * count;
        for (int64_t i = 0; i < images; i++) {
            const T* first = features + geometry.features_offset(i, 0) + positions.begin()->plain;
            for (int64_t filter = 0; filter < block.filters; filter += PANEL_WIDTH<T>) {
                gemm::pack_panel<PANEL_WIDTH<T>, T>({first + filter * plane, 1, plane}, count,
                                                    std::min(PANEL_WIDTH<T>, block.filters - filter),
                                                    packed + filter * depth + i * count * PANEL_WIDTH<T>);
            }
        }
        stage.copy(image, images, block.channels);
        for (int64_t term = 0; term < terms; term += TILE_ROWS) {
            if (terms - term > TILE_ROWS / 2) add_tiles<TILE_ROWS, gemm::TILE_VECTORS>(sums, term, 0);
            else add_tiles<TILE_ROWS / 2, gemm::TILE_VECTORS>(sums, term, 0);
        }
        return true;
    }

  private:
    // Rows beyond the last term repeat it, into sums that are never read.
    template <int ROWS, int VECTORS>
    [[gnu::noinline]] void add_tiles(T* sums, int64_t term, int64_t filter) const {
        const T* rows[ROWS];
        for (int i = 0; i < ROWS; i++)
            rows[i] = stage.data + stage.term_offsets[std::min(term + i, terms - 1)];
        for (; block.filters - filter > (VECTORS - 1) * LANES<T>; filter += VECTORS * LANES<T>) {
            const int64_t in_panel = filter % PANEL_WIDTH<T>;
            const T* features = packed + (filter - in_panel) * depth + in_panel;
            gemm::Tile<T, ROWS, VECTORS> tile;
#pragma GCC unroll 2
            for (int64_t i = 0; i < depth; i++, features += PANEL_WIDTH<T>) {
                const int64_t column = column_of[i];
                tile.for_each([&](Vec<T>& sum, int row, int vector) {
                    sum = xsimd::fma(Vec<T>(rows[row][column]), load(features + vector * LANES<T>), sum);
                });
            }
            const gemm::Matrix<T> totals{sums + term * pitch + filter, pitch, LANES<T>};
            tile.for_each([&](Vec<T>& sum, int row, int vector) {
                store(totals.at(row, vector), load(totals.at(row, vector)) + sum);
            });
        }
        if constexpr (VECTORS > 1) {
            if (filter < block.filters) add_tiles<ROWS, VECTORS / 2>(sums, term, filter);
        }
    }

    const int64_t most_images;
    T* packed = nullptr;
    int64_t* column_of = nullptr;
    int64_t depth = 0;
};

// For few filters, as in a depthwise convolution. Vectors run along the columns, so each filter's features
// are staged too, with zeros in the halo.
template <class T>
class Dots : public Direct<T> {
    using Base = Direct<T>;
    using Base::block, Base::geometry, Base::layout, Base::pitch, Base::positions, Base::stage, Base::terms;

  public:
    struct Plan : Base::Plan {
        explicit Plan(const Geometry& geometry)
            : Base::Plan(geometry, 8 * 1024 / sizeof(T),
                         {double(geometry.filters * geometry.taps()), COPY_COST, 0}) {}
    };

    Dots(const Geometry& geometry, const Plan& plan, WeightBlock block)
        : Base(geometry, plan, block, block.filters) {}

    void take_memory(Arena& arena) {
        Base::take_memory(arena);
        arena.take(staged, layout.strand_pitch);
    }

    void move_to(const Boxes::Part& part) {
        Base::move_to(part);
        std::fill_n(staged, layout.strand_pitch, T(0));
    }

    bool add(const T* image, const T* features, int64_t images, T* sums) {
        stage.copy(image, images, block.channels);
        columns = layout.columns(images, Base::part.size);
        for (int64_t filter = 0; filter < block.filters; filter++, features += geometry.positions()) {
            positions.gather(features, geometry.features_offset(1, 0), staged, layout.image_pitch, images);
            int64_t term = 0;
            for (; term + 9 <= terms; term += 9) add_dots<9>(sums + filter, term);
            for (; term + 4 <= terms; term += 4) add_dots<4>(sums + filter, term);
            for (; term < terms; term++) add_dots<1>(sums + filter, term);
        }
        return true;
    }

  private:
    template <int ROWS>
    void add_dots(T* totals, int64_t term) const {
        const T* rows[ROWS];
        Vec<T> sums[ROWS];
        for (int i = 0; i < ROWS; i++) rows[i] = stage.data + stage.term_offsets[term + i], sums[i] = T(0);
        auto add_vector = [&](int64_t column, auto read) {
            const Vec<T> features = read(staged + column);
#pragma GCC unroll 9
            for (int i = 0; i < ROWS; i++) sums[i] = xsimd::fma(read(rows[i] + column), features, sums[i]);
        };
        int64_t column = 0;
        for (; column + LANES<T> <= columns; column += LANES<T>) {
            add_vector(column, [](const T* from) { return load(from); });
        }
        const Lanes<T> tail(columns - column);
        add_vector(column, [&](const T* from) { return tail.load(from); });
#pragma GCC unroll 9
        for (int i = 0; i < ROWS; i++) totals[(term + i) * pitch] += xsimd::reduce_add(sums[i]);
    }

    T* staged = nullptr;
    int64_t columns = 0;
};

template <class T>
bool weight_gradient(const Geometry& geometry, const T* image, const T* features, T* out) {
    constexpr int64_t LEAST_CHANNELS = 32, LEAST_TILES = 64;
    if (winograd::suits(geometry, LEAST_CHANNELS, LEAST_TILES)) {
        return weight_gradient_by_winograd(geometry, image, features, out);
    }
    if (Pointwise<T>::suits(geometry))
        return WeightGradient<T, Pointwise<T>>(geometry, image, features).write_to(out);
    if (2 * geometry.filters > LANES<T>)
        return WeightGradient<T, Tiles<T>>(geometry, image, features).write_to(out);
    return WeightGradient<T, Dots<T>>(geometry, image, features).write_to(out);
}

// Operands: weight, image, features. See `geometry_of` for their shapes and the params.
template <class T>
struct ConvolveWeightGradient {
    static Status run(Call& call) {
        const Operand &out = call.operands[0], &image = call.operands[1], &features = call.operands[2];
        const Geometry geometry = geometry_of(image, out, features, call.params);
        const bool succeeded = weight_gradient<T>(geometry, image.as<T>(), features.as<T>(), out.as<T>());
        return succeeded ? OK : OUT_OF_MEMORY;
    }
};

const Family family([](Table& table) {
    add_floats<ConvolveWeightGradient>(table, "convolve_weight_gradient");
});

}  // namespace
}  // namespace ctensor::convolution
