"""Scalar operands and arithmetic."""

import operator
from collections.abc import Callable
from itertools import product
from typing import NamedTuple

from fossil_check.emulator.instruction import EXEC, LITERAL, NULL, Instruction, NotModelled
from fossil_check.emulator.lanes import ALL, DWORD, first_lane, whole_quads
from fossil_check.emulator.wave import Step, Wave

Reader = Callable[[Wave], tuple[int, int]]
"""Gives an operand's bits and which of them are undefined."""

# 0.5, -0.5, 1, -1, 2, -2, 4, -4 and 1/(2 pi), by width.
_INLINE_FLOATS = {
    16: (0x3800, 0xB800, 0x3C00, 0xBC00, 0x4000, 0xC000, 0x4400, 0xC400, 0x3118),
    32: (*(high << 20 for high in (0x3F0, 0xBF0, 0x3F8, 0xBF8, 0x400, 0xC00, 0x408, 0xC08)), 0x3E22F983),
    64: (
        *(high << 52 for high in (0x3FE, 0xBFE, 0x3FF, 0xBFF, 0x400, 0xC00, 0x401, 0xC01)),
        0x3FC45F306DC9C882,
    ),
}
SCC = 253


def constant_operand(instruction: Instruction, code: int, width: int) -> int | None:
    """The bits of an operand that is no register. Only float operands have a width of 16."""
    if 128 <= code <= 208:
        return (code - 128 if code <= 192 else 192 - code) & (ALL if width == 64 else DWORD)
    if 240 <= code <= 248:
        return _INLINE_FLOATS[width][code - 240]
    if code == LITERAL and instruction.literal is not None:
        return instruction.literal
    if code == NULL and instruction.chip.has_null_register:
        return 0
    if code > EXEC + 1 and code != SCC:
        raise NotModelled("encoding", f"operand {code} is not emulated")
    return None


def scalar_reader(instruction: Instruction, code: int, width: int = 32, t: str = "u") -> Reader:
    """`t` is u, i or f, and says how a literal is widened to 64 bits."""
    bits = constant_operand(instruction, code, width)
    if bits is not None:
        if code == LITERAL and width == 64:
            bits = {"u": bits, "i": _signed(bits) & ALL, "f": bits << 32}[t]
        fixed = bits, 0
        return lambda wave: fixed
    if code == SCC:
        return _read_scc
    if width == 64:
        instruction.read(code, 2)
        return lambda wave: wave.pair(code)
    instruction.read(code)
    return lambda wave: (wave.s[code], wave.s_poison[code])


def _read_scc(wave: Wave) -> tuple[int, int]:
    return wave.scc, wave.scc_poison


def _signed(bits: int, width: int = 32) -> int:
    sign = 1 << width - 1
    return (bits & 2 * sign - 1 ^ sign) - sign


class _Operation(NamedTuple):
    result: int  # width, or 0 if there is only SCC
    sources: tuple[int, ...]
    compute: Callable[..., int]
    scc: Callable[..., bool] | None = None  # from the unwrapped result and the sources
    moves: int = 0  # this many first sources only have their bits moved or combined one by one
    carries: bool = False  # a bit of the result depends on no higher bit of a source


def _nonzero(result: int, *sources: int) -> bool:
    """Stands for a test of the wrapped result."""
    return result != 0


def _carry(result: int, *sources: int) -> bool:
    return not 0 <= result <= DWORD


def _overflow(result: int, *sources: int) -> bool:
    return result != _signed(result)


def _bit_field(width: int, signed: bool) -> Callable[[int, int], int]:
    def extract(bits: int, control: int) -> int:
        count = control >> 16 & 0x7F
        field = (_signed(bits, width) if signed else bits) >> (control & width - 1) & (1 << count) - 1
        return _signed(field, count) if signed and count else field

    return extract


def _leading(bits: int, width: int) -> int:
    return width - bits.bit_length() if bits else -1


def _quad_mask(bits: int) -> int:
    return sum(1 << quad for quad in range(16) if bits >> 4 * quad & 15)


