"""Where each value of a recorded execution came from."""

from collections import defaultdict
from typing import Any, NamedTuple

from fossil_check.interpreter.program import Program
from fossil_check.interpreter.state import Pointer
from fossil_check.interpreter.values import Value
from fossil_check.workloads.trial import Trial
from fossil_spirv import enums
from fossil_spirv.reader import Instruction


class Place(NamedTuple):
    """One scalar in one lane, as the event at `time` sees it."""

    id: int
    row: int
    lane: int
    time: int


def operation_of(instruction: Instruction) -> tuple[str, tuple[int, ...]]:
    """The name and the operands, also of an extended instruction."""
    if instruction.op == "ExtInst":
        return enums.GLSL_STD_450.get(instruction.operands[1], ""), instruction.operands[2:]
    return instruction.op, instruction.operands


def in_lane(numbers: Any, lane: int) -> int:
    return numbers if isinstance(numbers, int) else int(numbers[lane])


class History:
    def __init__(self, program: Program, trial: Trial) -> None:
        self.program, self.trial, self.events = program, trial, trial.outcome.events
        self._times: dict[int, list[int]] = defaultdict(list)  # by result
        self._stores: dict[int, list[tuple[int, Pointer]]] = defaultdict(list)  # by variable
        latest: dict[int, Any] = {id_: Pointer(each, each.type) for id_, each in program.variables.items()}
        self._uniform: dict[tuple[int, int], bool] = {}
        self._globals = dict(latest)
        for time, (instruction, value, _) in enumerate(self.events):
            if instruction.result:
                self._times[instruction.result].append(time)
                latest[instruction.result] = value
            elif instruction.op == "Store" and isinstance(to := latest.get(instruction.operands[0]), Pointer):
                self._stores[to.variable.id].append((time, to))

    def made(self, id_: int, lane: int, time: int) -> int | None:
        """The time of the event that gave a lane this id."""
        times = self._times.get(id_, ())
        for earlier in reversed(times):
            if earlier < time and self.events[earlier][2][lane]:
                return earlier
        return None

    def value(self, id_: int, lane: int, time: int) -> Any:
        """A constant has one lane."""
        if (made := self.made(id_, lane, time)) is not None:
            return self.events[made][1]
        return self.program.constants.get(id_) if id_ in self.program.constants else self._globals.get(id_)

    def scalar(self, place: Place) -> tuple[float, float]:
        """Its centre and error. An operand of one row stands for all rows."""
        value = self.value(place.id, place.lane, place.time)
        if not isinstance(value, Value) or not len(value):
            return 0.0, float("inf")
        rows, lanes = value.centre.shape
        index = place.row % rows, place.lane % lanes
        return value.centre.item(index), value.error.item(index)

    def is_uniform(self, time: int, row: int) -> bool:
        """Whether an event gave the same to all of its lanes, and had more than one. Zeros may be chance."""
        if (time, row) not in self._uniform:
            _, value, mask = self.events[time]
            numbers = value.centre[row][mask].tolist() if isinstance(value, Value) and len(value) else []
            self._uniform[time, row] = 1 < len(numbers) == numbers.count(numbers[0]) and bool(numbers[0])
        return self._uniform[time, row]

    def stored(self, pointer: Pointer, place: Place) -> Place | None:
        """What a load from a private or shared variable reads."""
        row, is_shared = (
            in_lane(pointer.offset, place.lane) + place.row,
            pointer.variable.storage == "Workgroup",
        )
        for time, to in reversed(self._stores.get(pointer.variable.id, ())):
            if time < place.time:
                store, _, mask = self.events[time]
                lane = place.lane
                if is_shared:
                    lane = int((mask & (to.offset <= row) & (row < to.offset + to.type.size)).argmax())
                if mask[lane] and 0 <= (own := row - in_lane(to.offset, lane)) < to.type.size:
                    return Place(store.operands[1], own, lane, time)
        return None

    def returned(self, place: Place) -> Place | None:
        """What the call at that time gave."""
        for time in range(place.time - 1, -1, -1):
            instruction, _, mask = self.events[time]
            if instruction.op == "ReturnValue" and mask[place.lane]:
                return place._replace(id=instruction.operands[0], time=time)
        return None
