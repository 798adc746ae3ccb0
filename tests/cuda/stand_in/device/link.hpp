// What passes between the driver and a kernel that g++ has compiled.
#pragma once

#include <cstddef>
#include <cstdint>

struct dim3 {
    unsigned x, y, z;
};

extern dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace stand_in {

constexpr int WARP = 32;

// Each compiled instance exports one, as `stand_in_kernel`.
struct HostKernel {
    void (*run_thread)(const char* arguments);
    size_t argument_size;
    char *shared_start, *shared_end;
};

// Waits for the whole block. Returns how many of its threads passed true.
int meet_block(bool vote, int source_line);

struct Exchange {
    const uint64_t* values;  // by lane
    unsigned present;        // the lanes that took part
    int own_lane;
};

// Waits for those lanes in `mask` that have not exited.
Exchange meet_warp(unsigned mask, uint64_t value);

}  // namespace stand_in
