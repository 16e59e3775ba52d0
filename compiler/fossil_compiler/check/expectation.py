"""What the machine code must export and store, from the interpreter's outcome and the pipeline's state."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from fossil_compiler.check.interpreter import Outcome
from fossil_compiler.check.interpreter.floats import HALF, Arithmetic
from fossil_compiler.check.interpreter.inputs import is_multiview
from fossil_compiler.check.interpreter.memory import Clock, Storage
from fossil_compiler.check.interpreter.program import Program, Slot
from fossil_compiler.check.interpreter.state import MemoryKey
from fossil_compiler.check.interpreter.values import (
    F16,
    F32,
    FLOAT_TYPES,
    U32,
    UNDEFINED,
    UNSIGNED_TYPES,
    WORD,
    Array,
    Scalar,
    Value,
    chosen,
    exact,
    float_of_bits,
    integer,
)
from fossil_compiler.check.workload import WAVE, Export, ExportKey, Fragments, Memory, Result, Workload
from fossil_compiler.interface import Launch, Pipeline

_DEPTH_CHANNELS = {"FragDepth": 0, "FragStencilRefEXT": 1, "SampleMask": 2}
_SHORT_OUTPUTS = ("FragStencilRefEXT", "SampleMask")  # the hardware takes 16 bits of these
_COVERAGE_ALPHA = "mrtz", 0, 3
_MISC_CHANNELS = {"PointSize": 0, "PrimitiveShadingRateKHR": 1, "Layer": 2, "ViewportIndex": 3}
_VIEW_LAYER = Slot("Layer", 0, 0, U32, {})
_VIEWPORTS, _VIEWPORT_SHIFT = 16, 16
_DISTANCES = ("ClipDistance", "CullDistance")
_MEMORY_NAMES = {"buffers": "buffer", "images": "image", "texel_buffers": "texel buffer"}


class Mismatch(Exception):
    """The machine code does not do what the SPIR-V says."""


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


def _in_every_lane(bits: Array) -> Export:
    return Export(bits, np.ones(WAVE, bool), np.zeros(WAVE, bool))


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
        return found | {key for key, memory in outcome.memory.items() if _decided_cells(memory).any()}

    def export_of(self, slot: Slot, result: Result, gfx: int) -> tuple[ExportKey, bool]:
        """Where a fragment output or a vertex built-in must go, and whether packed."""
        if self.program.shader.stage == "fs":
            if slot.builtin:
                return ("mrtz", 0, _DEPTH_CHANNELS[slot.builtin]), False
            number, _, packed = self._colour(slot)
            target = "dual_src_blend" if self.has_two_sources and gfx >= 1100 else "mrt"
            return (target, number, slot.component), packed
        if slot.builtin == "ViewportIndex" and gfx >= 900:
            return ("pos", 1, _MISC_CHANNELS["Layer"]), False
        if slot.builtin not in _DISTANCES:
            misc = slot.builtin in _MISC_CHANNELS
            return ("pos", int(misc), _MISC_CHANNELS.get(slot.builtin, slot.component)), False
        clips, culls = (sum(each.builtin == name for each in self.written) for name in _DISTANCES)
        place = slot.component + (clips if slot.builtin == "CullDistance" else 0)
        # A store to the point size that can never run may be dropped, and its vector with it.
        last = max((number for target, number, _ in result.exports if target == "pos"), default=0)
        may_have_misc = self.layer_is_view or not self.builtins.isdisjoint(_MISC_CHANNELS)
        has_misc = may_have_misc and last > -(-(clips + culls) // 4)
        return ("pos", 1 + has_misc + place // 4, place % 4), False


def _layer_and_viewport(layer: Value, viewport: Value) -> Value:
    invalid = (viewport.centre >= _VIEWPORTS) | (layer.centre >= 1 << _VIEWPORT_SHIFT)
    word = layer.unsigned() | viewport.unsigned() << _VIEWPORT_SHIFT
    return integer(word, 32, layer, viewport, invalid=invalid)


def _shading_rate(rate: Value, gfx: int) -> Value:
    """The hardware's fragments are at most 2 by 2 pixels. Before gfx1030 it has no rates."""
    wide, high = (rate.unsigned() & 0b1100 != 0) * 1, (rate.unsigned() & 0b0011 != 0) * 1
    word = wide << 4 | high << 2 if gfx >= 1100 else wide << 2 | high << 4
    return integer(word, 32, rate, invalid=(rate.centre > 0b1111) | (gfx < 1030))


