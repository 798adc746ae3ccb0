// Reductions that add or multiply. Their operands are described in reduce.hpp.
#include <cmath>
#include <limits>
#include <memory>
#include <new>

#include "casts.hpp"
#include "reduce.hpp"
#include "table.hpp"

namespace ctensor {
namespace {

template <class T>
using Total = std::conditional_t<std::is_floating_point_v<T>, T, int64_t>;

template <class T>
using Accumulator = Reducer<T, Total<T>, PackOf<Total<T>>>;

// Params: [divisor]. Bool and the integers give int64, and are not divided.
template <class T>
struct Sum : Accumulator<T> {
    using Pack = PackOf<Total<T>>;
    double divisor;

    static Pack neutral() { return Pack(0); }
    static Pack merge(Pack a, Pack b) { return a + b; }
    Pack finish(Pack sum) const {
        if constexpr (std::is_floating_point_v<T>) return divisor == 1 ? sum : sum / T(divisor);
        else return sum;
    }

    static Status run(Call& call) { return reduce(call, Sum{{}, call.params[0].real}); }
};

// Bool and the integers give int64.
template <class T>
struct Product : Accumulator<T> {
    using Pack = PackOf<Total<T>>;

    static Pack neutral() { return Pack(1); }
    static Pack merge(Pack a, Pack b) { return a * b; }

    static Status run(Call& call) { return reduce<Product>(call); }
};

// Runs a float64 reduction for float32 operands, by way of a row-major copy.
Status reduce_in_float64(const Call& call, KernelFunction kernel) {
    const Operand &out = call.operands[0], &input = call.operands[1];
    std::unique_ptr<double[]> memory(new (std::nothrow) double[out.numel + input.numel]);
    if (!memory) return OUT_OF_MEMORY;
    int64_t strides[MAX_DIMS];
    for (int64_t dim = input.ndim - 1, stride = 1; dim >= 0; dim--) {
        strides[dim] = stride;
        stride *= input.sizes[dim];
    }
    char *results = reinterpret_cast<char*>(memory.get()), *elements = results + out.numel * sizeof(double);
    Operand operands[] = {{results, out.sizes, out.strides, out.numel, out.ndim, FLOAT64, true},
                          {elements, input.sizes, strides, input.numel, input.ndim, FLOAT64, true},
                          input};
    Call widening{operands + 1, 2}, reducing{operands, 2, call.params};
    copy(widening);
    if (Status status = kernel(reducing)) return status;
    convert(out.data, FLOAT32, results, FLOAT64, out.numel);
    return OK;
}

// Params: [divisor, take_root]. The first pass finds the mean. The second sums the deviations from it
// as well as their squares: the deviations would cancel but for the mean's rounding, so they measure it.
template <class T>
struct Variance : Reducer<T, T, Vec<T>, Pair<Vec<T>>> {
    using Sums = Pair<Vec<T>>;
    static constexpr bool IS_SECOND_PASS = true;
    T count;
    T divisor;
    bool take_root;
    Vec<T> earlier{T(0)};

    Vec<T> neutral() const { return earlier; }
    Sums term(Vec<T> x, Vec<T>) const {
        Vec<T> deviation = x - earlier;
        return {deviation, deviation * deviation};
    }
    static Sums merge(Sums a, Sums b) { return {a.first + b.first, a.second + b.second}; }
    Vec<T> finish(Sums sums) const {
        auto [deviations, squares] = sums;
        Vec<T> excess = deviations / count * deviations;
        Vec<T> centred = xsimd::select(xsimd::isinf(squares), squares, squares - excess);
        Vec<T> variance = xsimd::select(centred < T(0), Vec<T>(0), centred) / divisor;
        return take_root ? xsimd::sqrt(variance) : variance;
    }

    static Status run(Call& call) {
        double count = call.operands[1].numel / call.operands[0].numel;
        if (Status status = reduce(call, Sum<T>{{}, count})) return status;
        bool take_root = call.params[1].integer;
        Status status = reduce(call, Variance{{}, T(count), T(call.params[0].real), take_root});
        if (status || std::is_same_v<T, double>) return status;
        // The sum of squares overflowed, or lost digits that its root would show.
        auto is_doubtful = [=](T result) { return std::isinf(result) || (take_root && result < 1e-15); };
        const T* results = call.operands[0].as<T>();
        if (std::none_of(results, results + call.operands[0].numel, is_doubtful)) return OK;
        return reduce_in_float64(call, Variance<double>::run);
    }
};

template <class T>
struct PlainNorm : Accumulator<T> {
    static Vec<T> neutral() { return T(0); }
    static Vec<T> term(Vec<T> x, Vec<T>) { return x * x; }
    static Vec<T> merge(Vec<T> a, Vec<T> b) { return a + b; }
    static Vec<T> finish(Vec<T> squares) { return xsimd::sqrt(squares); }
};

// The Euclidean norm. Where the plain one is infinite, or so small that squares may have underflowed, a
// second pass scales the elements by a power of two, which is exact.
template <class T>
struct Norm : PlainNorm<T> {
    static constexpr bool IS_SECOND_PASS = true;
    static constexpr T HUGE_NORM = std::numeric_limits<T>::infinity();
    static constexpr T TINY_NORM = sizeof(T) == 4 ? 0x1p-40 : 0x1p-320;
    static constexpr T SCALE = sizeof(T) == 4 ? 0x1p96 : 0x1p768;
    Vec<T> earlier{T(0)};

    Vec<T> scale() const {
        Vec<T> upward = xsimd::select(earlier < TINY_NORM, Vec<T>(SCALE), Vec<T>(1));
        return xsimd::select(earlier == HUGE_NORM, Vec<T>(1 / SCALE), upward);
    }
    Vec<T> term(Vec<T> x, Vec<T> position) const { return PlainNorm<T>::term(x * scale(), position); }
    Vec<T> finish(Vec<T> squares) const { return xsimd::sqrt(squares) / scale(); }

    static Status run(Call& call) {
        if (Status status = reduce<PlainNorm<T>>(call)) return status;
        const T* norms = call.operands[0].as<T>();
        auto is_doubtful = [](T norm) { return norm < TINY_NORM || norm == HUGE_NORM; };
        return std::any_of(norms, norms + call.operands[0].numel, is_doubtful) ? reduce<Norm>(call) : OK;
    }
};

const Family family([](Table& table) {
    add_every_type<Sum>(table, "sum");
    add_every_type<Product>(table, "prod");
    add_floats<Variance>(table, "var");
    add_floats<Norm>(table, "norm2");
});

}  // namespace
}  // namespace ctensor
