"""An add of a product becomes a mad or an fma: f32, f16 and legacy.

A mad rounds its product and always flushes denormals, so where they are flushed anyway it equals
the two instructions, precise or not. An fma rounds once, so it needs leave to contract.
"""

from collections import Counter

from fossil_compiler.backend.combine.graph import Graph, Term, by_width, term, terms
from fossil_compiler.backend.combine.modifiers import LEGACY_MULTIPLY, MULTIPLIES
from fossil_compiler.backend.combine.signs import in_constant, plain_factors
from fossil_compiler.isa.opcodes import OPCODES, Opcode
from fossil_compiler.mir.constants import is_inline
from fossil_compiler.mir.model import CONSTANT, SGPR, VGPR, Instr, Value

_MAD, _FMA = by_width("mad"), by_width("fma")
_LEGACY_MAD, _LEGACY_FMA = OPCODES["v_mad_legacy_f32"], OPCODES["v_fma_legacy_f32"]
_MADS = {*_MAD.values(), *_FMA.values()}
_ADDS = set(by_width("add").values())
_LITERAL_FORMS = {(op.general, op.literal): op for op in OPCODES.values() if op.literal is not None}

_Fusion = tuple[Instr, Instr, Opcode, list[Term]]  # an add, its product, and what the add becomes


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
    is_slow = size == 4 and target.slow_fma
    return _FMA[size] if contracts and not is_slow else None


def _literal_form(
    graph: Graph, instr: Instr, op: Opcode, sources: list[Term]
) -> tuple[Opcode, list[Value]] | None:
    """a * b + K or a * K + c. These have no modifiers, and their second register is a VGPR."""
    values = [source.value for source in sources]
    literals = [
        index for index, value in enumerate(values) if value.kind == CONSTANT and not is_inline(value)
    ]
    if len(literals) != 1 or instr.clamp or instr.omod or any(source.neg or source.abs for source in sources):
        return None
    position = max(literals[0], 1)
    if literals[0] == 0 or (position == 2 and values[1].kind != VGPR):
        values[:2] = values[1], values[0]
    form = _LITERAL_FORMS.get((op, position))
    if form is None or not form.exists(graph.target) or values[3 - position].kind != VGPR:
        return None
    return None if values[0].kind == SGPR and graph.target.constant_bus == 1 else (form, values)


def _fusion(graph: Graph, add: Instr, side: int, product: Instr) -> _Fusion | None:
    op = _opcode(graph, add, product, bool(add.neg >> side & 1))
    if op is None:
        return None
    if add.neg or add.abs or product.neg or product.abs:
        outer, (a, b) = term(add, side), terms(product)
        sources = plain_factors(a.under(outer), b.under(Term(outer.value, abs=outer.abs)))
        sources.append(in_constant(term(add, 1 - side)))
        values = [source.value for source in sources]
    else:
        values = [*product.srcs, add.srcs[1 - side]]
        sources = list(map(Term, values))
    moves = graph.moves_needed(op, values)
    fits = not moves or _literal_form(graph, add, op, sources)
    if fits or moves <= graph.moves_for(product) + graph.moves_for(add):
        return add, product, op, sources
    return None


def fuse(graph: Graph) -> None:
    """A product is fused only if that removes it, so every reader must be an add that chooses it."""
    products = {
        product.defs[0]: product
        for product in graph.each(MULTIPLIES)
        if not product.clamp and not product.omod and product.defs[0] in graph.producers
    }
    adds = list(graph.each(_ADDS))
    summed = Counter([source for add in adds for source in add.srcs if source in products])
    removable = {value: products[value] for value, count in summed.items() if count == graph.uses[value.id]}
    chosen: list[_Fusion] = []
    for add in adds:
        first, second = add.srcs
        for side in (1, 0) if summed.get(second, 0) < summed.get(first, 0) else (0, 1):  # fewer readers first
            product = removable.get(add.srcs[side])
            if product and (fusion := _fusion(graph, add, side, product)):
                chosen.append(fusion)
                break
    taken = Counter([product for _, product, _, _ in chosen])
    for add, product, op, sources in chosen:
        if taken[product] == summed[product.defs[0]]:
            add.precise |= product.precise
            graph.rewrite(add, op, sources)


def choose_literal_forms(graph: Graph) -> None:
    for instr in graph.each(_MADS):
        a, b, c = instr.srcs
        if CONSTANT in (a.kind, b.kind, c.kind) and _is_enabled(graph, instr.defs[0].size):
            instr.op, instr.srcs = _literal_form(graph, instr, instr.op, terms(instr)) or (
                instr.op,
                instr.srcs,
            )
