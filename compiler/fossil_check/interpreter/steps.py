"""Each instruction, prepared once as a function of the state."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from fossil_check.interpreter.access import ACCESSES, store
from fossil_check.interpreter.atomics import ATOMICS
from fossil_check.interpreter.datatypes import Type
from fossil_check.interpreter.floats import relaxed
from fossil_check.interpreter.glsl import GLSL
from fossil_check.interpreter.images import IMAGES
from fossil_check.interpreter.inputs import DERIVATIVES, interpolate_at
from fossil_check.interpreter.integers import WRAPPING, unless_wrapped
from fossil_check.interpreter.operations import OPERATIONS, bound_to
from fossil_check.interpreter.program import PHYSICAL, Program
from fossil_check.interpreter.site import Operation, Site
from fossil_check.interpreter.state import Handler, Pointer, State, merged
from fossil_check.interpreter.subgroups import SUBGROUPS
from fossil_check.interpreter.values import F32, Undecidable, Value, exact, undefined, unmarked
from fossil_spirv import enums
from fossil_spirv.errors import Unsupported
from fossil_spirv.reader import Instruction, name_of

Step = Callable[[State], Any]

_MOVES = ("CompositeExtract", "CompositeInsert", "CompositeConstruct", "VectorShuffle", "Select", "Transpose")
_INTERLOCK = "BeginInvocationInterlockEXT", "EndInvocationInterlockEXT"  # no two fragments share a pixel
_COPIES = (*_MOVES, "VectorExtract", "VectorInsert", "Copy", "Expect")


def _demote(state: State, instruction: Instruction) -> None:
    if state.unsure is not None:
        state.lose(state.unsure, "a demotion that is not decided")
    state.live = state.live & ~state.mask


def _copy(state: State, instruction: Instruction) -> Any:
    value = state.registers[instruction.operands[0]]
    if isinstance(value, Pointer) and state.program.decorated(instruction.result, "NonUniform"):
        return replace(value, nonuniform=True)
    return value


def _select_pointer(state: State, instruction: Instruction) -> Any:
    condition, yes, no = (state.registers[id_] for id_ in instruction.operands)
    if condition.error[0, state.mask].any():
        raise Undecidable("a choice of pointer that is not decided")
    return merged(condition.centre[0] != 0, yes, no)


_HANDLERS: dict[str, Handler] = {
    **ACCESSES,
    **ATOMICS,
    **IMAGES,
    **SUBGROUPS,
    **DERIVATIVES,
    "CopyObject": _copy,
    "Undef": lambda state, instruction: undefined(state.program.types[instruction.type].size, state.lanes),
    "DemoteToHelperInvocation": _demote,
    "IsHelperInvocationEXT": lambda state, instruction: exact(~state.live[None]),
    **dict.fromkeys(("MemoryBarrier", "AssumeTrueKHR", *_INTERLOCK), lambda state, instruction: None),
}


def is_relaxed(program: Program, id_: int) -> bool:
    return program.decorated(id_, "RelaxedPrecision") and program.type_of[id_].scalar == F32


def _remembering(run: Callable[..., Value]) -> Callable[..., Value]:
    """Much of a loop's arithmetic is the same in every turn, and comparing operands costs far less."""
    last: tuple[list[tuple[bytes, bytes]], Value] | None = None

    def remembered(*values: Value) -> Value:
        nonlocal last
        operands = [(value.centre.tobytes(), value.error.tobytes()) for value in values]
        if last is None or operands != last[0]:
            last = operands, run(*values)
        return last[1]

    return remembered


def _with_controlled_operands(
    program: Program, name: str, site: Site, run: Callable[..., Value]
) -> Callable[..., Value]:
    def operand(value: Value, type_: Type) -> Value:
        if type_.scalar.kind != "float":
            return value
        return program.controls.as_operand(name, site.math, type_.scalar.bits, value)

    return lambda *values: run(*map(operand, values, site.sources))


def _may_flush(select: Callable[..., Value]) -> Callable[..., Value]:
    """A selection by a comparison of floats may become a minimum or a maximum."""
    return lambda *values: unmarked(select(*values))


def _pure(
    program: Program, name: str, function: Operation, result: int, type_: Type, operands: tuple[int, ...]
) -> Step:
    site = program.site(name, result, type_, operands)
    ids = operands[: len(site.sources)]
    run = bound_to(site, name, function)
    if program.controls.decide_more and (name == "Select" or not name.startswith(_COPIES)):
        run = _with_controlled_operands(program, name, site, run)
    if name == "Select" and ids[0] in program.float_comparisons and type_.scalar.kind == "float":
        run = _may_flush(run)
    for decoration, signed in (("NoSignedWrap", True), ("NoUnsignedWrap", False)):
        if name in WRAPPING and program.decorated(result, decoration):
            run = unless_wrapped(site, name, signed, run)
    if name not in _MOVES:
        run = _remembering(run)
    compares_relaxed = name.startswith(("FOrd", "FUnord")) and any(is_relaxed(program, id_) for id_ in ids)
    if name in _MOVES or not (compares_relaxed or program.decorated(result, "RelaxedPrecision")):
        return lambda state: run(*[state.registers[id_] for id_ in ids])
    narrows = [
        source.scalar == F32 and not is_relaxed(program, id_)
        for id_, source in zip(ids, site.sources, strict=True)
    ]

    def step(state: State) -> Value:
        values = (state.registers[id_] for id_ in ids)
        return run(
            *[relaxed(value) if narrow else value for value, narrow in zip(values, narrows, strict=True)],
        )

    return step


def _extended(program: Program, instruction: Instruction) -> Step:
    library, operands = program.module.imports[instruction.operands[0]], instruction.operands[2:]
    name, type_ = name_of(enums.GLSL_STD_450, instruction.operands[1]), program.types[instruction.type]
    if library != "GLSL.std.450":
        raise Unsupported(f"the instructions of {library}")
    if name.startswith("InterpolateAt"):
        return lambda state: interpolate_at(state, name, operands)
    if name in GLSL:
        return _pure(program, name, GLSL[name], instruction.result, type_, operands)
    if name not in ("Modf", "Frexp"):
        raise Unsupported(name)
    pair = Type("struct", parts=(type_, program.type_of[operands[1]].element))
    both = _pure(program, name, GLSL[f"{name}Struct"], instruction.result, pair, operands[:1])

    def step(state: State) -> Value:
        parts: Value = both(state)
        store(state, state.pointer(operands[1]), parts[type_.size :])
        return parts[: type_.size]

    return step


def _plain(program: Program, instruction: Instruction) -> Step:
    op = instruction.op
    handler = _HANDLERS.get(op)
    if op == "Select" and program.types[instruction.type].storage not in ("", PHYSICAL):
        handler = _select_pointer
    if op == "CompositeConstruct" and not instruction.operands:
        handler = _HANDLERS["Undef"]
    if handler is not None:
        return lambda state: handler(state, instruction)
    if op == "ExtInst":
        return _extended(program, instruction)
    if op not in OPERATIONS:
        raise Unsupported(f"Op{op}")
    return _pure(
        program, op, OPERATIONS[op], instruction.result, program.types[instruction.type], instruction.operands
    )


def prepare(program: Program, instruction: Instruction) -> Step:
    step = _plain(program, instruction)
    if instruction.result and is_relaxed(program, instruction.result):
        return lambda state: relaxed(step(state))
    return step
