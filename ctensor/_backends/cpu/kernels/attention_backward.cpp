// The gradients of attention. Each tile of weights is worked out again from its queries' statistics.
#include <atomic>

#include "attention.hpp"

namespace ctensor::attention {
namespace {

enum Wanted { OF_QUERIES = 1, OF_KEYS_AND_VALUES = 2, OF_ALL = 3 };

// A rectangle of one head's scores, and the gradients that are found from it.
struct Share {
    int64_t head;
    Range query_blocks, keys;
    Wanted wanted;
};

template <class T>
class Backward : public Head<T> {
  public:
    static int64_t memory_needed(const Problem& problem) {
        return (3 + 2 * (KEY_BLOCK + problem.width + problem.value_width)) * QUERY_BLOCK;
    }

    Backward(const Problem& problem, const Operand* operands, const Share& share, T* memory)
        : Head<T>(problem, share.head), share(share), grad_query(matrix_of<T>(operands[0], share.head)),
          grad_key(matrix_of<T>(operands[1], share.head)), grad_value(matrix_of<T>(operands[2], share.head)),
          grad(matrix_of<const T>(operands[3], share.head)), out(matrix_of<const T>(operands[4], share.head)),
          statistics(matrix_of<const T>(operands[5], share.head)) {
        auto take = [&](int64_t rows) { return std::exchange(memory, memory + rows * QUERY_BLOCK); };
        peaks = take(1), factors = take(1), means = take(1);
        weights = take(KEY_BLOCK), slopes = take(KEY_BLOCK);
        query_lanes = take(problem.width), query_sums = take(problem.width);
        grad_lanes = take(problem.value_width), out_lanes = take(problem.value_width);
    }

    void run() {
        for (int64_t i = share.query_blocks.first; i < share.query_blocks.end(); i++) {
            const Range block = problem.query_block(i);
            if (problem.is_causal && block.end() <= share.keys.first) continue;
            prepare(block);
            problem.each_tile(block, share.keys, [&](const Tile& tile) { add_tile(tile); });
            if (share.wanted & OF_QUERIES) lanes_to_rows(query_sums, block, problem.width, grad_query);
        }
        if (problem.is_causal && share.wanted & OF_KEYS_AND_VALUES) clear_unseen_keys();
    }

  private:
    using Head<T>::problem;

    void prepare(Range block) {
        rows_to_lanes(statistics, block, 2, peaks);
        rows_to_lanes(this->query, block, problem.width, query_lanes);
        rows_to_lanes(grad, block, problem.value_width, grad_lanes);
        rows_to_lanes(out, block, problem.value_width, out_lanes);
        // The softmax needs the weighted mean of its weights' gradients, which comes to grad . out.
        for (int64_t lane = 0; lane < block.count; lane += LANES<T>) {
            Vec<T> mean = T(0);
            for (int64_t i = lane; i < problem.value_width * QUERY_BLOCK; i += QUERY_BLOCK) {
                mean = fma(load(grad_lanes + i), load(out_lanes + i), mean);
            }
            store(means + lane, mean);
        }
    }

    void add_tile(const Tile& tile) {
        const auto [queries, keys] = tile;
        const int64_t lanes = this->lanes_of(queries);
        const T scale = problem.scale;
        this->score(tile, query_lanes, weights);
        this->multiply(keys.count, lanes, problem.value_width, this->value.from(keys.first, 0),
                       lanes_at<const T>(grad_lanes + tile.lane()), lanes_at(slopes), T(1), false);
        for (int64_t lane = 0; lane < queries.count; lane += LANES<T>) through_softmax(tile, lane);
        if (share.wanted & OF_QUERIES) {
            this->multiply(problem.width, lanes, keys.count, this->key.from(keys.first, 0).transposed(),
                           lanes_at<const T>(slopes), lanes_at(query_sums + tile.lane()), scale,
                           keys.first > 0);
        }
        if (share.wanted & OF_KEYS_AND_VALUES) {
            const bool seen_before = queries.first > (problem.is_causal ? keys.first : 0);
            this->multiply(keys.count, problem.width, queries.count, lanes_at<const T>(slopes),
                           this->query.from(queries.first, 0), grad_key.from(keys.first, 0), scale,
                           seen_before);
            this->multiply(keys.count, problem.value_width, queries.count, lanes_at<const T>(weights),
                           grad.from(queries.first, 0), grad_value.from(keys.first, 0), T(1), seen_before);
        }
    }

    // Turns scores into weights, and the weights' gradients into those of the scores.
    CTENSOR_HOT_LOOP void through_softmax(const Tile& tile, int64_t lane) {
        const int64_t place = tile.lane() + lane, end = tile.keys.count * QUERY_BLOCK;
        const Vec<T> peak = load(peaks + place), factor = load(factors + place), mean = load(means + place);
        T *const weight_column = weights + lane, *const slope_column = slopes + lane;
        for (int64_t i = 0; i < end; i += QUERY_BLOCK) {
            const Vec<T> weight = decay<T>(load(weight_column + i) - peak) * factor;
            store(weight_column + i, weight);
            store(slope_column + i, weight * (load(slope_column + i) - mean));
        }
    }

    void clear_unseen_keys() {
        const int64_t end = std::min(share.keys.end(), problem.keys);
        for (int64_t row = std::max(share.keys.first, problem.queries); row < end; row++) {
            for (int64_t i = 0; i < problem.width; i++) *grad_key.at(row, i) = 0;
            for (int64_t i = 0; i < problem.value_width; i++) *grad_value.at(row, i) = 0;
        }
    }

    const Share share;
    const Matrix<T> grad_query, grad_key, grad_value;
    const Matrix<const T> grad, out, statistics;
    T *peaks, *factors, *means, *weights, *slopes, *query_lanes, *query_sums, *grad_lanes, *out_lanes;
};

// Operands: the gradients of the query, key and value, the gradient of `out`, and then the operands of
// "attention". Params: the same as there.
template <class T>
struct AttentionBackward {
    static Status run(Call& call) {
        const Problem problem(call);
        const Range all_blocks{0, problem.query_blocks()}, all_keys{0, problem.keys};
        std::atomic<bool> succeeded{true};
        auto find = [&](const Share& share) {
            T* memory = scratch<T>(0, Backward<T>::memory_needed(problem));
            if (!memory) return succeeded.store(false);
            Backward<T> backward(problem, call.operands, share, memory);
            backward.run();
            if (!backward.succeeded) succeeded = false;
        };
        const int64_t pieces = all_blocks.count + ceil_div(problem.keys, KEY_BLOCK);
        if (pieces <= 2 || 2 * problem.heads > runtime->thread_count()) {
            parallel_for(problem.heads, problem.grain(problem.queries), [&](int64_t begin, int64_t end) {
                for (int64_t head = begin; head < end; head++) find({head, all_blocks, all_keys, OF_ALL});
            });
        } else {
            // With too few heads to go round, each tile is visited once for its queries and once for its
            // keys. Every sum still adds the same terms in the same order.
            parallel_tasks(problem.heads * pieces, [&](int64_t i) {
                const int64_t head = i / pieces, key_block = i % pieces - all_blocks.count;
                if (key_block < 0) find({head, {i % pieces, 1}, all_keys, OF_QUERIES});
                else find({head, all_blocks, {key_block * KEY_BLOCK, KEY_BLOCK}, OF_KEYS_AND_VALUES});
            });
        }
        return succeeded ? OK : OUT_OF_MEMORY;
    }
};

const Family family([](Table& table) { add_floats<AttentionBackward>(table, "attention_backward"); });

}  // namespace
}  // namespace ctensor::attention
