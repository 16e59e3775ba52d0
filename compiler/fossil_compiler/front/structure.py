"""From a function's blocks to statements that need only `if`, `loop` and `break`.

The blocks first become a tree in which any enclosing construct can be left, as SPIR-V allows. Then each
such exit is removed: what it skips moves into the one place that falls through to it, or, where there are
several or the exit is inside a loop, behind a flag.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from fossil_spirv.errors import InvalidSpirv, Malformed, Unsupported
from fossil_spirv.reader import Block, Definition, Instruction
from fossil_spirv.types import Type

MAX_NESTING = 100
_MAX_JOINS = 32
_MAX_CHAIN = 12  # longer chains of early exits or cases are cut up, so that they nest no deeper


@dataclass(eq=False)
class Label:
    """The end of a construct."""

    reached: bool = False


class Flag:
    """A boolean variable that says that control is on its way to a label."""


class Cases(NamedTuple):
    selector: int
    literals: list[int]
    negated: bool


class Below(NamedTuple):
    """The selector, read as unsigned, is less than the limit."""

    selector: int
    limit: int


Condition = int | Cases | Below | Flag


class Edge(NamedTuple):
    """Gives the target's phis their values."""

    source: Block
    target: Block


class Fork(NamedTuple):
    condition: Condition
    then: "list[Statement]"
    otherwise: "list[Statement]"
    hint: str | None = None


class Repeat(NamedTuple):
    body: "list[Statement]"
    blocks: list[Block]  # the header first
    end: Label
    hint: str | None


class SetFlag(NamedTuple):
    flag: Flag
    value: bool


class Result(NamedTuple):
    """An OpReturnValue's assignment."""

    value: int


class Stop(NamedTuple):
    """Control goes no further: OpKill, OpTerminateInvocation or OpUnreachable."""

    kills: bool


class Break:
    pass


class _Scope(NamedTuple):
    end: Label
    body: "list[Statement]"


Statement = Block | Edge | Fork | Repeat | SetFlag | Result | Stop | Break | _Scope | Label
"""The last two are gone from what `structure` returns. A label as a statement is an exit to it."""


def case_labels(switch: Instruction, width: int) -> dict[int, int]:
    """By literal. `width` is the selector's."""
    words, size = switch.operands[2:], 3 if width == 64 else 2
    if len(words) % size:
        raise Malformed("its last case is cut off")
    cases = (words[at : at + size] for at in range(0, len(words), size))
    return {case[0] | (case[1] << 32 if width == 64 else 0): case[-1] for case in cases}


def structure(function: Definition, booleans: dict[int, bool], types: dict[int, Type]) -> list[Statement]:
    """`booleans` are the ids that are constants."""
    joins: dict[int, set[int]] = {}
    while True:
        tree = _Tree(function, booleans, types, joins)
        try:
            body = tree.sequence(next(iter(function.blocks.values())))
            break
        except _EnteredTwice as twice:
            label, header = twice.args
            if header is None or label in joins.get(header, ()):
                raise InvalidSpirv(
                    f"control flow is not structured: block %{label} is entered twice"
                ) from None
            if sum(map(len, joins.values())) >= _MAX_JOINS:
                raise Unsupported(
                    f"more than {_MAX_JOINS} blocks where arms meet before their merge"
                ) from None
            joins.setdefault(header, set()).add(label)
    out: list[Statement] = []
    _Flattener().sequence([_Scope(tree.returned, body)], out)
    return out


def _hint(merge: Instruction, position: int, encouraged: str) -> str | None:
    return {1: encouraged, 2: "keep"}.get(merge.operands[position] & 3)


class _EnteredTwice(Exception):
    """A block's label, and that of the innermost selection around both ways into it."""


