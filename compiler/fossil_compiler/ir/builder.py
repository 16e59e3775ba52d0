"""Builds IR, folding constants, applying the algebraic rules and numbering values as it goes."""

import builtins
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from fossil_compiler.ir.facts import Facts
from fossil_compiler.ir.floats import encode
from fossil_compiler.ir.fold import controls_of, fold
from fossil_compiler.ir.memory import SPACES, Contents, is_split, narrow_store, split_address
from fossil_compiler.ir.nodes import Function, If, Loop, Node, Region
from fossil_compiler.ir.opcodes import BREAK, CONST, IF, LOOP, OPS, PHI, UNDEF, YIELD, Access, Op
from fossil_compiler.ir.rules.pattern import (
    FLUSHING,
    ROUNDING,
    SPECIALS,
    Match,
    Rule,
    Shape,
    instantiate,
    matches,
    plausible,
)
from fossil_compiler.ir.rules.table import EARLY
from fossil_compiler.options import Options

Values = Sequence[Node]
"""What a region hands on. Where None is allowed instead, control never reaches the region's end."""

_SELECT = OPS["select"]
_DERIVATIVES = frozenset({"ddx", "ddy", "ddx_fine", "ddy_fine"})
_MOVES = frozenset(
    {"read_first", "read_lane", "permute", "permute_far", "quad", "swizzle", "vote_all", "vote_any"}
)
_KILLS = ("discard", "demote")
_MAX_UNWRAPPED_DEPTH = 24


class Scope(NamedTuple):
    region: Region
    numbered: int
    contents: Contents
    writes: int


def _is_unfolded(node: Node) -> bool:
    """An operation on constants that is left to the hardware, as one on a NaN is."""
    return not node.args or (node.args[0].op is CONST and all(arg.op is CONST for arg in node.args))


