// Laying out a staged box, and copying to and from it.
#include "convolution_stage.hpp"

#include <limits>
#include <utility>

namespace ctensor::convolution {

Layout::Layout(const Geometry& geometry, const Boxes& boxes, int64_t lanes, const Costs& costs)
    : axes(geometry.axes) {
    const int64_t positions = boxes.positions();
    double least_cost = std::numeric_limits<double>::infinity();
    int best = AXES;
    for (int unshared_axes = 0; unshared_axes <= AXES; unshared_axes++) {
        arrange(boxes, lanes, unshared_axes);
        const int64_t used = columns(boxes.images, boxes.size);
        const double cost = costs.column * used + costs.staged_element * channel_pitch +
                            (used > positions ? costs.dropping_halo * positions : 0);
        if (cost >= least_cost) continue;
        least_cost = cost;
        best = unshared_axes;
    }
    arrange(boxes, lanes, best);
}

void Layout::arrange(const Boxes& boxes, int64_t lanes, int unshared_axes) {
    // Taps that are spread this widely would have little to share.
    constexpr int64_t MOST_SHIFT = 16;
    int64_t pitch = 1, strand_count = 1;
    for (int i = LAST; i >= 0; i--) {
        const Axis& axis = axes[i];
        const int64_t common = std::gcd(axis.stride, axis.dilation), shift = axis.dilation / common;
        const bool shares = i < AXES - unshared_axes && shift <= MOST_SHIFT * boxes.size[i];
        const int64_t taps_apart = shares ? axis.stride / common : axis.taps;
        strands[i] = {std::min(axis.taps, taps_apart), taps_apart, shift,
                      (axis.taps - 1) / taps_apart * shift};
        pitches[i] = pitch;
        pitch *= boxes.size[i] + strands[i].halo;
        strand_count *= strands[i].count;
    }
    image_pitch = pitch;
    strand_pitch = round_up(boxes.images * image_pitch, lanes);
    // An odd number of vector pairs spreads the channels over all the sets of a cache.
    channel_pitch = (ceil_div(strand_count * strand_pitch, 2 * lanes) | 1) * 2 * lanes;
}

void Layout::list_term_offsets(int64_t channels, int64_t* offsets) const {
    // Each axis in turn, from the last, repeats the offsets so far once for each of its taps.
    int64_t count = 1, between_strands = strand_pitch;
    offsets[0] = 0;
    auto repeat = [&](int64_t times, auto offset_of) {
        for (int64_t time = 1; time < times; time++) {
            const int64_t offset = offset_of(time);
            for (int64_t j = 0; j < count; j++) offsets[time * count + j] = offsets[j] + offset;
        }
        count *= times;
    };
    for (int i = LAST; i >= 0; i--) {
        const int64_t apart = strands[i].taps_apart, shift = strands[i].shift * pitches[i];
        repeat(axes[i].taps,
               [&](int64_t tap) { return tap % apart * between_strands + tap / apart * shift; });
        between_strands *= strands[i].count;
    }
    repeat(channels, [&](int64_t channel) { return channel * channel_pitch; });
}

void Runs::add_block(int64_t plain, const Point& plain_steps, int64_t staged, const Point& pitches,
                     const Point& size) {
    step = plain_steps[LAST];
    for (int64_t z = 0; z < size[0]; z++) {
        for (int64_t y = 0; y < size[1]; y++) {
            const Run run{plain + z * plain_steps[0] + y * plain_steps[1],
                          staged + z * pitches[0] + y * pitches[1], size[LAST]};
            Run* last = runs + std::max<int64_t>(count - 1, 0);
            if (count && run.plain == last->plain + last->count * step &&
                run.staged == last->staged + last->count) {
                last->count += run.count;
            } else {
                runs[count++] = run;
            }
        }
    }
}

void Runs::list_inputs(const Layout& layout, const Boxes::Part& part) {
    count = 0;
    const int64_t strand_count = layout.strands[0].count * layout.strands[1].count * layout.strands[2].count;
    for (int64_t strand = 0; strand < strand_count; strand++) {
        int64_t plain = 0, staged = strand * layout.strand_pitch, plain_pitch = 1, rest = strand;
        Point size, steps;
        for (int i = LAST; i >= 0; i--) {
            const Axis& axis = layout.axes[i];
            const int64_t tap = rest % layout.strands[i].count,
                          length = part.size[i] + layout.strands[i].halo;
            const int64_t start = axis.first + part.start[i] * axis.stride + tap * axis.dilation;
            auto elements_before = [&](int64_t limit) {
                return std::clamp<int64_t>(ceil_div(limit - start, axis.stride), 0, length);
            };
            const int64_t skipped = elements_before(0);
            size[i] = elements_before(axis.size) - skipped;
            steps[i] = axis.stride * plain_pitch;
            plain += (start + skipped * axis.stride) * plain_pitch;
            staged += skipped * layout.pitches[i];
            plain_pitch *= axis.size;
            rest /= layout.strands[i].count;
        }
        if (size[LAST]) add_block(plain, steps, staged, layout.pitches, size);
    }
}

namespace {

// Runs are short. So the last piece overlaps the one before it, in place of a loop over what is left.
template <int64_t PIECE, class T>
inline void copy_in_pieces(const T* from, T* to, int64_t count) {
    auto copy_piece = [&](int64_t i) {
        if constexpr (PIECE == LANES<T>) store(to + i, load(from + i));
        else std::memcpy(to + i, from + i, PIECE * sizeof(T));
    };
    if constexpr (PIECE > 1) {
        if (count < PIECE) return copy_in_pieces<PIECE / 2>(from, to, count);
    }
    copy_piece(0);
    if constexpr (PIECE == LANES<T>) {
        for (int64_t i = PIECE; i + PIECE < count; i += PIECE) copy_piece(i);
    }
    copy_piece(count - PIECE);
}

// The same for every other element. The second half of a piece is read from one element earlier, so that
// nothing beyond the last one is touched.
template <class T, size_t... I>
inline void copy_every_other(const T* from, T* to, int64_t count, std::index_sequence<I...>) {
    constexpr int64_t PIECE = sizeof...(I);
    if constexpr (PIECE == 1) {
        *to = *from;
    } else {
        if (count < PIECE) return copy_every_other(from, to, count, std::make_index_sequence<PIECE / 2>());
        auto copy_piece = [&](int64_t i) {
            typedef T Piece __attribute__((vector_size(PIECE * sizeof(T))));
            Piece low, high;
            std::memcpy(&low, from + 2 * i, sizeof low);
            std::memcpy(&high, from + 2 * i + PIECE - 1, sizeof high);
#ifdef __clang__
            const Piece piece = __builtin_shufflevector(low, high, (2 * I + (2 * I >= PIECE))...);
#else
            const Piece piece =
                __builtin_shuffle(low, high, decltype(low < high){(2 * I + (2 * I >= PIECE))...});
#endif
            std::memcpy(to + i, &piece, sizeof piece);
        };
        for (int64_t i = 0; i + PIECE < count; i += PIECE) copy_piece(i);
        copy_piece(count - PIECE);
    }
}

}  // namespace

template <class T>
void Runs::gather(const T* plain, int64_t plain_pitch, T* staged, int64_t staged_pitch,
                  int64_t planes) const {
    // A box takes too little of each plane for the processor to see what is coming.
    const bool prefetches = planes > 1 && count > 0 && step <= 2 && runs->count * step > CACHE_LINE<T>;
    auto copy_with = [&](auto copy) {
        for (int64_t i = 0; i < planes; i++, plain += plain_pitch, staged += staged_pitch) {
            for (const Run& run : *this) {
                if (prefetches) fetch_early<FIRST_LEVEL>(plain + run.plain + plain_pitch, run.count * step);
                copy(plain + run.plain, staged + run.staged, run.count);
            }
        }
    };
    if (step == 1) {
        copy_with([](const T* from, T* to, int64_t length) { copy_in_pieces<LANES<T>>(from, to, length); });
    } else if (step == 2) {
        copy_with([](const T* from, T* to, int64_t length) {
            copy_every_other(from, to, length, std::make_index_sequence<LANES<T>>());
        });
    } else {
        copy_with([step = step](const T* from, T* to, int64_t length) {
#pragma GCC unroll 4
            for (int64_t i = 0; i < length; i++) to[i] = from[i * step];
        });
    }
}

template <class T>
void Runs::scatter(const T* staged, int64_t staged_pitch, T* plain, int64_t plain_pitch,
                   int64_t planes) const {
    const bool prefetches = step > 1 && step <= CACHE_LINE<T>;
    auto copy_with = [&](auto copy) {
        for (int64_t i = 0; i < planes; i++, plain += plain_pitch, staged += staged_pitch) {
            for (const Run& run : *this) {
                if (prefetches) fetch_early<FIRST_LEVEL>(plain + run.plain + plain_pitch, run.count * step);
                copy(staged + run.staged, plain + run.plain, run.count);
            }
        }
    };
    if (step == 1) {
        copy_with([](const T* from, T* to, int64_t length) { copy_in_pieces<LANES<T>>(from, to, length); });
    } else {
        copy_with([step = step](const T* from, T* to, int64_t length) {
#pragma GCC unroll 4
            for (int64_t i = 0; i < length; i++) to[i * step] = from[i];
        });
    }
}

template void Runs::gather(const float*, int64_t, float*, int64_t, int64_t) const;
template void Runs::gather(const double*, int64_t, double*, int64_t, int64_t) const;
template void Runs::scatter(const float*, int64_t, float*, int64_t, int64_t) const;
template void Runs::scatter(const double*, int64_t, double*, int64_t, int64_t) const;

}  // namespace ctensor::convolution
