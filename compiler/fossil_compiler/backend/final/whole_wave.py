"""Expands the pseudo-instructions that turn all lanes on: reductions, scans and reads of the other half.

    p_reduce       defs [result, two spare VGPRs, a spare mask(, one that saves EXEC unless it is full)]
    p_permute_far  defs [result, a mask that saves EXEC, two spare VGPRs]   srcs [value, 4 * lane]

A spare register may be the source's, so the source is read before any is written.
"""

from fossil_compiler.ir.opcodes import Reduction
from fossil_compiler.isa.opcodes import OPCODES, Format
from fossil_compiler.mir.constants import is_inline
from fossil_compiler.mir.model import EXEC, NO_FIELDS, SGPR, Dpp, Fields, Instr, Program, Value, constant

_REDUCE, _PERMUTE_FAR = OPCODES["p_reduce"], OPCODES["p_permute_far"]
_ROW = 16
_COMBINERS = {
    **{"iadd": "v_add_u32", "imul": "v_mul_lo_u32", "and": "v_and_b32", "or": "v_or_b32", "xor": "v_xor_b32"},
    **{"imin": "v_min_i32", "imax": "v_max_i32", "umin": "v_min_u32", "umax": "v_max_u32"},
    **{"fadd": "v_add_f32", "fmul": "v_mul_f32", "fmin": "v_min_f32", "fmax": "v_max_f32"},
}
# By the size of the clusters that it completes: a pattern that reads the other half of each.
_BUTTERFLIES = {
    2: Dpp("quad_perm", (1, 0, 3, 2)),
    4: Dpp("quad_perm", (2, 3, 0, 1)),
    8: Dpp("row_half_mirror"),
    16: Dpp("row_mirror"),
}


def expand_whole_wave(program: Program) -> None:
    for block in program.blocks:
        if any(instr.op is _REDUCE or instr.op is _PERMUTE_FAR for instr in block.instrs):
            block.instrs = [each for instr in block.instrs for each in _expanded(program, instr)]


def _expanded(program: Program, instr: Instr) -> list[Instr]:
    if instr.fields.reduction:
        return _Reducer(program, instr, instr.fields.reduction).run()
    if instr.op is not _PERMUTE_FAR:
        return [instr]
    wave, (result, saved, swapped, found), (value, address) = program.wave, instr.defs, instr.srcs
    return [
        Instr(wave.op("s_or_saveexec"), [saved], [wave.true]),
        Instr(OPCODES["v_permlane64_b32"], [swapped], [value]),
        Instr(OPCODES["ds_bpermute_b32"], [found], [address, swapped]),
        Instr(wave.op("s_mov"), [wave.exec], [saved]),
        Instr(OPCODES["v_mov_b32"], [result], [found]),
    ]


class _Reducer:
    def __init__(self, program: Program, instr: Instr, how: Reduction) -> None:
        self._target, self._wave, self._how = program.target, program.wave, how
        self._result, self._total, self._other, self._carry, *self._saved = instr.defs
        self._word = Value(SGPR, 4, reg=self._carry.reg)
        self._identity = constant(how.identity)
        self._current = instr.srcs[0]  # where the running totals are
        self._out: list[Instr] = []
        self._op = OPCODES[_COMBINERS[how.op]]
        if not self._op.exists(self._target):
            self._op = OPCODES["v_add_co_u32"]

    def _emit(self, name: str, result: Value, *srcs: Value, fields: Fields = NO_FIELDS) -> None:
        self._out.append(Instr(OPCODES[name], [result], list(srcs), fields))

    def _set_exec(self, lanes: Value) -> None:
        self._emit(self._wave.op("s_mov").name, self._wave.exec, lanes)

    def run(self) -> list[Instr]:
        how = self._how
        if self._saved:
            self._turn_all_on()
        elif how.kind != "reduce" or self._current.reg == self._other.reg:
            self._emit("v_mov_b32", self._total, self._current)
            self._current = self._total
        if how.kind == "reduce":
            self._reduce()
        else:
            self._scan()
        if self._saved or (how.kind != "reduce" and how.cluster > _ROW):
            self._set_exec(self._saved[0] if self._saved else self._wave.true)
        if how.uniform:
            self._emit("v_readlane_b32", self._result, self._total, constant(how.cluster - 1))
        elif self._result.reg != self._total.reg:
            self._emit("v_mov_b32", self._result, self._total)
        return self._out

    def _turn_all_on(self) -> None:
        """The lanes that were off get the identity."""
        wave, (saved,) = self._wave, self._saved
        if is_inline(self._identity) or self._target.vop3_literal:
            self._emit(wave.op("s_or_saveexec").name, saved, wave.true)
            self._emit("v_cndmask_b32", self._total, self._identity, self._current, saved)
        else:
            self._emit("v_mov_b32", self._total, self._current)
            self._emit(wave.op("s_xor_saveexec").name, saved, wave.true)
            self._emit("v_mov_b32", self._total, self._identity)
            self._set_exec(wave.true)
        self._current = self._total

    def _combine(self, other: Value, dpp: Dpp | None = None) -> None:
        if dpp and (self._op.carry or self._op.format is Format.VOP3):  # DPP needs the short encoding
            if not dpp.bound_ctrl:
                self._emit("v_mov_b32", self._other, self._identity)
            self._emit("v_mov_b32", self._other, other, fields=Fields(dpp=dpp))
            other, dpp = self._other, None
        defs = [self._total, self._carry] if self._op.carry else [self._total]
        self._out.append(Instr(self._op, defs, [other, self._current], Fields(dpp=dpp)))
        self._current = self._total

    def _reduce(self) -> None:
        cluster = self._how.cluster
        for size, pattern in _BUTTERFLIES.items():
            if size <= cluster:
                self._combine(self._current, pattern)
        if cluster >= 32:
            if OPCODES["v_permlanex16_b32"].exists(self._target):
                self._emit("v_permlanex16_b32", self._other, self._total, constant(0), constant(0))
            else:
                self._emit("ds_swizzle_b32", self._other, self._total, fields=Fields(offset=_ROW << 10 | 31))
            self._combine(self._other)
        if cluster == 64:  # only the upper half gets the whole
            self._emit("v_readlane_b32", self._word, self._total, constant(0))
            self._combine(self._word)

    def _scan(self) -> None:
        rows = range(_ROW, self._how.cluster, _ROW)
        if self._how.kind == "exclusive":
            self._emit("v_mov_b32", self._other, self._identity)
            self._emit(
                "v_mov_b32", self._other, self._total, fields=Fields(dpp=Dpp("row_shr", 1, bound_ctrl=False))
            )
            for first in rows:
                self._emit("v_readlane_b32", self._word, self._total, constant(first - 1))
                self._emit("v_writelane_b32", self._other, self._word, constant(first))
            self._total, self._other = self._other, self._total
            self._current = self._total
        for distance in (1, 2, 4, 8):
            if distance < self._how.cluster:
                self._combine(self._total, Dpp("row_shr", distance, bound_ctrl=False))
        for first in rows:  # each row takes on the total of those before it
            self._emit("v_readlane_b32", self._word, self._total, constant(first - 1))
            for half in range(self._wave.size // 32):
                lanes = constant((1 << _ROW) - 1 << first >> 32 * half)
                self._emit("s_mov_b32", Value(SGPR, 4, reg=EXEC + half), lanes)
            self._combine(self._word)