class Builder:
    def __init__(self, function: Function, options: Options) -> None:
        self.function: Function = function
        self.options = options
        self.facts: Facts = Facts(function)
        self.region: Region = []
        self.depth = 0
        self.precise = False  # these two flags go on every node that is emitted
        self.relaxed = False
        self.exact = False  # treat every operation as precise, without marking it
        self.rules = EARLY
        self.uses: dict[Node, int] = {}  # for the late rules
        self._cse = options.cse
        self._constants: dict[tuple[int | None, int], Node] = {}
        self._numbered: dict[tuple[Any, ...], Node] = {}
        self._contents = Contents()
        self._writes = 0
        self._loops: list[tuple[Scope, list[Node]]] = []
        self._demanded: dict[int, int] = {}
        self.note_controls()

    def note_controls(self) -> None:
        """Call this again if the function's float controls change."""
        for bits in (16, 32, 64):
            controls = controls_of(self.function, bits)
            self._demanded[bits] = SPECIALS * controls.preserve_special + FLUSHING * (
                controls.denormals == "flush"
            )

    # Values

    def const(self, pattern: int, bits: int = 32) -> Node:
        pattern &= (1 << bits) - 1
        node = self._constants.get((pattern, bits))
        if node is None:
            node = self._constants[pattern, bits] = Node(CONST, (), bits, pattern)
        return node

    def float(self, value: builtins.float, bits: int = 32) -> Node:
        return self.const(encode(builtins.float(value), bits), bits)

    def undef(self, bits: int) -> Node:
        node = self._constants.get((None, bits))
        if node is None:
            node = self._constants[None, bits] = Node(UNDEF, (), bits)
        return node

    def emit(self, op: str | Op, *args: Node, bits: int | None = None, attr: Any = None) -> Node:
        """The node that has this operation's value; it need not be new. `bits` defaults to the opcode's."""
        if isinstance(op, str):
            op = OPS[op]
        if bits is None:
            bits = op.bits if op.bits >= 0 else args[-1].bits
        return self.make(op, args, bits, attr)

    def make(self, op: Op, args: tuple[Node, ...], bits: int, attr: Any) -> Node:
        if attr is not None or not op.pure:
            return self._make_special(op, args, bits, attr)
        count = len(args)
        ops: tuple[Op, ...]
        if count == 2:
            x, y = args
            if x.op is CONST and op.commutative:
                args = x, y = y, x
            ops = (op, x.op, y.op)
        elif count == 1:
            ops = (op, args[0].op)
        else:
            ops = (op, *[arg.op for arg in args])
        if count and (ops[1] is CONST or UNDEF in ops):
            node = self._fold(op, args, bits, attr)
            if node is not None:
                return node
        candidates = self.rules[ops]
        if candidates and (remaining := plausible(candidates, args)):
            node = self._rewrite(remaining, args, bits)
            if node is not None:
                return node
        key = (op, args)
        node = self._numbered.get(key)
        if node is None and op.commutative:
            node = self._numbered.get((op, args[::-1]))
        if node is None:
            node = Node(op, args, bits, None, self.precise, self.relaxed)
            self.region.append(node)
            if self._cse:
                self._numbered[key] = node
        else:
            node.precise |= self.precise
            node.relaxed &= self.relaxed
        return node

    def _fold(self, op: Op, args: tuple[Node, ...], bits: int, attr: Any) -> Node | None:
        if op is _SELECT:
            if args[0].op is CONST or args[0].op is UNDEF:
                return args[1] if args[0].attr else args[2]
            return args[1] if args[2].op is UNDEF else args[2] if args[1].op is UNDEF else None
        if args[-1].op is CONST and all(arg.op is CONST for arg in args):
            pattern = fold(self.function, op.name, [arg.attr for arg in args], args[0].bits, bits, attr)
            return None if pattern is None else self.const(pattern, bits)
        return self.undef(bits) if len(args) == 1 and args[0].op is UNDEF else None

    def _rewrite(
        self, candidates: list[tuple[Shape, Rule]], args: tuple[Node, ...], bits: int
    ) -> Node | None:
        for shape, rule in candidates:
            bound: dict[str, Node] = {}
            inner: list[Node] = []
            if not matches(shape.args, args, bound, inner, self.uses):
                continue
            if rule.switch and not getattr(self.options, rule.switch):
                continue
            if any(map(_is_unfolded, inner)):  # a rule that gathers constants would swap them for ever
                continue
            precise = self.precise or any(node.precise for node in inner)
            if rule.gives_up:
                demanded = self._demanded.get(args[-1].bits, 0) | ROUNDING * (precise or self.exact)
                if rule.gives_up & demanded:
                    continue
            match = Match(self, bound)
            if rule.when is None or rule.when(match):
                flags = self.precise, self.relaxed
                self.precise = precise
                self.relaxed = self.relaxed and all(node.relaxed for node in inner)
                node = instantiate(rule.replacement, match, bits)
                self.precise, self.relaxed = flags
                return node
        return None

    def _make_special(self, op: Op, args: tuple[Node, ...], bits: int, attr: Any) -> Node:
        name = op.name
        if name in SPACES:
            return self._access(op, args, bits, attr)
        if name == "f2f16" and args[0].op.name == "f2f32":  # exact, so its rounding does not matter
            return self.make(op, args, bits, None)
        if name == "f2f16" and args[0].op is CONST:
            return self._fold(op, args, bits, attr) or self._append(op, args, bits, attr)
        if name in _DERIVATIVES and args[0].op is CONST and not self._demanded[32] & SPECIALS:
            return self.const(0)
        if name in _MOVES and args[0].op is CONST:
            return args[0]
        if op.pure or name in _DERIVATIVES or (name == "image_read" and attr.readonly):
            return self._numbered_node(op, args, bits, attr)
        if name in _KILLS and args[0].op is CONST and not args[0].attr:
            return args[0]
        if name in ("barrier", "image_write", "image_atomic"):  # a texel buffer may overlay any other
            self._writes += 1
            self._contents.clear()
        return self._append(op, args, bits, attr)

    def _append(self, op: Op, args: tuple[Node, ...], bits: int, attr: Any) -> Node:
        node = Node(op, args, bits, attr)
        self.region.append(node)
        return node

    def _numbered_node(self, op: Op, args: tuple[Node, ...], bits: int, attr: Any) -> Node:
        key = (op, args, attr, bits)
        node = self._numbered.get(key)
        if node is None:
            node = Node(op, args, bits, attr)
            self.region.append(node)
            if self._cse or not args:
                self._numbered[key] = node
        return node

    def _access(self, op: Op, args: tuple[Node, ...], bits: int, access: Access) -> Node:
        space = SPACES[op.name]
        at = 1 if space == "buffer" else 0
        if not is_split(args[at], access):
            wraps = space == "shared" and not self.function.target.lds_bounded_by_m0
            base, access = split_address(args[at], access, self.facts, wraps)
            if base is not args[at]:
                args = (*args[:at], base or self.const(0), *args[at + 1 :])
        if op.pure or (access.readonly and not op.effect):
            return self._numbered_node(op, args, bits, access)
        address = args[: at + 1]
        if access.size < 4 and op.effect and self.options.algebraic and args[0].bits != 64:
            values, access = narrow_store(args[at + 1 :], access)
            args = address + values
        size = access.size
        remembers = self._cse and not access.coherent
        if not op.effect:
            place = (space, address, access.offset, size)
            node = self._contents.get(place) if remembers else None
            if node is None or node.bits != bits:
                node = self._append(op, args, bits, access)
                self._contents.remember(place, node)
            return node
        self._writes += 1
        stored = args[at + 1 :]
        if access.atomic:
            self._contents.clear()
        else:
            self._contents.overwrite(space, address, access.offset, access.offset + size * len(stored))
        # A buffer drops a write that is out of range, so reading it back need not give the value.
        if remembers and not access.atomic and space != "buffer":
            for index, node in enumerate(stored):
                if node.bits == 8 * size:
                    self._contents.remember((space, address, access.offset + index * size, size), node)
        return self._append(op, args, bits, access)

    def adopt(self, nodes: Region) -> None:
        """Move nodes that were built in a closed scope to the end of the current region."""
        self.region += nodes
        if not self._cse:
            return
        for node in nodes:
            if node.op.pure and node.attr is None:
                self._numbered.setdefault((node.op, node.args), node)
            elif node.op.pure or getattr(node.attr, "readonly", False):
                self._numbered.setdefault((node.op, node.args, node.attr, node.bits), node)

    # Control flow

    def open(self) -> Scope:
        """Start a nested region."""
        scope = Scope(self.region, len(self._numbered), self._contents, self._writes)
        self.region = []
        self._contents = Contents(self._contents)
        self.depth += 1
        return scope

    def close(self, scope: Scope) -> Region:
        """End a nested region and return it. It has no `yield` yet."""
        region, self.region = self.region, scope.region
        for _ in range(len(self._numbered) - scope.numbered):
            self._numbered.popitem()
        self._contents = scope.contents if scope.writes == self._writes else Contents()
        self.depth -= 1
        return region

    def branch(
        self,
        condition: Node,
        then: Callable[[], Values | None],
        otherwise: Callable[[], Values | None],
        attr: str | None = None,
    ) -> Values | None:
        """An `if` whose arms the two functions emit. Each returns its values, or None after `leave`."""
        if condition.op is CONST or condition.op is UNDEF:
            return then() if condition.attr else otherwise()
        scope = self.open()
        then_values = then()
        then_region = self.close(scope)
        scope = self.open()
        other_values = otherwise()
        return self.join(condition, then_region, then_values, self.close(scope), other_values, attr)

    def join(
        self,
        condition: Node,
        then: Region,
        then_values: Values | None,
        otherwise: Region,
        other_values: Values | None,
        attr: str | None = None,
    ) -> Values | None:
        """Emit an `if` of two closed regions, and return its results."""
        if then_values is None or other_values is None:
            if then_values is not None:
                condition = self.emit("not", condition)
                then, otherwise, other_values = otherwise, then, then_values
            self._append_if(condition, then, [], [], attr)
            self.adopt(otherwise)
            return other_values
        selects = self.options.if_convert and not then and not otherwise
        phis: dict[tuple[Node, Node], Node] = {}
        results = []
        for x, y in zip(then_values, other_values, strict=True):
            if x is y or (y.op is UNDEF and x.op is CONST):
                results.append(x)
            elif x.op is UNDEF and y.op is CONST:
                results.append(y)
            elif selects or (x.bits == 1 and x.op is CONST and y.op is CONST):
                results.append(self.emit(_SELECT, condition, x, y))
            else:
                results.append(phis.setdefault((x, y), Node(PHI, (), x.bits)))
        rows = [(x, y, phi) for (x, y), phi in phis.items()]
        if otherwise and (not then or condition.op.name == "not"):
            self._append_if(
                self.emit("not", condition), otherwise, then, [(y, x, p) for x, y, p in rows], attr
            )
        else:
            self._append_if(condition, then, otherwise, rows, attr)
        return results

    def _append_if(
        self,
        condition: Node,
        then: Region,
        otherwise: Region,
        rows: list[tuple[Node, Node, Node]],
        attr: str | None,
    ) -> None:
        if not otherwise and not rows:
            if not then:
                return
            if len(then) == 1 and then[0].op.name in _KILLS:
                self.emit(then[0].op, self.emit("and", condition, then[0].args[0]))
                return
        node = If(IF, (condition,), 0, attr)
        node.then, node.otherwise, node.results = then, otherwise, [row[2] for row in rows]
        for index, arm in enumerate((then, otherwise)):
            if not arm or arm[-1].op is not BREAK:
                arm.append(Node(YIELD, tuple([row[index] for row in rows]), 0))
        self.region.append(node)

    def loop(
        self, initial: Values, body: Callable[[list[Node]], Values | None], attr: str | None = None
    ) -> Values | None:
        """A loop. `body` gets the parameters and returns their next values; `leave` gives the results."""
        node = self.open_loop(initial, attr)
        return self.close_loop(node, body(node.params))

    def open_loop(self, initial: Values, attr: str | None = None) -> Loop:
        node = Loop(LOOP, tuple(initial), 0, attr)
        node.params = [Node(PHI, (), value.bits) for value in initial]
        self._loops.append((self.open(), []))
        self._contents = Contents()
        return node

    def leave(self, values: Values = ()) -> None:
        """Break out of the innermost loop. Nothing more may be emitted in this region."""
        self._loops[-1][1].append(self._append(BREAK, tuple(values), 0, None))

    @property
    def breaks(self) -> list[Node]:
        return self._loops[-1][1]

    def close_loop(self, node: Loop, following: Values | None) -> Values | None:
        scope, breaks = self._loops.pop()
        node.body = body = self.close(scope)
        if following is not None:
            body.append(Node(YIELD, tuple(following), 0))
        elif not body or body[-1].op is not BREAK:
            body.append(
                Node(BREAK, tuple(self.undef(arg.bits) for arg in breaks[0].args) if breaks else (), 0)
            )
            if breaks:
                breaks.append(body[-1])
        if following is None and not node.params and breaks:
            plain = [inner for inner in body if isinstance(inner, If) and inner.then[-1].op is BREAK]
            if len(plain) + 1 == len(breaks) and self.depth + len(plain) <= _MAX_UNWRAPPED_DEPTH:
                return self._unwrap(body)
        self.region.append(node)
        columns = list(zip(*(leave.args for leave in breaks), strict=True))
        phis = {
            column: Node(PHI, (), column[0].bits)
            for column in columns
            if column[0].op is not CONST or len(set(column)) > 1
        }
        for index, leave in enumerate(breaks):
            leave.args = tuple([column[index] for column in phis])
        node.results = list(phis.values())
        return [phis.get(column, column[0]) for column in columns] if breaks else None

    def _unwrap(self, body: Region) -> Values | None:
        """A loop that runs once, and whose breaks all end arms at its top level, is a nest of ifs."""
        for index, node in enumerate(body):
            if isinstance(node, If) and node.then[-1].op is BREAK:
                self.adopt(body[:index])
                scope = self.open()
                values = self._unwrap(body[index + 1 :])
                return self.join(node.args[0], node.then[:-1], node.then[-1].args, self.close(scope), values)
        self.adopt(body[:-1])
        return body[-1].args

    def finish(self) -> None:
        """Make what was emitted the function's body."""
        self.region.append(Node(YIELD, (), 0))
        self.function.body = self.region
