"""Makes every operand encodable: the constant bus, literals, and operands that must be in VGPRs."""

from collections import Counter

from fossil_compiler.backend.groups import vector_sources
from fossil_compiler.isa.opcodes import OPCODES, Format
from fossil_compiler.mir.constants import is_inline, is_literal, long_form_takes_literal
from fossil_compiler.mir.model import CONSTANT, SGPR, VGPR, Fields, Instr, Program, Value, constant

_COPY = OPCODES["p_copy"]
_SHORT = (Format.VOP1, Format.VOP2, Format.VOPC)
_SIGN_OPS = {OPCODES[name] for name in ("p_fneg", "p_fabs", "p_fsat")}
_REUSE_DISTANCE = 48  # a copy that has been idle for longer is made again, to free its register


def legalize(program: Program) -> None:
    for block in program.blocks:
        block.instrs = _Legalizer(program, block.instrs).run()
        exits = _Legalizer(program, block.exits)
        block.exits = exits.run()


def _identity(value: Value) -> tuple[int, int, int]:
    return (-1, value.bits, value.size) if value.kind == CONSTANT else (value.id, value.reg, 0)


def _lower_sign_op(instr: Instr) -> None:
    """A modifier that found no instruction to join rides on a multiplication by one."""
    name, size = instr.op.name, instr.defs[0].size
    negate = name == "p_fneg"
    if name == "p_fabs":
        instr.abs, instr.neg = 1, 0
    elif name == "p_fsat":
        instr.clamp = True
    negate ^= bool(instr.neg)
    one = (0x3F800000 if size == 4 else 0x3C00) | negate << 8 * size - 1
    instr.op, instr.neg = OPCODES[f"v_mul_f{8 * size}"], 0
    instr.srcs.append(constant(one, size))


class _Legalizer:
    def __init__(self, program: Program, instrs: list[Instr]) -> None:
        self.program = program
        self.target = program.target
        self.instrs = instrs
        self.out: list[Instr] = []
        self.copies: dict[tuple[int, int, int, int], tuple[Value, int]] = {}
        self.pending: Counter[tuple[int, int, int]] | None = None

    def run(self) -> list[Instr]:
        for instr in self.instrs:
            op = instr.op
            if op.valu:
                if op in _SIGN_OPS:
                    _lower_sign_op(instr)
                for source in instr.srcs:
                    if source.kind != VGPR:
                        self._vector_alu(instr)
                        break
            elif op.salu:
                if instr.changes_exec:
                    self.copies.clear()
                self._scalar_alu(instr)
            elif not op.pseudo and not op.smem:
                self._memory(instr)
            self.out.append(instr)
        return self.out

    def _existing_copy(self, value: Value, bank: int) -> Value | None:
        copy, last_use = self.copies.get((*_identity(value), bank), (None, 0))
        return copy if len(self.out) - last_use <= _REUSE_DISTANCE else None

    def _move(self, instr: Instr, index: int, bank: int) -> None:
        value = instr.srcs[index]
        copy = self._existing_copy(value, bank)
        if copy is None:
            copy = self.program.temp(bank, value.size)
            self.out.append(Instr(_COPY, [copy], [value]))
        self.copies[(*_identity(value), bank)] = copy, len(self.out)
        instr.srcs[index] = copy

    def _scalar_alu(self, instr: Instr) -> None:
        for index, source in enumerate(instr.srcs):
            if source.size == 8 and source.bits >> 31 and is_literal(instr, index):
                self._move(instr, index, SGPR)
        if len(instr.srcs) == 2:
            a, b = instr.srcs
            if a.kind == b.kind == CONSTANT and is_literal(instr, 0) and is_literal(instr, 1):
                self._move(instr, 0, SGPR)

    def _memory(self, instr: Instr) -> None:
        srcs = instr.srcs
        if instr.op.buffer and srcs[1].kind == CONSTANT and not is_inline(srcs[1]):
            self._move(instr, 1, SGPR)
        for index in vector_sources(instr, self.target):
            if srcs[index].kind in (SGPR, CONSTANT):
                self._move(instr, index, VGPR)

    def _fits(self, instr: Instr) -> bool:
        op, srcs = instr.op, instr.srcs
        scalars, literals = set(), {}
        for index, source in enumerate(srcs):
            if source.kind == SGPR:
                scalars.add((source.id, source.reg))
            elif source.kind == CONSTANT and is_literal(instr, index):
                literals[source.bits] = index
        bus = 1 if op.one_scalar else self.target.constant_bus
        if len(literals) > 1 or len(scalars) + len(literals) > bus:
            return False
        for index in literals.values():
            if long_form_takes_literal(op, srcs[index], self.target):
                continue
            if (
                op.formats[self.target.name] not in _SHORT
                or srcs[index].size == 8
                or instr.neg
                or instr.abs
                or instr.clamp
                or instr.omod
            ):
                return False
            if len(srcs) > 1 and (index > 1 or srcs[1 - index].kind != VGPR or (index and not op.swapped)):
                return False
            if op.carry or op.result == "mask":
                instr.fields = Fields(needs_vcc=True)
        return True

    def _vector_alu(self, instr: Instr) -> None:
        op, srcs = instr.op, instr.srcs
        if op.literal is not None or op.lane_select:
            return
        if op.permutes:
            for index, source in enumerate(srcs):
                if is_literal(instr, index) or (index == 0 and source.kind != VGPR):
                    self._move(instr, index, SGPR if index else VGPR)
            return
        while not self._fits(instr):
            movable = [
                index
                for index, source in enumerate(srcs)
                if not (op.mask_source and index == 2) and (source.kind == SGPR or is_literal(instr, index))
            ]
            literals = [index for index in movable if srcs[index].kind == CONSTANT]
            cached = [index for index in movable if self._existing_copy(srcs[index], VGPR)]
            if len(movable) == len(literals) == 1 and not op.mask_source and not cached:
                self._move(instr, literals[0], SGPR)
            else:
                self._move(
                    instr, max(cached or literals or movable, key=lambda i: self._worth(srcs[i], i)), VGPR
                )

    def _worth(self, value: Value, index: int) -> tuple[int, int]:
        """A copy of the operand that conflicts most often serves most. On a tie, an addend allows a mac."""
        if self.pending is None:
            self.pending = Counter()
            for instr in self.instrs:
                if instr.op.valu:
                    on_bus = [
                        source for source in instr.srcs if source.kind != VGPR and not is_inline(source)
                    ]
                    if len(on_bus) > self.target.constant_bus:
                        self.pending.update(map(_identity, on_bus))
        return self.pending[_identity(value)], index
