"""Two like f16 operations become one v_pk instruction, where sources and results are packed already."""

from fossil_compiler.backend.combine.graph import CONCAT, EXTRACT, Graph, Term, terms
from fossil_compiler.isa.constants import is_inline
from fossil_compiler.isa.opcodes import OPCODES
from fossil_compiler.mir.model import CONSTANT, VGPR, Instr, Value

_PACKED = {
    OPCODES[f"v_{name}_f16"]: OPCODES[f"v_pk_{name}_f16"] for name in ("add", "mul", "fma", "min", "max")
}
_DEEPEST = 64


class _Pairing:
    """The pairs under one p_concat. Nothing changes until all of them are known to work."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.steps: list[tuple[Instr, list[Term]]] = []  # the later of each pair, and its packed sources
        self.places = {
            instr: (block.index, position)
            for block in graph.program.blocks
            for position, instr in enumerate(block.instrs)
        }

    def word_of(self, low: Value, high: Value) -> Value | None:
        one, other = self.graph.producers.get(low), self.graph.producers.get(high)
        if one is None or other is None or one.op is not EXTRACT or other.op is not EXTRACT:
            return None
        word = one.srcs[0]
        offsets = [(part.fields or {}).get("offset", 0) for part in (one, other)]
        return word if word is other.srcs[0] and word.size == 4 and offsets == [0, 2] else None

    def operand(self, low: Term, high: Term, depth: int) -> Term | None:
        """One source for both halves. A 2-byte one is broadcast."""
        if low.abs or high.abs or low.neg != high.neg:
            return None
        if low.value.kind == CONSTANT:
            same = high.value.kind == CONSTANT and low.value.bits == high.value.bits
            return low if same and (is_inline(low.value) or self.graph.target.level >= 100) else None
        if low.value is high.value:
            return low
        word = self.word_of(low.value, high.value) or self.pair(low.value, high.value, depth + 1)
        return Term(word, low.neg) if word else None

    def pair(self, low: Value, high: Value, depth: int = 0) -> Value | None:
        graph = self.graph
        one, other = graph.sole_producer(low), graph.sole_producer(high)
        if (
            one is None
            or other is None
            or one.op is not other.op
            or one.op not in _PACKED
            or depth > _DEEPEST
        ):
            return None
        if one.omod or other.omod or one.clamp != other.clamp or self.places[one][0] != self.places[other][0]:
            return None
        sources = []
        for halves in zip(terms(one), terms(other), strict=True):
            source = self.operand(*halves, depth)
            if source is None:
                return None
            sources.append(source)
        later = max(one, other, key=self.places.__getitem__)
        self.steps.append((later, sources))
        return later.defs[0]

    def apply(self, concat: Instr) -> None:
        graph = self.graph
        for later, sources in self.steps:
            later.defs[0].size = 4
            graph.rewrite(later, _PACKED[later.op], sources)
        last = self.steps[-1][0]
        graph.rewrite(concat, CONCAT, [Term(last.defs[0])])
        graph.absorb(last, concat)


def pair_halves(graph: Graph) -> None:
    pairing = None
    for concat in graph.each((CONCAT,)) if graph.target.level >= 90 else ():
        if concat.defs[0].kind == VGPR and [source.size for source in concat.srcs] == [2, 2]:
            pairing = pairing or _Pairing(graph)
            pairing.steps.clear()
            if pairing.pair(concat.srcs[0], concat.srcs[1]):
                pairing.apply(concat)
