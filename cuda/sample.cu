// Distributions with a parameter for each element, and their slopes. See cpu/kernels/samplers.cpp.
#include "formulas_sample_slopes.hpp"
#include "formulas_samplers.hpp"
#include "philox.cuh"

namespace ctensor::sample {

constexpr int THREADS = 128;

struct Source {
    RandomStream stream;

    double uniform() { return stream.fraction<double>(); }

    double normal() {
        const double radius = sqrt(-2 * log(stream.open_fraction<double>()));
        return radius * cospi(2 * uniform());
    }
};

template <class Sampler, class T>
__global__ void __launch_bounds__(THREADS)
    draw(T* out, const T* first, const T* last, int64_t count, RandomStreams streams) {
    const int64_t i = thread_in_grid();
    Source source{streams[i]};
    if (i < count) out[i] = T(Wide<T>(Sampler::draw(source, widen(first[i]), widen(last[i]))));
}

template <class Slope>
__global__ void __launch_bounds__(THREADS)
    find_slopes(double* out, const double* x, const double* parameter, const double* total,
                const double* digamma, int64_t count) {
    const int64_t i = thread_in_grid();
    if (i < count) out[i] = Slope::at(x[i], parameter[i], total[i], digamma[i]);
}

}  // namespace ctensor::sample
