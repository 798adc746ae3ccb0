// Choosing a method for a product, and the loops that cut it into blocks that fit the caches.
#include <type_traits>

#include "gemm.hpp"
#include "gemm_dots.hpp"
#include "gemm_pack.hpp"
#include "gemm_tile.hpp"
#include "parallel.hpp"

namespace ctensor::gemm {
namespace {

constexpr int64_t SCALAR_LIMIT = 64;  // multiply-adds
constexpr int64_t PACKED_A_ROWS = 16 * TILE_ROWS;

// How many terms of a sum each method adds before it goes back to the output.
constexpr int64_t DOT_DEPTH = 4096;
constexpr int64_t STREAMED_DEPTH = 16;
constexpr int64_t TILE_DEPTH = 256;

// A matrix of this size is read as quickly where it lies as from a packed copy.
template <class T>
constexpr int64_t SMALL_MATRIX = 64 * 1024 / sizeof(T);
// A packed block of b stays in the second-level cache while the rows of a pass over it.
template <class T>
constexpr int64_t SECOND_LEVEL_BLOCK = (REGISTERS == 32 ? 512 : 256) * 1024 / sizeof(T);
// This much stays in the first-level cache while other data streams past.
template <class T>
constexpr int64_t FIRST_LEVEL_BLOCK = 16 * 1024 / sizeof(T);

// `depth` is k, as a constant where it is short enough for its loop to cost more than its terms.
template <class T, class Depth>
void multiply_scalars(const Product<T>& product, Depth depth) {
    const auto& [m, n, k, a, b, output] = product;
    for (int64_t row = 0; row < m; row++) {
        for (int64_t column = 0; column < n; column++) {
            T sum = 0;
            for (int64_t i = 0; i < depth; i++) sum += *a.at(row, i) * *b.at(i, column);
            output.write(row, column, sum);
        }
    }
}

template <class T>
void multiply_scalars(const Product<T>& product) {
    switch (product.k) {
        case 1: return multiply_scalars(product, std::integral_constant<int, 1>());
        case 2: return multiply_scalars(product, std::integral_constant<int, 2>());
        case 3: return multiply_scalars(product, std::integral_constant<int, 3>());
        case 4: return multiply_scalars(product, std::integral_constant<int, 4>());
        default: return multiply_scalars(product, product.k);
    }
}

template <class T>
bool multiply_dot_terms(Product<T> product) {
    const auto& [m, n, k, a, b, output] = product;
    if (a.column_stride != 1) {
        T* rows = scratch<T>(PACKING_SLOT, m * k);
        if (!rows) return false;
        for (int64_t row = 0; row < m; row++) pack<1>(a.from(row, 0).transposed(), k, 1, rows + row * k);
        product.a = {rows, k, 1};
    }
    const int64_t rows = even_block(m, DOT_ROWS);
    // With more than one pass over b, it is taken in blocks that stay in cache.
    const int64_t columns = rows == m ? n : round_up(ceil_div(FIRST_LEVEL_BLOCK<T>, k), DOT_COLUMN_GROUP);
    for (int64_t column = 0; column < n; column += columns) {
        for (int64_t row = 0; row < m; row += rows) {
            multiply_dot_rows(product.part(row, column, rows, columns));
        }
    }
    return true;
}

template <class T>
bool multiply_dots(const Product<T>& product) {
    for (int64_t first = 0; first < product.k; first += DOT_DEPTH) {
        if (!multiply_dot_terms(product.terms(first, DOT_DEPTH))) return false;
    }
    return true;
}

template <class T>
bool is_worth_prefetching(const Product<T>& block) {
    return block.k >= TILE_DEPTH / 4 && block.m * block.n > SMALL_MATRIX<T>;
}

// Multiplies `rows` rows of a where they lie. The last two strips share what is left, as a strip of one
// or two rows makes poor use of the registers.
template <class T>
void multiply_strips(Strip<T>& strip, int64_t rows) {
    while (true) {
        const int64_t count = rows >= 2 * TILE_ROWS ? TILE_ROWS : rows > TILE_ROWS ? (rows + 1) / 2 : rows;
        multiply_strip(strip, count);
        if ((rows -= count) == 0) return;
        strip.a = strip.a.from(count, 0);
        strip.output = strip.output.from(count, 0);
    }
}

template <class T>
void pack_and_multiply_strips(const Product<T>& block, Panels<T> b, T* packed_a) {
    const bool prefetches = is_worth_prefetching(block);
    for (int64_t first = 0; first < block.m; first += PACKED_A_ROWS) {
        const int64_t rows = std::min(PACKED_A_ROWS, block.m - first);
        pack<TILE_ROWS>(block.a.from(first, 0).transposed(), block.k, rows, packed_a);
        for (int64_t row = 0; row < rows; row += TILE_ROWS) {
            const Matrix<const T> a{packed_a + row * block.k, 1, TILE_ROWS};
            const Strip<T> strip{block.n, block.k, a, b, block.output.from(first + row, 0), prefetches};
            multiply_strip(strip, std::min<int64_t>(TILE_ROWS, rows - row));
        }
    }
}

template <class T>
bool multiply_block(const Product<T>& block, bool packs_b) {
    const auto& [m, n, k, a, b, output] = block;
    // Contiguous rows of a are as good as packed. Those of a large transposed matrix would each fetch
    // a cache line for a single element.
    const bool packs_a = (a.column_stride > TILE_ROWS && k * a.column_stride > SMALL_MATRIX<T>);
    const int64_t b_size = packs_b ? round_up(n, PANEL_WIDTH<T>) * k : 0;
    const int64_t a_size = packs_a ? PACKED_A_ROWS * k : 0;
    T* buffer = nullptr;
    if ((packs_a || packs_b) && !(buffer = scratch<T>(PACKING_SLOT, b_size + a_size))) return false;

    Panels<T> panels{b.data, b.row_stride, PANEL_WIDTH<T>};
    if (packs_b) {
        pack<PANEL_WIDTH<T>>(b, k, n, buffer);
        panels = {buffer, PANEL_WIDTH<T>, PANEL_WIDTH<T> * k};
    }
    if (packs_a) {
        pack_and_multiply_strips(block, panels, buffer + b_size);
    } else {
        Strip<T> strip{n, k, a, panels, output, is_worth_prefetching(block)};
        multiply_strips(strip, m);
    }
    return true;
}

template <class T>
bool multiply_blocks(const Product<T>& product, int64_t depth, int64_t width, bool packs_b) {
    const int64_t m = product.m, n = product.n, k = product.k;
    if (k <= depth && n <= width) return multiply_block(product, packs_b);
    depth = even_block(k, depth);
    width = even_block(n, width, PANEL_WIDTH<T>);
    for (int64_t column = 0; column < n; column += width) {
        const Product<T> columns = product.part(0, column, m, width);
        for (int64_t first = 0; first < k; first += depth) {
            if (!multiply_block(columns.terms(first, depth), packs_b)) return false;
        }
    }
    return true;
}

// A last panel that ends within a vector is packed, so that no load goes past the end of b.
template <class T>
bool multiply_unpacked(const Product<T>& product, int64_t depth, int64_t width) {
    const int64_t m = product.m, n = product.n;
    if (n % LANES<T> == 0) return multiply_blocks(product, depth, width, false);
    const int64_t whole = n - n % PANEL_WIDTH<T>;
    if (whole && !multiply_blocks(product.part(0, 0, m, whole), depth, width, false)) return false;
    return multiply_blocks(product.part(0, whole, m, n - whole), depth, width, true);
}

// Dots pay for adding up the lanes of every sum, and tiles for transposing b once for all the rows.
template <class T>
bool suits_dots(int64_t rows, int64_t k, const Matrix<const T>& b) {
    return b.row_stride == 1 && rows <= FEW_ROWS && k >= rows * (rows <= DOT_ROWS ? 8 : 12);
}

// Vectors run along n, so a narrow product would leave most of their lanes empty.
template <class T>
bool is_better_transposed(const Product<T>& product) {
    const auto& [m, n, k, a, b, output] = product;
    if (n >= m || n % LANES<T> == 0) return false;
    if (a.row_stride == 1 && 2 * n <= LANES<T>) return true;
    const bool repays_copying_b = m >= 16 * n;
    return suits_dots(n, k, a.transposed()) && (b.row_stride == 1 || repays_copying_b);
}

}  // namespace

template <class T>
Method plan(Product<T>& product) {
    const auto& [m, n, k, a, b, output] = product;
    if (k == 0) return Method::SCALAR;
    if (k <= SCALAR_LIMIT && m * n <= SCALAR_LIMIT && m * n * k <= SCALAR_LIMIT) {
        if (m > n) product = product.transposed();
        return Method::SCALAR;
    }
    if (is_better_transposed(product)) product = product.transposed();
    if (suits_dots(m, k, b)) return Method::DOTS;
    if (b.column_stride != 1) return Method::PACKED;
    if (std::min(k, TILE_DEPTH) * std::max(n, b.row_stride) <= SMALL_MATRIX<T>) return Method::DIRECT;
    return m <= FEW_ROWS ? Method::STREAMED : Method::PACKED;
}

template <class T>
bool multiply(const Product<T>& product, Method method) {
    switch (method) {
        case Method::SCALAR:
            multiply_scalars(product);
            return true;
        case Method::DOTS:
            return multiply_dots(product);
        case Method::DIRECT:
            return multiply_unpacked(product, TILE_DEPTH, product.n);
        case Method::STREAMED:
            return multiply_unpacked(product, STREAMED_DEPTH, FIRST_LEVEL_BLOCK<T> / product.m);
        default:
            return multiply_blocks(product, TILE_DEPTH, SECOND_LEVEL_BLOCK<T> / TILE_DEPTH, true);
    }
}

template Method plan(Product<float>&);
template Method plan(Product<double>&);
template bool multiply(const Product<float>&, Method);
template bool multiply(const Product<double>&, Method);

}  // namespace ctensor::gemm
