"""Where a vector ALU instruction's operands come from and where its result goes."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from fossil_check.emulator.alu import doubles
from fossil_check.emulator.alu.floats import F16, F32
from fossil_check.emulator.alu.scalar import constant_operand, scalar_reader
from fossil_check.emulator.instruction import LITERAL, M0, V0, VCC, Fault, Instruction, registers
from fossil_check.emulator.lanes import (
    BYTES,
    DWORD,
    EVERY_BYTE,
    LANES,
    WHOLE,
    Array,
    broadcast,
    permute_poison,
    poison_from_scalar,
    to_flags,
    to_mask,
)
from fossil_check.emulator.wave import Wave

Fetch = Callable[[Wave], tuple[Array, int]]
"""Gives an operand's bits, moved down to bit 0, and its poison in the active lanes."""
Convert = Callable[[Array, int], Array]
"""From those bits and MODE to what an operation computes on."""


@dataclass(slots=True)
class Source:
    code: int
    shift: int = 0  # the part of the register that is read, in bits
    width: int = 32
    sign_extend: bool = False
    neg: int = 0
    abs: int = 0
    lanes: Array | None = None  # DPP: which lane each one reads
    reads_inactive: bool = False


class Place(NamedTuple):
    """The part of a register that is written, and what becomes of the rest: zero, sign or keep."""

    register: int
    shift: int = 0
    width: int = 32
    rest: str = "zero"


@dataclass(slots=True)
class Form:
    """The operands of an instruction, whichever encoding it has."""

    sources: list[Source] = field(default_factory=list)
    place: Place = field(default=Place(V0))
    mask_result: int = VCC
    clamp: int = 0
    omod: int = 0


_SELECTS = ((0, 8), (8, 8), (16, 8), (24, 8), (0, 16), (16, 16), (0, 32))
_ACCUMULATING = ("v_mac_", "v_fmac_", "v_dot2c_", "v_dot4c_")
# gfx900's 16-bit results clear the upper half, except for these and the opcodes with op_sel.
_ALWAYS_KEEP = ("v_mac_f16", "v_madak_f16", "v_madmk_f16")


def extension_start(instruction: Instruction) -> int:
    """The first bit of the DPP or SDWA dword."""
    return 8 * instruction.size - 32


def has_carry_out(name: str) -> bool:
    return "_co_" in name or name in ("v_mad_u64_u32", "v_mad_i64_i32")


def read_form(instruction: Instruction, result: str, types: tuple[str, ...]) -> Form:
    name, chip = instruction.name, instruction.chip
    form = (_long_form if instruction.format == "VOP3" else _short_form)(instruction, result, types)
    add_implied_sources(name, form, len(types))
    if result.endswith("16") and instruction.variant != "sdwa":
        keeps_anyway = chip.has_op_sel and (name in _ALWAYS_KEEP or _has_op_sel(instruction))
        if chip.keeps_upper_half or keeps_anyway:
            form.place = form.place._replace(width=16, rest="keep")
    return form


def add_implied_sources(name: str, form: Form, count: int) -> None:
    if name.startswith(_ACCUMULATING):
        place = form.place
        form.sources[2:] = [Source(place.register, place.shift, 16 if place.shift else 32)]
    elif "ak_f" in name:
        form.sources.insert(2, Source(LITERAL))
    elif "mk_f" in name:
        form.sources.insert(1, Source(LITERAL))
    del form.sources[count:]


def _has_op_sel(instruction: Instruction) -> bool:
    chip, native = instruction.chip, instruction.format == "VOP3" and not instruction.variant
    return chip.has_true16 or (native and chip.has_op_sel and "legacy" not in instruction.name)


def long_sources(instruction: Instruction) -> list[Source]:
    sources = [Source(instruction.operand(32 + 9 * index, 9)) for index in range(3)]
    if instruction.variant.startswith("dpp"):
        sources[0].code = V0 + instruction.field(64, 8)
    return sources


def _long_form(instruction: Instruction, result: str, types: tuple[str, ...]) -> Form:
    bits = instruction.field
    form = Form(
        long_sources(instruction), Place(V0 + bits(0, 8)), instruction.operand(0, 8), bits(15), bits(59, 2)
    )
    for index, source in enumerate(form.sources):
        source.neg = bits(61 + index)
    if has_carry_out(instruction.name):
        form.mask_result = instruction.operand(8, 7)
        return form
    if op_sel := bits(11, 4):
        halves = sum(1 << index for index, t in enumerate(types) if t.endswith(("16", "u8")))
        if op_sel & ~((halves | 8 * result.endswith("16")) * _has_op_sel(instruction)):
            raise Fault("encoding", "op_sel is set where the opcode has none")
    for index, source in enumerate(form.sources):
        source.abs = bits(8 + index)
        if op_sel >> index & 1:
            source.shift, source.width = 16, 16
    if op_sel & 8:
        form.place = Place(form.place.register, 16, 16)
    return form


