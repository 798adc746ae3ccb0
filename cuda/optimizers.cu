// Optimizer steps, each a single pass over a parameter, its gradient and its state, which are contiguous.
#include "vocabulary.cuh"

#include "formulas_optimizers.hpp"

namespace ctensor::optimizers {

// WIDTH elements of any operand, from `offset` on.
template <int WIDTH>
struct Spot {
    static constexpr int SIZE = WIDTH;
    int64_t offset;

    // Zeros unless it is `wanted`.
    template <class T>
    Pack<Wide<T>, WIDTH> read(const T* operand, bool wanted = true) const {
        Pack<T, WIDTH> stored = {};
        if (wanted) stored = load<WIDTH>(operand + offset);
        Pack<Wide<T>, WIDTH> values;
#pragma unroll
        for (int i = 0; i < WIDTH; i++) values.items[i] = widen(stored.items[i]);
        return values;
    }

    template <class T>
    void write(T* operand, Pack<Wide<T>, WIDTH> values) const {
        Pack<T, WIDTH> stored;
#pragma unroll
        for (int i = 0; i < WIDTH; i++) stored.items[i] = T(values.items[i]);
        store(operand + offset, stored);
    }
};

template <int WIDTH, class Update>
void update_spots(int64_t count, Update update) {
    int64_t packed = count - count % WIDTH;
    for (int64_t i = thread_in_grid() * WIDTH; i < packed; i += threads_in_grid() * WIDTH) {
        update(Spot<WIDTH>{i});
    }
    if (WIDTH > 1 && packed + thread_in_grid() < count) update(Spot<1>{packed + thread_in_grid()});
}

// `velocities` may be null.
template <class T, int WIDTH>
__global__ void sgd(T* params, T* velocities, const T* grads, int64_t count, formulas::SgdOptions options) {
    const formulas::Sgd<Wide<T>> rule(options, velocities != nullptr);
    update_spots<WIDTH>(count, [&](auto spot) {
        auto param = spot.read(params), grad = spot.read(grads);
        auto velocity = spot.read(velocities, rule.reads_velocity);
#pragma unroll
        for (int i = 0; i < spot.SIZE; i++) rule.apply(param.items[i], velocity.items[i], grad.items[i]);
        spot.write(params, param);
        if (rule.has_velocity) spot.write(velocities, velocity);
    });
}

// `peaks` may be null.
template <class T, int WIDTH>
__global__ void adam(T* params, T* means, T* squares, T* peaks, const T* grads, int64_t count,
                     formulas::AdamOptions options) {
    const formulas::Adam<Wide<T>> rule(options, peaks != nullptr);
    update_spots<WIDTH>(count, [&](auto spot) {
        auto param = spot.read(params), grad = spot.read(grads), mean = spot.read(means);
        auto square = spot.read(squares), peak = spot.read(peaks, rule.has_peak);
#pragma unroll
        for (int i = 0; i < spot.SIZE; i++) {
            rule.apply(param.items[i], mean.items[i], square.items[i], peak.items[i], grad.items[i]);
        }
        spot.write(params, param);
        spot.write(means, mean);
        spot.write(squares, square);
        if (rule.has_peak) spot.write(peaks, peak);
    });
}

}  // namespace ctensor::optimizers
