"""Runs through a module's instructions and statements, emitting IR. Calls are inlined on the way."""

from collections.abc import Callable, Hashable
from functools import reduce
from typing import Any

from fossil_compiler.errors import InternalError
from fossil_compiler.front.declared_precision import round_trip, widened_ids
from fossil_compiler.front.instructions import (
    arithmetic,
    composites,
    conversions,
    dot_products,
    glsl,
    images,
    storage,
    subgroups,
    synchronisation,
)
from fossil_compiler.front.instructions.pointers import SlotPointer
from fossil_compiler.front.structure import (
    MAX_NESTING,
    Below,
    Break,
    Cases,
    Condition,
    Edge,
    Flag,
    Fork,
    Repeat,
    Result,
    SetFlag,
    Statement,
    Stop,
    structure,
)
from fossil_compiler.front.values.context import Context, Handler, Value
from fossil_compiler.front.values.wide import integer
from fossil_compiler.ir.nodes import Node
from fossil_compiler.ir.opcodes import CONST
from fossil_spirv.errors import InvalidSpirv, Malformed, Unsupported
from fossil_spirv.reader import Block, Instruction

MAX_WORK = 4_000_000  # scalars computed or moved

HANDLERS: dict[str, Handler] = (
    arithmetic.HANDLERS
    | composites.HANDLERS
    | conversions.HANDLERS
    | dot_products.HANDLERS
    | subgroups.HANDLERS
    | glsl.HANDLERS
    | images.HANDLERS
    | storage.HANDLERS
    | synchronisation.HANDLERS
)
_FEATURES = {
    "RayQuery": "ray queries",
    "Ptr": "variable pointers",
    "BeginInvocationInterlock": "fragment interlock",
}


def unsupported(op: str) -> Unsupported:
    feature = next((name for prefix, name in _FEATURES.items() if op.startswith(prefix)), None)
    return Unsupported(f"{feature} (Op{op})" if feature else f"Op{op}")


class _Unreachable(Exception):
    """A call does not return."""