class _Tree:
    """`joins` are the blocks, by selection, where arms meet before its merge block. spirv-opt leaves such."""

    def __init__(
        self,
        function: Definition,
        booleans: dict[int, bool],
        types: dict[int, Type],
        joins: dict[int, set[int]],
    ) -> None:
        self._types = types
        self._joins = joins
        self._selections: tuple[int, ...] = ()
        self._within: dict[int, tuple[int, ...]] = {}
        self.returned = Label()
        self._blocks = function.blocks
        self._booleans = booleans
        self._open: dict[int, Label] = {}
        self._visited: list[Block] = []
        self._exits: list[int] = []  # the labels exited to, in order
        self._depth = 0

    def _block(self, label: int, source: Block) -> Block:
        if label not in self._blocks:
            raise InvalidSpirv(f"{source.terminator} leads to %{label}, which is no block of its function")
        return self._blocks[label]

    def sequence(self, block: Block | None) -> list[Statement]:
        self._depth += 1
        out: list[Statement] = []
        while block is not None:
            if self._depth > MAX_NESTING:
                raise Unsupported(f"control flow that nests more than {MAX_NESTING} deep")
            if block.label in self._within:
                common = [header for header in self._within[block.label] if header in self._selections]
                raise _EnteredTwice(block.label, common[-1] if common else None)
            self._within[block.label] = self._selections
            self._visited.append(block)
            block = self._construct(block, out) if block.merge else self._plain(block, out)
        self._depth -= 1
        return out

    def _enter(self, label: int, out: list[Statement], source: Block) -> Block | None:
        """Exit to the label if it ends an open construct. Otherwise its block comes next."""
        if label in self._open:
            self._open[label].reached = True
            self._exits.append(label)
            out.append(self._open[label])
            return None
        return self._block(label, source)

    def _edge(self, source: Block, label: int) -> list[Statement]:
        target = self._block(label, source)
        return [Edge(source, target)] if target.phis else []

    def _arm(self, source: Block, label: int) -> list[Statement]:
        out = self._edge(source, label)
        following = self._enter(label, out, source)
        return out + self.sequence(following)

    def _plain(self, block: Block, out: list[Statement]) -> Block | None:
        """Append a block and its terminator; returns the block that follows in the same sequence."""
        out.append(block)
        end = block.terminator
        if end.op == "Branch":
            target = end.operands[0]
        elif end.op == "BranchConditional":
            condition, target, other = end.operands[:3]
            selects = block.merge is not None and block.merge.op == "SelectionMerge"
            if condition in self._booleans or target == other:
                target = target if self._booleans.get(condition) else other
            elif selects or (target in self._open) == (other in self._open):
                hint = _hint(block.merge, 1, "flatten") if block.merge and selects else None
                out.append(Fork(condition, self._arm(block, target), self._arm(block, other), hint))
                return None
            elif target in self._open:
                out.append(Fork(condition, self._arm(block, target), []))
                target = other
            else:
                out.append(Fork(condition, [], self._arm(block, other)))
        else:
            self._end(block, out)
            return None
        out += self._edge(block, target)
        return self._enter(target, out, block)

    def _end(self, block: Block, out: list[Statement]) -> None:
        end = block.terminator
        if end.op == "Switch":
            out += self._switch(block)
        elif end.op in ("Return", "ReturnValue"):
            out += [Result(end.operands[0]), self.returned] if end.op == "ReturnValue" else [self.returned]
        elif end.op in ("Kill", "TerminateInvocation", "Unreachable"):
            out.append(Stop(end.op != "Unreachable"))
        else:
            raise Unsupported(f"Op{end.op}")

    def _construct(self, header: Block, out: list[Statement]) -> Block | None:
        merge = header.merge
        assert merge is not None
        end = Label()
        ends = (merge.operands[0],) if merge.op == "SelectionMerge" else (*merge.operands[:2], header.label)
        outer = {label: self._open.get(label) for label in ends}
        self._open[merge.operands[0]] = end
        body: list[Statement] = []
        if merge.op == "SelectionMerge":
            out.append(_Scope(end, self._selection(header)))
        else:
            first = len(self._visited) - 1
            again = self._open[header.label] = Label()
            latch = merge.operands[1]
            continued = self._open[latch] = again if latch == header.label else Label()
            body.extend(self.sequence(self._plain(header, body)))
            if continued is not again:
                del self._open[latch]
                body = [_Scope(continued, body)]
                if continued.reached:
                    body += self.sequence(self._block(latch, header))
            if again.reached:
                blocks = self._visited[first:]
                out.append(Repeat([_Scope(again, body)], blocks, end, _hint(merge, 2, "unroll")))
            else:
                out.append(_Scope(end, body))
        for label, before in outer.items():
            self._open.pop(label, None)
            if before is not None:
                self._open[label] = before
        return self._enter(merge.operands[0], out, header) if end.reached else None

    def _selection(self, header: Block) -> list[Statement]:
        joined = self._joins.get(header.label)
        joins = {label: Label() for label in self._blocks if label in joined} if joined else {}
        self._open |= joins
        self._selections += (header.label,)
        body: list[Statement] = []
        body.extend(self.sequence(self._plain(header, body)))
        for label, join in joins.items():
            del self._open[label]
            body = [_Scope(join, body), *self.sequence(self._blocks[label] if join.reached else None)]
        self._selections = self._selections[:-1]
        return body

    def _switch(self, header: Block) -> list[Statement]:
        selector, default = header.terminator.operands[:2]
        literals: dict[int, list[int]] = {}
        for literal, case in case_labels(header.terminator, self._types[selector].width).items():
            literals.setdefault(case, []).append(literal)
        literals.setdefault(default, [])
        starts = {case: Label() for case in literals if case not in self._open}
        cases = {}
        falls: set[tuple[int, int]] = set()
        self._open |= starts
        for label in literals:
            body: list[Statement] = []
            first = len(self._exits)
            if label in starts:
                body = self.sequence(self._block(label, header))
                falls.update((label, other) for other in self._exits[first:] if other in starts)
            else:
                self._enter(label, body, header)
            cases[label] = _Case(
                literals[label], label == default, self._edge(header, label), starts.get(label), body
            )
        for label in starts:
            del self._open[label]
        falls_to, entered = dict(falls), {label for _, label in falls}
        chains = [[label] for label in cases if label not in entered]
        for chain in chains:
            while chain[-1] in falls_to:
                chain.append(falls_to.pop(chain[-1]))
        if sum(map(len, chains)) != len(cases) or len(entered) != len(falls):
            raise InvalidSpirv(f"the cases of {header.terminator} fall through in a circle, or twice")
        return _Dispatch(selector, [[cases[label] for label in chain] for chain in chains]).statements()


