// Folding many vectors into one, and the lanes of one into a number.
#pragma once

#include "simd.hpp"

namespace ctensor {

template <int DISTANCE, class T>
XSIMD_INLINE Vec<T> swap_lanes(Vec<T> value) {
    return from_lanes<T>([&](int lane) { return value.data[lane ^ DISTANCE]; });
}

template <class First, class Second = First>
struct Pair {
    First first;
    Second second;
};

template <int DISTANCE, class T>
XSIMD_INLINE Pair<Vec<T>> swap_lanes(Pair<Vec<T>> pair) {
    return {swap_lanes<DISTANCE>(pair.first), swap_lanes<DISTANCE>(pair.second)};
}

// Merges the WIDTH lanes of `state` with each other, which leaves the result in all of them.
template <int WIDTH, class State, class Merge>
XSIMD_INLINE State fold_lanes(State state, const Merge& merge) {
    if constexpr (WIDTH == 1) return state;
    else return fold_lanes<WIDTH / 2>(merge(state, swap_lanes<WIDTH / 2>(state)), merge);
}

// Merges term(0) to term(count - 1) into `state`, in four chains so that none waits for the last merge.
template <class State, class Merge, class Term>
[[gnu::flatten]] State fold_terms(State state, int64_t count, const Merge& merge, const Term& term) {
    int64_t i = 0;
    if (count >= 4) {
        State a = term(0), b = term(1), c = term(2), d = term(3);
        for (i = 4; i + 4 <= count; i += 4) {
            a = merge(a, term(i));
            b = merge(b, term(i + 1));
            c = merge(c, term(i + 2));
            d = merge(d, term(i + 3));
        }
        state = merge(state, merge(merge(a, b), merge(c, d)));
    }
    for (; i < count; i++) state = merge(state, term(i));
    return state;
}

}  // namespace ctensor
