#pragma once

namespace stand_in {

struct Stream;

// Throws unless `stream` is a default stream, or was created on the current device.
void require_usable(Stream* stream);

}  // namespace stand_in
