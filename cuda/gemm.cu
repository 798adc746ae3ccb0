// Matrix products for any strides: `tiles` for matrices, `dots` for vectors and tiny matrices.
#include "gemm.cuh"

namespace ctensor::gemm {

constexpr int SIDE = 16, THREADS = SIDE * SIDE;

// How a block computes TILE x TILE sums, DEPTH terms at a time. A thread has EACH x EACH of them in
// registers. Its rows and columns come in groups of GROUP neighbours, which one instruction reads.
template <class S, int TILE>
struct Tiling {
    static constexpr int LOADS = 4, DEPTH = LOADS * THREADS / TILE;
    static constexpr int EACH = TILE / SIDE, GROUP = EACH * sizeof(S) < 16 ? EACH : 16 / sizeof(S);
    static constexpr int PITCH = TILE + GROUP;  // padded, so that neighbouring terms fall in different banks

    // Which row or column of the tile is the thread's i-th.
    static int line(int thread, int i) { return (i / GROUP * SIDE + thread) * GROUP + i % GROUP; }

    static void read(const S* lines, int thread, S (&values)[EACH]) {
#pragma unroll
        for (int i = 0; i < EACH; i += GROUP) {
            const Pack<S, GROUP> group = load<GROUP>(lines + line(thread, i));
#pragma unroll
            for (int j = 0; j < GROUP; j++) values[i + j] = group.items[j];
        }
    }
};

// A thread's share in bringing TILE lines, rows of a or columns of b, into shared memory a slab at a time.
// Neighbouring threads follow the smaller stride. Whatever lies beyond the matrix becomes zero.
template <class T, int TILE>
class SlabLoader {
    using Shape = Tiling<Sum<T>, TILE>;

  public:
    SlabLoader(const T* corner, int64_t line_stride, int64_t term_stride, int64_t lines_left) {
        const bool along_terms = term_stride < line_stride;
        const int line = along_terms ? threadIdx.x / Shape::DEPTH : threadIdx.x % TILE;
        const int line_step = along_terms ? THREADS / Shape::DEPTH : 0;
        term = along_terms ? threadIdx.x % Shape::DEPTH : threadIdx.x / TILE;
        term_step = along_terms ? 0 : THREADS / TILE;
        source = corner + line * line_stride + term * term_stride;
        source_step = line_step * line_stride + term_step * term_stride;
        slab_step = Shape::DEPTH * term_stride;
        place = term * Shape::PITCH + line;
        place_step = term_step * Shape::PITCH + line_step;
#pragma unroll
        for (int i = 0; i < Shape::LOADS; i++) loads_inside += line + i * line_step < lines_left;
    }

    void fetch(int64_t terms_left) {
        const int terms = terms_left < Shape::DEPTH ? int(terms_left) : Shape::DEPTH;
#pragma unroll
        for (int i = 0; i < Shape::LOADS; i++) {
            fetched[i] = i < loads_inside && term + i * term_step < terms ? source[i * source_step] : T{};
        }
        source += slab_step;
    }

    void deposit(Sum<T>* slab) const {
#pragma unroll
        for (int i = 0; i < Shape::LOADS; i++) slab[place + i * place_step] = Sum<T>(fetched[i]);
    }

