// NVRTC has no standard library. This file answers for <cstdint> and <cstring>, which the headers
// shared with the CPU include. memcpy is built in.
#pragma once

using int8_t = signed char;
using int16_t = short;
using int32_t = int;
using int64_t = long;
using uint8_t = unsigned char;
using uint16_t = unsigned short;
using uint32_t = unsigned;
using uint64_t = unsigned long;

namespace std {
using ::memcpy;
}
