// The arithmetic of each reduction, apart from its loops. A reducer has:
//   empty()                             the State of no elements
//   term(x, position)                   the State of one
//   merge(a, b)                         the State of two sets of elements, whichever comes first
//   finish(state, options)              the output
// One that does better than merging terms replaces `summarise`.
#pragma once

#include "teams.cuh"

namespace ctensor::reduce {

struct Options {
    double divisor;
    int64_t takes_root;
};

template <class Self, class Input, class Output>
struct Reducer {
    using In = Input;
    using Out = Output;

    // The State of a stretch of a line. The last argument is the first element of the whole line.
    template <class Stretch, class Element, class Position>
    static auto summarise(Stretch stretch, Element element, Position position, Wide<In>) {
        return stretch.fold([&](int i) { return Self::term(element(i), position(i)); },
                            [](auto a, auto b) { return Self::merge(a, b); });
    }
};

// Bool and the integers give int64. They are unsigned meanwhile, so that they wrap.
template <class Self, class T>
struct Accumulator : Reducer<Self, T, Either<IS_FLOAT<T>, T, int64_t>> {
    using State = Either<IS_FLOAT<T>, Wide<T>, uint64_t>;

    static State term(Wide<T> x, int64_t) { return x; }
};

template <class T>
struct Sum : Accumulator<Sum<T>, T> {
    using State = typename Accumulator<Sum, T>::State;

    static State empty() { return 0; }
    static State merge(State a, State b) { return a + b; }
    static State finish(State sum, Options options) {
        return IS_FLOAT<T> ? sum / State(options.divisor) : sum;
    }
};

template <class T>
struct Product : Accumulator<Product<T>, T> {
    using State = typename Accumulator<Product, T>::State;

    static State empty() { return 1; }
    static State merge(State a, State b) { return a * b; }
    static State finish(State product, Options) { return product; }
};

// A NaN beats any number.
template <class T, bool WANTS_LARGEST>
struct Order {
    static bool beats(T a, T b) { return WANTS_LARGEST ? !(a <= b) && b == b : !(a >= b) && b == b; }

    static T worst() {
        if constexpr (IS_FLOAT<T>) return WANTS_LARGEST ? -infinity<T>() : infinity<T>();
        else if constexpr (IS_SAME<T, bool>) return !WANTS_LARGEST;
        else if constexpr (IS_SAME<T, uint8_t>) return WANTS_LARGEST ? 0 : 255;
        else return T((uint64_t(1) << (8 * sizeof(T) - 1)) - !WANTS_LARGEST);
    }
};

template <class T, bool WANTS_LARGEST>
struct Extreme : Reducer<Extreme<T, WANTS_LARGEST>, T, T> {
    using State = Wide<T>;
    using Ranking = Order<State, WANTS_LARGEST>;

    static State empty() { return Ranking::worst(); }
    static State term(State x, int64_t) { return x; }
    static State merge(State a, State b) { return Ranking::beats(b, a) ? b : a; }
    static State finish(State winner, Options) { return winner; }
};

// The position of the first winner.
template <class T, bool WANTS_LARGEST, class Index>
struct ExtremePosition : Reducer<ExtremePosition<T, WANTS_LARGEST, Index>, T, int64_t> {
    using Ranking = Order<Wide<T>, WANTS_LARGEST>;
    struct State {
        Wide<T> value;
        Index position;
    };

    static State empty() { return {Ranking::worst(), ~Index(0)}; }
    static State term(Wide<T> x, Index position) { return {x, position}; }
    static State merge(State a, State b) {
        bool b_wins = b.position < a.position ? !Ranking::beats(a.value, b.value)
                                              : Ranking::beats(b.value, a.value);
        return {b_wins ? b.value : a.value, b_wins ? b.position : a.position};
    }
    static int64_t finish(State winner, Options) { return winner.position; }
};

// A sum of squares that neither overflows nor underflows. It is kept three times, with the numbers as they
// are and scaled either way by a power of two, and one of the three is always in range. The extra
// arithmetic is free while a thread waits for memory, and a second pass would not be.
template <class Real>
struct Squares {
    static constexpr Real SCALE = sizeof(Real) == 4 ? 0x1p96 : 0x1p768;
    static constexpr Real LARGE_SUM = sizeof(Real) == 4 ? 0x1p120 : 0x1p1000;
    static constexpr Real SMALL_SUM = sizeof(Real) == 4 ? 0x1p-80 : 0x1p-640;
    Real plain, shrunk, enlarged;

    void add(Real x, Real weight = 1) {
        Real small = x * (1 / SCALE), large = x * SCALE;
        plain = fma(x * weight, x, plain);
        shrunk = fma(small * weight, small, shrunk);
        enlarged = fma(large * weight, large, enlarged);
    }

    Squares operator+(Squares other) const {
        return {plain + other.plain, shrunk + other.shrunk, enlarged + other.enlarged};
    }

    // The sum over `divisor`, or its root, had the numbers been `unit` times as large.
    Real mean(Real divisor, bool takes_root, Real unit) const {
        Real sum = plain > LARGE_SUM ? shrunk : plain < SMALL_SUM ? enlarged : plain;
        unit *= plain > LARGE_SUM ? SCALE : plain < SMALL_SUM ? 1 / SCALE : 1;
        return takes_root ? sqrt(sum / divisor) * unit : sum / divisor * unit * unit;
    }
};

template <class T>
struct Norm : Reducer<Norm<T>, T, T> {
    using State = Squares<Wide<T>>;

    static State empty() { return {}; }
    static State term(Wide<T> x, int64_t) {
        State squares = {};
        squares.add(x);
        return squares;
    }
    static State merge(State a, State b) { return a + b; }
    static Wide<T> finish(State squares, Options) { return squares.mean(1, true, 1); }
};

// Each stretch is centred on its own mean, and stretches merge by the formula of Chan, Golub and LeVeque.
// The numbers are the elements less the line's first, so that a large mean cannot round a small spread
// away, and halved, so that no difference of two overflows.
template <class T>
struct Variance : Reducer<Variance<T>, T, T> {
    using Real = Wide<T>;
    struct State {
        Real count, mean;
        Squares<Real> deviations;
    };

    static State empty() { return {}; }

    template <class Stretch, class Element, class Position>
    static State summarise(Stretch stretch, Element element, Position, Real origin) {
        auto number = [&](int i) { return fma(element(i), Real(0.5), origin * Real(-0.5)); };
        Real count = stretch.size(), share = 1 / count;
        State state = {count, stretch.fold([&](int i) { return number(i) * share; }, Plus()), {}};
#pragma unroll
        for (int i = 0; i < Stretch::CAPACITY; i++) {
            if (stretch.has_pack(i / Stretch::PER_PACK)) state.deviations.add(number(i) - state.mean);
        }
        return state;
    }

    static State merge(State a, State b) {
        Real count = a.count + b.count, share = b.count / fmax(count, Real(1)), gap = b.mean - a.mean;
        State state = {count, fma(gap, share, a.mean), a.deviations + b.deviations};
        state.deviations.add(gap, a.count * share);
        return state;
    }

    static Real finish(State state, Options options) {
        return state.deviations.mean(options.divisor, options.takes_root, 2);
    }
};

}  // namespace ctensor::reduce
