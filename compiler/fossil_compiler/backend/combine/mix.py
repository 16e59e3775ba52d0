"""f32 multiplies, adds and mads swallow the conversions from and to f16 around them."""

from collections import Counter

from fossil_compiler.backend.combine.graph import CONCAT, INTERPOLATE, Graph, Term, terms
from fossil_compiler.isa.opcodes import OPCODES, Opcode
from fossil_compiler.mir.constants import is_inline
from fossil_compiler.mir.model import CONSTANT, VGPR, Dpp, Fields, Instr, constant

_ADD, _MUL, _MAD, _FMA = (OPCODES[f"v_{name}_f32"] for name in ("add", "mul", "mad", "fma"))
_MIX, _MIX_LOW = OPCODES["v_fma_mix_f32"], OPCODES["v_fma_mixlo_f16"]
_WIDEN, _NARROW = OPCODES["v_cvt_f32_f16"], OPCODES["v_cvt_f16_f32"]
_NARROW_RTNE, _NARROW_RTZ = OPCODES["p_cvt_f16_f32_rtne"], OPCODES["p_cvt_f16_f32_rtz"]
_MIX_LOW_RTZ, _PACK_RTZ = OPCODES["p_fma_mixlo_f16_rtz"], OPCODES["v_cvt_pkrtz_f16_f32"]
_ROUND_AS_THE_SHADER = {
    op
    for op in OPCODES.values()
    if op.result in ("f16", "f16x2", "f64") and not op.exact and not op.name.endswith("_rtz")
}
_THIRD_VERTEX = Fields(dpp=Dpp("quad_perm", (2, 2, 2, 2)))  # the lane that holds its parameter
_ONE = Term(constant(0x3F800000))
_NEGATIVE_ZERO = Term(constant(0), neg=1)  # adding +0 would turn a product of -0 into +0


def _can_mix(graph: Graph, instr: Instr) -> bool:
    if instr.omod:
        return False
    if not graph.target.fused_mix:
        return instr.op in (_ADD, _MUL, _MAD, _MIX)
    return instr.op in (_ADD, _MUL, _FMA, _MIX) or (instr.op is _MAD and not instr.precise)


def _as_f16_literal(term: Term) -> Term:
    """A mix takes no f32 literal, so one that is also a normal f16 is given as that."""
    bits = term.value.bits
    exponent = (bits >> 23 & 0xFF) - 127 + 15
    if term.value.kind != CONSTANT or term.value.size == 2 or is_inline(term.value):
        return term
    if bits & 0x1FFF or not 0 < exponent < 31:
        return term
    return Term(constant(bits >> 31 << 15 | exponent << 10 | bits >> 13 & 0x3FF, 2)).under(term)


def _mix_sources(graph: Graph, instr: Instr, sources: list[Term]) -> list[Term] | None:
    """`sources` as those of a * b + c, or None if a mix would need more moves than `instr` does."""
    if graph.target.vop3_literal:
        sources = [_as_f16_literal(term) for term in sources]
    if instr.op is _MUL:
        sources = [*sources, _NEGATIVE_ZERO]
    elif instr.op is _ADD:
        sources = [_ONE, *sources]
    # A mad's literal counts as free, since it may yet become an ak or mk form.
    allowed = graph.moves_needed(instr.op, instr.srcs, short=not (instr.op.mix or instr.clamp))
    return sources if graph.moves_needed(_MIX, [term.value for term in sources]) <= allowed else None


def _absorb_widenings(graph: Graph) -> None:
    """A widening is absorbed only if that removes it, so all of its readers must be able to."""
    halves = {
        instr.defs[0]: terms(instr)[0]
        for instr in graph.each((_WIDEN,))
        if not instr.clamp and not instr.omod and instr.defs[0] in graph.producers
    }

    def narrowed(instr: Instr) -> list[Term] | None:
        sources = [halves[term.value].under(term) if term.value in halves else term for term in terms(instr)]
        return _mix_sources(graph, instr, sources)

    def readers() -> list[Instr]:
        return [
            instr
            for instr in graph.each((_ADD, _MUL, _MAD, _FMA))
            if not halves.keys().isdisjoint(instr.srcs) and _can_mix(graph, instr) and narrowed(instr)
        ]

    if halves:
        able = Counter(source for instr in readers() for source in instr.srcs)
        halves = {wide: half for wide, half in halves.items() if able[wide] == graph.uses[wide.id]}
        for instr in readers():
            graph.rewrite(instr, _MIX, narrowed(instr) or [])


