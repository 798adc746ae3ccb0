// Attention and its gradients, a square of scores at a time. See the CPU's kernels for the contract.
//
// A block owns the rows that it writes, of queries or of keys, and passes along the others. So the backward
// pass works out each square twice, and needs no atomics. No head is wider than COUNT squares.
#include "layout.cuh"
#include "squares.cuh"

namespace ctensor::attention {

using namespace squares;

enum Place {
    OUT, STATISTICS, QUERY, KEY, VALUE, MASK, GRAD_QUERY, GRAD_KEY, GRAD_VALUE, GRAD, MEANS, PLACES
};

// The first head's matrices, and the way to the others'. Those that a kernel does not use are null.
template <int RANK>
struct Problem {
    Matrix<char> first[PLACES];
    Layout<uint64_t, PLACES, RANK> heads;
    int64_t head_count, is_causal;
    double scale;
};

// Consecutive blocks take the same rows of different heads, so that the longest work can start first.
template <class T, int RANK>
struct Head {
    using W = Wide<T>;

    const Problem<RANK>& problem;
    const typename Layout<uint64_t, PLACES, RANK>::Offsets offsets;

    explicit Head(const Problem<RANK>& problem)
        : problem(problem), offsets(problem.heads.offsets(blockIdx.x % unsigned(problem.head_count))) {}

    int64_t rows_from_start() const { return int64_t(blockIdx.x / unsigned(problem.head_count)) * SIDE<W>; }
    int64_t rows_from_end() const {
        return int64_t((gridDim.x - 1 - blockIdx.x) / unsigned(problem.head_count)) * SIDE<W>;
    }

    template <class Element = T>
    Matrix<Element> rows(Place place, int64_t row) const {
        const Matrix<char>& m = problem.first[place];
        Element* data = reinterpret_cast<Element*>(m.data) + offsets.of[place];
        return Matrix<Element>{data, m.rows, m.columns, m.row_stride, m.column_stride}.from(row);
    }

    int64_t keys_seen_by(int64_t query) const {
        const int64_t keys = problem.first[KEY].rows;
        return problem.is_causal && query + SIDE<W> < keys ? query + SIDE<W> : keys;
    }

    // -inf for hidden keys, and beyond the last query or key.
    Patch<W> scores(Multiplier<W>& multiplier, int64_t query, int64_t key) const {
        const Matrix<T> queries = rows(QUERY, query), keys = rows(KEY, key);
        const Matrix<W> mask = rows<W>(MASK, query).from(0, key);
        Patch<W> square = multiplier.times_transposed(queries, keys);
        square.each([&](W& score, int i, int j) {
            const int row = square.row(i), column = square.column(j);
            const bool is_later = problem.is_causal && key == query && column > row;
            score = score * W(problem.scale) + mask.read(row, column);
            if (is_later || row >= queries.rows || column >= keys.rows) score = -infinity<W>();
        });
        return square;
    }

    Patch<W> weights(Multiplier<W>& multiplier, int64_t query, int64_t key) const {
        const Matrix<W> statistics = rows<W>(STATISTICS, query);
        Patch<W> square = scores(multiplier, query, key);
        square.each([&](W& item, int i, int) {
            item = exp(item - statistics.read(square.row(i), 0)) * statistics.read(square.row(i), 1);
        });
        return square;
    }

