// The gradient of a weight, by any method: its blocks, and runs of boxes, shared between threads.
#pragma once

#include "convolution_stage.hpp"

namespace ctensor::convolution {

// The size of a task's block of the weight, within one group.
struct WeightBlock {
    int64_t channels, filters;
};

// A Method has a Plan, with the `boxes` and the largest `block`. It is made for a block, and `add` adds one
// box's products to `sums_size()` sums of its own layout, which `write` at last turns into weights.
//
// How the work is cut depends on the shape alone, since it fixes the order in which terms are added.
template <class T, class Method>
class WeightGradient {
  public:
    WeightGradient(const Geometry& geometry, const T* image, const T* features)
        : geometry(geometry), image(image), features(features), plan(geometry),
          across(ceil_div(geometry.filters, plan.block.filters)),
          down(ceil_div(geometry.channels, plan.block.channels)) {
        const int64_t wanted = std::clamp<double>(work_of<T>(geometry) / TASK_WORK, 1, Method::WANTED_TASKS);
        const int64_t block_size = plan.block.channels * plan.block.filters * geometry.taps();
        groups = even_block(geometry.groups, std::min(geometry.groups / wanted, MOST_SUMS / block_size));
        blocks = ceil_div(geometry.groups, groups) * down * across;
        const int64_t most_runs = std::min(ceil_div(wanted, blocks), 1 + MOST_PARTIAL_SUMS / weight_size());
        run_length = ceil_div(plan.boxes.count(), most_runs);
    }

    // Returns false if there was no memory to work in.
    [[nodiscard]] bool write_to(T* out) const {
        const int64_t runs = ceil_div(plan.boxes.count(), run_length), size = weight_size();
        T* partial_sums = scratch<T>(SHARED_SLOT, (runs - 1) * size);
        if (!partial_sums) return false;
        auto sums_of = [&](int64_t run) { return run ? partial_sums + (run - 1) * size : out; };
        std::atomic<bool> succeeded{true};
        parallel_tasks(runs * blocks, [&](int64_t i) {
            const Block run(plan.boxes.count(), run_length, i / blocks);
            if (!add_up(i % blocks, run, sums_of(i / blocks))) succeeded = false;
        });
        if (!succeeded || runs == 1) return succeeded;
        constexpr int64_t GRAIN = 32 * 1024;
        parallel_for(size, ceil_div(GRAIN, runs), [&](int64_t begin, int64_t end) {
            for (int64_t run = 1; run < runs; run++) {
                const T* sums = sums_of(run);
                for (int64_t i = begin; i < end; i++) out[i] += sums[i];
            }
        });
        return true;
    }

  private:
    // A task takes several small groups, and a weight of few blocks has its boxes cut into runs.
    static constexpr int64_t MOST_SUMS = 16 * 1024, MOST_PARTIAL_SUMS = 1024 * 1024;

    int64_t weight_size() const { return geometry.groups * geometry.filters * geometry.terms(); }

    bool add_up(int64_t block, Block run, T* out) const {
        const Block filter(geometry.filters, plan.block.filters, block % across);
        const Block channel(geometry.channels, plan.block.channels, block / across % down);
        const Block group(geometry.groups, groups, block / across / down);
        Method method(geometry, plan, {channel.count, filter.count});
        const int64_t size = method.sums_size();
        T* sums = nullptr;
        const bool has_memory = Arena::provide([&](Arena& arena) {
            method.take_memory(arena);
            arena.take(sums, group.count * size);
        });
        if (!has_memory) return false;
        std::fill_n(sums, group.count * size, T(0));

        for (int64_t box = run.first; box < run.first + run.count; box++) {
            const Block images = plan.boxes.batch(box % plan.boxes.batches);
            if (box == run.first || images.first == 0)
                method.move_to(plan.boxes.part(box / plan.boxes.batches));
            for (int64_t i = 0; i < group.count; i++) {
                const T* channels = image + geometry.image_offset(images.first, group.first + i);
                const T* filters = features + geometry.features_offset(images.first, group.first + i);
                const bool is_added =
                    method.add(channels + channel.first * geometry.plane(),
                               filters + filter.first * geometry.positions(), images.count, sums + i * size);
                if (!is_added) return false;
            }
        }
        for (int64_t i = 0; i < group.count; i++) {
            const int64_t row = (group.first + i) * geometry.filters + filter.first;
            method.write(sums + i * size, out + row * geometry.terms() + channel.first * geometry.taps());
        }
        return true;
    }

    const Geometry& geometry;
    const T *image, *features;
    const typename Method::Plan plan;
    const int64_t across, down;  // how many blocks a group has
    int64_t groups, run_length;  // of a task
    int64_t blocks;
};

template <class T>
[[nodiscard]] bool weight_gradient_by_winograd(const Geometry& geometry, const T* image, const T* features,
                                               T* out);

}  // namespace ctensor::convolution
