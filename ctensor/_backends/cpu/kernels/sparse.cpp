// Products of a sparse matrix and a dense one. Every operand is contiguous and every index in bounds.
#include "parallel.hpp"
#include "simd.hpp"
#include "table.hpp"

namespace ctensor {
namespace {

constexpr int64_t PIECE_WORK = 32 << 10;
// What reaching an entry's dense row costs, counted in multiplications.
constexpr int64_t WORK_OF_A_JUMP = 8;

// The entries of one row of the sparse matrix, and the dense matrix whose rows they weigh.
template <class T>
struct Row {
    const int64_t* columns;
    const T* values;
    int64_t count;
    const T* dense;
    int64_t width;

    const T* partner(int64_t entry, int64_t from) const { return dense + columns[entry] * width + from; }

    void write_scalars(T* out) const {
        for (int64_t at = 0; at < width; at++) {
            T sum = 0;
            for (int64_t entry = 0; entry < count; entry++) sum += values[entry] * *partner(entry, at);
            out[at] = sum;
        }
    }

    // Writes blocks of VECTORS vectors from `at` on, and returns where no more would fit.
    template <int VECTORS>
    int64_t write_blocks(T* out, int64_t at) const {
        for (; at + VECTORS * LANES<T> <= width; at += VECTORS * LANES<T>) {
            Vec<T> sums[VECTORS];
            for (Vec<T>& sum : sums) sum = T(0);
            for (int64_t entry = 0; entry < count; entry++) {
                Vec<T> value(values[entry]);
                const T* from = partner(entry, at);
                for (int i = 0; i < VECTORS; i++) {
                    sums[i] = xsimd::fma(value, load(from + i * LANES<T>), sums[i]);
                }
            }
            for (int i = 0; i < VECTORS; i++) store(out + at + i * LANES<T>, sums[i]);
        }
        return at;
    }

    void write_vectors(T* out) const {
        int64_t at = write_blocks<8>(out, 0);
        at = write_blocks<4>(out, at);
        at = write_blocks<2>(out, at);
        at = write_blocks<1>(out, at);
        if (at == width) return;
        Lanes<T> tail(width - at);
        Vec<T> sum(T(0));
        for (int64_t entry = 0; entry < count; entry++) {
            sum = xsimd::fma(Vec<T>(values[entry]), tail.load(partner(entry, at)), sum);
        }
        tail.store(out + at, sum);
    }

    void write(T* out) const {
        if constexpr (std::is_floating_point_v<T>) {
            if (width > 1) return write_vectors(out);
        }
        write_scalars(out);
    }
};

// [out, starts, columns, values, dense]. Row i of the sparse matrix holds the entries from starts[i] up
// to starts[i + 1]. One thread adds them up in order, so the result is always the same.
template <class T>
struct SparseProduct {
    static Status run(Call& call) {
        const Operand& out = call.operands[0];
        const int64_t *starts = call.operands[1].as<int64_t>(), *columns = call.operands[2].as<int64_t>();
        const T *values = call.operands[3].as<T>(), *dense = call.operands[4].as<T>();
        int64_t rows = out.sizes[0], width = out.sizes[1];
        int64_t work_of_a_row = (starts[rows] / rows + 1) * (width + WORK_OF_A_JUMP);
        parallel_for(rows, ceil_div(PIECE_WORK, work_of_a_row), [=](int64_t begin, int64_t end) {
            T* to = out.as<T>();
            for (int64_t i = begin; i < end; i++) {
                Row<T> row{columns + starts[i], values + starts[i], starts[i + 1] - starts[i], dense, width};
                row.write(to + i * width);
            }
        });
        return OK;
    }
};

template <class T>
T dot(const T* x, const T* y, int64_t count) {
    if (count == 1) return *x * *y;
    Vec<T> sum(T(0));
    int64_t at = 0;
    for (; at + LANES<T> <= count; at += LANES<T>) sum = xsimd::fma(load(x + at), load(y + at), sum);
    if (at < count) {
        Lanes<T> tail(count - at);
        sum = xsimd::fma(tail.load(x + at), tail.load(y + at), sum);
    }
    return xsimd::reduce_add(sum);
}

// [out, rows, columns, left, right]: out[i] is element (rows[i], columns[i]) of left @ right.T.
template <class T>
struct SampledProduct {
    static Status run(Call& call) {
        T* out = call.operands[0].as<T>();
        const int64_t *rows = call.operands[1].as<int64_t>(), *columns = call.operands[2].as<int64_t>();
        const T *left = call.operands[3].as<T>(), *right = call.operands[4].as<T>();
        int64_t width = call.operands[3].sizes[1], grain = ceil_div(PIECE_WORK, width + WORK_OF_A_JUMP);
        parallel_for(call.operands[0].numel, grain, [=](int64_t begin, int64_t end) {
            for (int64_t i = begin; i < end; i++) {
                out[i] = dot(left + rows[i] * width, right + columns[i] * width, width);
            }
        });
        return OK;
    }
};

const Family family([](Table& table) {
    add_numbers<SparseProduct>(table, "sparse_product");
    add_floats<SampledProduct>(table, "sampled_product");
});

}  // namespace
}  // namespace ctensor
