"""Buffer instructions, typed and untyped."""

from collections.abc import Callable

import numpy as np

from fossil_check import texture
from fossil_check.emulator.access import transfer
from fossil_check.emulator.access.atomics import bind_untyped
from fossil_check.emulator.access.formats import DataFormat, data_format, descriptor_format
from fossil_check.emulator.access.transfer import (
    ADDRESS_BITS,
    BYTE_OFFSETS,
    Locate,
    Span,
    check_alignment,
    counted,
    note_wide_store,
)
from fossil_check.emulator.alu.scalar import scalar_reader
from fossil_check.emulator.exports import PRIMITIVE
from fossil_check.emulator.instruction import V0, Fault, Instruction, NotModelled
from fossil_check.emulator.lanes import (
    DWORD,
    EVERY_BYTE,
    LANE_IDS,
    LANES,
    WHOLE,
    Array,
    broadcast,
    poison_to_bytes,
    to_flags,
    to_mask,
)
from fossil_check.emulator.wave import Lanes, Step, Wave

_ZERO = np.zeros(LANES, np.int64)
_ADDS_LANE = 1 << 23


def _swizzled(instruction: Instruction, words: list[int], index: Array, offsets: Array) -> Array:
    """Elements of neighbouring indices are interleaved."""
    _, high, _, flags = words
    chip = instruction.chip
    element = 2 << (high >> 30) if chip.selects_swizzle_size else 4
    if offsets.shape[1] > element and not chip.has_wide_swizzled_access:
        raise Fault("memory", f"on {chip} a swizzled access is at most one dword")
    stride, together = high >> 16 & 0x3FFF, 8 << (flags >> 21 & 3)
    group, place = divmod(index[:, None], together)
    interleaved: Array = (
        (group * stride + (offsets & -element)) * together + place * element + offsets % element
    )
    return interleaved


def _in_range(
    instruction: Instruction, words: list[int], index: Array, offsets: Array, skipped: int
) -> Array:
    """`offsets` are by lane and byte, from the start of the indexed record."""
    _, high, records, flags = words
    chip, stride, size = instruction.chip, high >> 16 & 0x3FFF, offsets.shape[1]
    if chip.selects_range_check:
        rule = flags >> 28 & 3
        if rule == 2:
            return np.full(offsets.shape, records != 0)
        by_index, within_stride = rule < 2, rule == 0
    else:
        by_index, within_stride = (
            bool(stride and instruction["idxen"] and not chip.counts_records_in_bytes),
            False,
        )
    if by_index:
        inside = (index < records) & (offsets[:, 0] < stride if within_stride else True)
        return np.repeat(inside[:, None], size, axis=1)
    # A dword counts as in range if its first byte is, and a typed element if all of it is.
    tested = offsets + (index * stride)[:, None]
    if "format" in instruction.name:
        tested = tested[:, [size - 1] * size]
    elif instruction.writes:
        tested = tested - (BYTE_OFFSETS[:size] & 3)
    return np.asarray(tested < records - skipped)


def _locator(instruction: Instruction) -> Locate:
    has_offset, has_index, constant = instruction["offen"], instruction["idxen"], instruction["offset"]
    address = instruction.read(V0 + instruction["address"], has_offset + has_index)
    descriptor = instruction.read(4 * instruction["descriptor"], 4)
    read_offset = scalar_reader(instruction, instruction.operand(*instruction.place_of("soffset")))
    typed, swizzle_bit = "format" in instruction.name, 30 if instruction.chip.selects_swizzle_size else 31

    def locate(wave: Wave, size: int) -> Span:
        words = low, high, _, flags = wave.buffer_descriptor(descriptor, typed or bool(has_index))
        skipped, undefined = read_offset(wave)
        lost = wave.exec if undefined else 0
        for register in range(address, address + has_offset + has_index):
            lost |= wave.undefined_lanes(register)
        base, outside = (low | high << 32 & ADDRESS_BITS) + skipped, wave.outside
        index = wave.v[address].astype(np.int64) if has_index else _ZERO
        start = (wave.v[address + has_index] + _ZERO if has_offset else _ZERO) + constant & DWORD
        offsets, active = start[:, None] + BYTE_OFFSETS[:size], to_flags(wave.exec & ~lost)[:, None]
        if not typed:
            check_alignment(wave.exec & ~lost, start + (base & 3), min(size, 4))
        # ACO makes a descriptor of a sign-extended address, and then reads without an index.
        if not high >> swizzle_bit or (high >> 16 == 0xFFFF and not has_index and not flags & _ADDS_LANE):
            addresses = base + offsets + (index * (high >> 16 & 0x3FFF))[:, None]
        elif flags & _ADDS_LANE:  # scratch
            addresses = base + _swizzled(instruction, words, index + LANE_IDS, offsets)
            own = (addresses >= wave.scratch.start) & (addresses < wave.scratch.stop)
            return Span(outside.memory, addresses, active & own, True, lost)
        else:
            addresses = base + _swizzled(instruction, words, index, offsets)
            if base in outside.attribute_ring:
                outside.attribute_stride = high >> 16 & 0x3FFF
            if base in outside.attribute_ring and instruction.chip.ring_precedes_position:
                if any(export.done and export.target != PRIMITIVE for export in wave.exports):
                    raise Fault("launch", "a parameter is stored after the position is finished")
                wave.waits.issue("attribute ring", instruction, 0, wave.exec)
        inside = active & _in_range(instruction, words, index, offsets, skipped)
        return Span(outside.memory, addresses, inside, False, lost)

    return locate


