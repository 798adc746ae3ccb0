// Max and average pooling, and their gradients: see kernels/pooling.cpp.
//
// A thread writes one position of several planes, which share its arithmetic on indices and keep several
// loads in flight. A gradient gathers from the windows that cover its element, so nothing is atomic.
#include "formulas_pooling.hpp"
#include "layout.cuh"

namespace ctensor::pooling {

constexpr int PLANES = 4;
constexpr int THREADS = 256;

template <class Index> using Unsigned = Either<sizeof(Index) == 4, uint32_t, uint64_t>;

// The shape of the operand that is written, and how many threads that takes.
template <class Index>
struct Written {
    int64_t threads, planes;
    Divisor<Unsigned<Index>> width, height, depth;
};

template <class Index>
struct Position {
    Index x, y, z, first_plane, last_plane;

    explicit Position(const Written<Index>& written) : last_plane(written.planes - 1) {
        Index rest = thread_in_grid();
        auto take = [&](Divisor<Unsigned<Index>> size) {
            Index whole = rest;
            rest = size.quotient(whole);
            return whole - rest * Index(size.value);
        };
        x = take(written.width);
        y = take(written.height);
        z = take(written.depth);
        first_plane = rest * PLANES;
    }

    // Planes beyond the last stand for it, so that no load needs a branch.
    Index plane(int i) const { return first_plane + i < last_plane ? first_plane + i : last_plane; }

    template <class T, class ValueOf>
    void write(T* to, const Written<Index>& written, ValueOf value_of) const {
        Index depth = written.depth.value, height = written.height.value, width = written.width.value;
#pragma unroll
        for (int i = 0; i < PLANES; i++) {
            if (first_plane + i > last_plane) return;
            to[(((first_plane + i) * depth + z) * height + y) * width + x] = T(value_of(i));
        }
    }
};

template <class Index>
Window<Index> window_at(const Axes& axes, Index z, Index y, Index x) {
    return {axes.depth.span(z), axes.height.span(y), axes.width.span(x)};
}

template <class T, class Index>
__global__ void __launch_bounds__(THREADS) maximum(
    T* __restrict__ out, int64_t* __restrict__ indices, const T* __restrict__ input, Axes axes,
    Written<Index> written) {
    if (thread_in_grid() >= written.threads) return;
    const Position<Index> at(written);
    const Window<Index> window = window_at(axes, at.z, at.y, at.x);
    Wide<T> best[PLANES];
    Index places[PLANES], image = axes.image();
#pragma unroll
    for (int i = 0; i < PLANES; i++) best[i] = -infinity<Wide<T>>(), places[i] = axes.first_of(window);
    axes.each(window, [&](Index offset) {
#pragma unroll
        for (int i = 0; i < PLANES; i++) {
            Wide<T> element = widen(input[at.plane(i) * image + offset]);
            if (element > best[i] || element != element) best[i] = element, places[i] = offset;
        }
    });
    at.write(out, written, [&](int i) { return best[i]; });
    if (indices) at.write(indices, written, [&](int i) { return places[i]; });
}

template <class T, class Index>
__global__ void __launch_bounds__(THREADS) average(
    T* __restrict__ out, const T* __restrict__ input, Axes axes, Averaging averaging,
    Written<Index> written) {
    if (thread_in_grid() >= written.threads) return;
    const Position<Index> at(written);
    const Window<Index> window = window_at(axes, at.z, at.y, at.x);
    Wide<T> sums[PLANES] = {}, divisor = averaging.divisor<Wide<T>>(window);
    Index image = axes.image();
    axes.each(window, [&](Index offset) {
#pragma unroll
        for (int i = 0; i < PLANES; i++) sums[i] += widen(input[at.plane(i) * image + offset]);
    });
    at.write(out, written, [&](int i) { return sums[i] / divisor; });
}

// The windows from (position * scale + least) / step to (position * scale + most) / step span a position.
template <class Index>
struct Cover {
    int64_t scale, least, most;
    Divisor<Unsigned<Index>> step;

    Index begin(Index position) const {
        Index scaled = position * Index(scale) + Index(least);
        return scaled < 0 ? 0 : step.quotient(scaled);
    }

    Index end(Index position, Index count) const {
        Index last = step.quotient(position * Index(scale) + Index(most));
        return last < count ? last + 1 : count;
    }
};

template <class Index>
struct Covers {
    Cover<Index> depth, height, width;

    // Calls visit(z, y, x, offset) for each window that spans a position.
    template <class Visit>
    void each(const Axes& axes, const Position<Index>& at, Visit visit) const {
        Index rows = axes.height.count, columns = axes.width.count;
        Index back = depth.end(at.z, axes.depth.count);
        Index top = height.begin(at.y), bottom = height.end(at.y, rows);
        Index left = width.begin(at.x), right = width.end(at.x, columns);
        for (Index z = depth.begin(at.z); z < back; z++) {
            for (Index y = top; y < bottom; y++) {
                for (Index x = left; x < right; x++) visit(z, y, x, (z * rows + y) * columns + x);
            }
        }
    }
};

template <class T, class Index>
__global__ void __launch_bounds__(THREADS) maximum_backward(
    T* __restrict__ grad_input, const T* __restrict__ grad, const int64_t* __restrict__ indices, Axes axes,
    Covers<Index> covers, Written<Index> written) {
    if (thread_in_grid() >= written.threads) return;
    const Position<Index> at(written);
    Wide<T> sums[PLANES] = {};
    Index own = axes.offset(at.z, at.y, at.x), windows = axes.windows();
    covers.each(axes, at, [&](Index, Index, Index, Index offset) {
#pragma unroll
        for (int i = 0; i < PLANES; i++) {
            Index window = at.plane(i) * windows + offset;
            Wide<T> share = widen(grad[window]);
            sums[i] += indices[window] == own ? share : 0;
        }
    });
    at.write(grad_input, written, [&](int i) { return sums[i]; });
}

template <class T, class Index>
__global__ void __launch_bounds__(THREADS) average_backward(
    T* __restrict__ grad_input, const T* __restrict__ grad, Axes axes, Averaging averaging,
    Covers<Index> covers, Written<Index> written) {
    if (thread_in_grid() >= written.threads) return;
    const Position<Index> at(written);
    Wide<T> sums[PLANES] = {};
    Index windows = axes.windows();
    covers.each(axes, at, [&](Index z, Index y, Index x, Index offset) {
        Wide<T> share = 1 / averaging.divisor<Wide<T>>(window_at(axes, z, y, x));
#pragma unroll
        for (int i = 0; i < PLANES; i++) sums[i] += widen(grad[at.plane(i) * windows + offset]) * share;
    });
    at.write(grad_input, written, [&](int i) { return sums[i]; });
}

}  // namespace ctensor::pooling
