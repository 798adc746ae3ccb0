// Allocations and copies. STAND_IN_MEMORY sets each device's size in bytes.
#include "memory.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <map>

#include "driver.hpp"

namespace stand_in {
namespace {

constexpr size_t CANARY_SIZE = 256;  // also the alignment that CUDA promises
const size_t PAGE = getpagesize();
const int PROTECTION_KEY = pkey_alloc(0, PKEY_DISABLE_ACCESS);  // -1 where there are none

// Never destroyed, because a daemon thread may still be in a call when the process exits.
auto& allocations = *new std::map<const void*, Allocation>;
auto& bytes_in_use = *new std::map<int, size_t>;
unsigned allocations_made = 0;

size_t capacity() {
    const char* setting = std::getenv("STAND_IN_MEMORY");
    return setting ? std::strtoull(setting, nullptr, 10) : size_t(2) << 30;
}

// An allocation's pages hold a canary, the data and a canary. A closed page lies on either side.
size_t open_size(size_t size) { return (size + 2 * CANARY_SIZE + PAGE - 1) / PAGE * PAGE; }

char* allocate(size_t size) {
    int device = current_device();
    require(size, INVALID_VALUE, "an allocation of no bytes");
    require(size <= capacity() - bytes_in_use[device], OUT_OF_MEMORY, "out of memory");
    void* mapping = mmap(nullptr, open_size(size) + 2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(mapping != MAP_FAILED, OUT_OF_MEMORY, "out of memory");
    char* pages = static_cast<char*>(mapping) + PAGE;
    pkey_mprotect(pages, open_size(size), PROT_READ | PROT_WRITE, PROTECTION_KEY);

    // Canaries differ, so that a copy that overruns both of its operands changes one.
    Allocation allocation{pages + CANARY_SIZE, size, device, char(0xE0 + allocations_made++ % 29)};
    OpenMemory open;
    std::memset(pages, allocation.canary, CANARY_SIZE);
    std::memset(allocation.start, 0xFF, size);  // NaN in every float type
    std::memset(allocation.start + size, allocation.canary, CANARY_SIZE);
    bytes_in_use[device] += size;
    allocations[allocation.start] = allocation;
    return allocation.start;
}

void release(char* start) {
    current_device();
    require(allocations.count(start), INVALID_VALUE, "freeing what is not an allocation");
    Allocation allocation = allocations.extract(start).mapped();
    bytes_in_use[allocation.device] -= allocation.size;
    OpenMemory open;
    allocation.check_canaries();
    munmap(start - CANARY_SIZE - PAGE, open_size(allocation.size) + 2 * PAGE);
}

enum Side { HOST, DEVICE };

void require_on(Side side, const void* start, size_t size) {
    if (side == DEVICE) allocation_holding(start, size);
    else require(!allocation_at(start), INVALID_VALUE, "a device address was given as a host address");
}

Result copy(Side target_side, char* target, Side source_side, const char* source, size_t size) {
    return driver_call([&] {
        current_device();
        if (!size) return;
        require_on(target_side, target, size);
        require_on(source_side, source, size);
        require(target + size <= source || source + size <= target, INVALID_VALUE, "the ranges overlap");
        OpenMemory open;
        std::memcpy(target, source, size);
    });
}

}  // namespace

OpenMemory::OpenMemory() {
    if (PROTECTION_KEY < 0) return;
    previous_rights = pkey_get(PROTECTION_KEY);
    pkey_set(PROTECTION_KEY, 0);
}

OpenMemory::~OpenMemory() {
    if (PROTECTION_KEY >= 0) pkey_set(PROTECTION_KEY, previous_rights);
}

void Allocation::check_canaries() const {
    for (char* side : {start - CANARY_SIZE, start + size}) {
        if (std::count(side, side + CANARY_SIZE, canary) == CANARY_SIZE) continue;
        std::memset(side, canary, CANARY_SIZE);  // so that the next launch is not blamed too
        std::string what = side < start ? "a write before" : "a write after";
        throw Failure{ILLEGAL_ADDRESS, what + " an allocation of " + std::to_string(size) + " bytes"};
    }
}

const Allocation* allocation_at(const void* address) {
    auto after = allocations.upper_bound(address);
    if (after == allocations.begin()) return nullptr;
    const Allocation& nearest = std::prev(after)->second;
    return address < nearest.start + nearest.size ? &nearest : nullptr;
}

const Allocation& allocation_holding(const void* start, size_t size) {
    const Allocation* found = allocation_at(start);
    require(found, INVALID_VALUE, "the address is in no allocation");
    size_t room = found->start + found->size - static_cast<const char*>(start);
    require(size <= room, INVALID_VALUE, "the range runs past the end of its allocation");
    return *found;
}

extern "C" {

Result cuDeviceTotalMem_v2(size_t* size, int) {
    return driver_call([&] { *size = capacity(); });
}

Result cuMemGetInfo_v2(size_t* available, size_t* total) {
    return driver_call([&] {
        *available = capacity() - bytes_in_use[current_device()];
        *total = capacity();
    });
}

Result cuMemAlloc_v2(char** start, size_t size) {
    return driver_call([&] { *start = allocate(size); });
}

Result cuMemFree_v2(char* start) {
    return driver_call([&] { release(start); });
}

Result cuPointerGetAttribute(int* value, int attribute, const char* address) {
    return driver_call([&] {
        constexpr int DEVICE_ORDINAL = 9;
        require(attribute == DEVICE_ORDINAL, NOT_SUPPORTED, "the stand-in lacks this attribute");
        *value = allocation_holding(address, 1).device;
    });
}

Result cuMemcpyHtoD_v2(char* target, const char* source, size_t size) {
    return copy(DEVICE, target, HOST, source, size);
}

Result cuMemcpyDtoH_v2(char* target, const char* source, size_t size) {
    return copy(HOST, target, DEVICE, source, size);
}

Result cuMemcpyDtoD_v2(char* target, const char* source, size_t size) {
    return copy(DEVICE, target, DEVICE, source, size);
}

// Addresses are unified, so they say which devices are meant.
Result cuMemcpyPeer(char* target, void*, const char* source, void*, size_t size) {
    return copy(DEVICE, target, DEVICE, source, size);
}

Result cuMemsetD8_v2(char* start, unsigned char value, size_t size) {
    return driver_call([&] {
        int device = current_device();
        if (!size) return;
        require(allocation_holding(start, size).device == device, INVALID_VALUE, "another device's memory");
        OpenMemory open;
        std::memset(start, value, size);
    });
}

}  // extern "C"
}  // namespace stand_in
