// Cutting a convolution into boxes of positions, and sharing those between threads.
#pragma once

#include <algorithm>
#include <atomic>
#include <numeric>

#include "convolution.hpp"
#include "parallel.hpp"
#include "simd.hpp"

namespace ctensor::convolution {

// A task's buffers, and those that the calling thread prepares for all tasks.
constexpr int TASK_SLOT = 0, SHARED_SLOT = 1;

// Work is counted in vector multiply-adds. A task of less than this does not repay its set-up.
constexpr double TASK_WORK = 64 * 1024;

// Staging an element costs about as much as a few more filters.
template <class T>
double work_of(const Geometry& geometry) {
    constexpr double OVERHEAD = 4;
    return geometry.multiply_adds() / LANES<T> * (1 + OVERHEAD / geometry.filters);
}

// One of the blocks of `size` that cover `total`. The last may be shorter.
struct Block {
    Block(int64_t total, int64_t size, int64_t index)
        : first(index * size), count(std::min(size, total - first)) {}

    int64_t first, count;
};

// A box is several whole images, or a contiguous part of one.
class Boxes {
  public:
    Boxes(const Geometry& geometry, int64_t most_positions) : all_images(geometry.images) {
        int64_t room = most_positions;
        for (int i = LAST; i >= 0; i--) {
            limits[i] = geometry.axes[i].positions;
            size[i] = even_block(limits[i], room);
            parts *= ceil_div(limits[i], size[i]);
            room /= limits[i];
        }
        images = even_block(all_images, room);
        batches = ceil_div(all_images, images);
    }

    struct Part {
        Point start, size;

        int64_t positions() const { return size[0] * size[1] * size[2]; }
    };

    Part part(int64_t index) const {
        Part part;
        for (int i = LAST; i >= 0; i--) {
            const int64_t count = ceil_div(limits[i], size[i]);
            const Block block(limits[i], size[i], index % count);
            part.start[i] = block.first;
            part.size[i] = block.count;
            index /= count;
        }
        return part;
    }

    Block batch(int64_t index) const { return {all_images, images, index}; }
    int64_t positions() const { return images * size[0] * size[1] * size[2]; }
    // Boxes are numbered by part and then by batch, since moving to another part takes some set-up.
    int64_t count() const { return parts * batches; }

    int64_t images;  // the largest box has so many, each of this size
    Point size;
    int64_t batches, parts = 1;

  private:
    int64_t all_images;
    Point limits;
};

// Hands out parts of a slot of scratch memory. `carve` calls `take` for each, once to measure and once for
// real.
class Arena {
  public:
    template <class Carve>
    [[nodiscard]] static bool provide(const Carve& carve, int slot = TASK_SLOT) {
        Arena measure;
        carve(measure);
        Arena arena;
        arena.memory = scratch<char>(slot, measure.used);
        if (arena.memory) carve(arena);
        return arena.memory;
    }

    template <class T>
    void take(T*& part, int64_t count) {
        if (memory) part = reinterpret_cast<T*>(memory + used);
        used += round_up(count * sizeof(T), CACHE_LINE<char>);
    }

  private:
    char* memory = nullptr;
    int64_t used = 0;
};

// Runs every box and group of a correlation. Each result is summed by one task, so the cuts cannot change it.
template <class Task, class T, class Plan>
bool share_out(const Correlation<T>& correlation, const Plan& plan, double work, int64_t most_filters) {
    constexpr int64_t TASKS_PER_THREAD = 4;
    const Geometry& geometry = correlation.geometry;
    const Boxes& boxes = plan.boxes;
    const int64_t threads = runtime->thread_count(), jobs = boxes.count() * geometry.groups;
    const int64_t wanted =
        std::clamp<double>(work / TASK_WORK, 1, threads == 1 ? 1 : threads * TASKS_PER_THREAD);
    const int64_t busy = std::min(wanted, threads), job_ranges = std::min(jobs, wanted / busy * busy);
    // Sharing out the filters repeats the staging, so it is done only to give every thread the same work.
    const int64_t cuts = jobs >= busy * TASKS_PER_THREAD ? 1 : busy / std::gcd(busy, job_ranges);
    const int64_t filters =
        even_block(geometry.filters, std::min(ceil_div(geometry.filters, cuts), most_filters));
    const int64_t filter_ranges = ceil_div(geometry.filters, filters);

    std::atomic<bool> succeeded{true};
    parallel_tasks(job_ranges * filter_ranges, [&](int64_t index) {
        const int64_t range = index / filter_ranges, jobs_of_part = boxes.batches * geometry.groups;
        const int64_t first = range * jobs / job_ranges, end = (range + 1) * jobs / job_ranges;
        Task task(correlation, plan, Block(geometry.filters, filters, index % filter_ranges));
        bool is_fine = task.prepare();
        for (int64_t job = first; is_fine && job < end; job++) {
            const int64_t in_part = job % jobs_of_part;
            if (job == first || in_part == 0) task.move_to(boxes.part(job / jobs_of_part));
            is_fine = task.run(boxes.batch(in_part / geometry.groups), in_part % geometry.groups);
        }
        if (!is_fine) succeeded = false;
    });
    return succeeded;
}

}  // namespace ctensor::convolution
