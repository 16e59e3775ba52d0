"""The address operands of an image instruction."""

from itertools import chain

import numpy as np

from fossil_check.emulator.alu.floats import F16, F32
from fossil_check.emulator.instruction import V0, Fault, Instruction
from fossil_check.emulator.lanes import HIGH_HALF, LOW_HALF, WHOLE, Array, poisoned_lanes
from fossil_check.emulator.wave import Wave


class Addresses:
    """Hands them out in order. How many there are depends on the descriptor."""

    def __init__(self, instruction: Instruction, wave: Wave) -> None:
        self._instruction, self._wave = instruction, wave
        first = instruction.place_of("address")[0] // 8
        numbers = [
            instruction.field(8 * byte, 8) for byte in (first, *range(max(first + 1, 8), instruction.size))
        ]
        numbers += [instruction["fifth_address"]] * instruction.has("fifth_address")
        *named, last = (V0 + number for number in numbers)
        goes_on = not named or instruction.chip.continues_scattered_addresses
        self._registers = chain(named, range(last, V0 + 256 if goes_on else last + 1))
        self._width = 16 if instruction["a16"] else 32
        self._half_used: int | None = None  # a register whose upper half comes next
        self.undefined = 0  # lanes
        self.last_undefined = 0

    def take(self, width: int) -> Array:
        register, self._half_used = self._half_used, None
        if width == 16 and register is not None:
            return self._part(register, HIGH_HALF) >> 16
        register = next(self._registers, None)
        if register is None:
            raise Fault("encoding", "the image needs more addresses than the instruction has")
        self._instruction.read(register)
        if width == 32:
            return self._part(register, WHOLE)
        self._half_used = register
        return self._part(register, LOW_HALF) & 0xFFFF

    def _part(self, register: int, used: int) -> Array:
        self.last_undefined = poisoned_lanes(self._wave.v_poison[register] & used)
        self.undefined |= self.last_undefined
        return self._wave.v[register]

    def floats(self, count: int, width: int | None = None) -> list[Array]:
        """A group that shares no register with what follows it."""
        values = [self._float(width or self._width) for _ in range(count)]
        self._half_used = None
        return values

    def _float(self, width: int) -> Array:
        return (F16 if width == 16 else F32).value(self.take(width))

    def float(self) -> Array:
        return self._float(self._width)

    def integer(self) -> Array:
        sign = 1 << self._width - 1
        return (self.take(self._width).astype(np.int64) ^ sign) - sign
