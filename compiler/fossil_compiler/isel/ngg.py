"""A vertex shader as a primitive shader in passthrough mode, and its parameters in the attribute ring."""

from fossil_compiler.abi.tables import ATTRIBUTE_RING, PRIMITIVE_TARGET
from fossil_compiler.isa.opcodes import OPCODES
from fossil_compiler.isel.lanes import branch, fall_into, lane_edge, like, skip_if_empty
from fossil_compiler.isel.selection import Selection
from fossil_compiler.mir.model import M0, NONE, SGPR, VGPR, Block, Fields, Instr, Value, constant

_ALLOCATION_REQUEST = 9


def _field(s: Selection, kind: str, lowest: int, width: int) -> Value:
    return s.salu("s_bfe_u32", s.argument(kind), constant(width << 16 | lowest))


def _skippable(s: Selection, name: str) -> Block:
    """Starts a block that the branch `name` skips. Returns the block after it."""
    after = like(s.block)
    branch(s.block, name, after)
    lane_edge(s.block, after)
    fall_into(s, like(s.block))
    return after


def _turn_on_first_lanes(s: Selection, count_in_high_half: Value) -> None:
    s.emit(f"s_bfe_u{s.wave.size}", [s.wave.exec], [s.wave.true, count_in_high_half])


def _request_space(s: Selection, wave_info: Value) -> None:
    """The group's first wave says how many vertices and primitives the group will export."""
    if s.target.ngg_starts_with_barrier:
        s.emit("s_barrier", [], [])
    s.block.exits.append(Instr(OPCODES["s_and_b32"], [s.program.temp(SGPR)], [wave_info, constant(15 << 24)]))
    after = _skippable(s, "s_cbranch_scc1")
    primitives = s.salu("s_lshl_b32", _field(s, "group_info", 22, 9), constant(12))
    s.emit("s_or_b32", [M0], [primitives, _field(s, "group_info", 12, 9)])
    s.emit("s_sendmsg", [], [], Fields(simm16=_ALLOCATION_REQUEST))
    fall_into(s, after)


def begin_primitive_shader(s: Selection) -> None:
    """Exports the wave's primitives as they came, and leaves on the lanes that have a vertex."""
    wave_info = s.argument("wave_info")
    if s.target.ngg_requests_space:
        _request_space(s, wave_info)
    _turn_on_first_lanes(s, s.salu("s_lshl_b32", wave_info, constant(8)))
    after = _skippable(s, "s_cbranch_execz")
    primitive = s.argument("primitive", bank=VGPR)
    s.emit("exp", [], [primitive, NONE, NONE, NONE], Fields(target=PRIMITIVE_TARGET, done=True))
    fall_into(s, after)
    _turn_on_first_lanes(s, s.salu("s_pack_ll_b32_b16", constant(0), wave_info))
    skip_if_empty(s)


def store_parameter(s: Selection, parameter: int, values: list[Value]) -> None:
    """Whole vectors are stored, since a part of one would make the cache read the rest."""
    if "ring" not in s.memo:
        s.memo["ring"] = s.program.temp(SGPR, 16)
        s.emit(
            "s_load_dwordx4",
            [s.memo["ring"]],
            [s.pointer("driver_table"), NONE],
            Fields(offset=ATTRIBUTE_RING),
        )
        s.memo["ring offset"] = s.salu("s_lshl_b32", _field(s, "attribute_offset", 0, 15), constant(9))
        index = s.salu("s_mul_i32", _field(s, "wave_info", 24, 4), constant(s.wave.size))
        for half in ("lo", "hi")[: s.wave.size // 32]:
            index = s.valu(f"v_mbcnt_{half}_u32_b32", constant(-1), index)
        s.memo["ring index"] = index
    where = [s.memo["ring"], s.memo["ring offset"], s.memo["ring index"]]
    s.emit("buffer_store_dwordx4", [], where + values, Fields(offset=16 * parameter, idxen=True))
