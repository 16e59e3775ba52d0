"""An add of a product becomes a mad or an fma: f32, f16 and legacy.

A mad rounds its product and always flushes denormals, so where they are flushed anyway it equals
the two instructions, precise or not. An fma rounds once, so it needs leave to contract.
"""

from collections import Counter
from typing import NamedTuple

from fossil_compiler.backend.combine.graph import Graph, Term, by_width, terms
from fossil_compiler.backend.combine.modifiers import LEGACY_MULTIPLY, MULTIPLIES
from fossil_compiler.backend.combine.signs import in_constant, plain_factors
from fossil_compiler.isa.constants import is_inline
from fossil_compiler.isa.opcodes import OPCODES, Opcode
from fossil_compiler.mir.model import CONSTANT, SGPR, VGPR, Instr, Value

_MAD, _FMA = by_width("mad"), by_width("fma")
_LEGACY_MAD, _LEGACY_FMA = OPCODES["v_mad_legacy_f32"], OPCODES["v_fma_legacy_f32"]
_ADDS = set(by_width("add").values())
_LITERAL_FORMS = {(op.general, op.literal): op for op in OPCODES.values() if op.literal is not None}


class _Fusion(NamedTuple):
    add: Instr
    product: Instr
    op: Opcode
    sources: list[Term]


def _is_enabled(graph: Graph, size: int) -> bool:
    return graph.program.options.mad16 if size == 2 else graph.program.options.mad32


def _opcode(graph: Graph, add: Instr, product: Instr, negated: bool) -> Opcode | None:
    target, size = graph.target, add.defs[0].size
    contracts = not (add.precise or product.precise)
    if product.op is LEGACY_MULTIPLY:
        # Negating a factor does not negate a legacy zero.
        if (
            not graph.program.options.legacy_mul
            or not graph.flushes(4)
            or (negated and graph.keeps_specials(4))
        ):
            return None
        return _LEGACY_MAD if _LEGACY_MAD.exists(target) else _LEGACY_FMA if contracts else None
    if not _is_enabled(graph, size):
        return None
    clamps_product = size == 2 and graph.program.fp16_overflow_clamp
    if graph.flushes(size) and _MAD[size].exists(target) and (contracts or not clamps_product):
        return _MAD[size]
    is_slow = size == 4 and target.level == 80
    return _FMA[size] if contracts and not is_slow else None


def _literal_form(
    graph: Graph, instr: Instr, op: Opcode, sources: list[Term]
) -> tuple[Opcode, list[Value]] | None:
    """a * b + K or a * K + c. These have no modifiers, and their second register is a VGPR."""
    values = [term.value for term in sources]
    literals = [
        index for index, value in enumerate(values) if value.kind == CONSTANT and not is_inline(value)
    ]
    if len(literals) != 1 or instr.clamp or instr.omod or any(term.neg or term.abs for term in sources):
        return None
    position = max(literals[0], 1)
    if literals[0] == 0 or (position == 2 and values[1].kind != VGPR):
        values[:2] = values[1], values[0]
    form = _LITERAL_FORMS.get((op, position))
    if form is None or not form.exists(graph.target) or values[3 - position].kind != VGPR:
        return None
    return None if values[0].kind == SGPR and graph.target.constant_bus == 1 else (form, values)


def _fusion(graph: Graph, add: Instr, side: int) -> _Fusion | None:
    product = graph.producers.get(add.srcs[side])
    if product is None or product.op not in MULTIPLIES or product.clamp or product.omod:
        return None
    summands = terms(add)
    outer = summands[side]
    op = _opcode(graph, add, product, outer.neg)
    if op is None:
        return None
    a, b = terms(product)
    sources = plain_factors(a.under(outer), b.under(Term(outer.value, abs=outer.abs)))
    sources.append(in_constant(summands[1 - side]))
    moves = graph.moves_needed(op, [term.value for term in sources])
    if (
        moves
        and moves > graph.moves_for(product) + graph.moves_for(add)
        and not _literal_form(graph, add, op, sources)
    ):
        return None
    return _Fusion(add, product, op, sources)


def fuse(graph: Graph) -> None:
    """A product is fused only if that removes it, so every reader must be an add that chooses it."""
    choices = [[each for side in (0, 1) if (each := _fusion(graph, add, side))] for add in graph.each(_ADDS)]
    offered = Counter(fusion.product for options in choices for fusion in options)
    chosen = []
    for options in choices:
        removable = [each for each in options if offered[each.product] == graph.uses[each.product.defs[0].id]]
        if removable:
            chosen.append(min(removable, key=lambda fusion: offered[fusion.product]))
    taken = Counter(fusion.product for fusion in chosen)
    for add, product, op, sources in chosen:
        if taken[product] == offered[product]:
            add.precise |= product.precise
            graph.rewrite(add, op, sources)


def choose_literal_forms(graph: Graph) -> None:
    for instr in graph.each({*_MAD.values(), *_FMA.values()}):
        if _is_enabled(graph, instr.defs[0].size) and any(source.kind == CONSTANT for source in instr.srcs):
            instr.op, instr.srcs = _literal_form(graph, instr, instr.op, terms(instr)) or (
                instr.op,
                instr.srcs,
            )
