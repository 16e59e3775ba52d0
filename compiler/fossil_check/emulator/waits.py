"""Memory accesses and exports that have been issued and not yet waited for."""

from typing import NamedTuple

from fossil_check.emulator.instruction import SCALAR_REGISTERS, VALU, Fault, Instruction, first_register_name

# Each queue's counter. Only within one queue do events finish in order, and scalar loads not at all.
_COUNTERS = {
    "vector": "vmcnt",
    "lds": "lgkmcnt",
    "sampler": "samplecnt",
    "scalar alone": "kmcnt",
    "scalar": "lgkmcnt",
    "color": "expcnt",
    "position": "expcnt",
    "parameter": "expcnt",
    "primitive": "expcnt",
    "interpolant": "expcnt",
    "attribute ring": "vscnt",
}
_UNORDERED = ("scalar", "scalar alone")
_SPLIT_NAMES = {"vmcnt": "loadcnt", "vscnt": "storecnt", "lgkmcnt": "dscnt"}
"""What a chip that splits its counters calls the remains of the old ones."""
_OLD_NAMES = {new: old for old, new in _SPLIT_NAMES.items()}
_EXPORTS = ("color", "position", "parameter", "primitive")  # they hold their sources, and have no result


class _Event(NamedTuple):
    instruction: Instruction
    registers: int  # a load's results or an export's sources
    lanes: int


class Waits:
    """Results are written at once, so this is what tells whether hardware would have had them."""

    __slots__ = ("_queues", "_sent", "busy", "has_signalled")

    def __init__(self) -> None:
        self._queues: dict[str, list[_Event]] = {queue: [] for queue in _COUNTERS}
        self._sent: _Event | None = None  # the last LDS access that is known to have left the wave
        self.has_signalled = False  # the first half of a barrier
        self.busy = 0  # the registers of all events

    def issue(self, queue: str, instruction: Instruction, registers: int, lanes: int) -> None:
        events = self._queues[queue]
        events.append(_Event(instruction, registers, lanes))
        self.busy |= registers
        # No counter holds more, and a loop of stores need never wait.
        if len(events) > 64 and queue not in _UNORDERED:
            del events[0]

    def wait(self, counter: str, left: int) -> None:
        self.busy = 0
        for queue, events in self._queues.items():
            if events and _COUNTERS[queue] == counter and not (left and queue in _UNORDERED):
                del events[: max(len(events) - left, 0)]
            for event in events:
                self.busy |= event.registers

    def check(self, instruction: Instruction, lanes: int) -> None:
        """Refuse a use of a busy register. The two sides of a branch may share one: lanes differ."""
        holds_other_lanes = instruction.chip.loads_hold_all_lanes and instruction.format in VALU and lanes
        for queue, events in self._queues.items():
            for event in events:
                read = 0 if queue in _EXPORTS else instruction.reads & event.registers
                written = instruction.writes & event.registers
                if instruction.order and instruction.order == event.instruction.order:
                    written = 0
                whole_register = event.registers & SCALAR_REGISTERS or (
                    holds_other_lanes and event.lanes and queue in ("vector", "sampler", "lds")
                )
                if not (lanes & event.lanes or whole_register):
                    if not (instruction.crosses_lanes and event.lanes):
                        continue
                    written = 0
                if read or written:
                    counter = _COUNTERS[queue]
                    counter = (
                        _SPLIT_NAMES.get(counter, counter) if instruction.chip.splits_counters else counter
                    )
                    verb = "read" if read else "overwritten"
                    raise Fault(
                        "wait",
                        f"{first_register_name(read or written)} is {verb} before the {counter} wait "
                        f"for {event.instruction}",
                    )

    def send_lds_accesses(self) -> None:
        """Once LDS has them, it keeps them in order with those of the workgroup's other waves."""
        if events := self._queues["lds"]:
            self._sent = events[-1]

    def check_barrier(self) -> None:
        for event in reversed(self._queues["lds"]):
            if event is self._sent:
                return
            if event.lanes and not event.instruction.name.endswith(("swizzle_b32", "permute_b32")):
                raise Fault("wait", f"{event.instruction} is unfinished at the barrier")

    def check_attribute_ring(self) -> None:
        for event in self._queues["attribute ring"]:
            raise Fault("wait", f"the position is finished before the vscnt wait for {event.instruction}")


def waitcnt_fields(instruction: Instruction) -> dict[str, int]:
    """How many events of each counter the instruction lets stay unfinished, where it sets a limit."""
    name, chip = instruction.name, instruction.chip
    if name == "s_wait_idle" or (name == "s_waitcnt" and chip.splits_counters):
        return dict.fromkeys(_COUNTERS.values(), 0)
    if name == "s_waitcnt":
        counts = {
            counter: (instruction[counter], instruction.place_of(counter)[1])
            for counter in ("vmcnt", "expcnt", "lgkmcnt")
        }
        if chip.splits_vmcnt:
            counts["vmcnt"] = instruction["vmcnt"] | instruction.field(14, 2) << 4, 6
        return {counter: left for counter, (left, width) in counts.items() if left + 1 < 1 << width}
    if instruction.format == "SOPK" and name.startswith("s_waitcnt_"):
        return {name.removeprefix("s_waitcnt_"): instruction.field(0, 16)}
    if name.startswith("s_wait_") and name.endswith("cnt"):
        counters = reversed(name.split("_")[2:])  # the first of two has the high byte
        return {
            _OLD_NAMES.get(each, each): instruction.field(8 * place, 6) for place, each in enumerate(counters)
        }
    if instruction.format == "VINTERP" and instruction.field(8, 3) < 7:
        return {"expcnt": instruction.field(8, 3)}
    return {}


# The fields of s_waitcnt_depctr: a VALU's VGPR result, a memory access's sources, an SALU's result.
VA_VDST, VM_VSRC, SA_SDST = 0xF000, 0x1C, 1
VA_SDST, VA_VCC = 0xE00, 2  # a VALU's result in an SGPR, and in VCC


def awaits_dependency(instruction: Instruction, field: int) -> bool:
    return instruction.name == "s_waitcnt_depctr" and not instruction.word & field
