// Turning a formula into a loop for the driver, and that into a kernel.
#pragma once

#include <utility>

#include "elementwise_driver.hpp"
#include "table.hpp"
#include "vector_math_extra.hpp"

// The vocabulary for numbers. That for vectors is xsimd's, except where the headers above have their own.
namespace ctensor::formulas {

template <class T>
T select(bool condition, T a, T b) { return condition ? a : b; }

template <class T, class = std::enable_if_t<std::is_integral_v<T>>>
T fma(T a, T b, T c) { return a * b + c; }

template <class T, class = std::enable_if_t<std::is_integral_v<T>>>
T abs(T x) { return x < 0 ? -x : x; }

}  // namespace ctensor::formulas

#include "../../formulas.hpp"
#include "../../formulas_integer.hpp"
#include "../../formulas_math.hpp"

namespace ctensor {

// One row of an input, a vector at a time.
template <class T>
class VectorReader {
  public:
    VectorReader(const Plane& plane, int64_t row)
        : data(plane.row<T>(row)), repeats(plane.column_stride == 0), first(*data) {}

    Vec<T> at(int64_t i) const { return repeats ? first : load(data + i); }

    // Padding with 1 keeps the unused lanes off the slow paths of log and of division.
    Vec<T> at(int64_t i, int64_t count) const { return repeats ? first : Lanes<T>(count).load(data + i, 1); }

    void prefetch(int64_t i) const {
        if (!repeats) __builtin_prefetch(data + i);
    }

  private:
    const T* data;
    bool repeats;
    Vec<T> first;
};

// The same, for a row with any stride.
template <class T>
class StridedReader {
  public:
    StridedReader(const Plane& plane, int64_t row) : data(plane.row<T>(row)), stride(plane.column_stride) {}

    Vec<T> at(int64_t i) const {
        if (stride == 1) return load(data + i);
        return stride == 2 ? load_every_other(data + 2 * i) : gather(data + i * stride, stride);
    }

    Vec<T> at(int64_t i, int64_t count) const { return gather(data + i * stride, stride, count); }

  private:
    const T* data;
    int64_t stride;
};

// Overlaps a long row's arithmetic with its memory traffic. Returns how many elements it has done.
template <class Formula, class T, class... Reader>
CTENSOR_INLINE int64_t start_long_row(T* out, int64_t count, Reader... inputs) {
    constexpr int64_t LOOKAHEAD = 1024 / sizeof(T), LONG_ROW = 16 * LOOKAHEAD;
    if (count <= LONG_ROW) return 0;
    int64_t i = 0;
    for (; i + LOOKAHEAD + 2 * LANES<T> <= count; i += 2 * LANES<T>) {
        for (int64_t ahead : {i + LOOKAHEAD, i + LOOKAHEAD + LANES<T>}) {
            __builtin_prefetch(out + ahead);
            (inputs.prefetch(ahead), ...);
        }
        const Vec<T> first = Formula::apply(inputs.at(i)...);
        const Vec<T> second = Formula::apply(inputs.at(i + LANES<T>)...);
        store(out + i, first);
        store(out + i + LANES<T>, second);
    }
    return i;
}

template <class Formula, bool PREFETCHES, class T, class... Reader>
CTENSOR_INLINE void vector_row(T* out, int64_t count, Reader... inputs) {
    int64_t i = 0;
    if constexpr (PREFETCHES) i = start_long_row<Formula>(out, count, inputs...);
    for (; i + LANES<T> <= count; i += LANES<T>) store(out + i, Formula::apply(inputs.at(i)...));
    if (i < count) Lanes<T>(count - i).store(out + i, Formula::apply(inputs.at(i, count - i)...));
}

// Compilers vectorise loops over bytes more readily than loops over bools.
template <class T>
using Stored = std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>;

constexpr int64_t CHUNK_ELEMENTS = 128;

// One row of an input, an array at a time. A repeated element is spread out, so one loop serves for both.
template <class T>
class ChunkReader {
  public:
    ChunkReader(const Plane& plane, int64_t row, int64_t count)
        : data(plane.row<T>(row)), repeats(plane.column_stride == 0) {
        if (repeats) spread(std::min(count, CHUNK_ELEMENTS));
    }

    const T* at(int64_t i) const { return repeats ? copies : data + i; }

