"""Gives every instruction the MODE bits that it depends on, with few writes to the register.

Most instructions want the shader's own mode. Conversions with an explicit rounding want another,
and stay pseudo-instructions until this pass has placed the switches.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from fossil_compiler.isa.opcodes import OPCODES, Opcode
from fossil_compiler.isa.targets import Target
from fossil_compiler.mir.model import Block, Fields, Instr, Program, constant

ROUND32, ROUND16, DENORM32, DENORM16, OVERFLOW16 = 0x03, 0x0C, 0x30, 0xC0, 1 << 23
_ROUND, _DENORM = ROUND32 | ROUND16, DENORM32 | DENORM16
_ROUNDINGS = {None: 0, "rtne": 0, "rtpi": 1, "rtni": 2, "rtz": 3}
_SETREG, _ROUND_MODE = OPCODES["s_setreg_imm32_b32"], OPCODES["s_round_mode"]
_LOW_BYTE_OF_MODE, _OVERFLOW_BIT_OF_MODE = 0x3801, 0x05C1


class Need(NamedTuple):
    """MODE must equal `mode` in the bits of `fields`. Elsewhere `mode` is the shader's own."""

    fields: int
    mode: int


class _Explicit(NamedTuple):
    real: Opcode
    rounding: str
    fields: int


_CONVERT = OPCODES["v_cvt_f16_f32"]
_NARROWS = ROUND16 | DENORM16 | OVERFLOW16
_EXPLICIT = {
    # To nearest, an f32 denormal gives zero whether or not it is flushed first.
    OPCODES["p_cvt_f16_f32_rtne"]: _Explicit(_CONVERT, "rtne", _NARROWS),
    OPCODES["p_cvt_f16_f32_rtpi"]: _Explicit(_CONVERT, "rtpi", _NARROWS | DENORM32),
    OPCODES["p_cvt_f16_f32_rtni"]: _Explicit(_CONVERT, "rtni", _NARROWS | DENORM32),
    # Toward zero nothing overflows.
    OPCODES["p_fma_mixlo_f16_rtz"]: _Explicit(OPCODES["v_fma_mixlo_f16"], "rtz", _ROUND | _DENORM),
    OPCODES["p_fma_mixhi_f16_rtz"]: _Explicit(OPCODES["v_fma_mixhi_f16"], "rtz", _ROUND | _DENORM),
}


def _fields_read(op: Opcode) -> int:
    types = {op.result, *op.sources}
    fields = (DENORM32 if "f32" in types else 0) | (
        DENORM16 if types & {"f16", "f16x2", "f64"} or op.mix else 0
    )
    if op.exact:
        return fields
    if op.result == "f32" or op.mix:  # mixlo and mixhi round to f32 first
        fields |= ROUND32
    if op.result == "f64":
        fields |= ROUND16
    return fields | ROUND16 | OVERFLOW16 if op.result in ("f16", "f16x2") else fields


_FIELDS_READ = {op: _fields_read(op) for op in OPCODES.values()}


def shader_mode(program: Program) -> int:
    mode = _ROUNDINGS[program.float32.rounding] | _ROUNDINGS[program.float16.rounding] << 2
    mode |= (0 if program.flushes32 else DENORM32) | (0 if program.flushes16 else DENORM16)
    return mode | OVERFLOW16 if program.fp16_overflow_clamp else mode


def need_of(instr: Instr, own: int) -> Need:
    explicit = _EXPLICIT.get(instr.op)
    if explicit is None:
        return Need(_FIELDS_READ[instr.op], own)
    return Need(explicit.fields, own & ~ROUND16 | _ROUNDINGS[explicit.rounding] << 2)


def _written_with(fields: int, target: Target) -> int:
    """The fields that change when these are set, since one instruction writes several."""
    groups = (_ROUND, _DENORM, OVERFLOW16) if _ROUND_MODE.exists(target) else (_ROUND | _DENORM, OVERFLOW16)
    return sum(group for group in groups if group & fields)


def _switches(fields: int, mode: int, target: Target) -> list[Instr]:
    instrs = []
    if _ROUND_MODE.exists(target):
        if fields & _ROUND:
            instrs.append(Instr(_ROUND_MODE, [], [], Fields(simm16=mode & 15)))
        if fields & _DENORM:
            instrs.append(Instr(OPCODES["s_denorm_mode"], [], [], Fields(simm16=mode >> 4 & 15)))
    elif fields & 0xFF:
        instrs.append(Instr(_SETREG, [], [constant(mode & 0xFF)], Fields(simm16=_LOW_BYTE_OF_MODE)))
    if fields & OVERFLOW16:
        instrs.append(Instr(_SETREG, [], [constant(mode >> 23)], Fields(simm16=_OVERFLOW_BIT_OF_MODE)))
    return instrs


