// Reporting to the host that a check of some values has failed.
#include "common.cuh"

namespace ctensor::requirement {

constexpr Status BROKEN = Status(OUT_OF_MEMORY + 1);

__global__ void require(const bool* holds, int64_t message, Fault* fault) {
    if (!*holds) fault->report(BROKEN, message);
}

}  // namespace ctensor::requirement
