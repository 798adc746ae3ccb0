// A correlation as a matrix product: the filters, where they lie, times the rows of a staged box.
//
// Vectors run along the positions. So a group with one filter, as in a depthwise convolution, fills them too.
#include <atomic>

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
constexpr int64_t TASKS_PER_THREAD = 8;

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
    correlate_tiles<T, ROWS, std::max<int>(gemm::TILE_VECTORS, ceil_div(gemm::SUMS_IN_FLIGHT, ROWS))>(strip, 0);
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
        : boxes(geometry, box_positions(geometry)),
          layout(geometry, boxes, LANES<T>, costs(geometry)),
          channels(even_block(geometry.channels,
                              std::min(STAGE_SIZE<T> / layout.channel_pitch, MOST_TERMS / geometry.taps()))) {}

    // With few channels there is little to do for each position, so a box needs more of them.
    static int64_t box_positions(const Geometry& geometry) {
        return LANES<T> * std::clamp<int64_t>(2048 / (geometry.channels + geometry.filters), 32, 256);
    }

    // In multiply-adds. A tile of one or two rows is held up by its loads.
    static Costs costs(const Geometry& geometry) {
        constexpr double COPY = 6;
        return {double(geometry.filters + 1) * geometry.terms(), COPY * geometry.channels, COPY * geometry.filters};
    }

    Boxes boxes;
    Layout layout;
    int64_t channels;  // staged at a time
};

// One part of the image and some of the filters, for any number of batches and groups.
template <class T>
class Task {
  public:
    Task(const Correlation<T>& correlation, const Plan<T>& plan, const Boxes::Part& part, int64_t first_filter,
         int64_t filters)
        : correlation(correlation), geometry(correlation.geometry), plan(plan), part(part),
          first_filter(first_filter), filters(filters), stage(geometry, plan.layout, plan.channels),
          sums_pitch(gemm::round_up(plan.layout.columns(plan.boxes.images, part.size), LANES<T>)) {}

    [[nodiscard]] bool prepare() {
        Runs::Run* run_memory = nullptr;
        const bool has_memory = Arena::provide([&](Arena& arena) {
            stage.take_memory(arena);
            arena.take(run_memory, Runs::most(plan.layout));
            arena.take(sums, filters * sums_pitch);
        });
        if (!has_memory) return false;
        stage.move_to(part);
        outputs = Runs(run_memory);
        outputs.list_outputs(plan.layout, part, correlation.placement);
        return true;
    }

    void run(int64_t batch, int64_t group) {
        const int64_t first_image = batch * plan.boxes.images, plane = correlation.placement.plane;
        const int64_t images = std::min(plan.boxes.images, geometry.images - first_image);
        const int64_t columns = plan.layout.columns(images, part.size);
        const int64_t first = first_image * geometry.groups + group;
        const T* image = correlation.image + first * geometry.channels * geometry.plane();
        T* out = correlation.out + (first * geometry.filters + first_filter) * plane;

        if (images == 1 && outputs.is_one_stretch()) {
            return add_up(image, images, group, columns, {out + outputs.begin()->plain, plane, 1});
        }
        add_up(image, images, group, gemm::round_up(columns, LANES<T>), {sums, sums_pitch, 1});
        for (int64_t i = 0; i < images; i++, out += geometry.groups * geometry.filters * plane) {
            for (int64_t filter = 0; filter < filters; filter++) {
                outputs.scatter(sums + filter * sums_pitch + i * plan.layout.image_pitch, out + filter * plane);
            }
        }
    }

  private:
    void add_up(const T* image, int64_t images, int64_t group, int64_t columns, gemm::Matrix<T> to) {
        const int64_t filter = group * geometry.filters + first_filter, taps = geometry.taps();
        const gemm::Matrix<const T> weights{correlation.weight + filter * geometry.terms(), geometry.terms(), 1};
        const T* bias = correlation.bias ? correlation.bias + filter : nullptr;
        Strip<T> strip{columns, 0, weights, stage.data, stage.term_offsets, bias, {to, {}, T(1), T(0)}};
        for (int64_t channel = 0; channel < geometry.channels; channel += plan.channels) {
            const int64_t channels = std::min(plan.channels, geometry.channels - channel);
            stage.copy(image + channel * geometry.plane(), images, channels);
            strip.terms = channels * taps;
            strip.weights = weights.from(0, channel * taps);
            correlate_strips(strip, filters);
            strip.bias = nullptr;
            strip.output = strip.output.accumulating();
        }
    }

    const Correlation<T>& correlation;
    const Geometry& geometry;
    const Plan<T>& plan;
    const Boxes::Part part;
    const int64_t first_filter, filters;
    Stage<T> stage;
    Runs outputs{nullptr};
    const int64_t sums_pitch;
    T* sums = nullptr;
};

}  // namespace

template <class T>
bool correlate(const Correlation<T>& correlation) {
    const Geometry& geometry = correlation.geometry;
    const Plan<T> plan(geometry);
    const int64_t parts = plan.boxes.parts, jobs = plan.boxes.batches * geometry.groups;

    // Copying a position in and out costs about as much as a few more filters and terms.
    constexpr double OVERHEAD = 4;
    const double work = geometry.multiply_adds() / LANES<T> * (1 + OVERHEAD / geometry.filters);
    const int64_t threads = runtime->thread_count();
    const int64_t wanted = std::clamp<double>(work / TASK_WORK, 1, threads == 1 ? 1 : threads * TASKS_PER_THREAD);
    const int64_t jobs_a_task = ceil_div(jobs, ceil_div(wanted, parts)), job_ranges = ceil_div(jobs, jobs_a_task);
    // Sharing out the filters repeats the staging, so it is done only to give every thread the same work.
    const int64_t boxes = parts * job_ranges, busy = std::min(wanted, threads);
    const int64_t cuts = boxes >= 4 * busy ? 1 : busy / std::gcd(busy, boxes);
    const int64_t share = gemm::round_up(ceil_div(geometry.filters, cuts), TILE_ROWS);
    const int64_t filters = even_block(geometry.filters, std::min(share, MOST_FILTERS));
    const int64_t filter_ranges = ceil_div(geometry.filters, filters);

    std::atomic<bool> succeeded{true};
    parallel_tasks(boxes * filter_ranges, [&](int64_t index) {
        const int64_t first_filter = index % filter_ranges * filters, box = index / filter_ranges;
        const int64_t first_job = box / parts * jobs_a_task;
        Task<T> task(correlation, plan, plan.boxes.part(box % parts), first_filter,
                     std::min(filters, geometry.filters - first_filter));
        if (!task.prepare()) return void(succeeded = false);
        for (int64_t job = first_job; job < std::min(jobs, first_job + jobs_a_task); job++) {
            task.run(job / geometry.groups, job % geometry.groups);
        }
    });
    return succeeded;
}

template bool correlate(const Correlation<float>&);
template bool correlate(const Correlation<double>&);

}  // namespace ctensor::convolution
