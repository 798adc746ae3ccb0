// Evenly spaced numbers.
#include "casts.hpp"
#include "parallel.hpp"
#include "table.hpp"

namespace ctensor {
namespace {

constexpr int64_t PIECE_ELEMENTS = 32 << 10;
constexpr int RUN_ELEMENTS = 512;

// Every instruction set converts a vector of 32-bit counters, but few convert one of 64-bit ones.
template <class Counter>
void count_run(Counter* to, int64_t position, int count, Counter first, Counter step) {
    for (int i = 0; i < count; i++) to[i] = (Counter(position) + Counter(i)) * step + first;
}

template <class Counter>
void count_into(const Operand& out, Counter first, Counter step, Counter last) {
    parallel_for(out.numel, PIECE_ELEMENTS, [&](int64_t begin, int64_t end) {
        Counter staged[RUN_ELEMENTS];
        for (int64_t position = begin; position < end; position += RUN_ELEMENTS) {
            int count = int(std::min<int64_t>(RUN_ELEMENTS, end - position));
            void* to = out.data + position * ITEM_SIZES[out.dtype];
            Counter* run = out.dtype == dtype_of<Counter> ? static_cast<Counter*>(to) : staged;
            count_run(run, position, count, first, step);
            if (position + count == out.numel) run[count - 1] = last;
            if (run == staged) convert(to, out.dtype, run, dtype_of<Counter>, count);
        }
    });
}

// [out], params [is_whole, first, step, last]. Out is contiguous. Element i is first + i * step, worked out
// in int64 if `is_whole` and else in float64, except that the last is given, so that it can be exact.
Status arange(Call& call) {
    const Param &first = call.params[1], &step = call.params[2], &last = call.params[3];
    if (call.params[0].integer) count_into(call.operands[0], first.integer, step.integer, last.integer);
    else count_into(call.operands[0], first.real, step.real, last.real);
    return OK;
}

const Family ranges([](Table& table) {
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++) table.push_back({"arange", dtype, arange});
});

}  // namespace
}  // namespace ctensor
