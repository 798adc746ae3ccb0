// A random permutation: each index draws a key and a bucket, and they are sorted by bucket, then by key.
//
// The buckets are small, so an index finds its place by counting those in its bucket that come before it.
// The order in which threads arrive at a bucket does not show in the result.
#include "philox.cuh"

namespace ctensor::permutation {

constexpr int SHORT = 1024;  // the most indices that are sorted as one bucket, in shared memory
constexpr int SCAN_THREADS = 1024;

using Counter = unsigned long long;

struct alignas(16) Entry {
    uint64_t key;
    int64_t index;
};

inline int64_t place_among(const Entry* entries, int count, Entry entry) {
    int earlier = 0;
    for (int i = 0; i < count; i++) {
        const Entry other = entries[i];
        earlier += other.key < entry.key || (other.key == entry.key && other.index < entry.index);
    }
    return earlier;
}

__global__ void sort_short(int64_t* out, int64_t count, RandomStreams streams) {
    __shared__ Entry entries[SHORT];
    for (int i = threadIdx.x; i < count; i += blockDim.x) entries[i] = {streams[i].next64(), i};
    __syncthreads();
    const int64_t index = thread_in_grid();
    if (index < count) out[place_among(entries, int(count), entries[index])] = index;
}

struct Draw {
    Entry entry;
    int64_t bucket;
};

// The five kernels below run in turn.
struct Buckets {
    Entry* entries;
    Counter* counters;  // a bucket's size, then where it starts in `entries`, and at last where it ends
    int64_t entry_count, bucket_count;
    RandomStreams streams;

    // Drawing again is cheaper than storing.
    Draw draw(int64_t index) const {
        RandomStream stream = streams[index];
        const uint64_t key = stream.next64();
        return {{key, index}, int64_t(stream.below(bucket_count))};
    }
};

__global__ void clear(Buckets buckets) {
    if (thread_in_grid() < buckets.bucket_count) buckets.counters[thread_in_grid()] = 0;
}

__global__ void count_sizes(Buckets buckets) {
    if (thread_in_grid() >= buckets.entry_count) return;
    atomicAdd(&buckets.counters[buckets.draw(thread_in_grid()).bucket], Counter(1));
}

// One block, in which each thread takes a run of buckets.
__global__ void __launch_bounds__(SCAN_THREADS) find_starts(Buckets buckets) {
    __shared__ Counter totals[SCAN_THREADS];
    const int64_t run = (buckets.bucket_count + blockDim.x - 1) / blockDim.x, first = threadIdx.x * run;
    const int64_t end = first + run < buckets.bucket_count ? first + run : buckets.bucket_count;
    Counter total = 0, start = 0;
    for (int64_t i = first; i < end; i++) total += buckets.counters[i];
    totals[threadIdx.x] = total;
    __syncthreads();
    for (unsigned i = 0; i < threadIdx.x; i++) start += totals[i];
    for (int64_t i = first; i < end; i++) {
        const Counter size = buckets.counters[i];
        buckets.counters[i] = start;
        start += size;
    }
}

__global__ void deal(Buckets buckets) {
    if (thread_in_grid() >= buckets.entry_count) return;
    const Draw draw = buckets.draw(thread_in_grid());
    buckets.entries[atomicAdd(&buckets.counters[draw.bucket], Counter(1))] = draw.entry;
}

__global__ void sort_buckets(Buckets buckets, int64_t* out) {
    if (thread_in_grid() >= buckets.entry_count) return;
    const auto [entry, bucket] = buckets.draw(buckets.entries[thread_in_grid()].index);
    const Counter start = bucket ? buckets.counters[bucket - 1] : 0, end = buckets.counters[bucket];
    out[start + place_among(buckets.entries + start, int(end - start), entry)] = entry.index;
}

}  // namespace ctensor::permutation
