// The gradient of a weight by Winograd's method: its points are sums, over the tiles, of products of points.
#include "convolution_weight.hpp"
#include "convolution_winograd.hpp"

namespace ctensor::convolution {
namespace winograd {
namespace {

// The features, as an image whose patches are the tiles.
Geometry tiles_of_features(const Geometry& geometry) {
    Geometry tiles{geometry.images, geometry.groups, geometry.filters, 0, {}};
    for (int i = 0; i < AXES; i++) {
        const int64_t size = geometry.axes[i].positions, side = i == 0 ? 1 : 2;
        tiles.axes[i] = {size, ceil_div(size, side), side, 0, side, 1};
    }
    return tiles;
}

template <class T>
class Method {
  public:
    // Each task has sums to clear and to transform, so there are fewer than the direct methods have.
    static constexpr int64_t WANTED_TASKS = 16;

    struct Plan {
        explicit Plan(const Geometry& geometry)
            : image(tiled(geometry)), features(tiles_of_features(geometry)), boxes(image, BOX_TILES),
              image_layout(image, boxes, LANES<T>, LEAST_STAGING),
              features_layout(features, boxes, LANES<T>, LEAST_STAGING),
              block{even_block(geometry.channels, MOST_DEPTH / geometry.axes[0].taps),
                    even_block(geometry.filters, MOST_FILTERS)} {}

        // A larger block would outgrow the caches, and a smaller one transforms each box more often.
        static constexpr int64_t BOX_TILES = 512 / sizeof(T), MOST_DEPTH = 128, MOST_FILTERS = 128;

        Geometry image, features;
        Boxes boxes;
        Layout image_layout, features_layout;
        WeightBlock block;
    };

    Method(const Geometry& geometry, const Plan& plan, WeightBlock block)
        : geometry(geometry), block(block), depth(block.channels * geometry.axes[0].taps),
          image_encoder(plan.image, plan.image_layout), features_encoder(plan.features, plan.features_layout),
          patches(depth, plan.boxes.positions()), tiles(block.filters, plan.boxes.positions()),
          sums(block.filters, depth) {}

    int64_t sums_size() const { return sums.size(); }

    void take_memory(Arena& arena) {
        image_encoder.take_memory(arena);
        features_encoder.take_memory(arena);
        for (Points<T>* points : {&patches, &tiles}) arena.take(points->data, points->size());
    }

    void move_to(const Boxes::Part& part) {
        image_encoder.move_to(part);
        features_encoder.move_to(part);
        count = part.positions();
    }

    [[nodiscard]] bool add(const T* image, const T* features, int64_t images, T* totals) {
        image_encoder.encode(image, images, block.channels, patches);
        features_encoder.encode(features, images, block.filters, tiles);
        sums.data = totals;
        for (int point = 0; point < POINTS; point++) {
            const gemm::Output<T> output{sums[point], sums[point].read_only(), T(1), T(1)};
            const gemm::Product<T> product{block.filters,
                                           depth,
                                           images * count,
                                           tiles[point].read_only(),
                                           patches[point].read_only().transposed(),
                                           output};
            if (!gemm::multiply(product, gemm::Method::PACKED)) return false;
        }
        return true;
    }

    void write(T* totals, T* out) {
        sums.data = totals;
        T taps[FILTER_TAPS][LANES<T>];
        for (int64_t filter = 0; filter < block.filters; filter++, out += geometry.terms()) {
            for (int64_t first = 0; first < depth; first += LANES<T>) {
                transform<PointsToFilter>(sums.reader(filter, first),
                                          [&](int tap, Vec<T> sum) { store(taps[tap], sum); });
                for (int64_t i = 0; i < std::min(LANES<T>, depth - first); i++) {
                    for (int tap = 0; tap < FILTER_TAPS; tap++)
                        out[(first + i) * FILTER_TAPS + tap] = taps[tap][i];
                }
            }
        }
    }

  private:
    const Geometry& geometry;
    const WeightBlock block;
    const int64_t depth;
    Encoder<T, PatchToPoints> image_encoder;
    Encoder<T, TileToPoints> features_encoder;
    Points<T> patches, tiles, sums;
    int64_t count = 0;  // of the tiles in each image of the box
};

}  // namespace
}  // namespace winograd

template <class T>
bool weight_gradient_by_winograd(const Geometry& geometry, const T* image, const T* features, T* out) {
    return WeightGradient<T, winograd::Method<T>>(geometry, image, features).write_to(out);
}

template bool weight_gradient_by_winograd(const Geometry&, const float*, const float*, float*);
template bool weight_gradient_by_winograd(const Geometry&, const double*, const double*, double*);

}  // namespace ctensor::convolution
