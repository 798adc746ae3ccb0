// Applies one formula at every position of operands that broadcast together.
#include "elementwise.cuh"

namespace ctensor::elementwise {

// Stands for the stored type of an operand whose `dtype` is read at run time, one element at a time.
struct AnyDType {};

struct Output {
    void* data;
    int64_t dtype;
};

struct Input {
    void* data;  // null if the input is `number`
    int64_t dtype;
    Number number;
};

template <int INPUTS>
struct Operands {
    Output output;
    Input inputs[INPUTS];
};

// COUNT neighbouring elements of an input, to be used as T. They are converted only when asked for, so
// that a thread does not wait for one load before it starts the next.
template <class T, class Stored, int COUNT>
struct Fetched {
    using Item = Either<IS_SAME<Stored, AnyDType>, T, Stored>;

    const Input& input;
    Unopened<Item, COUNT> pack;
    Item single;
    bool repeats;

    template <class Index>
    Fetched(const Input& input, Index offset, int64_t stride)
        : input(input), pack(), single(), repeats(COUNT == 1 || stride == 0) {
        if constexpr (sizeof(Item) < 4) pack.fill_with_junk(offset);
        if (!input.data) return;
        if constexpr (IS_SAME<Stored, AnyDType>) single = load_as<T>(input.dtype, input.data, offset);
        else if (repeats) single = static_cast<const Stored*>(input.data)[offset];
        else pack.read(static_cast<const Stored*>(input.data) + offset);
    }

    T at(int i) const {
        T repeated = input.data ? cast<T>(single) : input.number.as<T>();
        return repeats ? repeated : cast<T>(pack.at(i));
    }
};

template <class Formula, class Signature, class Shape, class Out, class Ins, class InputPlaces>
struct Walker;

template <class Formula, class Result, class... Argument, class Shape, class Out, class... In, int... K>
struct Walker<Formula, Result(Argument...), Shape, Out, Types<In...>, Places<K...>> {
    using Index = typename Shape::Index;

    const Operands<sizeof...(In)>& operands;
    const Shape& shape;
    Fault* fault;

    // Each round loads, runs the later rounds, and only then computes. So all the loads are in flight
    // together, which the compiler could not arrange: the output may be an input.
    template <int COUNT, int ROUNDS>
    void run(Index position, Index end) const {
        if (position >= end) return;
        auto at = shape.offsets(position);
        finish<COUNT, ROUNDS>(
            position, end, at.of[0],
            Fetched<Argument, In, COUNT>(operands.inputs[K], at.of[K + 1], shape.dims[0].strides[K + 1])...);
    }

    template <int COUNT, int ROUNDS>
    void finish(Index position, Index end, Index offset, Fetched<Argument, In, COUNT>... inputs) const {
        if constexpr (ROUNDS > 1) run<COUNT, ROUNDS - 1>(position + THREADS * COUNT, end);
        const Output& output = operands.output;
        if constexpr (IS_SAME<Out, AnyDType>) {
            store_as(output.dtype, output.data, offset, evaluate(Formula(), fault, inputs.at(0)...));
        } else {
            Pack<Out, COUNT> results;
#pragma unroll
            for (int i = 0; i < COUNT; i++)
                assign(results.items[i], evaluate(Formula(), fault, inputs.at(i)...));
            store<COUNT>(static_cast<Out*>(output.data) + offset, results);
        }
    }
};

template <class Formula, class Shape, int COUNT, int ROUNDS, class Out, class... In>
__global__ void __launch_bounds__(THREADS)
    apply(const Operands<sizeof...(In)> operands, const Shape shape, int64_t numel, Fault* fault) {
    using InputPlaces = typename PlacesUpTo<sizeof...(In)>::type;
    using Signature = decltype(Formula::apply);
    Walker<Formula, Signature, Shape, Out, Types<In...>, InputPlaces> walker{operands, shape, fault};
    walk<COUNT, ROUNDS>(walker, numel);
}

}  // namespace ctensor::elementwise
