"""Data-parallel primitives: a vector instruction's source comes from another lane."""

from collections.abc import Callable

import numpy as np

from fossil_check.emulator.alu.operands import Form, extension_start
from fossil_check.emulator.instruction import V0, Fault, Instruction
from fossil_check.emulator.lanes import LANE_IDS, LANES, Array, to_mask
from fossil_check.emulator.wave import Step, Wave

_ROW, _COLUMN = LANE_IDS & ~15, LANE_IDS & 15
_DPP8_READING_INACTIVE = 0xEA
_ACROSS_ROWS = {
    0x130: np.where(LANE_IDS < LANES - 1, LANE_IDS + 1, -1),
    0x134: (LANE_IDS + 1) % LANES,
    0x138: LANE_IDS - 1,
    0x13C: (LANE_IDS - 1) % LANES,
    0x142: _ROW - 1,
    0x143: np.where(LANE_IDS < 32, -1, 31),
}


def quad_lanes(selectors: int) -> Array:
    lanes: Array = LANE_IDS & ~3 | selectors >> 2 * (LANE_IDS & 3) & 3
    return lanes


def _source_lanes(instruction: Instruction, control: int) -> Array:
    """The lane that each one reads, or -1."""
    if control < 0x100:
        return quad_lanes(control)
    count, crosses_rows = control & 15, instruction.chip.dpp_crosses_rows
    within_row = (
        {0x100: _COLUMN + count, 0x110: _COLUMN - count, 0x120: _COLUMN - count & 15} if count else {}
    )
    if not crosses_rows:
        within_row |= {0x150: _COLUMN * 0 + count, 0x160: _COLUMN ^ count}
    if control - count in within_row:
        moved = within_row[control - count]
        return np.where(moved & ~15, -1, _ROW + moved)
    if control in (0x140, 0x141):
        return LANE_IDS ^ (15 if control == 0x140 else 7)
    if control in _ACROSS_ROWS and crosses_rows:
        return _ACROSS_ROWS[control]
    raise Fault("encoding", f"{instruction.chip} has no DPP control {control:#x}")


def _permute(instruction: Instruction, forms: list[Form], lanes: Array, reads_inactive: bool) -> None:
    # Integer opcodes that reverse their operands apply DPP after doing so.
    name = instruction.name
    index = "rev_" in name and "bfrev" not in name and "_f" not in name
    instruction.crosses_lanes = True
    for form in forms:
        source = form.sources[index]
        if source.code < V0:
            raise Fault("encoding", "DPP needs a VGPR")
        source.lanes, source.reads_inactive = lanes, reads_inactive


def with_dpp(instruction: Instruction, forms: list[Form], bind: Callable[[], Step]) -> Step:
    """Sets the lanes of the permuted source, if there is one, before `bind` reads the forms."""
    if not instruction.variant.startswith("dpp"):
        return bind()
    start, bits = extension_start(instruction), instruction.field
    if instruction.variant == "dpp8":
        lanes = LANE_IDS & ~7 | bits(start + 8, 24) >> 3 * (LANE_IDS & 7) & 7
        _permute(instruction, forms, lanes, bits(start - 32, 9) == _DPP8_READING_INACTIVE)
        return bind()
    lanes = _source_lanes(instruction, bits(start + 8, 9))
    reads_inactive, reads_zero = (
        instruction.chip.dpp_fetches_inactive and bool(bits(start + 18)),
        bits(start + 19),
    )
    banks, rows = bits(start + 24, 4), bits(start + 28, 4)
    chosen = to_mask(rows >> (LANE_IDS >> 4) & banks >> (LANE_IDS >> 2 & 3) & 1)
    _permute(instruction, forms, lanes, reads_inactive)
    inner = bind()

    def step(wave: Wave) -> None:
        """Without bound_ctrl, a lane whose source is missing or inactive is not written."""
        found = (lanes >= 0) & (True if reads_inactive else wave.active[lanes])
        wave.enable(wave.exec & chosen & (-1 if reads_zero else to_mask(found)))
        inner(wave)
        wave.enable(wave.exec_register())

    return step
