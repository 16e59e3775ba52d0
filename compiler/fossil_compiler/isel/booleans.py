"""Booleans. They are lane masks, except that a scalar comparison is repeated into SCC at each use."""

from fossil_compiler.ir.nodes import Node
from fossil_compiler.ir.opcodes import OPS
from fossil_compiler.isa.opcodes import OPCODES
from fossil_compiler.isel.selection import CONST, UNDEF, Selection, selects
from fossil_compiler.mir.model import VGPR, Instr, Value

_NOT = OPS["not"]

# The comparison and its inverse, as the vector unit spells them.
_FLOAT = {"feq": ("eq", "neq"), "fne": ("neq", "eq"), "flt": ("lt", "nlt"), "fge": ("ge", "nge")}
_INTEGER = {
    "ieq": ("eq_u32", "ne_u32"),
    "ine": ("ne_u32", "eq_u32"),
    "ilt": ("lt_i32", "ge_i32"),
    "ige": ("ge_i32", "lt_i32"),
    "ult": ("lt_u32", "ge_u32"),
    "uge": ("ge_u32", "lt_u32"),
}


def without_not(node: Node, negate: bool = False) -> tuple[Node, bool]:
    while node.op is _NOT:
        node, negate = node.args[0], not negate
    return node, negate


def _is_scalar_comparison(s: Selection, node: Node) -> bool:
    return node.op.name in _INTEGER and node.args[0] not in s.level and node.args[1] not in s.level


def set_scc(s: Selection, node: Node, into: list[Instr]) -> bool:
    """Put a uniform boolean in SCC. Returns whether SCC holds its negation."""
    node, negated = without_not(node)
    if _is_scalar_comparison(s, node):
        name = "s_cmp_" + _INTEGER[node.op.name][0].replace("ne", "lg")
        into.append(Instr(OPCODES[name], [], [s.value(arg) for arg in node.args]))
        return negated
    value = mask(s, node)
    if value in s.zero_when_false:
        into.append(Instr(s.wave.op("s_cmp_lg"), [], [value, s.wave.false]))
    else:
        into.append(s.set_mask("s_and", s.program.mask(), value, s.wave.exec))
    return negated


def mask(s: Selection, node: Node, negate: bool = False) -> Value:
    """A boolean as a lane mask. The bits of inactive lanes mean nothing."""
    only_user = s.uses[node] == 1
    while node.op is _NOT:
        node, negate = node.args[0], not negate
        only_user = only_user and s.uses[node] == 1
    if node.op is CONST or node.op is UNDEF:
        return s.wave.true if bool(node.attr) != negate else s.wave.false
    if not negate and node in s.values:
        return s.values[node]
    key = (node, negate)
    if key in s.memo:
        return s.memo[key]
    if _is_scalar_comparison(s, node):
        set_scc(s, node, s.block.instrs)
        value = s.mask_op(
            "s_cselect", *((s.wave.false, s.wave.true) if negate else (s.wave.true, s.wave.false))
        )
        s.zero_when_false.add(value)
    elif only_user and (node.op.name in _INTEGER or node.op.name in _FLOAT):
        value = _vector_comparison(s, node, inverse=True)
    else:
        value = s.mask_op("s_andn2", s.wave.exec, s.values[node])
        s.within_exec.add(value)
        s.zero_when_false.add(value)
        return value  # not remembered: it is right only for today's active lanes
    s.memo[key] = value
    return value


def active_mask(s: Selection, node: Node, negate: bool = False) -> Value:
    """The active lanes in which a boolean holds."""
    value = mask(s, node, negate)
    if value is s.wave.true:
        return s.to_mask("p_copy", s.wave.exec)
    return value if value in s.within_exec else s.mask_op("s_and", value, s.wave.exec)


def _vector_comparison(s: Selection, node: Node, inverse: bool) -> Value:
    a, b = node.args
    if node.op.name in _FLOAT:
        name = f"v_cmp_{_FLOAT[node.op.name][inverse]}_f{a.bits}"
    else:
        name = f"v_cmp_{_INTEGER[node.op.name][inverse]}"
    value = s.to_mask(name, s.value(a), s.value(b))
    s.within_exec.add(value)
    s.zero_when_false.add(value)
    return value


