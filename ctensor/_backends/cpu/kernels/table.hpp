// The kernels of one instruction set, by name and dtype.
#pragma once

#include <type_traits>
#include <vector>

#include "../../abi.hpp"
#include "../../half.hpp"

namespace ctensor {

struct Entry {
    const char* name;
    int dtype;
    KernelFunction function;
};

using Table = std::vector<Entry>;

// Kernels for bool and the integers are built into the baseline module alone.
#ifdef CTENSOR_BASELINE
constexpr bool IS_BASELINE = true;
#else
constexpr bool IS_BASELINE = false;
#endif

template <class T> inline constexpr int dtype_of = -1;
template <> inline constexpr int dtype_of<bool> = BOOL;
template <> inline constexpr int dtype_of<uint8_t> = UINT8;
template <> inline constexpr int dtype_of<int8_t> = INT8;
template <> inline constexpr int dtype_of<int16_t> = INT16;
template <> inline constexpr int dtype_of<int32_t> = INT32;
template <> inline constexpr int dtype_of<int64_t> = INT64;
template <> inline constexpr int dtype_of<Float16> = FLOAT16;
template <> inline constexpr int dtype_of<BFloat16> = BFLOAT16;
template <> inline constexpr int dtype_of<float> = FLOAT32;
template <> inline constexpr int dtype_of<double> = FLOAT64;

// Adds `Kernel<T>::run` for each T.
template <template <class> class Kernel, class... T>
void add_for(Table& table, const char* name) {
    (table.push_back({name, dtype_of<T>, Kernel<T>::run}), ...);
}

template <template <class> class Kernel>
void add_floats(Table& table, const char* name) {
    add_for<Kernel, float, double>(table, name);
}

template <template <class> class Kernel>
void add_integers(Table& table, const char* name) {
    if constexpr (IS_BASELINE) add_for<Kernel, uint8_t, int8_t, int16_t, int32_t, int64_t>(table, name);
}

// The exception, for the few int64 kernels that gain much from wider vectors. They replace the baseline's.
template <template <class> class Kernel>
void add_wide_int64(Table& table, const char* name) {
    if constexpr (!IS_BASELINE) add_for<Kernel, int64_t>(table, name);
}

template <template <class> class Kernel>
void add_bool(Table& table, const char* name) {
    if constexpr (IS_BASELINE) add_for<Kernel, bool>(table, name);
}

template <template <class> class Kernel>
void add_numbers(Table& table, const char* name) {
    add_floats<Kernel>(table, name);
    add_integers<Kernel>(table, name);
}

template <template <class> class Kernel>
void add_every_type(Table& table, const char* name) {
    add_numbers<Kernel>(table, name);
    add_bool<Kernel>(table, name);
}

// Each .cpp file in this folder holds one of these at namespace scope, which fills the table.
struct Family {
    explicit Family(void (*add_kernels)(Table&));
};

}  // namespace ctensor
