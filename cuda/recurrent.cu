// The gate arithmetic of one step of an LSTM or a GRU, with a thread for each hidden unit.
#include "vocabulary.cuh"

#include "formulas_recurrent.hpp"

namespace ctensor::recurrent {

template <class T, int COUNT>
struct Operands {
    T* of[COUNT];
};

template <class T, int COUNT>
struct Unit {
    Operands<T, COUNT> operands;
    int64_t width, row, column;

    T& at(int operand, int part, int parts) const {
        return operands.of[operand][(row * parts + part) * width + column];
    }

    Wide<T> read(int operand, int part = 0, int parts = 1) const { return widen(at(operand, part, parts)); }

    void write(int operand, Wide<T> value, int part = 0, int parts = 1) const {
        at(operand, part, parts) = T(value);
    }
};

template <class T, class Formula, int COUNT>
__global__ void step(Operands<T, COUNT> operands, int64_t rows, int64_t width) {
    const int64_t column = thread_in_grid();
    if (column >= width) return;
    for (int64_t row = blockIdx.y; row < rows; row += gridDim.y) {
        Formula::template apply<Wide<T>>(Unit<T, COUNT>{operands, width, row, column});
    }
}

}  // namespace ctensor::recurrent
