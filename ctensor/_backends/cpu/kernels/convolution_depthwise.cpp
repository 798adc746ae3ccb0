// A correlation whose groups have one channel and one filter.
//
// No other filter can share a vector that was loaded, so the rows below it do: a tile is one vector of each
// of several rows, and a row of the image serves all the taps above one another that reach it.
#include "convolution_stage.hpp"

namespace ctensor::convolution {
namespace {

constexpr int TILE_HEIGHT = 8, TAPS_AT_A_TIME = 4;
constexpr int64_t BOX_POSITIONS = 4096;

template <class T>
struct Plan {
    explicit Plan(const Geometry& geometry)
        : boxes(geometry, BOX_POSITIONS), layout(geometry, boxes, LANES<T>, LEAST_STAGING) {}

    Boxes boxes;
    Layout layout;
};

// Some taps that read consecutive rows of one strand.
struct Pass {
    int64_t first_tap, offset;
};

struct Passes {
    Pass *first = nullptr, *last = nullptr;
};

template <class T>
class Task {
  public:
    Task(const Correlation<T>& correlation, const Plan<T>& plan, Block)
        : correlation(correlation), geometry(correlation.geometry), layout(plan.layout),
          stage(geometry, layout, 1, TILE_HEIGHT),
          tap_step(layout.strands[1].taps_apart * geometry.axes[LAST].taps) {}

    [[nodiscard]] bool prepare() {
        return Arena::provide([&](Arena& arena) {
            stage.take_memory(arena);
            for (Passes& list : passes) arena.take(list.first, geometry.taps());
        });
    }

    void move_to(const Boxes::Part& next) {
        part = next;
        stage.move_to(part);
        const int64_t height = geometry.axes[1].taps, apart = layout.strands[1].taps_apart;
        const int64_t most = layout.strands[1].shift == 1 ? TAPS_AT_A_TIME : 1;
        for (Passes& list : passes) list.last = list.first;
        for (int64_t tap = 0; tap < geometry.taps(); tap++) {
            const int64_t y = tap / geometry.axes[LAST].taps % height;
            if (y / apart % most) continue;
            const int64_t taps = std::min(most, ceil_div(height - y, apart));
            *passes[taps - 1].last++ = {tap, stage.term_offsets[tap]};
        }
    }

    bool run(Block images, int64_t group) {
        const Placement& placement = correlation.placement;
        const T* weight = correlation.weight + group * geometry.taps();
        const T bias = correlation.bias ? correlation.bias[group] : T(0);
        stage.copy(correlation.image_at(images.first, group), images.count, 1);
        for (int64_t image = 0; image < images.count; image++) {
            T* out = correlation.out_at(images.first + image, group) + placement.offset_of(part.start);
            const T* staged = stage.data + image * layout.image_pitch;
            for (int64_t z = 0; z < part.size[0]; z++) {
                run_slice(staged + z * layout.pitches[0], weight, bias, out + z * placement.steps[0]);
            }
        }
        return true;
    }

  private:
    // The last tile of a row overlaps the one before it. Rows beyond the last are summed and dropped.
    [[gnu::noinline]] void run_slice(const T* staged, const T* weight, T bias, T* out) const {
        const int64_t height = part.size[1], width = part.size[2];
        const int64_t pitch = layout.pitches[1], out_pitch = correlation.placement.steps[1];
        // A row that is narrower than a vector may overrun into the rows that are written after it.
        int64_t whole_vectors = height;
        if (width < LANES<T>) whole_vectors = out_pitch == width ? height + 1 - ceil_div(LANES<T>, width) : 0;
        const Lanes<T> lanes(std::min(width, LANES<T>));
        for (int64_t y = 0; y < height; y += TILE_HEIGHT) {
            for (int64_t next = 0; next < width; next += LANES<T>) {
                const int64_t x = std::max<int64_t>(std::min(next, width - LANES<T>), 0);
                Vec<T> sums[TILE_HEIGHT];
                for (Vec<T>& sum : sums) sum = bias;
                add_passes<TAPS_AT_A_TIME>(sums, staged + y * pitch + x, pitch, weight);
                T* row = out + y * out_pitch + x;
#pragma GCC unroll 8
                for (int i = 0; i < TILE_HEIGHT; i++, row += out_pitch) {
                    if (y + i < whole_vectors) store(row, sums[i]);
                    else if (y + i < height) lanes.store(row, sums[i]);
                }
            }
        }
    }

    template <int TAPS>
    [[gnu::always_inline]] void add_passes(Vec<T>* sums, const T* corner, int64_t pitch,
                                           const T* weight) const {
        for (const Pass* pass = passes[TAPS - 1].first; pass != passes[TAPS - 1].last; pass++) {
            Vec<T> weights[TAPS];
            for (int tap = 0; tap < TAPS; tap++) weights[tap] = weight[pass->first_tap + tap * tap_step];
            const T* row = corner + pass->offset;
#pragma GCC unroll 16
            for (int y = 0; y < TILE_HEIGHT + TAPS - 1; y++, row += pitch) {
                const Vec<T> elements = load(row);
#pragma GCC unroll 4
                for (int tap = 0; tap < TAPS; tap++) {
                    const int i = y - tap;
                    if (i >= 0 && i < TILE_HEIGHT) sums[i] = xsimd::fma(weights[tap], elements, sums[i]);
                }
            }
        }
        if constexpr (TAPS > 1) add_passes<TAPS - 1>(sums, corner, pitch, weight);
    }

    const Correlation<T>& correlation;
    const Geometry& geometry;
    const Layout& layout;
    Stage<T> stage;
    const int64_t tap_step;  // between the weights of a pass
    Boxes::Part part;
    Passes passes[TAPS_AT_A_TIME];  // by their numbers of taps
};

}  // namespace

template <class T>
bool correlate_depthwise(const Correlation<T>& correlation) {
    const Geometry& geometry = correlation.geometry;
    return share_out<Task<T>>(correlation, Plan<T>(geometry), work_of<T>(geometry), 1);
}

template bool correlate_depthwise(const Correlation<float>&);
template bool correlate_depthwise(const Correlation<double>&);

}  // namespace ctensor::convolution
