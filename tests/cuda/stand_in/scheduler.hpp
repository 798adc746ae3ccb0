#pragma once

#include "device/link.hpp"

namespace stand_in {

constexpr unsigned MOST_THREADS = 1024;

// Runs the blocks in turn, from the last block and thread to the first if `backwards`. Throws on a fault.
void run_grid(const HostKernel& kernel, dim3 grid, dim3 block, const char* arguments, bool backwards);

}  // namespace stand_in