def _narrowing_opcode(graph: Graph, narrowing: Opcode) -> Opcode | None:
    """Without a pass that places them well, the switches to another rounding cost more than a mix saves."""
    own_rounding = graph.program.float16.rounding or "rtne"
    if narrowing is _NARROW or narrowing.name.endswith(own_rounding):
        return _MIX_LOW
    return _MIX_LOW_RTZ if narrowing is _NARROW_RTZ and graph.program.options.fp_mode else None


def _narrowed(graph: Graph, narrowing: Instr, source: Term) -> tuple[Instr, list[Term]] | None:
    """The arithmetic that makes a source of a narrowing, and the sources of a mix that does both."""
    # Sources differ on whether the hardware rounds to f32 on the way, so precise results stay apart.
    if narrowing.precise or narrowing.omod or source.abs or graph.uses[source.value.id] != 1:
        return None
    if step := graph.interpolations.get(source.value):
        return (step, terms(step)) if not source.neg and all(x.kind == VGPR for x in step.srcs) else None
    wide = graph.producers.get(source.value)
    if wide is None or wide.precise or not _can_mix(graph, wide):
        return None
    sources = terms(wide)
    if source.neg:
        if wide.clamp or (wide.op is not _MUL and (graph.keeps_specials(2) or graph.keeps_specials(4))):
            return None
        kept = 1 if wide.op is not _ADD else None  # one factor of a product keeps its sign
        sources = [term.negated(index != kept) for index, term in enumerate(sources)]
    mixed = _mix_sources(graph, wide, sources)
    return (wide, mixed) if mixed else None


def _narrow_in_place(graph: Graph, wide: Instr, op: Opcode, sources: list[Term]) -> None:
    if wide.op is INTERPOLATE:
        wide.fields = _THIRD_VERTEX
    graph.rewrite(wide, op, sources)
    wide.defs[0].size = 2


def _absorb_narrowing(graph: Graph, narrowing: Instr) -> None:
    op = _narrowing_opcode(graph, narrowing.op)
    if op is None or (found := _narrowed(graph, narrowing, terms(narrowing)[0])) is None:
        return
    wide, sources = found
    narrowing.clamp |= wide.clamp  # rounding is monotonic and keeps 0 and 1, so the order is free
    if wide.op is INTERPOLATE:  # it must stay where the quads are whole
        _narrow_in_place(graph, wide, op, sources)
        wide.clamp = narrowing.clamp
        graph.absorb(wide, narrowing)
        graph.producers.pop(wide.defs[0], None)
    else:
        graph.rewrite(narrowing, op, sources)


def _absorb_packs(graph: Graph) -> None:
    """Both halves of a pack toward zero, as of a colour export, are written by the arithmetic itself."""
    op = _narrowing_opcode(graph, _NARROW_RTZ)
    packs = []
    for pack in graph.each((_PACK_RTZ,)) if op else ():
        halves = [found for source in terms(pack) if (found := _narrowed(graph, pack, source))]
        if len(halves) == 2 and not pack.clamp:
            packs.append((pack, halves))
    # Other f16 arithmetic needs a switch of the rounding, which takes the saving of one pack.
    if len(packs) == 1 and op is _MIX_LOW_RTZ and any(graph.each(_ROUND_AS_THE_SHADER)):
        return
    for pack, halves in packs:
        for wide, sources in halves:
            _narrow_in_place(graph, wide, op or _MIX_LOW, sources)
        graph.rewrite(pack, CONCAT, [Term(wide.defs[0]) for wide, _ in halves])


def _write_beside_constant(graph: Graph, concat: Instr) -> None:
    """mixlo and mixhi keep the other half, so a constant there is best moved in before them."""
    sources = terms(concat)
    for side in (0, 1) if [source.size for source in concat.srcs] == [2, 2] else ():
        fixed, mix = concat.srcs[side], graph.sole_producer(concat.srcs[1 - side])
        if fixed.kind == CONSTANT and fixed.bits and mix is not None and mix.op.mix:
            sources[side] = Term(graph.copy_before(mix, fixed))
            graph.rewrite(concat, CONCAT, sources)


def absorb_conversions(graph: Graph) -> None:
    if not _MIX.exists(graph.target) or not (
        graph.target.fused_mix or (graph.flushes(2) and graph.flushes(4))
    ):
        return
    _absorb_widenings(graph)
    for narrowing in graph.each((_NARROW, _NARROW_RTNE, _NARROW_RTZ)):
        _absorb_narrowing(graph, narrowing)
    _absorb_packs(graph)
    for concat in graph.each((CONCAT,)):
        _write_beside_constant(graph, concat)
