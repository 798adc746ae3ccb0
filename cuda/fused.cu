// A group of elementwise kernels as one kernel, which jit.compile launches.
//
// The template's arguments list the group's operands and its members, which name operands by their places.
// A thread loads what the group reads, runs every member in registers, and stores what outlives the group.
#include "elementwise.cuh"

namespace ctensor::fused {

using namespace elementwise;

// An operand is a `Number` or this. One that is neither read nor written is local to the group, and one
// that REPEATS has the same element all through a pack.
template <class T, bool IS_READ, bool IS_WRITTEN, bool REPEATS>
struct Array {};

template <int OPERANDS>
struct Arguments {
    union {
        void* data;
        Number number;
    } of[OPERANDS];
};

// An operand at COUNT neighbouring positions. `value` is at the one that the members are working on.
template <int PLACE, class Operand, int COUNT>
struct Held;

template <int PLACE, int COUNT>
struct Held<PLACE, Number, COUNT> {
    Number value;

    template <class Argument, class Index>
    void read(const Argument& argument, Index) { value = argument.number; }
    void open(int) {}
    void close(int) {}
    template <class Argument, class Index>
    void write(const Argument&, Index) const {}
};

template <int PLACE, class T, bool IS_READ, bool IS_WRITTEN, bool REPEATS, int COUNT>
struct Held<PLACE, Array<T, IS_READ, IS_WRITTEN, REPEATS>, COUNT> {
    Unopened<T, REPEATS ? 1 : COUNT> before;
    Pack<T, COUNT> after;
    T value;

    template <class Argument, class Index>
    void read(const Argument& argument, Index offset) {
        if constexpr (IS_READ) before.read(static_cast<const T*>(argument.data) + offset);
    }

    void open(int i) {
        if constexpr (IS_READ) value = before.at(REPEATS ? 0 : i);
    }

    void close(int i) {
        if constexpr (IS_WRITTEN) after.items[i] = value;
    }

    template <class Argument, class Index>
    void write(const Argument& argument, Index offset) const {
        if constexpr (IS_WRITTEN) store<COUNT>(static_cast<T*>(argument.data) + offset, after);
    }
};

template <class... Each>
struct Registers : Each... {};

template <int PLACE, class Operand, int COUNT>
auto& held_at(Held<PLACE, Operand, COUNT>& held) { return held; }

template <class T, class Stored>
T used_as(Stored value) {
    if constexpr (IS_SAME<Stored, Number>) return value.template as<T>();
    else return cast<T>(value);
}

// Integers wrap, but NVRTC assumes that signed ones never overflow. If it could see from one member into
// the next, it would turn `x + n > x` into `n > 0`. Narrower integers are computed as int32, and then cut.
template <class T>
T of_unknown_origin(T value) {
#ifdef __CUDA_ARCH__
    if constexpr (IS_SAME<T, int32_t>) asm("" : "+r"(value));
    if constexpr (IS_SAME<T, int64_t>) asm("" : "+l"(value));
#endif
    return value;
}

template <class Formula, int OUTPUT, int... INPUTS>
struct Member {
    template <class All>
    static void run(All& all, Fault* fault) { run(all, fault, Types<decltype(Formula::apply)>()); }

    // The result takes its operand's type, so it is rounded just as it would be in memory.
    template <class All, class Result, class... Argument>
    static void run(All& all, Fault* fault, Types<Result(Argument...)>) {
        auto result = evaluate(Formula(), fault, used_as<Argument>(held_at<INPUTS>(all).value)...);
        assign(held_at<OUTPUT>(all).value, of_unknown_origin(result));
    }
};

template <class Shape, class Members, class Operands, class OperandPlaces>
struct Walker;

template <class Shape, class... Members, class... Operand, int... K>
struct Walker<Shape, Types<Members...>, Types<Operand...>, Places<K...>> {
    using Index = typename Shape::Index;

    const Arguments<sizeof...(K)>& arguments;
    const Shape& shape;
    Fault* fault;

    // As in elementwise.cu, every round loads before any round computes.
    template <int COUNT, int ROUNDS>
    void run(Index position, Index end) const {
        if (position >= end) return;
        auto at = shape.offsets(position);
        Registers<Held<K, Operand, COUNT>...> all;
        (held_at<K>(all).read(arguments.of[K], at.of[K]), ...);
        if constexpr (ROUNDS > 1) run<COUNT, ROUNDS - 1>(position + THREADS * COUNT, end);
#pragma unroll
        for (int i = 0; i < COUNT; i++) {
            (held_at<K>(all).open(i), ...);
            (Members::run(all, fault), ...);
            (held_at<K>(all).close(i), ...);
        }
        (held_at<K>(all).write(arguments.of[K], at.of[K]), ...);
    }
};

// Without the 1, the assembler may spill registers to fit more blocks on a multiprocessor.
template <class Members, class Shape, int COUNT, int ROUNDS, class... Operand>
__global__ void __launch_bounds__(THREADS, 1)
    apply(const Arguments<sizeof...(Operand)> arguments, const Shape shape, int64_t numel, Fault* fault) {
    using OperandPlaces = typename PlacesUpTo<sizeof...(Operand)>::type;
    Walker<Shape, Members, Types<Operand...>, OperandPlaces> walker{arguments, shape, fault};
    walk<COUNT, ROUNDS>(walker, numel);
}

}  // namespace ctensor::fused
