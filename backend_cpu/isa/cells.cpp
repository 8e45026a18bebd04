// The gates of recurrent cells.
#include "isa/entries.h"
#include "isa/formulas.h"

namespace tandem::cpu::TANDEM_ISA {
namespace {

TANDEM_INLINE Floats activate(const CellActivation& activation, Floats x) {
    switch (activation.kind) {
    case UnaryKind::sigmoid:
        return formula::sigmoid(x, {});
    case UnaryKind::tanh:
        return formula::tanh(x, {});
    case UnaryKind::relu:
        return formula::relu(x, {});
    default:
        return formula::hard_sigmoid(x, {activation.alpha, activation.beta});
    }
}

TANDEM_INLINE void advance_vector(const CellUnits& units, int64_t at, int64_t count) {
    const auto read = [&](const float* row, int gate = 0) {
        const float* from = row + gate * units.gate_stride + at;
        return count == lanes ? load(from) : load(from, count);
    };
    const auto write = [&](float* row, Floats value) {
        count == lanes ? store(row + at, value) : store(row + at, value, count);
    };
    const auto sum = [&](int gate) {
        return read(units.projected, gate) + read(units.products, gate);
    };
    const CellForm& cell = *units.cell;
    const auto clipped = [&](int which, Floats x) {
        return activate(cell.activations[which], formula::clip(x, {-cell.clip, cell.clip}));
    };

    if (cell.kind == CellKind::rnn) {
        write(units.next, clipped(0, sum(0)));
    } else if (cell.kind == CellKind::lstm) {
        const auto opening = [&](int gate, Floats c) {
            return clipped(
                0, cell.has_peepholes ? sum(gate) + read(units.vectors, gate) * c : sum(gate));
        };
        const Floats old = read(units.c);
        const Floats input = opening(0, old);
        const Floats forget = cell.is_coupled ? 1.0F - input : opening(2, old);
        const Floats c = forget * old + input * clipped(1, sum(3));
        write(units.c, c);
        write(units.next, opening(1, c) * activate(cell.activations[2], c));
    } else if (cell.kind == CellKind::gru && units.phase == 0) {
        write(units.next, clipped(0, sum(1)) * read(units.h));
    } else {
        Floats carried = read(units.products, 2) + read(units.vectors, 2);
        carried = cell.kind == CellKind::gru ? carried : carried * clipped(0, sum(1));
        const Floats candidate = clipped(1, carried + read(units.projected, 2));
        const Floats update = clipped(0, sum(0));
        write(units.next, (1.0F - update) * candidate + update * read(units.h));
    }
}

}  // namespace

__attribute__((flatten)) void advance_cells(const CellUnits& units) {
    for (int64_t at = 0; at < units.count; at += lanes) {
        advance_vector(units, at, smaller(lanes, units.count - at));
    }
}

}  // namespace tandem::cpu::TANDEM_ISA
