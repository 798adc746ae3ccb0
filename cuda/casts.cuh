// Conversions between dtypes, with the CPU's results.
#pragma once

#include "common.cuh"

namespace ctensor {

// NaN and values out of range give the lowest value, where the GPU's own conversion would saturate.
template <class Integer, class Float>
Integer truncate_or_lowest(Float value) {
    constexpr uint64_t LIMIT = uint64_t(1) << (8 * sizeof(Integer) - 1);
    return fabs(value) < Float(LIMIT) ? Integer(value) : Integer(LIMIT);
}

template <class To, class From>
To cast(From value) {
    if constexpr (IS_SAME<To, From>) return value;
    else if constexpr (IS_HALF<From>) return cast<To>(float(value));
    else if constexpr (IS_HALF<To>) return To(float(value));
    else if constexpr (IS_SAME<Wide<To>, bool>) return value != 0;
    else if constexpr (IS_FLOAT<To> || !IS_FLOAT<From>) return To(value);
    else if constexpr (IS_SAME<To, int64_t>) return truncate_or_lowest<int64_t>(value);
    else return To(truncate_or_lowest<int32_t>(value));
}

template <class To, class From>
void assign(To& target, From value) { target = cast<To>(value); }

// Calls `visit` with `data` as a pointer to elements of that dtype.
template <class Visit>
auto with_dtype(int dtype, void* data, Visit visit) {
    switch (dtype) {
        case BOOL: return visit(static_cast<Bool*>(data));
        case UINT8: return visit(static_cast<uint8_t*>(data));
        case INT8: return visit(static_cast<int8_t*>(data));
        case INT16: return visit(static_cast<int16_t*>(data));
        case INT32: return visit(static_cast<int32_t*>(data));
        case INT64: return visit(static_cast<int64_t*>(data));
        case FLOAT16: return visit(static_cast<Float16*>(data));
        case BFLOAT16: return visit(static_cast<BFloat16*>(data));
        case FLOAT32: return visit(static_cast<float*>(data));
        default: return visit(static_cast<double*>(data));
    }
}

template <class T>
T load_as(int dtype, void* data, int64_t offset) {
    return with_dtype(dtype, data, [&](auto* items) { return cast<T>(items[offset]); });
}

template <class T>
void store_as(int dtype, void* data, int64_t offset, T value) {
    with_dtype(dtype, data, [&](auto* items) { assign(items[offset], value); });
}

}  // namespace ctensor