  private:
    __attribute__((noinline)) void spread(int64_t count) { std::fill_n(copies, count, *data); }

    const T* data;
    bool repeats;
    T copies[CHUNK_ELEMENTS];
};

template <class Formula, class Out, class... In>
CTENSOR_INLINE void plain_chunk(Out* out, int64_t count, const In*... inputs) {
    for (int64_t i = 0; i < count; i++) out[i] = Formula::apply(inputs[i]...);
}

template <class Formula, class Out, class... Reader>
CTENSOR_INLINE void plain_row(Out* out, int64_t count, const Reader&... inputs) {
    for (int64_t i = 0; i < count; i += CHUNK_ELEMENTS)
        plain_chunk<Formula>(out + i, std::min(CHUNK_ELEMENTS, count - i), inputs.at(i)...);
}

// Roughly the time an element takes, in additions.
enum Cost : int { CHEAP = 1, MODERATE = 4, COSTLY = 16 };

// A formula's signature gives the dtypes of its operands. Those of floats alone run on vectors. The rest
// are exact, and are left to the compiler to vectorise.
template <template <class> class Formula, class T, Cost COST = CHEAP, class = decltype(Formula<T>::apply)>
struct Elementwise;

template <template <class> class Formula, class T, Cost COST, class Out, class... In>
struct Elementwise<Formula, T, COST, Out(In...)> {
    static constexpr bool ON_VECTORS = std::is_floating_point_v<Out> && (std::is_same_v<In, Out> && ...);

    template <class Reader, size_t... K>
    static CTENSOR_INLINE void run_rows(const Tile& tile, std::index_sequence<K...>) {
        constexpr bool PREFETCHES =
            VECTORS_FILL_LINES && COST != COSTLY && std::is_same_v<Reader, VectorReader<T>>;
        const Plane* inputs = tile.planes + 1;
        for (int64_t row = 0; row < tile.rows; row++) {
            auto* out = tile.planes[0].row<Stored<Out>>(row);
            if constexpr (ON_VECTORS)
                vector_row<Formula<Vec<T>>, PREFETCHES>(out, tile.columns, Reader(inputs[K], row)...);
            else
                plain_row<Formula<T>>(out, tile.columns,
                                      ChunkReader<Stored<In>>(inputs[K], row, tile.columns)...);
        }
    }

    template <class Reader = VectorReader<T>>
    __attribute__((flatten, noinline)) static void loop(const Tile& tile) {
        run_rows<Reader>(tile, std::index_sequence_for<In...>());
    }

    // Memory is quicker to supply two inputs side by side than in turns, which a cheap formula notices.
    static constexpr TileLoop strided_loop() {
        if constexpr (ON_VECTORS && COST == CHEAP && sizeof...(In) == 2) return loop<StridedReader<T>>;
        else return nullptr;
    }

    static constexpr int64_t GRAIN = (128 << 10) / sizeof(T) / COST;
    static constexpr ElementwiseLoop LOOP = {loop<>, strided_loop(), {dtype_of<Out>, dtype_of<In>...}, GRAIN};

    // The commonest call is told apart here, where the operand count and the dtypes are constants.
    __attribute__((flatten)) static Status run(Call& call) {
        Tile tile;
        tile.count = 1 + sizeof...(In);
        bool is_simple = call.operands[0].numel < 2 * GRAIN;
        for (int k = 0; k < tile.count; k++) is_simple &= call.operands[k].dtype == LOOP.dtypes[k];
        if (!is_simple || !view_as_row(call, tile)) return run_elementwise(call, LOOP);
        loop(tile);
        return OK;
    }
};

// Registers a formula's kernels, as in `KernelsOf<Add>(table, "add").floats().integers()`.
template <template <class> class Formula, Cost COST = CHEAP>
class KernelsOf {
  public:
    KernelsOf(Table& table, const char* name) : table(table), name(name) {}

    KernelsOf& floats() {
        add_floats<Kernel>(table, name);
        return *this;
    }

    KernelsOf& integers() {
        add_integers<Kernel>(table, name);
        return *this;
    }

    KernelsOf& bools() {
        add_bool<Kernel>(table, name);
        return *this;
    }

  private:
    template <class T>
    using Kernel = Elementwise<Formula, T, COST>;

    Table& table;
    const char* name;
};

}  // namespace ctensor