  private:
    const T* source;
    int64_t source_step, slab_step;
    int term, term_step, place, place_step, loads_inside = 0;
    T fetched[Shape::LOADS];
};

// Adds one slab's terms to a thread's sums.
template <class Shape, class S>
void accumulate(const S* a_slab, const S* b_slab, S (&sums)[Shape::EACH][Shape::EACH]) {
#pragma unroll
    for (int term = 0; term < Shape::DEPTH; term++) {
        S a[Shape::EACH], b[Shape::EACH];
        Shape::read(a_slab + term * Shape::PITCH, threadIdx.x / SIDE, a);
        Shape::read(b_slab + term * Shape::PITCH, threadIdx.x % SIDE, b);
#pragma unroll
        for (int i = 0; i < Shape::EACH; i++) {
#pragma unroll
            for (int j = 0; j < Shape::EACH; j++) sums[i][j] = multiply_add(a[i], b[j], sums[i][j]);
        }
    }
}

// Writes COUNT neighbours in a row of product number `index`, as far as they lie inside it.
template <int COUNT, class T, int DIMS>
void write(const Batch<T, DIMS>& batch, const Product<T>& product, int64_t index, int64_t row, int64_t column,
           const Sum<T>* sums) {
    if (row >= batch.m) return;
    T* out = product.out.at(row, column);
    const bool is_pack = product.out.column_stride == 1 && uint64_t(out) % sizeof(Pack<T, COUNT>) == 0;
    if (is_pack && column + COUNT <= batch.n && !batch.partial_sums) {
        Pack<T, COUNT> pack;
#pragma unroll
        for (int i = 0; i < COUNT; i++) pack.items[i] = product.element(row, column + i, sums[i]);
        return store(out, pack);
    }
    const int64_t first = (index * batch.m + row) * batch.n + column;
#pragma unroll
    for (int i = 0; i < COUNT; i++) {
        if (column + i >= batch.n) break;
        if (batch.partial_sums) batch.sums_of_run(blockIdx.y)[first + i] = sums[i];
        else out[i * product.out.column_stride] = product.element(row, column + i, sums[i]);
    }
}

// A block for each tile. The next slab is on its way from memory while this one is multiplied.
template <class T, int DIMS, int TILE>
__global__ void __launch_bounds__(THREADS, 2) tiles(Batch<T, DIMS> batch) {
    using Shape = Tiling<Sum<T>, TILE>;
    __shared__ Pack<Sum<T>, Shape::DEPTH * Shape::PITCH> a_slabs[2], b_slabs[2];
    const unsigned down = (batch.m + TILE - 1) / TILE, across = (batch.n + TILE - 1) / TILE;
    const int64_t top = int64_t(blockIdx.x / across % down) * TILE;
    const int64_t left = int64_t(blockIdx.x % across) * TILE;
    const int64_t index = blockIdx.x / across / down, start = batch.first_term();

    const Matrix<const T> a = batch[index].a, b = batch[index].b;
    SlabLoader<T, TILE> a_loader(a.at(top, start), a.row_stride, a.column_stride, batch.m - top);
    SlabLoader<T, TILE> b_loader(b.at(start, left), b.column_stride, b.row_stride, batch.n - left);
    Sum<T> sums[Shape::EACH][Shape::EACH] = {};
    int64_t terms_left = batch.terms();
    a_loader.fetch(terms_left);
    b_loader.fetch(terms_left);
    // With two slabs in turn, one barrier also keeps a slab from being overwritten while it is read.
    for (int turn = 0; terms_left > 0; turn ^= 1) {
        a_loader.deposit(a_slabs[turn].items);
        b_loader.deposit(b_slabs[turn].items);
        __syncthreads();
        terms_left -= Shape::DEPTH;
        a_loader.fetch(terms_left);
        b_loader.fetch(terms_left);
        accumulate<Shape>(a_slabs[turn].items, b_slabs[turn].items, sums);
    }

    const Product<T> product = batch[index];
#pragma unroll
    for (int i = 0; i < Shape::EACH; i++) {
        const int64_t row = top + Shape::line(threadIdx.x / SIDE, i);
#pragma unroll
        for (int j = 0; j < Shape::EACH; j += Shape::GROUP) {
            const int64_t column = left + Shape::line(threadIdx.x % SIDE, j);
            write<Shape::GROUP>(batch, product, index, row, column, sums[i] + j);
        }
    }
}

// One lane's share of a dot product: every `lanes`-th pack of COUNT terms.
template <int COUNT, class T>
Sum<T> share_of_dot(const T* a, int64_t a_stride, const T* b, int64_t b_stride, int64_t terms, int lane,
                    int lanes) {
    constexpr int IN_FLIGHT = 4;
    const int64_t packed = terms / COUNT * COUNT, step = lanes * COUNT;
    Sum<T> sum = 0;
    for (int64_t first = lane * COUNT; first < packed; first += IN_FLIGHT * step) {
        Pack<T, COUNT> x[IN_FLIGHT] = {}, y[IN_FLIGHT] = {};
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++) {
            const int64_t term = first + i * step;
            if (term >= packed) continue;
            x[i] = load<COUNT>(a + term * a_stride);
            y[i] = load<COUNT>(b + term * b_stride);
        }
#pragma unroll
        for (int i = 0; i < IN_FLIGHT * COUNT; i++) {
            const T left = x[i / COUNT].items[i % COUNT], right = y[i / COUNT].items[i % COUNT];
            sum = multiply_add(Sum<T>(left), Sum<T>(right), sum);
        }
    }
    for (int64_t term = packed + lane; term < terms; term += lanes) {
        sum = multiply_add(Sum<T>(a[term * a_stride]), Sum<T>(b[term * b_stride]), sum);
    }
    return sum;
}

