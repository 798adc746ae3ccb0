// The "gemm" kernel: batches of matrix products, shared between threads.
#include "gemm.hpp"

#include <atomic>

#include "gemm_dots.hpp"
#include "parallel.hpp"
#include "table.hpp"

namespace ctensor::gemm {
namespace {

// Work is counted in vector multiply-adds. A task of less than this does not repay its hand-over.
constexpr double TASK_WORK = 32 * 1024;
// Above this, a thread's share is cut again, so that one slow core does not hold up the rest.
constexpr double LONG_TASK_WORK = 4 * 1024 * 1024;
constexpr int64_t TASKS_PER_THREAD = 4;

// An output this small cannot keep threads busy, so its sums are cut into runs of terms instead.
constexpr int64_t SMALL_OUTPUT = 64 * 64;
constexpr int64_t LONG_SUM = 2048;
constexpr int64_t SHORTEST_RUN = 512;
constexpr int64_t MOST_RUNS = 64;

// `back` is 1 for the last dimension. One that is missing or broadcast has stride 0.
int64_t stride_from_back(const Operand& operand, int back) {
    const int dim = operand.ndim - back;
    return dim < 0 || operand.sizes[dim] == 1 ? 0 : operand.strides[dim];
}

template <class T>
Matrix<T> last_two_dims(const Operand& operand) {
    return {operand.as<T>(), operand.strides[operand.ndim - 2], operand.strides[operand.ndim - 1]};
}

template <class T>
Product<T> first_product(const Call& call) {
    const Operand &out = call.operands[0], &a = call.operands[1], &b = call.operands[2];
    const Operand& bias = call.operands[3];
    Product<T> product{
        out.sizes[out.ndim - 2], out.sizes[out.ndim - 1], a.sizes[a.ndim - 1],
        last_two_dims<const T>(a), last_two_dims<const T>(b),
        {last_two_dims<T>(out), {}, T(call.params[0].real), T(call.params[1].real)},
    };
    if (bias.data && call.params[1].real != 0) {
        product.output.bias = {bias.as<T>(), stride_from_back(bias, 2), stride_from_back(bias, 1)};
    }
    if (product.k == 0) product.output.alpha = 1;  // an infinite alpha has no terms to scale
    return product;
}

// Fetching b costs about as much as a few more rows, and writing the output as a few more terms.
template <class T>
double work_of(const Product<T>& product) {
    constexpr int64_t OVERHEAD = 4;
    return double(product.m + OVERHEAD) * (product.k + OVERHEAD) * ceil_div(product.n, LANES<T>);
}

// The products of a call, which share one plan. A batch dimension that only stacks more rows on the same b
// is merged into the rows.
template <class T>
class Batch {
  public:
    explicit Batch(const Call& call) : first(first_product<T>(call)), operands(call.operands) {
        const Operand& out = operands[0];
        while (innermost <= out.ndim && merge_into_rows(innermost)) innermost++;
        for (int back = innermost; back <= out.ndim; back++) count *= out.sizes[out.ndim - back];
        const int64_t rows = first.m;
        method = plan(first);
        is_transposed = first.m != rows;
    }

    Product<T> operator[](int64_t index) const {
        Product<T> product = first;
        for (int back = innermost; index; back++) {
            const int64_t size = operands[0].sizes[operands[0].ndim - back];
            const int64_t position = index % size;
            index /= size;
            product.output.out.data += position * stride_from_back(operands[0], back);
            (is_transposed ? product.b : product.a).data += position * stride_from_back(operands[1], back);
            (is_transposed ? product.a : product.b).data += position * stride_from_back(operands[2], back);
            product.output.bias.data += position * bias_stride(back);
        }
        return product;
    }

    Product<T> first;
    int64_t count = 1;
    Method method;

  private:
    int64_t bias_stride(int back) const {
        return first.output.bias.data ? stride_from_back(operands[3], back) : 0;
    }

    bool merge_into_rows(int back) {
        const int64_t size = operands[0].sizes[operands[0].ndim - back];
        if (size == 1) return true;
        if (stride_from_back(operands[2], back) != 0) return false;
        int64_t* row_strides[] = {&first.output.out.row_stride, &first.a.row_stride,
                                  &first.output.bias.row_stride};
        const int64_t strides[] = {stride_from_back(operands[0], back), stride_from_back(operands[1], back),
                                   bias_stride(back)};
        for (int i = 0; i < 3; i++) {
            if (first.m == 1) *row_strides[i] = strides[i];
            else if (first.m * *row_strides[i] != strides[i]) return false;
        }
        first.m *= size;
        return true;
    }

