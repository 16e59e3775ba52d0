"""Structured control flow as blocks: scalar branches where it is uniform, EXEC masks where it is not."""

from fossil_compiler.ir.nodes import If, Loop, Node, Region
from fossil_compiler.ir.opcodes import OPS
from fossil_compiler.isa.opcodes import OPCODES
from fossil_compiler.isel import lanes
from fossil_compiler.isel.booleans import active_mask, mask, set_scc
from fossil_compiler.isel.lanes import branch, fall_into, lane_edge, like, start, wave_edge
from fossil_compiler.isel.load_groups import find_load_groups
from fossil_compiler.isel.selection import HANDLERS, UNDEF, Scope, Selection, selects
from fossil_compiler.mir.model import NONE, SGPR, VGPR, Block, Instr, Value

_BREAK = OPS["break"]
_LOOP_WEIGHTS = (8, 4)  # assumed trips of the outermost loops; deeper ones take 2

Phi = Instr | Value
"""A phi instruction, or the lane mask in which a boolean is gathered across divergent edges."""


def select_nodes(s: Selection, nodes: Region) -> None:
    if s.program.options.merge_loads:
        find_load_groups(s, nodes)
    values, defined_in = s.values, s.defined_in
    for node in nodes:
        if not s.reachable:
            return
        value = HANDLERS[node.op](s, node)
        if value is not None:
            values[node] = value
            defined_in[node] = s.block


def _region(s: Selection, region: Region) -> bool:
    """Select a region. Returns whether lanes reach its `yield`, which the caller handles."""
    s.reachable = True
    select_nodes(s, region[:-1])
    if s.reachable and region[-1].op is _BREAK:
        _break(s, region[-1])
    return s.reachable


def _make_phis(s: Selection, nodes: list[Node], block: Block, divergent: bool) -> list[Phi]:
    phis: list[Phi] = []
    for node in nodes:
        if node.bits == 1 and divergent:
            s.values[node] = s.to_mask("p_copy", s.wave.false)
            phis.append(s.values[node])
            continue
        if node.bits == 1:
            s.values[node] = s.program.mask()
        else:
            s.values[node] = s.program.temp(VGPR if node in s.level else SGPR, node.bits >> 3)
        block.phis.append(Instr(OPCODES["p_phi"], [s.values[node]], []))
        phis.append(block.phis[-1])
    return phis


def _pass_values(
    s: Selection,
    target: Block,
    phis: list[Phi],
    args: tuple[Node, ...],
    only: tuple[Node, bool] | None = None,
) -> None:
    """Add the lanes' edge to `target`. `only` is the condition under which active lanes take it."""
    for phi, arg in zip(phis, args, strict=True):
        if isinstance(phi, Instr):
            phi.srcs.append(NONE if arg.op is UNDEF else mask(s, arg) if arg.bits == 1 else s.value(arg))
            continue
        value = mask(s, arg)
        if value is not s.wave.false:
            taken = active_mask(s, *only) if only else s.wave.exec
            if value is not s.wave.true:
                taken = s.mask_op("s_and", value, taken)
            s.block.instrs.append(s.set_mask("s_or", phi, phi, taken))
    lane_edge(s.block, target)


def _branch_if(s: Selection, condition: Node, negate: bool, target: Block) -> None:
    negate ^= set_scc(s, condition, s.block.exits)
    branch(s.block, "s_cbranch_scc0" if negate else "s_cbranch_scc1", target)


def _innermost_loop(s: Selection) -> tuple[Scope, list[Scope]]:
    """The loop that a break leaves, and the divergent arms between it and here."""
    position = max(i for i, scope in enumerate(s.scopes) if scope.loop)
    return s.scopes[position], s.scopes[position + 1 :]


def _break(s: Selection, node: Node) -> None:
    loop, arms = _innermost_loop(s)
    _pass_values(s, loop.resume, loop.phis, node.args)
    lanes.remove_lanes(s, s.wave.exec, arms)
    branch(s.block, "s_branch", arms[-1].resume if arms else loop.resume)
    s.reachable = False


