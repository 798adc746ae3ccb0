// A caching allocator. Reusing a block saves its page faults, which cost more than most kernels do.
// It is only ever called with the GIL held.
#pragma once

#include <sys/mman.h>

#include <cstdint>
#include <cstdlib>
#include <new>

#include "_sanitizer.hpp"

namespace ctensor {

class Allocator {
  public:
    static constexpr int64_t CACHE_LIMIT = int64_t(512) << 20;

    // Null if there is no memory.
    char* allocate(int64_t nbytes) {
        if (SANITIZED) return from_system(nbytes);
        SizeClass size_class(nbytes);
        if (Block* block = free_blocks[size_class.number]) {
            free_blocks[size_class.number] = block->next;
            cached_bytes -= size_class.nbytes;
            return reinterpret_cast<char*>(block);
        }
        if (char* fresh = from_system(size_class.nbytes)) return fresh;
        empty_cache();
        return from_system(size_class.nbytes);
    }

    void free(char* data, int64_t nbytes) {
        SizeClass size_class(nbytes);
        if (SANITIZED || size_class.nbytes > CACHE_LIMIT) return std::free(data);
        // Starting afresh drops the sizes that a program has stopped using.
        if (cached_bytes + size_class.nbytes > CACHE_LIMIT) empty_cache();
        free_blocks[size_class.number] = new (data) Block{free_blocks[size_class.number]};
        cached_bytes += size_class.nbytes;
    }

    void empty_cache() {
        for (Block*& first : free_blocks) {
            while (Block* block = first) {
                first = block->next;
                std::free(block);
            }
        }
        cached_bytes = 0;
    }

  private:
    struct Block {
        Block* next;
    };

    // Multiples of 64 bytes up to 1 KiB, then eight sizes for each doubling.
    struct SizeClass {
        int number;
        int64_t nbytes;

        explicit SizeClass(int64_t wanted) {
            uint64_t last_byte = wanted ? wanted - 1 : 0;
            int step_bits = 60 - __builtin_clzll(last_byte | 512);
            number = 8 * (step_bits - 6) + int(last_byte >> step_bits);
            nbytes = ((last_byte >> step_bits) + 1) << step_bits;
        }
    };

    static char* from_system(int64_t nbytes) {
        void* block;
        if (posix_memalign(&block, 64, nbytes)) return nullptr;
#ifdef MADV_HUGEPAGE
        constexpr int64_t PAGE = 4096, WORTH_HUGE_PAGES = 4 << 20;
        char* second_page = static_cast<char*>(block) + PAGE - reinterpret_cast<uintptr_t>(block) % PAGE;
        if (nbytes >= WORTH_HUGE_PAGES) madvise(second_page, nbytes - PAGE, MADV_HUGEPAGE);
#endif
        return static_cast<char*>(block);
    }

    Block* free_blocks[8 * 64] = {};
    int64_t cached_bytes = 0;
};

}  // namespace ctensor
