// How threads share out lines: the sets of elements that a reduction or a softmax takes together.
//
// A kernel is written once, against a team that is either Rows or Columns. Either way, threads that are
// neighbours read elements that are neighbours, WIDTH at a time. A member of a team visits its share of the
// team's LINES lines a Stretch at a time, and then the members merge what they found. Blocks that differ in
// blockIdx.y share the same lines, but cannot merge. planners/teams.py chooses the team and the block.
#pragma once

#include "cooperate.cuh"

namespace ctensor {

// How many loads a thread starts before it uses the first.
template <int WIDTH> inline constexpr int PACKS_IN_FLIGHT = WIDTH == 1 ? 8 : 4;

// Up to PACKS packs, which start `step` positions apart. A pack holds one element of each of LINES lines,
// or else WIDTH elements of one. `offset_of(position)` says where in memory a position of a line lies.
template <int PACKS, int WIDTH, int LINES, class Index>
struct Stretch {
    static constexpr int PER_PACK = WIDTH / LINES;
    static constexpr int CAPACITY = PACKS * PER_PACK;
    Index first, step, end;

    template <class T>
    struct Elements {
        Pack<T, WIDTH> packs[PACKS];

        Wide<T> operator()(int line, int i) const {
            return widen(packs[i / PER_PACK].items[line + i % PER_PACK]);
        }
    };

    Index start_of(int pack) const { return first + pack * step; }
    bool has_pack(int pack) const { return pack == 0 || start_of(pack) < end; }

    // How many elements of each line it holds.
    int size() const {
        int packs = 0;
#pragma unroll
        for (int pack = 0; pack < PACKS; pack++) packs += has_pack(pack);
        return packs * PER_PACK;
    }

    template <class T, class OffsetOf>
    Elements<T> read(const T* lines, OffsetOf offset_of) const {
        Elements<T> elements = {};
#pragma unroll
        for (int pack = 0; pack < PACKS; pack++) {
            if (has_pack(pack)) elements.packs[pack] = load<WIDTH>(lines + offset_of(start_of(pack)));
        }
        return elements;
    }

    // Stores value_of(line, i) as element `i` of each line.
    template <class T, class OffsetOf, class ValueOf>
    void write(T* lines, OffsetOf offset_of, ValueOf value_of) const {
#pragma unroll
        for (int pack = 0; pack < PACKS; pack++) {
            if (!has_pack(pack)) return;
            Pack<T, WIDTH> values;
#pragma unroll
            for (int item = 0; item < WIDTH; item++) {
                values.items[item] = T(value_of(item % LINES, pack * PER_PACK + item / LINES));
            }
            store(lines + offset_of(start_of(pack)), values);
        }
    }

    // Merges term(i) over the elements of one line, pairwise.
    template <int BEGIN = 0, int COUNT = CAPACITY, class Term, class Merge>
    auto fold(Term term, Merge merge) const {
        if constexpr (COUNT == 1) {
            return term(BEGIN);
        } else {
            constexpr int HALF = COUNT / 2;
            auto left = fold<BEGIN, HALF>(term, merge);
            if (HALF >= PER_PACK && !has_pack((BEGIN + HALF) / PER_PACK)) return left;
            return merge(left, fold<BEGIN + HALF, HALF>(term, merge));
        }
    }
};

// Visits the packs of positions `begin` to `end` that fall to one of `members`.
template <int WIDTH, int LINES, class Index, class Visit>
void visit_share(Index begin, Index end, Index member, Index members, Visit visit) {
    constexpr int PACKS = PACKS_IN_FLIGHT<WIDTH>, PER_PACK = WIDTH / LINES;
    Index step = members * PER_PACK;
    for (Index first = begin + member * PER_PACK; first < end; first += PACKS * step) {
        visit(Stretch<PACKS, WIDTH, LINES, Index>{first, step, end});
    }
}

// For lines that run along memory. A team is the threads with one threadIdx.y, and has one line.
template <int WIDTH>
struct Rows {
    static constexpr int LINES = 1;
    static constexpr int MAX_THREADS = 1024;

    static int64_t first_line() { return int64_t(blockIdx.x) * blockDim.y + threadIdx.y; }
    static bool is_leader() { return threadIdx.x == 0; }

    // The elements before the first aligned pack, and those after the last whole one, go singly.
    template <class T, class Index, class Visit>
    static void each(const T* line, Index length, Visit visit) {
        Index member = blockIdx.y * blockDim.x + threadIdx.x, members = gridDim.y * blockDim.x;
        Index head = (0 - reinterpret_cast<uint64_t>(line) / sizeof(T)) % WIDTH;
        Index packed = length < head ? 0 : (length - head) / WIDTH * WIDTH;
        visit_share<WIDTH, LINES>(head, head + packed, member, members, visit);
        if constexpr (WIDTH > 1) {
            for (Index i = member; i < length - packed; i += members) {
                visit(Stretch<1, 1, LINES, Index>{i < head ? i : i + packed, 0, length});
            }
        }
    }

    template <class State, class Merge>
    static State merge(State state, Merge merge) { return merge_along_x(state, merge); }
};

// For lines that lie side by side. A team is the threads with one threadIdx.x, and has WIDTH lines.
template <int WIDTH>
struct Columns {
    static constexpr int LINES = WIDTH;
    static constexpr int MAX_THREADS = 512;

    static int64_t first_line() { return thread_in_grid() * WIDTH; }
    static bool is_leader() { return threadIdx.y == 0; }

    template <class T, class Index, class Visit>
    static void each(const T*, Index length, Visit visit) {
        Index member = blockIdx.y * blockDim.y + threadIdx.y, members = gridDim.y * blockDim.y;
        visit_share<WIDTH, LINES>(Index(0), length, member, members, visit);
    }

    template <class State, class Merge>
    static State merge(State state, Merge merge) { return merge_along_y<MAX_THREADS>(state, merge); }
};

}  // namespace ctensor
