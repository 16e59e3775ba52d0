"""Scalar memory instructions."""

import numpy as np

from fossil_check.emulator.access.transfer import ADDRESS_BITS, shape_of
from fossil_check.emulator.alu.scalar import scalar_reader
from fossil_check.emulator.instruction import Fault, Instruction
from fossil_check.emulator.lanes import ALL, DWORD
from fossil_check.emulator.wave import Step, Wave


def bind_scalar_memory(instruction: Instruction) -> Step:
    bits, name = instruction.field, instruction.name
    if "load" not in name:
        return lambda wave: None  # caches are not modelled
    shape, from_buffer = shape_of(name.replace("_buffer", "")), "buffer" in name
    count, unit = shape.registers, min(shape.size, 4)
    queue = "scalar alone" if instruction.chip.splits_counters else "scalar"
    base_size = 4 if from_buffer else 2
    base, result = (
        instruction.read(2 * bits(0, 6), base_size),
        instruction.write(instruction.operand(6, 7), count),
    )
    zero, coherent = 128, instruction["glc"]
    constant = (
        instruction.signed_field(*instruction.place_of("offset"))
        if instruction.chip.has_signed_scalar_offset
        else bits(32, 20)
    )
    if instruction.has("soffset"):
        code = instruction.operand(*instruction.place_of("soffset"))
    elif instruction.chip.has_signed_scalar_offset and bits(14):
        code, constant = bits(57, 7), constant * bits(17)
    else:
        code, constant = (zero, constant) if bits(17) else (bits(32, 7), 0)
    read_offset = scalar_reader(instruction, code)

    def step(wave: Wave) -> None:
        words = (
            wave.buffer_descriptor(base, is_typed=False)
            if from_buffer
            else wave.defined_scalars(base, 2, "address")
        )
        offset, undefined = read_offset(wave)
        if undefined and not from_buffer:  # a buffer's range makes any offset safe
            raise Fault("poison", "the offset is undefined")
        offset += constant
        found = count
        if from_buffer:
            offset &= DWORD & -unit
            found = 0 if undefined else max(0, min(count, (words[2] - offset + unit - 1) // unit))
        values, poisons = [0] * count, [DWORD if undefined else 0] * count
        if found:
            address = (words[0] | words[1] << 32) + offset & ADDRESS_BITS & -unit
            data, poison = wave.outside.memory.read(address, unit * found, cached=not coherent)
            kind = f"{'i' if shape.signed else 'u'}{unit}"
            values[:found] = data.view(kind).astype(np.uint32).tolist()
            if poison.any():
                poisons[:found] = (poison * np.uint8(0xFF)).view(kind).astype(np.uint32).tolist()
        for index in range(count):
            wave.set_scalar(result + index, values[index], poisons[index])
        wave.waits.issue(queue, instruction, instruction.writes, ALL)

    return step
