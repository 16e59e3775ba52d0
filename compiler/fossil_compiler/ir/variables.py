"""Turns assignments to variables into SSA values while structured code is built.

A value that reaches a join along one path only gets no phi there, since most are never used again.
`export_escaping` adds the phis for those that are.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import compress, count
from operator import ne
from typing import Any

from fossil_compiler.ir.builder import Builder
from fossil_compiler.ir.nodes import Function, If, Loop, Node, Region
from fossil_compiler.ir.opcodes import BREAK, CONST, PHI, UNDEF
from fossil_spirv.errors import Unsupported

CHOSEN_HANDLE = "variable pointers (a pointer, image or sampler chosen at run time)"

Scalars = Sequence[Any]
"""A variable's value. It is replaced, never changed. Besides nodes it may hold handles."""

Changes = dict[Hashable, Scalars | None]
"""By variable. None stands for one that does not exist."""


class State:
    """Each variable's scalars. An arm's changes can be taken back, at a cost that follows their number."""

    def __init__(self) -> None:
        self._current: Changes = {}
        self._journals: list[Changes] = []  # for each open arm, what it has overwritten
        self.ages: dict[Hashable, int] = {}

    def __getitem__(self, key: Hashable) -> Scalars:
        scalars = self._current[key]
        assert scalars is not None
        return scalars

    def __setitem__(self, key: Hashable, scalars: Scalars | None) -> None:
        self.ages.setdefault(key, len(self.ages))
        if self._journals:
            self._journals[-1].setdefault(key, self._current.get(key))
        self._current[key] = scalars

    def get(self, key: Hashable) -> Scalars | None:
        return self._current.get(key)

    def pop(self, key: Hashable) -> Scalars | None:
        scalars, self[key] = self._current.get(key), None
        return scalars

    def begin(self) -> int:
        """Open an arm. Returns its depth."""
        self._journals.append({})
        return len(self._journals) - 1

    def changes_since(self, depth: int) -> Changes:
        return {key: self._current[key] for journal in self._journals[depth:] for key in journal}

    def take_back(self) -> None:
        self._current.update(self._journals.pop())


def _is_undefined(value: Any) -> bool:
    return value.__class__ is Node and value.op is UNDEF


class Variables:
    """The functions that emit arms and bodies return whether control reaches their end."""

    def __init__(self, builder: Builder) -> None:
        self.builder = builder
        self.state = State()
        self._loops: list[tuple[int, list[Changes]]] = []  # the depth of each, and the changes at its breaks

    def branch(
        self,
        condition: Node,
        then: Callable[[], bool],
        otherwise: Callable[[], bool],
        attr: str | None = None,
    ) -> bool:
        if condition.op is CONST or condition.op is UNDEF:
            return then() if condition.attr else otherwise()
        builder = self.builder
        regions, states = [], []
        for arm in (then, otherwise):
            scope, depth = builder.open(), self.state.begin()
            states.append(self.state.changes_since(depth) if arm() else None)
            self.state.take_back()
            regions.append(builder.close(scope))
        places, columns = self._merge([state for state in states if state is not None])
        values = [
            None if state is None else [row[arm] for row in columns] for arm, state in enumerate(states)
        ]
        results = builder.join(condition, regions[0], values[0], regions[1], values[1], attr)
        return self._assign(places, results)

    def loop(self, written: Iterable[Hashable], body: Callable[[], bool], attr: str | None = None) -> bool:
        """`written` names every variable whose value may pass from one iteration to the next."""
        builder, state = self.builder, self.state
        depth = state.begin()
        carried = []
        for key in dict.fromkeys(written):
            if (scalars := state.get(key)) is not None:
                state[key] = list(scalars)
                carried += [(key, index, value) for index, value in enumerate(scalars)]
        numbers = [(key, index, value) for key, index, value in carried if isinstance(value, Node)]
        node = builder.open_loop([value for _, _, value in numbers], attr)
        self._assign([(key, index) for key, index, _ in numbers], node.params)
        self._loops.append((depth, []))
        following = None
        if body():
            if any(
                not isinstance(value, Node) and self._at(key, index, value) != value
                for key, index, value in carried
            ):
                raise Unsupported(CHOSEN_HANDLE)
            following = [
                last if isinstance(last := self._at(key, index, param), Node) else param
                for (key, index, _), param in zip(numbers, node.params, strict=True)
            ]
        state.take_back()
        places, columns = self._merge(self._loops.pop()[1])
        for index, leave in enumerate(builder.breaks):
            leave.args = tuple([row[index] for row in columns])
        if not self._assign(places, builder.close_loop(node, following)):
            return False
        unchanged = [
            (key, index, first)
            for (key, index, first), param, last in zip(
                numbers, node.params, following or node.params, strict=True
            )
            if last is param and self._at(key, index, None) is param
        ]
        return self._assign([(key, index) for key, index, _ in unchanged], [first for *_, first in unchanged])

    def _at(self, key: Hashable, index: int, default: Any) -> Any:
        scalars = self.state.get(key)
        return default if scalars is None else scalars[index]

    def leave(self) -> None:
        depth, at_breaks = self._loops[-1]
        at_breaks.append(self.state.changes_since(depth))
        self.builder.leave()

    def _merge(self, paths: list[Changes]) -> tuple[list[tuple[Hashable, int]], list[Sequence[Node]]]:
        """Make the state what the paths agree on. Returns the places where they differ, and their values."""
        state = self.state
        places: list[tuple[Hashable, int]] = []
        rows: list[Sequence[Node]] = []
        for key in sorted({key for path in paths for key in path}, key=state.ages.__getitem__):
            before = state.get(key)
            versions = [path.get(key, before) for path in paths]
            present = [version for version in versions if version is not None]
            if not present:
                state[key] = None
                continue
            state[key] = scalars = list(present[0])
            differing = {at for other in present[1:] for at in compress(count(), map(ne, scalars, other))}
            for index in sorted(differing):
                row = [version[index] for version in present]
                defined = [value for value in row if not _is_undefined(value)] or row
                scalars[index] = first = defined[0]
                if defined.count(first) < len(defined):
                    if not all(isinstance(value, Node) for value in row):
                        raise Unsupported(CHOSEN_HANDLE)
                    undefined = self.builder.undef(first.bits)
                    places.append((key, index))
                    rows.append([undefined if version is None else version[index] for version in versions])
        return places, rows

    def _assign(self, places: list[tuple[Hashable, int]], values: Sequence[Node] | None) -> bool:
        """The places are in lists that were just made, so nothing else sees them change."""
        if values is None:
            return False
        state: Any = self.state
        for (key, index), value in zip(places, values, strict=True):
            state[key][index] = value
        return True