def _short_form(instruction: Instruction, result: str, types: tuple[str, ...]) -> Form:
    bits = instruction.field
    first, second = Source(instruction.operand(0, 9)), Source(V0 + bits(9, 8))
    form = Form([first, second, Source(VCC)], Place(V0 + bits(17, 8)))
    if instruction.variant:
        first.code = V0 + bits(32, 8)
    if instruction.variant == "dpp":
        first.neg, first.abs, second.neg, second.abs = (bits(52 + index) for index in range(4))
    elif instruction.variant == "sdwa":
        _read_sdwa(instruction, form)
    if instruction.chip.has_true16 and "16" in instruction.name:
        _select_halves(form, result, types)
    return form


def _select_halves(form: Form, result: str, types: tuple[str, ...]) -> None:
    """In gfx1100's short encodings, the top bit of a 16-bit operand's VGPR number picks the upper half."""
    upper = V0 + 128
    for source, t in zip(form.sources, types, strict=False):
        if t.endswith("16") and source.code >= upper:
            source.code, source.shift, source.width = source.code - 128, 16, 16
    if result.endswith("16") and form.place.register >= upper:
        form.place = Place(form.place.register - 128, 16, 16)


def _read_sdwa(instruction: Instruction, form: Form) -> None:
    bits = instruction.field
    compares = instruction.format == "VOPC"
    if not instruction.chip.has_scalar_sdwa and (bits(55) or bits(63) or bits(46, 2)):
        raise Fault("encoding", f"SDWA takes no scalar operand or omod on {instruction.chip}")
    if 7 in (bits(48, 3), bits(56, 3)) or (not compares and (bits(40, 3) == 7 or bits(43, 2) == 3)):
        raise Fault("encoding", "an SDWA selector is reserved")
    for source, low in zip(form.sources, (48, 56), strict=False):
        source.shift, source.width = _SELECTS[bits(low, 3)]
        source.sign_extend, source.neg, source.abs = bool(bits(low + 3)), bits(low + 4), bits(low + 5)
        source.code -= V0 * bits(low + 7)
    if compares:
        form.mask_result = bits(40, 7) if bits(47) else VCC
    else:
        form.place = Place(form.place.register, *_SELECTS[bits(40, 3)], ("zero", "sign", "keep")[bits(43, 2)])
        form.clamp, form.omod = bits(45), bits(46, 2)


def _whole_register(instruction: Instruction, code: int, constant_width: int, used: int) -> Fetch:
    """Poison counts only in the bytes `used`."""
    if code >= V0:
        instruction.read(code)
        if used == WHOLE:
            return lambda wave: (wave.v[code], wave.v_poison[code] & wave.active_bytes)
        return lambda wave: (wave.v[code], wave.v_poison[code] & wave.active_bytes & used)
    constant = constant_operand(instruction, code, constant_width)
    if constant is not None:
        fixed = broadcast(constant), 0
        return lambda wave: fixed
    read = scalar_reader(instruction, code)

    def fetch(wave: Wave) -> tuple[Array, int]:
        bits, poison = read(wave)
        return broadcast(bits), poison and poison_from_scalar(poison) & wave.active_bytes & used

    return fetch


def _permuted_register(instruction: Instruction, source: Source, lanes: Array, used: int) -> Fetch:
    """A lane with no source, or with an inactive one, reads 0."""
    code, reads_inactive = instruction.read(source.code), source.reads_inactive

    def fetch(wave: Wave) -> tuple[Array, int]:
        found = (lanes >= 0) & (True if reads_inactive else to_flags(wave.exec_register())[lanes])
        poison = permute_poison(wave.v_poison[code], lanes) & wave.active_bytes & used
        return wave.v[code][lanes] * found, poison and poison & to_mask(found) * EVERY_BYTE

    return fetch


def _register_pair(instruction: Instruction, code: int, t: str) -> Fetch:
    if code >= V0:
        instruction.read(code, 2)
        low, high = (_whole_register(instruction, code + part, 32, WHOLE) for part in (0, 1))

        def fetch_vector(wave: Wave) -> tuple[Array, int]:
            (low_bits, low_poison), (high_bits, high_poison) = low(wave), high(wave)
            return high_bits.astype(np.int64) << 32 | low_bits, low_poison | high_poison << 4 * LANES

        return fetch_vector
    read = scalar_reader(instruction, code, 64, "f" if t[0] == "b" else t[0])

    def fetch(wave: Wave) -> tuple[Array, int]:
        bits, poison = read(wave)
        low, high = (poison_from_scalar(part) & wave.active_bytes for part in (poison & DWORD, poison >> 32))
        return np.full(LANES, bits, np.uint64).view(np.int64), low | high << 4 * LANES

    return fetch