_LOGIC: dict[str, Callable[[int, int], int]] = {
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "andn2": lambda a, b: a & ~b,
    "orn2": lambda a, b: a | ~b,
    "andn1": lambda a, b: ~a & b,
    "orn1": lambda a, b: ~a | b,
    "nand": lambda a, b: ~(a & b),
    "nor": lambda a, b: ~(a | b),
    "xnor": lambda a, b: ~(a ^ b),
}


def _of_width(n: int) -> dict[str, _Operation]:
    ones, last = (1 << n) - 1, n - 1
    return {
        **{f"s_{name}_b{n}": _Operation(n, (n, n), logic, _nonzero, 2) for name, logic in _LOGIC.items()},
        f"s_mov_b{n}": _Operation(n, (n,), lambda a: a, moves=1),
        f"s_not_b{n}": _Operation(n, (n,), operator.invert, _nonzero, 1),
        f"s_wqm_b{n}": _Operation(n, (n,), whole_quads, _nonzero, 1),
        f"s_quadmask_b{n}": _Operation(n, (n,), _quad_mask, _nonzero, 1),
        f"s_brev_b{n}": _Operation(n, (n,), lambda a: int(f"{a:0{n}b}"[::-1], 2), moves=1),
        f"s_lshl_b{n}": _Operation(n, (n, 32), lambda a, b: a << (b & last), _nonzero, 1),
        f"s_lshr_b{n}": _Operation(n, (n, 32), lambda a, b: a >> (b & last), _nonzero, 1),
        f"s_ashr_i{n}": _Operation(n, (n, 32), lambda a, b: _signed(a, n) >> (b & last), _nonzero, 1),
        f"s_bfm_b{n}": _Operation(n, (32, 32), lambda a, b: (1 << (a & last)) - 1 << (b & last)),
        f"s_bfe_u{n}": _Operation(n, (n, 32), _bit_field(n, False), _nonzero, 1),
        f"s_bfe_i{n}": _Operation(n, (n, 32), _bit_field(n, True), _nonzero, 1),
        f"s_bcnt0_i32_b{n}": _Operation(32, (n,), lambda a: n - a.bit_count(), _nonzero),
        f"s_bcnt1_i32_b{n}": _Operation(32, (n,), int.bit_count, _nonzero),
        f"s_ff0_i32_b{n}": _Operation(32, (n,), lambda a: first_lane(a ^ ones)),
        f"s_ff1_i32_b{n}": _Operation(32, (n,), first_lane),
        f"s_flbit_i32_b{n}": _Operation(32, (n,), lambda a: _leading(a, n)),
        f"s_bitcmp0_b{n}": _Operation(0, (n, 32), lambda a, b: ~a >> (b & last) & 1, _nonzero, 1),
        f"s_bitcmp1_b{n}": _Operation(0, (n, 32), lambda a, b: a >> (b & last) & 1, _nonzero, 1),
        f"s_bitset0_b{n}": _Operation(n, (n, 32), lambda a, b: a & ~(1 << (b & last)), moves=1),
        f"s_bitset1_b{n}": _Operation(n, (n, 32), lambda a, b: a | 1 << (b & last), moves=1),
    }


def _comparisons(name: str, holds: Callable[[int, int], bool]) -> dict[str, _Operation]:
    return {
        f"s_cmp_{name}_i32": _Operation(0, (32, 32), lambda a, b: holds(_signed(a), _signed(b)), _nonzero),
        f"s_cmp_{name}_u32": _Operation(0, (32, 32), holds, _nonzero),
        f"s_cmp_{name}_u64": _Operation(0, (64, 64), holds, _nonzero),
    }


def _binary(
    compute: Callable[..., int], scc: Callable[..., bool] | None = None, moves: int = 0, carries: bool = False
) -> _Operation:
    return _Operation(32, (32, 32), compute, scc, moves, carries)


def _shift_add(count: int) -> _Operation:
    return _binary(lambda a, b: (a << count) + b, _carry, carries=True)


