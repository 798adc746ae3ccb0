// The loops of every reduction. A reducer supplies the arithmetic, and a team the order.
#include "layout.cuh"
#include "reducers.cuh"

namespace ctensor::reduce {

constexpr int BLOCK = 256;

template <class Op>
typename Op::Out output_of(typename Op::State state, Options options) {
    return typename Op::Out(Op::finish(state, options));
}

// There are `count` lines of `length` elements. `kept` leads from a line to its place in [input, out], and
// `reduced` from a step along a line to [its place in the input, its position in row-major order].
//
// With several blocks along y, each leaves a State in `partials`, which is (count, gridDim.y).
template <class Op, class Team, class Kept, class Reduced>
__global__ void __launch_bounds__(BLOCK)
    lines(typename Op::Out* out, typename Op::State* partials, const typename Op::In* __restrict__ input,
          int64_t count, int64_t length, Options options, Kept kept, Reduced reduced) {
    using Index = typename Kept::Index;
    using State = typename Op::State;
    auto merge = [](State a, State b) { return Op::merge(a, b); };
    bool exists = Team::first_line() < count;
    auto starts = kept.offsets(exists ? Team::first_line() : 0);
    input += starts.of[0];
    Index out_start = starts.of[1];

    auto origins = load<Team::LINES>(input);
    State states[Team::LINES];
#pragma unroll
    for (int line = 0; line < Team::LINES; line++) states[line] = Op::empty();

    Team::each(input, Index(exists ? length : 0), [&](auto stretch) {
        auto elements = stretch.read(input, [&](Index step) { return reduced.offsets(step).of[0]; });
        auto position = [&](int i) {
            Index of_pack = reduced.offsets(stretch.start_of(i / stretch.PER_PACK)).of[1];
            return of_pack + i % stretch.PER_PACK * Index(reduced.dims[0].strides[1]);
        };
#pragma unroll
        for (int line = 0; line < Team::LINES; line++) {
            auto element = [&](int i) { return elements(line, i); };
            State found = Op::summarise(stretch, element, position, widen(origins.items[line]));
            states[line] = merge(states[line], found);
        }
    });
#pragma unroll
    for (int line = 0; line < Team::LINES; line++) states[line] = Team::merge(states[line], merge);
    if (!exists || !Team::is_leader()) return;

    if (gridDim.y > 1) {
#pragma unroll
        for (int line = 0; line < Team::LINES; line++) {
            partials[int64_t(out_start + line) * gridDim.y + blockIdx.y] = states[line];
        }
    } else {
        Pack<typename Op::Out, Team::LINES> results;
#pragma unroll
        for (int line = 0; line < Team::LINES; line++) {
            results.items[line] = output_of<Op>(states[line], options);
        }
        store(out + out_start, results);
    }
}

// Merges each row of `partials`, which is (count, shares).
template <class Op>
__global__ void __launch_bounds__(BLOCK) finish(typename Op::Out* out, const typename Op::State* partials,
                                                int64_t count, int64_t shares, Options options) {
    using State = typename Op::State;
    using Team = Rows<1>;
    auto merge = [](State a, State b) { return Op::merge(a, b); };
    int64_t line = Team::first_line();
    State state = Op::empty();
    int length = line < count ? shares : 0;
#pragma unroll 4
    for (int i = threadIdx.x; i < length; i += blockDim.x) state = merge(state, partials[line * shares + i]);
    state = Team::merge(state, merge);
    if (line < count && Team::is_leader()) out[line] = output_of<Op>(state, options);
}

}  // namespace ctensor::reduce
