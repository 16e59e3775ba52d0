"""Who makes each VGPR value and how often it is read, kept true while the combiner rewrites."""

from collections.abc import Container, Iterator
from itertools import filterfalse

from fossil_compiler.isa.opcodes import OPCODES, Format, Opcode
from fossil_compiler.mir.constants import is_inline, long_form_takes_literal
from fossil_compiler.mir.model import CONSTANT, NO_FIELDS, SGPR, VGPR, Instr, Program, Value

EXTRACT, CONCAT = OPCODES["p_extract"], OPCODES["p_concat"]
INTERPOLATE = OPCODES["v_interp_p2_f32_inreg"]
_THREE_SOURCES = (Format.VOP3, Format.VOP3P)


class Term:
    """A source with its modifiers, which are 0 or 1."""

    __slots__ = ("abs", "neg", "value")

    def __init__(self, value: Value, neg: int = 0, abs: int = 0) -> None:
        self.value = value
        self.neg = neg
        self.abs = abs

    def negated(self, flip: int = 1) -> "Term":
        return Term(self.value, self.neg ^ 1, self.abs) if flip else self

    def under(self, outer: "Term") -> "Term":
        """This term with the modifiers of `outer` applied on top of its own."""
        return Term(self.value, outer.neg, 1) if outer.abs else self.negated(outer.neg)


def term(instr: Instr, index: int) -> Term:
    return Term(instr.srcs[index], instr.neg >> index & 1, instr.abs >> index & 1)


def terms(instr: Instr) -> list[Term]:
    if instr.neg or instr.abs:
        return [term(instr, index) for index in range(len(instr.srcs))]
    return list(map(Term, instr.srcs))


def by_width(name: str) -> dict[int, Opcode]:
    """v_NAME_f16 and v_NAME_f32, by the size of their result."""
    return {2: OPCODES[f"v_{name}_f16"], 4: OPCODES[f"v_{name}_f32"]}


class Graph:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.target = program.target
        self.uses = [0] * (len(program.temps) + 1)  # the last entry takes the id -1 of constants
        self.producers: dict[Value, Instr] = {}
        self.instrs: list[Instr] = []  # the ones that may be rewritten, in program order
        self.interpolations: dict[Value, Instr] = {}  # the last steps of those that are an fma within quads
        self.dead: set[Instr] = set()
        self.preludes: dict[Instr, Instr] = {}  # new instructions, by the one that they go before
        self._scan()

    def _scan(self) -> None:
        uses, producers = self.uses, self.producers
        open_loops: list[list[Value]] = [[]]  # the values made at each depth
        # After a loop, an SGPR that was read inside it no longer holds what each lane saw there.
        left_behind: set[Value] = set()
        for block in self.program.blocks:
            while len(open_loops) > block.loop_depth + 1:
                left_behind.update(open_loops.pop())
            open_loops += [[] for _ in range(block.loop_depth + 1 - len(open_loops))]
            for instr in block.phis + block.exits:
                for source in instr.srcs:
                    uses[source.id] += 1
            for instr in block.instrs:
                for source in instr.srcs:
                    uses[source.id] += 1
                    if left_behind and source in left_behind:
                        producers.pop(source, None)
                op = instr.op
                if (op.valu and instr.fields is NO_FIELDS) or op is EXTRACT or op is CONCAT:
                    self.instrs.append(instr)
                    if len(instr.defs) == 1 and instr.defs[0].kind == VGPR:
                        producers[instr.defs[0]] = instr
                        open_loops[-1].append(instr.defs[0])
                elif op is INTERPOLATE:
                    self.interpolations[instr.defs[0]] = instr

    def each(self, ops: Container[Opcode]) -> Iterator[Instr]:
        """The instructions with these opcodes, but for any that die before their turn."""
        return filterfalse(self.dead.__contains__, [instr for instr in self.instrs if instr.op in ops])

    def sole_producer(self, value: Value) -> Instr | None:
        """The instruction that makes `value`, if the value has just one reader."""
        return self.producers.get(value) if self.uses[value.id] == 1 else None

    def keeps_specials(self, size: int) -> bool:
        return (self.program.float16 if size == 2 else self.program.float32).preserve_special

    def flushes(self, size: int) -> bool:
        return self.program.flushes16 if size == 2 else self.program.flushes32

    def rewrite(self, instr: Instr, op: Opcode, sources: list[Term]) -> None:
        """Gives `instr` another opcode and sources. Whatever only the old ones kept alive dies."""
        released = instr.srcs
        instr.op, instr.srcs, instr.neg, instr.abs = op, [], 0, 0
        uses = self.uses
        for index, source in enumerate(sources):
            instr.srcs.append(source.value)
            uses[source.value.id] += 1
            if source.neg or source.abs:
                instr.neg |= source.neg << index
                instr.abs |= source.abs << index
        while released:
            value = released.pop()
            uses[value.id] -= 1
            if not uses[value.id] and (producer := self.producers.pop(value, None)):
                self.dead.add(producer)
                released += producer.srcs

    def absorb(self, producer: Instr, user: Instr) -> None:
        """Lets `producer` write the result of `user`, its only reader, which dies."""
        self.producers.pop(producer.defs[0], None)
        producer.defs = user.defs
        producer.precise |= user.precise
        if self.producers.get(user.defs[0]) is user:
            self.producers[user.defs[0]] = producer
        self.dead.add(user)

    def copy_before(self, instr: Instr, value: Value) -> Value:
        """A VGPR that gets `value` just before `instr`."""
        copy = self.program.temp(VGPR, value.size)
        self.uses.insert(-1, 0)
        self.preludes[instr] = Instr(OPCODES["p_copy"], [copy], [value])
        return copy

    def moves_needed(self, op: Opcode, values: list[Value], short: bool = False) -> int:
        """How many sources must first be moved to VGPRs. `short`: a 32-bit encoding will do."""
        scalars, literals = set(), {}
        for value in values:
            if value.kind == SGPR:
                scalars.add(value)
            elif value.kind == CONSTANT and not is_inline(value):
                literals[value.bits] = value
        if not literals:
            return len(scalars) - self.target.constant_bus if len(scalars) > self.target.constant_bus else 0
        held = short or any(long_form_takes_literal(op, value, self.target) for value in literals.values())
        return len(literals) - held + max(len(scalars) + held - self.target.constant_bus, 0)

    def moves_for(self, instr: Instr) -> int:
        """The same for an instruction as it stands. A neg can usually be had in a 32-bit encoding."""
        short = instr.op.format not in _THREE_SOURCES and not (instr.abs or instr.clamp or instr.omod)
        return self.moves_needed(instr.op, instr.srcs, short)

    def sweep(self) -> None:
        for block in self.program.blocks if self.dead else ():
            kept = []
            for instr in block.instrs:
                if instr in self.preludes:
                    kept.append(self.preludes[instr])
                if instr not in self.dead:
                    kept.append(instr)
            block.instrs = kept
