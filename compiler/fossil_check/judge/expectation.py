"""What the machine code must export and store, from the interpreter's outcome and the pipeline's state."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from fossil_check.binary import Launch
from fossil_check.emulator.chips import CHIPS, Chip
from fossil_check.interpreter import Outcome
from fossil_check.interpreter.floats import HALF, Arithmetic
from fossil_check.interpreter.memory import Clock, Storage
from fossil_check.interpreter.program import Slot
from fossil_check.interpreter.state import MemoryKey
from fossil_check.interpreter.values import (
    F16,
    F32,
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
from fossil_check.workload import WAVE, Export, ExportKey, Fragments, Memory, Result, Workload
from fossil_check.workloads.observer import (
    COVERAGE_ALPHA,
    MISC_CHANNELS,
    SHORT_OUTPUTS,
    VIEW_LAYER,
    Observer,
    as_float,
    decided_cells,
    layer_and_viewport,
    name_of,
    shading_rate,
    stored_floats,
    tight_as,
)

_MEMORY_NAMES = {"buffers": "buffer", "images": "image", "texel_buffers": "texel buffer"}


class Mismatch(Exception):
    """The machine code does not do what the SPIR-V says."""


def _in_every_lane(bits: Array) -> Export:
    return Export(bits, np.ones(WAVE, bool), np.zeros(WAVE, bool))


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
    target: str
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
    def _chip(self) -> Chip:
        return CHIPS[self.target]

    def _exported(self) -> list[tuple[Slot, Value]]:
        """The outputs, each as the word that the hardware takes it from."""
        outputs = list(self.observer.outputs(self.outcome))
        if self.observer.layer_is_view:
            view = exact(np.full((1, WAVE), self.workload.view_index)).unless(~self.outcome.live)
            outputs = [*(each for each in outputs if each[0].builtin != "Layer"), (VIEW_LAYER, view)]
        words = {slot.builtin: value for slot, value in outputs if slot.builtin in MISC_CHANNELS}
        for slot, value in outputs:
            if slot.builtin in SHORT_OUTPUTS:
                words[slot.builtin] = integer(value.unsigned(), 16, value)
        if "PrimitiveShadingRateKHR" in words:
            words["PrimitiveShadingRateKHR"] = shading_rate(words["PrimitiveShadingRateKHR"], self._chip)
        if self._chip.packs_viewport_with_layer and "ViewportIndex" in self.observer.builtins:
            has_layer = self.observer.layer_is_view or "Layer" in self.observer.builtins
            layer = words["Layer"] if has_layer else words["ViewportIndex"].like(0)
            words["ViewportIndex"] = layer_and_viewport(layer, words["ViewportIndex"])
            if has_layer:
                words["Layer"] = words["ViewportIndex"]
        return [(slot, words.get(slot.builtin, value)) for slot, value in outputs]

    def _check(self, what: str, places: Array, scalar: Scalar, expected: Value, actual: _Actual) -> Array:
        """Compare one-dimensional arrays. Returns where something was compared."""
        centre, error = expected.centre, expected.error
        if scalar.kind == "float":
            found = float_of_bits(actual.bits, scalar.bits)
            same = (found == centre) & (np.signbit(found) == np.signbit(centre))
            same |= np.isnan(found) & np.isnan(centre)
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
        key, packed = self.observer.export_of(slot, self.result, self._chip)
        self._export(slot, value, key, exports.get(key) or self._rasterised_depth(slot), packed)
        has_depth_export = any(target == "mrtz" for target, _, _ in exports)
        if self._chip.coverage_alpha_in_depth and has_depth_export and self.observer.is_coverage_alpha(slot):
            self._export(slot, value, COVERAGE_ALPHA, exports.get(COVERAGE_ALPHA), note=" (for coverage)")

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
            preserves = self.observer.program.arithmetic(slot.scalar.bits).infinities
            is_special = ~np.isfinite(value.centre) & (value.error == 0) & preserves  # these stay as they are
            export = export._replace(bits=export.bits - (overflows & ~is_special[0]))
            # The instruction rounds toward zero, but a compiler may fold a constant to the nearest half.
            any_way, toward_zero = (Arithmetic(HALF).convert(value, mode) for mode in (None, "RTZ"))
            scalar, value = (
                F16,
                chosen(is_special, value, chosen(any_way.error < UNDEFINED, any_way, toward_zero)),
            )
        width = 16 if slot.builtin in SHORT_OUTPUTS else scalar.bits
        actual = _Actual(export.bits & (1 << width) - 1, export.poisoned)
        row = Value(value.centre[0], value.error[0])
        if scalar == U32:
            compared = self._check(f"{name}, lane", lanes, U32, row.unless(row.error > 0), actual)
            compared |= self._check(
                f"{name}, lane", lanes, F32, as_float(row, 32).unless(row.error == 0), actual
            )
        else:
            compared = self._check(f"{name}, lane", lanes, scalar, row, actual)
        if (compared & decided).any() and slot is not VIEW_LAYER:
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
        for bits, places, value in stored_floats(memory):
            self._check(
                what,
                places * (bits // 8),
                Scalar("float", bits),
                value,
                _Actual(*(each[places] for each in actual(bits))),
            )
        decided = decided_cells(memory)
        if decided.any() and (decided & ~actual(width).poisoned).any():
            self.decided.add(key)
