// Distributions that turn the generator's bits into the numbers that PyTorch gives on the CPU.
//
// Every kernel takes [out, state]: out is contiguous, and state holds a GeneratorState, which it updates.
#include <cmath>
#include <numeric>

#include "random_engine.hpp"
#include "table.hpp"
#include "vector_math_extra.hpp"

namespace ctensor {
namespace {

template <class T>
constexpr bool IS_HALF = std::is_class_v<T>;

// The 16-bit floats are drawn and computed as float32.
template <class T>
using RealFor = std::conditional_t<IS_HALF<T>, float, T>;

template <class T>
using BitsFor = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

template <class T, class Number>
T convert(Number value) { return T(RealFor<T>(value)); }

GeneratorState& state_of(const Call& call) { return *call.operands[1].as<GeneratorState>(); }

// A number in [0, 1) from the low 24 bits.
float fraction(uint32_t bits) { return float(int32_t(bits & 0xFFFFFF)) * 0x1p-24f; }

// The same from the low 53 bits. Only AVX-512 converts 64-bit integers, so 52 bits become the mantissa of
// a number in [0.5, 1), and the 53rd says whether the half stays.
double fraction(uint64_t bits) {
    constexpr uint64_t HALF = 0x3FE0000000000000, MANTISSA = 0x000FFFFFFFFFFFFF;
    return same_bits<double>(HALF | (bits & MANTISSA)) - same_bits<double>(HALF & ((bits >> 52 & 1) - 1));
}

// Sets each element to transform(one draw).
template <class Bits, class T, class Transform>
void fill(const Call& call, Transform transform) {
    auto write = [&](const Draws<Bits>& draws, int64_t first, int64_t length) {
        T* __restrict out = call.operands[0].as<T>() + first;
        for (int64_t i = 0; i < length; i++) out[i] = transform(draws[i]);
    };
    draw<Bits>(state_of(call).twister, call.operands[0].numel, write);
}

// Params [low, high].
template <class T>
struct Uniform {
    static Status run(Call& call) {
        using Real = RealFor<T>;
        Real low = Real(call.params[0].real), high = Real(call.params[1].real);
        Real span = high - low, excluded = Real(T(high));
        fill<BitsFor<T>, T>(call, [=](BitsFor<T> bits) {
            Real value = std::fma(fraction(bits), span, low);
            return T(Real(T(value)) == excluded ? low : value);  // rounding can reach the open end
        });
        return OK;
    }
};

// Params [p].
template <class T>
struct Bernoulli {
    static Status run(Call& call) {
        double p = call.params[0].real;
        fill<uint64_t, T>(call, [=](uint64_t bits) { return convert<T>(int32_t(fraction(bits) < p)); });
        return OK;
    }
};

// Params [rate].
template <class T>
struct Exponential {
    static Status run(Call& call) {
        double mean = 1 / call.params[0].real;
        auto write = [&](const Draws<uint64_t>& draws, int64_t first, int64_t length) {
            double values[BATCH_DRAWS + LANES<double>];
            for (int64_t i = 0; i < length; i++) values[i] = 1 - fraction(draws[i]);
            store(values + length, Vec<double>(1));
            for (int64_t i = 0; i < length; i += LANES<double>) {
                store(values + i, xsimd::abs(ctensor::log(load(values + i))) * mean);
            }
            std::copy_n(values, length, call.operands[0].as<T>() + first);
        };
        draw<uint64_t>(state_of(call).twister, call.operands[0].numel, write);
        return OK;
    }
};

// Box and Muller's transform, in place: a pair of uniform numbers becomes a pair of standard normal ones.
template <class Real>
struct NormalPairs {
    Real x[BATCH_DRAWS / 2 + LANES<Real>];  // sets the radius, and becomes radius * cos(angle)
    Real y[BATCH_DRAWS / 2 + LANES<Real>];  // sets the angle, and becomes radius * sin(angle)

    void transform(int64_t count) {
        store(x + count, Vec<Real>(0));
        store(y + count, Vec<Real>(0));
        // Two short loops keep more iterations in flight than one long one.
        for (int64_t i = 0; i < count; i += LANES<Real>) {
            store(x + i, xsimd::sqrt(Real(-2) * ctensor::log(Real(1) - load(x + i))));
        }
        for (int64_t i = 0; i < count; i += LANES<Real>) {
            Vec<Real> radius = load(x + i);
            math::Angle<Real> angle(Real(2 * M_PI) * load(y + i));
            store(x + i, radius * angle.turned_sine(1));
            store(y + i, radius * angle.turned_sine(0));
        }
    }
};

// Params [mean, std, blockwise]. PyTorch uses blocks only for a contiguous tensor that fills one.
template <class T>
struct Normal {
    using Real = RealFor<T>;
    using Bits = BitsFor<T>;
    static constexpr int64_t PAIRS = 8, BLOCK = 2 * PAIRS;

    static Status run(Call& call) {
        T* out = call.operands[0].as<T>();
        int64_t count = call.operands[0].numel, leftover = count % BLOCK;
        double mean = call.params[0].real, deviation = call.params[1].real;
        GeneratorState& state = state_of(call);
        if (count < BLOCK || !call.params[2].integer) {
            fill_singly(state, out, count, mean, deviation);
            return OK;
        }
        fill_blocks(state.twister, out, count - leftover, Real(mean), Real(deviation));
        if (leftover) {
            // One more block overlaps the end. Except in 16 bits, PyTorch has drawn for the leftover too.
            if (!IS_HALF<T>) state.twister.skip(leftover * Draws<Bits>::WORDS_EACH);
            fill_blocks(state.twister, out + count - BLOCK, BLOCK, Real(mean), Real(deviation));
        }
        return OK;
    }

