// Copying elements between layouts and dtypes.
#pragma once

#include "elementwise_tiles.hpp"

namespace ctensor {

// The "copy" kernel. Operands: out, and an input of any dtype that broadcasts to it.
Status copy(Call& call);

// Both runs are contiguous.
void convert(void* to, int to_dtype, const void* from, int from_dtype, int64_t count);

// The planes have one dtype.
void move_plane(const Plane& to, const Plane& from, int64_t rows, int64_t columns);

// The planes have any dtypes, and at most BLOCK_ELEMENTS elements.
void copy_block(const Plane& to, const Plane& from, int64_t rows, int64_t columns);

// Room for one element of any dtype.
struct Slot {
    alignas(8) char bytes[8];
};

// Converts a plane that repeats one element once, instead of once for each place it is used.
inline void convert_if_one_element(Plane& plane, int dtype, Slot& slot) {
    if (plane.dtype == dtype || !plane.is_one_element()) return;
    convert(slot.bytes, dtype, plane.data, plane.dtype, 1);
    plane.data = slot.bytes;
    plane.dtype = dtype;
}

}  // namespace ctensor