def _as_float(value: Value, bits: int) -> Value:
    return Value(float_of_bits(value.centre, bits), value.error)


def tight_as(value: Value, scalar: Scalar) -> Array:
    """For a value of this type. An integer with an error holds the bits of an f32."""
    if scalar.kind != "int":
        return tight(value)
    decided: Array = (value.error == 0) | tight(_as_float(value, 32))
    return decided


def _decided_cells(memory: Storage) -> Array:
    cells = memory.cells
    if not cells.written.any() or (cells.hazards and cells.hazards.spoiled):
        return np.zeros(0, bool)
    decided: Array = cells.written & (cells.error == 0)
    for bits, places, value in _stored_floats(memory):
        decided[places[tight(value)] * (bits // 8) // memory.cell_bytes] = True
    return decided


def _stored_floats(memory: Storage) -> Iterator[tuple[int, Array, Value]]:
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


class _Actual(NamedTuple):
    bits: Array
    poisoned: Array


@dataclass
class Comparison:
    """Raises Mismatch at the first difference, and otherwise gathers what was pinned down."""

    observer: Observer
    workload: Workload
    outcome: Outcome
    launch: Launch
    result: Result
    target: str = "gfx803"  # where a vertex shader's viewport and shading rate go depends on it
    decided: set[object] = field(default_factory=set)
    values: int = 0

    def run(self) -> None:
        with np.errstate(all="ignore"):
            if self.workload.stage == "fs":
                self._survivors()
            for slot, value in self._exported():
                if (value.error < UNDEFINED).any():
                    self._output(slot, value)
            for kind in _MEMORY_NAMES:
                changed = getattr(self.result, kind)
                accessed = {descriptor for own, descriptor in self.outcome.memory if own == kind}
                for descriptor in sorted(accessed | set(changed)):
                    self._memory((kind, descriptor), changed.get(descriptor))

    @property
    def _gfx(self) -> int:
        return int(self.target.removeprefix("gfx"))

    def _exported(self) -> list[tuple[Slot, Value]]:
        """The outputs, each as the word that the hardware takes it from."""
        outputs = list(self.observer.outputs(self.outcome))
        if self.observer.layer_is_view:
            view = exact(np.full((1, WAVE), self.workload.view_index)).unless(~self.outcome.live)
            outputs = [*(each for each in outputs if each[0].builtin != "Layer"), (_VIEW_LAYER, view)]
        words = {slot.builtin: value for slot, value in outputs if slot.builtin in _MISC_CHANNELS}
        for slot, value in outputs:
            if slot.builtin in _SHORT_OUTPUTS:
                words[slot.builtin] = integer(value.unsigned(), 16, value)
        if "PrimitiveShadingRateKHR" in words:
            words["PrimitiveShadingRateKHR"] = _shading_rate(words["PrimitiveShadingRateKHR"], self._gfx)
        if self._gfx >= 900 and "ViewportIndex" in self.observer.builtins:
            has_layer = self.observer.layer_is_view or "Layer" in self.observer.builtins
            layer = words["Layer"] if has_layer else words["ViewportIndex"].like(0)
            words["ViewportIndex"] = _layer_and_viewport(layer, words["ViewportIndex"])
            if has_layer:
                words["Layer"] = words["ViewportIndex"]
        return [(slot, words.get(slot.builtin, value)) for slot, value in outputs]

    def _check(self, what: str, places: Array, scalar: Scalar, expected: Value, actual: _Actual) -> Array:
        """Compare one-dimensional arrays. Returns where something was compared."""
        centre, error = expected.centre, expected.error
        if scalar.kind == "float":
            found = float_of_bits(actual.bits, scalar.bits)
            same = (found == centre) & (np.signbit(found) == np.signbit(centre))
            slack = 1e-13 * np.abs(centre) * (scalar.bits < 64)  # for the rounding of the bound itself
            same |= (error > 0) & ((np.abs(found - centre) <= error + slack) | (found == centre))
        else:
            found = actual.bits
            same = np.abs(found - centre) <= error
        compared: Array = (error < UNDEFINED) & ~(actual.poisoned & self.outcome.undefined_control)
        wrong = np.flatnonzero(compared & (~same | actual.poisoned))
        if len(wrong):
            n = wrong[0]
            want = f"{centre[n]:.9g}" if scalar.kind == "float" else f"{int(centre[n]):#x}"
            want += f" ± {error[n]:.2g}" if error[n] > 1e-100 else " exactly"
            got = (
                f"{found[n]:.9g} ({int(actual.bits[n]):#x})"
                if scalar.kind == "float"
                else f"{int(found[n]):#x}"
            )
            got = "an undefined value" if actual.poisoned[n] else got
            raise Mismatch(
                f"{what} {places[n]}: expected {want}, got {got}; {len(wrong)} of {compared.sum()} differ"
            )
        self.values += int(compared.sum())
        return compared

    def _survivors(self) -> None:
        if self.result.survivors is None:
            if self.outcome.live.any():
                raise Mismatch("the shader ends without an export")
            return
        wrong = np.flatnonzero((self.result.survivors != self.outcome.live) & ~self.outcome.lost)
        if len(wrong):
            fate = (
                "survive, but is discarded" if self.outcome.live[wrong[0]] else "be discarded, but survives"
            )
            raise Mismatch(f"lane {wrong[0]} must {fate}; {len(wrong)} lanes differ")

    def _output(self, slot: Slot, value: Value) -> None:
        if self.workload.stage != "fs" and not slot.builtin:
            self._varying(slot, value)
            return
        exports = self.result.exports
        key, packed = self.observer.export_of(slot, self.result, self._gfx)
        self._export(slot, value, key, exports.get(key) or self._rasterised_depth(slot), packed)
        # If gfx1100 gets a depth export, it takes the alpha for coverage from that.
        has_depth_export = any(target == "mrtz" for target, _, _ in exports)
        if self._gfx >= 1100 and has_depth_export and self.observer.is_coverage_alpha(slot):
            self._export(slot, value, _COVERAGE_ALPHA, exports.get(_COVERAGE_ALPHA), note=" (for coverage)")

    def _rasterised_depth(self, slot: Slot) -> Export | None:
        """It stays if no depth is exported, so `gl_FragDepth = gl_FragCoord.z` needs no code."""
        if slot.builtin != "FragDepth" or not isinstance(fragments := self.workload.invocations, Fragments):
            return None
        return _in_every_lane(fragments.position[2].astype(np.float32).view(np.uint32))

    def _varying(self, slot: Slot, value: Value) -> None:
        place = slot.location, slot.component
        varying = next((each for each in self.launch.varyings if each[:2] == place), None)
        if varying is None:
            if self.observer.pipeline.linked:
                return
            raise Mismatch(f"{name_of(slot)} is written, but is not among the launch's varyings")
        key = ("param", *divmod(varying.slot or 0, 4))
        export, half = self.result.exports.get(key), self.launch.varying_halves.get(place)
        if varying.slot is None:
            export = _in_every_lane(np.full(WAVE, varying.constant, np.uint32))
            self._export(slot, value, key, export, note=" (said to be constant)")
        elif export is not None and half is not None:
            # The bound of a relaxed value, and of no other, has room for this narrowing.
            export = export._replace(bits=export.bits >> np.uint32(16 * half))
            self._export(slot, value, key, export, floats=F16)
        else:
            self._export(slot, value, key, export)

    def _export(
        self,
        slot: Slot,
        value: Value,
        key: ExportKey,
        export: Export | None,
        packed: bool = False,
        floats: Scalar = F32,
        note: str = "",
    ) -> None:
        name, scalar = name_of(slot) + note, {"float": floats, "word": WORD}.get(slot.scalar.kind, U32)
        lanes = np.arange(WAVE)
        missing = lanes if export is None else lanes[~export.written]
        missing = missing[value.error[0, missing] < UNDEFINED]
        if export is None or len(missing):
            raise Mismatch(
                f"{name}, lane {missing[0]}: nothing is exported to {key[0]}{key[1]}.{'xyzw'[key[2]]}"
            )
        if export.packed != packed:
            raise Mismatch(f"{name} must be exported {'packed' if packed else 'as 32 bits'}")
        decided = tight_as(value, slot.scalar)[0]
        if packed:
            # Vulkan also lets a colour that is too large become infinite.
            overflows = (np.abs(value.centre) + value.error > HALF.largest)[0] & (
                export.bits & 0x7FFF == 0x7C00
            )
            export = export._replace(bits=export.bits - overflows)
            # The instruction rounds toward zero, but a compiler may fold a constant to the nearest half.
            any_way, toward_zero = (Arithmetic(HALF).convert(value, mode) for mode in (None, "RTZ"))
            scalar, value = F16, chosen(any_way.error < UNDEFINED, any_way, toward_zero)
        width = 16 if slot.builtin in _SHORT_OUTPUTS else scalar.bits
        actual = _Actual(export.bits & (1 << width) - 1, export.poisoned)
        row = Value(value.centre[0], value.error[0])
        if scalar == U32:
            compared = self._check(f"{name}, lane", lanes, U32, row.unless(row.error > 0), actual)
            compared |= self._check(
                f"{name}, lane", lanes, F32, _as_float(row, 32).unless(row.error == 0), actual
            )
        else:
            compared = self._check(f"{name}, lane", lanes, scalar, row, actual)
        if (compared & decided).any() and slot is not _VIEW_LAYER:
            self.decided.add(name_of(slot))

    def _memory(self, key: MemoryKey, changed: Memory | None) -> None:
        kind, descriptor = key
        what = "{} (set {}, binding {}, element {}), byte".format(_MEMORY_NAMES[kind], *descriptor)
        if descriptor in self.workload.addresses:
            what = f"the buffer at address {self.workload.addresses[descriptor]:#x}, byte"
        initial = getattr(self.workload, kind)[descriptor]
        initial = initial if kind == "buffers" else initial.texels
        memory = self.outcome.memory.get(key)
        if memory is None:
            memory = Storage(initial, 4, Clock(np.zeros(0), np.zeros(0)), None)
        cells = memory.cells
        if (cells.hazards and cells.hazards.spoiled) or (changed is None and not cells.written.any()):
            return
        data = (initial if changed is None else changed.data).ravel()
        poisoned = (
            np.zeros(data.nbytes, bool) if changed is None else changed.poisoned.ravel().repeat(data.itemsize)
        )

        def actual(bits: int) -> _Actual:
            size = data.nbytes - data.nbytes % (bits // 8)
            words = data.view(np.uint8)[:size].view(UNSIGNED_TYPES[bits])
            return _Actual(words, poisoned[:size].view(UNSIGNED_TYPES[bits]) != 0)

        width, before = 8 * memory.cell_bytes, self.values
        places = np.arange(cells.size) * memory.cell_bytes
        expected = Value(cells.centre, cells.error).unless(cells.error > 0)
        compared = self._check(what, places, Scalar("int", width), expected, actual(width))
        self.values = before + int((compared & cells.written).sum())
        for bits, places, value in _stored_floats(memory):
            self._check(
                what,
                places * (bits // 8),
                Scalar("float", bits),
                value,
                _Actual(*(each[places] for each in actual(bits))),
            )
        decided = _decided_cells(memory)
        if decided.any() and (decided & ~actual(width).poisoned).any():
            self.decided.add(key)
