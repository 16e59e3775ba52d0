"""Hazards between two instructions, cured by distance or by a third."""

from collections.abc import Callable
from typing import NamedTuple

from fossil_check.emulator.alu.control import DEALLOC_VGPRS
from fossil_check.emulator.chips import Chip, Hazard
from fossil_check.emulator.instruction import (
    EXEC_REGISTERS,
    M0,
    SALU,
    SCALAR_REGISTERS,
    VALU,
    VMEM,
    Fault,
    Instruction,
)
from fossil_check.emulator.waits import SA_SDST, VM_VSRC, awaits_dependency, waitcnt_fields

_SCALAR = SALU | {"SMEM"}
_UNLIMITED = 1 << 30

Resources = Callable[[Instruction], int]


class _Pair(NamedTuple):
    cause: str
    first: Resources  # the two clash if these sets meet
    second: Resources
    wait_states: int = _UNLIMITED
    cure: Callable[[Instruction], bool] = lambda i: False
    latest_write: bool = False  # the first is harmless once another instruction has overwritten its result


def _valu_writes(i: Instruction) -> int:
    return i.writes if i.format in VALU else 0


def _valu_writes_scalar(i: Instruction) -> int:
    return _valu_writes(i) & SCALAR_REGISTERS


def _mode_register(i: Instruction) -> int:
    return 1 << i.field(0, 6) if i.name.startswith(("s_setreg", "s_getreg")) else 0


def _after_m0(reads_early: Callable[[Instruction], bool]) -> _Pair:
    return _Pair(
        "m0 was just written", lambda i: i.writes * (i.format in SALU), lambda i: reads_early(i) << M0, 1
    )


def _drains(i: Instruction, counter: str) -> bool:
    return waitcnt_fields(i).get(counter) == 0


def _memory_counter(i: Instruction) -> str | None:
    if i.format == "VSAMPLE":
        return "samplecnt"
    if i.format in VMEM:
        return "vmcnt" if i.writes else "vscnt"
    return "lgkmcnt" if i.format == "DS" else None


def _scattered_dwords(i: Instruction) -> int:
    """How many dwords of further address registers an image instruction has."""
    return i.size // 4 - 2 if i.format == "MIMG" else 0


def _awaits_sources(i: Instruction) -> bool:
    return i.has("vm_vsrc") and not i["vm_vsrc"] if i.format == "LDSDIR" else awaits_dependency(i, VM_VSRC)


def _parameter_load_after_access(counter: str) -> _Pair:
    return _Pair(
        "a parameter load overwrites a VGPR that a VMEM or LDS access may still use",
        lambda i: i.reads | i.writes if _memory_counter(i) == counter else 0,
        lambda i: i.writes if i.format == "LDSDIR" and not _awaits_sources(i) else 0,
        cure=lambda i: i.format in VALU or i.format == "EXP" or _awaits_sources(i) or _drains(i, counter),
    )


def _permute_after_cmpx(cure: Callable[[Instruction], bool]) -> _Pair:
    return _Pair(
        "v_permlane follows v_cmpx",
        lambda i: i.name.startswith("v_cmpx"),
        lambda i: i.name.startswith("v_permlane"),
        cure=cure,
    )


def _scalar_write_after_access(counter: str) -> _Pair:
    return _Pair(
        "scalar code overwrites an SGPR that a VMEM or LDS access may still read",
        lambda i: i.reads & SCALAR_REGISTERS | EXEC_REGISTERS if _memory_counter(i) == counter else 0,
        lambda i: i.writes if i.format in _SCALAR else 0,
        cure=lambda i: i.format in VALU or awaits_dependency(i, VM_VSRC) or _drains(i, counter),
    )


