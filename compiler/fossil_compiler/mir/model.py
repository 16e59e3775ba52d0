"""Machine IR: real instructions on temporaries, which register allocation gives registers.

Operands by format. Where `*` stands, each dword is its own operand, in consecutive registers.

    VALU    defs [result(, carry mask)]   srcs in the hardware's order, then any lane mask or addend
    SALU    defs and srcs as in assembly. SCC and s_and_saveexec's EXEC are implicit
    SOPK    defs [result], srcs [constant]; s_setreg: srcs [constant], fields simm16
    SOPP    fields target (a Block) or simm16
    SMEM    defs [*values, of any size]   srcs [base, offset or NONE]   fields offset, glc
    MUBUF   defs [*values]   srcs [descriptor, soffset, address or NONE, *data]
            fields offset, offen, idxen, glc, dlc; MTBUF also format: (bits, channels, number format)
    MIMG    defs [*values]   srcs [image, sampler or NONE, *addresses, *data]
            fields addresses, dim, dmask, unorm, glc, dlc, d16 (values are pairs of halves),
            floats (d16 is possible). From gfx1010 addresses may lie anywhere
    DS      defs [*values]   srcs [address, *data]   fields offset, or offset0 and offset1
    VINTRP  defs [result]    srcs p1: [i]; p2: [j, result of p1]; mov: []   fields slot
    EXP     srcs [four values or NONE; if compressed, two]   fields target, compressed, done, vm

An atomic that returns a value has it in its first data register (MUBUF, MIMG). A VALU instruction
with fields quad_perm (four lane numbers) is DPP. A load with
fields readonly may pass stores. Fields that are absent are zero.

Pseudo-instructions. All but the last are gone once copies are lowered.

    p_start    defs: the arguments          p_phi     srcs in the order of the block's `preds`
    p_copy     a parallel copy              p_concat  srcs joined into one wider def, low part first
    p_extract  the part of srcs[0] at byte fields[offset]
    p_barrier  fields lds, memory: earlier accesses of those kinds complete here
"""

from dataclasses import dataclass, field
from typing import Any

from fossil_compiler.interface import Launch
from fossil_compiler.ir.nodes import FloatControls
from fossil_compiler.isa.opcodes import Opcode
from fossil_compiler.isa.targets import Target
from fossil_compiler.options import Options

VGPR, SGPR, CONSTANT, ABSENT = range(4)


class Value:
    """A temporary (`id` >= 0), a fixed register, a constant or NONE.

    Temporaries are SSA, except lane masks that control flow accumulates and the spiller's own.
    Each has one register for life. A 16-bit value in an SGPR is in the low half.
    """

    __slots__ = ("bits", "half", "id", "kind", "reg", "size")

    def __init__(self, kind: int, size: int, id: int = -1, reg: int = -1, bits: int = 0, half: int = 0):
        self.kind = kind
        self.size = size  # bytes: 2, 4, 8, 16 or 32
        self.id = id
        self.reg = reg  # number within its bank, or -1 before allocation
        self.half = half  # 1 for the high half of a VGPR
        self.bits = bits  # a constant's unsigned bit pattern


def constant(bits: int, size: int = 4) -> Value:
    return Value(CONSTANT, size, bits=bits & ((1 << 8 * size) - 1))


NONE = Value(ABSENT, 0)
VCC = Value(SGPR, 8, reg=106)
M0 = Value(SGPR, 4, reg=124)
NULL = Value(SGPR, 4, reg=125)
EXEC = Value(SGPR, 8, reg=126)


class Instr:
    __slots__ = (
        "abs",
        "clamp",
        "defs",
        "fields",
        "keep_half",
        "neg",
        "omod",
        "op",
        "precise",
        "relaxed",
        "srcs",
    )

    def __init__(
        self, op: Opcode, defs: list[Value], srcs: list[Value], fields: dict[str, Any] | None = None
    ) -> None:
        self.op = op
        self.defs = defs
        self.srcs = srcs
        self.fields = fields
        self.neg = 0  # bit i: source i is negated, after abs
        self.abs = 0
        self.clamp = False
        self.omod = 0  # as encoded: 1 is *2, 2 is *4, 3 is /2
        self.precise = False
        self.relaxed = False  # a narrowing that only RelaxedPrecision asked for
        self.keep_half = False  # the other half of a 16-bit result's register must survive

    @property
    def changes_exec(self) -> bool:
        return self.op.writes_exec or EXEC in self.defs


class Block:
    """Runs `phis`, `instrs`, the copies into its successors' phis, then `exits`.

    `succs` and `preds` are the edges that a lane can follow, along which VGPRs live. The wave runs
    both sides of a divergent branch, so it follows `wave_succs`, along which SGPRs live. Once copies
    are lowered a block is only `instrs`, with any branches last, and only the wave's edges hold.
    """

    __slots__ = (
        "exits",
        "index",
        "instrs",
        "loop_depth",
        "phis",
        "preds",
        "succs",
        "wave_preds",
        "wave_succs",
        "weight",
    )

    def __init__(self, loop_depth: int = 0, weight: float = 1.0) -> None:
        self.index = -1  # position in the program; only a loop's back edge goes to a lower or equal one
        self.loop_depth = loop_depth
        self.weight = weight  # how often Latency assumes that it runs
        self.phis: list[Instr] = []
        self.instrs: list[Instr] = []
        self.exits: list[Instr] = []
        self.preds: list[Block] = []
        self.succs: list[Block] = []
        self.wave_preds: list[Block] = []
        self.wave_succs: list[Block] = []


@dataclass
class Program:
    target: Target
    options: Options
    launch: Launch
    float16: FloatControls = field(default_factory=FloatControls)
    float32: FloatControls = field(default_factory=FloatControls)
    fp16_overflow_clamp: bool = False
    blocks: list[Block] = field(default_factory=list)
    temps: list[Value] = field(default_factory=list)
    counts: dict[str, int] = field(default_factory=dict)  # Copies, SpillSGPRs, SpillVGPRs, Pre*GPRs

    def temp(self, kind: int, size: int = 4) -> Value:
        value = Value(kind, size, len(self.temps))
        self.temps.append(value)
        return value

    @property
    def flushes32(self) -> bool:
        return self.float32.denormals != "preserve"

    @property
    def flushes16(self) -> bool:
        return self.float16.denormals == "flush"
