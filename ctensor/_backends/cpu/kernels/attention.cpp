// Attention with an online softmax: a block of queries meets the keys a tile at a time, and its sums are
// rescaled whenever a higher score turns up. So no more than one tile of scores exists at once.
#include "attention.hpp"

#include <atomic>

#include "reduce_lanes.hpp"

namespace ctensor::attention {
namespace {

template <class T>
class Forward : public Head<T> {
  public:
    static int64_t memory_needed(const Problem& problem) {
        return (2 + KEY_BLOCK + problem.width + problem.value_width) * QUERY_BLOCK;
    }

    Forward(const Problem& problem, int64_t head, T* memory)
        : Head<T>(problem, head), peaks(memory), totals(peaks + QUERY_BLOCK), scores(totals + QUERY_BLOCK),
          query_lanes(scores + KEY_BLOCK * QUERY_BLOCK), sums(query_lanes + problem.width * QUERY_BLOCK) {}

    void attend(Range block, Matrix<T> out, Matrix<T> statistics) {
        rows_to_lanes(this->query, block, problem.width, query_lanes);
        // A finite peak spares a query that has seen only -inf from subtracting -inf from it.
        std::fill_n(peaks, QUERY_BLOCK, std::numeric_limits<T>::lowest());
        std::fill_n(totals, QUERY_BLOCK, T(0));
        problem.each_tile(block, {0, problem.keys}, [&](const Tile& tile) {
            this->score(tile, query_lanes, scores);
            for (int64_t lane = 0; lane < tile.queries.count; lane += LANES<T>) weigh(tile, lane);
            this->multiply(problem.value_width, this->lanes_of(tile.queries), tile.keys.count,
                           this->value.from(tile.keys.first, 0).transposed(), lanes_at<const T>(scores),
                           lanes_at(sums + tile.lane()), T(1), tile.keys.first > 0);
        });
        for (int64_t lane = 0; lane < block.count; lane += LANES<T>) {
            const Vec<T> total = load(totals + lane);
            store(totals + lane, select(total == T(0), Vec<T>(0), T(1) / total));
            rescale(lane, load(totals + lane));
        }
        lanes_to_rows(sums, block, problem.value_width, out);
        lanes_to_rows(peaks, block, 2, statistics);
    }

  private:
    using Head<T>::problem;

    // Turns one vector's width of the scores into weights that are relative to the highest score so far.
    CTENSOR_HOT_LOOP void weigh(const Tile& tile, int64_t lane) {
        T* const column = scores + lane;
        const int64_t place = tile.lane() + lane, count = tile.keys.count;
        const Vec<T> old_peak = load(peaks + place);
        const Vec<T> peak = fold_terms(
            old_peak, count, [](Vec<T> a, Vec<T> b) { return xsimd::max(a, b); },
            [=](int64_t row) { return load(column + row * QUERY_BLOCK); });
        Vec<T> total = T(0);
        for (int64_t row = 0; row < count; row++) {
            const Vec<T> weight = decay<T>(load(column + row * QUERY_BLOCK) - peak);
            store(column + row * QUERY_BLOCK, weight);
            total += weight;
        }
        if (tile.keys.first > 0) {
            const Vec<T> shrink = decay<T>(old_peak - peak);
            total = fma(load(totals + place), shrink, total);
            rescale(place, shrink);
        }
        store(peaks + place, peak);
        store(totals + place, total);
    }

    void rescale(int64_t lane, Vec<T> factor) {
        T* const end = sums + problem.value_width * QUERY_BLOCK;
        for (T* sum = sums + lane; sum < end; sum += QUERY_BLOCK) store(sum, load(sum) * factor);
    }

    T *const peaks, *const totals, *const scores, *const query_lanes, *const sums;
};

// out = softmax(scale * query @ key.T + mask) @ value, or zeros for a query whose scores are all -inf.
// Operands: out (batch..., L, Ev), statistics (batch..., L, 2), query (batch..., L, E), key (batch..., S, E),
// value (batch..., S, Ev), mask (batch..., L, S) or absent. None is empty. Params: is_causal, scale.
// A query's statistics are its highest score, and the factor that makes exp(score - highest) its weights.
template <class T>
struct Attention {
    static Status run(Call& call) {
        const Problem problem(call);
        const int64_t blocks = problem.query_blocks(), grain = problem.grain(problem.query_block(0).count);
        std::atomic<bool> succeeded{true};
        parallel_for(problem.heads * blocks, grain, [&](int64_t begin, int64_t end) {
            T* memory = scratch<T>(0, Forward<T>::memory_needed(problem));
            if (!memory) succeeded = false;
            for (int64_t i = begin; memory && i < end; i++) {
                // Under a causal mask the last blocks take longest, so they start first.
                const int64_t head = i / blocks, block = blocks - 1 - i % blocks;
                Forward<T> forward(problem, head, memory);
                forward.attend(problem.query_block(block), matrix_of<T>(call.operands[0], head),
                               matrix_of<T>(call.operands[1], head));
                if (!forward.succeeded) succeeded = false;
            }
        });
        return succeeded ? OK : OUT_OF_MEMORY;
    }
};

const Family family([](Table& table) { add_floats<Attention>(table, "attention"); });

}  // namespace
}  // namespace ctensor::attention
