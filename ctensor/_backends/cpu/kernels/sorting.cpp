// Putting lines in order. Elements become unsigned keys first, so only a key's width matters after that.
//
// Operands [positions, x], contiguous, with the lines along the last dim. Params [descending, wanted]: each
// kernel finds the `wanted` first positions in the order, or only the last of those.
#include <atomic>
#include <cstdlib>
#include <memory>
#include <utility>

#include "../../formulas_order.hpp"
#include "parallel.hpp"
#include "simd.hpp"
#include "table.hpp"

namespace ctensor {
namespace {

using order::Entry;

constexpr int64_t PIECE_ELEMENTS = 8 << 10;
constexpr int64_t SHORT = 64;  // a multiple of the lanes of any vector

template <class T, class Word>
struct Keys {
    const T* line;
    Word flip;

    Word operator[](int64_t i) const { return order::key_of(line[i]) ^ flip; }

    void list(Entry<Word>* entries, int64_t count) const {
        for (int64_t i = 0; i < count; i++) entries[i] = {(*this)[i], Word(i)};
    }
};

// An element's place is the number that come before it. Counting them takes no branches.
template <class Word>
void sort_by_counting(int64_t* out, const Word (&keys)[SHORT], int64_t length) {
    Word places[SHORT];
    for (int64_t i = 0; i < SHORT; i++) places[i] = Word(i);
    for (int64_t i = 0; i < length; i += LANES<Word>) {
        const Vec<Word> own = load(keys + i), positions = load(places + i);
        Vec<Word> earlier(0);
        for (int64_t j = 0; j < length; j++) {
            const Vec<Word> other(keys[j]), position((Word(j)));
            earlier = xsimd::incr_if(earlier, (other < own) | ((other == own) & (position < positions)));
        }
        store(places + i, earlier);
    }
    for (int64_t i = 0; i < length; i++) out[places[i]] = i;
}

template <class Word>
std::pair<Word, Word> least_and_range(const Entry<Word>* entries, int64_t length) {
    Word least = ~Word(0), most = 0;
    for (int64_t i = 0; i < length; i++) {
        least = std::min(least, entries[i].key);
        most = std::max(most, entries[i].key);
    }
    return {least, most - least};
}

// A radix sort from the lowest byte up, of as many bytes as the keys' range needs.
template <class Word>
[[gnu::noinline]] void sort_by_bytes(int64_t* out, Entry<Word>* entries, Entry<Word>* spare, int64_t length) {
    auto [least, range] = least_and_range(entries, length);
    for (int shift = 0;; range >>= 8, shift += 8) {
        auto byte_of = [least = least, shift](Entry<Word> entry) {
            return uint8_t((entry.key - least) >> shift);
        };
        Word starts[256] = {}, total = 0;
        for (int64_t i = 0; i < length; i++) starts[byte_of(entries[i])]++;
        for (Word& start : starts) total += std::exchange(start, total);
        if (range < 256) {
            for (int64_t i = 0; i < length; i++) out[starts[byte_of(entries[i])]++] = entries[i].position;
            return;
        }
        for (int64_t i = 0; i < length; i++) spare[starts[byte_of(entries[i])]++] = entries[i];
        std::swap(entries, spare);
    }
}

// Stable.
struct WholeLine {
    static int64_t room(int64_t length, int64_t) { return length <= SHORT ? 0 : 2 * length; }

    template <class T, class Word>
    static void run(int64_t* out, Keys<T, Word> keys, Entry<Word>* entries, int64_t length, int64_t) {
        if (length <= SHORT) {
            Word few[SHORT] = {};
            for (int64_t i = 0; i < length; i++) few[i] = keys[i];
            return sort_by_counting(out, few, length);
        }
        keys.list(entries, length);
        sort_by_bytes(out, entries, entries + length, length);
    }
};

struct ByKey {
    template <class Word>
    bool operator()(Entry<Word> a, Entry<Word> b) const { return a.key < b.key; }
};

template <class Word>
[[gnu::noinline]] void replace_largest(Entry<Word>* heap, int64_t count, Entry<Word> entry) {
    int64_t hole = 0;
    for (int64_t child = 1; child < count; hole = child, child = 2 * hole + 1) {
        child += child + 1 < count && heap[child + 1].key >= heap[child].key;
        if (heap[child].key < entry.key) break;
        heap[hole] = heap[child];
    }
    heap[hole] = entry;
}

// The first `count` positions of the sorted line. Ties fall in no promised order.
struct FirstFew {
    static constexpr int64_t BLOCK = 32;

    static bool uses_heap(int64_t length, int64_t count) { return count <= length / 64; }
    static int64_t room(int64_t length, int64_t count) { return uses_heap(length, count) ? count : length; }

