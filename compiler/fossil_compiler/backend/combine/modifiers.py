"""neg and abs on sources, omod and clamp on results."""

from fossil_compiler.backend.combine.graph import Graph, Term, by_width, terms
from fossil_compiler.isa.opcodes import OPCODES
from fossil_compiler.mir.model import CONSTANT, Instr, Value

_NEG, _ABS, _SAT = OPCODES["p_fneg"], OPCODES["p_fabs"], OPCODES["p_fsat"]
_SELECT, _NARROW_RTZ = OPCODES["v_cndmask_b32"], OPCODES["p_cvt_f16_f32_rtz"]
LEGACY_MULTIPLY = OPCODES["v_mul_legacy_f32"]
MULTIPLIES = {*by_width("mul").values(), LEGACY_MULTIPLY}
_OMODS = {2: {0x4000: 1, 0x4400: 2, 0x3800: 3}, 4: {0x40000000: 1, 0x40800000: 2, 0x3F000000: 3}}
_TAKES_CLAMP = {
    op
    for op in OPCODES.values()
    if op.valu
    and op.result in ("f16", "f32")
    and op not in (_NEG, _ABS, _SAT, _NARROW_RTZ)
    and not op.short_only
}


def _peeled(graph: Graph, term: Term) -> Term:
    while (producer := graph.producers.get(term.value)) and producer.op in (_NEG, _ABS):
        term = Term(producer.srcs[0], producer.op is _NEG, producer.op is _ABS).under(term)
    return term


def _modifiable_sources(graph: Graph, instr: Instr) -> int:
    if instr.op is _SELECT:  # its modifiers act on bit 31
        return 3 * (instr.defs[0].size == 4 and not graph.moves_needed(_SELECT, instr.srcs))
    return 0 if instr.op is _NEG or instr.op is _ABS else instr.op.float_sources


def fold_into_sources(graph: Graph) -> None:
    signed = {instr.defs[0] for instr in graph.each((_NEG, _ABS))}
    for instr in graph.instrs if signed else ():
        if signed.isdisjoint(instr.srcs) or instr in graph.dead:
            continue
        if modifiable := _modifiable_sources(graph, instr):
            sources = enumerate(terms(instr))
            graph.rewrite(
                instr,
                instr.op,
                [_peeled(graph, term) if modifiable >> i & 1 else term for i, term in sources],
            )


def _open_producer(graph: Graph, user: Instr, value: Value) -> Instr | None:
    """The producer of `value`, if it could apply an output modifier in `user`'s stead."""
    producer = graph.sole_producer(value)
    return None if user.neg or user.abs or producer is None or producer.op not in _TAKES_CLAMP else producer


def _fold_clamp(graph: Graph, saturate: Instr) -> None:
    producer = _open_producer(graph, saturate, saturate.srcs[0])
    if producer is not None:
        producer.clamp = True
        graph.absorb(producer, saturate)


def _fold_omod(graph: Graph, multiply: Instr) -> None:
    factor, value = multiply.srcs if multiply.srcs[0].kind == CONSTANT else reversed(multiply.srcs)
    size = factor.size
    omod = _OMODS[size].get(factor.bits)
    if omod is None or not graph.flushes(size):  # with denormals kept, the hardware ignores omod
        return
    # omod turns -0 into +0, as the legacy product does anyway.
    if not (
        graph.program.options.legacy_mul if multiply.op is LEGACY_MULTIPLY else not graph.keeps_specials(size)
    ):
        return
    producer = _open_producer(graph, multiply, value)
    if producer is not None and not producer.clamp and not producer.omod:
        producer.omod = omod
        graph.absorb(producer, multiply)


def fold_into_results(graph: Graph) -> None:
    for instr in graph.each({_SAT, *MULTIPLIES}):
        if instr.op is _SAT:
            _fold_clamp(graph, instr)
        elif instr.srcs[0].kind == CONSTANT or instr.srcs[1].kind == CONSTANT:
            _fold_omod(graph, instr)


def _negate_product(graph: Graph, negation: Instr) -> None:
    product = graph.sole_producer(negation.srcs[0])
    if product is None or product.op not in MULTIPLIES or product.clamp:
        return
    if product.op is LEGACY_MULTIPLY and (graph.keeps_specials(4) or not graph.program.options.legacy_mul):
        return  # -(0 * b) is -0, but the legacy (-0) * b is +0
    product.neg ^= 1
    graph.absorb(product, negation)


def fold_leftovers(graph: Graph) -> None:
    """The negations that no reader took, and the clamps whose producer has changed since."""
    for instr in graph.each((_NEG, _SAT)):
        if instr.op is _NEG:
            _negate_product(graph, instr)
        else:
            _fold_clamp(graph, instr)
