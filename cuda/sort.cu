// A merge sort of each line, which gives positions. See cpu/kernels/sorting.cpp.
//
// Blocks sort tiles in shared memory. If a line has several, further launches merge them in pairs. When only
// the first few positions are wanted, each run keeps only so many. Positions break ties, so it is stable.
#include "common.cuh"
#include "formulas_order.hpp"

namespace ctensor::sort {

using order::Entry;

constexpr int THREADS = 256, ITEMS = 8, TILE = THREADS * ITEMS;

template <class Word>
bool precedes(Entry<Word> a, Entry<Word> b) {
    return (a.key < b.key) | ((a.key == b.key) & (a.position < b.position));
}

// It follows every real entry.
template <class Word>
Entry<Word> padding() { return {~Word(0), ~Word(0)}; }

// The gap after each thread's items puts those of neighbouring threads in different banks.
template <class Word>
struct Tile {
    Entry<Word> slots[TILE + THREADS];

    Entry<Word>& operator[](int i) { return slots[i + unsigned(i) / ITEMS]; }
};

// Two sorted runs in one array: from `first` to `second`, and from there to `end`.
template <class Index>
struct Runs {
    Index first, second, end;

    // How many of the `count` smallest entries are in the first run.
    template <class Entries>
    Index share_of_first(Entries& entries, Index count) const {
        Index low = max(count - (end - second), Index(0)), high = min(count, second - first);
        while (low < high) {
            const Index middle = (low + high) / 2;
            if (precedes(entries[second + count - 1 - middle], entries[first + middle])) high = middle;
            else low = middle + 1;
        }
        return low;
    }
};

// Each thread finds the entries from number `skipped` on of its merged runs, and they replace its own.
template <class Word>
void merge_in_tile(Tile<Word>& tile, Runs<int> runs, int skipped) {
    const int taken = runs.share_of_first(tile, skipped);
    int left = runs.first + taken, right = runs.second + skipped - taken;
    auto entry_at = [&](int i, int end) { return i < end ? tile[i] : padding<Word>(); };
    Entry<Word> merged[ITEMS], a = entry_at(left, runs.second), b = entry_at(right, runs.end);
#pragma unroll
    for (int i = 0; i < ITEMS; i++) {
        const bool from_right = precedes(b, a);
        merged[i] = from_right ? b : a;
        if (from_right) b = entry_at(++right, runs.end);
        else a = entry_at(++left, runs.second);
    }
    __syncthreads();
#pragma unroll
    for (int i = 0; i < ITEMS; i++) tile[threadIdx.x * ITEMS + i] = merged[i];
    __syncthreads();
}

template <class Word>
void sort_own_items(Tile<Word>& tile) {
    Entry<Word> items[ITEMS];
#pragma unroll
    for (int i = 0; i < ITEMS; i++) items[i] = tile[threadIdx.x * ITEMS + i];
#pragma unroll
    for (int round = 0; round < ITEMS; round++) {
#pragma unroll
        for (int i = round % 2; i + 1 < ITEMS; i += 2) {
            const Entry<Word> a = items[i], b = items[i + 1];
            items[i] = precedes(b, a) ? b : a;
            items[i + 1] = precedes(b, a) ? a : b;
        }
    }
#pragma unroll
    for (int i = 0; i < ITEMS; i++) tile[threadIdx.x * ITEMS + i] = items[i];
}

// Each line's `length` entries are in sorted runs of `run`, of which the last may be shorter.
template <class Word>
struct Stage {
    Entry<Word>* entries;
    int64_t* positions;  // the last stage has these in place of entries
    int64_t length, run;

    void write(int64_t line, int64_t run_number, int64_t i, Entry<Word> entry) const {
        const int64_t at = run_number * run + i;
        if (i >= run || at >= length) return;
        if (positions) positions[line * length + at] = entry.position;
        else entries[line * length + at] = entry;
    }
};

// A block takes one of a long line's `tiles`, or several short lines that are each padded to 2^`bits`.
template <class T, class Word>
__global__ void __launch_bounds__(THREADS) sort_tiles(const Stage<Word> to, const T* x, int64_t lines,
                                                      int64_t length, int64_t tiles, int64_t bits,
                                                      int64_t descending) {
    __shared__ Tile<Word> tile;
    const int width = 1 << bits;
    const int64_t first_line = int64_t(blockIdx.x / unsigned(tiles)) * (TILE >> bits);
    const int64_t number = blockIdx.x % unsigned(tiles);
#pragma unroll
    for (int round = 0; round < ITEMS; round++) {
        const int i = round * THREADS + threadIdx.x;
        const int64_t line = first_line + (i >> bits), position = number * TILE + (i & (width - 1));
        Entry<Word> entry = padding<Word>();
        if (line < lines && position < length) {
            const Word key = order::key_of(widen(x[line * length + position]));
            entry = {descending ? ~key : key, Word(position)};
        }
        tile[i] = entry;
    }
    __syncthreads();
    sort_own_items(tile);
    __syncthreads();
    for (int run = ITEMS; run < width; run *= 2) {
        const int own = threadIdx.x * ITEMS, first = own & -(2 * run);
        merge_in_tile(tile, {first, first + run, first + 2 * run}, own - first);
    }
    for (int i = threadIdx.x; i < TILE; i += THREADS) {
        const int64_t line = first_line + (i >> bits);
        if (line < lines) to.write(line, number, i & (width - 1), tile[i]);
    }
}

// A block makes one of the `tiles` of the run that comes of one of a line's `pairs`.
template <class Word>
__global__ void __launch_bounds__(THREADS)
    merge_pairs(const Stage<Word> to, const Stage<Word> from, int64_t pairs, int64_t tiles) {
    __shared__ Tile<Word> tile;
    __shared__ int64_t shares[2];
    const unsigned merge = blockIdx.x / unsigned(tiles);
    const int64_t line = merge / unsigned(pairs), pair = merge % unsigned(pairs), first = 2 * pair * from.run;
    const int64_t second = min(first + from.run, from.length);
    const Runs<int64_t> runs{first, second, min(second + from.run, from.length)};
    const int64_t begin = int64_t(blockIdx.x % unsigned(tiles)) * TILE;
    const int64_t end = min(begin + TILE, min(runs.end - first, to.run));
    if (begin >= end) return;

    const Entry<Word>* entries = from.entries + line * from.length;
    if (threadIdx.x < 2) shares[threadIdx.x] = runs.share_of_first(entries, threadIdx.x ? end : begin);
    __syncthreads();
    const int count = int(end - begin), of_first = int(shares[1] - shares[0]);
    const int64_t left = first + shares[0], right = second + begin - shares[0] - of_first;
#pragma unroll
    for (int round = 0; round < ITEMS; round++) {
        const int i = round * THREADS + threadIdx.x;
        if (i < count) tile[i] = entries[i + (i < of_first ? left : right)];
    }
    __syncthreads();
    merge_in_tile(tile, {0, of_first, count}, min(int(threadIdx.x) * ITEMS, count));
    for (int i = threadIdx.x; i < count; i += THREADS) to.write(line, pair, begin + i, tile[i]);
}

}  // namespace ctensor::sort
