// The loops of every reduction. A reducer supplies the arithmetic, and a ReductionPlan the order.
//
// Operands: [out, input]. `out` is contiguous, with size 1 on each reduced dim. `input` is not empty.
#pragma once

#include "parallel.hpp"
#include "reduce_lanes.hpp"
#include "reduce_op.hpp"
#include "reduce_plan.hpp"
#include "table.hpp"

namespace ctensor {

template <class Op>
class Reduction {
    using In = typename Op::In;
    using Out = typename Op::Out;
    using Pack = typename Op::Pack;
    using State = typename Op::State;
    using Position = typename Op::Position;
    static constexpr int64_t WIDTH = Op::IS_SCALAR ? 1 : sizeof(Pack) / sizeof(In);
    static constexpr int64_t MAX_STATES = 8192 / std::max<int64_t>(sizeof(State), 8);
    static constexpr int64_t MERGES_PER_TASK = 1 << 14;
    // The processor's own prefetcher stops at the end of each page.
    static constexpr int64_t LOOKAHEAD = 2048 / sizeof(In);

  public:
    Reduction(const Call& call, const Op& reducer)
        : plan(call.operands[0], call.operands[1], {WIDTH, MAX_STATES, sizeof(In), Op::NEEDS_POSITIONS}),
          out(call.operands[0].as<Out>()), input(call.operands[1].as<In>()), reducer(reducer) {}

    Status run() const {
        if (plan.piece_count > 1) return run_in_pieces();
        bool is_one_segment = plan.reduced.count == 1 && plan.length <= plan.segment_length;
        if (plan.tile_count > 1 || !is_one_segment) return run_in_tiles();
        // Most small reductions are one segment of one tile.
        State states[MAX_STATES];
        Tile tile{out, input, plan.tile_width};
        fold_segment(states, tile, {input, plan.length, 0, true});
        write(tile, states);
        return OK;
    }

  private:
    struct Tile {
        Out* out;
        const In* input;
        int64_t width;
    };

    struct Segment {
        const In* input;
        int64_t length;
        int64_t position;
        bool is_first;  // of its piece
    };

    static constexpr auto merge = [](State a, State b) { return Op::merge(a, b); };

    [[gnu::noinline]] Status run_in_tiles() const {
        parallel_for(plan.tile_count, plan.units_per_task, [&](int64_t begin, int64_t end) {
            State states[MAX_STATES];
            for (int64_t index = begin; index < end; index++) {
                Tile tile = tile_at(index);
                fold_piece(states, tile, 0);
                write(tile, states);
            }
        });
        return OK;
    }

    [[gnu::noinline]] Status run_in_pieces() const {
        int64_t pieces = plan.piece_count, stride = state_count(plan.tile_width);
        State* partials = scratch<State>(0, plan.tile_count * pieces * stride);
        if (!partials) return OUT_OF_MEMORY;
        parallel_for(plan.tile_count * pieces, plan.units_per_task, [&](int64_t begin, int64_t end) {
            for (int64_t unit = begin; unit < end; unit++) {
                fold_piece(partials + unit * stride, tile_at(unit / pieces), unit % pieces);
            }
        });
        int64_t tiles_per_task = ceil_div(MERGES_PER_TASK, pieces * stride);
        parallel_for(plan.tile_count, tiles_per_task, [&](int64_t begin, int64_t end) {
            for (int64_t index = begin; index < end; index++) {
                Tile tile = tile_at(index);
                State* states = partials + index * pieces * stride;
                merge_pairwise(states, pieces * stride, stride, state_count(tile.width));
                write(tile, states);
            }
        });
        return OK;
    }

    static void merge_pairwise(State* states, int64_t total, int64_t stride, int64_t count) {
        for (int64_t gap = stride; gap < total; gap *= 2) {
            for (int64_t left = 0; left + gap < total; left += 2 * gap) {
                for (int64_t i = left; i < left + count; i++) states[i] = merge(states[i], states[i + gap]);
            }
        }
    }

    int64_t state_count(int64_t width) const { return plan.across ? ceil_div(width, WIDTH) : width; }

