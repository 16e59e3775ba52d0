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
    count, from_buffer = shape_of(name.replace("_buffer", "")).registers, "buffer" in name
    base_size = 4 if from_buffer else 2
    base, result = (
        instruction.read(2 * bits(0, 6), base_size),
        instruction.write(instruction.operand(6, 7), count),
    )
    zero, coherent = 128, instruction["glc"]
    constant = instruction.signed_field(32, 21) if instruction.chip.has_signed_scalar_offset else bits(32, 20)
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
            offset &= DWORD & ~3
            found = 0 if undefined else max(0, min(count, (words[2] - offset + 3) // 4))
        values, poisons = [0] * count, [DWORD if undefined else 0] * count
        if found:
            address = (words[0] | words[1] << 32) + offset & ADDRESS_BITS & ~3
            data, poison = wave.outside.memory.read(address, 4 * found, cached=not coherent)
            values[:found] = data.view(np.uint32).tolist()
            if poison.any():
                poisons[:found] = (poison * np.uint8(0xFF)).view(np.uint32).tolist()
        for index in range(count):
            wave.set_scalar(result + index, values[index], poisons[index])
        wave.waits.issue("scalar", instruction, instruction.writes, ALL)

    return step
