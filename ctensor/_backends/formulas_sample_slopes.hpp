// How a gamma or beta sample x moves with its first parameter while its quantile stays the same.
//
// That slope is -(d cdf / d parameter) / pdf. Each cdf is a factor much like the pdf, times a series or a
// continued fraction, and these are differentiated term by term. The caller supplies the digammas.
#pragma once

namespace ctensor::sample_slopes {

// A number, and its derivative by the parameter.
struct Dual {
    double value, slope = 0;

    Dual operator+(Dual b) const { return {value + b.value, slope + b.slope}; }
    Dual operator-() const { return {-value, -slope}; }
    Dual operator*(Dual b) const { return {value * b.value, slope * b.value + value * b.slope}; }
    Dual inverse() const { return {1 / value, -slope / value / value}; }

    // The derivative of this number times a factor, divided by that factor.
    double slope_with(double slope_of_log_factor) const { return slope + value * slope_of_log_factor; }

    bool still_changes(Dual total) const {
        return ::fabs(value) > 1e-16 * ::fabs(total.value) || ::fabs(slope) > 1e-16 * ::fabs(total.slope);
    }
};

struct Level {
    Dual numerator, denominator;
};

// 1 / (first + a_1 / (b_1 + a_2 / (b_2 + ...))), summed as a series by Steed's method.
template <class LevelAt>
Dual continued_fraction(Dual first, LevelAt level_at) {
    constexpr int MOST_LEVELS = 1 << 20;  // beyond any parameter whose samples float64 can tell apart
    Dual ratio = first.inverse(), term = ratio, total = term;
    for (int n = 1; n < MOST_LEVELS && term.still_changes(total); n++) {
        const Level level = level_at(n);
        const Dual next = (level.denominator + level.numerator * ratio).inverse();
        term = -(term * level.numerator * ratio * next);
        ratio = next;
        total = total + term;
    }
    return total;
}

struct Gamma {
    static constexpr double LARGE_SHAPE = 1e5;

    static double at(double x, double shape, double, double digamma) {
        if (x == 0) return 0;
        if (shape > LARGE_SHAPE) {
            // The start of Temme's expansion, where the series would need thousands of terms.
            const double excess = x / shape - 1;
            return (1 + excess) * (excess == 0 ? 1 : ::log1p(excess) / excess) * (1 + 1 / (6 * shape));
        }
        if (!(x > 0 && shape > 0)) return ::log(-1.0);
        if (x < shape + 1) {
            Dual term = Dual{shape, 1}.inverse(), below = term;
            for (int n = 1; term.still_changes(below); n++) {
                term = term * Dual{x} * Dual{shape + n, 1}.inverse();
                below = below + term;
            }
            return -x * below.slope_with(::log(x) - digamma);
        }
        const Dual above = continued_fraction({x + 1 - shape, -1}, [=](double n) {
            return Level{{n * (shape - n), n}, {x + 2 * n + 1 - shape, -1}};
        });
        return x * above.slope_with(::log(x) - digamma);
    }
};

// The slope of a Beta(alpha, total - alpha) sample over 1 - x, which is how Dirichlet's gradient takes it.
// `digamma` is that of alpha less that of the total.
struct Beta {
    static double at(double x, double alpha, double total, double digamma) {
        if (x == 0) return 0;
        // Anywhere else the fraction would run to its last level without converging.
        if (!(x > 0 && x <= 1 && alpha > 0 && total >= alpha)) return ::log(-1.0);
        const Dual a{alpha, 1}, b{total - alpha};
        // Each tail's fraction converges quickly on its own side of the mean.
        const bool is_low = x < (alpha + 1) / (total + 2);
        return x * (is_low ? -tail(x, a, b) : tail(1 - x, b, a)).slope_with(::log(x) - digamma);
    }

    // The cdf of Beta(a, b), divided by x^a (1 - x)^b / B(a, b).
    static Dual tail(double x, Dual a, Dual b) {
        return a.inverse() * continued_fraction({1}, [=](int n) {
            const Dual m{double(n / 2)}, top = n % 2 ? -(a + m) * (a + b + m) : m * (b + -m);
            return Level{top * Dual{x} * ((a + Dual{n - 1.0}) * (a + Dual{double(n)})).inverse(), {1}};
        });
    }
};

}  // namespace ctensor::sample_slopes
