"""How the hardware starts a fragment shader and takes its colours."""

import numpy as np

from fossil_check import workload as api
from fossil_check.binary import Launch
from fossil_check.emulator.exports import DUAL_SOURCES, MRTZ
from fossil_check.emulator.instruction import Fault
from fossil_check.emulator.lanes import (
    EVERY_BYTE,
    LANE_IDS,
    LANES,
    Array,
    permute_poison,
    to_flags,
    to_mask,
    whole_quads,
)
from fossil_check.emulator.launch.driver import Key, Setup
from fossil_check.emulator.launch.hardware import PRIMITIVE_MASK, Hardware, check_done, collect, from_lane
from fossil_check.emulator.wave import Export, Lanes, Parameter

_PERSPECTIVE = ("persp_sample", "persp_center", "persp_centroid", "persp_pull_model")
_INTERPOLANTS = (*_PERSPECTIVE, "linear_sample", "linear_center", "linear_centroid", "line_stipple")
_INPUTS = (*_INTERPOLANTS, "position", "front_face", "ancillary", "coverage", "pixel_position")
"""In the order in which the enabled ones fill the VGPRs."""


def _check_inputs(launch: Launch) -> None:
    """An input that is enabled need not be listed, so the registers may have gaps."""
    listed = sorted(
        (_INPUTS.index(kind), number, register, kind)
        for kind, number, register in launch.vgpr_arguments
        if kind in _INPUTS
    )
    has_w = any((kind, number) == ("position", 3) for _, number, _, kind in listed)
    free = 0
    for _, number, register, kind in listed:
        if has_w and kind not in _PERSPECTIVE and register < 2:
            raise Fault(
                "launch", "the position's w needs a pair of perspective barycentrics, which come first"
            )
        if kind not in _INTERPOLANTS and register < 1:
            raise Fault("launch", "the hardware needs some barycentrics enabled, which come first")
        if register < free:
            raise Fault("launch", f"{kind} {number} cannot arrive as early as v{register}")
        free = register + 1


def _vector_arguments(hardware: Hardware, fragments: api.Fragments) -> dict[Key, Array]:
    vectors: dict[Key, Array] = {
        (kind, number): row.astype(np.float32).view(np.uint32)
        for kind, rows in {**fragments.barycentrics, "position": fragments.position}.items()
        for number, row in enumerate(rows)
    }
    vectors["front_face", 0] = np.where(
        fragments.front_face, 0x3F800000, 0xBF800000 * hardware.setup.signed_front_face
    )
    # The primitive's type and the bits above the layer are set, as they may be on hardware.
    vectors["ancillary", 0] = (
        fragments.sample_index << 8
        | fragments.layer << 16
        | np.uint32(0x1002 | 1 << 16 + hardware.chip.layer_bits)
    )
    if hardware.chip.shading_rate_bits:
        vectors["ancillary", 0] |= fragments.coarse[0] << 2 | fragments.coarse[1] << 4
    vectors["coverage", 0] = fragments.coverage
    x, y = fragments.position[:2].astype(np.uint32)
    vectors["pixel_position", 0] = x | y << 16
    vectors["line_stipple", 0] = np.zeros(LANES, np.uint32)
    return vectors


def _parameter(corners: Array, number: int, setup: Setup) -> Parameter:
    """The first vertex's value, and the others' differences from it."""
    values = np.ascontiguousarray(corners, np.uint32)
    first, *others = values
    if number not in setup.per_vertex_parameters:
        floats = values.view(np.float16 if number in setup.packed_parameters else np.float32)
        with np.errstate(all="ignore"):
            others = list((floats[1:] - floats[0]).view(np.uint32))
    return Lanes(first), Lanes(others[0]), Lanes(others[1])


def _unswizzled(exports: list[Export]) -> list[Export]:
    """gfx1100 takes both blend sources of the even lanes in one export, and of the odd lanes in the next."""
    dual = {export.target: export for export in exports if export.target in DUAL_SOURCES}
    if not dual:
        return exports
    if [export.target for export in exports if export.target != MRTZ] != list(DUAL_SOURCES):
        raise Fault("launch", "dual-source blending needs both of its exports in order, and no other colour")
    even, odd = (dual[target] for target in DUAL_SOURCES)
    odd_lanes = to_mask(LANE_IDS & 1) * EVERY_BYTE

    def source(number: int, of_even: Lanes | None, of_odd: Lanes | None) -> Lanes | None:
        if of_even is None or of_odd is None:
            return None
        lanes = LANE_IDS & ~1 | number
        poison = (
            permute_poison(of_even.poison, lanes) & ~odd_lanes
            | permute_poison(of_odd.poison, lanes) & odd_lanes
        )
        return Lanes(np.where(LANE_IDS & 1, of_odd.bits[lanes], of_even.bits[lanes]), poison)

    def by_source(export: Export) -> Export:
        number = DUAL_SOURCES.index(export.target)
        pairs = zip(even.channels, odd.channels, strict=True)
        return export._replace(channels=[source(number, *pair) for pair in pairs])

    return [by_source(export) if export.target in dual else export for export in exports]


def draw_fragments(hardware: Hardware, fragments: api.Fragments, result: api.Result) -> None:
    _check_inputs(hardware.launch)
    setup, size = hardware.setup, hardware.launch.wave_size
    vectors, survivors = _vector_arguments(hardware, fragments), 0
    for first in range(0, LANES, size):
        live = to_mask(fragments.live) >> first & (1 << size) - 1
        if not live:
            continue
        hardware.outside.parameters = {
            slot: _parameter(from_lane(corners, first), slot // 4, setup)
            for slot, corners in setup.parameters.items()
        }
        own = {key: from_lane(values, first) for key, values in vectors.items()}
        wave = hardware.start(live, whole_quads(live), {("primitive_mask", 0): PRIMITIVE_MASK}, own)
        hardware.run([wave])
        if wave.exports or hardware.chip.must_export_color:
            last = check_done(wave.exports, "color")
            if not last.valid_mask:
                raise Fault("launch", "the last export must have `vm`")
            live &= last.lanes  # a helper lane may be in EXEC
        survivors |= live << first
        collect(_unswizzled(wave.exports), ("color",), first, result.exports)
    result.survivors = to_flags(survivors)
