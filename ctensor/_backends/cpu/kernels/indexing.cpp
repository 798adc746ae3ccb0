// Reading and writing the elements that tensors of indices choose.
//
// The operands are `indexed`, a dense partner and k >= 1 int64 indices, all of one shape. `indexed` has
// stride 0 along the dims that the indices choose. Params are [wrap_negative, size_1, stride_1, ...,
// size_k, stride_k], and a position means indexed[position] displaced by the sum of index_j * stride_j.
#include <atomic>

#include "../../formulas_combine.hpp"
#include "rows.hpp"

namespace ctensor {
namespace {

constexpr int FIRST_INDEX = 2;  // among the operands
constexpr int64_t PIECE_ELEMENTS = 16 << 10;

// The dim of the indexed tensor along which one index chooses.
struct Axis {
    int64_t size, stride, wrap;

    Axis() = default;
    Axis(const Call& call, int index)
        : size(call.params[1 + 2 * index].integer),
          stride(call.params[2 + 2 * index].integer),
          wrap(call.params[0].integer ? size : 0) {}

    int64_t wrapped(int64_t index) const { return index + (index < 0 ? wrap : 0); }
    bool holds(int64_t wrapped_index) const { return uint64_t(wrapped_index) < uint64_t(size); }
};

// With no early exit and no comparison, this vectorises on every instruction set.
bool all_hold(const int64_t* from, int64_t count, Axis axis) {
    std::atomic<bool> holds{true};
    parallel_for(count, 4 * PIECE_ELEMENTS, [&](int64_t begin, int64_t end) {
        int64_t signs = 0;
#pragma GCC unroll 4
        for (int64_t i = begin; i < end; i++) signs |= (from[i] + axis.wrap) | (axis.size - 1 - from[i]);
        if (signs < 0) holds = false;
    });
    return holds;
}

[[gnu::noinline]] const int64_t* find_bad_index(const RowLoops& loops, int loop, const Operand& index,
                                                const int64_t* from, const Axis& axis) {
    int64_t step = loops.stride(index, loop), count = step ? loops.size(loop) : 1;
    if (loop > 0) {
        const int64_t* bad = nullptr;
        for (int64_t i = 0; i < count && !bad; i++) {
            bad = find_bad_index(loops, loop - 1, index, from + i * step, axis);
        }
        return bad;
    }
    if (step == 1 && all_hold(from, count, axis)) return nullptr;
    for (int64_t i = 0; i < count; i++) {
        if (!axis.holds(axis.wrapped(from[i * step]))) return from + i * step;
    }
    return nullptr;
}

Status check_indices(Call& call) {
    for (int i = FIRST_INDEX; i < call.operand_count; i++) {
        const Operand& index = call.operands[i];
        Axis axis(call, i - FIRST_INDEX);
        RowLoops loops(index.sizes, index.ndim, index, nullptr, 0);
        int outermost = std::max(loops.count - 1, 0);
        if (const int64_t* bad = find_bad_index(loops, outermost, index, index.as<int64_t>(), axis)) {
            call.bad_index = *bad;
            call.bad_index_limit = axis.size;
            return INDEX_OUT_OF_RANGE;
        }
    }
    return OK;
}

// Whether the innermost loop runs along a row, over which no index changes.
bool has_rows(const Call& call, const RowLoops& loops) {
    for (int i = FIRST_INDEX; i < call.operand_count; i++) {
        if (loops.stride(call.operands[i], 0) != 0) return false;
    }
    return true;
}

// Steps through the runs of the loop `inner` in row-major order, for up to CAPACITY indices.
template <int CAPACITY>
struct Runs {
    const Call& call;
    const RowLoops& loops;
    const int inner;
    Axis axes[CAPACITY];
    const int64_t* indices[CAPACITY];
    int64_t starts[FIRST_INDEX + CAPACITY], steps[FIRST_INDEX + CAPACITY];  // for each operand

