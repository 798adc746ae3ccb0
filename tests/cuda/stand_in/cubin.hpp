// Reads from a real cubin which kernels it has, and the limits that NVRTC recorded for them.
#pragma once

#include <map>
#include <string>

namespace stand_in {

struct Limits {
    unsigned threads = 1024;  // from __launch_bounds__
    unsigned registers = 0;   // of one thread
    unsigned argument_size = 0;
};

// By mangled name.
std::map<std::string, Limits> kernels_in(const char* cubin);

}  // namespace stand_in
