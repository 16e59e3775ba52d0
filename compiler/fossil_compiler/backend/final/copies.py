"""Lowers parallel copies, concatenations and extractions to moves and swaps."""

from collections import Counter

from fossil_compiler.backend.final.half_copies import HalfCopier
from fossil_compiler.isa.opcodes import OPCODES
from fossil_compiler.mir.model import ABSENT, CONSTANT, SGPR, VGPR, Instr, Program, Value, constant

_COPY, _CONCAT, _EXTRACT, _START = (OPCODES[f"p_{name}"] for name in ("copy", "concat", "extract", "start"))
_SWAP = OPCODES["v_swap_b32"]

Move = tuple[Value, Value]


def lower_copies(program: Program) -> None:
    count = 0
    for block in program.blocks:
        out: list[Instr] = []
        for instr in block.instrs + block.exits:
            op = instr.op
            if op is _COPY or op is _CONCAT or op is _EXTRACT:
                before = len(out)
                _lower(program, instr, out)
                count += len(out) - before
            elif op is not _START:
                out.append(instr)
        block.instrs, block.exits = out, []
    program.counts["Copies"] = count


def _part(value: Value, offset: int, size: int) -> Value:
    if value.kind == CONSTANT:
        return constant(value.bits >> 8 * offset, size)
    return Value(value.kind, size, reg=value.reg + (offset >> 2), half=value.half | offset >> 1 & 1)


def _moves(instr: Instr) -> list[Move]:
    if instr.op is _COPY:
        return list(zip(instr.defs, instr.srcs, strict=True))
    result = instr.defs[0]
    if instr.op is _EXTRACT:
        return [(result, _part(instr.srcs[0], instr.fields.offset, result.size))]
    moves, offset = [], 0
    for source in instr.srcs:
        moves.append((_part(result, offset, source.size), source))
        offset += source.size
    return moves


def _in_place(result: Value, source: Value) -> bool:
    return result.kind == source.kind and result.reg == source.reg and result.half == source.half


def _lower(program: Program, instr: Instr, out: list[Instr]) -> None:
    moves = [move for move in _moves(instr) if move[1].kind != ABSENT]
    if all(_in_place(*move) for move in moves):
        return
    # VGPRs go first, since they may read SGPRs, and never the other way round.
    vector = [move for move in moves if move[0].kind == VGPR]
    if any(result.size == 2 for result, _ in vector):
        HalfCopier(program, vector, instr.keep_half, out).run()
    else:
        _sequence(program, vector, VGPR, out)
    _sequence(program, [move for move in moves if move[0].kind == SGPR], SGPR, out)


def _sequence(program: Program, moves: list[Move], bank: int, out: list[Instr]) -> None:
    """Whole registers of one bank: first what nothing reads any more, then swaps for the cycles."""
    pending = {
        result.reg + i: _part(source, 4 * i, 4)
        for result, source in moves
        if not _in_place(result, source)
        for i in range(result.size + 3 >> 2)
    }
    readers = Counter(source.reg for source in pending.values() if source.kind == bank)
    ready = [register for register in reversed(pending) if not readers[register]]
    while ready:
        register = ready.pop()
        if register not in pending:
            continue
        other = register ^ 1
        pair = None
        if bank == SGPR and other in pending and not readers[other]:
            pair = _as_pair(pending[register & ~1], pending[register | 1])
        if pair:
            out.append(Instr(OPCODES["s_mov_b64"], [Value(SGPR, 8, reg=register & ~1)], [pair]))
        else:
            move = OPCODES["s_mov_b32" if bank == SGPR else "v_mov_b32"]
            out.append(Instr(move, [Value(bank, 4, reg=register)], [pending[register]]))
        for done in (register, other) if pair else (register,):
            source = pending.pop(done)
            if source.kind == bank:
                readers[source.reg] -= 1
                if not readers[source.reg]:
                    ready.append(source.reg)
    while pending:
        start = register = next(iter(pending))
        while (following := pending.pop(register).reg) != start:
            _swap(program, Value(bank, 4, reg=register), Value(bank, 4, reg=following), out)
            register = following


def _as_pair(low: Value, high: Value) -> Value | None:
    if low.kind == high.kind == SGPR and low.reg % 2 == 0 and high.reg == low.reg + 1:
        return Value(SGPR, 8, reg=low.reg)
    if low.kind == high.kind == CONSTANT:
        bits = high.bits << 32 | low.bits
        if bits <= 64 or bits >= (1 << 64) - 16:
            return constant(bits, 8)
    return None


def _swap(program: Program, a: Value, b: Value, out: list[Instr]) -> None:
    """SCC is never live across a copy that can hold a cycle, so the scalar XORs may overwrite it."""
    if a.kind == VGPR and _SWAP.exists(program.target):
        out.append(Instr(_SWAP, [a, b], [b, a]))
    else:
        xor = OPCODES["v_xor_b32" if a.kind == VGPR else "s_xor_b32"]
        out += [Instr(xor, [a], [a, b]), Instr(xor, [b], [a, b]), Instr(xor, [a], [a, b])]
