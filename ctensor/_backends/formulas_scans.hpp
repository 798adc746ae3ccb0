// What each scan carries along a line, for the CPU's kernels and CUDA's.
//
// A state sums up a stretch of a line: none() an empty one, and of() one element. `a.then(b)` joins two
// neighbouring stretches and is associative, so that they can be scanned side by side.
#pragma once

#include "half.hpp"

namespace ctensor::scans {

template <class T>
struct Sum {
    static constexpr bool HAS_FACTORS = false;
    T total;

    static Sum none() { return {0}; }
    static Sum of(T x, T, int64_t) { return {x}; }
    Sum then(Sum later) const { return {T(total + later.total)}; }
    T result() const { return total; }
};

template <class T>
struct Product {
    static constexpr bool HAS_FACTORS = false;
    T total;

    static Product none() { return {1}; }
    static Product of(T x, T, int64_t) { return {x}; }
    Product then(Product later) const { return {T(total * later.total)}; }
    T result() const { return total; }
};

// Each result is its element plus its factor times the result before.
template <class T>
struct Recurrence {
    static constexpr bool HAS_FACTORS = true;
    T total, factor;

    static Recurrence none() { return {0, 1}; }
    static Recurrence of(T x, T factor, int64_t) { return {x, factor}; }
    Recurrence then(Recurrence later) const {
        // The product of a stretch's factors may have overflowed, but a zero is still a zero.
        return {(total == 0 ? 0 : total * later.factor) + later.total, factor * later.factor};
    }
    T result() const { return total; }
};

// The sum of the exponentials is exp(peak) * (1 + rest).
template <class T>
struct LogSumExp {
    static constexpr bool HAS_FACTORS = false;
    T peak, rest;

    static LogSumExp none() { return {-T(same_bits<float>(0x7F800000)), -1}; }
    static LogSumExp of(T x, T, int64_t) { return {x, 0}; }
    LogSumExp then(LogSumExp later) const {
        const LogSumExp high = later.peak > peak ? later : *this, low = later.peak > peak ? *this : later;
        const T scale = low.peak == high.peak ? 1 : ::exp(low.peak - high.peak);
        return {high.peak, high.rest + (1 + low.rest) * scale};
    }
    T result() const { return peak + ::log1p(rest); }
};

// The position of the last NaN, or else of the last extreme element.
template <class T, bool LARGEST>
struct Extreme {
    static constexpr bool HAS_FACTORS = false;
    T value;
    int64_t position;

    static Extreme none() { return {0, -1}; }
    static Extreme of(T x, T, int64_t position) { return {x, position}; }
    Extreme then(Extreme later) const {
        const T other = later.value;
        const bool wins = other != other || (LARGEST ? other >= value : other <= value);
        return position < 0 || (wins && later.position >= 0) ? later : *this;
    }
    int64_t result() const { return position; }
};

template <class T> using ArgMax = Extreme<T, true>;
template <class T> using ArgMin = Extreme<T, false>;

}  // namespace ctensor::scans
