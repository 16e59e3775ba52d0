"""The statistics of final code, in RADV's units. docs/compiler/statistics.md defines them."""

from math import prod

from fossil_compiler.backend.latency import is_slow, latency
from fossil_compiler.mir.model import SGPR, VCC, Instr, Program


def _round_up(number: int, granule: int) -> int:
    return -(-number // granule) * granule


def _uses_vcc(program: Program) -> bool:
    return any(
        value.kind == SGPR and value.reg & ~1 == VCC
        for block in program.blocks
        for instr in block.instrs
        for value in instr.defs
    )


def _allocated_sgprs(program: Program) -> int:
    if program.target.sgpr_file is None:
        return 128  # every wave has the whole set
    return _round_up(max(program.launch.sgprs + 2 * _uses_vcc(program), 1), 16)


def _lds_per_wave(program: Program) -> int:
    launch = program.launch
    granule = program.target.lds_granule
    if launch.stage == "fs":
        parameters = {varying.slot // 4 for varying in launch.varyings if varying.slot is not None}
        return _round_up(48 * len(parameters), granule)
    return _round_up(launch.lds_bytes, granule) // -(-prod(launch.workgroup_size) // launch.wave_size)


def _max_waves(program: Program, sgprs: int, vgprs: int) -> int:
    target = program.target
    waves = min(target.max_waves, program.vgpr_file // vgprs)
    if lds := _lds_per_wave(program):
        waves = min(waves, -(-target.lds_per_simd // lds))
    if target.sgpr_file:
        waves = min(waves, target.sgpr_file // sgprs)
    return waves * program.wave.size // min(target.wave_sizes)  # RADV counts in the smallest waves


def _clause_key(instr: Instr) -> object:
    """Adjacent accesses with equal keys share a clause."""
    op = instr.op
    if not instr.srcs or (op.smem and instr.srcs[0].size == 8):
        return op.format
    return op.format, bool(instr.defs), instr.srcs[0].id, instr.srcs[0].reg


def _count(program: Program) -> dict[str, int]:
    counts = dict.fromkeys(("Instrs", "Cycles", "VMEM", "SMEM", "VClause", "SClause", "Branches"), 0)
    for block in program.blocks:
        slow = 0
        run, keys = "", set[object]()
        for instr in block.instrs:
            op = instr.op
            unit = "VMEM" if op.vmem else "SMEM" if op.smem else ""
            if unit:
                if unit != run:
                    keys.clear()
                key = _clause_key(instr)
                counts[unit] += 1
                counts[unit[0] + "Clause"] += key not in keys
                keys.add(key)
            elif op.valu:
                slow += is_slow(op, program.target)
            elif op.branch:
                counts["Branches"] += 1
            run = unit
        counts["Instrs"] += len(block.instrs)
        counts["Cycles"] += (4 * len(block.instrs) + 12 * slow) * 4**block.loop_depth
    return counts


def statistics(program: Program, code: bytes) -> dict[str, int]:
    launch, earlier, counted = program.launch, program.counts, _count(program)
    sgprs = _allocated_sgprs(program)
    vgprs = _round_up(max(launch.vgprs, 1), program.vgpr_granule)
    return {
        "SGPRs": sgprs,
        "VGPRs": vgprs,
        "SpillSGPRs": earlier.get("SpillSGPRs", 0),
        "SpillVGPRs": earlier.get("SpillVGPRs", 0),
        "CodeSize": len(code),
        "LDS": _round_up(launch.lds_bytes, 512),
        "Scratch": _round_up(launch.scratch_bytes * launch.wave_size, program.target.scratch_granule),
        "MaxWaves": _max_waves(program, sgprs, vgprs),
        "Instrs": counted["Instrs"],
        "Cycles": counted["Cycles"],
        "Latency": latency(program),
        "VMEM": counted["VMEM"],
        "SMEM": counted["SMEM"],
        "VClause": counted["VClause"],
        "SClause": counted["SClause"],
        "Copies": earlier.get("Copies", 0),
        "Branches": counted["Branches"],
        "PreSGPRs": earlier["PreSGPRs"],
        "PreVGPRs": earlier["PreVGPRs"],
    }
