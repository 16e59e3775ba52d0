"""Which of a shader's results can be seen from outside, and which of those are decided."""

from collections.abc import Iterator

import numpy as np

from fossil_check.emulator.chips import Chip
from fossil_check.interpreter import Outcome
from fossil_check.interpreter.inputs import is_multiview
from fossil_check.interpreter.memory import Storage
from fossil_check.interpreter.program import Program, Slot
from fossil_check.interpreter.values import (
    FLOAT_TYPES,
    U32,
    UNDEFINED,
    UNSIGNED_TYPES,
    Array,
    Scalar,
    Value,
    float_of_bits,
    integer,
)
from fossil_check.workload import ExportKey, Result
from fossil_spirv.pipeline import Pipeline

_DEPTH_CHANNELS = {"FragDepth": 0, "FragStencilRefEXT": 1, "SampleMask": 2}
SHORT_OUTPUTS = ("FragStencilRefEXT", "SampleMask")  # the hardware takes 16 bits of these
POOR_SHARE = 0.5
"""Of decided results, below which other inputs are sought."""
COVERAGE_ALPHA = "mrtz", 0, 3
MISC_CHANNELS = {"PointSize": 0, "PrimitiveShadingRateKHR": 1, "Layer": 2, "ViewportIndex": 3}
VIEW_LAYER = Slot("Layer", 0, 0, U32, {})
_VIEWPORTS, _VIEWPORT_SHIFT = 16, 16
_DISTANCES = ("ClipDistance", "CullDistance")


def tight(value: Value) -> Array:
    """Where the bound is narrow enough for a match to mean something."""
    narrow: Array = (value.error <= np.maximum(np.abs(value.centre) / 8, 2.0**-8)) & (value.error < UNDEFINED)
    return narrow


def name_of(slot: Slot) -> str:
    if slot.builtin in _DISTANCES:
        return f"{slot.builtin}[{slot.component}]"
    if slot.builtin:
        return slot.builtin + ("." + "xyzw"[slot.component] if slot.builtin == "Position" else "")
    second = " index 1" if slot.decorations.get("Index") == (1,) else ""
    return f"location {slot.location}{second}.{'xyzw'[slot.component]}"


