// Distributions with a parameter for each element, and the slopes of their samples.
//
// All operands but the generator's state are contiguous, and of one shape.
#include <math.h>

#include "../../formulas_sample_slopes.hpp"
#include "../../formulas_samplers.hpp"
#include "random_engine.hpp"
#include "table.hpp"

namespace ctensor {
namespace {

struct Source {
    GeneratorState& state;

    double uniform() {
        const uint64_t high = state.twister.next() & 0x1FFFFF;
        return double(int64_t(high << 32 | state.twister.next())) * 0x1p-53;
    }

    // Box and Muller's transform gives two numbers, and the generator keeps the second.
    double normal() {
        state.has_spare_normal = !state.has_spare_normal;
        if (!state.has_spare_normal) return state.spare_normal;
        const double angle = 2 * M_PI * uniform(), radius = sqrt(-2 * log(1 - uniform()));
        state.spare_normal = radius * sin(angle);
        return radius * cos(angle);
    }
};

// [out, state, parameter...], with one parameter or two. Where an element's draws start depends on all
// before it, so this is one thread's work.
template <class Sampler, class T>
struct Sample {
    static Status run(Call& call) {
        Source source{*call.operands[1].as<GeneratorState>()};
        T* out = call.operands[0].as<T>();
        const T *first = call.operands[2].as<T>(), *last = call.operands[call.operand_count - 1].as<T>();
        for (int64_t i = 0; i < call.operands[0].numel; i++) {
            out[i] = T(Sampler::draw(source, first[i], last[i]));
        }
        return OK;
    }
};

// [out, sample, parameter, total, digamma], in float64.
template <class Slope>
Status find_slopes(Call& call) {
    auto at = [&](int operand, int64_t i) -> double& { return call.operands[operand].as<double>()[i]; };
    parallel_for(call.operands[0].numel, 512, [&](int64_t i, int64_t end) {
        for (; i < end; i++) at(0, i) = Slope::at(at(1, i), at(2, i), at(3, i), at(4, i));
    });
    return OK;
}

template <class T> using Poisson = Sample<samplers::Poisson, T>;
template <class T> using Binomial = Sample<samplers::Binomial, T>;
template <class T> using Gamma = Sample<samplers::Gamma, T>;

const Family family([](Table& table) {
    add_floats<Poisson>(table, "poisson");
    add_floats<Binomial>(table, "binomial");
    add_floats<Gamma>(table, "gamma");
    table.push_back({"gamma_slope", FLOAT64, find_slopes<sample_slopes::Gamma>});
    table.push_back({"beta_slope", FLOAT64, find_slopes<sample_slopes::Beta>});
});

}  // namespace
}  // namespace ctensor
