"""Removes stores to shared memory that no load can see. Specialisation leaves many."""

from fossil_compiler.ir.facts import Facts
from fossil_compiler.ir.fold import WORD
from fossil_compiler.ir.nodes import Function, If, Loop, Node, walk
from fossil_compiler.opt.dead import remove_dead

_WIDEST = 8  # bytes of one value


def remove_unread_stores(function: Function) -> None:
    """A load may be there only for such a store, so this repeats."""
    while function.launch.lds_bytes and (unread := _unread_stores(function)):
        constructs = [node for node in walk(function.body) if isinstance(node, If | Loop)]
        for region in (function.body, *(region for node in constructs for region in node.regions)):
            region[:] = [node for node in region if node not in unread]
        remove_dead(function)
    if function.launch.lds_bytes and not _accesses(function, "load_shared", "atomic_shared"):
        function.launch.lds_bytes = 0


def _accesses(function: Function, *names: str) -> list[Node]:
    return [node for node in walk(function.body) if node.op.name in names]


def _unread_stores(function: Function) -> set[Node]:
    facts = Facts(function)

    def reach(node: Node) -> tuple[int, int]:
        """The first byte that it may touch, and one beyond the last."""
        size = _WIDEST if node.attr.atomic else node.attr.size * max(len(node.args) - 1, 1)
        end = node.attr.offset + facts.bound(node.args[0]) + size
        return node.attr.offset if end <= WORD else 0, end  # the sum may wrap

    read = _joined(sorted(map(reach, _accesses(function, "load_shared", "atomic_shared"))))
    written = {node: reach(node) for node in _accesses(function, "store_shared")}
    return {
        node
        for node, (start, end) in written.items()
        if not any(first < end and start < last for first, last in read)
    }


def _joined(ranges: list[tuple[int, int]]) -> list[tuple[int, int]]:
    joined: list[tuple[int, int]] = []
    for start, end in ranges:
        if joined and start <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        else:
            joined.append((start, end))
    return joined
