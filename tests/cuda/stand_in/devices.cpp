// Initialisation, errors, the devices and each thread's stack of contexts.
#include <dlfcn.h>
#include <pthread.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <sstream>
#include <vector>

#include "driver.hpp"

namespace stand_in {

std::mutex one_call_at_a_time;

namespace {

constexpr int MOST_DEVICES = 2;

struct Context {
    int retained;
} primary_contexts[MOST_DEVICES];

int device_count = 0;
bool forked = false;
thread_local std::vector<Context*> context_stack;
thread_local Failure last_failure;

// As in the real driver, the list ends at the first entry that names no device.
int count_visible_devices() {
    const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
    if (!visible) return MOST_DEVICES;
    std::istringstream list(visible);
    int count = 0;
    for (int index; list >> index && index >= 0 && index < MOST_DEVICES; list.ignore()) ++count;
    return std::min(count, MOST_DEVICES);
}

int checked(int device) {
    require(device >= 0 && device < device_count, INVALID_DEVICE, "invalid device ordinal");
    return device;
}

Context* checked(Context* context) {
    bool known = context >= primary_contexts && context < primary_contexts + device_count;
    require(known && context->retained, INVALID_CONTEXT, "invalid device context");
    return context;
}

}  // namespace

Result report(const Failure& failure) {
    last_failure = failure;
    return failure.result;
}

void require_initialised() { require(device_count && !forked, NOT_INITIALIZED, "initialization error"); }

int current_device() {
    require(!context_stack.empty(), INVALID_CONTEXT, "no context is current in this thread");
    return checked(context_stack.back()) - primary_contexts;
}

extern "C" {

Result cuInit(unsigned) {
    if (forked) return report({NOT_INITIALIZED, "initialization error"});
    pthread_atfork(nullptr, nullptr, [] { forked = true; });
    // Unless one is loaded already, pathfinder prefers an installed cuBLAS, which cannot run here.
    dlopen("libcublas.so.13", RTLD_NOW);
    if (!device_count) device_count = count_visible_devices();
    return device_count ? SUCCESS : report({NO_DEVICE, "no CUDA-capable device is detected"});
}

Result cuGetErrorString(Result result, const char** text) {
    *text = result == last_failure.result ? last_failure.reason.c_str() : "not supported by the stand-in";
    return SUCCESS;
}

Result cuDriverGetVersion(int* version) {
    *version = 13000;
    return SUCCESS;
}

Result cuDeviceGetCount(int* count) {
    return driver_call([&] { *count = device_count; });
}

Result cuDeviceGet(int* device, int ordinal) {
    return driver_call([&] { *device = checked(ordinal); });
}

Result cuDeviceGetName(char* name, int length, int device) {
    return driver_call([&] { std::snprintf(name, length, "CUDA stand-in %d", checked(device)); });
}

Result cuDeviceGetAttribute(int* value, int attribute, int device) {
    return driver_call([&] {
        const std::map<int, int> attributes = {
            {1, 1024},   // threads in a block
            {8, 49152},  // shared memory in a block
            {10, 32},    // threads in a warp
            {16, 4},     // multiprocessors
            {39, 2048},  // threads in a multiprocessor
            {41, 1},     // unified addressing
            {75, 9},     // compute capability, major
            {76, 0},     // compute capability, minor
        };
        checked(device);
        require(attributes.count(attribute), NOT_SUPPORTED, "the stand-in lacks this attribute");
        *value = attributes.at(attribute);
    });
}

Result cuDeviceComputeCapability(int* major, int* minor, int device) {
    Result result = cuDeviceGetAttribute(major, 75, device);
    return result ? result : cuDeviceGetAttribute(minor, 76, device);
}

Result cuDevicePrimaryCtxRetain(Context** context, int device) {
    return driver_call([&] {
        *context = &primary_contexts[checked(device)];
        ++(*context)->retained;
    });
}

Result cuDevicePrimaryCtxRelease_v2(int device) {
    return driver_call([&] { --checked(&primary_contexts[checked(device)])->retained; });
}

Result cuCtxPushCurrent_v2(Context* context) {
    return driver_call([&] { context_stack.push_back(checked(context)); });
}

Result cuCtxPopCurrent_v2(Context** context) {
    return driver_call([&] {
        require(!context_stack.empty(), INVALID_CONTEXT, "there is no context to pop");
        if (context) *context = context_stack.back();
        context_stack.pop_back();
    });
}

// PyCUDA pushes a context that it is dropping, and counts on this to pop it.
Result cuCtxDetach(Context*) { return cuCtxPopCurrent_v2(nullptr); }

Result cuCtxSetCurrent(Context* context) {
    return driver_call([&] {
        if (!context_stack.empty()) context_stack.pop_back();
        if (context) context_stack.push_back(checked(context));
    });
}

Result cuCtxGetCurrent(Context** context) {
    return driver_call([&] { *context = context_stack.empty() ? nullptr : context_stack.back(); });
}

Result cuCtxGetDevice(int* device) {
    return driver_call([&] { *device = current_device(); });
}

Result cuCtxSynchronize() { return driver_call(current_device); }

}  // extern "C"
}  // namespace stand_in
