"""Hazards of three or more instructions, or whose distance is counted in VALU instructions."""

from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

from fossil_check.emulator.chips import Chip, Hazard
from fossil_check.emulator.instruction import (
    EXEC_REGISTERS,
    SALU,
    SCALAR_REGISTERS,
    VALU,
    VCC,
    VMEM,
    Fault,
    Instruction,
    registers,
)
from fossil_check.emulator.waits import SA_SDST, VA_SDST, VA_VCC, VA_VDST, awaits_dependency

_TRANSCENDENTAL = ("v_exp_", "v_log_", "v_rcp_", "v_rsq_", "v_sqrt_", "v_sin_", "v_cos_")
_AWAITING_VALU = VMEM | {"DS", "EXP"}
_SGPRS = SCALAR_REGISTERS & ~EXEC_REGISTERS

_BELOW_M0, _VCC, _EVEN = registers(0, VCC + 2), registers(VCC, 2), SCALAR_REGISTERS // 3
_SALUS_THAT_CURE = 10

_State = TypeVar("_State", bound=Hashable)


class _Paths:
    def __init__(self, instructions: list[Instruction], predecessors: list[list[int]]) -> None:
        self.instructions, self.backward = instructions, predecessors
        self.forward: list[list[int]] = [[] for _ in instructions]
        for index, earlier in enumerate(predecessors[:-1]):
            for before in earlier:
                self.forward[before].append(index)

    def index_of(self, instruction: Instruction) -> int:
        return bisect_left(self.instructions, instruction.offset, key=lambda each: each.offset)

    def walk(
        self,
        edges: list[list[int]],
        starts: Iterable[tuple[int, _State]],
        advance: Callable[[_State, Instruction], _State | None],
    ) -> None:
        """Carries a state from each start along every path, until `advance` gives None."""
        stack, seen = list(starts), set()
        while stack:
            position, state = stack.pop()
            for neighbour in edges[position]:
                if (neighbour, state) not in seen:
                    seen.add((neighbour, state))
                    if (following := advance(state, self.instructions[neighbour])) is not None:
                        stack.append((neighbour, following))


def _awaits_valu(i: Instruction) -> bool:
    """Every VALU before it has written its VGPRs."""
    is_waiting_load = i.format == "LDSDIR" and not i.field(16, 4)
    return i.format in _AWAITING_VALU or is_waiting_load or awaits_dependency(i, VA_VDST)


def _is_transcendental(i: Instruction) -> bool:
    return i.name.startswith(_TRANSCENDENTAL)


def _transcendental_results(paths: _Paths) -> None:
    def advance(state: tuple[Instruction, int, int], i: Instruction) -> tuple[Instruction, int, int] | None:
        first, valu, transcendental = state
        if i.format not in VALU:
            return None if _awaits_valu(i) else state
        if i.reads & first.writes:
            raise Fault("hazard", f"a VALU reads a transcendental's result too soon ({first})").at(i)
        valu, transcendental = valu + 1, transcendental + _is_transcendental(i)
        return (first, valu, transcendental) if valu <= 5 and transcendental <= 1 else None

    starts = [(index, (i, 0, 0)) for index, i in enumerate(paths.instructions) if _is_transcendental(i)]
    paths.walk(paths.forward, starts, advance)


def _parameter_loads(paths: _Paths) -> None:
    """A load says how many of the VALUs before it may be unfinished."""

    def advance(state: tuple[Instruction, int], i: Instruction) -> tuple[Instruction, int] | None:
        load, unfinished = state
        if i.format not in VALU:
            return None if _awaits_valu(i) else state
        if (i.reads | i.writes) & load.writes:
            raise Fault("hazard", f"a parameter load overwrites a VGPR that a VALU may still use ({i})").at(
                load
            )
        return (load, unfinished - 1) if unfinished > 1 else None

    loads = [
        (index, (i, i.field(16, 4))) for index, i in enumerate(paths.instructions) if i.format == "LDSDIR"
    ]
    paths.walk(paths.backward, [start for start in loads if start[1][1]], advance)


def _partial_forwarding(paths: _Paths) -> None:
    """A VALU reads one VGPR written just before an SALU wrote EXEC, and another written just after."""
    Write = tuple[Instruction, int, int]  # EXEC's writer, the VGPRs from before it, and the VALUs since those
    Pair = tuple[Instruction, int, int, int]  # the same VGPRs, those from after it, and the VALUs since these
    firsts: list[tuple[int, Write]] = []
    pairs: list[tuple[int, Pair]] = []

    def before(state: Write, i: Instruction) -> Write | None:
        writer, overwritten, between = state
        if i.format not in VALU:
            return None if _awaits_valu(i) else state
        if written := i.writes & ~SCALAR_REGISTERS & ~overwritten:
            firsts.append((paths.index_of(writer), (writer, written, between)))
        return (writer, overwritten | written, between + 1) if between < 2 else None

    def after(state: Write, i: Instruction) -> Write | None:
        writer, first, between = state
        if i.format not in VALU:
            return None if _awaits_valu(i) else state
        first &= ~i.writes
        if first and i.writes & ~SCALAR_REGISTERS:
            pairs.append((paths.index_of(i), (writer, first, i.writes & ~SCALAR_REGISTERS, 0)))
        return (writer, first, between + 1) if first and between < 2 else None

    def reader(state: Pair, i: Instruction) -> Pair | None:
        writer, first, second, between = state
        if i.format not in VALU:  # ACO does not look through a whole further turn of a loop
            return None if _awaits_valu(i) or i is writer else state
        if i.reads & first and i.reads & second:
            raise Fault("hazard", f"a VALU reads VGPRs from both sides of a write of EXEC ({writer})").at(i)
        first, second = first & ~i.writes, second & ~i.writes
        return (writer, first, second, between + 1) if first and second and between < 4 else None

    writers = [
        (index, i)
        for index, i in enumerate(paths.instructions)
        if i.format in SALU and i.writes & EXEC_REGISTERS
    ]
    paths.walk(paths.backward, [(index, (i, 0, 0)) for index, i in writers], before)
    paths.walk(paths.forward, firsts, after)
    paths.walk(paths.forward, pairs, reader)


