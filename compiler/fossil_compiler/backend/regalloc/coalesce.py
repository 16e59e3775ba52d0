"""Builds bundles: first what the encodings demand, then what saves a move or a longer encoding."""

from fossil_compiler.backend.groups import image_addresses, source_groups
from fossil_compiler.backend.regalloc.bundles import Bundles, Link
from fossil_compiler.backend.regalloc.intervals import WRITE, Interval, Intervals, add_range
from fossil_compiler.errors import InternalError
from fossil_compiler.isa.opcodes import OPCODES, Format
from fossil_compiler.mir.halves import accumulating_form
from fossil_compiler.mir.model import SGPR, VCC, VGPR, Instr, Program

_COPY, _CONCAT, _EXTRACT = OPCODES["p_copy"], OPCODES["p_concat"], OPCODES["p_extract"]


def bind(program: Program, intervals: Intervals, arguments: dict[int, int]) -> Bundles:
    """The bundles that any valid allocation has."""
    bundles = Bundles(program, intervals)
    held = True
    for bank in (VGPR, SGPR):
        values = [value for value in intervals.instrs[0].defs if value.kind == bank]
        if values:
            bundle = bundles.of[values[0].id]
            bundle.fixed = 0
            bundle.slots[:0] = [{}] * arguments[values[0].id]
            bundle.slots += [{}] * (1 + max(arguments[value.id] for value in values) - len(bundle.slots))
            bundles.position[values[0].id] = 2 * arguments[values[0].id]
        for value in values[1:]:
            held &= bundles.join(values[0], 2 * (arguments[value.id] - arguments[values[0].id]), value)
    in_vcc = [value for value in program.temps if value.reg == VCC]
    for value in in_vcc[1:]:
        bundles.of[value.id].fixed = -1
        held &= bundles.join(in_vcc[0], 0, value)

    for instr in intervals.instrs:
        op = instr.op
        if op.smem:
            bundle = bundles.of[instr.defs[0].id]
            bundle.alignment = min(sum(value.size for value in instr.defs) >> 2, 4)
            held &= bundles.chain(instr.defs)
        elif op.vmem or op.ds:
            held &= bundles.chain(instr.defs)
            groups = source_groups(instr, program.target)
            for group in groups:
                held &= bundles.chain([instr.srcs[i] for i in group])
            if instr.returns_in_data:
                held &= bundles.join(instr.srcs[groups[-1][0]], 0, instr.defs[0])
        elif op.vintrp and op.tied is not None:
            held &= bundles.join(instr.srcs[op.tied], 0, instr.defs[0])
    if not held:
        raise InternalError("an instruction's register constraints contradict each other")
    return bundles


def _links(instr: Instr, position: int, intervals: Intervals) -> list[Link]:
    if instr.op is _EXTRACT:
        return (
            [(instr.srcs[0], instr.fields.offset >> 1, instr.defs[0], None)] if instr.srcs[0].id >= 0 else []
        )
    links: list[Link] = []
    if instr.op is _CONCAT:
        distance = 0
        for part in instr.srcs:
            if part.id >= 0:
                links.append((instr.defs[0], distance, part, None))
            distance += part.size >> 1
        return links
    during: Interval | None = None
    if instr.fields.edge:  # a phi has other values elsewhere
        during = {}
        add_range(during, 4 * position + WRITE, intervals.block_end[position])
    overwritten = {value.id for value in instr.defs}
    for result, source in zip(instr.defs, instr.srcs, strict=True):
        if result.id >= 0 and source.id >= 0:
            links.append((result, 0, source, {} if source.id in overwritten else during))
    return links


def coalesce(program: Program, intervals: Intervals, bundles: Bundles) -> None:
    copies, others = [], []
    depth = [block.loop_depth for block in program.blocks for _ in block.instrs + block.exits]
    for position, instr in enumerate(intervals.instrs):
        if instr.op is _COPY or instr.op is _CONCAT or instr.op is _EXTRACT:
            copies.append(position)
        elif len(instr.srcs) > 2:
            others.append(instr)
    for position in sorted(copies, key=lambda position: -depth[position]):
        links = _links(intervals.instrs[position], position, intervals)
        for whole, distance, part, _ in links:
            bundles.join(whole, distance, part, links)
    for instr in others:
        if instr.op.valu:
            if accumulating_form(instr, program.target, program.options):
                bundles.join(instr.srcs[2], 0, instr.defs[0])
        elif instr.op.format is Format.MIMG:  # scattered addresses take a longer encoding
            bundles.chain([instr.srcs[i] for i in image_addresses(instr)])
