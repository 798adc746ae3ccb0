// The widest vectors of the instruction set being built, and loads and stores that are partial or strided.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#include <xsimd/xsimd.hpp>

#if XSIMD_WITH_NEON64
// On 64-bit Arm too, xsimd only estimates float32 quotients and roots, and rounds twice in fnma.
namespace xsimd::kernel {

template <>
XSIMD_INLINE batch<float> div(const batch<float>& x, const batch<float>& y, requires_arch<neon>) noexcept {
    return vdivq_f32(x, y);
}

template <>
XSIMD_INLINE batch<float> sqrt(const batch<float>& x, requires_arch<neon>) noexcept { return vsqrtq_f32(x); }

template <>
XSIMD_INLINE batch<float> fnma(const batch<float>& x, const batch<float>& y, const batch<float>& z,
                               requires_arch<generic>) noexcept {
    return vfmsq_f32(z, x, y);
}

template <>
XSIMD_INLINE batch<double> fnma(const batch<double>& x, const batch<double>& y, const batch<double>& z,
                                requires_arch<generic>) noexcept {
    return vfmsq_f64(z, x, y);
}

}  // namespace xsimd::kernel
#endif

#define CTENSOR_INLINE inline __attribute__((always_inline))

// For a function that holds an inner loop. It is compiled once, and all that it calls is inlined, which
// the compiler's own limits on growth would otherwise stop part of the way.
#define CTENSOR_HOT_LOOP [[gnu::noinline, gnu::flatten]]

namespace ctensor {

template <class T>
using Vec = xsimd::batch<T>;

template <class T>
constexpr int64_t LANES = Vec<T>::size;

template <class T>
constexpr int64_t CACHE_LINE = 64 / sizeof(T);

// With vectors this wide, a loop outruns the processor's own prefetcher.
constexpr bool VECTORS_FILL_LINES = LANES<float> == CACHE_LINE<float>;

// The values are the compiler's hints of locality.
enum CacheLevel { SECOND_LEVEL = 2, FIRST_LEVEL = 3 };

// Starts `count` elements on their way to a cache. They need not exist.
template <CacheLevel LEVEL = SECOND_LEVEL, class T>
CTENSOR_INLINE void fetch_early(const T* from, int64_t count = 1) {
    constexpr int READ = 0;
    for (int64_t i = 0; i < count; i += CACHE_LINE<T>) __builtin_prefetch(from + i, READ, LEVEL);
}

template <class T>
inline Vec<T> load(const T* from) { return Vec<T>::load_unaligned(from); }

template <class T>
inline void store(T* to, Vec<T> value) { value.store_unaligned(to); }

// The first `count` lanes, from none to all. Memory beyond them is not touched.
template <class T>
class Lanes {
  public:
    explicit Lanes(int64_t count) : count(count), mask(lane_numbers() < Vec<T>(T(count))) {}

    // The other lanes read as zero.
    Vec<T> load(const T* from) const {
#if XSIMD_WITH_AVX512F
        if constexpr (sizeof(T) == 4) return _mm512_maskz_loadu_ps(mask.data, from);
        else return _mm512_maskz_loadu_pd(mask.data, from);
#elif XSIMD_WITH_AVX2
        if constexpr (sizeof(T) == 4) return _mm256_maskload_ps(from, _mm256_castps_si256(mask));
        else return _mm256_maskload_pd(from, _mm256_castpd_si256(mask));
#else
        T padded[LANES<T>];
        for (int64_t i = 0; i < LANES<T>; i++) padded[i] = i < count ? from[i] : T(0);
        return ctensor::load(padded);
#endif
    }

    Vec<T> load(const T* from, T padding) const { return keep(load(from), padding); }

    Vec<T> keep(Vec<T> value, T padding) const { return xsimd::select(mask, value, Vec<T>(padding)); }

    void store(T* to, Vec<T> value) const {
#if XSIMD_WITH_AVX512F
        if constexpr (sizeof(T) == 4) _mm512_mask_storeu_ps(to, mask.data, value);
        else _mm512_mask_storeu_pd(to, mask.data, value);
#else
        // AVX2's masked store is microcoded on AMD processors, and slower than this.
        T lanes[LANES<T>];
        ctensor::store(lanes, value);
        int64_t done = 0;
        for (int64_t piece = LANES<T>; piece; piece /= 2) {
            if (!(count & piece)) continue;
            std::memcpy(to + done, lanes + done, piece * sizeof(T));
            done += piece;
        }
#endif
    }

  private:
    static Vec<T> lane_numbers() {
        static constexpr T numbers[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
        return ctensor::load(numbers);
    }

    int64_t count;
    xsimd::batch_bool<T> mask;
};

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

}  // namespace ctensor
