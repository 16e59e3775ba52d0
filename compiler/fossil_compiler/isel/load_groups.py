"""Finds the loads of a region that one wider instruction can do together."""

from collections.abc import Iterator

from fossil_compiler.ir.nodes import Node, Region
from fossil_compiler.ir.opcodes import OPS
from fossil_compiler.isel.selection import CONST, Selection

_DESCRIPTOR, _FETCH_VERTEX = OPS["descriptor"], OPS["fetch_vertex"]
_LOAD_SHARED, _PUSH_CONSTANT = OPS["load_shared"], OPS["push_constant"]
_LOAD_GLOBAL = OPS["load_global"]
_LOADS = {_DESCRIPTOR, _FETCH_VERTEX, _LOAD_SHARED, _PUSH_CONSTANT, OPS["load_buffer"], _LOAD_GLOBAL}
_STORES = {OPS[f"store_{space}"] for space in ("buffer", "global", "shared", "scratch")} | {
    OPS["image_write"]
}
_FARTHEST = 160  # nodes from a group's first load to its last: merging lengthens live ranges


def span(load: Node) -> tuple[int, int]:
    """The constant part of a load's address, and the bytes that it reads."""
    if load.op is _FETCH_VERTEX:
        return load.attr[0], 4
    address = load.args[-1]
    offset = load.attr.offset + (address.attr if address.op is CONST else 0)
    return offset & 0xFFFFFFFF, load.bits >> 3 if load.op is _DESCRIPTOR else load.attr.size


def alignment(access: Node, address: Node, offset: int) -> int:
    """The largest power of two, up to 16, known to divide the address plus `offset`."""
    if access.args[0].bits == 64:  # nothing more is known of a physical address
        return int(access.attr.size)
    known = offset | 16 | (0 if address.op is CONST else access.attr.align)
    return known & -known


def _is_constant(load: Node) -> bool:
    return load.op in (_DESCRIPTOR, _FETCH_VERTEX, _PUSH_CONSTANT) or bool(load.attr.readonly)


def find_load_groups(s: Selection, region: Region) -> None:
    """Fill `s.load_groups`: each load maps to all that are loaded with it, sorted by address."""
    pending: dict[object, tuple[int, list[Node]]] = {}
    runs: list[list[Node]] = []
    for position, node in enumerate(region):
        op = node.op
        if op in _STORES:
            pending = {key: run for key, run in pending.items() if _is_constant(run[1][0])}
        elif op.effect:
            pending.clear()
        elif op in _LOADS and (op is not _FETCH_VERTEX or node.attr[1] == 32):
            *others, address = node.args
            base = None if address.op is CONST and op is not _FETCH_VERTEX else address
            kind = node.attr.set if op is _DESCRIPTOR else None if op is _FETCH_VERTEX else node.attr[3:]
            key = (op, *others, base, kind, node in s.level)
            if key not in pending or position - pending[key][0] > _FARTHEST:
                pending[key] = (position, [])
                runs.append(pending[key][1])
            pending[key][1].append(node)
    for run in runs:
        if len(run) > 1:
            run.sort(key=span)
            for group in _scalar_groups(run) if run[0] not in s.level else _vector_groups(run):
                for load in group:
                    s.load_groups[load] = group


def _scalar_groups(run: list[Node]) -> Iterator[list[Node]]:
    """Scalar loads come in powers of two. A buffer's may be up to half holes; a pointer's stay inside."""
    spans = [span(load) for load in run]
    may_overshoot = run[0].op not in (_DESCRIPTOR, _PUSH_CONSTANT, _LOAD_GLOBAL)
    first = 0
    while first < len(run):
        start, end, used = spans[first][0], first + 1, 0
        for last in range(first, len(run)):
            offset, size = spans[last]
            extent = offset + size - start
            if extent > 64 or size < 4:
                break
            used += size
            width = 1 << (extent - 1).bit_length()
            if (2 * used > width and may_overshoot) or (2 * used >= width == extent):
                end = last + 1
        yield run[first:end]
        first = end


def _vector_groups(run: list[Node]) -> Iterator[list[Node]]:
    """Vector loads take whole, aligned dwords without holes; LDS can also pair any two near ones."""
    spans = [span(load) for load in run]
    first = 0
    while first < len(run):
        load, (start, _) = run[first], spans[first]
        aligned = 4 if load.op is _FETCH_VERTEX else alignment(load, load.args[-1], start)
        most = 16 if load.op is not _LOAD_SHARED or aligned == 16 else 8
        end, reached = first + 1, start
        for last in range(first, len(run) if aligned >= 4 else first):
            offset, size = spans[last]
            if offset > reached or offset % size or offset + size - start > most:
                break
            reached = max(reached, offset + size)
            if (reached - start) % 4 == 0:
                end = last + 1
        if load.op is _LOAD_SHARED and end == first + 1 < len(run) and aligned >= 4:
            offset, size = spans[end]
            if size == spans[first][1] == 4 and offset % 4 == 0 and offset < 1024:
                end += 1
        yield run[first:end]
        first = end
