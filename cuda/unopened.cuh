// A pack that has been loaded but not yet looked at.
#pragma once

#include "casts.cuh"

namespace ctensor {

// The compiler splits a pack of narrow elements into one register each as soon as it is loaded, which
// makes the thread wait there. Whole words stay in flight until they are opened.
template <class T, int COUNT>
struct Unopened {
    static constexpr int BYTES = sizeof(T) * COUNT;
    using Word = Either<(sizeof(T) < 4 && BYTES >= 4), uint32_t, T>;
    static constexpr int WORDS = BYTES / sizeof(Word);

    Pack<Word, WORDS> words;

    // For a pack that may never be read. With constants for words, the compiler would open it early.
    void fill_with_junk(uint32_t junk) {
#pragma unroll
        for (int i = 0; i < WORDS; i++) assign(words.items[i], junk);
    }

    void read(const T* from) { words = load<WORDS>(reinterpret_cast<const Word*>(from)); }
    void write(T* to) const { store<WORDS>(reinterpret_cast<Word*>(to), words); }
    T at(int i) const { return same_bits<Pack<T, COUNT>>(words).items[i]; }
};

}  // namespace ctensor
