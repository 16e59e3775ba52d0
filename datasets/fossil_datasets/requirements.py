"""What a SPIR-V module asks of a device."""

from functools import lru_cache
from typing import NamedTuple

from fossil_datasets.errors import CorpusError
from fossil_datasets.pipeline import Stage
from fossil_spirv import reader
from fossil_spirv.errors import CompileError

_SPEC_ID, _WORKGROUP_SIZE = 1, (11, 25)
_LOCAL_SIZE, _OUTPUT_VERTICES, _LOCAL_SIZE_ID, _OUTPUT_PRIMITIVES = 17, 26, 38, 5270
_MODELS = {"cs": (5,), "task": (5267, 5364), "mesh": (5268, 5365)}


class Requirements(NamedTuple):
    version: tuple[int, int]
    capabilities: tuple[int, ...]
    extensions: tuple[str, ...]
    instruction_sets: tuple[str, ...]


def requirements(spirv: bytes) -> Requirements:
    """Read from the start of the module alone."""
    capabilities: list[int] = []
    extensions, sets = [], []
    try:
        words = reader.words_of(spirv)
        for instruction in reader.instructions(words):
            if instruction.op == "Capability":
                capabilities += instruction.operands[:1]
            elif instruction.op == "Extension":
                extensions.append(reader.string(instruction.operands)[0])
            elif instruction.op == "ExtInstImport":
                sets.append(reader.string(instruction.operands)[0])
            elif instruction.op != "Nop":
                break
    except CompileError as error:
        raise CorpusError(f"invalid SPIR-V: {error}") from None
    version = words[1] >> 16, words[1] >> 8 & 0xFF
    return Requirements(version, tuple(capabilities), tuple(extensions), tuple(sets))


class Workgroup(NamedTuple):
    size: tuple[int, ...]
    vertices: int
    primitives: int
    """The most that a mesh shader writes."""


class _Constant(NamedTuple):
    default: int
    spec_id: int | None = None


def workgroup(stage: Stage) -> Workgroup:
    """Of a compute, task or mesh shader. A size that is computed from other constants counts as 1."""
    try:
        axes, vertices, primitives = _declared_workgroup(stage.spirv, stage.name, stage.entry_point)
    except CompileError as error:
        raise CorpusError(f"invalid SPIR-V: {error}") from None
    except IndexError:
        raise CorpusError("invalid SPIR-V: a declaration has too few operands") from None
    chosen = {number: int.from_bytes(value, "little") for number, value in stage.specialization.items()}
    size = tuple(
        axis.default if axis.spec_id is None else chosen.get(axis.spec_id, axis.default) for axis in axes
    )
    return Workgroup(size, vertices, primitives)


@lru_cache(maxsize=16)
def _declared_workgroup(spirv: bytes, stage: str, entry_point: str) -> tuple[list[_Constant], int, int]:
    function = built_in = None
    modes: dict[int, tuple[int, ...]] = {}
    spec_ids: dict[int, int] = {}
    constants: dict[int, _Constant] = {}
    built_in_parts: tuple[int, ...] = ()
    for op, _, result, operands, _ in reader.instructions(reader.words_of(spirv)):
        if op == "Decorate":
            if operands[1] == _SPEC_ID:
                spec_ids[operands[0]] = operands[2]
            elif operands[1:] == _WORKGROUP_SIZE:
                built_in = operands[0]
        elif op in ("Constant", "SpecConstant"):
            constants[result] = _Constant(operands[0], spec_ids.get(result))
        elif result == built_in and op in ("ConstantComposite", "SpecConstantComposite"):
            built_in_parts = operands
            break
        elif op.startswith("Type") and built_in is None and _LOCAL_SIZE_ID not in modes:
            break
        elif op == "EntryPoint":
            if operands[0] in _MODELS[stage] and reader.string(operands[2:])[0] == entry_point:
                function = operands[1]
        elif op in ("ExecutionMode", "ExecutionModeId") and operands[0] == function:
            modes[operands[1]] = operands[2:]
        elif op == "Function":
            break
    parts = built_in_parts or modes.get(_LOCAL_SIZE_ID, ())
    axes = [constants.get(part, _Constant(1)) for part in parts] or list(
        map(_Constant, modes.get(_LOCAL_SIZE, ()))
    )
    return axes[:3], modes.get(_OUTPUT_VERTICES, (0,))[0], modes.get(_OUTPUT_PRIMITIVES, (0,))[0]