class _Case(NamedTuple):
    literals: list[int]
    is_default: bool
    edge: list[Statement]  # from the switch
    start: Label | None  # where the case before falls through to; None if it only leaves a construct
    body: list[Statement]


_Chain = list[_Case]
"""Cases of which each falls through to the next."""


def _literals(chain: _Chain) -> list[int]:
    return [literal for case in chain for literal in case.literals]


class _Dispatch:
    """Tests a few chains one after the other, and finds one of many by bisection."""

    def __init__(self, selector: int, chains: list[_Chain]) -> None:
        self._selector = selector
        self._others = [chain for chain in chains if not any(case.is_default for case in chain)]
        (self._default,) = (chain for chain in chains if any(case.is_default for case in chain))

    def statements(self) -> list[Statement]:
        if len(self._others) <= _MAX_CHAIN:
            return self._in_turn(self._others, self._run(self._default))
        ordered = sorted(self._others, key=lambda chain: min(_literals(chain)))
        return self._bisect(ordered) + self._run(self._default)  # each case ends in an exit

    def _in_turn(self, chains: list[_Chain], otherwise: list[Statement]) -> list[Statement]:
        for chain in reversed(chains):
            otherwise = [Fork(Cases(self._selector, _literals(chain), False), self._run(chain), otherwise)]
        return otherwise

    def _bisect(self, chains: list[_Chain]) -> list[Statement]:
        if len(chains) <= _MAX_CHAIN // 2:
            return self._in_turn(chains, [])
        half = len(chains) // 2
        low, limit = (
            [each for chain in chains[:half] for each in _literals(chain)],
            min(_literals(chains[half])),
        )
        condition = Below(self._selector, limit) if max(low) < limit else Cases(self._selector, low, False)
        return [Fork(condition, self._bisect(chains[:half]), self._bisect(chains[half:]))]

    def _run(self, chain: _Chain) -> list[Statement]:
        """For a selector that starts somewhere in the chain. A flag is up from there on, so nothing nests."""
        running = Flag()
        out: list[Statement] = [SetFlag(running, False)] if chain[1:] else []
        for position, case in enumerate(chain):
            starts = Cases(self._selector, case.literals, False)
            if case.is_default:
                others = [*_literals(chain[:position]), *_literals(chain[position + 1 :])]
                starts = Cases(self._selector, others, True)
            if case is chain[-1]:
                out += [Fork(running, [], case.edge)] if position else case.edge
                return out + case.body
            following = chain[position + 1].start
            assert following is not None
            out.append(Fork(starts, [*case.edge, SetFlag(running, True)], []))
            out.append(
                _Scope(
                    following,
                    [Fork(running, [SetFlag(running, True), *case.body], [SetFlag(running, False)])],
                )
            )
        return out


