"""The state of instruction selection, and the ways to emit an instruction."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from fossil_compiler.interface import ADDRESS_HIGH
from fossil_compiler.ir.divergence import Divergence
from fossil_compiler.ir.facts import Facts
from fossil_compiler.ir.nodes import Function, If, Loop, Node, Region
from fossil_compiler.ir.opcodes import OPS, Op
from fossil_compiler.isa.opcodes import OPCODES
from fossil_compiler.mir.model import (
    CONSTANT,
    NO_FIELDS,
    SGPR,
    VGPR,
    Block,
    Fields,
    Instr,
    Program,
    Value,
    constant,
)

CONST = OPS["const"]
UNDEF = OPS["undef"]
_EXTRACT = OPS["extract"]
_FIRST_STORED = {
    OPS["store_buffer"]: 2,
    OPS["store_global"]: 2,
    OPS["store_shared"]: 1,
    OPS["store_scratch"]: 1,
}

Handler = Callable[["Selection", Node], Value | None]
HANDLERS: dict[Op, Handler] = {}


def selects(names: str) -> Callable[[Handler], Handler]:
    """Register a handler. It returns the node's value, or None if it has none (yet)."""

    def register(handler: Handler) -> Handler:
        for name in names.split():
            HANDLERS[OPS[name]] = handler
        return handler

    return register


@dataclass
class Scope:
    """A loop, or an arm of a divergent `if`, that is being selected."""

    resume: Block  # where the wave goes on when no lane is left in the scope
    saved: Value | None  # the lanes to turn back on afterwards; None in a uniform loop
    loop: Loop | None = None
    lost_lanes: bool = False  # a break or discard inside took lanes out of `saved`
    phis: list[Instr | Value] = field(default_factory=list)  # the loop's results


