// The two 16-bit floats. They are storage formats: arithmetic on them happens in float32.
#pragma once

#include <cstdint>
#include <cstring>

namespace ctensor {

template <class To, class From>
inline To same_bits(From value) {
    To result;
    std::memcpy(&result, &value, sizeof result);
    return result;
}

inline float bfloat16_to_float(uint16_t bits) { return same_bits<float>(uint32_t(bits) << 16); }

// A GPU converts in one instruction. With the portable forms, it could not keep up with its memory.
#if __CUDA_ARCH__ >= 800
inline uint16_t float_to_bfloat16(float value) {
    uint16_t bits;
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
}
#else
inline uint16_t float_to_bfloat16(float value) {
    uint32_t bits = same_bits<uint32_t>(value);
    uint32_t nearest_even = (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16;
    return value != value ? 0x7FC0 : uint16_t(nearest_even);
}
#endif

#ifdef __CUDA_ARCH__
inline float float16_to_float(uint16_t bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
}

inline uint16_t float_to_float16(float value) {
    uint16_t bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
}
#else
inline float float16_to_float(uint16_t bits) {
    uint32_t magnitude = uint32_t(bits & 0x7FFF) << 13;
    // One multiplication moves the exponent's bias and normalises subnormals.
    uint32_t finite = same_bits<uint32_t>(same_bits<float>(magnitude) * 0x1p112f);
    uint32_t widened = magnitude >= 0x0F800000 ? magnitude | 0x7F800000 : finite;
    return same_bits<float>(widened | uint32_t(bits & 0x8000) << 16);
}

inline uint16_t float_to_float16(float value) {
    uint32_t bits = same_bits<uint32_t>(value), magnitude = bits & 0x7FFFFFFF;
    // Adding 0.5 leaves a subnormal's ten bits, correctly rounded, at the bottom of the sum.
    uint32_t subnormal = same_bits<uint32_t>(same_bits<float>(magnitude) + 0.5f) - 0x3F000000;
    uint32_t normal = (magnitude - 0x38000000 + 0xFFF + ((magnitude >> 13) & 1)) >> 13;
    uint32_t huge = magnitude > 0x7F800000 ? 0x7E00 : 0x7C00;
    uint32_t narrowed = magnitude >= 0x47800000 ? huge : magnitude < 0x38800000 ? subnormal : normal;
    return uint16_t(narrowed | ((bits >> 16) & 0x8000));
}
#endif

struct Float16 {
    uint16_t bits;
    Float16() = default;
    explicit Float16(float value) : bits(float_to_float16(value)) {}
    explicit operator float() const { return float16_to_float(bits); }
};

struct BFloat16 {
    uint16_t bits;
    BFloat16() = default;
    explicit BFloat16(float value) : bits(float_to_bfloat16(value)) {}
    explicit operator float() const { return bfloat16_to_float(bits); }
};

}  // namespace ctensor