    template <class T, class Word>
    static void run(int64_t* out, Keys<T, Word> keys, Entry<Word>* entries, int64_t length, int64_t count) {
        keys.list(entries, room(length, count));
        if (uses_heap(length, count)) {
            std::make_heap(entries, entries + count, ByKey());
            keep_smallest(keys, entries, length, count);
            std::sort_heap(entries, entries + count, ByKey());
        } else {
            std::nth_element(entries, entries + count - 1, entries + length, ByKey());
            std::sort(entries, entries + count - 1, ByKey());
        }
        for (int64_t i = 0; i < count; i++) out[i] = entries[i].position;
    }

    template <class T, class Word>
    static void keep_smallest(Keys<T, Word> keys, Entry<Word>* heap, int64_t length, int64_t count) {
        for (int64_t first = count; first < length; first += BLOCK) {
            // Most blocks have nothing for the heap, which a vector loop finds out.
            const int64_t end = std::min(length, first + BLOCK);
            Word smaller = 0;
            for (int64_t i = first; i < end; i++) smaller += keys[i] < heap[0].key;
            for (int64_t i = first; smaller && i < end; i++) {
                if (keys[i] < heap[0].key) replace_largest(heap, count, {keys[i], Word(i)});
            }
        }
    }
};

// The position that a stable sort would put in place number `wanted`, counting from 1.
struct OneRank {
    static int64_t room(int64_t length, int64_t) { return length; }

    // Each round keeps the entries whose highest byte that varies is the wanted entry's.
    template <class T, class Word>
    static void run(int64_t* out, Keys<T, Word> keys, Entry<Word>* entries, int64_t length, int64_t wanted) {
        keys.list(entries, length);
        while (length > SHORT) {
            const auto [least, range] = least_and_range(entries, length);
            if (range == 0) return void(*out = entries[wanted - 1].position);
            const int shift = std::max(64 - __builtin_clzll(range) - 8, 0);
            int64_t counts[256] = {}, kept = 0;
            for (int64_t i = 0; i < length; i++) counts[(entries[i].key - least) >> shift]++;
            Word byte = 0;
            while (counts[byte] < wanted) wanted -= counts[byte++];
            for (int64_t i = 0; i < length; i++) {
                const Entry<Word> entry = entries[kept] = entries[i];
                kept += (entry.key - least) >> shift == byte;
            }
            length = kept;
        }
        Word few[SHORT] = {};
        int64_t order[SHORT];
        for (int64_t i = 0; i < length; i++) few[i] = entries[i].key;
        sort_by_counting(order, few, length);
        *out = entries[order[wanted - 1]].position;
    }
};

template <class Method, class T>
struct EachLine {
    static Status run(Call& call) {
        const Operand& x = call.operands[1];
        const int64_t length = x.sizes[x.ndim - 1];
        if (sizeof(T) == 8 || length > UINT32_MAX) return run_with<uint64_t>(call, length);
        return run_with<decltype(order::key_of(T()))>(call, length);
    }

    template <class Word>
    static Status run_with(const Call& call, int64_t length) {
        const Operand &out = call.operands[0], &x = call.operands[1];
        const int64_t count = out.sizes[out.ndim - 1], room = Method::room(length, count);
        const int64_t wanted = call.params[1].integer;
        const Word flip = call.params[0].integer ? ~Word(0) : 0;
        std::atomic<bool> failed{false};
        parallel_for(out.numel / count, ceil_div(PIECE_ELEMENTS, length), [&](int64_t line, int64_t end) {
            // Not scratch memory, which would stay as large as the longest line ever sorted.
            // Not `new`, which throws inside: a worker's first exception itself needs memory.
            const std::unique_ptr<Entry<Word>, void (*)(void*)> entries(
                static_cast<Entry<Word>*>(std::malloc(std::max<int64_t>(room, 1) * sizeof(Entry<Word>))),
                std::free);
            if (!entries) failed = true;
            for (; entries && line < end; line++) {
                const Keys<T, Word> keys{x.as<T>() + line * length, flip};
                Method::run(out.as<int64_t>() + line * count, keys, entries.get(), length, wanted);
            }
        });
        return failed ? OUT_OF_MEMORY : OK;
    }
};

template <class T> using ArgSort = EachLine<WholeLine, T>;
template <class T> using TopPositions = EachLine<FirstFew, T>;
template <class T> using RankedPosition = EachLine<OneRank, T>;

// The caller widens the narrower dtypes to these.
const Family family([](Table& table) {
    add_for<ArgSort, int32_t, int64_t, float, double>(table, "argsort");
    add_for<TopPositions, int32_t, int64_t, float, double>(table, "top_positions");
    add_for<RankedPosition, int32_t, int64_t, float, double>(table, "ranked_position");
});

}  // namespace
}  // namespace ctensor