def _wide_source(instruction: Instruction, source: Source, t: str) -> Fetch:
    if source.lanes is not None or source.width != 32:
        raise Fault("encoding", "a 64-bit operand takes neither DPP nor SDWA")
    whole = _register_pair(instruction, source.code, t)
    if not source.neg and not source.abs:
        return whole
    sign = np.int64(-(2**63))
    kept, flipped = ~(sign * source.abs), sign * source.neg

    def fetch(wave: Wave) -> tuple[Array, int]:
        bits, poison = whole(wave)
        return bits & kept ^ flipped, poison

    return fetch


def _lane_mask(instruction: Instruction, code: int) -> Fetch:
    read = scalar_reader(instruction, code, instruction.wave_size)
    if code < M0:
        instruction.lane_mask = registers(code, instruction.wave_size // 32)

    def fetch(wave: Wave) -> tuple[Array, int]:
        bits, poison = read(wave)
        return to_flags(bits), (poison & wave.exec) * EVERY_BYTE

    return fetch


def fetcher(instruction: Instruction, source: Source, t: str) -> Fetch:
    if (source.neg or source.abs) and t[0] not in "fb":
        raise Fault("encoding", "neg or abs is set on an operand that is not a float")
    if t == "mask":
        return _lane_mask(instruction, source.code)
    type_width = int(t[1:])
    if type_width == 64:
        return _wide_source(instruction, source, t)
    shift, width = source.shift, min(source.width, type_width)
    used = BYTES[(1 << width // 8) - 1 << shift // 8]
    if source.lanes is not None:
        whole = _permuted_register(instruction, source, source.lanes, used)
    else:
        whole = _whole_register(instruction, source.code, 16 if t in ("f16", "b16") else 32, used)
    if width == 32 and not source.neg and not source.abs:
        return whole

    sign = 1 << type_width - 1
    kept, flipped = np.uint32((1 << width) - 1), np.uint32(sign * source.neg)
    extends = source.sign_extend and width < type_width
    part_sign, magnitude = np.uint32(1 << width - 1), np.uint32(2 * sign - 1 - sign * source.abs)

    def fetch(wave: Wave) -> tuple[Array, int]:
        bits, poison = whole(wave)
        if shift:
            bits, poison = bits >> shift, poison >> LANES * shift // 8
        if extends:
            bits = (bits & kept ^ part_sign) - part_sign & magnitude
            poison = spread_upward(poison) & WHOLE
        else:
            bits = bits & (kept & magnitude)
        return bits ^ flipped if flipped else bits, poison

    return fetch


def spread_upward(poison: int) -> int:
    """Poison each byte that lies above a poisoned one, as a carry would."""
    for distance in (1, 2, 4):
        poison |= poison << LANES * distance
    return poison


def _extend(width: int) -> Convert:
    sign = 1 << width - 1
    return lambda bits, mode: (bits.astype(np.int64) ^ sign) - sign


def _unsigned(bits: Array, mode: int) -> Array:
    return bits.astype(np.int64)


CONVERTERS: dict[str, Convert] = {
    "f32": F32.read,
    "f16": F16.read,
    "f64": doubles.read,
    "i32": lambda bits, mode: bits.view(np.int32).astype(np.int64),
    "i24": _extend(24),
    "i16": _extend(16),
    **dict.fromkeys(("u8", "u16", "u24", "u32", "b16", "b32", "b64", "u64", "i64", "mask"), _unsigned),
}


def writer(instruction: Instruction, place: Place, result_width: int) -> Callable[[Wave, Array, int], None]:
    """It takes uint32 bits with nothing above `result_width`."""
    register, shift, width, rest = place
    instruction.write(register)
    written = BYTES[(1 << min(width, result_width) // 8) - 1]
    if width == 32:
        return lambda wave, bits, poison: wave.write(register, bits, poison & written)
    ones, sign = np.uint32((1 << width) - 1), np.uint32(1 << width - 1)
    kept_bits, kept_bytes = DWORD ^ int(ones) << shift, BYTES[15 ^ (1 << width // 8) - 1 << shift // 8]

    def write(wave: Wave, bits: Array, poison: int) -> None:
        bits, poison = bits & ones, poison & written
        if rest == "sign":
            bits, poison = (bits ^ sign) - sign, spread_upward(poison)
        if shift:
            bits, poison = bits << shift, poison << LANES * shift // 8
        if rest == "keep":
            wave.write_part(register, bits, poison, kept_bits, kept_bytes)
        else:
            wave.write(register, bits, poison & WHOLE)

    return write
