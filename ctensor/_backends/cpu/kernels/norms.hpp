// What the norms share: the mean and variance of each line in a group of softmax.hpp, or in a Runs.
#pragma once

#include "softmax_groups.hpp"

namespace ctensor {

// A group of one line, which lies in `count` runs of `run` elements that start `stride` apart.
template <class T>
struct Runs {
    static constexpr int64_t BLOCK = Rows<T>::BLOCK, MAX_RUNS = 32;
    static constexpr int64_t lines = 1;
    int64_t count, run, stride;
    int64_t length = count * run;

    static constexpr int64_t slots() { return 1; }
    static int64_t offset(int64_t, int64_t) { return 0; }
    static T number(const PerLine<T>& numbers, int64_t) { return numbers[0].data[0]; }

    template <class Visit>
    [[gnu::flatten]] void each(const Visit& visit) const {
        int64_t rest = run % LANES<T>, whole = run - rest;
        Lanes<T> lanes(rest);
        for (int64_t start = 0, end = count * stride; start < end; start += stride) {
            for (int64_t i = 0; i < whole; i += LANES<T>) visit(Spot<T>{start + i, 0});
            if (rest) visit(PartialSpot<T>{start + whole, 0, lanes});
        }
    }

    // Adds up term(spot) lane by lane, pairwise between blocks. The first run begins at `start`.
    template <class Term>
    Vec<T> sum(int64_t start, const Term& term) const {
        return length <= BLOCK && count <= MAX_RUNS ? sum_block(start, term) : sum_halves(start, term);
    }

    template <class Term>
    [[gnu::noinline]] Vec<T> sum_halves(int64_t start, const Term& term) const {
        if (count > 1) {
            int64_t half = count / 2;
            return Runs{half, run, stride}.sum(start, term) +
                   Runs{count - half, run, stride}.sum(start + half * stride, term);
        }
        int64_t half = ceil_div(run, 2 * BLOCK) * BLOCK;
        return Runs{1, half, stride}.sum(start, term) + Runs{1, run - half, stride}.sum(start + half, term);
    }

    template <class Term>
    [[gnu::flatten]] Vec<T> sum_block(int64_t start, Term term) const {
        int64_t vectors = run / LANES<T>, rest = run % LANES<T>;
        Lanes<T> lanes(rest);
        Vec<T> total(0);
        for (int64_t done = 0; done < count; done++, start += stride) {
            auto term_at = [&](int64_t i) { return term(Spot<T>{start + i * LANES<T>, 0}); };
            Vec<T> part(0);
            if (rest) part = lanes.keep(term(PartialSpot<T>{start + vectors * LANES<T>, 0, lanes}), 0);
            total += fold_terms(part, vectors, std::plus<Vec<T>>(), term_at);
        }
        return total;
    }
};

template <class T, class Term>
PerLine<T> line_sums(Runs<T> runs, Term term) {
    PerLine<T> sums;
    sums[0] = fold_lanes<LANES<T>>(runs.sum(0, term), std::plus<Vec<T>>());
    return sums;
}

// Puts number_of(line) in the place of each line.
template <class T, class Group, class NumberOf>
PerLine<T> per_line(Group group, const NumberOf& number_of) {
    PerLine<T> slots;
    if constexpr (std::is_same_v<Group, Columns<T>>) {
        for (int64_t slot = 0; slot < group.slots(); slot++) {
            auto lane = [&](int64_t i) { return number_of(std::min(slot * LANES<T> + i, group.lines - 1)); };
            slots[slot] = from_lanes<T>(lane);
        }
    } else {
        for (int64_t line = 0; line < group.lines; line++) slots[line] = number_of(line);
    }
    return slots;
}

// Measuring from each line's first element makes the mean of equal elements exact.
template <class T, class Group>
PerLine<T> line_means(Group group, const T* input) {
    PerLine<T> firsts = per_line<T>(group, [&](int64_t line) { return input[group.offset(line, 0)]; });
    PerLine<T> means = line_sums<T>(group, [input, &firsts](auto spot) {
        return spot.load(input) - firsts[spot.slot];
    });
    Vec<T> share = T(1) / T(group.length);
    for (int64_t i = 0; i < group.slots(); i++) means[i] = xsimd::fma(means[i], share, firsts[i]);
    return means;
}

// The sum of the squared distances from `means`.
template <class T, class Group>
PerLine<T> line_squares(Group group, const T* input, const PerLine<T>& means) {
    return line_sums<T>(group, [input, &means](auto spot) {
        Vec<T> distance = spot.load(input) - means[spot.slot];
        return distance * distance;
    });
}

}  // namespace ctensor
