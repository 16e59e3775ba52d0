"""Float arithmetic into an SGPR. An opcode does what the vector one of its name does, whatever EXEC is."""

import numpy as np

from fossil_check.emulator.alu.floats import F16, F32
from fossil_check.emulator.alu.operands import CONVERTERS
from fossil_check.emulator.alu.operations import find_operation
from fossil_check.emulator.alu.scalar import Reader, result_writer, scalar_reader
from fossil_check.emulator.alu.vector import rounded
from fossil_check.emulator.instruction import LITERAL, Instruction
from fossil_check.emulator.lanes import DWORD
from fossil_check.emulator.wave import Step, Wave

_FORMATS = {"f32": F32, "f16": F16}
_ARITHMETIC = [
    "add",
    "sub",
    "mul",
    "min",
    "max",
    "minimum",
    "maximum",
    "fmac",
    "ceil",
    "floor",
    "trunc",
    "rndne",
]
_RELATIONS = ["lt", "eq", "le", "gt", "lg", "ge", "o", "u", "nge", "nlg", "ngt", "nle", "neq", "nlt"]
_CONVERSIONS = [
    "f32_i32",
    "f32_u32",
    "i32_f32",
    "u32_f32",
    "f16_f32",
    "f32_f16",
    "hi_f32_f16",
    "pkrtz_f16_f32",
]
NAMES = (
    *(f"s_{name}_{t}" for name in _ARITHMETIC for t in _FORMATS),
    *(f"s_cmp_{name}_{t}" for name in _RELATIONS for t in _FORMATS),
    *(f"v_s_{name}_{t}" for name in ("exp", "log", "rcp", "rsq", "sqrt") for t in _FORMATS),
    *(f"s_cvt_{types}" for types in _CONVERSIONS),
    "s_fmaak_f32",
    "s_fmamk_f32",
)


def _source_codes(instruction: Instruction) -> tuple[int, ...]:
    if instruction.format == "VOP3":
        return (instruction.operand(32, 9),)
    first, second = instruction.operand(0, 8), instruction.operand(8, 8)
    if instruction.name == "s_fmamk_f32":
        return first, LITERAL, second
    return first, second, LITERAL if instruction.name == "s_fmaak_f32" else instruction.operand(16, 7)


def _reader(instruction: Instruction, code: int, t: str) -> Reader:
    width, is_long = int(t[1:]), instruction.format == "VOP3"
    shift = 16 * ("_hi_" in instruction.name or (is_long and instruction.field(11)))
    read, sign = scalar_reader(instruction, code, width), 1 << width - 1
    kept = 2 * sign - 1 - sign * (is_long and instruction.field(8))
    flipped = sign * (is_long and instruction.field(61))

    def read_part(wave: Wave) -> tuple[int, int]:
        bits, poison = read(wave)
        return bits >> shift & kept ^ flipped, poison >> shift & kept

    return read_part


def bind_scalar_float(instruction: Instruction) -> Step:
    is_long = instruction.format == "VOP3"
    name = "v_" + instruction.name.removeprefix("v_").removeprefix("s_").replace("_hi_", "_")
    operation = find_operation(name, instruction.chip)
    sources = [
        (_reader(instruction, code, t), CONVERTERS[t])
        for code, t in zip(_source_codes(instruction), operation.sources, strict=False)
    ]
    compares = operation.result == "mask"
    clamps, omod = (instruction.field(15), instruction.field(59, 2)) if is_long else (0, 0)
    store = result_writer(instruction, 0 if compares else 32, instruction.operand(0, 7) if is_long else None)

    def step(wave: Wave) -> None:
        mode, values, is_undefined = wave.mode & operation.mode_mask, [], False
        for read, convert in sources:
            bits, poison = read(wave)
            values.append(convert(np.array([bits], np.uint32), mode))
            is_undefined |= bool(poison)
        result = operation.compute(mode, *values) if operation.needs_mode else operation.compute(*values)
        if compares:
            wave.scc, wave.scc_poison = int(result[0]), is_undefined
        elif operation.result in _FORMATS:
            form = _FORMATS[operation.result]
            result = rounded(form, result, mode, omod * (not wave.mode & form.keeps_outputs), clamps)
        store(wave, int(result[0]) & DWORD, DWORD * is_undefined)

    return step