@dataclass(eq=False)
class _Frame:
    """A region, as seen by the values that leave it."""

    parent: "_Frame | None"
    owner: If | Loop | None
    is_open: bool = True
    end: Node | None = None
    ends_at: int = 0


@dataclass
class _Exporter:
    homes: dict[Node, tuple[_Frame, int]] = field(default_factory=dict)
    exits: dict[Node, list[_Frame]] = field(default_factory=dict)
    exported: dict[tuple[Node, Node], Node] = field(default_factory=dict)

    def region(self, region: Region, frame: _Frame, loop: Loop | None) -> None:
        homes = self.homes
        for node in region:
            for arg in node.args:
                if arg in homes and not homes[arg][0].is_open:
                    node.args = tuple([self._visible(arg, frame, len(homes)) for arg in node.args])
                    break
            homes[node] = frame, len(homes)
            if not node.bits and isinstance(node, If | Loop):
                self.exits[node] = []
                if isinstance(node, If):
                    self.region(node.then, _Frame(frame, node), loop)
                    self.region(node.otherwise, _Frame(frame, node), loop)
                else:
                    inner = _Frame(frame, node)
                    homes.update(dict.fromkeys(node.params, (inner, len(homes))))
                    self.region(node.body, inner, node)
                homes.update(dict.fromkeys(node.results, (frame, len(homes))))
        frame.is_open, frame.end, frame.ends_at = False, region[-1], len(homes) - 1
        left = loop if region[-1].op is BREAK else frame.owner if isinstance(frame.owner, If) else None
        if left is not None:
            self.exits[left].append(frame)

    def _visible(self, value: Node, frame: _Frame, position: int) -> Node:
        """The value as it can be used at a position in a frame; undefined where it was not computed."""
        if value not in self.homes:
            return value
        home, defined_at = self.homes[value]
        around = [frame]
        while around[-1].parent is not None:
            around.append(around[-1].parent)
        if home in around and defined_at <= position:
            return value
        while home.parent is not None and home.parent not in around:
            home = home.parent
        owner = home.owner
        if defined_at > position or owner is None or any(outer.owner is owner for outer in around):
            return Node(UNDEF, (), value.bits)
        if (value, owner) not in self.exported:
            sources = [self._visible(value, out, out.ends_at) for out in self.exits[owner]]
            phi = self.exported[value, owner] = Node(UNDEF, (), value.bits)
            if any(source.op is not UNDEF for source in sources):
                phi.op = PHI
                owner.results.append(phi)
                for out, source in zip(self.exits[owner], sources, strict=True):
                    assert out.end is not None
                    out.end.args += (source,)
        return self.exported[value, owner]


def export_escaping(function: Function) -> None:
    """Hand every value that is used outside its region out through results."""
    if any(isinstance(node, If | Loop) for node in function.body if not node.bits):
        _Exporter().region(function.body, _Frame(None, None), None)
