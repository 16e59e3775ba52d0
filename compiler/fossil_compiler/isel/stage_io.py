"""Arguments, vertex fetch, interpolation and exports."""

from fossil_compiler.abi.tables import DUAL_SOURCE_TARGET, NULL_TARGET, PARAMETER_TARGET, POSITION_TARGET
from fossil_compiler.ir.nodes import Node, gives_floats
from fossil_compiler.isa.opcodes import OPCODES
from fossil_compiler.isel.lanes import with_whole_quads
from fossil_compiler.isel.load_groups import span
from fossil_compiler.isel.ngg import store_parameter
from fossil_compiler.isel.selection import UNDEF, Selection, selects
from fossil_compiler.mir.model import M0, NONE, SGPR, VGPR, Dpp, Fields, Instr, Value, constant

_EVEN_LANES = 0x5555_5555_5555_5555
_INTERPOLATIONS = {  # by whether parameters are spread over quads, and by width
    (False, 32): ("v_interp_p1_f32", "v_interp_p2_f32"),
    (False, 16): ("v_interp_p1ll_f16", "v_interp_p2_f16"),
    (True, 32): ("v_interp_p10_f32", "v_interp_p2_f32_inreg"),
    (True, 16): ("v_interp_p10_f16_f32", "v_interp_p2_f16_f32"),
}


@selects("argument")
def _argument(s: Selection, node: Node) -> Value:
    in_vgpr, kind, number = node.attr
    if kind == "local_id" and s.target.packed_local_id:
        packed = s.argument("local_ids", bank=VGPR)
        if s.program.launch.workgroup_size[1:] == (1, 1):
            return packed
        if number == 0:
            return s.valu("v_and_b32", constant(1023), packed)
        return s.valu("v_bfe_u32", packed, constant(10 * number), constant(10))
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
        fields = fields._replace(format=(bits, channels, number_format), floats=gives_floats(node))
        s.emit("tbuffer_load_format_" + "xyzw"[:count], words, srcs, fields)
        s.vectors[node] = dict(enumerate(words))


def _enable_parameters(s: Selection) -> None:
    if not s.prologue:
        s.prologue.append(Instr(OPCODES["p_copy"], [M0], [s.argument("primitive_mask")]))


def _in_quads(s: Selection, slot: int) -> Value:
    """A parameter's P0, P10 and P20, in the first three lanes of each quad."""
    key = ("parameter", slot, s.block)  # two halves share one
    if key not in s.memo:
        s.memo[key] = s.program.temp(VGPR)
        s.emit("lds_param_load", [s.memo[key]], [], Fields(slot=slot))
    return s.memo[key]


def _parameter_at(s: Selection, slot: int, vertex: int) -> Value:
    _enable_parameters(s)
    result = s.program.temp(VGPR)
    if s.target.quad_parameters:
        s.emit("v_mov_b32", [result], [_in_quads(s, slot)], Fields(dpp=Dpp("quad_perm", (vertex,) * 4)))
    else:
        s.emit("v_interp_mov_f32", [result], [], Fields(slot=slot, vertex=vertex))
    return result


@selects("parameter")
def _parameter(s: Selection, node: Node) -> Value:
    return _parameter_at(s, *node.attr)


@selects("interpolate")
def _interpolate(s: Selection, node: Node) -> Value:
    if not node.args:
        return _parameter_at(s, node.attr, 0)
    _enable_parameters(s)
    i, j = map(s.value, node.args)
    fields = Fields(slot=node.attr) if node.bits == 32 else Fields(slot=node.attr[0], high=bool(node.attr[1]))
    first, second = _INTERPOLATIONS[s.target.quad_parameters, node.bits]
    spread = [_in_quads(s, fields.slot)] if s.target.quad_parameters else []
    result, partial = s.program.temp(VGPR, node.bits >> 3), s.program.temp(VGPR)
    s.emit(first, [partial], [*spread, i, *spread], fields)
    s.emit(second, [result], [*spread, j, partial], fields)
    return result


def _wait_for_stores(s: Selection) -> None:
    """Fragments may start at the last position, unless they wait for exported parameters."""
    if s.target.counters.vscnt and (s.target.attribute_ring or not s.program.launch.parameters):
        instrs = (instr for block in s.program.blocks for instr in block.instrs)
        if any(instr.op.vmem and instr.op.stores for instr in instrs):
            s.emit("s_waitcnt_vscnt", [], [])


def export(s: Selection, target: int, srcs: list[Value], last: bool) -> None:
    """Two sources are packed pairs of halves."""
    if s.target.export_flags:
        vm = (
            last
            if s.program.launch.stage == "fs"
            else target == POSITION_TARGET and s.target.position_needs_vm
        )
        s.emit("exp", [], srcs, Fields(target=target, compressed=len(srcs) == 2, done=last, vm=vm))
    else:
        s.emit(
            "exp",
            [],
            [*srcs, NONE, NONE][:4],
            Fields(target=0 if target == NULL_TARGET else target, done=last),
        )


def _of_neighbour(s: Selection, value: Value) -> Value:
    if value.kind != VGPR:
        return value
    result = s.program.temp(VGPR)
    s.emit("v_mov_b32", [result], [value], Fields(dpp=Dpp("quad_perm", (1, 0, 3, 2))))
    return result


def _export_both_sources(s: Selection, first: list[Value], second: list[Value], last: bool) -> None:
    """Two neighbouring lanes export the even one's two blend sources, and then the odd one's."""
    of_even, of_odd = list(first), list(second)
    with with_whole_quads(s):
        is_even = s.to_mask("p_copy", constant(_EVEN_LANES >> 64 - s.wave.size, s.wave.mask_size))
        for channel, pair in enumerate(zip(first, second, strict=True)):
            if pair != (NONE, NONE):  # both exports must have the same channels
                a, b = (constant(0) if each is NONE else each for each in pair)
                of_even[channel] = s.valu("v_cndmask_b32", _of_neighbour(s, b), a, is_even)
                of_odd[channel] = s.valu("v_cndmask_b32", b, _of_neighbour(s, a), is_even)
    export(s, DUAL_SOURCE_TARGET, of_even, last=False)
    export(s, DUAL_SOURCE_TARGET + 1, of_odd, last)


@selects("export")
def _export(s: Selection, node: Node) -> None:
    target, last = node.attr
    srcs = [NONE if arg.op is UNDEF else s.value(arg) for arg in node.args]
    if target >= PARAMETER_TARGET and s.target.attribute_ring:
        store_parameter(s, target - PARAMETER_TARGET, srcs)
    elif target == DUAL_SOURCE_TARGET:
        _export_both_sources(s, srcs[: len(srcs) // 2], srcs[len(srcs) // 2 :], last)
    else:
        if target == POSITION_TARGET:
            _wait_for_stores(s)
        export(s, target, srcs, last)