def _break_if(s: Selection, condition: Node, negate: bool, node: Node) -> None:
    loop, arms = _innermost_loop(s)
    _pass_values(s, loop.resume, loop.phis, node.args, (condition, negate))
    if arms or condition in s.level:
        lanes.drop_lanes(s, condition, negate, arms)
        lanes.skip_if_empty(s)
    else:
        _branch_if(s, condition, negate, loop.resume)
        fall_into(s, like(s.block))


def _arm(s: Selection, region: Region, merge: Block, phis: list[Phi]) -> None:
    outer = s.memo
    s.memo = outer.copy()
    if _region(s, region):
        _pass_values(s, merge, phis, region[-1].args)
    s.memo = outer


def _is_empty(region: Region) -> bool:
    return len(region) == 1 and region[0].op is not _BREAK


@selects("if")
def _if(s: Selection, node: Node) -> None:
    assert isinstance(node, If)
    condition, first, second = node.args[0], node.then, node.otherwise
    negate = _is_empty(first)
    if negate:
        first, second = second, first
    if len(first) == 1 and first[0].op is _BREAK and _is_empty(second) and not node.results:
        _break_if(s, condition, negate, first[0])
        return
    head, merge = s.block, like(s.block)
    divergent = condition in s.level
    phis = _make_phis(s, node.results, merge, divergent)
    if _is_empty(second):
        _pass_values(s, merge, phis, second[-1].args, (condition, not negate))
    weight = 0.75 if divergent else 0.5
    second_block = None if _is_empty(second) else like(head, weight)
    if not divergent:
        _branch_if(s, condition, not negate, second_block or merge)
        fall_into(s, like(head, weight))
        _arm(s, first, merge, phis)
        if s.reachable:
            branch(s.block, "s_branch", merge)
        if second_block:
            lane_edge(head, second_block)
            start(s, second_block)
            _arm(s, second, merge, phis)
            if s.reachable:
                wave_edge(s.block, merge)
        s.reachable = bool(merge.preds)
        if s.reachable:
            start(s, merge)
        return

    scope = Scope(like(head) if second_block else merge, s.program.mask())
    assert scope.saved is not None
    head.exits.append(s.set_mask("s_and_saveexec", scope.saved, mask(s, condition, negate)))
    branch(head, "s_cbranch_execz", scope.resume)
    fall_into(s, like(head, weight))
    s.scopes.append(scope)
    _arm(s, first, merge, phis)
    if s.reachable:
        wave_edge(s.block, scope.resume)
    if second_block:
        start(s, scope.resume)
        s.block.exits.append(s.set_mask("s_andn2", s.wave.exec, scope.saved, s.wave.exec))
        scope.resume = merge
        branch(s.block, "s_cbranch_execz", merge)
        wave_edge(s.block, second_block)
        lane_edge(head, second_block)
        start(s, second_block)
        _arm(s, second, merge, phis)
        if s.reachable:
            wave_edge(s.block, merge)
    _close(s)


def _close(s: Selection) -> None:
    """End the innermost scope and turn its lanes back on."""
    scope = s.scopes.pop()
    s.reachable = bool(scope.resume.preds)
    if not scope.resume.wave_preds:
        return
    start(s, scope.resume)
    if scope.saved is None:
        return
    s.block.instrs.append(s.set_mask("s_mov", s.wave.exec, scope.saved))
    if not s.reachable:
        s.block.phis.clear()
        branch(s.block, "s_branch", lanes.resume_point(s))
    elif scope.lost_lanes:
        lanes.skip_if_empty(s)


@selects("loop")
def _loop(s: Selection, node: Node) -> None:
    assert isinstance(node, Loop)
    before = s.block
    repeats = node.body[-1].op is not _BREAK
    trips = _LOOP_WEIGHTS[before.loop_depth] if before.loop_depth < len(_LOOP_WEIGHTS) else 2
    header = Block(before.loop_depth + 1, before.weight * trips) if repeats else like(before)
    divergent = node in s.divergent_loops
    scope = Scope(like(before), s.to_mask("p_copy", s.wave.exec) if divergent else None, node)
    scope.phis = _make_phis(s, node.results, scope.resume, divergent)
    params = _make_phis(s, node.params, header, False)
    _pass_values(s, header, params, node.args)
    wave_edge(before, header)
    start(s, header)
    s.scopes.append(scope)
    _arm(s, node.body, header, params)
    if s.reachable:
        branch(s.block, "s_branch", header)
    _close(s)
