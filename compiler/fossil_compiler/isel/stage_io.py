"""Arguments, vertex fetch, interpolation and exports."""

from fossil_compiler.ir.nodes import Node
from fossil_compiler.isa.opcodes import OPCODES
from fossil_compiler.isel.load_groups import span
from fossil_compiler.isel.selection import UNDEF, Selection, selects
from fossil_compiler.mir.model import M0, NONE, SGPR, VGPR, Fields, Instr, Value, constant


@selects("argument")
def _argument(s: Selection, node: Node) -> Value:
    in_vgpr, kind, number = node.attr
    return s.argument(kind, number, VGPR if in_vgpr else SGPR)


@selects("fetch_vertex")
def _fetch_vertex(s: Selection, node: Node) -> None:
    """A 32-bit channel is a value of its own, and needs no format. The others come as a vector."""
    if node in s.values:
        return
    group = s.load_groups.get(node, [node])
    offset, bits, channels, number_format = group[0].attr
    srcs = [s.value(node.args[0]), constant(offset & ~0xFFF), s.value(node.args[1])]
    fields = Fields(offset=offset & 0xFFF, idxen=True, readonly=True)
    count = (group[-1].attr[0] - offset >> 2) + 1 if bits == 32 else s.channels[node].bit_length()
    words = [s.program.temp(VGPR) for _ in range(count)]
    if bits == 32:
        s.emit(f"buffer_load_dwordx{count}" if count > 1 else "buffer_load_dword", words, srcs, fields)
        for load in group:
            s.values[load] = words[span(load)[0] - offset >> 2]
    else:
        fields = fields._replace(format=(bits, channels, number_format))
        s.emit("tbuffer_load_format_" + "xyzw"[:count], words, srcs, fields)
        s.vectors[node] = dict(enumerate(words))


@selects("interpolate")
def _interpolate(s: Selection, node: Node) -> Value:
    if not s.prologue:
        s.prologue.append(Instr(OPCODES["p_copy"], [M0], [s.argument("primitive_mask")]))
    fields = Fields(slot=node.attr)
    result = s.program.temp(VGPR)
    if node.args:
        partial = s.program.temp(VGPR)
        s.emit("v_interp_p1_f32", [partial], [s.value(node.args[0])], fields)
        s.emit("v_interp_p2_f32", [result], [s.value(node.args[1]), partial], fields)
    else:
        s.emit("v_interp_mov_f32", [result], [], fields)
    return result


@selects("export")
def _export(s: Selection, node: Node) -> None:
    target, last = node.attr
    srcs = [NONE if arg.op is UNDEF else s.value(arg) for arg in node.args]
    in_fragment = s.program.launch.stage == "fs"
    fields = Fields(target=target, compressed=len(srcs) == 2, done=last, vm=last and in_fragment)
    s.emit("exp", [], srcs, fields)
