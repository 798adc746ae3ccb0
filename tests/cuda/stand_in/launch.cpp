// Modules, functions and launches, with the limits of an H100.
#include <cstring>
#include <list>
#include <vector>

#include "cubin.hpp"
#include "driver.hpp"
#include "host_compiler.hpp"
#include "memory.hpp"
#include "scheduler.hpp"
#include "streams.hpp"

namespace stand_in {
namespace {

constexpr size_t MOST_ARGUMENT_BYTES = 4096;
constexpr unsigned REGISTERS_PER_QUARTER = 16384;

struct Function {
    std::string name;
    int device;
    Limits limits;
    const HostKernel& kernel;
    bool loaded = true;
    unsigned launches = 0;
};

// Never freed, so that a launch from an unloaded module is an error and not a crash.
struct Module {
    int device;
    std::map<std::string, Limits> kernels;
    std::list<Function> functions;
};

// A multiprocessor deals a block's warps out to four quarters, and gives out registers in eights.
bool registers_suffice(unsigned threads, unsigned registers) {
    unsigned warps_per_quarter = (threads + 4 * WARP - 1) / (4 * WARP);
    return warps_per_quarter * WARP * ((registers + 7) / 8 * 8) <= REGISTERS_PER_QUARTER;
}

void check_shape(dim3 grid, dim3 block, const Limits& limits) {
    require(grid.x && grid.y && grid.z, INVALID_VALUE, "an empty grid");
    require(grid.x <= 0x7FFFFFFF && grid.y <= 65535 && grid.z <= 65535, INVALID_VALUE, "too large a grid");
    require(block.x && block.y && block.z, INVALID_VALUE, "an empty block");
    double threads = double(block.x) * block.y * block.z;
    require(threads <= MOST_THREADS && block.z <= 64, INVALID_VALUE, "too large a block");
    require(threads <= limits.threads, INVALID_VALUE, "a block beyond the kernel's __launch_bounds__");
    require(registers_suffice(threads, limits.registers), LAUNCH_OUT_OF_RESOURCES, "too many registers");
}

void check_argument_size(size_t size, const Function& function) {
    size_t expected = function.limits.argument_size;
    require(size <= MOST_ARGUMENT_BYTES, INVALID_VALUE, "more than 4 KB of arguments");
    require(function.kernel.argument_size == expected, INVALID_SOURCE, "g++ and NVRTC disagree on a layout");
    if (size == expected) return;
    std::string given = std::to_string(size) + " bytes of arguments";
    throw Failure{INVALID_VALUE, given + ", not " + std::to_string(expected)};
}

// Any word of the arguments that points into an allocation is taken for a pointer.
std::vector<const Allocation*> allocations_named(void* const* words, size_t count) {
    std::vector<const Allocation*> named;
    for (size_t place = 0; place < count; ++place) {
        const Allocation* allocation = allocation_at(words[place]);
        if (!allocation) continue;
        require(allocation->device == current_device(), ILLEGAL_ADDRESS, "it names another device's memory");
        named.push_back(allocation);
    }
    return named;
}

void launch(Function& function, dim3 grid, dim3 block, const void* packed, size_t size) {
    require(function.loaded, INVALID_HANDLE, "its module was unloaded");
    require(function.device == current_device(), INVALID_HANDLE, "it was loaded in another context");
    check_shape(grid, block, function.limits);
    check_argument_size(size, function);
    alignas(16) void* words[MOST_ARGUMENT_BYTES / sizeof(void*)];
    std::memcpy(words, packed, size);
    auto operands = allocations_named(words, size / sizeof(void*));
    OpenMemory open;
    run_grid(function.kernel, grid, block, reinterpret_cast<char*>(words), function.launches++ % 2);
    for (const Allocation* operand : operands) operand->check_canaries();
}

}  // namespace

extern "C" {

Result cuModuleLoadDataEx(Module** module, const char* cubin, unsigned count, int* options, void** values) {
    constexpr int INFO_LOG_SIZE = 4, ERROR_LOG_SIZE = 6;
    for (unsigned place = 0; place < count; ++place)
        if (options[place] == INFO_LOG_SIZE || options[place] == ERROR_LOG_SIZE) values[place] = nullptr;
    return driver_call([&] { *module = new Module{current_device(), kernels_in(cubin), {}}; });
}

Result cuModuleUnload(Module* module) {
    return driver_call([&] {
        for (Function& function : module->functions) function.loaded = false;
    });
}

Result cuModuleGetFunction(Function** function, Module* module, const char* symbol) {
    return driver_call([&] {
        require(module->device == current_device(), INVALID_HANDLE, "the module is another context's");
        require(module->kernels.count(symbol), NOT_FOUND, "named symbol not found");
        std::string name = instance_named_by(symbol);
        module->functions.push_back({name, module->device, module->kernels[symbol], compile_for_host(name)});
        *function = &module->functions.back();
    });
}

// `extra` is {BUFFER_POINTER, the arguments, BUFFER_SIZE, the address of their size, END}.
Result cuLaunchKernel(Function* function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                      unsigned block_y, unsigned block_z, unsigned dynamic_shared_size, Stream* stream,
                      void** separate_arguments, void** extra) {
    return driver_call([&] {
        require(function, INVALID_HANDLE, "no function");
        require(!dynamic_shared_size, NOT_SUPPORTED, "the stand-in has no dynamic shared memory");
        require(!separate_arguments && extra, NOT_SUPPORTED, "the stand-in takes only packed arguments");
        require_usable(stream);
        size_t size = *static_cast<size_t*>(extra[3]);
        try {
            launch(*function, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, extra[1], size);
        } catch (Failure& failure) {
            failure.reason = function->name + ": " + failure.reason;
            throw;
        }
    });
}

}  // extern "C"
}  // namespace stand_in
