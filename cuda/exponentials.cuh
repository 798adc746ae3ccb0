// The denominator of a softmax, found in one pass over a line.
#pragma once

#include "teams.cuh"

namespace ctensor {

// `sum` is that of exp(x - peak), where `peak` is the largest x so far. A NaN may be missed as the peak. It
// still reaches the sum, and from there its whole line.
template <class Real>
struct Exponentials {
    // Finite, since a line may begin with -inf, and -inf minus itself is NaN.
    Real peak = IS_SAME<Real, float> ? -0x1.fffffep127 : -0x1.fffffffffffffp1023;
    Real sum = 0;

    static Real larger(Real a, Real b) { return fmax(a, b); }

    void raise_peak(Real higher) {
        sum *= exp(peak - higher);
        peak = higher;
    }

    template <class Stretch, class Element>
    void add(Stretch stretch, Element element) {
        raise_peak(larger(peak, stretch.fold(element, [](Real a, Real b) { return larger(a, b); })));
        sum += stretch.fold([&](int i) { return exp(element(i) - peak); }, Plus());
    }

    // The peaks are merged first, so that each member takes one exponential and not one for every merge.
    template <class Team>
    void merge_team() {
        raise_peak(Team::merge(peak, [](Real a, Real b) { return larger(a, b); }));
        sum = Team::merge(sum, Plus());
    }
};

// Fills in `totals`, one for each of the team's lines.
template <class Team, class T, class Index, class OffsetOf>
void sum_exponentials(Exponentials<Wide<T>>* totals, const T* lines, Index length, OffsetOf offset_of) {
    Team::each(lines, length, [&](auto stretch) {
        auto elements = stretch.read(lines, offset_of);
#pragma unroll
        for (int line = 0; line < Team::LINES; line++) {
            totals[line].add(stretch, [&](int i) { return elements(line, i); });
        }
    });
#pragma unroll
    for (int line = 0; line < Team::LINES; line++) totals[line].template merge_team<Team>();
}

}  // namespace ctensor