@selects(" ".join(_FLOAT | _INTEGER))
def _comparison(s: Selection, node: Node) -> Value | None:
    return None if _is_scalar_comparison(s, node) else _vector_comparison(s, node, inverse=False)


def logic(s: Selection, node: Node) -> Value:
    """`and`, `or` or `xor` of two booleans."""
    name = node.op.name
    (a, not_a), (b, not_b) = (_cheapest_mask(s, arg) for arg in node.args)
    if not_a and not not_b:
        a, b, not_a, not_b = b, a, False, True
    if name == "xor":
        return s.mask_op("s_xor" if not_a == not_b else "s_xnor", a, b)
    if not_a:
        return s.mask_op("s_nor" if name == "and" else "s_nand", a, b)
    value = s.mask_op(f"s_{name}n2" if not_b else f"s_{name}", a, b)
    if not not_b and a in s.zero_when_false and b in s.zero_when_false:
        s.zero_when_false.add(value)
    within = (a in s.within_exec, not not_b and b in s.within_exec)
    if any(within) if name == "and" else all(within):
        s.within_exec.add(value)
    return value


def _cheapest_mask(s: Selection, node: Node) -> tuple[Value, bool]:
    """A mask and whether it is the boolean's negation, for users that can negate for free."""
    inner, negated = without_not(node)
    if negated and inner in s.values:
        return s.values[inner], True
    return mask(s, node), False


@selects("select")
def _select(s: Selection, node: Node) -> Value:
    condition, yes, no = node.args
    if node.bits == 1:
        if_true, if_false = mask(s, yes), mask(s, no)
    else:
        if_true, if_false = s.value(yes), s.value(no)
    if condition not in s.level and (node.bits == 1 or node not in s.level):
        if set_scc(s, condition, s.block.instrs):
            if_true, if_false = if_false, if_true
        if node.bits == 1:
            return s.mask_op("s_cselect", if_true, if_false)
        return s.salu("s_cselect_b32", if_true, if_false, size=node.bits >> 3)
    lanes, negated = _cheapest_mask(s, condition)
    if negated:
        if_true, if_false = if_false, if_true
    if node.bits == 1:
        chosen = s.mask_op("s_and", if_true, lanes)
        return s.mask_op("s_or", chosen, s.mask_op("s_andn2", if_false, lanes))
    if lanes is s.wave.true or lanes is s.wave.false:
        return s.valu("p_copy", if_true if lanes is s.wave.true else if_false, size=node.bits >> 3)
    comparison = without_not(condition)[0]
    if if_true.kind != VGPR and if_false.kind == VGPR and s.uses[comparison] == s.uses[condition] == 1:
        # The short encoding wants its VGPR as the true side, and an inverse comparison is free.
        last = s.block.instrs[-1] if s.block.instrs else None
        if last is not None and last.defs == [lanes] and last.op.valu and last.op.inverse is not None:
            last.op = last.op.inverse
            if_true, if_false = if_false, if_true
    return s.valu("v_cndmask_b32", if_false, if_true, lanes, size=node.bits >> 3)


@selects("vote_all vote_any")
def _vote(s: Selection, node: Node) -> Value:
    if node.op.name == "vote_any":
        s.mask_op("s_and", mask(s, node.args[0]), s.wave.exec)
        value = s.mask_op("s_cselect", s.wave.true, s.wave.false)
    else:
        s.mask_op("s_andn2", s.wave.exec, mask(s, node.args[0]))
        value = s.mask_op("s_cselect", s.wave.false, s.wave.true)
    s.zero_when_false.add(value)
    return value


@selects("read_first")
def _read_first(s: Selection, node: Node) -> Value:
    word, condition = node.args
    value = s.value(word)
    if value.kind != VGPR or condition.op is CONST:
        return s.scalar(word)
    return s.salu("v_readlane_b32", value, s.salu(s.wave.op("s_ff1_i32").name, active_mask(s, condition)))


@selects("is_helper")
def _is_helper(s: Selection, node: Node) -> Value:
    if s.live_lanes is None:
        return s.to_mask("p_copy", s.wave.false)
    return s.mask_op("s_not", s.live_lanes)
