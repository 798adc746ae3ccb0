// What the norms find in one pass over a line: its moments, or the two sums of its gradients.
#pragma once

#include "teams.cuh"

namespace ctensor {

constexpr int NORM_THREADS = 256;

// `squares` is the sum of the squared distances from `mean`.
template <class Real>
struct Moments {
    Real count, mean, squares;

    template <class Stretch, class Element>
    static Moments about(Real mean, Stretch stretch, Element element) {
        auto square = [&](int i) { return (element(i) - mean) * (element(i) - mean); };
        return {Real(stretch.size()), mean, stretch.fold(square, Plus())};
    }

    // Measuring from the first element makes the mean of equal elements exact.
    template <class Stretch, class Element>
    static Moments of(Stretch stretch, Element element) {
        Real count = stretch.size(), first = element(0);
        Real mean = first + stretch.fold([&](int i) { return element(i) - first; }, Plus()) / count;
        return about(mean, stretch, element);
    }

    Moments operator+(Moments other) const {
        Real total = count + other.count, share = other.count / fmax(total, Real(1)), gap = other.mean - mean;
        return {total, fma(gap, share, mean), fma(gap * (count * share), gap, squares + other.squares)};
    }
};

// Of some gradients: their dot product with the standardised input, and their sum.
template <class Real>
struct Sums {
    Real dot, sum;

    Sums operator+(Sums other) const { return {dot + other.dot, sum + other.sum}; }
};

// Adds up what several blocks found for one line. It takes the threads that have the same threadIdx.y.
template <class Total>
Total add_shares(const Total* shares, int64_t count) {
    Total total = {};
    for (int64_t i = threadIdx.x; i < count; i += blockDim.x) total = total + shares[i];
    return merge_along_x(total, Plus());
}

}  // namespace ctensor
