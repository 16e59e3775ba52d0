"""Machine IR: real instructions on temporaries, which register allocation gives registers.

Operands by format. Where `*` stands, each dword is its own operand, in consecutive registers.

    VALU    defs [result(, carry mask)]   srcs in the hardware's order, then any lane mask or addend
    SALU    defs and srcs as in assembly. SCC and s_and_saveexec's EXEC are implicit
    SOPK    defs [result], srcs [constant]; s_setreg: srcs [constant]
    SMEM    defs [*values, of any size]   srcs [base, offset or NONE]
    MUBUF   defs [*values]   srcs [descriptor, soffset, address or NONE, *data]
    MIMG    defs [*values]   srcs [image, sampler or NONE, *addresses, *data]
    FLAT    defs [*values]   srcs [scalar base or NONE, NONE, address or NONE, *data]
    DS      defs [*values]   srcs [address, *data]
    VINTRP  defs [result]    srcs p1: [i]; p2: [j, result of p1]; mov and lds_param_load: []
    VINTERP defs [result]    srcs [parameter, i or j, parameter or result of p10]
    VOPD    defs and srcs of both halves
    EXP     srcs [four values or NONE; if compressed, two]

An atomic that returns a value has it in its first data register (MUBUF, MIMG), and a load with `tfe`
has the first values of its results as its data. A 64-bit value may stand for two dwords.
What is no operand is in `Fields`.

Pseudo-instructions. All but the last are gone once copies are lowered.

    p_start    defs: the arguments          p_phi     srcs in the order of the block's `preds`
    p_copy     a parallel copy              p_concat  srcs joined into one wider def, low part first
    p_extract  the part of srcs[0] at byte `offset`
    p_barrier  earlier accesses to `lds` and `memory` complete here

backend/whole_wave.py describes and expands two more, p_reduce and p_permute_far.
"""

from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from fossil_compiler.interface import Launch
from fossil_compiler.ir.nodes import FloatControls
from fossil_compiler.ir.opcodes import Reduction
from fossil_compiler.isa.opcodes import OPCODES, Opcode
from fossil_compiler.isa.targets import Target
from fossil_compiler.options import Options

VGPR, SGPR, CONSTANT, ABSENT = range(4)


class Value:
    """A temporary (`id` >= 0), a fixed register, a constant or NONE.

    Temporaries are SSA, except lane masks that control flow accumulates and the spiller's own.
    Each has one register for life. A 16-bit value in an SGPR is in the low half.
    """

    __slots__ = ("bits", "half", "id", "is_mask", "kind", "reg", "size")

    def __init__(self, kind: int, size: int, id: int = -1, reg: int = -1, bits: int = 0, half: int = 0):
        self.kind = kind
        self.size = size  # bytes: 2, 4, 8, 16 or 32
        self.id = id
        self.reg = reg  # number within its bank, or -1 before allocation
        self.half = half  # 1 for the high half of a VGPR
        self.bits = bits  # a constant's unsigned bit pattern
        self.is_mask = False  # a temporary with a bit for each lane


def constant(bits: int, size: int = 4) -> Value:
    return Value(CONSTANT, size, bits=bits & ((1 << 8 * size) - 1))


NONE = Value(ABSENT, 0)
M0 = Value(SGPR, 4, reg=124)  # the encoder moves these two to where the target has them
NULL = Value(SGPR, 4, reg=125)
VCC, EXEC = 106, 126  # first registers; `Wave` has them as operands