Ends = dict[Label | None, list[list[Statement]]]
"""The lists at whose end control is, by where it is going: to a label, or (None) on to what follows."""


def _add(ends: Ends, more: Ends) -> None:
    for label, places in more.items():
        ends.setdefault(label, []).extend(places)


@dataclass
class _Flattener:
    loop: Repeat | None = None
    inside: set[Label] = field(default_factory=set)  # the labels that are inside that loop
    escapes: dict[Label, Flag] = field(default_factory=dict)

    def sequence(self, statements: list[Statement], out: list[Statement]) -> Ends:
        start, cursor, depth = len(out), out, 0
        pending: Ends = {}
        for statement in statements:
            position = len(cursor)
            ends = self._statement(statement, cursor)
            falls = ends.pop(None, [])
            if not falls or (ends and statement is statements[-1]):
                _add(pending, ends | {None: falls})
                return pending
            if not ends:
                continue
            depth += 1
            if depth > _MAX_CHAIN:
                _add(pending, ends)
                cursor, pending = _guard(out, start, pending)
                depth = 1
                continue
            if len(falls) == 1:
                cursor = falls[0]
            else:
                cursor, ends = _guard(cursor, position, ends)
            _add(pending, ends)
        return pending | {None: [cursor]}

    def _statement(self, statement: Statement, out: list[Statement]) -> Ends:
        if isinstance(statement, Label):
            return self._exit(statement, out)
        if isinstance(statement, _Scope):
            self.inside.add(statement.end)
            ends = self.sequence(statement.body, out)
            _add(ends, {None: ends.pop(statement.end, [])})
            return ends
        if isinstance(statement, Fork):
            fork = statement._replace(then=[], otherwise=[])
            out.append(fork)
            ends = self.sequence(statement.then, fork.then)
            _add(ends, self.sequence(statement.otherwise, fork.otherwise))
            return ends
        if isinstance(statement, Repeat):
            return self._repeat(statement, out)
        out.append(statement)
        return {} if isinstance(statement, Stop) else {None: [out]}

    def _exit(self, label: Label, out: list[Statement]) -> Ends:
        if self.loop is None or label in self.inside:
            return {label: [out]}
        if label is not self.loop.end:
            out.append(SetFlag(self.escapes.setdefault(label, Flag()), True))
        out.append(Break())
        return {}

    def _repeat(self, statement: Repeat, out: list[Statement]) -> Ends:
        loop = statement._replace(body=[])
        inner = _Flattener(loop)
        inner.sequence(statement.body, loop.body)
        out += [*(SetFlag(flag, False) for flag in inner.escapes.values()), loop]
        exits: list[Statement] = [Fork(flag, [label], []) for label, flag in inner.escapes.items()]
        if not loop.end.reached:
            exits[-1:] = [next(reversed(inner.escapes)) if inner.escapes else Stop(False)]
        return self.sequence(exits, out)


def _guard(out: list[Statement], start: int, ends: Ends) -> tuple[list[Statement], Ends]:
    """Raise a flag at each exit in `out[start:]`, and test the flags after it.

    Returns the place where none is set, and the places where each is.
    """
    guarded: Ends = {}
    cursor = out
    for label, places in ends.items():
        flag = Flag()
        for place in places:
            place.append(SetFlag(flag, True))
        fork = Fork(flag, [], [])
        out.insert(start, SetFlag(flag, False))
        cursor.append(fork)
        guarded[label], cursor = [fork.then], fork.otherwise
    return cursor, guarded
