"""Parallel copies into the 16-bit halves of VGPRs."""

from fossil_compiler.isa.opcodes import OPCODES
from fossil_compiler.mir.constants import is_inline
from fossil_compiler.mir.model import CONSTANT, SGPR, VGPR, Instr, Program, Value, constant

Half = tuple[int, int]  # register, half
_SIXTEEN = constant(16)
_PACK = OPCODES["v_pack_b32_f16"]


def _word(value: Value) -> Value:
    """The whole register that holds a half."""
    return constant(value.bits) if value.kind == CONSTANT else Value(value.kind, 4, reg=value.reg)


def _half(where: Half) -> Value:
    return Value(VGPR, 2, reg=where[0], half=where[1])


def _is_zero(value: Value) -> bool:
    return value.kind == CONSTANT and not value.bits


class HalfCopier:
    def __init__(
        self, program: Program, moves: list[tuple[Value, Value]], keep: bool, out: list[Instr]
    ) -> None:
        self.program = program
        self.keep = keep  # the halves that the copy does not write may be live
        self.out = out
        self.pending: dict[Half, Value] = {}
        self.whole: list[tuple[Value, Value]] = []  # words from outside the VGPRs, which can wait until last
        for result, source in moves:
            if result.size == 2:
                self.pending[result.reg, result.half] = source
            elif source.kind == VGPR:
                self.pending |= {(result.reg, half): _half((source.reg, half)) for half in range(2)}
            else:
                self.whole.append((result, source))
        self.written = set(self.pending)

    def run(self) -> None:
        pending = self.pending
        while True:
            for where in [where for where, source in pending.items() if self._place(source) == where]:
                del pending[where]
            if not pending:
                break
            if not any(self._write_register(register) for register, _ in list(pending)):
                read = {self._place(source) for source in pending.values()}
                free = next((where for where in pending if where not in read), None)
                if free:
                    self._insert(_half(free), pending.pop(free))
                else:
                    self._swap(next(iter(pending)))
        for result, source in self.whole:
            self._emit("v_mov_b32", result, source)

    @staticmethod
    def _place(source: Value) -> Half | None:
        return (source.reg, source.half) if source.kind == VGPR else None

    def _emit(self, name: str, result: Value, *srcs: Value) -> None:
        self.out.append(Instr(OPCODES[name], [result], list(srcs)))
        self.out[-1].keep_half = result.size == 2

    def _write_register(self, register: int) -> bool:
        """Do all the moves into a register, unless a move into another still reads it."""
        pending = self.pending
        if any(
            where[0] != register and source.kind == VGPR and source.reg == register
            for where, source in pending.items()
        ):
            return False
        low, high = pending.pop((register, 0), None), pending.pop((register, 1), None)
        word = Value(VGPR, 4, reg=register)
        if self._joins_constant(low or high) and {(register, 0), (register, 1)} <= self.written:
            low, high = low or _half((register, 0)), high or _half((register, 1))
        if low and high:
            self._pack(word, low, high)
            return True
        half, source = (0, low) if low else (1, high)
        assert source is not None
        if self.keep or (register, 1 - half) in self.written:
            self._insert(_half((register, half)), source)
        else:
            self._overwrite(word, half, source)
        return True

    def _joins_constant(self, source: Value | None) -> bool:
        """Whether a pack, which is one instruction, can put it beside a half that is in place."""
        is_plain = source is not None and source.kind == CONSTANT and source.bits != 0 and is_inline(source)
        return is_plain and _PACK.exists(self.program.target) and not self.program.flushes16

    def _overwrite(self, word: Value, half: int, source: Value) -> None:
        """Write one half, and anything to the other."""
        if source.kind == CONSTANT:
            self._emit("v_mov_b32", word, constant(source.bits << 16 * half))
        elif source.half == half:
            self._emit("v_mov_b32", word, _word(source))
        else:
            self._emit("v_lshlrev_b32" if half else "v_lshrrev_b32", word, _SIXTEEN, _word(source))

    def _insert(self, result: Value, source: Value) -> None:
        """Write one half, and keep the other."""
        word = _word(result)
        if source.kind == CONSTANT:
            self._emit("v_and_b32", word, constant(0xFFFF0000 >> 16 * result.half), word)
            if source.bits:
                self._emit("v_or_b32", word, constant(source.bits << 16 * result.half), word)
        elif source.kind == VGPR or self.program.target.sdwa_scalars or self.program.target.true16:
            self._emit("v_mov_b32", result, source)
        elif result.half:  # gfx803's SDWA cannot read an SGPR
            self._emit("v_lshlrev_b32", word, _SIXTEEN, word)
            self._emit("v_alignbit_b32", word, _word(source), word, _SIXTEEN)
        else:
            self._emit("v_alignbit_b32", word, _word(source), word, _SIXTEEN)
            self._emit("v_alignbit_b32", word, word, word, _SIXTEEN)

    def _pack(self, word: Value, low: Value, high: Value) -> None:
        program = self.program
        in_vgprs = low.kind == high.kind == VGPR
        has_literal = any(part.kind == CONSTANT and not is_inline(part) for part in (low, high))
        encodable = (
            not has_literal and (low.kind == SGPR) + (high.kind == SGPR) <= program.target.constant_bus
        )
        if low.kind == high.kind == CONSTANT:
            self._emit("v_mov_b32", word, constant(high.bits << 16 | low.bits))
        elif in_vgprs and low.reg == high.reg and (low.half, high.half) == (0, 1):
            self._emit("v_mov_b32", word, _word(low))
        elif in_vgprs and (low.half, high.half) == (1, 0):
            self._emit("v_alignbit_b32", word, _word(high), _word(low), _SIXTEEN)
        elif (_is_zero(high) and low.half) or (_is_zero(low) and not high.half):
            self._overwrite(word, int(_is_zero(low)), high if _is_zero(low) else low)
        elif _is_zero(high) and low.kind == VGPR:
            self._emit("v_and_b32", word, constant(0xFFFF), _word(low))
        elif _PACK.exists(program.target) and not program.flushes16 and encodable:
            self._emit(_PACK.name, word, low, high)  # a plain move while denormals are kept
        else:
            parts = [(0, low), (1, high)]
            if high.kind == VGPR and high.reg == word.reg:
                parts.reverse()
            (half, first), (other, second) = parts
            if second.kind == VGPR and second.reg == word.reg:  # both are this register's same half
                self._insert(_half((word.reg, 1 - first.half)), first)
            else:
                self._overwrite(word, half, first)
                self._insert(_half((word.reg, other)), second)

    def _swap(self, where: Half) -> None:
        a, b = _half(where), self.pending.pop(where)
        for result in (a, b, a):
            self._emit("v_xor_b32", result, a, b)
        for other, source in self.pending.items():
            if self._place(source) == where:
                self.pending[other] = b
