#include "fiber.hpp"

#include <sys/mman.h>

#include <cstddef>

#ifndef __x86_64__
#error "The stand-in driver switches stacks with x86-64 instructions."
#endif

// Pushes the registers that a call must preserve, changes stacks, and pops those of the other stack.
extern "C" __attribute__((visibility("hidden"))) void switch_stacks(void** save, void* load);
asm(R"(
    .pushsection .text
switch_stacks:
    .irp register, rbx, rbp, r12, r13, r14, r15
    push %\register
    .endr
    mov %rsp, (%rdi)
    mov %rsi, %rsp
    .irp register, r15, r14, r13, r12, rbp, rbx
    pop %\register
    .endr
    ret
    .popsection
)");

namespace stand_in {
namespace {

constexpr size_t STACK_SIZE = 256 << 10, GUARD_SIZE = 4096, CACHE_LINE = 64;
constexpr int SAVED_REGISTERS = 6;

void* scheduler_paused_at;

char* new_stack_top() {
    static unsigned stacks_made = 0;
    void* stack = mmap(nullptr, STACK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(stack, GUARD_SIZE, PROT_NONE);
    // Stacks that all began at a page's end would fight over a few sets of the cache.
    return static_cast<char*>(stack) + STACK_SIZE - stacks_made++ % 61 * 5 * CACHE_LINE;
}

}  // namespace

void Fiber::start(void (*entry)()) {
    if (!stack_top) stack_top = new_stack_top();
    void** frame = reinterpret_cast<void**>(stack_top) - 2;
    frame[1] = nullptr;  // entry's return address, where a backtrace ends
    frame[0] = reinterpret_cast<void*>(entry);
    paused_at = frame - SAVED_REGISTERS;
}

void Fiber::resume() { switch_stacks(&scheduler_paused_at, paused_at); }
void Fiber::pause() { switch_stacks(&paused_at, scheduler_paused_at); }

}  // namespace stand_in