OPERATIONS = {
    **_of_width(32),
    **_of_width(64),
    **_comparisons("eq", operator.eq),
    **_comparisons("lg", operator.ne),
    **_comparisons("gt", operator.gt),
    **_comparisons("ge", operator.ge),
    **_comparisons("lt", operator.lt),
    **_comparisons("le", operator.le),
    **{f"s_lshl{count}_add_u32": _shift_add(count) for count in (1, 2, 3, 4)},
    "s_add_u32": _binary(operator.add, _carry, carries=True),
    "s_sub_u32": _binary(operator.sub, _carry, carries=True),
    "s_add_i32": _binary(lambda a, b: _signed(a) + _signed(b), _overflow, carries=True),
    "s_sub_i32": _binary(lambda a, b: _signed(a) - _signed(b), _overflow, carries=True),
    "s_addc_u32": _binary(lambda a, b, carry: a + b + carry, _carry, carries=True),
    "s_subb_u32": _binary(lambda a, b, borrow: a - b - borrow, _carry, carries=True),
    "s_min_i32": _binary(lambda a, b: min(a, b, key=_signed), lambda _, a, b: _signed(a) < _signed(b)),
    "s_max_i32": _binary(lambda a, b: max(a, b, key=_signed), lambda _, a, b: _signed(a) > _signed(b)),
    "s_min_u32": _binary(min, lambda _, a, b: a < b),
    "s_max_u32": _binary(max, lambda _, a, b: a > b),
    "s_mul_i32": _binary(operator.mul, carries=True),
    "s_add_nc_u64": _Operation(64, (64, 64), operator.add, carries=True),
    "s_sub_nc_u64": _Operation(64, (64, 64), operator.sub, carries=True),
    "s_mul_u64": _Operation(64, (64, 64), operator.mul, carries=True),
    "s_mul_hi_u32": _binary(lambda a, b: a * b >> 32),
    "s_mul_hi_i32": _binary(lambda a, b: _signed(a) * _signed(b) >> 32),
    "s_absdiff_i32": _binary(lambda a, b: abs(_signed(a - b)), _nonzero),
    "s_pack_ll_b32_b16": _binary(lambda a, b: a & 0xFFFF | b << 16, moves=2),
    "s_pack_lh_b32_b16": _binary(lambda a, b: a & 0xFFFF | b & 0xFFFF0000, moves=2),
    "s_pack_hh_b32_b16": _binary(lambda a, b: a >> 16 | b & 0xFFFF0000, moves=2),
    "s_pack_hl_b32_b16": _binary(lambda a, b: a >> 16 | b << 16, moves=2),
    "s_bitreplicate_b64_b32": _Operation(64, (32,), lambda a: 3 * int(f"{a:b}", 4), moves=1),
    "s_flbit_i32_i64": _Operation(32, (64,), lambda a: _leading(a ^ ALL if a >> 63 else a, 64)),
    "s_abs_i32": _Operation(32, (32,), lambda a: abs(_signed(a)), _nonzero),
    "s_sext_i32_i8": _Operation(32, (32,), lambda a: _signed(a, 8), moves=1),
    "s_sext_i32_i16": _Operation(32, (32,), lambda a: _signed(a, 16), moves=1),
    "s_flbit_i32": _Operation(32, (32,), lambda a: _leading(a ^ DWORD if a >> 31 else a, 32)),
}


def _result_poison(operation: _Operation, operands: list[tuple[int, int]]) -> int:
    if operation.carries:
        poison = 0
        for _, undefined in operands:
            poison |= undefined
        return poison | -poison
    if any(poison for _, poison in operands[operation.moves :]):
        return -1
    # A bit is defined if it is the same with each source's undefined bits all clear or all set.
    first, *others = (
        operation.compute(*corner) for corner in product(*((a & ~p, a | p) for a, p in operands))
    )
    poison = 0
    for other in others:
        poison |= first ^ other
    return poison