// Each sum is shared by `lanes` threads, `spacing` apart: 1 if its terms are neighbours in memory, and
// THREADS / lanes if they lie beside those of the next sum. `finish(output, sum)` gets the total.
struct Teams {
    int64_t lanes, spacing;

    template <class Share, class Finish>
    void add_up(int64_t outputs, Share share, Finish finish) const {
        using S = decltype(share(0, 0));
        __shared__ S sums[THREADS];
        const int thread = threadIdx.x, size = int(lanes), step = int(spacing), lane = thread / step % size;
        const int team = step == 1 ? thread / size : thread % step;
        const int64_t output = int64_t(blockIdx.x) * (THREADS / size) + team;
        sums[thread] = output < outputs ? share(output, lane) : S(0);
        for (int half = size / 2; half > 0; half /= 2) {
            __syncthreads();
            if (lane < half) sums[thread] += sums[thread + half * step];
        }
        if (lane == 0 && output < outputs) finish(output, sums[thread]);
    }
};

struct Position {
    int64_t index, row, column;

    Position(int64_t output, int64_t m, int64_t n)
        : index(output / n / m), row(output / n % m), column(output % n) {}
};

template <class T, int DIMS>
void write_total(const Batch<T, DIMS>& batch, int64_t output, Sum<T> sum) {
    const Position at(output, batch.m, batch.n);
    const Product<T> product = batch[at.index];
    *product.out.at(at.row, at.column) = product.element(at.row, at.column, sum);
}

// COUNT is above 1 only if the terms of every sum are contiguous and aligned.
template <class T, int DIMS, int COUNT>
__global__ void __launch_bounds__(THREADS) dots(Batch<T, DIMS> batch, Teams teams) {
    auto share = [&](int64_t output, int lane) {
        const Position at(output, batch.m, batch.n);
        const Product<T> product = batch[at.index];
        return share_of_dot<COUNT>(product.a.at(at.row, batch.first_term()), product.a.column_stride,
                                   product.b.at(batch.first_term(), at.column), product.b.row_stride,
                                   batch.terms(), lane, int(teams.lanes));
    };
    teams.add_up(batch.outputs(), share, [&](int64_t output, Sum<T> sum) {
        if (batch.partial_sums) batch.sums_of_run(blockIdx.y)[output] = sum;
        else write_total(batch, output, sum);
    });
}

template <class T, int DIMS>
__global__ void __launch_bounds__(THREADS) add_runs(Batch<T, DIMS> batch, Teams teams, int64_t runs) {
    auto share = [&](int64_t output, int lane) {
        Sum<T> sum = 0;
        for (int64_t run = lane; run < runs; run += teams.lanes) sum += batch.sums_of_run(run)[output];
        return sum;
    };
    auto finish = [&](int64_t output, Sum<T> sum) { write_total(batch, output, sum); };
    teams.add_up(batch.outputs(), share, finish);
}

}  // namespace ctensor::gemm