_WAIT_STATES = (
    _Pair("s_setreg has not finished", lambda i: _mode_register(i) * ("set" in i.name), _mode_register, 2),
    _Pair(
        "VMEM reads an SGPR that a VALU wrote",
        _valu_writes_scalar,
        lambda i: i.reads if i.format in VMEM else 0,
        5,
        latest_write=True,
    ),
    _Pair("a VALU wrote the lane number", _valu_writes_scalar, lambda i: i.lane_select, 4, latest_write=True),
    _Pair(
        "DPP reads a VGPR that a VALU wrote",
        _valu_writes,
        lambda i: 1 << 256 + i.field(32, 8) if i.variant == "dpp" else 0,
        2,
    ),
    _Pair(
        "DPP follows a VALU write of EXEC", _valu_writes, lambda i: EXEC_REGISTERS * (i.variant == "dpp"), 5
    ),
    _Pair("a VALU overwrites the data of a wide store", lambda i: i.wide_data, _valu_writes, 1),
    _after_m0(lambda i: i.name == "s_sendmsg"),
)
_COUNTERS = "vmcnt", "vscnt", "lgkmcnt"
_PAIRS: dict[Hazard, tuple[_Pair, ...]] = {
    Hazard.WAIT_STATES: _WAIT_STATES,
    Hazard.LDS_AFTER_M0: (_after_m0(lambda i: i.name.startswith("v_interp") or "addtid" in i.name),),
    Hazard.DENORM_MODE_AFTER_ATOMIC: (
        _Pair(
            "s_denorm_mode follows a float atomic",
            lambda i: "atomic_f" in i.name,
            lambda i: i.name == "s_denorm_mode",
            3,
            lambda i: i.format in VALU or bool(waitcnt_fields(i)),
        ),
    ),
    Hazard.SCALAR_WRITE_AFTER_ACCESS: tuple(map(_scalar_write_after_access, _COUNTERS)),
    Hazard.VECTOR_WRITE_AFTER_SCALAR_READ: (
        _Pair(
            "a VALU overwrites an SGPR that SMEM may still read",
            lambda i: i.reads if i.format == "SMEM" else 0,
            _valu_writes_scalar,
            cure=lambda i: _drains(i, "lgkmcnt") or (i.format in SALU and not waitcnt_fields(i)),
        ),
        _Pair(
            "a VALU overwrites EXEC, which scalar code may still read",
            lambda i: i.reads if i.format in _SCALAR else 0,
            lambda i: _valu_writes(i) & EXEC_REGISTERS,
            cure=lambda i: awaits_dependency(i, SA_SDST) or bool(_valu_writes_scalar(i) & ~EXEC_REGISTERS),
        ),
    ),
    Hazard.PERMUTE_AFTER_CMPX: (_permute_after_cmpx(lambda i: i.format in VALU),),
    Hazard.PERMUTE_AFTER_CMPX_AND_NOP: (
        _permute_after_cmpx(lambda i: i.format in VALU and i.name != "v_nop"),
    ),
    Hazard.SCATTERED_ADDRESSES: (
        _Pair(
            "an image instruction with scattered addresses follows v_writelane",
            lambda i: i.name == "v_writelane_b32",
            lambda i: _scattered_dwords(i) > 0,
            1,
        ),
        _Pair(
            "a buffer access with bit 1 or 2 in its offset follows an image instruction of four dwords",
            lambda i: _scattered_dwords(i) > 1,
            lambda i: i.format in ("MUBUF", "MTBUF") and bool(i.field(1, 2)),
            1,
        ),
    ),
    Hazard.PARAMETER_LOADS: tuple(map(_parameter_load_after_access, (*_COUNTERS, "samplecnt"))),
    Hazard.EARLY_DEALLOCATION: (
        _Pair(
            "the VGPRs are given back without an s_nop first",
            lambda i: i.name != "s_nop",
            lambda i: i.name == "s_sendmsg" and i["message"] == DEALLOC_VGPRS,
            1,
        ),
    ),
}


def check_pairs(instructions: list[Instruction], predecessors: list[list[int]], chip: Chip) -> None:
    for hazard in chip.hazards:
        for pair in _PAIRS.get(hazard, ()):
            _check(pair, instructions, predecessors)
    if Hazard.BRANCHES in chip.hazards:
        _check_branches(instructions, predecessors)


def _check(hazard: _Pair, instructions: list[Instruction], predecessors: list[list[int]]) -> None:
    """Searches backwards from each possible second instruction."""
    cleared = [0] * len(instructions)  # without a distance, no place need be searched twice for one register
    for index, wanted in enumerate(map(hazard.second, instructions)):
        stack = [(before, hazard.wait_states, wanted) for before in predecessors[index]] if wanted else []
        while stack:
            position, missing, resources = stack.pop()
            earlier = instructions[position]
            if hazard.first(earlier) & resources:
                raise Fault("hazard", f"{hazard.cause} ({earlier})").at(instructions[index])
            if hazard.wait_states < _UNLIMITED:
                missing -= earlier.field(0, 4) + 1 if earlier.name == "s_nop" else 1
            elif resources & ~cleared[position]:
                cleared[position] |= resources
            else:
                continue
            if hazard.latest_write:
                resources &= ~earlier.writes
            if missing > 0 and not hazard.cure(earlier):
                stack.extend((before, missing, resources) for before in predecessors[position])


def _check_branches(instructions: list[Instruction], predecessors: list[list[int]]) -> None:
    def is_lds(i: Instruction) -> bool | None:
        return i.format == "DS" if _memory_counter(i) and "inv" not in i.name else None

    searched = set()
    for index, later in enumerate(instructions):
        if later.target == later.offset + 4 + 4 * 0x3F:
            raise Fault("hazard", "a branch offset of 0x3f is unreliable").at(later)
        kind = is_lds(later)
        stack = [] if kind is None else [(before, False) for before in predecessors[index]]
        while stack:
            position, branched = stack.pop()
            earlier = instructions[position]
            other = is_lds(earlier)
            if branched and other == (not kind):
                raise Fault("hazard", f"LDS and VMEM lie on opposite sides of a branch ({earlier})").at(later)
            if other is None and (position, branched, kind) not in searched and not _drains(earlier, "vscnt"):
                searched.add((position, branched, kind))
                branched = branched or earlier.target is not None
                stack.extend((before, branched) for before in predecessors[position])
