// Conversions between dtypes, and the "copy" kernel.
#include "casts.hpp"

#include <array>
#include <cmath>
#include <limits>

#ifdef __F16C__
#include <immintrin.h>
#endif

#include "table.hpp"

namespace ctensor {
namespace {

constexpr int64_t COPY_GRAIN_BYTES = 128 << 10;

template <class T>
constexpr bool IS_HALF = std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16>;

// C++ leaves NaN and values out of range undefined. Here they give the lowest value, as x86 does.
template <class Integer, class Float>
Integer truncate(Float value) {
    constexpr Float LOWEST = std::numeric_limits<Integer>::lowest();
    return std::fabs(value) < -LOWEST ? Integer(value) : Integer(LOWEST);
}

template <class To, class From>
To cast(From value) {
    if constexpr (std::is_same_v<To, From>) return value;
    else if constexpr (IS_HALF<From>) return cast<To>(float(value));
    else if constexpr (IS_HALF<To>) return To(float(value));
    else if constexpr (std::is_same_v<To, bool>) return value != 0;
    else if constexpr (std::is_floating_point_v<To> || std::is_integral_v<From>) return To(value);
    else if constexpr (std::is_same_v<To, int64_t>) return truncate<int64_t>(value);
    else return To(truncate<int32_t>(value));
}

// Returns how many leading elements it converted.
template <class To, class From>
int64_t convert_with_f16c(To*, const From*, int64_t) { return 0; }

#ifdef __F16C__
int64_t convert_with_f16c(float* to, const Float16* from, int64_t count) {
    int64_t i = 0;
    for (; i + 8 <= count; i += 8) {
        __m128i narrow = _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + i));
        _mm256_storeu_ps(to + i, _mm256_cvtph_ps(narrow));
    }
    return i;
}

int64_t convert_with_f16c(Float16* to, const float* from, int64_t count) {
    int64_t i = 0;
    for (; i + 8 <= count; i += 8) {
        __m128i narrow = _mm256_cvtps_ph(_mm256_loadu_ps(from + i), _MM_FROUND_TO_NEAREST_INT);
        _mm_storeu_si128(reinterpret_cast<__m128i*>(to + i), narrow);
    }
    return i;
}
#endif

template <class To, class From>
void convert_run(void* destination, const void* source, int64_t count) {
    To* __restrict to = static_cast<To*>(destination);
    const From* __restrict from = static_cast<const From*>(source);
    for (int64_t i = convert_with_f16c(to, from, count); i < count; i++) to[i] = cast<To>(from[i]);
}

// A bool is read as a byte, which compilers vectorise more readily. Any byte but zero is true.
template <class To>
void convert_bools(void* destination, const void* source, int64_t count) {
    To* __restrict to = static_cast<To*>(destination);
    const uint8_t* __restrict from = static_cast<const uint8_t*>(source);
    for (int64_t i = 0; i < count; i++) to[i] = cast<To>(std::min<int32_t>(from[i], 1));
}

using Conversion = void (*)(void*, const void*, int64_t);

template <class To>
constexpr std::array<Conversion, DTYPE_COUNT> CONVERSIONS_TO = {
    convert_bools<To>,        convert_run<To, uint8_t>,  convert_run<To, int8_t>,  convert_run<To, int16_t>,
    convert_run<To, int32_t>, convert_run<To, int64_t>,  convert_run<To, Float16>, convert_run<To, BFloat16>,
    convert_run<To, float>,   convert_run<To, double>};

constexpr std::array<Conversion, DTYPE_COUNT> CONVERSIONS[DTYPE_COUNT] = {
    CONVERSIONS_TO<bool>,    CONVERSIONS_TO<uint8_t>, CONVERSIONS_TO<int8_t>,  CONVERSIONS_TO<int16_t>,
    CONVERSIONS_TO<int32_t>, CONVERSIONS_TO<int64_t>, CONVERSIONS_TO<Float16>, CONVERSIONS_TO<BFloat16>,
    CONVERSIONS_TO<float>,   CONVERSIONS_TO<double>};

bool converts_directly(const Plane& plane, int64_t rows, int64_t columns) {
    return plane.column_stride == 1 && (rows == 1 || columns >= SHORT_ROW || plane.is_one_run(columns));
}

void copy_tile(Tile& tile) {
    Slot slot;
    Plane &to = tile.planes[0], &from = tile.planes[1];
    convert_if_one_element(from, to.dtype, slot);
    if (to.dtype == from.dtype) return move_plane(to, from, tile.rows, tile.columns);
    for_each_block(tile, [](const Tile& block) {
        copy_block(block.planes[0], block.planes[1], block.rows, block.columns);
    });
}

const Family casts([](Table& table) {
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++) table.push_back({"copy", dtype, copy});
});

}  // namespace

Status copy(Call& call) {
    int item_size = std::max(ITEM_SIZES[call.operands[0].dtype], ITEM_SIZES[call.operands[1].dtype]);
    for_each_tile(call, COPY_GRAIN_BYTES >> __builtin_ctz(item_size), [](Tile& tile) { copy_tile(tile); });
    return OK;
}

void convert(void* to, int to_dtype, const void* from, int from_dtype, int64_t count) {
    CONVERSIONS[to_dtype][from_dtype](to, from, count);
}

// Moving and converting are separate steps, so that neither is compiled for every case of the other.
void copy_block(const Plane& to, const Plane& from, int64_t rows, int64_t columns) {
    if (to.dtype == from.dtype) return move_plane(to, from, rows, columns);
    Slot staged[BLOCK_ELEMENTS];
    if (!converts_directly(from, rows, columns)) {
        Plane gathered = {reinterpret_cast<char*>(staged), columns, 1, from.dtype};
        move_plane(gathered, from, rows, columns);
        copy_block(to, gathered, rows, columns);
    } else if (!converts_directly(to, rows, columns)) {
        Plane converted = {reinterpret_cast<char*>(staged), columns, 1, to.dtype};
        copy_block(converted, from, rows, columns);
        move_plane(to, converted, rows, columns);
    } else if (to.is_one_run(columns) && from.is_one_run(columns)) {
        convert(to.data, to.dtype, from.data, from.dtype, rows * columns);
    } else {
        for (int64_t row = 0; row < rows; row++)
            convert(to.from(row, 0).data, to.dtype, from.from(row, 0).data, from.dtype, columns);
    }
}

}  // namespace ctensor
