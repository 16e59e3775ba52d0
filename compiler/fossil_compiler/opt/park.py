"""Keeps values in scratch when more of them live across many branches than a register file holds.

The register allocator would spill them too, but only after tracking each of them through each block.
"""

from bisect import insort
from dataclasses import dataclass, field

from fossil_compiler.ir.nodes import Function, If, Loop, Node, Region
from fossil_compiler.ir.opcodes import CONST, OPS, Access
from fossil_compiler.opt.arrays import reserve_scratch
from fossil_compiler.options import Options

_LONG = 128  # in the time of `_Lives`, in which an `if` takes 4
_TOO_MANY = 256
_KEPT = 32  # few, since each costs time in every block


@dataclass
class _Lives:
    """Time is the number of regions that have begun or ended."""

    now: int = 0
    born: dict[Node, int] = field(default_factory=dict)
    last_used: dict[Node, int] = field(default_factory=dict)

    def trace(self, region: Region) -> None:
        self.now += 1
        for node in region:
            for arg in node.args:
                self.last_used[arg] = self.now
            if node.bits:
                self.born[node] = self.now
            elif isinstance(node, If | Loop):
                for inner in node.regions:
                    self.trace(inner)
                self.born.update(dict.fromkeys(node.results, self.now))
        self.now += 1


def _evicted(lives: list[tuple[int, int]], room: int) -> list[int]:
    """The indices of the lives that end last, wherever more than `room` overlap."""
    alive: list[tuple[int, int]] = []
    evicted = []
    for index, (start, end) in enumerate(lives):
        while alive and alive[0][0] < start:
            del alive[0]
        insort(alive, (end, index))
        if len(alive) > room:
            evicted.append(alive.pop()[1])
    return evicted


def park_values(function: Function, options: Options) -> None:
    lives = _Lives()
    lives.trace(function.body)
    if lives.now < _LONG:
        return
    spans = {
        node: (born, lives.last_used[node])
        for node, born in lives.born.items()
        if node.bits <= 32 and lives.last_used.get(node, born) - born >= _LONG
    }
    if _evicted(list(spans.values()), _TOO_MANY):
        values = list(spans)
        parked = [values[index] for index in _evicted(list(spans.values()), _KEPT)]
        _rewrite(function.body, {value: reserve_scratch(function.launch, 4) for value in parked})


def _word(pattern: int) -> Node:
    return Node(CONST, (), 32, pattern)


def _rewrite(region: Region, slots: dict[Node, int]) -> None:
    def append(name: str, args: tuple[Node, ...], bits: int, attr: Access | None = None) -> Node:
        region.append(Node(OPS[name], args, bits, attr))
        return region[-1]

    def access(value: Node) -> Access:
        return Access(slots[value], 2 if value.bits == 16 else 4)

    def loaded(value: Node) -> Node:
        word = append("load_scratch", (_word(0),), 16 if value.bits == 16 else 32, access(value))
        return append("ine", (word, _word(0)), 1) if value.bits == 1 else word

    nodes = list(region)
    region.clear()
    for node in nodes:
        node.args = tuple([loaded(arg) if arg in slots else arg for arg in node.args])
        region.append(node)
        values = [node]
        if isinstance(node, If | Loop):
            values = node.results
            for inner in node.regions:
                _rewrite(inner, slots)
        for value in filter(slots.__contains__, values):
            word = append("select", (value, _word(1), _word(0)), 32) if value.bits == 1 else value
            append("store_scratch", (_word(0), word), 0, access(value))