class Executor:
    def __init__(self, t: Context) -> None:
        self.t = t
        self._flags: dict[int, tuple[bool, bool]] = {}
        self._widened: set[int] = set()
        self._bodies: dict[int, list[Statement]] = {}
        self._work = 0
        self._depth = 0

    def prepare(self, flags: dict[int, tuple[bool, bool]]) -> None:
        """Structure every function that is called, once the constants are known.

        `flags` say which instructions are precise and which are relaxed.
        """
        t, self._flags = self.t, flags
        self._widened = widened_ids(
            t, {key for key, (precise, relaxed) in flags.items() if relaxed and not precise}
        )
        booleans = {
            key: bool(value[0].attr)
            for key, value in t.values.items()
            if t.types[key].kind == "Bool" and value[0].op is CONST
        }
        self._bodies = {key: structure(t.module.functions[key], booleans, t.types) for key in t.usage.sizes}

    def execute(self, instructions: list[Instruction], handlers: dict[str, Handler] = HANDLERS) -> None:
        t, flags = self.t, self._flags
        b, values, types = t.b, t.values, t.types
        for instruction in instructions:
            op, _, result, _, _ = instruction
            handler = handlers.get(op)
            if handler is None:
                if op != "FunctionCall" or handlers is not HANDLERS:
                    raise unsupported(op)
                handler = self._call
            if flags:
                b.precise, b.relaxed = flags.get(result, (False, False))
            try:
                value = handler(t, instruction)
            except Malformed as error:
                raise InvalidSpirv(f"{instruction}: {error}") from None
            if value is not None:
                if (size := len(value)) != types[result].size:
                    raise InternalError(f"{instruction} was given {size} scalars")
                values[result] = round_trip(b, value) if flags and result in self._widened else value
                self._work += size
            if self._work > MAX_WORK:
                raise Unsupported(f"a shader that handles more than {MAX_WORK} scalars")
        b.precise = b.relaxed = False

    def run(self, statements: list[Statement]) -> bool:
        """Returns whether control gets to their end."""
        self._depth += 1
        reached = True
        for statement in statements:
            reached = _STATEMENTS[statement.__class__](self, statement)
            if not reached:
                break
        self._depth -= 1
        return reached

    def run_function(self, key: int) -> bool:
        return self.run(self._bodies[key])

    def _call(self, t: Context, instruction: Instruction) -> Value:
        callee, *arguments = instruction.operands
        definition = t.module.functions[callee]
        for parameter, argument in zip(definition.parameters, arguments, strict=True):
            t.values[parameter.result] = t.values[argument]
            if argument in t.nonuniform:
                t.nonuniform.add(parameter.result)
        if not self.run_function(callee):
            raise _Unreachable
        state = t.variables.state
        for local in next(iter(definition.blocks.values())).body:
            if local.op == "Variable":
                state.pop(t.values[local.result][0].variable)
        return state.pop(Result) or t.undefined(t.types[instruction.result])

    def _block(self, block: Block) -> bool:
        t = self.t
        if self._depth > MAX_NESTING:
            raise Unsupported(f"control flow and calls that nest more than {MAX_NESTING} deep")
        if block.phis:
            self.execute(block.phis, _PHI)
        depth = self._depth
        try:
            self.execute(block.body)
        except _Unreachable:
            self._depth, t.b.precise, t.b.relaxed = depth, False, False
            return False
        return True

    def _edge(self, edge: Edge) -> bool:
        t = self.t
        for phi in edge.target.phis:
            t.variables.state[phi.result] = t.values[edge.target.source_of(phi, edge.source.label)]
        return True

    def _condition(self, condition: Condition) -> Node:
        t, b = self.t, self.t.b
        node: Node
        if isinstance(condition, Flag):
            node = (t.variables.state.pop(condition) or [b.const(0, 1)])[0]
        elif isinstance(condition, Cases | Below):
            (selector,), mask = t.values[condition.selector], (1 << t.types[condition.selector].width) - 1
            if isinstance(condition, Below):
                return integer(b, "ult", selector, b.const(condition.limit & mask, selector.bits))
            tests = [
                integer(b, "ieq", selector, b.const(literal & mask, selector.bits))
                for literal in condition.literals
            ]
            node = reduce(lambda x, y: b.emit("or", x, y), tests, b.const(0, 1))
            node = b.emit("not", node) if condition.negated else node
        else:
            (node,) = t.values[condition]
        return node

    def _fork(self, fork: Fork) -> bool:
        return self.t.variables.branch(
            self._condition(fork.condition),
            lambda: self.run(fork.then),
            lambda: self.run(fork.otherwise),
            fork.hint,
        )

    def _repeat(self, loop: Repeat) -> bool:
        t = self.t
        roots = sorted(set().union(*(t.usage.written[block.label] for block in loop.blocks)))
        pointers = [scalar for root in roots for scalar in t.values.get(root, ())]
        written: list[Hashable] = [phi.result for phi in loop.blocks[0].phis]
        written += [pointer.variable for pointer in pointers if isinstance(pointer, SlotPointer)]
        self._work += sum(len(t.variables.state.get(key) or ()) for key in written)
        return t.variables.loop(written, lambda: self.run(loop.body), loop.hint)

    def _set_flag(self, statement: SetFlag) -> bool:
        self.t.variables.state[statement.flag] = [self.t.b.const(statement.value, 1)]
        return True

    def _result(self, result: Result) -> bool:
        self.t.variables.state[Result] = self.t.values[result.value]
        return True

    def _stop(self, stop: Stop) -> bool:
        if stop.kills:
            self.t.require_fragment_stage()
            self.t.b.emit("discard", self.t.b.const(1, 1))
        return False

    def _break(self, _: Break) -> bool:
        self.t.variables.leave()
        return False


_STATEMENTS: dict[type, Callable[[Executor, Any], bool]] = {
    Block: Executor._block,
    Edge: Executor._edge,
    Fork: Executor._fork,
    Repeat: Executor._repeat,
    SetFlag: Executor._set_flag,
    Result: Executor._result,
    Stop: Executor._stop,
    Break: Executor._break,
}
_PHI: dict[str, Handler] = {
    "Phi": lambda t, phi: t.variables.state.pop(phi.result) or t.undefined(t.types[phi.result])
}