def _arithmetic(
    operation: _Operation, readers: list[Reader], store: Callable[[Wave, int, int], None]
) -> Step:
    compute, scc = operation.compute, operation.scc
    ones = (1 << (operation.result or 1)) - 1

    def step(wave: Wave) -> None:
        operands = [read(wave) for read in readers]
        values, poisons = zip(*operands, strict=True)
        exact = compute(*values)
        result = exact & ones
        poison = _result_poison(operation, operands) & ones if any(poisons) else 0
        if scc is _nonzero:
            wave.scc, wave.scc_poison = int(result != 0), bool(poison) and not result & ~poison
        elif scc:
            wave.scc, wave.scc_poison = int(scc(exact, *values)), bool(poison)
        store(wave, result, poison)

    return step


def result_writer(
    instruction: Instruction, width: int, to: int | None = None
) -> Callable[[Wave, int, int], None]:
    if not width:
        return lambda wave, bits, poison: None
    register = instruction.write(instruction.operand(16, 7) if to is None else to, width // 32)
    if width == 64:
        return lambda wave, bits, poison: wave.set_pair(register, bits, poison)
    return lambda wave, bits, poison: wave.set_scalar(register, bits, poison)


def _select(chosen: Reader, other: Reader, store: Callable[[Wave, int, int], None], width: int) -> Step:
    def step(wave: Wave) -> None:
        bits, poison = (chosen if wave.scc else other)(wave)
        store(wave, bits, (1 << width) - 1 if wave.scc_poison else poison)

    return step


def _save_exec(instruction: Instruction) -> Step:
    _, logic, kind, t = instruction.name.split("_")
    width = int(t[1:])
    readers = [scalar_reader(instruction, code, width) for code in (instruction.operand(0, 8), EXEC)]
    save, set_exec = result_writer(instruction, width), result_writer(instruction, width, EXEC)

    def store(wave: Wave, bits: int, poison: int) -> None:
        save(wave, wave.exec & (1 << width) - 1 if kind == "saveexec" else bits, 0)
        set_exec(wave, bits, poison)

    return _arithmetic(OPERATIONS[f"s_{logic}_{t}"], readers, store)


def bind_scalar(instruction: Instruction) -> Step:
    """SOP1, SOP2 and SOPC."""
    name = instruction.name
    codes = [instruction.operand(0, 8), instruction.operand(8, 8)]
    if "exec" in name:
        return _save_exec(instruction)
    if name.startswith(("s_cselect", "s_cmov")):
        width = int(name[-2:])
        if name.startswith("s_cmov"):
            codes[1] = instruction.operand(16, 7)
        chosen, other = (scalar_reader(instruction, code, width) for code in codes)
        return _select(chosen, other, result_writer(instruction, width), width)
    operation = OPERATIONS[name]
    if name.startswith("s_bitset"):
        codes = [instruction.operand(16, 7), codes[0]]
    t = "i" if name.endswith("_i64") else "u"
    readers = [
        scalar_reader(instruction, *source, t) for source in zip(codes, operation.sources, strict=False)
    ]
    if name in ("s_addc_u32", "s_subb_u32"):
        readers.append(_read_scc)
    return _arithmetic(operation, readers, result_writer(instruction, operation.result))


def bind_immediate(instruction: Instruction) -> Step:
    """The arithmetic of SOPK."""
    name, register = instruction.name, instruction.operand(16, 7)
    fixed = (instruction.field(0, 16) if name.endswith("u32") else instruction.signed_field(0, 16) & DWORD), 0
    readers: list[Reader] = [lambda wave: fixed]
    if name == "s_movk_i32":
        return _arithmetic(OPERATIONS["s_mov_b32"], readers, result_writer(instruction, 32))
    readers.insert(0, scalar_reader(instruction, register))
    if name == "s_cmovk_i32":
        return _select(readers[1], readers[0], result_writer(instruction, 32), 32)
    operation = OPERATIONS[name.replace("k_", "_")]
    return _arithmetic(operation, readers, result_writer(instruction, operation.result))
