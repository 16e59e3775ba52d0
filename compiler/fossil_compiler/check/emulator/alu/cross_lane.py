"""Instructions that move values between lanes or exchange registers."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fossil_compiler.check.emulator.alu.operands import read_form
from fossil_compiler.check.emulator.alu.scalar import scalar_reader
from fossil_compiler.check.emulator.instruction import EXEC, V0, Fault, Instruction
from fossil_compiler.check.emulator.lanes import (
    BYTES,
    DWORD,
    EVERY_BYTE,
    LANE_IDS,
    LANES,
    Array,
    first_lane,
    permute_poison,
    poison_from_scalar,
    poison_of_lane,
    poisoned_lanes,
    to_mask,
)
from fossil_compiler.check.emulator.wave import Step, Wave


def dpp_lanes(instruction: Instruction) -> Array:
    """The lane that each one reads, or -1."""
    control = instruction.field(40, 9)
    row, column, count = LANE_IDS & ~15, LANE_IDS & 15, control & 15
    if control < 0x100:
        return LANE_IDS & ~3 | control >> 2 * (LANE_IDS & 3) & 3
    within_row = {0x100: column + count, 0x110: column - count, 0x120: column - count & 15}
    if count and control - count in within_row:
        moved = within_row[control - count]
        return np.where(moved & ~15, -1, row + moved)
    if control in (0x140, 0x141):
        return LANE_IDS ^ (15 if control == 0x140 else 7)
    raise Fault("opcode", f"DPP control {control:#x} is not emulated")


def with_dpp_mask(instruction: Instruction, lanes: Array, inner: Step) -> Step:
    """Without bound_ctrl, a lane whose source is missing or inactive is not written."""
    rows, banks = instruction.field(60, 4), instruction.field(56, 4)
    chosen = to_mask(rows >> (LANE_IDS >> 4) & banks >> (LANE_IDS >> 2 & 3) & 1)
    reads_zero, reads_inactive = instruction.field(51), instruction.gfx >= 1010 and instruction.field(50)
    instruction.crosses_lanes = True

    def step(wave: Wave) -> None:
        found = (lanes >= 0) & (True if reads_inactive else wave.active[lanes])
        wave.enable(wave.exec & chosen & (-1 if reads_zero else to_mask(found)))
        inner(wave)
        wave.enable(wave.pair(EXEC)[0])

    return step


def _vector_source(instruction: Instruction, code: int) -> int:
    if code < V0:
        raise Fault("encoding", "the source must be a VGPR")
    return instruction.read(code)


def _lane_number(instruction: Instruction) -> Callable[[Wave], int | None]:
    """None stands for an undefined one."""
    code = instruction.field(41, 9)
    read = scalar_reader(instruction, code)
    instruction.lane_select = 1 << code if code < 128 else 0

    def number(wave: Wave) -> int | None:
        bits, poison = read(wave)
        return None if poison & 63 else bits & 63

    return number


def _first_active(wave: Wave) -> int:
    return first_lane(wave.exec) if wave.exec else 0


def _read_lane(instruction: Instruction) -> Step:
    long = instruction.format == "VOP3"
    source = _vector_source(instruction, instruction.field(32 * long, 9))
    result = instruction.write(instruction.field(0 if long else 17, 8))
    instruction.crosses_lanes = instruction.name == "v_readlane_b32"
    number = _lane_number(instruction) if instruction.crosses_lanes else _first_active

    def step(wave: Wave) -> None:
        lane = number(wave)
        poison = DWORD if lane is None else poison_of_lane(wave.v_poison[source], lane)
        wave.set_scalar(result, int(wave.v[source][lane or 0]), poison)

    return step


def _write_lane(instruction: Instruction) -> Step:
    read, number = scalar_reader(instruction, instruction.field(32, 9)), _lane_number(instruction)
    result = instruction.write(V0 + instruction.field(0, 8))

    def step(wave: Wave) -> None:
        lane = number(wave)
        if lane is None:
            raise Fault("poison", "the lane number is undefined")
        bits, poison = read(wave)
        lanes = wave.exec
        wave.enable(1 << lane)
        wave.write(result, np.full(LANES, bits, np.uint32), poison_from_scalar(poison))
        wave.enable(lanes)

    return step


def _swap(instruction: Instruction) -> Step:
    one = instruction.write(_vector_source(instruction, instruction.field(0, 9)))
    other = instruction.write(instruction.read(V0 + instruction.field(17, 8)))

    def step(wave: Wave) -> None:
        saved = wave.v[one], wave.v_poison[one]
        wave.write(one, wave.v[other], wave.v_poison[other])
        wave.write(other, *saved)

    return step


def _permute_row(instruction: Instruction) -> Step:
    source = _vector_source(instruction, instruction.field(32, 9))
    result = instruction.write(V0 + instruction.field(0, 8))
    selectors = [scalar_reader(instruction, instruction.field(low, 9)) for low in (41, 50)]
    reads_inactive, reads_zero = instruction.field(11), instruction.field(12)
    rows = LANE_IDS & ~15 ^ 16 * (instruction.name == "v_permlanex16_b32")
    instruction.crosses_lanes = True

    def step(wave: Wave) -> None:
        (low, low_poison), (high, high_poison) = (read(wave) for read in selectors)
        if low_poison or high_poison:
            raise Fault("poison", "the lane selectors are undefined")
        lanes = rows | np.where(LANE_IDS & 8, high, low) >> 4 * (LANE_IDS & 7) & 15
        found = wave.active[lanes] | bool(reads_inactive)
        moved = to_mask(found) * EVERY_BYTE
        bits = np.where(found, wave.v[source][lanes], 0 if reads_zero else wave.v[result])
        kept = 0 if reads_zero else wave.v_poison[result] & ~moved
        wave.write(result, bits, permute_poison(wave.v_poison[source], lanes) & moved | kept)

    return step


BINDERS: dict[str, Callable[[Instruction], Step]] = {
    "v_nop": lambda instruction: lambda wave: None,
    "v_readlane_b32": _read_lane,
    "v_readfirstlane_b32": _read_lane,
    "v_writelane_b32": _write_lane,
    "v_swap_b32": _swap,
    "v_permlane16_b32": _permute_row,
    "v_permlanex16_b32": _permute_row,
}


def bind_lds_permute(instruction: Instruction) -> Step:
    """ds_swizzle_b32 and ds_bpermute_b32, which touch no memory. An inactive lane gives 0."""
    swizzles = instruction.name == "ds_swizzle_b32"
    address = instruction.read(V0 + instruction.field(32, 8))
    source = address if swizzles else instruction.read(V0 + instruction.field(40, 8))
    result = instruction.write(V0 + instruction.field(56, 8))
    control = instruction.field(0, 16)
    if control & 0x8000:
        pattern = LANE_IDS & ~3 | control >> 2 * (LANE_IDS & 3) & 3
    else:
        pattern = LANE_IDS & 32 | (LANE_IDS & control | control >> 5) & 31 ^ control >> 10 & 31
    # From gfx1010 the two halves of a wave permute separately.
    reach = 31 if instruction.gfx >= 1010 else 63
    instruction.order = "lds"

    def step(wave: Wave) -> None:
        lanes, lost = pattern, 0
        if not swizzles:
            lanes = LANE_IDS & ~reach | wave.v[address].astype(np.int64) + control >> 2 & reach
            lost = poisoned_lanes(wave.v_poison[address]) * EVERY_BYTE
        poison = permute_poison(wave.v_poison[source] & wave.active_bytes, lanes)
        wave.write(result, (wave.v[source] * wave.active)[lanes], poison | lost)
        wave.waits.issue("lds", instruction, instruction.writes, wave.exec)

    return step


class _Part(NamedTuple):
    register: int
    shift: int
    width: int


def _xor_operands(instruction: Instruction) -> tuple[_Part, set[_Part]]:
    if instruction.format == "SOP2":
        parts = [
            _Part(instruction.field(*at), 0, int(instruction.name[-2:])) for at in ((16, 7), (0, 8), (8, 8))
        ]
        return parts[0], set(parts[1:])
    form = read_form(instruction, "u32", ("u32", "u32"))
    return _Part(*form.place[:3]), {_Part(s.code, s.shift, s.width) for s in form.sources}


def follow_xor_swaps(instructions: list[Instruction], steps: list[Step]) -> None:
    """Three XORs exchange two values, so they must exchange their poison and not merge it."""
    index = 0
    while index + 2 < len(instructions):
        triple = instructions[index : index + 3]
        name = triple[0].name
        if name in ("v_xor_b32", "s_xor_b32", "s_xor_b64") and all(
            other.name == name and other.variant != "dpp" for other in triple
        ):
            results, sources = zip(*map(_xor_operands, triple), strict=True)
            one, other, last = results
            if one == last != other and all(pair == {one, other} for pair in sources):
                steps[index], steps[index + 2] = _exchanging(one, other, steps[index], steps[index + 2])
                index += 2
        index += 1


def _exchanging(one: _Part, other: _Part, first: Step, last: Step) -> tuple[Step, Step]:
    def get(wave: Wave, part: _Part) -> int | list[int]:
        if part.register < V0:
            return wave.s_poison[part.register : part.register + part.width // 32]
        return wave.v_poison[part.register] >> LANES * part.shift // 8

    def put(wave: Wave, part: _Part, poison: int | list[int]) -> None:
        if isinstance(poison, list):
            wave.s_poison[part.register : part.register + len(poison)] = poison
            return
        chosen = BYTES[(1 << part.width // 8) - 1 << part.shift // 8] & wave.active_bytes
        kept = wave.v_poison[part.register] & ~chosen
        wave.v_poison[part.register] = kept | poison << LANES * part.shift // 8 & chosen

    def before(wave: Wave) -> None:
        wave.exchanged = [get(wave, other), get(wave, one)]
        first(wave)

    def after(wave: Wave) -> None:
        last(wave)
        for part, poison in zip((one, other), wave.exchanged, strict=False):
            put(wave, part, poison)
        wave.exchanged = []

    return before, after
