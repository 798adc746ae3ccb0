// The distributions that take an unknown number of draws, for the CPU's kernels and CUDA's.
//
// `source` has uniform(), in [0, 1), and normal(). The order of the draws is what makes the CPU's numbers
// PyTorch's. On a GPU a parameter may not have been refused yet, so every loop ends whatever it is given.
#pragma once

namespace ctensor::samplers {

inline bool is_finite(double x) { return x - x == 0; }

// Hormann's transformed rejection: a uniform number is bent into nearly the wanted distribution.
struct Hat {
    double a, b, centre;
    double sure;  // a candidate near the middle is accepted at once if its height is below this

    struct Candidate {
        double count, height, from_edge;
        bool is_sure;
    };

    template <class Source>
    Candidate draw(Source& source) const {
        const double u = source.uniform() - 0.5, v = source.uniform(), from_edge = 0.5 - ::fabs(u);
        return {::floor((2 * a / from_edge + b) * u + centre), v, from_edge, from_edge >= 0.07 && v <= sure};
    }

    double log_height(Candidate x, double scale) const {
        return ::log(x.height * scale / (a / (x.from_edge * x.from_edge) + b));
    }
};

// Below this mean, counting events one by one is quicker than rejection, whose constants fail there.
constexpr double SMALL_MEAN = 10;

struct Poisson {
    template <class Source>
    static double draw(Source& source, double rate, double) {
        if (!(rate > 0 && is_finite(rate))) return rate;
        if (rate < SMALL_MEAN) {
            const double limit = ::exp(-rate);
            double count = 0;
            for (double product = source.uniform(); product > limit; product *= source.uniform()) count++;
            return count;
        }
        const double b = 0.931 + 2.53 * ::sqrt(rate);
        const Hat hat{-0.059 + 0.02483 * b, b, rate + 0.43, 0.9277 - 3.6224 / (b - 2)};
        while (true) {
            const Hat::Candidate x = hat.draw(source);
            if (x.is_sure) return x.count;
            if (x.count < 0 || (x.from_edge < 0.013 && x.height > x.from_edge)) continue;
            const double log_mass = x.count * ::log(rate) - rate - ::lgamma(x.count + 1);
            if (hat.log_height(x, 1.1239 + 1.1328 / (b - 3.4)) <= log_mass) return x.count;
        }
    }
};

struct Binomial {
    template <class Source>
    static double draw(Source& source, double trials, double p) {
        if (trials <= 0 || p <= 0) return 0;
        if (p >= 1) return trials;
        if (!is_finite(trials * p)) return trials * p;
        const double rarer = p <= 0.5 ? p : 1 - p;
        const bool is_few = trials * rarer < SMALL_MEAN;
        const double count = is_few ? by_waiting(source, trials, rarer) : by_rejection(source, trials, rarer);
        return p <= 0.5 ? count : trials - count;
    }

    // The gaps between successes are geometric.
    template <class Source>
    static double by_waiting(Source& source, double trials, double p) {
        const double log_failure = ::log1p(-p);
        for (double count = 0, used = 0;; count++) {
            used += ::ceil(::log(source.uniform()) / log_failure);
            if (used > trials) return count;
        }
    }

    template <class Source>
    static double by_rejection(Source& source, double trials, double p) {
        const double deviation = ::sqrt(trials * p * (1 - p)), b = 1.15 + 2.53 * deviation;
        const Hat hat{-0.0873 + 0.0248 * b + 0.01 * p, b, trials * p + 0.5, 0.92 - 4.2 / b};
        auto log_mass = [=](double k) {
            return k * ::log(p / (1 - p)) - ::lgamma(k + 1) - ::lgamma(trials - k + 1);
        };
        while (true) {
            const Hat::Candidate x = hat.draw(source);
            if (x.count < 0 || x.count > trials) continue;
            if (x.is_sure) return x.count;
            const double beside_mode = log_mass(x.count) - log_mass(::floor((trials + 1) * p));
            if (hat.log_height(x, (2.83 + 5.1 / b) * deviation) <= beside_mode) return x.count;
        }
    }
};

// Marsaglia and Tsang's method: the cube of a scaled normal number is nearly gamma.
struct Gamma {
    template <class Source>
    static double draw(Source& source, double shape, double) {
        if (!(shape > 0)) return shape;
        // The method needs a shape of 1 or more. A smaller one is raised, and the result scaled down.
        const double scale = shape < 1 ? ::pow(1 - source.uniform(), 1 / shape) : 1;
        const float third = 1.0f / 3;  // rounded, because only then do float64 samples equal PyTorch's
        const double d = (shape < 1 ? shape + 1 : shape) - third, c = 1 / ::sqrt(9 * d);
        while (true) {
            const double x = source.normal(), root = 1 + c * x;
            if (root <= 0) continue;
            const double v = root * root * root, u = 1 - source.uniform(), square = x * x;
            if (u < 1 - 0.0331 * square * square || ::log(u) < square / 2 + d * (1 - v + ::log(v))) {
                return scale * d * v;
            }
        }
    }
};

}  // namespace ctensor::samplers
