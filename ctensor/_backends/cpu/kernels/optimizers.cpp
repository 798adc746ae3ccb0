// Optimizer steps, each a single pass over a parameter, its gradient and its state.
//
// The operands are contiguous and have the parameter's numel, apart from Adam's step count.
#include <cmath>

#include "../../formulas.hpp"
#include "../../formulas_optimizers.hpp"
#include "parallel.hpp"
#include "simd.hpp"
#include "table.hpp"

namespace ctensor {
namespace {

template <class T>
struct WholeVector {
    Vec<T> load(const T* from) const { return ctensor::load(from); }
    void store(T* to, Vec<T> value) const { ctensor::store(to, value); }
};

// Calls update(lanes, offset) for each vector. Its loads and stores go through `lanes`.
template <class T, class Update>
void update_vectors(int64_t count, int64_t grain, const Update& shared_update) {
    parallel_for(count, grain, [&](int64_t begin, int64_t end) {
        const Update update = shared_update;  // no store can alias this copy, so it stays in registers
        for (; begin + LANES<T> <= end; begin += LANES<T>) update(WholeVector<T>(), begin);
        if (begin < end) update(Lanes<T>(end - begin), begin);
    });
}

// [param, momentum_buffer or absent, grad], params [lr, momentum, dampening, weight_decay, nesterov,
// maximize, first_step]. On the first step the buffer is only written.
template <class T>
struct SgdStep {
    static constexpr int64_t GRAIN = 32 << 10;

    static Status run(Call& call) {
        T* params = call.operands[0].as<T>();
        T* velocities = call.operands[1].as<T>();
        const T* grads = call.operands[2].as<T>();
        auto option = [&](int place) { return call.params[place].real; };
        const formulas::Sgd<T, Vec<T>> rule(
            {option(0), option(1), option(2), option(3), option(4), option(5), option(6)}, velocities);

        update_vectors<T>(call.operands[0].numel, GRAIN, [=](const auto& lanes, int64_t i) {
            Vec<T> param = lanes.load(params + i);
            Vec<T> velocity = rule.reads_velocity ? lanes.load(velocities + i) : Vec<T>(0);
            rule.apply(param, velocity, lanes.load(grads + i));
            if (rule.has_velocity) lanes.store(velocities + i, velocity);
            lanes.store(params + i, param);
        });
        return OK;
    }
};

// [param, exp_avg, exp_avg_sq, max_exp_avg_sq or absent, step, grad], params [lr, beta1, beta2, eps,
// weight_decay, decoupled, maximize]. `step` is one float32, which is incremented first.
template <class T>
struct AdamStep {
    static constexpr int64_t GRAIN = 8 << 10;

    static Status run(Call& call) {
        T* params = call.operands[0].as<T>();
        T* means = call.operands[1].as<T>();
        T* squares = call.operands[2].as<T>();
        T* peaks = call.operands[3].as<T>();
        double step = ++*call.operands[4].as<float>();
        const T* grads = call.operands[5].as<T>();
        auto option = [&](int place) { return call.params[place].real; };
        double lr = option(0), beta1 = option(1), beta2 = option(2);
        double step_size = lr / (1 - std::pow(beta1, step));
        double unbias_root = 1 / std::sqrt(1 - std::pow(beta2, step));
        const formulas::Adam<T, Vec<T>> rule(
            {lr, beta1, beta2, option(3), option(4), option(5), option(6), step_size, unbias_root}, peaks);

        update_vectors<T>(call.operands[0].numel, GRAIN, [=](const auto& lanes, int64_t i) {
            Vec<T> param = lanes.load(params + i), mean = lanes.load(means + i);
            Vec<T> square = lanes.load(squares + i), peak = rule.has_peak ? lanes.load(peaks + i) : Vec<T>(0);
            rule.apply(param, mean, square, peak, lanes.load(grads + i));
            lanes.store(means + i, mean);
            lanes.store(squares + i, square);
            if (rule.has_peak) lanes.store(peaks + i, peak);
            lanes.store(params + i, param);
        });
        return OK;
    }
};

const Family family([](Table& table) {
    add_floats<SgdStep>(table, "sgd_step");
    add_floats<AdamStep>(table, "adam_step");
});

}  // namespace
}  // namespace ctensor
