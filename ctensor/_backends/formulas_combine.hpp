// How a scatter joins an element with the one already in its place, for the CPU's kernels and CUDA's.
#pragma once

namespace ctensor::combine {

struct Sum {
    template <class T>
    static T of(T a, T b) { return T(a + b); }
};

struct Product {
    template <class T>
    static T of(T a, T b) { return T(a * b); }

    static bool of(bool a, bool b) { return a && b; }
};

// To these two, NaN wins.
struct Maximum {
    template <class T>
    static T of(T a, T b) { return b != b ? b : b > a ? b : a; }
};

struct Minimum {
    template <class T>
    static T of(T a, T b) { return b != b ? b : b < a ? b : a; }
};

}  // namespace ctensor::combine
