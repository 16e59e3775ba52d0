"""Two minima or maxima become min3, max3 or med3."""

import struct

from fossil_compiler.backend.combine.graph import Graph, Term, by_width, terms
from fossil_compiler.isa.opcodes import Opcode
from fossil_compiler.mir.model import CONSTANT, Instr

_MIN, _MED3 = by_width("min"), by_width("med3")
_OF_THREE = {by_width(name)[size]: by_width(name + "3")[size] for name in ("min", "max") for size in (2, 4)}


def number(term: Term) -> float | None:
    """A constant term's value."""
    value = term.value
    if value.kind != CONSTANT or term.neg or term.abs:
        return None
    return float(
        struct.unpack("<e" if value.size == 2 else "<f", value.bits.to_bytes(value.size, "little"))[0]
    )


def _is_range(graph: Graph, inner: list[Term], upper: Term) -> bool:
    """Whether min(max(x, low), high) is their median. The other nesting gives high for NaN, med3 low."""
    high = number(upper)
    low = next((bound for bound in map(number, inner) if bound is not None), None)
    if low is None or high is None or not low <= high:
        return False
    return not (graph.keeps_specials(upper.value.size) and 0 in (low, high))


def _merged(graph: Graph, outer: Instr, nested: Term, other: Term) -> tuple[Opcode, list[Term]] | None:
    inner = graph.sole_producer(nested.value)
    if inner is None or inner.op not in _OF_THREE or inner.clamp or inner.omod or nested.abs:
        return None
    size = outer.defs[0].size
    sources = [term.negated(nested.neg) for term in terms(inner)]
    if (inner.op is outer.op) != nested.neg:  # -max(a, b) is min(-a, -b)
        op = _OF_THREE[outer.op]
    elif outer.op is _MIN[size] and _is_range(graph, sources, other):
        op = _MED3[size]
    else:
        return None
    sources.append(other)
    moves = graph.moves_needed(op, [term.value for term in sources])
    if not op.exists(graph.target) or moves > graph.moves_for(inner) + graph.moves_for(outer):
        return None
    return op, sources


def merge(graph: Graph) -> None:
    for instr in graph.each(_OF_THREE):
        first, second = terms(instr)
        if merged := _merged(graph, instr, first, second) or _merged(graph, instr, second, first):
            graph.rewrite(instr, *merged)
