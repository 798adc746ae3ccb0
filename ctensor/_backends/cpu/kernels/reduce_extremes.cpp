// Reductions that pick an element. A NaN beats any number. The operands are described in reduce.hpp.
#include <limits>

#include "reduce.hpp"
#include "table.hpp"

namespace ctensor {
namespace {

template <class T>
using Limits = std::numeric_limits<T>;

struct Largest {
    template <class T>
    static constexpr T WORST = Limits<T>::has_infinity ? -Limits<T>::infinity() : Limits<T>::lowest();

    template <class Pack>
    static auto is_ahead(Pack a, Pack b) { return a > b; }
};

struct Smallest {
    template <class T>
    static constexpr T WORST = Limits<T>::has_infinity ? Limits<T>::infinity() : Limits<T>::max();

    template <class Pack>
    static auto is_ahead(Pack a, Pack b) { return a < b; }
};

template <class Pack>
auto is_nan(Pack x) { return x != x; }

template <class Mask, class Pack>
Pack choose(Mask mask, Pack if_true, Pack if_false) {
    if constexpr (std::is_arithmetic_v<Pack>) return mask ? if_true : if_false;
    else return xsimd::select(mask, if_true, if_false);
}

template <class T, class Order, class Out = T>
struct Extreme : Reducer<T, Out, PackOf<T>> {
    using Pack = PackOf<T>;

    static Pack neutral() { return Order::template WORST<T>; }
    static Pack merge(Pack a, Pack b) { return choose(Order::is_ahead(a, b) || is_nan(a), a, b); }

    static Status run(Call& call) { return reduce<Extreme>(call); }
};

// Bools are compared as the bytes that they are, which compilers vectorise. Only the result is converted.
template <class Order>
struct Extreme<bool, Order> : Extreme<uint8_t, Order, bool> {};

// `out` is int64: the position of the first winner, counted through the reduced dims in row-major order.
template <class T, class Order, class Pack = PackOf<T>,
          class Position = typename Reducer<T, T, Pack>::Position>
struct ExtremePosition : Reducer<T, int64_t, Pack, Pair<Pack, Position>> {
    using Candidate = Pair<Pack, Position>;
    static constexpr bool NEEDS_POSITIONS = true;

    static auto beats(Pack a, Pack b) { return Order::is_ahead(a, b) || (is_nan(a) && !is_nan(b)); }

    static Pack neutral() { return Order::template WORST<T>; }
    static Candidate term(Pack x, Position position) { return {x, position}; }
    static Candidate merge(Candidate a, Candidate b) {
        auto keep_a = beats(a.first, b.first) || (!beats(b.first, a.first) && a.second < b.second);
        return {choose(keep_a, a.first, b.first), choose(keep_a, a.second, b.second)};
    }
    static Position finish(Candidate winner) { return winner.second; }

    static Status run(Call& call) {
        // Vectors hold positions as T, and float32 counts exactly only so far.
        if constexpr (std::is_same_v<T, float>) {
            bool is_too_long = (call.operands[1].numel - 1) >> Limits<T>::digits >= call.operands[0].numel;
            if (is_too_long) return reduce<ExtremePosition<T, Order, T>>(call);
        }
        return reduce<ExtremePosition>(call);
    }
};

template <class T> using Max = Extreme<T, Largest>;
template <class T> using Min = Extreme<T, Smallest>;
template <class T> using ArgMax = ExtremePosition<T, Largest>;
template <class T> using ArgMin = ExtremePosition<T, Smallest>;

const Family family([](Table& table) {
    add_every_type<Max>(table, "amax");
    add_every_type<Min>(table, "amin");
    add_wide_int64<Max>(table, "amax");
    add_wide_int64<Min>(table, "amin");
    add_every_type<ArgMax>(table, "argmax");
    add_every_type<ArgMin>(table, "argmin");
});

}  // namespace
}  // namespace ctensor
