// Cross-entropy and negative log-likelihood on class indices, and their gradients.
//
// All operands are contiguous. `logits` is (rows, classes), `target` is int64 (rows,), and `weight` is
// (classes,) or left out. Params: [reduction, ignore_index].
#include "softmax_groups.hpp"
#include "table.hpp"

namespace ctensor {
namespace {

enum LossReduction { NONE, MEAN, SUM };

template <class Term>
double pairwise_sum(int64_t begin, int64_t end, const Term& term) {
    constexpr int64_t BLOCK = 128;
    if (end - begin <= BLOCK) {
        return fold_terms(0.0, end - begin, std::plus<>(), [&](int64_t i) { return term(begin + i); });
    }
    int64_t middle = begin + (end - begin) / 2;
    return pairwise_sum(begin, middle, term) + pairwise_sum(middle, end, term);
}

// What both directions take: the last three operands, and the params.
template <class T>
struct Batch {
    Batch(const Operand* operands, const Param* params)
        : logits(operands[0].as<T>()), targets(operands[1].as<int64_t>()), weights(operands[2].as<T>()),
          rows(operands[0].sizes[0]), classes(operands[0].sizes[1]), reduction(params[0].integer),
          ignore_index(params[1].integer) {}

    bool is_ignored(int64_t row) const { return targets[row] == ignore_index; }

    T weight(int64_t row) const {
        if (is_ignored(row)) return 0;
        return weights ? weights[targets[row]] : 1;
    }

    double divisor() const {
        if (reduction != MEAN) return 1;
        return pairwise_sum(0, rows, [&](int64_t row) { return weight(row); });
    }

    Status check_targets(Call& call) const {
        for (int64_t row = 0; row < rows; row++) {
            if ((targets[row] >= 0 && targets[row] < classes) || is_ignored(row)) continue;
            call.bad_index = targets[row];
            call.bad_index_limit = classes;
            return INDEX_OUT_OF_RANGE;
        }
        return OK;
    }

    const T* logits;
    const int64_t* targets;
    const T* weights;
    int64_t rows;
    int64_t classes;
    int64_t reduction;
    int64_t ignore_index;
};

// Operands: [out, logits, target, weight]. `out` is (rows,) for NONE, and otherwise 0-d.
template <class T>
struct CrossEntropy {
    template <class Group>
    static void write_losses(T* losses, const Batch<T>& batch, Group group, const T* logits, int64_t first) {
        PerLine<T> maxima = line_maxima(group, logits);
        PerLine<T> log_sums = line_log_sums(group, logits, maxima);
        for (int64_t line = 0, row = first; line < group.lines; line++, row++) {
            if (batch.is_ignored(row)) {
                losses[row] = 0;
            } else {
                T shifted = logits[group.offset(line, batch.targets[row])] - group.number(maxima, line);
                losses[row] = (group.number(log_sums, line) - shifted) * batch.weight(row);
            }
        }
    }

    static Status run(Call& call) {
        const Batch<T> batch(call.operands + 1, call.params);
        if (Status status = batch.check_targets(call)) return status;
        T* out = call.operands[0].as<T>();
        T* losses = batch.reduction == NONE ? out : scratch<T>(0, batch.rows);
        if (!losses) return OUT_OF_MEMORY;

        LineData<T, 1> data{nullptr, {batch.logits}};
        for_row_groups(batch.rows, batch.classes, data, [&](auto group, LineData<T, 1> part, int64_t first) {
            write_losses(losses, batch, group, part.inputs[0], first);
        });
        if (batch.reduction == NONE) return OK;
        *out = pairwise_sum(0, batch.rows, [=](int64_t row) { return losses[row]; }) / batch.divisor();
        return OK;
    }
};

// Operands: [grad_logits, grad, logits, target, weight]. `grad` is shaped like the loss.
template <class T>
struct CrossEntropyBackward {
    // A row's gradient is softmax - one_hot(target), times scales[line].
    template <class Group>
    static void write_gradients(LineData<T, 1> data, const Batch<T>& batch, Group group, const T* scales,
                                int64_t first) {
        auto scale = [&](int64_t slot) { return group.slot_of(scales, slot); };
        scaled_softmax(group, data.out, data.inputs[0], scale);
        for (int64_t line = 0, row = first; line < group.lines; line++, row++) {
            if (batch.is_ignored(row)) {
                // A scale of 0 would not do: the softmax of an ignored row may be NaN.
                for (int64_t i = 0; i < group.length; i++) data.out[group.offset(line, i)] = 0;
            } else {
                data.out[group.offset(line, batch.targets[row])] -= scales[line];
            }
        }
    }

    static Status run(Call& call) {
        const Batch<T> batch(call.operands + 2, call.params);
        if (Status status = batch.check_targets(call)) return status;
        const T* grad = call.operands[1].as<T>();
        T shared_grad = grad[0] / batch.divisor();

        LineData<T, 1> data{call.operands[0].as<T>(), {batch.logits}};
        for_row_groups(batch.rows, batch.classes, data, [&](auto group, LineData<T, 1> part, int64_t first) {
            T scales[std::max(MAX_SLOTS, ShortRows<T>::MAX_LINES)] = {};
            for (int64_t line = 0, row = first; line < group.lines; line++, row++) {
                scales[line] = (batch.reduction == NONE ? grad[row] : shared_grad) * batch.weight(row);
            }
            write_gradients(part, batch, group, scales, first);
        });
        return OK;
    }
};

// As CrossEntropy, for `logits` that are log-probabilities already.
template <class T>
struct NllLoss {
    static Status run(Call& call) {
        const Batch<T> batch(call.operands + 1, call.params);
        if (Status status = batch.check_targets(call)) return status;
        auto loss = [&](int64_t row) -> T {
            if (batch.is_ignored(row)) return 0;
            return -batch.logits[row * batch.classes + batch.targets[row]] * batch.weight(row);
        };
        T* out = call.operands[0].as<T>();
        if (batch.reduction != NONE) *out = pairwise_sum(0, batch.rows, loss) / batch.divisor();
        else for (int64_t row = 0; row < batch.rows; row++) out[row] = loss(row);
        return OK;
    }
};

// As CrossEntropyBackward. Only the shape of `logits` is used, so it may be `grad_logits` again.
template <class T>
struct NllLossBackward {
    static constexpr int64_t GRAIN = 1 << 16;

    static Status run(Call& call) {
        const Batch<T> batch(call.operands + 2, call.params);
        if (Status status = batch.check_targets(call)) return status;
        T* out = call.operands[0].as<T>();
        const T* grad = call.operands[1].as<T>();
        T shared_grad = grad[0] / batch.divisor();
        parallel_for(batch.rows, ceil_div(GRAIN, batch.classes), [&](int64_t begin, int64_t end) {
            std::fill(out + begin * batch.classes, out + end * batch.classes, T(0));
            for (int64_t row = begin; row < end; row++) {
                if (batch.is_ignored(row)) continue;
                T scale = (batch.reduction == NONE ? grad[row] : shared_grad) * batch.weight(row);
                out[row * batch.classes + batch.targets[row]] = -scale;
            }
        });
        return OK;
    }
};

const Family family([](Table& table) {
    add_floats<CrossEntropy>(table, "cross_entropy");
    add_floats<CrossEntropyBackward>(table, "cross_entropy_backward");
    add_floats<NllLoss>(table, "nll_loss");
    add_floats<NllLossBackward>(table, "nll_loss_backward");
});

}  // namespace
}  // namespace ctensor