def bind_buffer(instruction: Instruction) -> Step:
    """MUBUF and MTBUF."""
    name = instruction.name
    if "inv" in name:
        return lambda wave: None  # caches are not modelled
    if instruction["lds"] or (instruction["tfe"] and "load_format" not in name):
        raise NotModelled("encoding", "loads to LDS, and tfe on all but typed loads, are not emulated")
    data, locate = V0 + instruction["data"], _locator(instruction)
    access = (
        _typed(instruction, data, locate)
        if "format" in name
        else bind_untyped(instruction, data, data, locate)
    )
    if instruction["soffset"] >= 128:
        note_wide_store(instruction, data)
    return counted(instruction, "vector", access)


def _typed(instruction: Instruction, data: int, locate: Locate) -> Callable[[Wave], None]:
    name, chip = instruction.name, instruction.chip
    count = len(name.rpartition("_")[2])
    layout = (
        "32" if "d16" not in name else "high" if "_hi" in name else "packed" if chip.packs_d16 else "unpacked"
    )
    own_format = data_format(instruction["format"], chip) if instruction.format == "MTBUF" else None
    descriptor, size = 4 * instruction["descriptor"], transfer.channel_registers(count, layout)
    status = instruction["tfe"]

    def find_format(wave: Wave) -> tuple[DataFormat, list[int]]:
        """With each channel's selector: 0, 1, or 4 and up for a channel in memory."""
        flags = wave.buffer_descriptor(descriptor, is_typed=True)[3]
        if own_format:
            return own_format, [4, 5, 6, 7]
        found = descriptor_format(flags, chip) if flags else DataFormat((32,), "uint")
        return found, [flags >> 3 * channel & 7 for channel in range(4)]

    def load(wave: Wave) -> None:
        found, selectors = find_format(wave)
        choices = {0: Lanes(broadcast(0)), 1: Lanes(broadcast(found.one))}
        for index, (bits, poison) in enumerate(found.unpack(*locate(wave, found.size).load(), chip)):
            choices[4 + index] = Lanes(bits, to_mask(poison) * EVERY_BYTE)
        channels = [choices.get(selector, choices[0]) for selector in selectors[:count]]
        transfer.write_channels(wave, data, channels, layout, not found.numeric.endswith("int"))
        if status:
            code = texture.residency(not found.numeric.endswith("int"), channels[0].bits)
            wave.write(data + size, code, channels[0].poison)

    def store(wave: Wave) -> None:
        found, _ = find_format(wave)
        if found.widths[0] != 32:
            raise NotModelled("encoding", "typed stores of less than 32 bits a channel are not emulated")
        given = transfer.read_channels(wave, data, count, layout, found.numeric)
        channels = (given + [given[0] if chip.stores_repeat_first else Lanes(broadcast(0), WHOLE)] * 3)[
            : len(found.widths)
        ]
        locate(wave, found.size).store(
            np.stack([channel.bits for channel in channels], axis=1).view(np.uint8),
            np.hstack([poison_to_bytes(channel.poison) for channel in channels]),
        )

    (instruction.write if "load" in name else instruction.read)(data, size + status)
    return load if "load" in name else store
