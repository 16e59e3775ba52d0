"""Moves neg modifiers into constants and opcodes, since any modifier costs the 32-bit encoding."""

from fossil_compiler.backend.combine.graph import Graph, Term, by_width, terms
from fossil_compiler.isa.opcodes import OPCODES
from fossil_compiler.mir.constants import is_inline
from fossil_compiler.mir.model import CONSTANT, Instr, constant

_ADD, _SUB, _SUBREV = by_width("add"), by_width("sub"), by_width("subrev")
_PRODUCTS = {  # of their first two sources
    op
    for op in OPCODES.values()
    if op.float_sources and any(name in op.name for name in ("mul", "mad", "fma"))
}


def in_constant(term: Term) -> Term:
    """The term with a constant's modifiers applied to its bits, unless that would cost a literal."""
    value = term.value
    if value.kind != CONSTANT or not (term.neg or term.abs):
        return term
    sign = 1 << 8 * value.size - 1
    applied = constant((value.bits & ~sign if term.abs else value.bits) ^ sign * term.neg, value.size)
    return Term(applied) if is_inline(applied) or not is_inline(value) else term


def plain_factors(a: Term, b: Term) -> list[Term]:
    """Factors of the same product, with a neg only if neither is a constant that can take it."""
    if a.neg or b.neg:
        if b.value.kind == CONSTANT:
            a, b = a.negated(a.neg), b.negated(a.neg)
        else:
            a, b = a.negated(b.neg), b.negated(b.neg)
    return [in_constant(a), in_constant(b)]


def _simplify(graph: Graph, instr: Instr) -> None:
    op, size = instr.op, instr.defs[0].size
    sources = [in_constant(term) for term in terms(instr)]
    if op in _PRODUCTS:
        sources[:2] = plain_factors(*sources[:2])
    elif op is _ADD.get(size):
        a, b = sources
        if b.neg:
            op, sources = _SUB[size], [a, b.negated()]
        elif a.neg:
            op, sources = _SUBREV[size], [a.negated(), b]
    elif op.result == "mask" and op.swapped:
        flipped = [in_constant(term.negated()) for term in sources]
        if not any(term.neg for term in flipped):  # -a < k is a > -k
            op, sources = op.swapped, flipped
    graph.rewrite(instr, op, sources)


def simplify(graph: Graph) -> None:
    for instr in graph.instrs:
        if (instr.neg or instr.abs) and instr.op.float_sources and instr not in graph.dead:
            _simplify(graph, instr)
