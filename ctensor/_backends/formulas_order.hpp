// The one order of elements, for the CPU's kernels and CUDA's: NaN comes last, and -0 ties with 0.
#pragma once

#include "half.hpp"

namespace ctensor::order {

// Unsigned numbers that compare as the elements do.
inline uint32_t key_of(int32_t x) { return uint32_t(x) ^ 1u << 31; }
inline uint64_t key_of(int64_t x) { return uint64_t(x) ^ uint64_t(1) << 63; }

template <class Key, class Real>
Key key_of_float(Real x) {
    constexpr int SIGN = 8 * sizeof(Key) - 1;
    const Key bits = same_bits<Key>(x + Real(0));  // -0 + 0 is 0
    return x != x ? ~Key(0) : bits ^ (-(bits >> SIGN) | Key(1) << SIGN);
}

inline uint32_t key_of(float x) { return key_of_float<uint32_t>(x); }
inline uint64_t key_of(double x) { return key_of_float<uint64_t>(x); }

// An element's key and its position in its line.
template <class Word>
struct alignas(2 * sizeof(Word)) Entry {
    Word key, position;
};

// Whether `x` would go after `bound` in a sorted line. If they tie, `right` says.
template <class T>
bool goes_after(T x, T bound, bool right) {
    return right ? (bound <= x) | (x != x) : !(bound >= x) & (bound == bound);
}

}  // namespace ctensor::order
