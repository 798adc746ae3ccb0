// Cross-entropy and negative log-likelihood on class indices, and their gradients. Operands are contiguous.
//
// A team takes one row of logits after another. Sums over the rows are in float64 and in a fixed order.
#include "exponentials.cuh"

namespace ctensor::cross_entropy {

enum LossReduction { NONE, MEAN, SUM };

struct Total {
    double loss, weight;

    Total operator+(Total other) const { return {loss + other.loss, weight + other.weight}; }
    double reduced(int64_t reduction) const { return reduction == MEAN ? loss / weight : loss; }
};

// `weights` may be null.
template <class T>
struct Batch {
    static constexpr int64_t SKIPPED = -1;
    const T* logits;
    const int64_t* targets;
    const T* weights;
    int64_t rows, classes, reduction, ignore_index;
    Fault* fault;

    // SKIPPED for a row that is ignored, lies beyond the last, or has a target that is no class.
    int64_t target(int64_t row) const {
        if (row >= rows || targets[row] == ignore_index) return SKIPPED;
        if (uint64_t(targets[row]) < uint64_t(classes)) return targets[row];
        fault->report(INDEX_OUT_OF_RANGE, targets[row], classes);
        return SKIPPED;
    }

    Wide<T> weight(int64_t target) const {
        if (target == SKIPPED) return 0;
        return weights ? widen(weights[target]) : 1;
    }

    Total total_weight(int64_t first, int64_t step) const {
        Total total = {};
#pragma unroll 4
        for (int64_t row = first; row < rows; row += step) total.weight += weight(target(row));
        return merge_block(total, Plus());
    }

    // Calls visit(row, target, exponentials) for each of this team's rows. A skipped row is not read.
    template <class Team, class Index, class Visit>
    void each_row(Visit visit) const {
        int64_t step = int64_t(gridDim.x) * blockDim.y;
        for (int64_t row = Team::first_line(); row - threadIdx.y < rows; row += step) {
            int64_t right = target(row);
            Exponentials<Wide<T>> total;
            Index length = right == SKIPPED ? 0 : classes;
            sum_exponentials<Team>(&total, logits + row * classes, length, [](Index i) { return i; });
            if (row < rows) visit(row, right, total);
        }
    }
};

// What the blocks of an earlier launch found, one Total each.
struct Partials {
    const Total* totals;
    int64_t count;

