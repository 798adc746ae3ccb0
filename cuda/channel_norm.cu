// The steps of batch norm and group norm: see kernels/channel_norm.cpp for lines and strips.
#include "layout.cuh"
#include "norms.cuh"

namespace ctensor::channel_norm {

// An operand seen as (length / run, count, run). The teams share out its middle dim: lines, or strips.
template <class Index>
struct Parts {
    int64_t count, length;
    Divisor<Index> run;
};

// Where the parts of this thread's team lie. A team beyond the last has a length of 0.
template <class Team, class Index>
struct Place {
    bool exists;
    Index first, start, length, gap;
    Divisor<Index> run;

    explicit Place(Parts<Index> parts) : exists(Team::first_line() < parts.count), run(parts.run) {
        first = exists ? Team::first_line() : 0;
        start = first * Index(run.value);
        length = exists ? parts.length : 0;
        gap = (parts.count - 1) * run.value;
    }

    Index operator()(Index position) const { return position + run.quotient(position) * gap; }
    int64_t share(int part) const { return int64_t(first + part) * gridDim.y + blockIdx.y; }
};

template <class Real>
struct Measurements {
    Real *mean, *variance, *running_mean, *running_var;
    double momentum;

    void write(int64_t line, Moments<Real> moments) const {
        mean[line] = moments.mean;
        variance[line] = moments.squares / moments.count;
        if (!running_mean) return;
        Real pull = momentum, unbiased = moments.squares / (moments.count - 1);
        running_mean[line] = pull * moments.mean + (1 - pull) * running_mean[line];
        running_var[line] = pull * unbiased + (1 - pull) * running_var[line];
    }
};

// If blocks share a line, each leaves its part in `shares`.
template <class T, class Team, class Index>
__global__ void __launch_bounds__(NORM_THREADS) moments(
    Measurements<Wide<T>> results, Moments<Wide<T>>* shares, const T* __restrict__ input,
    Parts<Index> lines) {
    using Found = Moments<Wide<T>>;
    const Place<Team, Index> place(lines);
    input += place.start;
    Found found[Team::LINES] = {};
    Team::each(input, place.length, [&](auto stretch) {
        auto elements = stretch.read(input, place);
#pragma unroll
        for (int line = 0; line < Team::LINES; line++) {
            found[line] = found[line] + Found::of(stretch, [&](int i) { return elements(line, i); });
        }
    });
#pragma unroll
    for (int line = 0; line < Team::LINES; line++) {
        Found total = Team::merge(found[line], Plus());
        if (!place.exists || !Team::is_leader()) continue;
        if (shares) shares[place.share(line)] = total;
        else results.write(place.first + line, total);
    }
}

// A block finishes one line.
template <class Real>
__global__ void finish_moments(Measurements<Real> results, const Moments<Real>* shares, int64_t count) {
    Moments<Real> total = add_shares(shares + blockIdx.x * count, count);
    if (threadIdx.x == 0) results.write(blockIdx.x, total);
}

// What is known of each strip.
template <class Real>
struct Known {
    const Real *means, *variances, *weights;
    int64_t strips, channels;
    double eps;

