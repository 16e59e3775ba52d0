"""Memory accesses and exports that have been issued and not yet waited for."""

from typing import NamedTuple

from fossil_compiler.check.emulator.instruction import (
    SCALAR_REGISTERS,
    Fault,
    Instruction,
    first_register_name,
)

# Each queue's counter. Only within one queue do events finish in order, and in `scalar` not at all.
_COUNTERS = {
    "vector": "vmcnt",
    "lds": "lgkmcnt",
    "scalar": "lgkmcnt",
    "color": "expcnt",
    "position": "expcnt",
    "parameter": "expcnt",
}


class _Event(NamedTuple):
    instruction: Instruction
    registers: int  # a load's results or an export's sources
    lanes: int


class Waits:
    """Results are written at once, so this is what tells whether hardware would have had them."""

    __slots__ = ("_queues", "busy")

    def __init__(self) -> None:
        self._queues: dict[str, list[_Event]] = {queue: [] for queue in _COUNTERS}
        self.busy = 0  # the registers of all events

    def issue(self, queue: str, instruction: Instruction, registers: int, lanes: int) -> None:
        events = self._queues[queue]
        events.append(_Event(instruction, registers, lanes))
        self.busy |= registers
        # No counter holds more, and a loop of stores need never wait.
        if len(events) > 64 and queue != "scalar":
            del events[0]

    def wait(self, counter: str, left: int) -> None:
        self.busy = 0
        for queue, events in self._queues.items():
            if events and _COUNTERS[queue] == counter and not (left and queue == "scalar"):
                del events[: max(len(events) - left, 0)]
            for event in events:
                self.busy |= event.registers

    def check(self, instruction: Instruction, lanes: int) -> None:
        """Refuse a use of a busy register. The two sides of a branch may share one: lanes differ."""
        for queue, events in self._queues.items():
            counter = _COUNTERS[queue]
            for event in events:
                read = 0 if counter == "expcnt" else instruction.reads & event.registers
                written = instruction.writes & event.registers
                if instruction.order and instruction.order == event.instruction.order:
                    written = 0
                if not (lanes & event.lanes or event.registers & SCALAR_REGISTERS):
                    if not (instruction.crosses_lanes and event.lanes):
                        continue
                    written = 0
                if read or written:
                    verb = "read" if read else "overwritten"
                    raise Fault(
                        "wait",
                        f"{first_register_name(read or written)} is {verb} before the {counter} wait "
                        f"for {event.instruction}",
                    )

    def check_barrier(self) -> None:
        for event in self._queues["lds"]:
            if event.lanes and "swizzle" not in event.instruction.name:
                raise Fault("wait", f"{event.instruction} is unfinished at the barrier")


def waitcnt_fields(instruction: Instruction) -> dict[str, int]:
    """How many events of each counter the instruction lets stay unfinished."""
    if instruction.name == "s_waitcnt":
        vm_high = instruction.field(14, 2) if instruction.gfx >= 900 else 0
        return {
            "vmcnt": instruction.field(0, 4) | vm_high << 4,
            "expcnt": instruction.field(4, 3),
            "lgkmcnt": instruction.field(8, 6 if instruction.gfx >= 1010 else 4),
        }
    if instruction.format == "SOPK" and instruction.name.startswith("s_waitcnt_"):
        return {instruction.name.removeprefix("s_waitcnt_"): instruction.field(0, 16)}
    return {}