class Wave:
    """The operands and opcodes of lane masks, which have a bit for each lane of the wave."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.mask_size = size // 8
        self.vcc, self.exec = (Value(SGPR, self.mask_size, reg=first) for first in (VCC, EXEC))
        self.false, self.true = constant(0, self.mask_size), constant(-1, self.mask_size)

    def op(self, name: str) -> Opcode:
        """`s_and` gives s_and_b32 or s_and_b64."""
        return OPCODES[f"{name}_{'u' if name.startswith('s_cmp') else 'b'}{self.size}"]


WAVES = {size: Wave(size) for size in (32, 64)}


class Dpp(NamedTuple):
    """Which lane of its row each lane takes its first source from."""

    pattern: (
        str  # quad_perm, row_shl, row_shr, row_ror, row_mirror, row_half_mirror, row_bcast, row_xmask, ...
    )
    argument: int | tuple[int, ...] = ()
    row_mask: int = 15  # the rows and banks that are written
    bank_mask: int = 15
    bound_ctrl: bool = True  # a lane without a source reads 0; otherwise it keeps its result register


class Fields(NamedTuple):
    """What an instruction holds besides its operands."""

    # Program control.
    simm16: int = 0
    block: "Block | None" = None  # where a branch goes
    vmcnt: int | None = None  # s_waitcnt waits for those that it names
    expcnt: int | None = None
    lgkmcnt: int | None = None

    # Memory.
    offset: int = 0
    offset0: int = 0  # of the LDS instructions that have two
    offset1: int = 0
    offen: bool = False
    idxen: bool = False
    glc: bool = False
    dlc: bool = False
    readonly: bool = False  # the load may pass stores
    format: tuple[int, int, str] | None = None  # MTBUF: channel bits, channels, number format

    # Images.
    addresses: int = 0  # how many of the sources are
    dim: str = ""
    dmask: int = 0
    unorm: bool = False
    d16: bool = False  # the values are pairs of halves
    floats: bool = False  # d16 is possible
    tfe: bool = False  # one more result says whether the texels are resident

    # Interpolation and exports.
    slot: int = 0
    vertex: int = 0  # v_interp_mov_f32: 0 for P0, 1 for P10, 2 for P20
    high: bool = False  # 16-bit interpolation of a parameter's high half
    wait_vdst: int = 0  # lds_param_load: the VALU instructions that may be in flight
    wait_exp: int = 7  # VINTERP waits for expcnt by itself
    target: int = 0
    compressed: bool = False
    done: bool = False
    vm: bool = False

    # The vector unit.
    dpp: Dpp | None = None
    dual: "tuple[Instr, Instr] | None" = None  # the halves of VOPD
    needs_vcc: bool = False  # only the short encoding holds its literal, so its mask must go to VCC

    # Pseudo-instructions.
    arguments: tuple[tuple[str, int], ...] = ()  # p_start: the kind and number of each def
    edge: bool = False  # p_copy: its results are phis, which have other values elsewhere
    reduction: Reduction | None = None  # p_reduce
    lds: bool = False  # p_barrier
    memory: bool = False


NO_FIELDS = Fields()


@cache
def immediate(simm16: int) -> Fields:
    """So many fields are slow to fill."""
    return Fields(simm16=simm16)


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

    def __init__(self, op: Opcode, defs: list[Value], srcs: list[Value], fields: Fields = NO_FIELDS) -> None:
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
        if self.op.writes_exec:
            return True
        return bool(self.defs) and self.defs[0].reg == EXEC and self.defs[0].kind == SGPR

    @property
    def returns_in_data(self) -> bool:
        """Whether a memory instruction's results take the registers of its data."""
        return self.fields.tfe or (self.op.vmem and self.op.stores and bool(self.defs) and not self.op.flat)

    def commute(self) -> None:
        """Exchanges the first two sources."""
        assert self.op.swapped is not None
        self.op = self.op.swapped
        self.srcs[0], self.srcs[1] = self.srcs[1], self.srcs[0]
        self.neg = self.neg & 4 | (self.neg & 1) << 1 | self.neg >> 1 & 1
        self.abs = self.abs & 4 | (self.abs & 1) << 1 | self.abs >> 1 & 1

    @property
    def destination(self) -> "Block":
        """Of a branch."""
        assert self.fields.block is not None
        return self.fields.block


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
    reserved: list[Value] = field(default_factory=list)  # VGPRs that are no temporary's in any lane

    def temp(self, kind: int, size: int = 4) -> Value:
        value = Value(kind, size, len(self.temps))
        self.temps.append(value)
        return value

    def whole_wave_registers(self, count: int) -> list[Value]:
        """For code that also writes the lanes that are off. They keep nothing between instructions."""
        self.reserved += [Value(VGPR, 4) for _ in range(len(self.reserved), count)]
        return self.reserved[:count]

    def mask(self) -> Value:
        """A temporary for a lane mask."""
        value = self.temp(SGPR, self.wave.mask_size)
        value.is_mask = True
        return value

    @property
    def wave(self) -> Wave:
        return WAVES[self.launch.wave_size]

    @property
    def vgpr_file(self) -> int:
        """A register of a wave32 is half as large, so a SIMD has twice as many."""
        return self.target.vgpr_file * 64 // self.launch.wave_size

    @property
    def vgpr_granule(self) -> int:
        return self.target.vgpr_granule * 64 // self.launch.wave_size

    @property
    def flushes32(self) -> bool:
        return self.float32.denormals != "preserve"

    @property
    def flushes16(self) -> bool:
        return self.float16.denormals == "flush"
