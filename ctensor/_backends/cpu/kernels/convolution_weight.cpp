// The "convolve_weight_gradient" kernel: the rows of staged boxes, times the features at their positions.
#include <atomic>

#include "convolution_stage.hpp"
#include "gemm_pack.hpp"
#include "gemm_tile.hpp"
#include "table.hpp"

namespace ctensor::convolution {
namespace {

using gemm::PANEL_WIDTH;
using gemm::TILE_ROWS;

// A task's sums, of so many terms and filters at most, stay in the second-level cache.
constexpr int64_t MOST_TERMS = 48 * TILE_ROWS, MOST_FILTERS = 128;
// A weight with fewer blocks than this has its positions cut into runs, whose sums are added at the end.
constexpr int64_t WANTED_TASKS = 32;
constexpr int64_t MOST_PARTIAL_SUMS = 1024 * 1024;

// The features of a box, and where the products of one group's staged rows with them are added.
template <class T>
struct Box {
    const T* features;  // of the first image and filter
    int64_t images, image_stride, filters, filter_stride;
    int64_t terms;
    gemm::Matrix<T> sums;  // (terms, filters)
};

// For many filters. Vectors run along the filters, so the features are transposed, and the halo is skipped.
template <class T>
class Tiles {
  public:
    static constexpr int64_t BOX_POSITIONS = 256;
    static constexpr Costs COSTS{0, 1, 0};

    void take_memory(Arena& arena, const Layout&, int64_t filters) {
        arena.take(packed, gemm::round_up(filters, PANEL_WIDTH<T>) * BOX_POSITIONS);
        arena.take(column_of, BOX_POSITIONS);
    }

    void move_to(const Layout& layout, const Runs& runs, int64_t images) {
        int64_t* next = column_of;
        for (int64_t image = 0; image < images; image++) {
            for (const Runs::Run& run : runs) {
                std::iota(next, next + run.count, image * layout.image_pitch + run.staged);
                next += run.count;
            }
        }
    }

    void add(const Box<T>& box, const Stage<T>& stage, const Layout&, const Boxes::Part& part, const Runs& runs) {
        const int64_t positions = part.positions();
        depth = box.images * positions;
        for (int64_t image = 0; image < box.images; image++) {
            const T* first = box.features + image * box.image_stride + runs.begin()->plain;
            for (int64_t filter = 0; filter < box.filters; filter += PANEL_WIDTH<T>) {
                gemm::pack_panel<PANEL_WIDTH<T>, T>({first + filter * box.filter_stride, 1, box.filter_stride},
                                                    positions, std::min(PANEL_WIDTH<T>, box.filters - filter),
                                                    packed + filter * depth + image * positions * PANEL_WIDTH<T>);
            }
        }
        for (int64_t term = 0; term < box.terms; term += TILE_ROWS) {
            if (box.terms - term > TILE_ROWS / 2) add_tiles<TILE_ROWS, gemm::TILE_VECTORS>(box, stage, term, 0);
            else add_tiles<TILE_ROWS / 2, gemm::TILE_VECTORS>(box, stage, term, 0);
        }
    }

  private:
    // Rows beyond the last term repeat it, into sums that are never read.
    template <int ROWS, int VECTORS>
    [[gnu::noinline]] void add_tiles(const Box<T>& box, const Stage<T>& stage, int64_t term, int64_t filter) const {
        const T* rows[ROWS];
        for (int i = 0; i < ROWS; i++) rows[i] = stage.data + stage.term_offsets[std::min(term + i, box.terms - 1)];
        for (; box.filters - filter > (VECTORS - 1) * LANES<T>; filter += VECTORS * LANES<T>) {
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
            tile.for_each([&](Vec<T>& sum, int row, int vector) {
                T* total = box.sums.at(term + row, filter + vector * LANES<T>);
                store(total, load(total) + sum);
            });
        }
        if constexpr (VECTORS > 1) {
            if (filter < box.filters) add_tiles<ROWS, VECTORS / 2>(box, stage, term, filter);
        }
    }

    T* packed = nullptr;
    int64_t* column_of = nullptr;
    int64_t depth = 0;
};

// For few filters, as in a depthwise convolution. Vectors run along the columns, so each filter's features are
// staged too, with zeros in the halo.
template <class T>
class Dots {
  public:
    static constexpr int64_t BOX_POSITIONS = 128 * LANES<T>;
    static constexpr Costs COSTS{1, 1, 0};

    void take_memory(Arena& arena, const Layout& layout, int64_t) { arena.take(staged, layout.strand_pitch); }

    void move_to(const Layout& layout, const Runs&, int64_t) { std::fill_n(staged, layout.strand_pitch, T(0)); }

