// Philox4x32-10, a counter-based generator: its output is a counter, enciphered with the seed as key.
// So it has no state in memory, and no number depends on which thread draws it.
#pragma once

#include "common.cuh"

namespace ctensor {

// A seed has 2^64 streams. Half of the counter names the stream, and half counts along it.
class RandomStream {
  public:
    RandomStream(uint64_t seed, uint64_t stream) : seed(seed), stream(stream) {}

    uint32_t next32() {
        if (unread == 0) refill();
        unread--;
        // Shifting keeps the words in registers, where an index would not.
        uint32_t word = words[0];
        words[0] = words[1];
        words[1] = words[2];
        words[2] = words[3];
        return word;
    }

    uint64_t next64() {
        uint64_t low = next32();
        return uint64_t(next32()) << 32 | low;
    }

    // In [0, 1).
    template <class Real>
    Real fraction() {
        if constexpr (IS_SAME<Real, float>) return float(next32() >> 8) * 0x1p-24f;
        else return double(next64() >> 11) * 0x1p-53;
    }

    // In (0, 1), so that its logarithm is neither infinite nor zero.
    template <class Real>
    Real open_fraction() {
        if constexpr (IS_SAME<Real, double>) return double(next64() >> 11 | 1) * 0x1p-53;
        else return fminf(fmaf(float(next32()), 0x1p-32f, 0x1p-33f), 1 - 0x1p-24f);
    }

    // In [0, span). A product that would make some results likelier than others is drawn again.
    uint64_t below(uint64_t span) {
        while (true) {
            uint64_t bits = next64(), remainder = bits * span;
            if (remainder >= span || remainder >= (0 - span) % span) return __umul64hi(bits, span);
        }
    }

  private:
    void refill() {
        uint32_t key[2] = {uint32_t(seed), uint32_t(seed >> 32)};
        words[0] = uint32_t(stream);
        words[1] = uint32_t(stream >> 32);
        words[2] = uint32_t(position);
        words[3] = uint32_t(position >> 32);
#pragma unroll
        for (int round = 0; round < 10; round++) {
            uint64_t first = uint64_t(0xD2511F53) * words[0], second = uint64_t(0xCD9E8D57) * words[2];
            words[0] = uint32_t(second >> 32) ^ words[1] ^ key[0];
            words[1] = uint32_t(second);
            words[2] = uint32_t(first >> 32) ^ words[3] ^ key[1];
            words[3] = uint32_t(first);
            key[0] += 0x9E3779B9;
            key[1] += 0xBB67AE85;
        }
        position++;
        unread = 4;
    }

    uint64_t seed, stream, position = 0;
    uint32_t words[4];
    int unread = 0;
};

// The streams that a generator has set aside for one call: one for each element of the result.
struct RandomStreams {
    uint64_t seed, offset;

    RandomStream operator[](int64_t index) const { return {seed, offset + index}; }
};

}  // namespace ctensor
