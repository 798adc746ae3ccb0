// What every kernel file starts from. A function with no __global__ or __device__ is a device function.
#pragma once

#include "abi.hpp"
#include "half.hpp"

namespace ctensor {

constexpr int WARP = 32;
constexpr unsigned WHOLE_WARP = 0xFFFFFFFF;

// A bool in memory. Any byte but zero is true, whereas a compiler takes a `bool` to hold only 0 or 1.
struct Bool {
    uint8_t byte;

    Bool() = default;
    Bool(bool truth) : byte(truth) {}
    operator bool() const { return byte != 0; }
};

template <class A, class B> inline constexpr bool IS_SAME = false;
template <class A> inline constexpr bool IS_SAME<A, A> = true;
template <class T> inline constexpr bool IS_HALF = IS_SAME<T, Float16> || IS_SAME<T, BFloat16>;
template <class T> inline constexpr bool IS_FLOAT = IS_HALF<T> || IS_SAME<T, float> || IS_SAME<T, double>;

template <bool FIRST, class A, class B> struct Choice { using type = A; };
template <class A, class B> struct Choice<false, A, B> { using type = B; };
template <bool FIRST, class A, class B> using Either = typename Choice<FIRST, A, B>::type;

// The type in which arithmetic on a T is done.
template <class T> using Wide = Either<IS_HALF<T>, float, Either<IS_SAME<T, Bool>, bool, T>>;

template <class T> Wide<T> widen(T x) { return Wide<T>(x); }

template <class T> T infinity() { return T(same_bits<float>(0x7F800000)); }
template <class T> T not_a_number() { return T(same_bits<float>(0x7FC00000)); }

// Elements that one instruction loads or stores.
template <class T, int COUNT>
struct alignas(sizeof(T) * COUNT < 16 ? sizeof(T) * COUNT : 16) Pack {
    T items[COUNT];
};

template <int COUNT, class T>
Pack<T, COUNT> load(const T* from) { return *reinterpret_cast<const Pack<T, COUNT>*>(from); }

template <int COUNT, class T>
void store(T* to, Pack<T, COUNT> pack) { *reinterpret_cast<Pack<T, COUNT>*>(to) = pack; }

inline int64_t thread_in_grid() { return int64_t(blockIdx.x) * blockDim.x + threadIdx.x; }
inline int64_t threads_in_grid() { return int64_t(gridDim.x) * blockDim.x; }

// A number from the host. `integer` is `real` rounded towards zero, or exact where `real` cannot be.
struct Number {
    double real;
    int64_t integer;

    template <class T>
    T as() const {
        if constexpr (IS_FLOAT<T> || IS_SAME<Wide<T>, bool>) return T(Wide<T>(real));
        else return T(integer);
    }
};

// A kernel cannot raise, and a trap would ruin the context. So it skips the element and records the
// first fault here, and the host raises when it next waits for the device.
struct Fault {
    unsigned long long status;
    int64_t index, limit;

    void report(Status what, int64_t bad_index = 0, int64_t bad_index_limit = 0) {
        if (atomicCAS(&status, 0ULL, (unsigned long long)what) != 0) return;
        index = bad_index;
        limit = bad_index_limit;
    }
};

}  // namespace ctensor