@dataclass
class _Plan:
    launch_mode: int
    blocks: list[list[Instr]] = field(default_factory=list)

    def length(self) -> int:
        return sum(map(len, self.blocks))


def _around_each(program: Program, own: int) -> _Plan:
    """Holds the shader's own mode everywhere but at the instructions that need another."""
    plan = _Plan(own & 0xFF)
    for block in program.blocks:
        instrs = [] if block.index else _switches(own & OVERFLOW16, own, program.target)
        for instr in block.instrs:
            if instr.op not in _EXPLICIT:
                instrs.append(instr)
                continue
            need = need_of(instr, own)
            differing = (need.mode ^ own) & need.fields
            instrs += _switches(differing, need.mode, program.target)
            instrs += [instr, *_switches(differing, own, program.target)]
        plan.blocks.append(instrs)
    return plan


class _Backward:
    """Carries needs toward the entry, and switches only where two of them disagree."""

    def __init__(self, program: Program, own: int) -> None:
        self.program = program
        self.own = own
        count = len(program.blocks)
        self.entry_needs = [Need(0, own)] * count
        self.backwards: list[list[Instr]] = [[] for _ in range(count)]  # each block, last instruction first
        self.written = [0] * count

    def meet(self, need: Need, fields: int, block: Block) -> Need:
        """Sets `fields` at the earliest point of `block` so far. Returns what is still needed there."""
        if not fields:
            return need
        fields = _written_with(fields, self.program.target)
        self.backwards[block.index] += reversed(_switches(fields, need.mode, self.program.target))
        self.written[block.index] |= fields
        return Need(need.fields & ~fields, need.mode & ~fields | self.own & fields)

    def join(self, earlier: Need, later: Need, block: Block) -> tuple[Need, Need]:
        """Both needs as one, and what remains of `later` once any conflict is met in `block`."""
        later = self.meet(later, (earlier.mode ^ later.mode) & earlier.fields & later.fields, block)
        mode = earlier.mode & earlier.fields | later.mode & ~earlier.fields
        return Need(earlier.fields | later.fields, mode), later

    def visit(self, block: Block) -> None:
        need = Need(0, self.own)
        successors = [successor for successor in block.wave_succs if successor.index > block.index]
        # A successor that wants the shader's own mode goes first, so the unusual one gets the switch.
        successors.sort(key=lambda successor: self.entry_needs[successor.index].mode != self.own)
        for successor in successors:
            need, self.entry_needs[successor.index] = self.join(
                need, self.entry_needs[successor.index], successor
            )
        for instr in reversed(block.instrs):
            fields = _FIELDS_READ[instr.op]
            if instr.op in _EXPLICIT or fields & (~need.fields | need.mode ^ self.own):  # else it is met
                need, _ = self.join(need_of(instr, self.own), need, block)
            self.backwards[block.index].append(instr)
        loop_end = max((predecessor.index for predecessor in block.wave_preds), default=-1)
        written_in_loop = 0
        for fields in self.written[block.index : loop_end + 1]:
            written_in_loop |= fields
        self.entry_needs[block.index] = self.meet(need, need.fields & written_in_loop, block)

    def plan(self) -> _Plan:
        for block in reversed(self.program.blocks):
            self.visit(block)
        need = self.entry_needs[0]
        # The launch state sets the low byte for free, but always clears the overflow clamp.
        self.meet(need, need.fields & need.mode & OVERFLOW16, self.program.blocks[0])
        return _Plan(need.mode & 0xFF, [instrs[::-1] for instrs in self.backwards])


def insert_fp_mode(program: Program) -> None:
    own = shader_mode(program)
    explicit = [instr for block in program.blocks for instr in block.instrs if instr.op in _EXPLICIT]
    program.launch.float_mode = own & 0xFF
    if not explicit and not own & OVERFLOW16:
        return
    plan = _around_each(program, own)
    if program.options.fp_mode:
        # A lone conversion after a merge, or deep in loops, can cost the backward walk more switches.
        plan = min(_Backward(program, own).plan(), plan, key=_Plan.length)
    program.launch.float_mode = plan.launch_mode
    for block, instrs in zip(program.blocks, plan.blocks, strict=True):
        block.instrs = instrs
    for instr in explicit:
        instr.op = _EXPLICIT[instr.op].real