    Tile tile_at(int64_t index) const {
        const Axis& row = plan.kept.inner();
        Offsets start = plan.kept.outer_offsets(index / plan.tiles_per_row);
        int64_t first = index % plan.tiles_per_row * plan.tile_width;
        return {out + start.out + first * row.out_stride, input + start.input + first * row.stride,
                std::min(plan.tile_width, row.size - first)};
    }

    // The reducer for `count` outputs of a tile, from `first` on.
    Op reducer_for(const Tile& tile, int64_t first, int64_t count) const {
        Op op = reducer;
        if constexpr (Op::IS_SECOND_PASS) {
            int64_t stride = plan.kept.inner().out_stride;
            op.earlier = gather(tile.out + first * stride, stride, count);
        }
        return op;
    }

    [[gnu::noinline]] void fold_piece(State* states, const Tile& tile, int64_t piece) const {
        const Axis& run = plan.reduced.inner();
        int64_t begin = piece * plan.piece_length, end = std::min(plan.length, begin + plan.piece_length);
        int64_t run_index = begin / run.size;
        for (int64_t position = begin; position < end;) {
            int64_t step = position - run_index * run.size;
            Segment segment{tile.input + plan.reduced.outer_offsets(run_index).input + step * run.stride,
                            std::min({plan.segment_length, run.size - step, end - position}), position,
                            position == begin};
            fold_segment(states, tile, segment);
            position += segment.length;
            run_index += step + segment.length == run.size;
        }
    }

    void fold_segment(State* states, const Tile& tile, const Segment& segment) const {
        constexpr bool HAS_VECTORS = !Op::IS_SCALAR;
        if constexpr (sizeof(In) == 1 && !Op::NEEDS_POSITIONS) {
            const bool fills_vectors = plan.across && plan.is_dense && tile.width >= LANES<uint8_t>;
            if (fills_vectors) return fold_byte_rows(states, tile, segment);
        }
        if (plan.across && plan.is_dense) fold_across<HAS_VECTORS>(states, tile, segment);
        else if (plan.across) fold_across<false>(states, tile, segment);
        else if (plan.is_dense) fold_along<HAS_VECTORS>(states, tile, segment);
        else fold_along<false>(states, tile, segment);
    }

    // Gives each output a state, whose lanes share out the segment.
    template <bool IS_DENSE>
    CTENSOR_HOT_LOOP void fold_along(State* states, const Tile& tile, const Segment& segment) const {
        const int64_t row_stride = plan.kept.inner().stride;
        const int64_t stride = IS_DENSE ? 1 : plan.reduced.inner().stride;
        const int64_t whole = segment.length / WIDTH, rest = segment.length % WIDTH;
        const int64_t position = segment.position;
        const bool reads_on = row_stride == segment.length || segment.length > 4 * LOOKAHEAD;
        const int64_t ahead = reads_on ? LOOKAHEAD : 0;
        for (int64_t i = 0, width = tile.width; i < width; i++) {
            Op op = reducer_for(tile, i, 1);
            const In* run = segment.input + i * row_stride;
            State state = op.term(op.neutral(), Position(0));
            for (int64_t first = 0; first < whole; first += BLOCK_VECTORS) {
                auto term = [&](int64_t k) {
                    const int64_t step = (first + k) * WIDTH;
                    if (IS_DENSE && k % 2 == 0) __builtin_prefetch(run + step + ahead);
                    return op.term(read<IS_DENSE>(run + step * stride, stride), positions(position + step));
                };
                state = merge(state, fold<IS_DENSE>(op, std::min(BLOCK_VECTORS, whole - first), term));
            }
            if constexpr (!Op::IS_SCALAR) {
                if (rest) {
                    Pack last = read<IS_DENSE>(run + whole * WIDTH * stride, stride, rest);
                    last = Lanes<In>(rest).keep(last, op.neutral().data[0]);
                    state = merge(state, op.term(last, positions(position + whole * WIDTH)));
                }
            }
            states[i] = segment.is_first ? state : merge(states[i], state);
        }
    }

