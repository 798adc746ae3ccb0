// What one step of an LSTM or a GRU does to one hidden unit. See formulas_math.hpp for the vocabulary.
//
// Every operand is a contiguous matrix with a row for each sequence. The last is a state, with a column for
// each unit, and gates lie side by side in parts of that width. A formula reaches its unit's element of
// each by unit.read(operand, part, parts) and unit.write(operand, value, part, parts), as a V.
// A backward step works out the gates again, which costs less than keeping them.
#pragma once

namespace ctensor::formulas {

template <class V>
struct LstmGates {
    V input, forget, candidate, output, old_cell, cell, squashed;

    template <class Unit>
    LstmGates(const Unit& unit, int gates, int state)
        : input(sigmoid(unit.read(gates, 0, 4))), forget(sigmoid(unit.read(gates, 1, 4))),
          candidate(tanh(unit.read(gates, 2, 4))), output(sigmoid(unit.read(gates, 3, 4))),
          old_cell(unit.read(state)), cell(forget * old_cell + input * candidate), squashed(tanh(cell)) {}
};

struct Lstm {
    enum { NEW_HIDDEN, NEW_CELL, GATES, CELL, OPERANDS };

    template <class V, class Unit>
    static void apply(const Unit& unit) {
        const LstmGates<V> gates(unit, GATES, CELL);
        unit.write(NEW_HIDDEN, gates.output * gates.squashed);
        unit.write(NEW_CELL, gates.cell);
    }
};

struct LstmBackward {
    enum { GRAD_GATES, GRAD_CELL, GRAD_NEW_HIDDEN, GRAD_NEW_CELL, GATES, CELL, OPERANDS };

    template <class V, class Unit>
    static void apply(const Unit& unit) {
        const V by_hidden = unit.read(GRAD_NEW_HIDDEN), by_new_cell = unit.read(GRAD_NEW_CELL);
        const LstmGates<V> gates(unit, GATES, CELL);
        const V by_cell = by_new_cell + TanhBackward<V>::apply(by_hidden * gates.output, gates.squashed);
        unit.write(GRAD_GATES, SigmoidBackward<V>::apply(by_cell * gates.candidate, gates.input), 0, 4);
        unit.write(GRAD_GATES, SigmoidBackward<V>::apply(by_cell * gates.old_cell, gates.forget), 1, 4);
        unit.write(GRAD_GATES, TanhBackward<V>::apply(by_cell * gates.input, gates.candidate), 2, 4);
        unit.write(GRAD_GATES, SigmoidBackward<V>::apply(by_hidden * gates.squashed, gates.output), 3, 4);
        unit.write(GRAD_CELL, by_cell * gates.forget);
    }
};

template <class V>
struct GruGates {
    V reset, update, recalled, candidate, old_hidden;

    template <class Unit>
    GruGates(const Unit& unit, int of_input, int of_hidden, int state)
        : reset(sigmoid(unit.read(of_input, 0, 3) + unit.read(of_hidden, 0, 3))),
          update(sigmoid(unit.read(of_input, 1, 3) + unit.read(of_hidden, 1, 3))),
          recalled(unit.read(of_hidden, 2, 3)), candidate(tanh(unit.read(of_input, 2, 3) + reset * recalled)),
          old_hidden(unit.read(state)) {}
};

struct Gru {
    enum { NEW_HIDDEN, INPUT_GATES, HIDDEN_GATES, HIDDEN, OPERANDS };

    template <class V, class Unit>
    static void apply(const Unit& unit) {
        const GruGates<V> gates(unit, INPUT_GATES, HIDDEN_GATES, HIDDEN);
        unit.write(NEW_HIDDEN, gates.candidate + gates.update * (gates.old_hidden - gates.candidate));
    }
};

struct GruBackward {
    enum {
        GRAD_INPUT_GATES, GRAD_HIDDEN_GATES, GRAD_HIDDEN, GRAD, INPUT_GATES, HIDDEN_GATES, HIDDEN, OPERANDS
    };

    template <class V, class Unit>
    static void apply(const Unit& unit) {
        const V grad = unit.read(GRAD);
        const GruGates<V> gates(unit, INPUT_GATES, HIDDEN_GATES, HIDDEN);
        const V by_candidate = TanhBackward<V>::apply(grad * (V(1) - gates.update), gates.candidate);
        const V by_reset = SigmoidBackward<V>::apply(by_candidate * gates.recalled, gates.reset);
        const V gap = gates.old_hidden - gates.candidate;
        const V by_update = SigmoidBackward<V>::apply(grad * gap, gates.update);
        unit.write(GRAD_INPUT_GATES, by_reset, 0, 3);
        unit.write(GRAD_INPUT_GATES, by_update, 1, 3);
        unit.write(GRAD_INPUT_GATES, by_candidate, 2, 3);
        unit.write(GRAD_HIDDEN_GATES, by_reset, 0, 3);
        unit.write(GRAD_HIDDEN_GATES, by_update, 1, 3);
        unit.write(GRAD_HIDDEN_GATES, by_candidate * gates.reset, 2, 3);
        unit.write(GRAD_HIDDEN, grad * gates.update);
    }
};

}  // namespace ctensor::formulas