    Total merged() const {
        Total total = {};
        for (int i = thread_in_block(); i < count; i += threads_in_block()) total = total + totals[i];
        return merge_block(total, Plus());
    }
};

// `partials` is null unless several blocks share a reduction, which `finish` then completes.
template <class T>
void deliver(T* out, Total* partials, Total total, int64_t reduction) {
    if (reduction == NONE) return;
    total = merge_block(total, Plus());
    if (thread_in_block() != 0) return;
    if (partials) partials[blockIdx.x] = total;
    else *out = T(Wide<T>(total.reduced(reduction)));
}

template <class T, class Team, class Index>
__global__ void __launch_bounds__(Team::MAX_THREADS) forward(T* out, Total* partials, Batch<T> batch) {
    Total total = {};
    batch.template each_row<Team, Index>([&](int64_t row, int64_t target, auto exponentials) {
        if (!Team::is_leader()) return;
        Wide<T> weight = batch.weight(target), loss = 0;
        if (target != batch.SKIPPED) {
            Wide<T> shifted = widen(batch.logits[row * batch.classes + target]) - exponentials.peak;
            loss = (log(exponentials.sum) - shifted) * weight;
        }
        if (batch.reduction == NONE) out[row] = T(loss);
        else total = total + Total{loss, weight};
    });
    deliver(out, partials, total, batch.reduction);
}

// A row's loss is one element, so a thread takes a whole row.
template <class T>
__global__ void __launch_bounds__(1024) nll_forward(T* out, Total* partials, Batch<T> batch) {
    Total total = {};
    for (int64_t row = thread_in_grid(); row < batch.rows; row += threads_in_grid()) {
        int64_t target = batch.target(row);
        Wide<T> weight = batch.weight(target), loss = 0;
        if (target != batch.SKIPPED) loss = -widen(batch.logits[row * batch.classes + target]) * weight;
        if (batch.reduction == NONE) out[row] = T(loss);
        else total = total + Total{loss, weight};
    }
    deliver(out, partials, total, batch.reduction);
}

template <class T>
__global__ void finish(T* out, Partials partials, int64_t reduction) {
    Total total = partials.merged();
    if (thread_in_block() == 0) *out = T(Wide<T>(total.reduced(reduction)));
}

template <class T>
__global__ void sum_weights(Total* partials, Batch<T> batch) {
    Total total = batch.total_weight(thread_in_grid(), threads_in_grid());
    if (thread_in_block() == 0) partials[blockIdx.x] = total;
}

// The gradient that all rows of a reduced loss share. For a mean, `weights` come from `sum_weights`. If there
// are none, the rows are few enough for every block to add them up itself.
template <class T>
Wide<T> shared_gradient(const T* grad, Partials weights, const Batch<T>& batch) {
    if (batch.reduction != MEAN) return widen(grad[0]);
    Total all = weights.count ? weights.merged() : batch.total_weight(thread_in_block(), threads_in_block());
    return widen(grad[0]) / all.weight;
}

// A row's gradient is softmax - one_hot(target), scaled.
template <class T, class Team, class Index>
__global__ void __launch_bounds__(Team::MAX_THREADS)
    backward(T* __restrict__ grad_logits, const T* grad, Partials weights, Batch<T> batch) {
    Wide<T> shared_grad = shared_gradient(grad, weights, batch);
    batch.template each_row<Team, Index>([&](int64_t row, int64_t target, auto exponentials) {
        const T* logits = batch.logits + row * batch.classes;
        T* out = grad_logits + row * batch.classes;
        Wide<T> scale = (batch.reduction == NONE ? widen(grad[row]) : shared_grad) * batch.weight(target);
        Wide<T> factor = scale / exponentials.sum;
        auto offset_of = [](Index i) { return i; };
        Team::each(logits, Index(batch.classes), [&](auto stretch) {
            // A scale of 0 would not do: the softmax of a skipped row may be NaN.
            if (target == batch.SKIPPED) return stretch.write(out, offset_of, [](int, int) { return 0.f; });
            auto elements = stretch.read(logits, offset_of);
            stretch.write(out, offset_of, [&](int line, int i) {
                Index position = stretch.start_of(i / stretch.PER_PACK) + i % stretch.PER_PACK;
                Wide<T> share = exp(elements(line, i) - exponentials.peak) * factor;
                return position == Index(target) ? share - scale : share;
            });
        });
    });
}

// A row's gradient is -one_hot(target), scaled. The logits are not read.
template <class T, class Team, class Index>
__global__ void __launch_bounds__(Team::MAX_THREADS)
    nll_backward(T* grad_logits, const T* grad, Partials weights, Batch<T> batch) {
    Wide<T> shared_grad = shared_gradient(grad, weights, batch);
    for (int64_t row = Team::first_line(); row < batch.rows; row += int64_t(gridDim.x) * blockDim.y) {
        int64_t target = batch.target(row);
        T* out = grad_logits + row * batch.classes;
        Wide<T> scale = (batch.reduction == NONE ? widen(grad[row]) : shared_grad) * batch.weight(target);
        Team::each(out, Index(batch.classes), [&](auto stretch) {
            stretch.write(out, [](Index i) { return i; }, [&](int, int i) {
                Index position = stretch.start_of(i / stretch.PER_PACK) + i % stretch.PER_PACK;
                return target != batch.SKIPPED && position == Index(target) ? -scale : Wide<T>(0);
            });
        });
    }
}

}  // namespace ctensor::cross_entropy
