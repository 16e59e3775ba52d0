"""Register allocation: bundle, place, and spill until everything fits."""

from fossil_compiler.abi.arguments import place_arguments
from fossil_compiler.backend.regalloc.bundles import Bundle, Bundles
from fossil_compiler.backend.regalloc.coalesce import bind, coalesce
from fossil_compiler.backend.regalloc.intervals import WRITE, Intervals, build_intervals
from fossil_compiler.backend.regalloc.isolate import isolate_vcc
from fossil_compiler.backend.regalloc.placement import ORDERS, Placement, length_of
from fossil_compiler.backend.regalloc.spill import Spiller
from fossil_compiler.mir.halves import accumulating_form
from fossil_compiler.mir.liveness import live_out
from fossil_compiler.mir.model import SGPR, VGPR, Program
from fossil_spirv.errors import Unsupported


def allocate_registers(program: Program) -> None:
    isolate_vcc(program)
    options = program.options
    spiller = Spiller(program)
    margins = [0, 0]  # by bank: how far below its limit the demand must be, for what fragmentation wastes
    coalescing = options.coalesce
    while True:
        live = live_out(program)
        intervals = build_intervals(program, live)
        bundles = bind(program, intervals, place_arguments(program))
        if coalescing:
            coalesce(program, intervals, bundles)
        set_aside = spiller.lane_registers + program.reserved
        limits = options.max_vgprs - len(set_aside), options.max_sgprs
        distinct = [bundle for bundle in dict.fromkeys(bundles.of) if any(bundle.slots)]
        vgprs = _place_vgprs(program, [bundle for bundle in distinct if bundle.bank == VGPR], limits[VGPR])
        sgprs = _place_sgprs(
            program, [bundle for bundle in distinct if bundle.bank == SGPR], limits[SGPR], intervals, bundles
        )
        if vgprs and sgprs:
            break
        bank = VGPR if sgprs else SGPR
        while not spiller.spill(bank, limits[bank] - margins[bank], live):
            margins[bank] += 1 + margins[bank] // 2
            if margins[bank] > limits[bank]:
                if not coalescing:
                    raise Unsupported(f"an instruction needs more than {limits[bank]} {'VS'[bank]}GPRs")
                coalescing = False
                break
        margins[bank] += 1 + margins[bank] // 2
    _assign(program, intervals, bundles, vgprs, sgprs)
    for i, register in enumerate(set_aside):
        register.reg = vgprs.count + i
    program.launch.vgprs = vgprs.count + len(set_aside)
    program.launch.sgprs = sgprs.count


def _with_fixed(bundles: list[Bundle], limit: int, arguments: int) -> Placement:
    placement = Placement(limit, arguments)
    for bundle in bundles:
        if bundle.fixed >= 0:
            placement.put(bundle, bundle.fixed)
    return placement


def _place_vgprs(program: Program, bundles: list[Bundle], limit: int) -> Placement | None:
    """Tries further orders only while the result is a granule above the demand."""
    granule = program.vgpr_granule
    ideal = -(-max(program.counts["PeakVGPRs"], program.launch.vgprs) // granule) * granule
    # Two halves share a register only where that could gain a wave.
    roomy = min(ideal, program.vgpr_file // program.target.max_waves // granule * granule)
    best = None
    for order in ORDERS:
        placement = _with_fixed(bundles, limit, program.launch.vgprs)
        open_bundles = sorted((bundle for bundle in bundles if bundle.fixed < 0), key=order)
        if placement.count <= limit and all(placement.place(bundle, roomy) for bundle in open_bundles):
            best = placement
            limit = (placement.count - 1) // granule * granule
            if limit < ideal:
                break
    return best


def _place_sgprs(
    program: Program, bundles: list[Bundle], limit: int, intervals: Intervals, by_value: Bundles
) -> Placement | None:
    # A lane mask in VCC allows the short encodings. Short lives go first, so that the most get it.
    masks: dict[Bundle, None] = {}
    for instr in intervals.instrs:
        op = instr.op
        if op.valu and (op.mask_source or op.carry or op.result == "mask"):
            mask = instr.srcs[-1] if op.mask_source else instr.defs[-1]
            if mask.id >= 0:
                masks[by_value.of[mask.id]] = None
    for order in ORDERS[:2]:
        placement = _with_fixed(bundles, limit, program.launch.sgprs)
        for bundle in sorted(masks, key=length_of):
            if bundle.fixed < 0 and 4 * len(bundle.slots) == program.wave.mask_size:
                placement.try_vcc(bundle)
        open_bundles = sorted((bundle for bundle in bundles if bundle not in placement.where), key=order)
        if placement.count <= limit and all(placement.place(bundle, 0) for bundle in open_bundles):
            return placement
    return None


def _assign(
    program: Program, intervals: Intervals, bundles: Bundles, vgprs: Placement, sgprs: Placement
) -> None:
    for placement in (vgprs, sgprs):
        for bundle, first in placement.where.items():
            for value in bundle.members:
                value.reg, value.half = divmod(first + bundles.position[value.id], 2)
    for position, instr in enumerate(intervals.instrs):
        for value in instr.defs:
            if value.size == 2 and value.kind == VGPR and value.id not in intervals.clobbering:
                instr.keep_half |= vgprs.is_taken(2 * value.reg + 1 - value.half, 4 * position + WRITE)
        srcs = instr.srcs
        if instr.op.valu and len(srcs) == 3 and srcs[2].reg == instr.defs[0].reg and not instr.defs[0].half:
            instr.op = accumulating_form(instr, program.target, program.options) or instr.op