    // Element i of a block is paired with element i + 8.
    static void fill_blocks(Twister& twister, T* out, int64_t count, Real mean, Real deviation) {
        draw<Bits>(twister, count, [=](const Draws<Bits>& draws, int64_t first, int64_t length) {
            NormalPairs<Real> pairs;
            for (int64_t block = 0; block < length / BLOCK; block++) {
                for (int64_t i = 0; i < PAIRS; i++) {
                    pairs.x[block * PAIRS + i] = fraction(draws[block * BLOCK + i]);
                    pairs.y[block * PAIRS + i] = fraction(draws[block * BLOCK + PAIRS + i]);
                }
            }
            pairs.transform(length / 2);
            for (int64_t block = 0; block < length / BLOCK; block++) {
                T* to = out + first + block * BLOCK;
                for (int64_t i = 0; i < PAIRS; i++) {
                    to[i] = T(pairs.x[block * PAIRS + i] * deviation + mean);
                    to[PAIRS + i] = T(pairs.y[block * PAIRS + i] * deviation + mean);
                }
            }
        });
    }

    // Neighbours are paired, in float64 whatever the dtype. An unused half waits for the next call.
    static void fill_singly(GeneratorState& state, T* out, int64_t count, double mean, double deviation) {
        auto scaled = [=](double normal) { return convert<T>(normal * deviation + mean); };
        if (state.has_spare_normal) {
            *out++ = scaled(state.spare_normal);
            count--;
        }
        state.has_spare_normal = count % 2;
        auto write = [&](const Draws<uint64_t>& draws, int64_t first, int64_t length) {
            NormalPairs<double> pairs;
            for (int64_t i = 0; i < length / 2; i++) {
                pairs.y[i] = fraction(draws[2 * i]);
                pairs.x[i] = fraction(draws[2 * i + 1]);
            }
            pairs.transform(length / 2);
            for (int64_t i = 0; i < length / 2; i++) {
                int64_t second = first + 2 * i + 1;
                out[second - 1] = scaled(pairs.x[i]);
                if (second < count) out[second] = scaled(pairs.y[i]);
                else state.spare_normal = pairs.y[i];
            }
        };
        draw<uint64_t>(state.twister, count + count % 2, write);
    }
};

// Params [low, high, narrow], the bounds within the dtype's range. `high` is excluded and taken modulo 2^64,
// so -2^63 stands for 2^63, and low == high asks for all 64 bits. `narrow` keeps to 32-bit draws, for a span
// of at most 2^31.
template <class T>
struct RandomIntegers {
    static constexpr uint64_t WIDE_SPAN = 1 << 28;  // from here on a draw has 64 bits, to limit the bias

    static Status run(Call& call) {
        int64_t low = call.params[0].integer, high = call.params[1].integer;
        uint64_t span = uint64_t(high) - uint64_t(low);
        if (span == 0 || (span >= WIDE_SPAN && !call.params[2].integer)) {
            fill<uint64_t, T>(call, [=](uint64_t bits) {
                return convert<T>(int64_t(span ? bits % span + low : bits));
            });
        } else {
            // Integer division has no vector form. In float64 this remainder is still exact.
            fill<uint32_t, T>(call, [low, divisor = double(span)](double bits) {
                return convert<T>(low + int32_t(bits - std::floor(bits / divisor) * divisor));
            });
        }
        return OK;
    }
};

// A Fisher-Yates shuffle of 0 to numel - 1. No params.
Status randperm(Call& call) {
    int64_t* out = call.operands[0].as<int64_t>();
    int64_t count = call.operands[0].numel;
    Twister& twister = state_of(call).twister;
    std::iota(out, out + count, int64_t(0));
    if (count < UINT32_MAX / 20) {
        draw_in_order<uint32_t>(twister, 0, count - 1, [=](const auto& draws, int64_t first, int64_t length) {
            for (int64_t i = first; i < first + length; i++) {
                std::swap(out[i], out[i + draws[i - first] % uint32_t(count - i)]);
            }
        });
    } else {  // 32 bits would be noticeably biased
        draw_in_order<uint64_t>(twister, 0, count, [=](const auto& draws, int64_t first, int64_t length) {
            for (int64_t i = first; i < first + length; i++) {
                std::swap(out[i], out[draws[i - first] % (i + 1)]);
            }
        });
    }
    return OK;
}

// Integer dtypes too are built for each instruction set, since the generator is most of their cost.
template <template <class> class Kernel>
void add_for_all(Table& table, const char* name) {
    add_for<Kernel, bool, uint8_t, int8_t, int16_t, int32_t, int64_t>(table, name);
    add_for<Kernel, Float16, BFloat16, float, double>(table, name);
}

const Family family([](Table& table) {
    add_for<Uniform, Float16, BFloat16, float, double>(table, "uniform");
    add_for<Normal, Float16, BFloat16, float, double>(table, "normal");
    add_floats<Exponential>(table, "exponential");
    add_for_all<Bernoulli>(table, "bernoulli");
    add_for_all<RandomIntegers>(table, "random_integers");
    table.push_back({"randperm", INT64, randperm});
});

}  // namespace
}  // namespace ctensor