    Runs(const Call& call, const RowLoops& loops, int inner, const Slab* slab)
        : call(call), loops(loops), inner(inner) {
        for_each_operand([&](int i, const Operand& operand) {
            starts[i] = slab ? slab->begin * operand.strides[slab->dim] : 0;
            steps[i] = loops.stride(operand, inner);
            if (i < FIRST_INDEX) return;
            axes[i - FIRST_INDEX] = Axis(call, i - FIRST_INDEX);
            indices[i - FIRST_INDEX] = operand.as<int64_t>();
        });
    }

    int index_count() const { return CAPACITY == 1 ? 1 : call.operand_count - FIRST_INDEX; }
    int64_t offset(int i, int64_t position) const { return starts[i] + position * steps[i]; }

    // `counters` says where each outer loop stands. Returns false after the last run.
    bool advance(int64_t* counters) {
        for (int loop = inner + 1; loop < loops.count; loop++) {
            int64_t move = counters[loop] + 1 < loops.size(loop) ? 1 : -counters[loop];
            counters[loop] += move;
            for_each_operand([&](int i, const Operand& operand) {
                starts[i] += move * loops.stride(operand, loop);
            });
            if (move == 1) return true;
        }
        return false;
    }

    template <class Body>
    void for_each_operand(const Body& body) const {
        if constexpr (CAPACITY > 1) return for_each_operand_out_of_line(body);
        for (int i = 0; i <= FIRST_INDEX; i++) body(i, call.operands[i]);
    }

    // A copy of this loop in every walk would double the time to compile this file.
    template <class Body>
    [[gnu::noinline]] void for_each_operand_out_of_line(const Body& body) const {
        for (int i = 0; i < call.operand_count; i++) body(i, call.operands[i]);
    }
};

// In the commonest run, the index is contiguous and alone moves through the indexed operand, which takes half
// the instructions. Returns how far it came: it stops at an index that is negative or bad.
template <int INDEXED, class Visit>
int64_t walk_simple_run(const Runs<1>& run, int64_t length, const Visit& visit) {
    if (run.steps[FIRST_INDEX] != 1 || run.steps[INDEXED] != 0 || run.axes[0].stride != 1) return 0;
    const int64_t* indices = run.indices[0] + run.starts[FIRST_INDEX];
    const int64_t start = run.starts[INDEXED], step = run.steps[1 - INDEXED];
    const Axis axis = run.axes[0];
    int64_t position = 0, partner = run.starts[1 - INDEXED];
#pragma GCC unroll 4
    for (; position < length; position++, partner += step) {
        int64_t index = indices[position];
        if (__builtin_expect(!axis.holds(index), false)) break;
        if constexpr (INDEXED == 0) visit(start + index, partner);
        else visit(partner, start + index);
    }
    return position;
}

// Calls visit(offset in operand 0, offset in operand 1) for each position of the loops from `inner`
// outwards, and returns false at a bad index. INDEXED says which of the two the indices displace.
// Inlined, the hot loop would lose its registers to the caller.
template <int INDEXED, int CAPACITY, class Visit>
[[gnu::noinline]] bool walk_up_to(const Call& call, const RowLoops& loops, int inner, const Slab* slab,
                                  Visit visit) {
    Runs<CAPACITY> run(call, loops, inner, slab);
    int64_t length = loops.size(inner), counters[MAX_DIMS];
    for (int loop = inner + 1; loop < loops.count; loop++) counters[loop] = 0;
    do {
        int64_t position = 0;
        if constexpr (CAPACITY == 1) position = walk_simple_run<INDEXED>(run, length, visit);
        for (; position < length; position++) {
            int64_t offsets[2] = {run.offset(0, position), run.offset(1, position)};
            for (int j = 0; j < run.index_count(); j++) {
                const Axis& axis = run.axes[j];
                int64_t index = run.indices[j][run.offset(FIRST_INDEX + j, position)];
                if (__builtin_expect(!axis.holds(index), false)) {
                    index = axis.wrapped(index);
                    if (!axis.holds(index)) return false;
                }
                offsets[INDEXED] += index * axis.stride;
            }
            visit(offsets[0], offsets[1]);
        }
    } while (run.advance(counters));
    return true;
}

template <int INDEXED, class Visit>
bool walk(const Call& call, const RowLoops& loops, int inner, const Slab* slab, Visit visit) {
    if (call.operand_count == FIRST_INDEX + 1) return walk_up_to<INDEXED, 1>(call, loops, inner, slab, visit);
    return walk_up_to<INDEXED, MAX_DIMS>(call, loops, inner, slab, visit);
}

struct Assign {
    template <class T>
    static void element(T& to, T from) { to = from; }

