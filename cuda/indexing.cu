// Reading and writing the elements that tensors of indices choose. See cpu/kernels/indexing.cpp.
#include "formulas_combine.hpp"
#include "layout.cuh"
#include "unopened.cuh"

namespace ctensor::indexing {

constexpr int THREADS = 256;

// An index, and the dim of the indexed tensor along which it chooses.
struct Axis {
    const int64_t* indices;
    int64_t size, stride;
};

template <int COUNT>
struct Axes {
    int64_t wrap_negative;
    Axis items[COUNT];

    // Adds the displacement that the indices mean to `offset`. If one is bad, it is reported instead.
    bool displace(int64_t& offset, const int64_t (&indices)[COUNT], Fault* fault) const {
#pragma unroll
        for (int k = 0; k < COUNT; k++) {
            int64_t index = indices[k] + (indices[k] < 0 && wrap_negative ? items[k].size : 0);
            if (uint64_t(index) >= uint64_t(items[k].size)) {
                fault->report(INDEX_OUT_OF_RANGE, indices[k], items[k].size);
                return false;
            }
            offset += index * items[k].stride;
        }
        return true;
    }
};

// The word round the element is swapped until no other thread came between.
template <class Combine, class T>
void swap_until_combined(T* target, T value) {
    using Word = Either<sizeof(T) == 8, unsigned long long, unsigned>;
    const uint64_t byte = reinterpret_cast<uint64_t>(target) % sizeof(Word);
    Word* word = reinterpret_cast<Word*>(reinterpret_cast<uint64_t>(target) - byte);
    const Word mask = ~Word(0) >> 8 * (sizeof(Word) - sizeof(T)) << 8 * byte;
    Word found = *static_cast<volatile Word*>(word), expected;
    do {
        expected = found;
        const T combined = Combine::of(same_bits<T>(expected >> 8 * byte), value);
        Word bits = 0;
        std::memcpy(&bits, &combined, sizeof combined);
        const Word wanted = (expected & ~mask) | bits << 8 * byte;
        if (wanted != expected) found = atomicCAS(word, expected, wanted);
    } while (found != expected);
}

template <class Combine, class T>
void combine_atomically(T* target, T value) {
    constexpr bool ADDS = IS_SAME<Combine, combine::Sum>;
    if constexpr (ADDS && IS_SAME<T, int64_t>) {
        atomicAdd(reinterpret_cast<unsigned long long*>(target), (unsigned long long)value);
    } else if constexpr (ADDS && sizeof(T) >= 4) {
        atomicAdd(target, value);
    } else {
        swap_until_combined<Combine>(target, value);
    }
}

struct Assign {
    template <class T, int COUNT>
    static void write(T* target, Unopened<T, COUNT> pack) { pack.write(target); }
};

struct Gather : Assign {};
struct Scatter : Assign {};

template <class Combine>
struct Accumulate {
    template <class T>
    static void write(T* target, Unopened<T, 1> pack) { combine_atomically<Combine>(target, pack.at(0)); }
};

// The indices displace the source of a Gather and the target of the others. `shape` has the strides of
// the target, the source and each index. A thread moves ROUNDS packs of COUNT elements, step by step so
// that the loads of each step are in flight together. A bad index reads zeros, and writes nothing.
template <class Action, class T, int COUNT, int ROUNDS, int INDICES, class Shape>
__global__ void __launch_bounds__(THREADS)
    transfer(T* to, const T* from, const Axes<INDICES> axes, const Shape shape, int64_t numel, Fault* fault) {
    using Index = typename Shape::Index;
    constexpr bool GATHERS = IS_SAME<Action, Gather>;
    Index first = (Index(blockIdx.x) * THREADS * ROUNDS + threadIdx.x) * COUNT;

    bool is_active[ROUNDS];
    int64_t targets[ROUNDS] = {}, sources[ROUNDS] = {}, indices[ROUNDS][INDICES] = {};
#pragma unroll
    for (int round = 0; round < ROUNDS; round++) {
        Index position = first + round * THREADS * COUNT;
        is_active[round] = position < Index(numel);
        if (!is_active[round]) continue;
        auto at = shape.offsets(position);
        targets[round] = at.of[0];
        sources[round] = at.of[1];
#pragma unroll
        for (int k = 0; k < INDICES; k++) indices[round][k] = axes.items[k].indices[at.of[2 + k]];
    }

    bool is_valid[ROUNDS];
#pragma unroll
    for (int round = 0; round < ROUNDS; round++) {
        int64_t& indexed = GATHERS ? sources[round] : targets[round];
        is_valid[round] = is_active[round] && axes.displace(indexed, indices[round], fault);
    }

    Unopened<T, COUNT> packs[ROUNDS] = {};
#pragma unroll
    for (int round = 0; round < ROUNDS; round++)
        if (is_valid[round]) packs[round].read(from + sources[round]);
#pragma unroll
    for (int round = 0; round < ROUNDS; round++)
        if (GATHERS ? is_active[round] : is_valid[round]) Action::write(to + targets[round], packs[round]);
}

}  // namespace ctensor::indexing
