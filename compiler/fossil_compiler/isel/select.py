"""Instruction selection for a whole shader."""

from fossil_compiler.abi.interpolation import READS_PARAMETERS
from fossil_compiler.abi.tables import NULL_TARGET
from fossil_compiler.ir.nodes import Function, If, Loop, Node
from fossil_compiler.isa.opcodes import OPCODES
from fossil_compiler.isel import floats, images, lanes, stage_io, subgroups  # noqa: F401  (they register handlers)
from fossil_compiler.isel.control import select_nodes
from fossil_compiler.isel.ngg import begin_primitive_shader
from fossil_compiler.isel.selection import Selection
from fossil_compiler.mir.model import NONE, Fields, Instr, Program


def _needs_helpers(node: Node) -> bool:
    if isinstance(node, If):
        return any(map(_needs_helpers, node.then)) or any(map(_needs_helpers, node.otherwise))
    if isinstance(node, Loop):
        return any(map(_needs_helpers, node.body))
    name = node.op.name
    return name.startswith("dd") or name == "quad" or (name == "image_read" and node.attr.derivatives)


def select_instructions(function: Function, program: Program) -> None:
    s = Selection(function, program)
    body = function.body[:-1]
    if function.launch.ngg:
        begin_primitive_shader(s)
    if function.stage == "fs":
        in_quads = READS_PARAMETERS if program.target.quad_parameters else ()
        last = next(
            (i for i in reversed(range(len(body))) if body[i].op in in_quads or _needs_helpers(body[i])), None
        )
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