    void add(const Box<T>& box, const Stage<T>& stage, const Layout& layout, const Boxes::Part& part,
             const Runs& runs) {
        columns = layout.columns(box.images, part.size);
        for (int64_t filter = 0; filter < box.filters; filter++) {
            for (int64_t image = 0; image < box.images; image++) {
                runs.gather(box.features + image * box.image_stride + filter * box.filter_stride,
                            staged + image * layout.image_pitch);
            }
            int64_t term = 0;
            for (; term + 9 <= box.terms; term += 9) add_dots<9>(box, stage, term, filter);
            for (; term + 3 <= box.terms; term += 3) add_dots<3>(box, stage, term, filter);
            for (; term < box.terms; term++) add_dots<1>(box, stage, term, filter);
        }
    }

  private:
    template <int ROWS>
    void add_dots(const Box<T>& box, const Stage<T>& stage, int64_t term, int64_t filter) const {
        const T* rows[ROWS];
        Vec<T> sums[ROWS];
        for (int i = 0; i < ROWS; i++) rows[i] = stage.data + stage.term_offsets[term + i], sums[i] = T(0);
        auto add_vector = [&](int64_t column, auto read) {
            const Vec<T> features = read(staged + column);
#pragma GCC unroll 9
            for (int i = 0; i < ROWS; i++) sums[i] = xsimd::fma(read(rows[i] + column), features, sums[i]);
        };
        int64_t column = 0;
        for (; column + LANES<T> <= columns; column += LANES<T>) add_vector(column, load<T>);
        const Lanes<T> tail(columns - column);
        add_vector(column, [&](const T* from) { return tail.load(from); });
#pragma GCC unroll 9
        for (int i = 0; i < ROWS; i++) *box.sums.at(term + i, filter) += xsimd::reduce_add(sums[i]);
    }

    T* staged = nullptr;
    int64_t columns = 0;
};

// A range of something, as one of the equal blocks that cover it.
struct Block {
    Block(int64_t total, int64_t size, int64_t index) : first(index * size), count(std::min(size, total - first)) {}

    int64_t first, count;
};

// How the work is cut depends on the shape alone, since it fixes the order in which terms are added.
template <class T, class Method>
class WeightGradient {
  public:
    WeightGradient(const Geometry& geometry, const T* image, const T* features)
        : geometry(geometry), image(image), features(features), boxes(geometry, Method::BOX_POSITIONS),
          layout(geometry, boxes, LANES<T>, costs(geometry)) {
        constexpr int64_t STAGE_SIZE = 128 * 1024 / sizeof(T), OVERHEAD = 4;
        const double work = geometry.multiply_adds() / LANES<T> * (1 + double(OVERHEAD) / geometry.filters);
        const int64_t wanted = std::clamp<double>(work / TASK_WORK, 1, WANTED_TASKS);
        channels = even_block(geometry.channels,
                              std::min(MOST_TERMS / geometry.taps(), STAGE_SIZE / layout.channel_pitch));
        filters = std::min(geometry.filters, gemm::round_up(even_block(geometry.filters, MOST_FILTERS), PANEL_WIDTH<T>));
        sums_pitch = std::is_same_v<Method, Dots<T>> ? filters : gemm::round_up(filters, LANES<T>);
        sums_size = gemm::round_up(channels * geometry.taps(), TILE_ROWS) * sums_pitch;
        groups = even_block(geometry.groups, std::min(geometry.groups / wanted, MOST_TERMS * MOST_FILTERS / sums_size));
        blocks = ceil_div(geometry.groups, groups) * ceil_div(geometry.channels, channels) *
                 ceil_div(geometry.filters, filters);
        const int64_t most_runs = std::clamp<int64_t>(MOST_PARTIAL_SUMS / weight_size(), 1, ceil_div(wanted, blocks));
        run_length = ceil_div(box_count(), most_runs);
    }

    bool write_to(T* out) const {
        const int64_t runs = ceil_div(box_count(), run_length), size = weight_size();
        T* partial_sums = scratch<T>(SHARED_SLOT, (runs - 1) * size);
        if (!partial_sums) return false;
        auto sums_of = [&](int64_t run) { return run ? partial_sums + (run - 1) * size : out; };
        std::atomic<bool> succeeded{true};
        parallel_tasks(runs * blocks, [&](int64_t i) {
            if (!add_up(i % blocks, Block(box_count(), run_length, i / blocks), sums_of(i / blocks))) succeeded = false;
        });
        if (!succeeded || runs == 1) return succeeded;
        constexpr int64_t GRAIN = 32 * 1024;
        parallel_for(size, gemm::round_up(ceil_div(GRAIN, runs), LANES<T>), [&](int64_t begin, int64_t end) {
            for (int64_t run = 1; run < runs; run++) {
                for (int64_t i = begin; i < end; i++) out[i] += sums_of(run)[i];
            }
        });
        return true;
    }

