// Cutting a loop into pieces, and sharing those between threads.
#pragma once

#include <algorithm>

#include "../runtime.hpp"

namespace ctensor {

extern const Runtime* runtime;

constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t size, int64_t unit) { return ceil_div(size, unit) * unit; }

// The size of the equal blocks, each a multiple of `unit` and about `limit` at most, that cover `size`.
inline int64_t even_block(int64_t size, int64_t limit, int64_t unit = 1) {
    return size <= limit ? size : round_up(ceil_div(size, ceil_div(size, std::max<int64_t>(limit, 1))), unit);
}

template <class Task>
void parallel_tasks(int64_t count, const Task& task) {
    if (count == 1) return task(0);
    auto run = [](void* context, int64_t index) { (*static_cast<const Task*>(context))(index); };
    runtime->run_tasks(count, run, const_cast<Task*>(&task));
}

// Calls body(begin, end) on pieces of `grain` items. Where the pieces fall does not depend on the
// number of threads.
template <class Body>
void parallel_for(int64_t count, int64_t grain, const Body& body) {
    if (count <= grain) return body(0, count);
    parallel_tasks(ceil_div(count, grain), [&](int64_t piece) {
        body(piece * grain, std::min(count, (piece + 1) * grain));
    });
}

template <class T>
T* scratch(int slot, int64_t count) {
    return static_cast<T*>(runtime->scratch(slot, count * sizeof(T)));
}

}  // namespace ctensor
