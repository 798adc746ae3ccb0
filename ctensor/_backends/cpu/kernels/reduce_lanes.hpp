// Pieces for folding vectors, shared by the reductions and the softmax family.
#pragma once

#include <algorithm>
#include <type_traits>
#include <utility>

#include "simd.hpp"

// For a function that holds an inner loop. It is compiled once, and all that it calls is inlined, which
// the compiler's own limits on growth would otherwise stop part of the way.
#define CTENSOR_HOT_LOOP [[gnu::noinline, gnu::flatten]]

namespace ctensor {

// The vector whose lane i is lane(i). Compilers turn this into the best shuffle or inserts they know.
template <class T, class Lane, size_t... I>
XSIMD_INLINE Vec<T> from_lanes(const Lane& lane, std::index_sequence<I...>) {
    return typename Vec<T>::register_type{lane(I)...};
}

template <class T, class Lane>
XSIMD_INLINE Vec<T> from_lanes(const Lane& lane) {
    return from_lanes<T>(lane, std::make_index_sequence<LANES<T>>());
}

// Reads `count` elements that lie `stride` apart. The other lanes repeat the last of them.
template <class T>
XSIMD_INLINE Vec<T> gather(const T* from, int64_t stride, int64_t count = LANES<T>) {
    return from_lanes<T>([=](int64_t lane) { return from[std::min(lane, count - 1) * stride]; });
}

// The two loads overlap by one element, so as not to pass the last that is wanted.
template <class T, size_t... I>
XSIMD_INLINE Vec<T> load_every_other(const T* from, std::index_sequence<I...>) {
    Vec<T> low = load(from), high = load(from + LANES<T> - 1);
#ifdef __clang__
    return __builtin_shufflevector(low.data, high.data, (2 * I + 2 * I / LANES<T>)...);
#else
    using Lane = xsimd::as_unsigned_integer_t<T>;
    typedef Lane Choice __attribute__((vector_size(sizeof(Vec<T>))));
    return __builtin_shuffle(low.data, high.data, Choice{Lane(2 * I + 2 * I / LANES<T>)...});
#endif
}

template <class T>
XSIMD_INLINE Vec<T> load_every_other(const T* from) {
    return load_every_other(from, std::make_index_sequence<LANES<T>>());
}

// Writes the first `count` lanes `stride` apart, converted to Out.
template <class Out, class T>
XSIMD_INLINE void scatter(Out* to, int64_t stride, int64_t count, Vec<T> value) {
    if constexpr (std::is_same_v<Out, T>) {
        if (stride == 1 && count == LANES<T>) return store(to, value);
    }
    T lanes[LANES<T>];
    store(lanes, value);
    for (int64_t lane = 0; lane < count; lane++) to[lane * stride] = Out(lanes[lane]);
}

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