    template <class T>
    static void row(T* to, const T* from, int64_t count) { copy_row(to, from, count); }
};

template <class Combine>
struct Accumulate {
    template <class T>
    static void element(T& to, T from) { to = Combine::of(to, from); }

    template <class T>
    static void row(T* __restrict to, const T* __restrict from, int64_t count) {
        for (int64_t i = 0; i < count; i++) element(to[i], from[i]);
    }
};

template <class Update, class T>
[[gnu::noinline]] void update_strided_row(T* to, int64_t to_step, const T* from, int64_t from_step,
                                          int64_t count) {
    for (int64_t i = 0; i < count; i++) Update::element(to[i * to_step], from[i * from_step]);
}

// One of `count` threads that all walk every row. Each target row belongs to one, by a hash of its offset.
struct Owner {
    uint64_t number = 0, count = 1;

    bool owns(uint64_t offset) const { return ((offset * 0x9E3779B97F4A7C15) >> 32) * count >> 32 == number; }
};

// Applies Update from source to target over a slab, or over everything. Returns false at a bad index.
template <class T, class Update, int INDEXED>
[[gnu::noinline]] bool transfer(const Call& call, const Slab* slab = nullptr, Owner owner = {}) {
    const Operand &target = call.operands[0], &source = call.operands[1];
    int64_t slab_shape[MAX_DIMS];
    const int64_t* shape = slab ? slab->shape_in(target, slab_shape) : target.sizes;
    RowLoops loops(shape, target.ndim, target, &source, call.operand_count - 1);
    T* to = target.as<T>();
    const T* from = source.as<T>();

    if (!has_rows(call, loops)) {
        auto visit = [=](int64_t at, int64_t source_at) { Update::element(to[at], from[source_at]); };
        return walk<INDEXED>(call, loops, 0, slab, visit);
    }
    int64_t length = loops.size(0), to_step = loops.stride(target, 0), from_step = loops.stride(source, 0);
    auto visit = [=](int64_t at, int64_t source_at) {
        if (owner.count > 1 && !owner.owns(at)) return;
        if (to_step == 1 && from_step == 1) Update::row(to + at, from + source_at, length);
        else update_strided_row<Update>(to + at, to_step, from + source_at, from_step, length);
    };
    return walk<INDEXED>(call, loops, 1, slab, visit);
}

// [out, indexed, index...]
template <class Item>
struct Gather {
    static Status run(Call& call) {
        const Operand& out = call.operands[0];
        int64_t pieces = out.numel / PIECE_ELEMENTS;
        if (pieces < 2) return transfer<Item, Assign, 1>(call) ? OK : check_indices(call);

        std::atomic<bool> failed{false};
        int cut = dim_to_cut(out, pieces);
        parallel_slabs(out, cut, pieces, [&](Slab slab) {
            if (!transfer<Item, Assign, 1>(call, &slab)) failed = true;
        });
        return failed ? check_indices(call) : OK;
    }
};

// [indexed, values, index...]. Nothing is written if an index is bad. However the work is shared, all the
// updates of one element are made in row-major order, and by one thread unless grouping them changes
// nothing, so the result is always the same.
template <class T, class Update>
struct ScatterWith {
    static constexpr int64_t SHORTEST_OWNED_ROW = 32;
    static constexpr int64_t SHORTEST_SLAB_BYTES = 1024;  // below this, threads fight over cache lines
    static constexpr bool IS_EXTREME = std::is_same_v<Update, Accumulate<combine::Maximum>> ||
                                       std::is_same_v<Update, Accumulate<combine::Minimum>>;
    static constexpr bool IS_EXACT_SUM =
        std::is_same_v<Update, Accumulate<combine::Sum>> && std::is_integral_v<T>;

