// Layer norm and RMS norm, and their gradients: see kernels/layer_norm.cpp. P is the type of the parameters.
//
// A team passes over its row twice, the second time from the cache. Every row starts with an aligned pack.
#include "norms.cuh"

namespace ctensor::layer_norm {

struct Matrix {
    int64_t rows, length, centred;
};

template <class Index>
struct Stride {
    Index step;

    Index operator()(Index position) const { return position * step; }
};

// A weight or a bias along a stretch of a row.
template <class P, class Stretch, class Index>
auto parameter(const P* numbers, Stretch stretch, Stride<Index> along, Wide<P> missing) {
    decltype(stretch.read(numbers, along)) elements = {};
    if (numbers) elements = stretch.read(numbers, along);
    return [=](int i) { return numbers ? elements(0, i) : missing; };
}

template <class T, class P, class Team, class Index>
__global__ void __launch_bounds__(NORM_THREADS) forward(
    T* __restrict__ out, Wide<T>* __restrict__ statistics, const T* __restrict__ input,
    const P* __restrict__ weight, const P* __restrict__ bias, Matrix matrix, double eps) {
    using Real = Wide<T>;
    bool exists = Team::first_line() < matrix.rows;
    Index row = exists ? Team::first_line() : 0, length = exists ? matrix.length : 0;
    const Stride<Index> along{1};
    out += row * length;
    input += row * length;

    Moments<Real> moments = {};
    Team::each(input, length, [&](auto stretch) {
        auto elements = stretch.read(input, along);
        auto element = [&](int i) { return elements(0, i); };
        moments = moments + (matrix.centred ? Moments<Real>::of(stretch, element)
                                            : Moments<Real>::about(0, stretch, element));
    });
    moments = Team::merge(moments, Plus());
    Real mean = moments.mean, scale = 1 / sqrt(moments.squares / moments.count + Real(eps));
    if (exists && Team::is_leader()) {
        statistics[row] = mean;
        statistics[matrix.rows + row] = scale;
    }

    Team::each(input, length, [&](auto stretch) {
        auto elements = stretch.read(input, along);
        auto weights = parameter(weight, stretch, along, 1), biases = parameter(bias, stretch, along, 0);
        stretch.write(out, along, [&](int, int i) {
            return fma((elements(0, i) - mean) * scale, weights(i), biases(i));
        });
    });
}

template <class T, class P, class Team, class Index>
__global__ void __launch_bounds__(NORM_THREADS) backward(
    T* __restrict__ grad_input, const T* __restrict__ grad, const T* __restrict__ input,
    const Wide<T>* __restrict__ statistics, const P* __restrict__ weight, Matrix matrix) {
    using Real = Wide<T>;
    bool exists = Team::first_line() < matrix.rows;
    Index row = exists ? Team::first_line() : 0, length = exists ? matrix.length : 0;
    const Stride<Index> along{1};
    grad_input += row * length;
    grad += row * length;
    input += row * length;
    Real mean = statistics[row], scale = statistics[matrix.rows + row];

    // Calls visit(stretch, weighted gradient, standardised input).
    auto each = [&](auto visit) {
        Team::each(input, length, [&](auto stretch) {
            auto grads = stretch.read(grad, along), elements = stretch.read(input, along);
            auto weights = parameter(weight, stretch, along, 1);
            visit(stretch, [&](int i) { return grads(0, i) * weights(i); },
                  [&](int i) { return (elements(0, i) - mean) * scale; });
        });
    };
    Sums<Real> sums = {};
    each([&](auto stretch, auto weighted, auto standard) {
        auto term = [&](int i) { return Sums<Real>{weighted(i) * standard(i), weighted(i)}; };
        sums = sums + stretch.fold(term, Plus());
    });
    sums = Team::merge(sums, Plus());
    Real slope = sums.dot / matrix.length, offset = matrix.centred ? sums.sum / matrix.length : 0;
    each([&](auto stretch, auto weighted, auto standard) {
        stretch.write(grad_input, along, [&](int, int i) {
            return (weighted(i) - fma(standard(i), slope, offset)) * scale;
        });
    });
}

// The gradients of the weight and the bias. If blocks share a column, each leaves its part in `shares`.
template <class T, class Team, class Index>
__global__ void __launch_bounds__(NORM_THREADS) column_sums(
    Wide<T>* by_weight, Wide<T>* by_bias, Sums<Wide<T>>* shares, const T* __restrict__ grad,
    const T* __restrict__ input, const Wide<T>* __restrict__ statistics, Matrix matrix) {
    using Real = Wide<T>;
    bool exists = Team::first_line() < matrix.length;
    Index first = exists ? Team::first_line() : 0, rows = exists ? matrix.rows : 0;
    const Stride<Index> down{Index(matrix.length)};

    Sums<Real> sums[Team::LINES] = {};
    Team::each(input, rows, [&](auto stretch) {
        auto grads = stretch.read(grad + first, down), elements = stretch.read(input + first, down);
#pragma unroll
        for (int i = 0; i < stretch.CAPACITY; i++) {
            if (!stretch.has_pack(i)) break;
            Real mean = statistics[stretch.start_of(i)], scale = statistics[rows + stretch.start_of(i)];
#pragma unroll
            for (int line = 0; line < Team::LINES; line++) {
                Real standard = (elements(line, i) - mean) * scale;
                sums[line] = sums[line] + Sums<Real>{grads(line, i) * standard, grads(line, i)};
            }
        }
    });
#pragma unroll
    for (int line = 0; line < Team::LINES; line++) {
        Sums<Real> total = Team::merge(sums[line], Plus());
        if (!exists || !Team::is_leader()) continue;
        if (shares) {
            shares[int64_t(first + line) * gridDim.y + blockIdx.y] = total;
        } else {
            by_weight[first + line] = total.dot;
            by_bias[first + line] = total.sum;
        }
    }
}

// A block finishes one column.
template <class Real>
__global__ void finish_columns(Real* by_weight, Real* by_bias, const Sums<Real>* shares, int64_t count) {
    Sums<Real> total = add_shares(shares + blockIdx.x * count, count);
    if (threadIdx.x != 0) return;
    by_weight[blockIdx.x] = total.dot;
    by_bias[blockIdx.x] = total.sum;
}

}  // namespace ctensor::layer_norm
