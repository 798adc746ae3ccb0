// AddressSanitizer sees a fault only in memory that has a block of the system's to itself. So under
// `make test-sanitize`, whatever would reuse or share memory asks for exactly what it needs each time.
#pragma once

namespace ctensor {

#ifdef __SANITIZE_ADDRESS__
constexpr bool SANITIZED = true;
#else
constexpr bool SANITIZED = false;
#endif

}  // namespace ctensor
