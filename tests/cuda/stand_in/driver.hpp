// A libcuda.so.1 for machines with no GPU. It runs the kernels' own sources on the host, and refuses
// what a real driver would refuse. This header has what its parts share.
//
// Unlike a real driver, it finishes all work before a call returns. So a kernel's fault is reported by
// its launch, and leaves the context usable.
#pragma once

#include <mutex>
#include <string>

namespace stand_in {

// The values of CUresult.
enum Result : int {
    SUCCESS = 0,
    INVALID_VALUE = 1,
    OUT_OF_MEMORY = 2,
    NOT_INITIALIZED = 3,
    NO_DEVICE = 100,
    INVALID_DEVICE = 101,
    INVALID_IMAGE = 200,
    INVALID_CONTEXT = 201,
    INVALID_SOURCE = 300,
    INVALID_HANDLE = 400,
    NOT_FOUND = 500,
    ILLEGAL_ADDRESS = 700,
    LAUNCH_OUT_OF_RESOURCES = 701,
    LAUNCH_FAILED = 719,
    NOT_SUPPORTED = 801,
};

struct Failure {
    Result result;
    std::string reason;
};

inline void require(bool condition, Result otherwise, const char* reason) {
    if (!condition) throw Failure{otherwise, reason};
}

// Keeps the reason for cuGetErrorString, which puts it into PyCUDA's exception.
Result report(const Failure& failure);

void require_initialised();

// The device of this thread's current context. Throws if there is none.
int current_device();

extern std::mutex one_call_at_a_time;

// The frame of every entry point.
template <class Body>
Result driver_call(Body body) {
    try {
        require_initialised();
        std::lock_guard lock(one_call_at_a_time);
        body();
        return SUCCESS;
    } catch (const Failure& failure) {
        return report(failure);
    }
}

}  // namespace stand_in
