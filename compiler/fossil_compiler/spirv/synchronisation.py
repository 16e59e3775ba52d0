"""Atomics, barriers and demotion."""

from fossil_compiler.errors import Unsupported
from fossil_compiler.spirv.context import Context, Handler, Value
from fossil_compiler.spirv.reader import Instruction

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


def _atomic(t: Context, instruction: Instruction) -> Value | None:
    name = instruction.op.removeprefix("Atomic")
    pointer, scope = t.reference(instruction.operands[0]), instruction.operands[1]
    semantics = t.constant(instruction.operands[2])
    operands = [t.values[key][0] for key in instruction.operands[4 if name == "CompareExchange" else 3 :]]
    if t.types[instruction.operands[0]].element.width != 32:
        raise Unsupported("atomics on 8- and 16-bit values")
    if name in ("IIncrement", "IDecrement"):
        operands = [t.b.const(1)]
    if semantics & _RELEASES:
        _barrier(t, False, scope, semantics)
    result: Value | None = None
    if name == "Load":
        result = pointer.load(t, True)
    elif name == "Store":
        pointer.store(t, operands, True)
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