  private:
    static Costs costs(const Geometry& geometry) {
        constexpr double COPY = 4;
        return {Method::COSTS.column * geometry.filters * geometry.taps(), COPY, 0};
    }

    int64_t box_count() const { return boxes.parts * boxes.batches; }
    int64_t weight_size() const { return geometry.groups * geometry.filters * geometry.terms(); }

    bool add_up(int64_t block, Block run, T* out) const {
        const int64_t across = ceil_div(geometry.filters, filters), down = ceil_div(geometry.channels, channels);
        const Block filter(geometry.filters, filters, block % across);
        const Block channel(geometry.channels, channels, block / across % down);
        const Block group(geometry.groups, groups, block / across / down);
        const int64_t terms = channel.count * geometry.taps(), positions = geometry.positions();

        Stage<T> stage(geometry, layout, channel.count);
        Method method;
        Runs::Run* run_memory = nullptr;
        T* sums = nullptr;
        const bool has_memory = Arena::provide([&](Arena& arena) {
            stage.take_memory(arena);
            method.take_memory(arena, layout, filter.count);
            arena.take(run_memory, Runs::most(layout));
            arena.take(sums, group.count * sums_size);
        });
        if (!has_memory) return false;
        std::fill_n(sums, group.count * sums_size, T(0));

        Runs runs(run_memory);
        for (int64_t index = run.first; index < run.first + run.count; index++) {
            const Boxes::Part part = boxes.part(index / boxes.batches);
            const Block images(geometry.images, boxes.images, index % boxes.batches);
            if (index == run.first || images.first == 0) {
                stage.move_to(part);
                runs.list_outputs(layout, part, Placement::row_major(geometry));
                method.move_to(layout, runs, boxes.images);
            }
            for (int64_t i = 0; i < group.count; i++) {
                const int64_t first = images.first * geometry.groups + group.first + i;
                stage.copy(image + (first * geometry.channels + channel.first) * geometry.plane(), images.count,
                           channel.count);
                const Box<T> box{features + (first * geometry.filters + filter.first) * positions,
                                 images.count, geometry.groups * geometry.filters * positions,
                                 filter.count, positions, terms, {sums + i * sums_size, sums_pitch, 1}};
                method.add(box, stage, layout, part, runs);
            }
        }

        for (int64_t i = 0; i < group.count; i++) {
            const int64_t row = (group.first + i) * geometry.filters + filter.first;
            transpose(sums + i * sums_size, terms, filter.count,
                      out + row * geometry.terms() + channel.first * geometry.taps());
        }
        return true;
    }

    void transpose(const T* sums, int64_t terms, int64_t filter_count, T* out) const {
        constexpr int64_t ROWS = gemm::TRANSPOSED_ROWS<T>, COLUMNS = gemm::Shuffled<T>::size;
        const int64_t pitch = geometry.terms();
        for (int64_t row = 0; row < filter_count; row += ROWS) {
            const int64_t rows = std::min(ROWS, filter_count - row);
            int64_t term = 0;
            for (; rows == ROWS && term + COLUMNS <= terms; term += COLUMNS) {
                gemm::transpose_block(sums + term * sums_pitch + row, sums_pitch, out + row * pitch + term, pitch);
            }
            for (; term < terms; term++) {
                for (int64_t i = row; i < row + rows; i++) out[i * pitch + term] = sums[term * sums_pitch + i];
            }
        }
    }

    const Geometry& geometry;
    const T *image, *features;
    const Boxes boxes;
    const Layout layout;
    int64_t groups, channels, filters, run_length;  // of a task
    int64_t blocks, sums_pitch, sums_size;
};

// Operands: weight, image, features. See `geometry_of` for their shapes and the params.
template <class T>
struct ConvolveWeightGradient {
    static Status run(Call& call) {
        const Operand &out = call.operands[0], &image = call.operands[1], &features = call.operands[2];
        const Geometry geometry = geometry_of(image, out, features, call.params);
        const bool succeeded =
            2 * geometry.filters > LANES<T>
                ? WeightGradient<T, Tiles<T>>(geometry, image.as<T>(), features.as<T>()).write_to(out.as<T>())
                : WeightGradient<T, Dots<T>>(geometry, image.as<T>(), features.as<T>()).write_to(out.as<T>());
        return succeeded ? OK : OUT_OF_MEMORY;
    }
};

const Family family([](Table& table) { add_floats<ConvolveWeightGradient>(table, "convolve_weight_gradient"); });

}  // namespace
}  // namespace ctensor::convolution
