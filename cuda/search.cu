// Finding where values belong in sorted lines. See cpu/kernels/searching.cpp.
#include "formulas_order.hpp"
#include "layout.cuh"

namespace ctensor::search {

template <class T>
__global__ void find_places(int64_t* out, const T* bounds, const T* values, int64_t count, int64_t length,
                            Divisor<uint64_t> share, int64_t right) {
    const int64_t at = thread_in_grid();
    if (at >= count) return;
    const T* line = bounds + share.quotient(at) * length;
    const Wide<T> value = widen(values[at]);
    int64_t place = 0;
    for (int64_t left = length; left > 0; left /= 2) {
        const int64_t step = left - left / 2;
        if (order::goes_after(value, widen(line[place + step - 1]), right)) place += step;
    }
    out[at] = place;
}

}  // namespace ctensor::search
