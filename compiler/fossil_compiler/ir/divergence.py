"""Divergence analysis: which values differ between lanes, and which bank each one lives in."""

from fossil_compiler.ir.nodes import If, Loop, Node, Region
from fossil_compiler.ir.opcodes import OPS, Op
from fossil_compiler.isa.opcodes import OPCODES
from fossil_compiler.isa.targets import Target

SCALAR, UNIFORM, DIVERGENT = range(3)
"""In an SGPR; the same in all lanes, but computed by the vector unit; different per lane."""

_BREAK, _TO_UNSIGNED = OPS["break"], OPS["f2u"]


def _ops(names: str) -> frozenset[Op]:
    return frozenset(OPS[name] for name in names.split())


_HAVE_SCALAR_FORM = _ops(
    "iadd isub imul imin imax umin umax and or xor not shl ushr ishr bit_count bit_reverse ubfe ibfe"
    " find_lsb leading_zeros leading_signs select low16 high16 zext16"
    " low32 high32 pack64 iadd64 isub64 shl64 ushr64 ishr64"
)
_MULTIPLY_HIGH = _ops("umul_high imul_high")
_ALWAYS_SCALAR = _ops("descriptor descriptor_word read_first read_lane ballot vote_all vote_any")
_ALWAYS_DIVERGENT = _ops(
    "interpolate parameter fetch_vertex load_scratch atomic_buffer atomic_shared image_atomic is_helper"
    " ddx ddy ddx_fine ddy_fine atomic_global elect lanes_below permute permute_far quad swizzle"
)
_ARGUMENT, _LOAD_BUFFER, _PUSH_CONSTANT = OPS["argument"], OPS["load_buffer"], OPS["push_constant"]
_LOAD_GLOBAL, _REDUCE = OPS["load_global"], OPS["reduce"]


class Divergence:
    """`level` omits scalar values. A boolean is a lane mask, so it is either scalar or divergent."""

    def __init__(self, body: Region, target: Target, only_stored: set[Node]) -> None:
        self._only_stored = only_stored  # loaded into SGPRs, these would each need a move
        self.level: dict[Node, int] = {}
        self.divergent_loops: set[Loop] = set()  # lanes leave these in different iterations
        multiplies_high = OPCODES["s_mul_hi_u32"].exists(target)
        self._scalar_ops = _HAVE_SCALAR_FORM | _MULTIPLY_HIGH if multiplies_high else _HAVE_SCALAR_FORM
        # Division starts from a float estimate, and is worth bringing back if the scalar unit can go on.
        self._read_back = _TO_UNSIGNED if multiplies_high else None
        self._region(body, None, False)

    def _region(self, region: Region, loop: Loop | None, masked: bool) -> None:
        """`masked` says that only some of the loop's lanes run this region."""
        level, scalar_ops = self.level, self._scalar_ops
        for node in region:
            op = node.op
            highest = SCALAR
            for arg in node.args:
                if arg in level and level[arg] > highest:
                    highest = level[arg]
            if not op.pure or op in _ALWAYS_DIVERGENT or op in _ALWAYS_SCALAR:
                if isinstance(node, If):
                    self._if(node, loop, masked)
                    continue
                if isinstance(node, Loop):
                    self._loop(node)
                    continue
                if op is _BREAK:
                    assert loop is not None
                    if masked:
                        self.divergent_loops.add(loop)
                    self._join(loop.results, node.args, False)
                    continue
                highest = self._special(node, highest)
            elif op is _ARGUMENT:
                highest = DIVERGENT if node.attr[0] else SCALAR
            elif op is _PUSH_CONSTANT:
                highest = DIVERGENT if highest == DIVERGENT else SCALAR
            elif op is self._read_back and node.precise and highest != DIVERGENT:
                highest = SCALAR
            elif highest == SCALAR and op not in scalar_ops:
                highest = UNIFORM
            if highest == DIVERGENT or (highest and node.bits != 1):
                level[node] = highest

    def _special(self, node: Node, highest: int) -> int:
        if node.op in _ALWAYS_SCALAR:
            return SCALAR
        if node.op in _ALWAYS_DIVERGENT:
            return DIVERGENT
        if node.op is _REDUCE:
            return SCALAR if node.attr.uniform else DIVERGENT
        uniform = (
            highest == SCALAR if node.op is _LOAD_GLOBAL else highest != DIVERGENT and node.op is _LOAD_BUFFER
        )
        if uniform and node not in self._only_stored:
            access = node.attr
            if access.readonly and access.size == 4 and not access.coherent:
                return SCALAR
        return max(highest, UNIFORM)

    def _join(self, phis: list[Node], values: tuple[Node, ...] | list[Node], divergent: bool) -> bool:
        level = self.level
        changed = False
        for phi, value in zip(phis, values, strict=True):
            new = DIVERGENT if divergent else level.get(value, SCALAR)
            if new > level.get(phi, SCALAR):
                level[phi] = new
                changed = True
        return changed

    def _if(self, node: If, loop: Loop | None, masked: bool) -> None:
        divergent = node.args[0] in self.level
        for arm in (node.then, node.otherwise):
            self._region(arm, loop, masked or divergent)
            if arm[-1].op is not _BREAK:
                self._join(node.results, arm[-1].args, divergent)

    def _loop(self, loop: Loop) -> None:
        self._join(loop.params, loop.args, False)
        last = loop.body[-1]
        self._region(loop.body, loop, False)
        while last.op is not _BREAK and self._join(loop.params, last.args, False):
            self._region(loop.body, loop, False)
        if loop in self.divergent_loops:
            self._join(loop.results, loop.results, True)