    // The gradients of the scores.
    Patch<W> slopes(Multiplier<W>& multiplier, int64_t query, int64_t key, const Patch<W>& weights) const {
        const Matrix<W> means = rows<W>(MEANS, query);
        Patch<W> square = multiplier.times_transposed(rows(GRAD, query), rows(VALUE, key));
        square.each([&](W& item, int i, int j) {
            item = weights.items[i][j] * (item - means.read(square.row(i), 0));
        });
        return square;
    }
};

template <class W> inline constexpr W LOWEST = -1.7976931348623157e308;
template <> inline constexpr float LOWEST<float> = -3.40282347e38f;

template <class T, int COUNT, int RANK>
__global__ void __launch_bounds__(THREADS, 2) forward(const Problem<RANK> problem) {
    using W = Wide<T>;
    __shared__ Multiplier<W> multiplier;
    const Head<T, RANK> head(problem);
    const int64_t query = head.rows_from_end();
    Band<W, COUNT> sums;
    W peaks[PATCH<W>], totals[PATCH<W>] = {}, factors[PATCH<W>];
#pragma unroll
    for (W& peak : peaks) peak = LOWEST<W>;

    for (int64_t key = 0; key < head.keys_seen_by(query); key += SIDE<W>) {
        Patch<W> square = head.scores(multiplier, query, key);
#pragma unroll
        for (int i = 0; i < PATCH<W>; i++) {
            W peak = peaks[i];
#pragma unroll
            for (W score : square.items[i]) peak = fmax(peak, score);
            peak = merge_lanes(peak, [](W a, W b) { return fmax(a, b); }, SPAN);
            factors[i] = exp(peaks[i] - peak);
            peaks[i] = peak;
            totals[i] *= factors[i];
        }
        square.each([&](W& item, int i, int) { totals[i] += item = exp(item - peaks[i]); });
        sums.each([&](W& sum, int i, int) { sum *= factors[i]; });
        multiplier.template add_product<false>(sums, square, head.rows(VALUE, key));
    }

    const Matrix<W> statistics = head.template rows<W>(STATISTICS, query);
#pragma unroll
    for (int i = 0; i < PATCH<W>; i++) {
        const W total = merge_lanes(totals[i], Plus(), SPAN);
        factors[i] = total == 0 ? W(0) : 1 / total;
        if (statistics.has(Patch<W>::row(i), threadIdx.x)) {
            statistics.at(Patch<W>::row(i), threadIdx.x) = threadIdx.x == 0 ? peaks[i] : factors[i];
        }
    }
    sums.each([&](W& sum, int i, int) { sum *= factors[i]; });
    sums.write(head.rows(OUT, query), W(1));
}

// It also leaves MEANS for the next kernel: the weighted mean of each query's weights' gradients, which
// comes to grad . out.
template <class T, int COUNT, int RANK>
__global__ void __launch_bounds__(THREADS, 2) query_gradients(const Problem<RANK> problem) {
    using W = Wide<T>;
    __shared__ Multiplier<W> multiplier;
    const Head<T, RANK> head(problem);
    const int64_t query = head.rows_from_end();

    const Matrix<T> grad = head.rows(GRAD, query), out = head.rows(OUT, query);
    for (int row = threadIdx.y; row < SIDE<W>; row += SPAN) {
        W mean = 0;
        for (int i = threadIdx.x; i < out.columns; i += SPAN) mean += grad.read(row, i) * out.read(row, i);
        mean = merge_lanes(mean, Plus(), SPAN);
        if (threadIdx.x == 0 && row < out.rows) head.template rows<W>(MEANS, query).at(row, 0) = mean;
    }
    __syncthreads();

    Band<W, COUNT> sums;
    for (int64_t key = 0; key < head.keys_seen_by(query); key += SIDE<W>) {
        const Patch<W> slopes = head.slopes(multiplier, query, key, head.weights(multiplier, query, key));
        multiplier.template add_product<false>(sums, slopes, head.rows(KEY, key));
    }
    sums.write(head.rows(GRAD_QUERY, query), W(problem.scale));
}

template <class T, int COUNT, int RANK>
__global__ void __launch_bounds__(THREADS) key_and_value_gradients(const Problem<RANK> problem) {
    using W = Wide<T>;
    __shared__ Multiplier<W> multiplier;
    const Head<T, RANK> head(problem);
    const int64_t key = head.rows_from_start();
    Band<W, COUNT> key_sums, value_sums;
    for (int64_t query = problem.is_causal ? key : 0; query < problem.first[QUERY].rows; query += SIDE<W>) {
        const Patch<W> weights = head.weights(multiplier, query, key);
        multiplier.template add_product<true>(value_sums, weights, head.rows(GRAD, query));
        const Patch<W> slopes = head.slopes(multiplier, query, key, weights);
        multiplier.template add_product<true>(key_sums, slopes, head.rows(QUERY, query));
    }
    key_sums.write(head.rows(GRAD_KEY, key), W(problem.scale));
    value_sums.write(head.rows(GRAD_VALUE, key), W(1));
}

}  // namespace ctensor::attention
