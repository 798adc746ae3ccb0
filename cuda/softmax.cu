// Softmax, its logarithm and their gradients, along one dim of contiguous operands.
//
// A team passes over its lines twice. It has as many members as will keep the lines in cache in between.
#include "exponentials.cuh"

namespace ctensor::softmax {

// The operands are (count / inner, length, inner).
struct Lines {
    int64_t count, length, inner;
};

// Where the lines of this thread's team lie. A team beyond the last line has a length of 0.
template <class Team, class Index>
struct Place {
    Index start, length, inner;

    explicit Place(Lines lines) : inner(lines.inner) {
        bool exists = Team::first_line() < lines.count;
        Index line = exists ? Team::first_line() : 0;
        length = exists ? lines.length : 0;
        start = inner == 1 ? line * length : line / inner * inner * length + line % inner;
    }

    Index operator()(Index position) const { return position * inner; }
};

template <class T, bool IS_LOG, class Team, class Index>
__global__ void __launch_bounds__(Team::MAX_THREADS)
    forward(T* __restrict__ out, const T* __restrict__ input, Lines lines) {
    const Place<Team, Index> place(lines);
    out += place.start;
    input += place.start;
    Exponentials<Wide<T>> totals[Team::LINES];
    sum_exponentials<Team>(totals, input, place.length, place);

    Wide<T> normalisers[Team::LINES];
#pragma unroll
    for (int line = 0; line < Team::LINES; line++) {
        normalisers[line] = IS_LOG ? log(totals[line].sum) : 1 / totals[line].sum;
    }
    Team::each(input, place.length, [&](auto stretch) {
        auto elements = stretch.read(input, place);
        stretch.write(out, place, [&](int line, int i) {
            // Added together first, a large peak would round the logarithm away.
            Wide<T> shifted = elements(line, i) - totals[line].peak;
            return IS_LOG ? shifted - normalisers[line] : exp(shifted) * normalisers[line];
        });
    });
}

template <class T, bool IS_LOG, class Team, class Index>
__global__ void __launch_bounds__(Team::MAX_THREADS) backward(
    T* __restrict__ grad_input, const T* __restrict__ grad, const T* __restrict__ result, Lines lines) {
    const Place<Team, Index> place(lines);
    grad_input += place.start;
    grad += place.start;
    result += place.start;

    Wide<T> sums[Team::LINES] = {};
    Team::each(grad, place.length, [&](auto stretch) {
        auto grads = stretch.read(grad, place), results = stretch.read(result, place);
#pragma unroll
        for (int line = 0; line < Team::LINES; line++) {
            auto term = [&](int i) { return IS_LOG ? grads(line, i) : grads(line, i) * results(line, i); };
            sums[line] += stretch.fold(term, Plus());
        }
    });
#pragma unroll
    for (int line = 0; line < Team::LINES; line++) sums[line] = Team::merge(sums[line], Plus());

    Team::each(grad, place.length, [&](auto stretch) {
        auto grads = stretch.read(grad, place), results = stretch.read(result, place);
        stretch.write(grad_input, place, [&](int line, int i) {
            if constexpr (IS_LOG) return grads(line, i) - exp(results(line, i)) * sums[line];
            else return results(line, i) * (grads(line, i) - sums[line]);
        });
    });
}

}  // namespace ctensor::softmax