    template <class Index>
    Index line(Index strip) const { return strip / Index(strips); }
    template <class Index>
    Real mean(Index strip) const { return means[line(strip)]; }
    template <class Index>
    Real scale(Index strip) const { return 1 / sqrt(variances[line(strip)] + Real(eps)); }
    template <class Index>
    Real weight(Index strip) const { return weights ? weights[strip % Index(channels)] : 1; }
};

template <class T, class Team, class Index>
__global__ void __launch_bounds__(NORM_THREADS) forward(
    T* __restrict__ out, const T* __restrict__ input, Known<Wide<T>> known, const Wide<T>* bias,
    Parts<Index> strips) {
    const Place<Team, Index> place(strips);
    Wide<T> means[Team::LINES], scales[Team::LINES], shifts[Team::LINES];
#pragma unroll
    for (int part = 0; part < Team::LINES; part++) {
        Index strip = place.first + part;
        means[part] = known.mean(strip);
        scales[part] = known.scale(strip) * known.weight(strip);
        shifts[part] = bias ? bias[strip % Index(known.channels)] : 0;
    }
    Team::each(input + place.start, place.length, [&](auto stretch) {
        auto elements = stretch.read(input + place.start, place);
        stretch.write(out + place.start, place, [&](int part, int i) {
            return fma(elements(part, i) - means[part], scales[part], shifts[part]);
        });
    });
}

// Each block leaves its part of a strip's sums in `shares`. The dot product is yet to be scaled.
template <class T, class Team, class Index>
__global__ void __launch_bounds__(NORM_THREADS) strip_sums(
    Sums<Wide<T>>* shares, const T* __restrict__ grad, const T* __restrict__ input, Known<Wide<T>> known,
    Parts<Index> strips) {
    using Real = Wide<T>;
    const Place<Team, Index> place(strips);
    Real means[Team::LINES];
#pragma unroll
    for (int part = 0; part < Team::LINES; part++) means[part] = known.mean(Index(place.first + part));
    Sums<Real> sums[Team::LINES] = {};
    Team::each(input + place.start, place.length, [&](auto stretch) {
        auto grads = stretch.read(grad + place.start, place);
        auto elements = stretch.read(input + place.start, place);
#pragma unroll
        for (int part = 0; part < Team::LINES; part++) {
            auto term = [&](int i) {
                return Sums<Real>{grads(part, i) * (elements(part, i) - means[part]), grads(part, i)};
            };
            sums[part] = sums[part] + stretch.fold(term, Plus());
        }
    });
#pragma unroll
    for (int part = 0; part < Team::LINES; part++) {
        Sums<Real> total = Team::merge(sums[part], Plus());
        if (place.exists && Team::is_leader()) shares[place.share(part)] = total;
    }
}

// A block finishes the strips of one line, one for each threadIdx.y, and adds them up by their weights.
template <class Real>
__global__ void __launch_bounds__(NORM_THREADS) finish_sums(
    Real* by_weight, Real* by_bias, Sums<Real>* of_lines, const Sums<Real>* shares, int64_t count,
    Known<Real> known) {
    Sums<Real> weighted = {};
    for (int64_t done = 0; done < known.strips; done += blockDim.y) {
        bool exists = done + threadIdx.y < known.strips;
        int64_t strip = blockIdx.x * known.strips + (exists ? done + threadIdx.y : 0);
        Sums<Real> total = add_shares(shares + strip * count, count);
        if (!exists || threadIdx.x != 0) continue;
        Real dot = total.dot * known.scale(strip), weight = known.weight(strip);
        by_weight[strip] = dot;
        by_bias[strip] = total.sum;
        weighted = weighted + Sums<Real>{dot * weight, total.sum * weight};
    }
    weighted = merge_block(weighted, Plus());
    if (thread_in_block() == 0) of_lines[blockIdx.x] = weighted;
}

template <class T, class Team, class Index>
__global__ void __launch_bounds__(NORM_THREADS) backward(
    T* __restrict__ grad_input, const T* __restrict__ grad, const T* __restrict__ input,
    const Sums<Wide<T>>* of_lines, int64_t measured, Known<Wide<T>> known, Parts<Index> strips) {
    using Real = Wide<T>;
    const Place<Team, Index> place(strips);
    Real means[Team::LINES], gains[Team::LINES], slopes[Team::LINES], offsets[Team::LINES];
#pragma unroll
    for (int part = 0; part < Team::LINES; part++) {
        Index strip = place.first + part;
        Real scale = known.scale(strip), share = scale / Real(strips.length * known.strips);
        Sums<Real> sums = of_lines[known.line(strip)];
        means[part] = known.mean(strip);
        gains[part] = scale * known.weight(strip);
        slopes[part] = sums.dot * scale * share;
        offsets[part] = sums.sum * share;
    }
    Team::each(input + place.start, place.length, [&](auto stretch) {
        auto grads = stretch.read(grad + place.start, place);
        auto elements = stretch.read(input + place.start, place);
        stretch.write(grad_input + place.start, place, [&](int part, int i) {
            Real taken_back = fma(elements(part, i) - means[part], slopes[part], offsets[part]);
            return grads(part, i) * gains[part] - (measured ? taken_back : 0);
        });
    });
}

}  // namespace ctensor::channel_norm
