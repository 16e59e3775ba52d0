"""Atomics, barriers and demotion."""

from fossil_compiler.front.instructions.images import Texel
from fossil_compiler.front.instructions.pointers import MemoryPointer, pointer_at
from fossil_compiler.front.values.context import Context, Handler, Value
from fossil_compiler.front.values.wide import integer
from fossil_compiler.ir.builder import Values
from fossil_compiler.ir.nodes import Node
from fossil_spirv.errors import Unsupported
from fossil_spirv.reader import Instruction

_WORKGROUP, _INVOCATION = 2, 4  # scopes
_ACQUIRES, _RELEASES = 0x1A, 0x1C  # memory semantics
_SHARED_MEMORY, _OTHER_MEMORY = 0x100, 0xA40

_ATOMICS = {
    "Exchange": "swap",
    "IAdd": "add",
    "ISub": "sub",
    "IIncrement": "add",
    "IDecrement": "sub",
    "SMin": "smin",
    "UMin": "umin",
    "SMax": "smax",
    "UMax": "umax",
    "And": "and",
    "Or": "or",
    "Xor": "xor",
    "CompareExchange": "cmpswap",
    "FAddEXT": "add_f32",
    "FMinEXT": "fmin",
    "FMaxEXT": "fmax",
    "Load": "",
    "Store": "",
}


def _barrier(t: Context, waits: bool, scope: int, semantics: int) -> None:
    if t.constant(scope) == _INVOCATION:
        semantics = 0
    # Early GLSL compilers wrote barrier() with no semantics, and meant it to order shared memory.
    attr = (waits, waits or bool(semantics & _SHARED_MEMORY), bool(semantics & _OTHER_MEMORY))
    if any(attr):
        t.b.emit("barrier", attr=attr)


def _control_barrier(t: Context, instruction: Instruction) -> None:
    execution, scope, semantics = instruction.operands
    waits = t.constant(execution) <= _WORKGROUP and t.function.stage == "cs"
    _barrier(t, waits, scope, t.constant(semantics))


def _by_exchange(t: Context, pointer: MemoryPointer | Texel, name: str, operand: Node) -> Value:
    """An atomic that the target lacks: compute the new value, and try again if the old one has changed."""
    b = t.b

    def attempt(expected: list[Node]) -> Values:
        (found,) = pointer.atomic(t, "cmpswap", [b.emit(name, expected[0], operand), expected[0]])
        done = integer(b, "ieq", found, expected[0])
        if t.function.stage == "fs":  # a helper's atomics do nothing
            done = b.emit("or", done, b.emit("is_helper"))
        b.branch(done, lambda: b.leave(expected), tuple)
        return [found]

    b.relaxed = False
    return b.loop(pointer.load(t, True), attempt) or ()


def _atomic(t: Context, instruction: Instruction) -> Value | None:
    name = instruction.op.removeprefix("Atomic")
    pointer, scope = pointer_at(t, instruction.operands[0]), instruction.operands[1]
    semantics = t.constant(instruction.operands[2])
    operands = [t.values[key][0] for key in instruction.operands[4 if name == "CompareExchange" else 3 :]]
    type = t.types[instruction.operands[0]].element
    if type.width < 32 or type.size > 1:
        raise Unsupported("atomics on 8- and 16-bit values")
    if name in ("IIncrement", "IDecrement"):
        operands = [t.b.const(1, type.bits)]
    if semantics & _RELEASES:
        _barrier(t, False, scope, semantics)
    result: Value | None = None
    if name == "Load":
        result = pointer.load(t, True)
    elif name == "Store":
        pointer.store(t, operands, True)
    elif name.startswith("F") and (type.width == 64 or not pointer.has_float_atomic(t, _ATOMICS[name])):
        result = _by_exchange(t, pointer, f"f{name[1:4].lower()}", operands[0])
    else:
        result = pointer.atomic(t, _ATOMICS[name], operands)
    if semantics & _ACQUIRES:
        _barrier(t, False, scope, semantics)
    return result


def _demote(t: Context, _: Instruction) -> None:
    t.require_fragment_stage()
    t.b.emit("demote", t.b.const(1, 1))


def _is_helper(t: Context, _: Instruction) -> Value:
    t.require_fragment_stage()
    return [t.b.emit("is_helper")]


HANDLERS: dict[str, Handler] = {f"Atomic{name}": _atomic for name in _ATOMICS} | {
    "ControlBarrier": _control_barrier,
    "MemoryBarrier": lambda t, i: _barrier(t, False, i.operands[0], t.constant(i.operands[1])),
    "DemoteToHelperInvocation": _demote,
    "IsHelperInvocationEXT": _is_helper,
}
