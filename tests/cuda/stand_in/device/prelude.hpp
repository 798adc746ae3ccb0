// The precompiled header that comes before a .cu file, and the wrapper that makes a kernel callable.
#include "intrinsics.hpp"

// The linker's bounds of the zeroed data, which is all __shared__ variables.
extern __attribute__((visibility("hidden"))) char __bss_start[], _end[];

namespace stand_in {

// Each argument lies at its type's own alignment. Moves `offset` past one, and returns where it starts.
template <class T>
constexpr size_t place(size_t& offset) {
    offset = (offset + alignof(T) - 1) / alignof(T) * alignof(T) + sizeof(T);
    return offset - sizeof(T);
}

template <auto KERNEL>
struct Wrapper;

template <class... Parameters, void (*KERNEL)(Parameters...)>
struct Wrapper<KERNEL> {
    // Only the arguments in braces are sure to be evaluated from left to right.
    struct Call {
        Call(const Parameters&... arguments) { KERNEL(arguments...); }
    };

    static void run_thread(const char* packed) {
        size_t offset = 0;
        Call{*reinterpret_cast<const Parameters*>(packed + place<Parameters>(offset))...};
    }

    static constexpr HostKernel describe() {
        size_t size = 0;
        (place<Parameters>(size), ...);
        return {run_thread, size, __bss_start, _end};
    }
};

}  // namespace stand_in