    const Operand* operands;
    int innermost = 3;  // the last batch dimension that was not merged, counted from the back
    bool is_transposed;
};

// Cuts an output into at most `parts` rectangles. Each packs its own blocks, so no thread waits for another.
template <class T>
class Grid {
  public:
    Grid(const Product<T>& product, Method method, int64_t parts) {
        const int64_t column_unit = method == Method::DOTS ? DOT_COLUMN_GROUP : PANEL_WIDTH<T>;
        int64_t least_time = INT64_MAX;
        for (int64_t cuts = 1; cuts <= parts; cuts++) {
            const int64_t width = std::min(product.n, round_up(ceil_div(product.n, cuts), column_unit));
            const int64_t height = std::min(product.m, std::max(ceil_div(product.m, parts / cuts), FEW_ROWS));
            const int64_t time = (width + COLUMNS_TO_FETCH_A) * (height + ROWS_TO_PACK_B);
            if (time >= least_time) continue;
            least_time = time;
            rows = height;
            columns = width;
        }
        across = ceil_div(product.n, columns);
        count = across * ceil_div(product.m, rows);
    }

    Product<T> part(const Product<T>& product, int64_t index) const {
        return product.part(index / across * rows, index % across * columns, rows, columns);
    }

    int64_t count;

  private:
    // What a rectangle spends on its inputs, as the extra columns or rows it could have computed instead.
    static constexpr int64_t COLUMNS_TO_FETCH_A = 8, ROWS_TO_PACK_B = VECTORS_FILL_LINES ? 32 : 16;

    int64_t rows = 1, columns = 1, across;
};

template <class T>
bool multiply_batch(const Batch<T>& batch, double work) {
    const Method method = batch.method;
    const int64_t threads = runtime->thread_count();
    const double tasks_per_thread = std::clamp<double>(work / threads / LONG_TASK_WORK, 1, TASKS_PER_THREAD);
    const int64_t wanted = threads == 1 ? 1 : threads * int64_t(tasks_per_thread);
    const int64_t tasks = std::clamp<double>(work / TASK_WORK, 1, wanted);
    std::atomic<bool> succeeded{true};
    if (batch.count >= tasks * TASKS_PER_THREAD || batch.count % tasks == 0) {
        const double products_a_task = TASKS_PER_THREAD * TASK_WORK * batch.count / work;
        const int64_t grain = std::clamp<double>(products_a_task, 1, batch.count / tasks);
        parallel_for(batch.count, grain, [&](int64_t begin, int64_t end) {
            for (int64_t i = begin; i < end; i++) {
                if (!multiply(batch[i], method)) succeeded = false;
            }
        });
    } else {
        const int64_t parts = batch.count == 1 ? tasks : ceil_div(2 * tasks, batch.count);
        const Grid<T> grid(batch.first, method, parts);
        parallel_tasks(batch.count * grid.count, [&](int64_t i) {
            if (!multiply(grid.part(batch[i / grid.count], i % grid.count), method)) succeeded = false;
        });
    }
    return succeeded;
}

// The runs depend on the shape alone, and are added in pairs.
template <class T>
bool multiply_in_runs(const Product<T>& product, Method method, int64_t runs) {
    const int64_t m = product.m, n = product.n, k = product.k;
    const int64_t depth = round_up(ceil_div(k, runs), LANES<T>);
    runs = ceil_div(k, depth);
    T* partial_sums = scratch<T>(PARTIAL_SUMS_SLOT, runs * m * n);
    if (!partial_sums) return false;
    std::atomic<bool> succeeded{true};
    parallel_tasks(runs, [&](int64_t i) {
        Product<T> run = product.terms(i * depth, depth);
        run.output = {{partial_sums + i * m * n, n, 1}, {}, T(1), T(0)};
        if (!multiply(run, method)) succeeded = false;
    });
    if (!succeeded) return false;
    for (int64_t stride = 1; stride < runs; stride *= 2) {
        for (int64_t i = 0; i + stride < runs; i += 2 * stride) {
            T* sums = partial_sums + i * m * n;
            for (int64_t j = 0; j < m * n; j++) sums[j] += sums[stride * m * n + j];
        }
    }
    write_sums<T>(product.output, 0, {partial_sums, n, 1}, m, n);
    return true;
}

template <class T>
bool multiply_all(const Batch<T>& batch) {
    const Product<T>& product = batch.first;
    const double work = work_of(product) * batch.count;
    if (batch.count > 1) return multiply_batch(batch, work);
    if (work < 2 * TASK_WORK) return multiply(product, batch.method);
    const int64_t m = product.m, n = product.n, k = product.k;
    if (m * n > SMALL_OUTPUT || k < std::max(LONG_SUM, 8 * n)) return multiply_batch(batch, work);
    const int64_t runs = std::min<double>(work / TASK_WORK, std::min(k / SHORTEST_RUN, MOST_RUNS));
    return multiply_in_runs(product, batch.method, runs);
}

// out = alpha * a @ b + beta * bias.
// Operands: out (batch..., m, n), a (batch..., m, k), b (batch..., k, n), bias. Params: alpha, beta.
// The batch dimensions of a and b, and all of bias, broadcast to out. The bias may be absent or `out`
// itself, and is not read if beta is zero. k may be zero.
template <class T>
struct Gemm {
    static Status run(Call& call) {
        return multiply_all(Batch<T>(call)) ? OK : OUT_OF_MEMORY;
    }
};

const Family family([](Table& table) { add_floats<Gemm>(table, "gemm"); });

}  // namespace
}  // namespace ctensor::gemm