class Observer:
    """Which outputs the pipeline's state lets anything see, and in what form."""

    def __init__(self, program: Program, pipeline: Pipeline) -> None:
        self.program, self.pipeline = program, pipeline
        targets = pipeline.color_targets
        self._targets = None if targets is None else {target.location: target for target in targets}
        self.written = [slot for slot in program.written_outputs() if self.sees(slot)]
        self.builtins = {slot.builtin for slot in self.written}
        # A driver turns dual-source blending off for a shader that has no second source.
        self.has_two_sources = pipeline.dual_source and any(
            not slot.builtin and self._colour(slot)[0] == 1 for slot in self.written
        )
        self.layer_is_view = (
            program.shader.stage == "vs" and is_multiview(program, pipeline) and "Layer" not in self.builtins
        )

    def _colour(self, slot: Slot) -> tuple[int, int, bool]:
        """The MRT, the mask of its consumed channels and whether it is packed."""
        number = slot.location + slot.decorations.get("Index", (0,))[0]
        if self._targets is None:
            return number, 0xF, False
        target = self._targets.get(number) or self._targets.get(slot.location)
        return (number, target.channels, target.packed) if target else (number, 0, False)

    def is_coverage_alpha(self, slot: Slot) -> bool:
        is_alpha = slot.component == 3 and slot.scalar.kind == "float" and not slot.builtin
        return self.pipeline.alpha_to_coverage and is_alpha and self._colour(slot)[0] == 0

    def sees(self, slot: Slot) -> bool:
        if self.program.shader.stage == "vs":
            return slot.builtin != "PointSize" or self.pipeline.draws_points
        if slot.builtin:
            return slot.builtin in _DEPTH_CHANNELS and slot.component == 0
        _, channels, packed = self._colour(slot)
        return bool(channels >> slot.component & 1) and not (packed and slot.scalar.kind != "float")

    def outputs(self, outcome: Outcome) -> Iterator[tuple[Slot, Value]]:
        """Each visible output, as 32 bits; undefined in the lanes that export nothing."""
        for slot, value in outcome.outputs:
            if self.sees(slot):
                if slot.scalar.kind == "int" and slot.scalar.bits < 32:
                    numbers = value.signed(slot.scalar.bits) if slot.scalar.signed else value.unsigned()
                    value = integer(numbers, 32, value)
                yield slot, value.unless(~outcome.live)

    def decided(self, outcome: Outcome) -> set[object]:
        """The outputs and memories of which this outcome pins down some part."""
        found: set[object] = {
            name_of(slot) for slot, value in self.outputs(outcome) if tight_as(value, slot.scalar).any()
        }
        return found | {key for key, memory in outcome.memory.items() if decided_cells(memory).any()}

    def decided_share(self, outcome: Outcome) -> float:
        """Of what the outcome writes. Races and undefined values lower it."""
        written = decided = 0
        for slot, value in self.outputs(outcome):
            written += int(outcome.live.sum())
            decided += int(tight_as(value, slot.scalar).sum())
        for memory in outcome.memory.values():
            written += int(memory.cells.written.sum())
            decided += int(decided_cells(memory).sum())
        return decided / written if written else 0.0

    def export_of(self, slot: Slot, result: Result, chip: Chip) -> tuple[ExportKey, bool]:
        """Where a fragment output or a vertex built-in must go, and whether packed."""
        if self.program.shader.stage == "fs":
            if slot.builtin:
                return ("mrtz", 0, _DEPTH_CHANNELS[slot.builtin]), False
            number, _, packed = self._colour(slot)
            target = "dual_src_blend" if self.has_two_sources and chip.has_dual_source_exports else "mrt"
            return (target, number, slot.component), packed
        if slot.builtin == "ViewportIndex" and chip.packs_viewport_with_layer:
            return ("pos", 1, MISC_CHANNELS["Layer"]), False
        if slot.builtin not in _DISTANCES:
            misc = slot.builtin in MISC_CHANNELS
            return ("pos", int(misc), MISC_CHANNELS.get(slot.builtin, slot.component)), False
        clips, culls = (sum(each.builtin == name for each in self.written) for name in _DISTANCES)
        place = slot.component + (clips if slot.builtin == "CullDistance" else 0)
        # A store to the point size that can never run may be dropped, and its vector with it.
        last = max((number for target, number, _ in result.exports if target == "pos"), default=0)
        may_have_misc = self.layer_is_view or not self.builtins.isdisjoint(MISC_CHANNELS)
        has_misc = may_have_misc and last > -(-(clips + culls) // 4)
        return ("pos", 1 + has_misc + place // 4, place % 4), False


def layer_and_viewport(layer: Value, viewport: Value) -> Value:
    invalid = (viewport.centre >= _VIEWPORTS) | (layer.centre >= 1 << _VIEWPORT_SHIFT)
    word = layer.unsigned() | viewport.unsigned() << _VIEWPORT_SHIFT
    return integer(word, 32, layer, viewport, invalid=invalid)


def shading_rate(rate: Value, chip: Chip) -> Value:
    """The hardware's fragments are at most 2 by 2 pixels."""
    wide, high = (rate.unsigned() & 0b1100 != 0) * 1, (rate.unsigned() & 0b0011 != 0) * 1
    wide_bit, high_bit = chip.shading_rate_bits or (0, 0)
    invalid = (rate.centre > 0b1111) | (chip.shading_rate_bits is None)
    return integer(wide << wide_bit | high << high_bit, 32, rate, invalid=invalid)


def as_float(value: Value, bits: int) -> Value:
    return Value(float_of_bits(value.centre, bits), value.error)


def tight_as(value: Value, scalar: Scalar) -> Array:
    """For a value of this type. An integer with an error holds the bits of an f32."""
    if scalar.kind != "int":
        return tight(value)
    decided: Array = (value.error == 0) | tight(as_float(value, 32))
    return decided


def decided_cells(memory: Storage) -> Array:
    cells = memory.cells
    if not cells.written.any() or (cells.hazards and cells.hazards.spoiled):
        return np.zeros(0, bool)
    decided: Array = cells.written & (cells.error == 0)
    for bits, places, value in stored_floats(memory):
        decided[places[tight(value)] * (bits // 8) // memory.cell_bytes] = True
    return decided


def stored_floats(memory: Storage) -> Iterator[tuple[int, Array, Value]]:
    """By width, the places of the floats that were stored with an error, and their values."""
    cells = memory.cells
    inexact = np.flatnonzero((cells.error > 0) & (cells.error < UNDEFINED))
    for bits in np.unique(memory.widths[inexact]).tolist():
        count = bits // 8 // memory.cell_bytes
        places = np.unique(inexact[memory.widths[inexact] == bits] // count)
        index = places[:, None] * count + np.arange(count)
        error = cells.error[index].max(1)
        whole = (memory.widths[index] == bits).all(1) & (error < UNDEFINED)
        data = cells.centre[index[whole]].astype(UNSIGNED_TYPES[8 * memory.cell_bytes])
        centre = data.view(FLOAT_TYPES[bits]).ravel().astype(np.float64)
        yield bits, places[whole], Value(centre, error[whole])
