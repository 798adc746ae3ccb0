// Copies many parts to their places in one launch.
#include "layout.cuh"
#include "unopened.cuh"

namespace ctensor::concatenate {

constexpr int THREADS = 256, ROUNDS = 4;

// `shape` has the strides of the target and then of the source.
template <class Item, class Shape>
struct Part {
    Item* to;
    const Item* from;
    int64_t numel, first_block;
    Shape shape;
};

template <class Item, class Shape, int CAPACITY>
struct Parts {
    int64_t count;
    Part<Item, Shape> items[CAPACITY];
};

// Each part has as many blocks as it needs. A thread moves ROUNDS packs of COUNT elements.
template <class Item, int COUNT, class Shape, int CAPACITY>
__global__ void __launch_bounds__(THREADS) copy(const Parts<Item, Shape, CAPACITY> parts) {
    using Index = typename Shape::Index;
    int found = 0;
#pragma unroll
    for (int step = CAPACITY / 2; step > 0; step /= 2) {
        int next = found + step;
        if (next < parts.count && parts.items[next].first_block <= blockIdx.x) found = next;
    }
    const Part<Item, Shape>& part = parts.items[found];
    Index first = (Index(blockIdx.x - part.first_block) * THREADS * ROUNDS + threadIdx.x) * COUNT;

    Unopened<Item, COUNT> packs[ROUNDS];
    Index targets[ROUNDS];
#pragma unroll
    for (int round = 0; round < ROUNDS; round++) {
        Index position = first + round * THREADS * COUNT;
        if (position >= Index(part.numel)) break;
        auto at = part.shape.offsets(position);
        targets[round] = at.of[0];
        packs[round].read(part.from + at.of[1]);
    }
#pragma unroll
    for (int round = 0; round < ROUNDS; round++) {
        if (first + round * THREADS * COUNT >= Index(part.numel)) break;
        packs[round].write(part.to + targets[round]);
    }
}

}  // namespace ctensor::concatenate