def _lane_masks(paths: _Paths) -> None:
    """An SGPR that a VALU read as a lane mask, and an SALU then wrote, needs a wait before any read."""

    def after_read(mask: int, i: Instruction) -> int | None:
        if (i.format in VALU and (i.reads & _SGPRS or i.literal is not None)) or awaits_dependency(
            i, SA_SDST
        ):
            return None
        if i.format in SALU and i.writes & mask:
            overwrites.append((paths.index_of(i), (i, i.writes & mask)))
            return None
        return mask

    def after_write(state: tuple[Instruction, int], i: Instruction) -> tuple[Instruction, int] | None:
        writer, written = state
        if (i.format in VALU or i.format in SALU) and i.reads & written:
            raise Fault(
                "hazard", f"a lane mask's SGPR is read too soon after an SALU wrote it ({writer})"
            ).at(i)
        awaits = i.format in VMEM or i.format == "SMEM" or (i.format in VALU and i.writes & SCALAR_REGISTERS)
        branches = i.name.startswith(("s_cbranch_scc", "s_cbranch_vcc"))
        return None if awaits or branches or awaits_dependency(i, SA_SDST) else state

    overwrites: list[tuple[int, tuple[Instruction, int]]] = []
    paths.walk(
        paths.forward,
        [(index, i.lane_mask) for index, i in enumerate(paths.instructions) if i.lane_mask],
        after_read,
    )
    paths.walk(paths.forward, overwrites, after_write)


def _sgpr_writes(paths: _Paths) -> None:
    """Once a VALU has read an SGPR's pair, a write of it needs a wait before the next VALU reads it.

    This looks only along straight code, and takes any memory access for such a wait.
    """
    was_read = by_salu = by_valu = salus = 0
    for index, i in enumerate(paths.instructions):
        if paths.backward[index] != [index - 1]:
            was_read = by_salu = by_valu = 0
        if i.format in VMEM | {"SMEM"} or i.target is not None:
            by_salu = by_valu = 0
        by_salu *= not awaits_dependency(i, SA_SDST)
        by_valu &= ~(_VCC * awaits_dependency(i, VA_VCC) | ~_VCC * awaits_dependency(i, VA_SDST))
        if i.format in VALU:
            if i.reads & (by_salu | by_valu):
                raise Fault("hazard", "a VALU reads an SGPR too soon after it was overwritten").at(i)
            read = i.reads & _BELOW_M0
            was_read |= read | (read & _EVEN) << 1 | (read & ~_EVEN) >> 1
            by_valu |= i.writes & was_read
            by_salu *= not i.writes & SCALAR_REGISTERS  # It waits for the SALUs by itself.
        elif i.format in SALU:
            salus += 1
            by_salu *= salus < _SALUS_THAT_CURE
            by_valu *= not (i.reads | i.writes) & _BELOW_M0  # Likewise, for the VALUs.
            if i.writes & was_read:
                by_salu, salus = by_salu | i.writes & was_read, salus * bool(by_salu)


def _clauses(instructions: list[Instruction], chip: Chip) -> None:
    for index, clause in enumerate(instructions):
        if clause.name != "s_clause":
            continue
        for member in instructions[index + 1 : index + 2 + clause.field(0, 6)]:
            if (
                member.format in SALU | {"EXP"}
                or member.target is not None
                or member.name in ("s_waitcnt", "s_endpgm")
            ):
                raise Fault("hazard", f"a clause cannot hold this instruction ({clause})").at(member)
            if Hazard.SCATTERED_ADDRESSES in chip.hazards and member.format == "MIMG" and member.size > 8:
                raise Fault("hazard", f"a clause holds scattered image addresses ({clause})").at(member)


# With the wave sizes that have each.
_SEQUENCES = {
    Hazard.TRANSCENDENTAL_RESULT: (_transcendental_results, (32, 64)),
    Hazard.PARAMETER_LOADS: (_parameter_loads, (32, 64)),
    Hazard.PARTIAL_FORWARDING: (_partial_forwarding, (64,)),
    Hazard.LANE_MASK_WRITE: (_lane_masks, (64,)),
    Hazard.SGPR_WRITE_AFTER_VECTOR_READ: (_sgpr_writes, (32, 64)),
}


def check_sequences(instructions: list[Instruction], predecessors: list[list[int]], chip: Chip) -> None:
    _clauses(instructions, chip)
    paths = _Paths(instructions, predecessors)
    for hazard, (check, wave_sizes) in _SEQUENCES.items():
        if hazard in chip.hazards and instructions and instructions[0].wave_size in wave_sizes:
            check(paths)
