// The gate arithmetic of one step of an LSTM or a GRU. formulas_recurrent.hpp lists the operands.
#include "elementwise.hpp"
#include "parallel.hpp"

#include "../../formulas_recurrent.hpp"

namespace ctensor {
namespace {

// A vector's width of units in one row, or fewer at its end.
template <class T, bool IS_WHOLE>
struct Units {
    T* const* operands;
    int64_t width, row, column;

    T* at(int operand, int part, int parts) const {
        return operands[operand] + (row * parts + part) * width + column;
    }

    Vec<T> read(int operand, int part = 0, int parts = 1) const {
        const T* from = at(operand, part, parts);
        return IS_WHOLE ? load(from) : Lanes<T>(width - column).load(from);
    }

    void write(int operand, Vec<T> value, int part = 0, int parts = 1) const {
        if (IS_WHOLE) store(at(operand, part, parts), value);
        else Lanes<T>(width - column).store(at(operand, part, parts), value);
    }
};

template <class Formula>
struct Step {
    static constexpr int64_t GRAIN = 4 << 10;

    template <class T>
    [[gnu::flatten]] static void apply_to_row(T* const* operands, int64_t width, int64_t row) {
        int64_t column = 0;
        for (; column + LANES<T> <= width; column += LANES<T>) {
            Formula::template apply<Vec<T>>(Units<T, true>{operands, width, row, column});
        }
        if (column < width) Formula::template apply<Vec<T>>(Units<T, false>{operands, width, row, column});
    }

    template <class T>
    struct Kernel {
        static Status run(Call& call) {
            T* operands[Formula::OPERANDS];
            for (int i = 0; i < Formula::OPERANDS; i++) operands[i] = call.operands[i].as<T>();
            const int64_t* sizes = call.operands[Formula::OPERANDS - 1].sizes;
            parallel_for(sizes[0], ceil_div(GRAIN, sizes[1]), [&](int64_t begin, int64_t end) {
                for (int64_t row = begin; row < end; row++) apply_to_row(operands, sizes[1], row);
            });
            return OK;
        }
    };
};

const Family family([](Table& table) {
    add_floats<Step<formulas::Lstm>::Kernel>(table, "lstm_gates");
    add_floats<Step<formulas::LstmBackward>::Kernel>(table, "lstm_gates_backward");
    add_floats<Step<formulas::Gru>::Kernel>(table, "gru_gates");
    add_floats<Step<formulas::GruBackward>::Kernel>(table, "gru_gates_backward");
});

}  // namespace
}  // namespace ctensor
