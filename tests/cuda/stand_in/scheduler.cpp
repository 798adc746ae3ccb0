// Runs a block's threads as fibers. Each goes as far as it can before the next one starts, and so does
// each warp. Nothing is in lockstep, so a missing barrier gives a wrong answer in one of the two orders.
#include "scheduler.hpp"

#include <algorithm>
#include <cstring>

#include "driver.hpp"
#include "fiber.hpp"

dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace stand_in {
namespace {

enum State { READY, AT_WARP_MEETING, AT_BLOCK_MEETING, EXITED };

struct Thread {
    Fiber fiber;
    dim3 index;
    State state;
    uint64_t offered;
    unsigned mask;    // at a warp meeting, the lanes awaited; after it, the lanes that came
    int source_line;  // of a block meeting
};

Thread threads[MOST_THREADS];
uint64_t exchanged[MOST_THREADS];
int thread_count, block_votes;
Thread* running;
const HostKernel* kernel;
const char* arguments;
bool backwards;
Failure fault;

uint64_t volume(dim3 size) { return uint64_t(size.x) * size.y * size.z; }
uint64_t in_order(uint64_t turn, uint64_t count) { return backwards ? count - 1 - turn : turn; }

dim3 position(uint64_t number, dim3 size) {
    uint64_t row = number / size.x;
    return {unsigned(number % size.x), unsigned(row % size.y), unsigned(row / size.y)};
}

void wait_as(State state) {
    running->state = state;
    running->fiber.pause();
}

// An exception cannot leave a fiber, so the scheduler throws this one.
void fail_in_thread(Result result, const std::string& reason) {
    fault = {result, reason};
    wait_as(EXITED);
}

void thread_main() {
    for (;;) {
        kernel->run_thread(arguments);
        wait_as(EXITED);
    }
}

void run(Thread& thread) {
    running = &thread;
    threadIdx = thread.index;
    thread.fiber.resume();
    if (fault.result) throw fault;
}

// Ends each meeting at which every awaited lane has arrived or exited. False if there was none.
bool end_warp_meetings(Thread* lanes, int lane_count) {
    bool ended = false;
    for (Thread* waiting = lanes; waiting < lanes + lane_count; ++waiting) {
        if (waiting->state != AT_WARP_MEETING) continue;
        unsigned mask = waiting->mask, alive = 0, arrived = 0;
        for (int lane = 0; lane < lane_count; ++lane) {
            alive |= unsigned(lanes[lane].state != EXITED) << lane;
            arrived |= unsigned(lanes[lane].state == AT_WARP_MEETING && lanes[lane].mask == mask) << lane;
        }
        if (arrived != (mask & alive)) continue;
        for (int lane = 0; lane < lane_count; ++lane) {
            if (!(arrived >> lane & 1)) continue;
            exchanged[lanes - threads + lane] = lanes[lane].offered;
            lanes[lane].mask = arrived;
            lanes[lane].state = READY;
        }
        ended = true;
    }
    return ended;
}

void run_warp(int warp) {
    Thread* lanes = threads + warp * WARP;
    int lane_count = std::min(WARP, thread_count - warp * WARP);
    do {
        for (int turn = 0; turn < lane_count; ++turn)
            if (Thread& thread = lanes[in_order(turn, lane_count)]; thread.state == READY) run(thread);
    } while (end_warp_meetings(lanes, lane_count));
}

// False if every thread has exited.
bool end_block_meeting() {
    block_votes = 0;
    for (Thread* thread = threads; thread < threads + thread_count; ++thread) {
        require(thread->state != AT_WARP_MEETING, LAUNCH_FAILED, "a mask names a lane that never calls");
        bool together = thread->state == threads->state &&
                        (thread->state == EXITED || thread->source_line == threads->source_line);
        require(together, LAUNCH_FAILED, "a divergent barrier: some threads missed this __syncthreads");
        block_votes += thread->offered;
    }
    return threads->state != EXITED;
}

void run_block() {
    std::memset(kernel->shared_start, 0xFF, kernel->shared_end - kernel->shared_start);
    int warp_count = (thread_count + WARP - 1) / WARP;
    do {
        for (int number = 0; number < thread_count; ++number) threads[number].state = READY;
        for (int turn = 0; turn < warp_count; ++turn) run_warp(in_order(turn, warp_count));
    } while (end_block_meeting());
}

}  // namespace

void run_grid(const HostKernel& launched, dim3 grid, dim3 block, const char* packed, bool last_first) {
    kernel = &launched;
    arguments = packed;
    backwards = last_first;
    gridDim = grid;
    blockDim = block;
    thread_count = volume(block);
    fault = {};
    for (int number = 0; number < thread_count; ++number) {
        threads[number].index = position(number, block);
        threads[number].fiber.start(thread_main);
    }
    for (uint64_t turn = 0; turn < volume(grid); ++turn) {
        blockIdx = position(in_order(turn, volume(grid)), grid);
        run_block();
    }
}

int meet_block(bool vote, int source_line) {
    running->offered = vote;
    running->source_line = source_line;
    wait_as(AT_BLOCK_MEETING);
    return block_votes;
}

Exchange meet_warp(unsigned mask, uint64_t value) {
    int number = running - threads, lane = number % WARP;
    if (!(mask >> lane & 1)) fail_in_thread(LAUNCH_FAILED, "a mask omits the lane that calls");
    running->mask = mask;
    running->offered = value;
    wait_as(AT_WARP_MEETING);
    return {exchanged + number - lane, running->mask, lane};
}

struct SourceLocation {
    const char* file;
    unsigned line;
};

// What -fsanitize=alignment calls.
extern "C" void __ubsan_handle_type_mismatch_v1_abort(const SourceLocation* where, void*) {
    std::string file = where->file ? where->file : "";
    fail_in_thread(ILLEGAL_ADDRESS, "a misaligned address at " + file + ":" + std::to_string(where->line));
}

}  // namespace stand_in
