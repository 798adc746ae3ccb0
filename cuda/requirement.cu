// Reporting to the host that a check of some values has failed.
#include "common.cuh"

namespace ctensor::requirement {

__global__ void require(const Bool* holds, int64_t message, Fault* fault) {
    if (!*holds) fault->report(BROKEN_REQUIREMENT, message);
}

}  // namespace ctensor::requirement
