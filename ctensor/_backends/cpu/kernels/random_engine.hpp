// The Mersenne Twister (MT19937), read in the order in which PyTorch reads it on the CPU.
#pragma once

#include <atomic>
#include <cstdint>
#include <cstring>
#include <thread>

#include "parallel.hpp"

namespace ctensor {

// The loops are plain because compilers vectorise them: no step needs a result from the last 227.
class Twister {
  public:
    [[gnu::noinline]] void read(uint32_t* __restrict out, int64_t count) {
        advance(count, [&](const uint32_t* raw, int64_t length) {
            for (int64_t i = 0; i < length; i++) out[i] = temper(raw[i]);
            out += length;
        });
    }

    uint32_t next() {
        if (position >= WORDS) twist();
        return temper(words[position++]);
    }

    [[gnu::noinline]] void skip(int64_t count) {
        advance(count, [](const uint32_t*, int64_t) {});
    }

  private:
    static constexpr int64_t WORDS = 624, LAG = 397;

    template <class Use>
    void advance(int64_t count, const Use& use) {
        while (count > 0) {
            if (position >= WORDS) twist();
            int64_t length = std::min(count, WORDS - position);
            use(words + position, length);
            position += length;
            count -= length;
        }
    }

    void twist() {
        for (int64_t i = 0; i < WORDS - LAG; i++) words[i] = words[i + LAG] ^ mix(words[i], words[i + 1]);
        for (int64_t i = WORDS - LAG; i < WORDS - 1; i++) {
            words[i] = words[i + LAG - WORDS] ^ mix(words[i], words[i + 1]);
        }
        words[WORDS - 1] = words[LAG - 1] ^ mix(words[WORDS - 1], words[0]);
        position = 0;
    }

    static uint32_t mix(uint32_t word, uint32_t next) {
        uint32_t joined = (word & 0x80000000) | (next & 0x7FFFFFFF);
        return (joined >> 1) ^ (-(next & 1) & 0x9908B0DF);
    }

    static uint32_t temper(uint32_t word) {
        word ^= word >> 11;
        word ^= (word << 7) & 0x9D2C5680;
        word ^= (word << 15) & 0xEFC60000;
        return word ^ (word >> 18);
    }

    uint32_t words[WORDS];
    int64_t position;  // of the next unread word
};

// The start of `_KERNEL_STATE` in ctensor/_random_engines.py, which seeds, saves and restores it.
struct GeneratorState {
    Twister twister;
    double spare_normal;
    int64_t has_spare_normal;
};

constexpr int64_t BATCH_DRAWS = 512;

// Up to BATCH_DRAWS draws, each a uint32_t or a uint64_t.
template <class Bits>
class Draws {
  public:
    static constexpr int64_t WORDS_EACH = sizeof(Bits) / sizeof(uint32_t);

    Draws(Twister& twister, int64_t count) { twister.read(words, count * WORDS_EACH); }

    Bits operator[](int64_t i) const {
        Bits bits;
        std::memcpy(&bits, words + i * WORDS_EACH, sizeof bits);
        if constexpr (WORDS_EACH == 1) return bits;
        else return bits << 32 | bits >> 32;  // the earlier word is the high half
    }

  private:
    alignas(64) uint32_t words[BATCH_DRAWS * WORDS_EACH];
};

// Makes the draws numbered [begin, end), and calls use(draws, first number, length) on each batch in turn.
template <class Bits, class Use>
[[gnu::noinline]] void draw_in_order(Twister& twister, int64_t begin, int64_t end, const Use& use) {
    for (int64_t first = begin; first < end; first += BATCH_DRAWS) {
        int64_t length = std::min(BATCH_DRAWS, end - first);
        use(Draws<Bits>(twister, length), first, length);
    }
}

// Draws [0, count), with batches in any order. The stream is serial, but skipping is far cheaper than
// drawing: threads take turns to copy the generator and skip it past a piece, then draw from their copies.
template <class Bits, class Use>
void draw(Twister& twister, int64_t count, const Use& use) {
    constexpr int64_t PIECE = 32 * BATCH_DRAWS;
    if (count < 4 * PIECE || runtime->thread_count() == 1) return draw_in_order<Bits>(twister, 0, count, use);

    std::atomic<bool> taken{false};
    int64_t handed_out = 0;
    parallel_tasks(ceil_div(count, PIECE), [&](int64_t) {
        // A turn is over sooner than a sleeping thread could wake.
        while (taken.exchange(true, std::memory_order_acquire)) std::this_thread::yield();
        Twister copy = twister;
        int64_t begin = handed_out, piece = std::min(PIECE, count - begin);
        twister.skip(piece * Draws<Bits>::WORDS_EACH);
        handed_out += piece;
        taken.store(false, std::memory_order_release);
        draw_in_order<Bits>(copy, begin, begin + piece, use);
    });
}

}  // namespace ctensor
