// Device memory is host memory behind a protection key, so host code that reads it faults. Where the
// processor or the kernel has no such keys, it is always open.
//
// The stand-in for cuBLAS links to this library, and holds an OpenMemory while it works.
#pragma once

#include <cstddef>

namespace stand_in {

// Opens device memory to this thread for as long as it lives.
class OpenMemory {
    int previous_rights;

public:
    OpenMemory();
    ~OpenMemory();
};

struct Allocation {
    char* start;
    size_t size;
    int device;
    char canary;  // the byte that surrounds it

    // Throws if something wrote just outside. Memory must be open.
    void check_canaries() const;
};

// The allocation that holds `address`, or null.
const Allocation* allocation_at(const void* address);

// The allocation that holds all of the range. Throws if there is none.
const Allocation& allocation_holding(const void* start, size_t size);

}  // namespace stand_in
