"""Blocks, edges and the EXEC mask: how lanes leave a scope, and how helper lanes are kept quiet.

Every divergent scope holds the mask of lanes to turn back on at its end. A break or discard takes its
lanes out of the masks of the scopes that it leaves, so no other state is needed.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from fossil_compiler.ir.nodes import Node
from fossil_compiler.isa.opcodes import OPCODES
from fossil_compiler.isel.booleans import active_mask, mask
from fossil_compiler.isel.selection import Scope, Selection, selects
from fossil_compiler.mir.model import Block, Fields, Instr, Value


def lane_edge(source: Block, target: Block) -> None:
    source.succs.append(target)
    target.preds.append(source)


def branch(source: Block, name: str, target: Block) -> None:
    source.exits.append(Instr(OPCODES[name], [], [], Fields(block=target)))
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
            s.block.exits.append(s.set_mask("s_andn2", scope.saved, scope.saved, lanes))


def drop_lanes(s: Selection, condition: Node, negate: bool, scopes: list[Scope]) -> None:
    """Turn off the lanes where a condition holds, until all of `scopes` have ended."""
    nested = any(scope.saved for scope in scopes)
    lanes = (active_mask if nested else mask)(s, condition, negate)
    remove_lanes(s, lanes, scopes)
    s.block.exits.append(s.set_mask("s_andn2", s.wave.exec, s.wave.exec, lanes))


@selects("discard demote")
def _discard(s: Selection, node: Node) -> None:
    s.discards = True
    if node.op.name == "discard" or s.live_lanes is None:
        drop_lanes(s, node.args[0], False, s.scopes)
        skip_if_empty(s)
        return
    lanes = s.wave.exec if mask(s, node.args[0]) is s.wave.true else active_mask(s, node.args[0])
    s.block.exits.append(s.set_mask("s_andn2", s.live_lanes, s.live_lanes, lanes))
    branch(s.block, "s_cbranch_scc0", s.all_discarded)
    fall_into(s, like(s.block))


def enter_whole_quad_mode(s: Selection) -> None:
    s.live_lanes = s.to_mask("p_copy", s.wave.exec)
    s.block.instrs.append(s.set_mask("s_wqm", s.wave.exec, s.wave.exec))


def leave_whole_quad_mode(s: Selection) -> None:
    assert s.live_lanes is not None
    s.block.instrs.append(s.set_mask("s_and", s.wave.exec, s.wave.exec, s.live_lanes))
    s.live_lanes = None
    s.within_exec.clear()
    if s.discards:
        skip_if_empty(s)


@contextmanager
def with_whole_quads(s: Selection) -> Iterator[None]:
    """Only for the end of a shader, where the lanes that are off hold nothing."""
    if s.live_lanes is not None:
        yield
        return
    saved = s.to_mask("p_copy", s.wave.exec)
    s.block.instrs.append(s.set_mask("s_wqm", s.wave.exec, s.wave.exec))
    yield
    s.block.instrs.append(s.set_mask("s_mov", s.wave.exec, saved))


@contextmanager
def without_helpers(s: Selection) -> Iterator[None]:
    if s.live_lanes is None:
        yield
        return
    saved = s.mask_op("s_and_saveexec", s.live_lanes)
    yield
    s.block.instrs.append(s.set_mask("s_mov", s.wave.exec, saved))
