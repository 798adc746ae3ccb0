// Running sums, products and extremes.
//
// Operands [out, x], and for a recurrence [out, x, factors]: contiguous, and of one shape. Params [dim,
// reverse]. Each line is taken in order by one thread, so the sums are PyTorch's to the last bit.
#include <math.h>

#include "../../formulas_scans.hpp"
#include "parallel.hpp"
#include "table.hpp"

namespace ctensor {
namespace {

constexpr int64_t PIECE_ELEMENTS = 32 << 10;
constexpr int64_t COLUMNS = 512;  // scanned together, with their states on the stack

template <class State, class T, class Out>
class Scan {
  public:
    static Status run(Call& call) {
        const Scan scan(call);
        const int64_t strips = ceil_div(scan.inner, COLUMNS), width = std::min(scan.inner, COLUMNS);
        const int64_t slabs = call.operands[0].numel / (scan.length * scan.inner);
        const int64_t grain = ceil_div(PIECE_ELEMENTS, scan.length * width);
        parallel_for(slabs * strips, grain, [&](int64_t i, int64_t end) {
            if (scan.inner == 1) return scan.rows(i, end);
            for (; i < end; i++) scan.columns(i / strips, i % strips * COLUMNS);
        });
        return OK;
    }

  private:
    explicit Scan(const Call& call)
        : out(call.operands[0].as<Out>()),
          x(call.operands[1].as<T>()),
          factors(State::HAS_FACTORS ? call.operands[2].as<T>() : x) {
        const Operand& shape = call.operands[0];
        const int dim = int(call.params[0].integer);
        length = shape.sizes[dim];
        for (int later = dim + 1; later < shape.ndim; later++) inner *= shape.sizes[later];
        step = call.params[1].integer ? -inner : inner;
        first = step < 0 ? (length - 1) * inner : 0;
    }

    Out advance(State& state, int64_t at, int64_t position) const {
        state = state.then(State::of(x[at], factors[at], position));
        return Out(state.result());
    }

    void rows(int64_t row, int64_t end) const {
        for (; row < end; row++) {
            State state = State::none();
            for (int64_t i = 0, at = row * length + first; i < length; i++, at += step) {
                out[at] = advance(state, at, i);
            }
        }
    }

    // Neighbouring columns are independent, so the inner loop vectorises.
    void columns(int64_t slab, int64_t column) const {
        const int64_t width = std::min(COLUMNS, inner - column);
        State states[COLUMNS];
        std::fill_n(states, width, State::none());
        for (int64_t i = 0, at = slab * length * inner + first + column; i < length; i++, at += step) {
            Out* __restrict row = out + at;
            for (int64_t j = 0; j < width; j++) row[j] = advance(states[j], at + j, i);
        }
    }

    Out* out;
    const T *x, *factors;
    int64_t length, inner = 1, first, step;
};

template <class T>
using Total = std::conditional_t<std::is_floating_point_v<T>, double, T>;

template <class T> using CumSum = Scan<scans::Sum<Total<T>>, T, T>;
template <class T> using CumProd = Scan<scans::Product<Total<T>>, T, T>;
template <class T> using LogCumSumExp = Scan<scans::LogSumExp<double>, T, T>;
template <class T> using Recurrence = Scan<scans::Recurrence<T>, T, T>;
template <class T> using RunningArgMax = Scan<scans::ArgMax<T>, T, int64_t>;
template <class T> using RunningArgMin = Scan<scans::ArgMin<T>, T, int64_t>;

const Family family([](Table& table) {
    add_numbers<CumSum>(table, "cumsum");
    add_numbers<CumProd>(table, "cumprod");
    add_floats<LogCumSumExp>(table, "logcumsumexp");
    add_floats<Recurrence>(table, "recurrence");
    add_every_type<RunningArgMax>(table, "running_argmax");
    add_every_type<RunningArgMin>(table, "running_argmin");
});

}  // namespace
}  // namespace ctensor
