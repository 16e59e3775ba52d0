"""Instruction selection for a whole shader."""

from fossil_compiler.abi.interpolation import READS_PARAMETERS
from fossil_compiler.abi.tables import NULL_TARGET
from fossil_compiler.ir.nodes import Function, Node, Region, walk
from fossil_compiler.ir.opcodes import OPS
from fossil_compiler.isa.opcodes import OPCODES
from fossil_compiler.isel import floats, images, lanes, stage_io, subgroups  # noqa: F401  (they register handlers)
from fossil_compiler.isel.control import select_nodes
from fossil_compiler.isel.ngg import begin_primitive_shader
from fossil_compiler.isel.selection import Selection
from fossil_compiler.mir.model import NONE, Fields, Instr, Program

_IN_QUADS = {OPS[name] for name in ("ddx", "ddy", "ddx_fine", "ddy_fine", "quad")}
_ACROSS_LANES = {
    *(OPS[name] for name in ("vote_all", "vote_any", "elect", "ballot", "reduce")),
    *(OPS[name] for name in ("read_first", "read_lane", "permute", "permute_far", "swizzle")),
}


def _last_with_helpers(function: Function, body: Region) -> int | None:
    """The position of the last node that holds something for which helper lanes must be on."""
    ops = set(_IN_QUADS)
    ops |= READS_PARAMETERS if function.target.quad_parameters else set()
    ops |= _ACROSS_LANES if function.full_quads else set()

    def needs_helpers(node: Node) -> bool:
        return node.op in ops or (node.op.name == "image_read" and node.attr.derivatives)

    return next((i for i in reversed(range(len(body))) if any(map(needs_helpers, walk([body[i]])))), None)


def select_instructions(function: Function, program: Program) -> None:
    s = Selection(function, program)
    body = function.body[:-1]
    if function.launch.ngg:
        begin_primitive_shader(s)
    if function.stage == "fs":
        last = _last_with_helpers(function, body)
        if last is not None:
            # Arithmetic costs no more with helpers on, and it keeps the write to EXEC away from the sample.
            while last + 1 < len(body) and body[last + 1].op.pure:
                last += 1
            lanes.enter_whole_quad_mode(s)
            select_nodes(s, body[: last + 1])
            body = body[last + 1 :]
            # What a helper lane exports is dropped, since it covers no sample.
            only_exports = all(node.op.pure or node.op.name == "export" for node in body)
            if s.reachable and (s.discards or not only_exports):
                lanes.leave_whole_quad_mode(s)
    select_nodes(s, body)
    if s.reachable:
        s.block.exits.append(Instr(OPCODES["s_endpgm"], [], []))
    if s.all_discarded.wave_preds:
        lanes.start(s, s.all_discarded)
        if function.stage == "fs":
            s.block.instrs.append(s.set_mask("s_mov", s.wave.exec, s.wave.false))
            stage_io.export(s, NULL_TARGET, [NONE] * 4, last=True)
        s.block.exits.append(Instr(OPCODES["s_endpgm"], [], []))
    arguments = Instr(
        OPCODES["p_start"], list(s.arguments.values()), [], Fields(arguments=tuple(s.arguments))
    )
    program.blocks[0].instrs[:0] = [arguments, *s.prologue]
