"""Operations across the lanes of a wave."""

from math import prod

from fossil_compiler.ir.nodes import Node
from fossil_compiler.isel.booleans import active_mask
from fossil_compiler.isel.selection import Selection, selects
from fossil_compiler.mir.model import CONSTANT, SGPR, VGPR, Dpp, Fields, Value, constant


def _in_vgpr(s: Selection, node: Node) -> Value:
    value = s.value(node)
    return value if value.kind == VGPR else s.valu("p_copy", value)


@selects("elect")
def _elect(s: Selection, node: Node) -> Value:
    first = s.salu(s.wave.op("s_ff1_i32").name, s.wave.exec)
    return s.mask_op("s_lshl", constant(1, s.wave.mask_size), first)


@selects("ballot")
def _ballot(s: Selection, node: Node) -> Value:
    return s.extract(active_mask(s, node.args[0]), 4 * node.attr, 4)


@selects("lanes_below")
def _lanes_below(s: Selection, node: Node) -> Value:
    low, high = map(s.value, node.args)
    count = s.valu("v_mbcnt_lo_u32_b32", low, constant(0))
    return count if high.kind == CONSTANT and not high.bits else s.valu("v_mbcnt_hi_u32_b32", high, count)


@selects("read_lane")
def _read_lane(s: Selection, node: Node) -> Value:
    value, lane = s.value(node.args[0]), s.scalar(node.args[1])
    if value.kind != VGPR:
        return value
    return s.salu(
        "v_readlane_b32", value, constant(lane.bits % s.wave.size) if lane.kind == CONSTANT else lane
    )


@selects("quad")
def _quad(s: Selection, node: Node) -> Value:
    result = s.program.temp(VGPR)
    s.emit("v_mov_b32", [result], [_in_vgpr(s, node.args[0])], Fields(dpp=Dpp("quad_perm", node.attr)))
    return result


@selects("swizzle")
def _swizzle(s: Selection, node: Node) -> Value:
    result, value = s.program.temp(VGPR), _in_vgpr(s, node.args[0])
    if node.attr < 16 and s.has("v_permlanex16_b32"):
        s.emit("v_mov_b32", [result], [value], Fields(dpp=Dpp("row_xmask", node.attr)))
    else:
        s.emit("ds_swizzle_b32", [result], [value], Fields(offset=node.attr << 10 | 31))
    return result


@selects("permute")
def _permute(s: Selection, node: Node) -> Value:
    return s.valu("ds_bpermute_b32", s.value(node.args[1]), s.value(node.args[0]))


@selects("permute_far")
def _permute_far(s: Selection, node: Node) -> Value:
    result = s.program.temp(VGPR)
    defs = [result, s.program.mask(), *s.program.whole_wave_registers(2)]
    s.emit("p_permute_far", defs, [_in_vgpr(s, arg) for arg in node.args])
    return result


@selects("reduce")
def _reduce(s: Selection, node: Node) -> Value:
    """Lanes that are off take part too, so where they may hold live values it needs registers of its own."""
    program, launch = s.program, s.program.launch
    all_running = launch.stage == "cs" and not any(scope.saved for scope in s.scopes)
    spare = [program.temp(VGPR), program.temp(VGPR)] if all_running else program.whole_wave_registers(2)
    result = program.temp(SGPR if node.attr.uniform else VGPR)
    is_full = all_running and prod(launch.workgroup_size) % s.wave.size == 0
    defs = [result, *spare, program.mask(), *([] if is_full else [program.mask()])]
    s.emit("p_reduce", defs, [_in_vgpr(s, node.args[0])], Fields(reduction=node.attr))
    return result
