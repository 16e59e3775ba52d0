"""Blocks, edges and the EXEC mask: how lanes leave a scope, and how helper lanes are kept quiet.

Every divergent scope holds the mask of lanes to turn back on at its end. A break or discard takes its
lanes out of the masks of the scopes that it leaves, so no other state is needed.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from fossil_compiler.ir.nodes import Node
from fossil_compiler.isa.opcodes import OPCODES
from fossil_compiler.isel.booleans import TRUE, active_mask, mask
from fossil_compiler.isel.selection import Scope, Selection, selects
from fossil_compiler.mir.model import EXEC, Block, Instr, Value


def lane_edge(source: Block, target: Block) -> None:
    source.succs.append(target)
    target.preds.append(source)


def branch(source: Block, name: str, target: Block) -> None:
    source.exits.append(Instr(OPCODES[name], [], [], {"target": target}))
    wave_edge(source, target)


def wave_edge(source: Block, target: Block) -> None:
    if target not in source.wave_succs:
        source.wave_succs.append(target)
        target.wave_preds.append(source)


def start(s: Selection, block: Block) -> None:
    block.index = len(s.program.blocks)
    s.program.blocks.append(block)
    s.block = block
    s.within_exec.clear()


def fall_into(s: Selection, block: Block) -> None:
    lane_edge(s.block, block)
    wave_edge(s.block, block)
    start(s, block)


def like(block: Block, weight: float = 1.0) -> Block:
    return Block(block.loop_depth, block.weight * weight)


def resume_point(s: Selection) -> Block:
    """Where the wave goes when no lane is left here."""
    return next((scope.resume for scope in reversed(s.scopes) if scope.saved), s.all_discarded)


def skip_if_empty(s: Selection) -> None:
    """Scalar code must not run without lanes: its addresses and loop counts could be garbage."""
    branch(s.block, "s_cbranch_execz", resume_point(s))
    fall_into(s, like(s.block))


def remove_lanes(s: Selection, lanes: Value, scopes: list[Scope]) -> None:
    for scope in scopes:
        if scope.saved is not None:
            scope.lost_lanes = True
            s.block.exits.append(Instr(OPCODES["s_andn2_b64"], [scope.saved], [scope.saved, lanes]))


def drop_lanes(s: Selection, condition: Node, negate: bool, scopes: list[Scope]) -> None:
    """Turn off the lanes where a condition holds, until all of `scopes` have ended."""
    nested = any(scope.saved for scope in scopes)
    lanes = (active_mask if nested else mask)(s, condition, negate)
    remove_lanes(s, lanes, scopes)
    s.block.exits.append(Instr(OPCODES["s_andn2_b64"], [EXEC], [EXEC, lanes]))


@selects("discard demote")
def _discard(s: Selection, node: Node) -> None:
    s.discards = True
    if node.op.name == "discard" or s.live_lanes is None:
        drop_lanes(s, node.args[0], False, s.scopes)
        skip_if_empty(s)
        return
    lanes = EXEC if mask(s, node.args[0]) is TRUE else active_mask(s, node.args[0])
    s.block.exits.append(Instr(OPCODES["s_andn2_b64"], [s.live_lanes], [s.live_lanes, lanes]))
    branch(s.block, "s_cbranch_scc0", s.all_discarded)
    fall_into(s, like(s.block))


def enter_whole_quad_mode(s: Selection) -> None:
    s.live_lanes = s.salu("p_copy", EXEC, size=8)
    s.emit("s_wqm_b64", [EXEC], [EXEC])


def leave_whole_quad_mode(s: Selection) -> None:
    assert s.live_lanes is not None
    s.emit("s_and_b64", [EXEC], [EXEC, s.live_lanes])
    s.live_lanes = None
    s.within_exec.clear()
    if s.discards:
        skip_if_empty(s)


@contextmanager
def without_helpers(s: Selection) -> Iterator[None]:
    if s.live_lanes is None:
        yield
        return
    saved = s.salu("s_and_saveexec_b64", s.live_lanes, size=8)
    yield
    s.emit("s_mov_b64", [EXEC], [saved])
