// Convolutions: `unfold` and `fold` on either side of a matrix product, or direct sums for narrow groups.
#include "convolution.cuh"
#include "cooperate.cuh"
#include "gemm.cuh"

namespace ctensor::convolution {

using gemm::multiply_add;
using gemm::Sum;

constexpr int THREADS = 256;

// Some images, and some channels of every group. Columns are (groups, channels, taps, images, positions).
template <class Index>
struct Chunk {
    Divisor<Index> images, channels;
    int64_t channels_of_group, channels_of_image;

    struct Plane {
        Index channel, in_image, in_columns;  // the last two count planes
    };

    Plane plane(Index index, Index taps) const {
        const Index image = split(index, images), row = index, in_group = split(index, channels);
        const Index channel = index * Index(channels_of_group) + in_group;
        const Index in_image = image * Index(channels_of_image) + channel;
        return {channel, in_image, row * taps * Index(images.value) + image};
    }
};

// A thread for each position of each plane. T is any type of the elements' size.
template <class T, class Index>
__global__ void __launch_bounds__(THREADS)
    unfold(T* __restrict__ columns, const T* __restrict__ image, int64_t count, Geometry<Index> geometry,
           Chunk<Index> chunk) {
    if (thread_in_grid() >= count) return;
    const Index thread = Index(thread_in_grid()), positions = Index(geometry.positions);
    Index index = thread;
    const Point<Index> point = geometry.template split_point<true>(index);
    const auto plane = chunk.plane(index, Index(geometry.taps));
    image += plane.in_image * Index(geometry.plane);
    columns += plane.in_columns * positions + (thread - index * positions);
    const Index row_length = Index(chunk.images.value) * positions;
    geometry.template for_each_tap<true>(point, [&](Index tap, Index element, bool exists) {
        columns[tap * row_length] = exists ? image[element] : T(0);
    });
}

// A thread for each element of each plane, which gathers every column's share of it. The bias may be null.
template <class T, class Index>
__global__ void __launch_bounds__(THREADS)
    fold(T* __restrict__ image, const T* __restrict__ columns, const T* bias, int64_t count,
         Geometry<Index> geometry, Chunk<Index> chunk) {
    if (thread_in_grid() >= count) return;
    const Index thread = Index(thread_in_grid()), positions = Index(geometry.positions);
    Index index = thread;
    const Point<Index> point = geometry.template split_point<false>(index);
    const auto plane = chunk.plane(index, Index(geometry.taps));
    columns += plane.in_columns * positions;
    const Index row_length = Index(chunk.images.value) * positions, size = Index(geometry.plane);
    Sum<T> sum = bias ? Sum<T>(bias[plane.channel]) : Sum<T>(0);
    geometry.template for_each_tap<false>(point, [&](Index tap, Index position, bool exists) {
        if (exists) sum += Sum<T>(columns[tap * row_length + position]);
    });
    image[plane.in_image * size + (thread - index * size)] = T(sum);
}

template <class Index>
struct Groups {
    Divisor<Index> count, channels, filters;
};

// A thread for each feature if FORWARD, and otherwise for each element of the image. The bias may be null.
template <class T, class Index, bool FORWARD>
__global__ void __launch_bounds__(THREADS) direct(T* __restrict__ out, const T* __restrict__ in,
                                                  const T* __restrict__ weight, const T* bias, int64_t count,
                                                  Geometry<Index> geometry, Groups<Index> groups) {
    if (thread_in_grid() >= count) return;
    const Index channels = Index(groups.channels.value), filters = Index(groups.filters.value);
    const Index inputs = FORWARD ? channels : filters, outputs = FORWARD ? filters : channels;
    const Index taps = Index(geometry.taps), plane = Index(FORWARD ? geometry.plane : geometry.positions);
    Index index = Index(thread_in_grid());
    const Point<Index> point = geometry.template split_point<FORWARD>(index);
    const Index output = split(index, FORWARD ? groups.filters : groups.channels);
    in += index * inputs * plane;
    const Index group = split(index, groups.count);
    weight += (group * filters * channels + (FORWARD ? output * channels : output)) * taps;

    Sum<T> sum = bias ? Sum<T>(bias[group * outputs + output]) : Sum<T>(0);
    for (Index input = 0; input < inputs; input++, in += plane, weight += FORWARD ? taps : channels * taps) {
        geometry.template for_each_tap<FORWARD>(point, [&](Index tap, Index other, bool exists) {
            if (exists) sum = multiply_add(Sum<T>(weight[tap]), Sum<T>(in[other]), sum);
        });
    }
    out[thread_in_grid()] = T(sum);
}

// A block for each weight, and along y for each run of the `count` positions of all the images. With several
// runs, their sums are left in `partial_sums`, which has the shape (runs, weights).
template <class T, class Index>
__global__ void __launch_bounds__(THREADS)
    direct_weight(T* out, Sum<T>* partial_sums, const T* __restrict__ image, const T* __restrict__ features,
                  int64_t count, Geometry<Index> geometry, Groups<Index> groups) {
    const Index channels = Index(groups.channels.value), all_groups = Index(groups.count.value);
    const Index plane = Index(geometry.plane), positions = Index(geometry.positions);
    Index filter = blockIdx.x, tap[AXES];
#pragma unroll
    for (int i = AXES - 1; i >= 0; i--) tap[i] = split(filter, geometry.axes[i].taps);
    const Index channel = split(filter, groups.channels);
    image += (groups.filters.quotient(filter) * channels + channel) * plane;
    features += filter * positions;
    const Index image_stride = all_groups * channels * plane;
    const Index features_stride = all_groups * Index(groups.filters.value) * positions;

    Sum<T> sum = 0;
#pragma unroll 4
    for (Index i = blockIdx.y * THREADS + threadIdx.x; i < Index(count); i += gridDim.y * THREADS) {
        Index number = i, element = 0;
        const Point<Index> point = geometry.template split_point<true>(number);
        bool exists = true;
#pragma unroll
        for (int j = 0; j < AXES; j++) exists &= geometry.template link<true>(j, point, tap[j], element);
        const Sum<T> feature = Sum<T>(features[number * features_stride + (i - number * positions)]);
        if (exists) sum = multiply_add(feature, Sum<T>(image[number * image_stride + element]), sum);
    }
    sum = merge_block(sum, Plus());
    if (threadIdx.x > 0) return;
    if (gridDim.y > 1) partial_sums[int64_t(blockIdx.y) * gridDim.x + blockIdx.x] = sum;
    else out[blockIdx.x] = T(sum);
}

template <class T>
__global__ void __launch_bounds__(THREADS) add_runs(T* out, const Sum<T>* partial_sums, int64_t weights,
                                                    int64_t runs) {
    if (thread_in_grid() >= weights) return;
    Sum<T> sum = 0;
    for (int64_t run = 0; run < runs; run++) sum += partial_sums[run * weights + thread_in_grid()];
    out[thread_in_grid()] = T(sum);
}

}  // namespace ctensor::convolution
