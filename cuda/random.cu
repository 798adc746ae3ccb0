// Distributions that fill a contiguous tensor.
#include "philox.cuh"

namespace ctensor::random {

template <class T>
struct Target {
    T* data;
    int64_t count;
    RandomStreams streams;

    // A stream gives 16 bytes at a time, so `draw(stream, values)` makes COUNT neighbours from one.
    template <int COUNT, class Draw>
    void fill(Draw draw) const {
        const bool aligned = uint64_t(data) % sizeof(Pack<T, COUNT>) == 0;
        for (int64_t group = thread_in_grid(); group * COUNT < count; group += threads_in_grid()) {
            RandomStream stream = streams[group];
            Pack<T, COUNT> values;
            draw(stream, values.items);
            const int64_t first = group * COUNT;
            if (aligned && first + COUNT <= count) {
                store(data + first, values);
                continue;
            }
#pragma unroll
            for (int i = 0; i < COUNT; i++) {
                if (first + i < count) data[first + i] = values.items[i];
            }
        }
    }

    // `draw(stream)` gives one element, and usually reads no more than a `Bits`.
    template <class Bits, class Draw>
    void fill_singly(Draw draw) const {
        constexpr int COUNT = 16 / sizeof(Bits);
        fill<COUNT>([&](RandomStream& stream, T* values) {
#pragma unroll
            for (int i = 0; i < COUNT; i++) values[i] = T(Wide<T>(draw(stream)));
        });
    }
};

template <class T>
__global__ void uniform(Target<T> target, double from, double to) {
    using Real = Wide<T>;
    const Real low = Real(from), span = Real(to) - low, excluded = widen(T(Real(to)));
    target.template fill_singly<Real>([&](RandomStream& stream) {
        Real value = fma(stream.fraction<Real>(), span, low);
        return widen(T(value)) >= excluded ? low : value;  // rounding can reach the open end
    });
}

// Box and Muller's transform: a radius and an angle give two independent normal numbers.
template <class T>
__global__ void normal(Target<T> target, double mean, double deviation) {
    using Real = Wide<T>;
    constexpr int COUNT = 16 / sizeof(Real);
    target.template fill<COUNT>([&](RandomStream& stream, T* values) {
#pragma unroll
        for (int i = 0; i < COUNT; i += 2) {
            Real radius = sqrt(Real(-2) * log(stream.open_fraction<Real>())), sine, cosine;
            if constexpr (IS_SAME<Real, float>) sincospif(2 * stream.fraction<Real>(), &sine, &cosine);
            else sincospi(2 * stream.fraction<Real>(), &sine, &cosine);
            values[i] = T(fma(radius * cosine, Real(deviation), Real(mean)));
            values[i + 1] = T(fma(radius * sine, Real(deviation), Real(mean)));
        }
    });
}

template <class T>
__global__ void exponential(Target<T> target, double rate) {
    using Real = Wide<T>;
    const Real mean = Real(1 / rate);
    target.template fill_singly<Real>([&](RandomStream& stream) {
        return -log(stream.open_fraction<Real>()) * mean;
    });
}

template <class T>
__global__ void bernoulli(Target<T> target, double p) {
    const uint64_t threshold = uint64_t(p * 0x1p32 + 0.5);
    target.template fill_singly<uint32_t>([&](RandomStream& stream) { return stream.next32() < threshold; });
}

// `high` is excluded and taken modulo 2^64, so low == high asks for all 64 bits.
template <class T>
__global__ void integers(Target<T> target, uint64_t low, uint64_t high) {
    target.template fill_singly<uint64_t>([&](RandomStream& stream) {
        return int64_t(low == high ? stream.next64() : low + stream.below(high - low));
    });
}

}  // namespace ctensor::random
