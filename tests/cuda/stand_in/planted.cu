// Kernels for the tests of the stand-in itself. Most have a bug that it must catch.
#include "common.cuh"

namespace ctensor::planted {

template <bool WITH_BARRIER>
__global__ void take_from_previous_thread(int* out) {
    __shared__ int numbers[64];
    numbers[threadIdx.x] = threadIdx.x;
    if (WITH_BARRIER) __syncthreads();
    out[threadIdx.x] = numbers[max(int(threadIdx.x) - 1, 0)];
}

__global__ void warp_functions(int* out) {
    int lane = threadIdx.x % WARP;
    unsigned own_half = lane < 16 ? 0x0000FFFF : 0xFFFF0000;
    int results[] = {
        __shfl_sync(WHOLE_WARP, lane, 3, 8),
        __shfl_up_sync(WHOLE_WARP, lane, 2),
        int(__shfl_down_sync(WHOLE_WARP, double(lane), 1, 4)),
        __shfl_xor_sync(own_half, lane, 1),
        __popc(__ballot_sync(own_half, lane % 4 == 0)),
        __syncthreads_count(lane == 1),
    };
    for (int row = 0; row < 6; ++row) out[row * blockDim.x + threadIdx.x] = results[row];
}

template <class T>
__global__ void special_functions(T* values) {
    T x = values[0];
    values[0] = erf(erfinv(x));
    values[1] = normcdf(normcdfinv(x));
    values[2] = rsqrt(x);
    sincospi(x, values + 3, values + 4);
}

__global__ void divergent_barrier(int*) {
    if (threadIdx.x < 7) __syncthreads();
}

__global__ void absent_lane(int* out) {
    if (threadIdx.x < 7) *out = __shfl_sync(WHOLE_WARP, 1, 0);
    __syncthreads();
}

__global__ void misaligned_load(int* out) { store(out, load<4>(out + 5)); }

__global__ void __launch_bounds__(128) write_own_element(int* out) { out[threadIdx.x] = 1; }

}  // namespace ctensor::planted
