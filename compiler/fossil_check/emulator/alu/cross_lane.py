"""Instructions that move values between lanes or exchange registers."""

from collections.abc import Callable

import numpy as np

from fossil_check.emulator.alu.dpp import quad_lanes
from fossil_check.emulator.alu.operands import Place, Source, fetcher, read_form, writer
from fossil_check.emulator.alu.scalar import scalar_reader
from fossil_check.emulator.instruction import V0, Fault, Instruction, NotModelled
from fossil_check.emulator.lanes import (
    DWORD,
    EVERY_BYTE,
    LANE_IDS,
    LANES,
    first_lane,
    permute_poison,
    poison_from_scalar,
    poison_of_lane,
    poisoned_lanes,
    to_flags,
    to_mask,
)
from fossil_check.emulator.wave import Step, Wave


def _vector_source(instruction: Instruction, code: int) -> int:
    if code < V0:
        raise Fault("encoding", "the source must be a VGPR")
    return instruction.read(code)


def _lane_number(instruction: Instruction) -> Callable[[Wave], int | None]:
    """None stands for an undefined one."""
    code = instruction.operand(41, 9)
    read = scalar_reader(instruction, code)
    instruction.lane_select = 1 << code if code < 128 else 0

    def number(wave: Wave) -> int | None:
        bits, poison = read(wave)
        return None if poison & wave.size - 1 else bits & wave.size - 1

    return number


def _first_active(wave: Wave) -> int:
    return first_lane(wave.exec) if wave.exec else 0


def _read_lane(instruction: Instruction) -> Step:
    long = instruction.format == "VOP3"
    source = _vector_source(instruction, instruction.field(32 * long, 9))
    result = instruction.write(instruction.operand(0 if long else 17, 8))
    instruction.crosses_lanes = instruction.name == "v_readlane_b32"
    number = _lane_number(instruction) if instruction.crosses_lanes else _first_active

    def step(wave: Wave) -> None:
        lane = number(wave)
        poison = DWORD if lane is None else poison_of_lane(wave.v_poison[source], lane)
        wave.set_scalar(result, int(wave.v[source][lane or 0]), poison)

    return step


def _write_lane(instruction: Instruction) -> Step:
    read, number = scalar_reader(instruction, instruction.operand(32, 9)), _lane_number(instruction)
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


def _swap_halves(instruction: Instruction) -> Step:
    form = read_form(instruction, "u16", ("u16",))
    source, place = form.sources[0], form.place
    other = Place(_vector_source(instruction, source.code), source.shift, 16, "keep")
    fetches = [fetcher(instruction, Source(each.register, each.shift, 16), "u16") for each in (other, place)]
    writes = [writer(instruction, each, 16) for each in (place, other)]

    def step(wave: Wave) -> None:
        for write, value in zip(writes, [fetch(wave) for fetch in fetches], strict=True):
            write(wave, *value)

    return step


def _swap_wave_halves(instruction: Instruction) -> Step:
    source = _vector_source(instruction, instruction.field(0, 9))
    result, lanes = instruction.write(V0 + instruction.field(17, 8)), LANE_IDS ^ 32
    instruction.crosses_lanes = True

    def step(wave: Wave) -> None:
        if wave.size == LANES:
            wave.write(result, wave.v[source][lanes], permute_poison(wave.v_poison[source], lanes))

    return step


def with_shared_vgprs(instruction: Instruction, inner: Step, shared: range) -> Step:
    """gfx10's shared VGPRs have 32 lanes, which both halves of a wave see. The upper half writes last."""
    written = [register for register in shared if instruction.writes >> register & 1]
    if not written:
        return inner
    rows = instruction.field(60, 4) if instruction.variant == "dpp" else 15
    reached = to_mask(rows >> (LANE_IDS >> 4) & 1)

    def step(wave: Wave) -> None:
        inner(wave)
        flags = to_flags(wave.exec & reached)
        lanes = np.where(flags[LANE_IDS | 32], LANE_IDS | 32, LANE_IDS & 31)
        for register in written:
            wave.set_vector(register, wave.v[register][lanes], permute_poison(wave.v_poison[register], lanes))

    return step


def _permute_row(instruction: Instruction) -> Step:
    source = _vector_source(instruction, instruction.field(32, 9))
    result = instruction.write(V0 + instruction.field(0, 8))
    selectors = [scalar_reader(instruction, instruction.operand(low, 9)) for low in (41, 50)]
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
    "v_swap_b16": _swap_halves,
    "v_permlane64_b32": _swap_wave_halves,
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
    if swizzles and control >= 0xE000:
        raise NotModelled("encoding", "the FFT swizzle is not emulated")
    if control >= 0xC000:  # a rotation, of the bits of the lane number that the mask leaves free
        fixed, distance = control & 31 | 32, (control >> 5 & 31) * (-1 if control & 0x400 else 1)
        pattern = LANE_IDS & fixed | LANE_IDS + distance & 31 & ~fixed
    elif control & 0x8000:
        pattern = quad_lanes(control)
    else:
        pattern = LANE_IDS & 32 | (LANE_IDS & control | control >> 5) & 31 ^ control >> 10 & 31
    reach = min(instruction.chip.permute_lanes, instruction.wave_size) - 1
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