    static Status run(Call& call) {
        if (Status status = check_indices(call)) return status;
        int64_t pieces = call.operands[0].numel / PIECE_ELEMENTS;
        if (pieces < 4 || !scatter_in_parallel(call, pieces)) transfer<T, Update, 0>(call);
        return OK;
    }

    static bool scatter_in_parallel(const Call& call, int64_t pieces) {
        const Operand& indexed = call.operands[0];
        int64_t threads = std::min<int64_t>(pieces, runtime->thread_count());
        if (threads == 1) return false;
        if constexpr (IS_EXTREME || IS_EXACT_SUM) {
            if (scatter_into_copies(call, threads)) return true;
        }

        // Along a dim that no index chooses, different positions are different elements.
        auto slabs_along = [&](int dim) {
            return indexed.sizes[dim] * indexed.strides[dim] * int64_t(sizeof(T)) / SHORTEST_SLAB_BYTES;
        };
        int cut = dim_to_cut(indexed, threads, [&](int dim) { return slabs_along(dim) >= threads; });
        if (cut >= 0) {
            pieces = std::min({pieces, slabs_along(cut), indexed.strides[cut] == 1 ? threads : 4 * threads});
            parallel_slabs(indexed, cut, pieces, [&](Slab slab) { transfer<T, Update, 0>(call, &slab); });
            return true;
        }
        RowLoops loops(indexed.sizes, indexed.ndim, indexed, call.operands + 1, call.operand_count - 1);
        if (!has_rows(call, loops) || loops.size(0) < SHORTEST_OWNED_ROW) return false;
        parallel_tasks(threads, [&](int64_t number) {
            transfer<T, Update, 0>(call, nullptr, Owner{uint64_t(number), uint64_t(threads)});
        });
        return true;
    }

    // Many updates of a short vector. Each thread applies a stretch of them to a copy of its own.
    static bool scatter_into_copies(const Call& call, int64_t threads) {
        const Operand& indexed = call.operands[0];
        if (indexed.ndim != 1 || indexed.strides[0] || call.operand_count != FIRST_INDEX + 1) return false;
        const Axis axis(call, 0);
        const int64_t spacing = axis.size + SHORTEST_SLAB_BYTES / sizeof(T);
        if (axis.stride != 1 || 4 * threads * spacing > indexed.numel) return false;
        T *target = indexed.as<T>(), *copies = scratch<T>(0, threads * spacing);
        if (!copies) return false;
        const int64_t share = ceil_div(indexed.numel, threads);
        parallel_slabs(indexed, 0, threads, [&](Slab slab) {
            T* copy = copies + slab.begin / share * spacing;
            if constexpr (IS_EXTREME) std::memcpy(copy, target, axis.size * sizeof(T));
            else std::memset(copy, 0, axis.size * sizeof(T));
            Operand operands[] = {indexed, call.operands[1], call.operands[FIRST_INDEX]};
            operands[0].data = reinterpret_cast<char*>(copy);
            transfer<T, Update, 0>({operands, FIRST_INDEX + 1, call.params, 0, 0}, &slab);
        });
        for (int64_t i = 0; i * share < indexed.numel; i++)
            update_strided_row<Update>(target, 1, copies + i * spacing, 1, axis.size);
        return true;
    }
};

template <class Item>
using Scatter = ScatterWith<Item, Assign>;

template <class T> using ScatterSum = ScatterWith<T, Accumulate<combine::Sum>>;
template <class T> using ScatterProduct = ScatterWith<T, Accumulate<combine::Product>>;
template <class T> using ScatterMaximum = ScatterWith<T, Accumulate<combine::Maximum>>;
template <class T> using ScatterMinimum = ScatterWith<T, Accumulate<combine::Minimum>>;

const Family family([](Table& table) {
    add_by_item_size<Gather>(table, "gather");
    add_by_item_size<Scatter>(table, "scatter");
    add_every_type<ScatterSum>(table, "scatter_add");
    add_wide_int64<ScatterSum>(table, "scatter_add");
    add_every_type<ScatterProduct>(table, "scatter_prod");
    add_every_type<ScatterMaximum>(table, "scatter_amax");
    add_every_type<ScatterMinimum>(table, "scatter_amin");
});

}  // namespace
}  // namespace ctensor
