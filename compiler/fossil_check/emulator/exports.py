"""The export instruction."""

from fossil_check.emulator.chips import Chip
from fossil_check.emulator.instruction import V0, Fault, Instruction
from fossil_check.emulator.lanes import LANES, LOW_HALF
from fossil_check.emulator.wave import Export, Lanes, Step, Wave

MRTZ, NULL_TARGET, FIRST_POSITION, PRIMITIVE, FIRST_PARAMETER = 8, 9, 12, 20, 32
DUAL_SOURCES = 21, 22


def export_queue(target: int) -> str:
    if target < FIRST_POSITION or target in DUAL_SOURCES:
        return "color"
    return "primitive" if target == PRIMITIVE else "position" if target < FIRST_PARAMETER else "parameter"


def _exists(target: int, chip: Chip) -> bool:
    if target >= FIRST_PARAMETER:
        return not chip.has_attribute_ring
    if target in DUAL_SOURCES:
        return chip.has_dual_source_exports
    optional = {NULL_TARGET: chip.has_null_export, PRIMITIVE: chip.has_ngg}
    return optional.get(target, target <= MRTZ or FIRST_POSITION <= target < FIRST_POSITION + 4)


def _half(value: Lanes | None, half: int) -> Lanes | None:
    if value is None:
        return None
    return Lanes(value.bits >> 16 * half & 0xFFFF, value.poison >> 2 * LANES * half & LOW_HALF)


def bind_export(instruction: Instruction) -> Step:
    bits, chip = instruction.field, instruction.chip
    target, compressed, done = bits(4, 6), bool(instruction["compr"]), bool(bits(11))
    if not _exists(target, chip):
        raise Fault("encoding", f"{chip} has no export target {target}")
    sources = [
        instruction.read(V0 + bits(32 + 8 * (channel // 2 if compressed else channel), 8))
        if bits(channel)
        else None
        for channel in range(4)
    ]
    queue, valid_mask = export_queue(target), bool(instruction["vm"]) or not chip.has_valid_mask
    color = 0 if target in DUAL_SOURCES else target

    def step(wave: Wave) -> None:
        channels = [None if each is None else Lanes(wave.v[each], wave.v_poison[each]) for each in sources]
        packed = color in wave.outside.packed_targets
        if packed or compressed:
            channels = [_half(channels[index // 2 if packed else index], index % 2) for index in range(4)]
        if done and queue == "position":
            wave.waits.check_attribute_ring()
        wave.exports.append(Export(target, channels, wave.exec, packed or compressed, done, valid_mask))
        wave.waits.issue(queue, instruction, instruction.reads, wave.exec)

    return step
