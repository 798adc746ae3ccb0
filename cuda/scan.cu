// Running sums, products and extremes. See cpu/kernels/scans.cpp.
//
// A team of threads along y scans one span of one line, a tile at a time. Teams for neighbouring columns
// lie along x, so that they share their loads, and teams for different slabs along z. If a line has several
// spans, a first launch finds the total of each, and in the second each starts from those before it.
#include "formulas_scans.hpp"
#include "scaled_scans.cuh"

namespace ctensor::scan {

constexpr int THREADS = 256;
constexpr int ITEMS = 8;  // neighbours in a line that one thread takes

// The operands have the shape [slabs, length, inner].
struct Shape {
    int64_t slabs, length, inner, spans, span_length, reverse;
};

// Returns what the earlier members of the team hold, and sets `total` to what they all do.
template <class State>
State scan_team(State own, State& total) {
    __shared__ State shared[2][THREADS];
    const int member = threadIdx.y, members = blockDim.y, spacing = blockDim.x;
    const int thread = (threadIdx.z * members + member) * spacing + threadIdx.x;
    int side = 0;
    __syncthreads();  // the last call may still be reading
    shared[side][thread] = own;
    __syncthreads();
    for (int distance = 1; distance < members; distance *= 2) {
        if (member >= distance) own = shared[side][thread - distance * spacing].then(own);
        side ^= 1;
        shared[side][thread] = own;
        __syncthreads();
    }
    total = shared[side][thread + (members - 1 - member) * spacing];
    return member ? shared[side][thread - spacing] : State::none();
}

// One thread's `count` elements, `step` apart. Where they make an aligned pack, they move as one.
struct Items {
    int64_t offset, step;
    int count;

    template <class T>
    T* pack_in(T* data) const {
        T* lowest = data + offset - (step < 0 ? ITEMS - 1 : 0);
        const bool is_dense = count == ITEMS && (step == 1 || step == -1);
        return is_dense && uint64_t(lowest) % alignof(Pack<T, ITEMS>) == 0 ? lowest : nullptr;
    }

    template <class T>
    Pack<T, ITEMS> oriented(Pack<T, ITEMS> pack) const {
        Pack<T, ITEMS> result;
#pragma unroll
        for (int i = 0; i < ITEMS; i++)
            result.items[i] = step < 0 ? pack.items[ITEMS - 1 - i] : pack.items[i];
        return result;
    }

    template <class T>
    Pack<T, ITEMS> read(const T* data) const {
        if (const T* pack = pack_in(data)) return oriented(load<ITEMS>(pack));
        Pack<T, ITEMS> values = {};
#pragma unroll
        for (int i = 0; i < ITEMS; i++)
            if (i < count) values.items[i] = data[offset + i * step];
        return values;
    }

    template <class T>
    void write(T* data, Pack<T, ITEMS> values) const {
        if (T* pack = pack_in(data)) return store(pack, oriented(values));
#pragma unroll
        for (int i = 0; i < ITEMS; i++)
            if (i < count) data[offset + i * step] = values.items[i];
    }
};

template <class State>
State join_totals(const State* totals, int64_t count) {
    const int64_t each = (count + blockDim.y - 1) / blockDim.y, first = threadIdx.y * each;
    State own = State::none(), all;
    for (int64_t i = first; totals && i < first + each && i < count; i++) own = own.then(totals[i]);
    scan_team(own, all);
    return all;
}

// With no `out`, it fills in `totals`. The grid's x counts columns, then slabs, and its y counts spans.
template <class State, class T, class Out>
__global__ void __launch_bounds__(THREADS)
    spans(Out* out, State* totals, const T* x, const T* factors, const Shape shape) {
    const unsigned strips = unsigned((shape.inner + blockDim.x - 1) / blockDim.x);
    const int64_t column = int64_t(blockIdx.x % strips) * blockDim.x + threadIdx.x;
    const int64_t slab = int64_t(blockIdx.x / strips) * blockDim.z + threadIdx.z;
    const bool has_line = column < shape.inner && slab < shape.slabs;
    const int64_t step = shape.reverse ? -shape.inner : shape.inner;
    const int64_t start = shape.reverse ? shape.length - 1 : 0;
    const int64_t origin = (slab * shape.length + start) * shape.inner + column;
    const int64_t begin = blockIdx.y * shape.span_length, end = min(begin + shape.span_length, shape.length);
    totals = has_line && totals ? totals + (slab * shape.inner + column) * shape.spans : nullptr;

    State carried = out && blockIdx.y ? join_totals(totals, blockIdx.y) : State::none();
    for (int64_t tile = begin; tile < end; tile += blockDim.y * ITEMS) {
        const int64_t first = tile + threadIdx.y * ITEMS, left = has_line ? end - first : 0;
        const Items items{origin + first * step, step, left > ITEMS ? ITEMS : int(left)};
        const auto values = items.read(x), weights = State::HAS_FACTORS ? items.read(factors) : values;
        State states[ITEMS], own = State::none(), total;
#pragma unroll
        for (int i = 0; i < ITEMS; i++) {
            const State next = State::of(widen(values.items[i]), widen(weights.items[i]), first + i);
            states[i] = own = i < items.count ? own.then(next) : own;
        }
        const State before = carried.then(scan_team(own, total));
        carried = carried.then(total);
        if (!out) continue;
        Pack<Out, ITEMS> results;
#pragma unroll
        for (int i = 0; i < ITEMS; i++) results.items[i] = Out(before.then(states[i]).result());
        items.write(out, results);
    }
    if (!out && totals && threadIdx.y == 0) totals[blockIdx.y] = carried;
}

}  // namespace ctensor::scan
