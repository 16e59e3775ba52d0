"""Checks that machine IR is well formed, up to the lowering of copies."""

from fossil_compiler.errors import InternalError
from fossil_compiler.mir.liveness import live_out
from fossil_compiler.mir.model import SGPR, VGPR, Block, Instr, Program
from fossil_compiler.mir.text import format_instr


def validate_program(program: Program) -> None:
    for index, block in enumerate(program.blocks):
        _check_edges(block, index)
        scc_set = False
        for instr in block.phis + block.instrs + block.exits:
            if problem := _problem(instr, block, program, scc_set):
                raise InternalError(f"block {index}: {problem}: {format_instr(instr)}")
            scc_set = scc_set or instr.op.writes_scc
    if not any(block.phis for block in program.blocks):
        _check_defined(program)


def _check_edges(block: Block, index: int) -> None:
    if block.index != index:
        raise InternalError(f"block {index} is numbered {block.index}")
    for successor in block.succs:
        if block not in successor.preds:
            raise InternalError(f"block {successor.index} does not know its predecessor {index}")
    for instr in block.exits:
        if instr.op.branch and instr.destination not in block.wave_succs:
            raise InternalError(f"block {index} branches along no edge")


def _problem(instr: Instr, block: Block, program: Program, scc_set: bool) -> str | None:
    op = instr.op
    reads_vgpr = any(value.kind == VGPR for value in instr.srcs)
    if not op.exists(program.target):
        return f"{program.target.name} has no such opcode"
    if op.reads_scc and not scc_set:
        return "nothing in the block has set SCC"
    if (op.salu or op.smem) and (reads_vgpr or any(value.kind != SGPR for value in instr.defs)):
        return "the scalar unit cannot reach VGPRs"
    if op.name == "p_phi" and len(instr.srcs) != len(block.preds):
        return "a phi needs a value for each predecessor"
    if op.name in ("p_phi", "p_concat", "p_extract") and reads_vgpr and instr.defs[0].kind == SGPR:
        return "a VGPR cannot be copied to an SGPR"
    if op.name == "p_copy":
        for result, source in zip(instr.defs, instr.srcs, strict=True):
            if (result.kind, source.kind) == (SGPR, VGPR) or source.size not in (0, result.size):
                return "a copy between values of different kinds"
    return None


def _check_defined(program: Program) -> None:
    """Nothing may be live when the wave starts."""
    entry = program.blocks[0]
    live = live_out(program)[0]
    for instr in reversed(entry.instrs + entry.exits):
        live -= {value.id for value in instr.defs}
        live |= {value.id for value in instr.srcs if value.id >= 0}
    if live:
        raise InternalError(f"%{min(live)} can be read before it is written")