class Selection:
    def __init__(self, function: Function, program: Program) -> None:
        self.program = program
        self.target = program.target
        self.wave = program.wave
        self.uses: Counter[Node] = Counter()
        self.channels: dict[Node, int] = {}  # which of a node's several values are used
        self._stored: Counter[Node] = Counter()
        self._count_uses(function.body)
        only_stored = {node for node, count in self._stored.items() if count == self.uses[node]}
        divergence = Divergence(function.body, program.target, only_stored)
        self.level = divergence.level
        self.divergent_loops = divergence.divergent_loops

        self.values: dict[Node, Value] = {}
        self.defined_in: dict[Node, Block] = {}
        self.vectors: dict[Node, dict[int, Value]] = {}
        self.words: dict[Value, Sequence[Value]] = {}  # of the 64-bit values that were put together
        self.load_groups: dict[Node, list[Node]] = {}
        self.memo: dict[object, Value] = {}  # values made on demand, valid in the current region
        self.facts = Facts(function)

        self.scopes: list[Scope] = []
        self.live_lanes: Value | None = None  # set while helper lanes are on
        self.discards = False
        self.all_discarded = Block(weight=0.0)
        self.within_exec: set[Value] = set()  # masks with no bit outside the current EXEC
        self.zero_when_false: set[Value] = set()  # uniform masks that can be tested without EXEC

        self.arguments: dict[tuple[str, int], Value] = {}
        self.prologue: list[Instr] = []
        self.block = Block()
        self.block.index = 0
        self.reachable = True
        program.blocks.append(self.block)

    def _count_uses(self, region: Region) -> None:
        self.uses.update([arg for node in region for arg in node.args])
        for node in region:
            if node.op is _EXTRACT:
                source = node.args[0]
                self.channels[source] = self.channels.get(source, 0) | 1 << node.attr
            elif node.op in _FIRST_STORED:
                self._stored.update(node.args[_FIRST_STORED[node.op] :])
            elif isinstance(node, If):
                self._count_uses(node.then)
                self._count_uses(node.otherwise)
            elif isinstance(node, Loop):
                self._count_uses(node.body)

    def value(self, node: Node) -> Value:
        """The operand for a node that is not a boolean."""
        value = self.values.get(node)
        if value is None:
            assert node.op is CONST or node.op is UNDEF, f"{node.op} is used before it is selected"
            value = self.values[node] = constant(node.attr or 0, node.bits >> 3)
        return value

    def scalar(self, node: Node) -> Value:
        """A uniform node's value, outside the VGPRs."""
        value = self.value(node)
        if value.kind != VGPR:
            return value
        if value not in self.memo:
            self.memo[value] = self.salu("v_readfirstlane_b32", value)
        return self.memo[value]

    def emit(self, name: str, defs: list[Value], srcs: list[Value], fields: Fields = NO_FIELDS) -> Instr:
        instr = Instr(OPCODES[name], defs, srcs, fields)
        self.block.instrs.append(instr)
        return instr

    def has(self, name: str) -> bool:
        """Whether the target has an opcode."""
        return OPCODES[name].exists(self.target)

    def valu(self, name: str, *srcs: Value, size: int = 4) -> Value:
        result = self.program.temp(VGPR, size)
        self.block.instrs.append(Instr(OPCODES[name], [result], list(srcs)))
        return result

    def salu(self, name: str, *srcs: Value, size: int = 4) -> Value:
        result = self.program.temp(SGPR, size)
        self.block.instrs.append(Instr(OPCODES[name], [result], list(srcs)))
        return result

    def to_mask(self, name: str, *srcs: Value) -> Value:
        """A comparison or a copy whose result is a lane mask."""
        result = self.program.mask()
        self.block.instrs.append(Instr(OPCODES[name], [result], list(srcs)))
        return result

    def mask_op(self, name: str, *srcs: Value) -> Value:
        """Scalar logic on lane masks. `name` lacks its suffix, which follows from the wave size."""
        return self.to_mask(self.wave.op(name).name, *srcs)

    def set_mask(self, name: str, result: Value, *srcs: Value) -> Instr:
        """The same for a mask that changes in place. The caller places the instruction."""
        return Instr(self.wave.op(name), [result], list(srcs))

    def extract(self, whole: Value, offset: int, size: int) -> Value:
        part = self.program.temp(whole.kind, size)
        self.emit("p_extract", [part], [whole], Fields(offset=offset))
        return part

    def half(self, word: Value, high: bool) -> Value:
        if word.kind == CONSTANT:
            return constant(word.bits >> 16 * high, 2)
        if word.kind == SGPR and high:
            return self.extract(self.salu("s_lshr_b32", word, constant(16)), 0, 2)
        return self.extract(word, 2 * high, 2)

    def add(self, a: Value, b: Value) -> Value:
        """An integer sum, in whichever bank the operands allow."""
        if a.kind == CONSTANT:
            a, b = b, a
        if a.kind == CONSTANT:
            return constant(a.bits + b.bits)
        if b.kind == CONSTANT and not b.bits:
            return a
        if a.kind != VGPR and b.kind != VGPR:
            return self.salu("s_add_i32", a, b)
        return self.vector_add("add", a, b)

    def vector_add(self, verb: str, a: Value, b: Value) -> Value:
        if self.has("v_add_u32"):
            return self.valu(f"v_{verb}_u32", a, b)
        result = self.program.temp(VGPR)
        self.emit(f"v_{verb}_co_u32", [result, self.program.mask()], [a, b])
        return result

    def argument(self, kind: str, number: int = 0, bank: int = SGPR) -> Value:
        if (kind, number) not in self.arguments:
            self.arguments[kind, number] = self.program.temp(bank)
        return self.arguments[kind, number]

    def pointer(self, kind: str, number: int = 0) -> Value:
        """A 32-bit pointer argument, widened to an address."""
        key = ("pointer", kind, number)
        if key not in self.memo:
            self.memo[key] = self.salu(
                "p_concat", self.argument(kind, number), constant(ADDRESS_HIGH), size=8
            )
        return self.memo[key]

    def folded(self, node: Node, op: Op) -> bool:
        """Whether `node` is an `op` that its only user may absorb."""
        return node.op is op and self.uses[node] == 1