    // Gives each output one lane of a state.
    template <bool IS_DENSE>
    CTENSOR_HOT_LOOP void fold_across(State* states, const Tile& tile, const Segment& segment) const {
        const int64_t row_stride = IS_DENSE ? 1 : plan.kept.inner().stride;
        const int64_t stride = plan.reduced.inner().stride;
        const int64_t whole = tile.width / WIDTH, rest = tile.width % WIDTH;
        const Segment rows = segment;
        auto fold_rows = [&](const Op& op, int64_t column, int64_t lanes, int64_t begin, int64_t end) {
            const In* top = rows.input + column * row_stride + begin * stride;
            return fold<IS_DENSE>(op, end - begin, [&](int64_t k) {
                Pack x = read<IS_DENSE>(top + k * stride, row_stride, lanes);
                return op.term(x, Position(rows.position + begin + k));
            });
        };
        for (int64_t i = 0; i < whole; i++) {
            State state = fold_rows(reducer_for(tile, i * WIDTH, WIDTH), i * WIDTH, WIDTH, 0, rows.length);
            states[i] = rows.is_first ? state : merge(states[i], state);
        }
        if (!rest) return;
        // A whole vector loads faster than part of one. Its spare lanes are never written out, and in all
        // but the last rows they lie before the end of the segment.
        int64_t column = whole * WIDTH, safe = 0;
        Op op = reducer_for(tile, column, rest);
        if (IS_DENSE && stride && rows.length > WIDTH) safe = rows.length - (stride >= WIDTH ? 1 : WIDTH - 1);
        State state = fold_rows(op, column, WIDTH, 0, safe);
        state = merge(state, fold_rows(op, column, rest, safe, rows.length));
        states[whole] = rows.is_first ? state : merge(states[whole], state);
    }

    // Bytes have no Pack to hold neighbouring outputs, but compilers vectorise a loop along each row.
    CTENSOR_HOT_LOOP void fold_byte_rows(State* __restrict states, const Tile& tile,
                                         const Segment& segment) const {
        const int64_t width = tile.width, stride = plan.reduced.inner().stride;
        if (segment.is_first) std::fill_n(states, width, reducer.neutral());
        for (int64_t row = 0, rows = segment.length; row < rows; row++) {
            const In* bytes = segment.input + row * stride;
            for (int64_t i = 0; i < width; i++) states[i] = merge(states[i], read<true>(bytes + i, 1));
        }
    }

    template <bool IS_DENSE>
    static Pack read(const In* from, int64_t stride, int64_t count = WIDTH) {
        // A view of other bytes as bool can hold more than 0 and 1.
        if constexpr (std::is_same_v<In, bool>) return *reinterpret_cast<const uint8_t*>(from) != 0;
        else if constexpr (Op::IS_SCALAR) return *from;
        else if constexpr (!IS_DENSE) return gather(from, stride, count);
        else return count == WIDTH ? load(from) : Lanes<In>(count).load(from);
    }

    // Only plain vector loads come fast enough to need several chains.
    template <bool IS_DENSE, class Term>
    static State fold(const Op& op, int64_t count, const Term& term) {
        State state = op.term(op.neutral(), Position(0));
        if constexpr (IS_DENSE) return fold_terms(state, count, merge, term);
        for (int64_t i = 0; i < count; i++) state = merge(state, term(i));
        return state;
    }

    static Position positions(int64_t first) {
        if constexpr (Op::IS_SCALAR) return first;
        else return In(first) + from_lanes<In>([](int lane) { return In(lane); });
    }

    CTENSOR_HOT_LOOP void write(const Tile& tile, const State* states) const {
        int64_t stride = plan.kept.inner().out_stride;
        if constexpr (Op::IS_SCALAR) {
            for (int64_t i = 0; i < tile.width; i++) tile.out[i * stride] = reducer.finish(states[i]);
        } else if (plan.across) {
            for (int64_t first = 0; first < tile.width; first += WIDTH) {
                int64_t count = std::min(WIDTH, tile.width - first);
                Pack results = reducer_for(tile, first, count).finish(states[first / WIDTH]);
                scatter(tile.out + first * stride, stride, count, results);
            }
        } else {
            for (int64_t i = 0; i < tile.width; i++) {
                Pack results = reducer_for(tile, i, 1).finish(fold_lanes<WIDTH>(states[i], merge));
                tile.out[i * stride] = Out(results.data[0]);
            }
        }
    }

    ReductionPlan plan;
    Out* out;
    const In* input;
    Op reducer;
};

template <class Op>
Status reduce(const Call& call, const Op& reducer = {}) {
    return Reduction<Op>(call, reducer).run();
}

}  // namespace ctensor
