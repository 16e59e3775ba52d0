"""Scalar, buffer, flat and LDS memory instructions."""

from collections.abc import Callable

import numpy as np

from fossil_compiler.check.emulator.access import transfer
from fossil_compiler.check.emulator.access.formats import DataFormat, data_format, descriptor_format
from fossil_compiler.check.emulator.access.transfer import Locate, Shape, Span, counted, shape_of
from fossil_compiler.check.emulator.alu.cross_lane import bind_lds_permute
from fossil_compiler.check.emulator.alu.scalar import scalar_reader
from fossil_compiler.check.emulator.instruction import M0, NULL, V0, Fault, Instruction, registers
from fossil_compiler.check.emulator.lanes import (
    ALL,
    DWORD,
    EVERY_BYTE,
    LANE_IDS,
    LANES,
    WHOLE,
    Array,
    broadcast,
    first_lane,
    poison_to_bytes,
    to_mask,
)
from fossil_compiler.check.emulator.wave import Lanes, Step, Wave

ADDRESS_BITS = (1 << 48) - 1
_BYTE_OFFSETS = np.arange(16)
_ZERO = np.zeros(LANES, np.int64)


def _no_effect(wave: Wave) -> None:
    """Caches are not modelled."""


def bind_scalar_memory(instruction: Instruction) -> Step:
    bits, name = instruction.field, instruction.name
    if "load" not in name:
        return _no_effect
    count, from_buffer = int(name.partition("dwordx")[2] or 1), "buffer" in name
    base_size = 4 if from_buffer else 2
    base, result = instruction.read(2 * bits(0, 6), base_size), instruction.write(bits(6, 7), count)
    zero, coherent = 128, bits(16)
    constant = instruction.signed_field(32, 21) if instruction.gfx >= 900 else bits(32, 20)
    if instruction.gfx >= 1010:
        code = bits(57, 7)
    elif instruction.gfx == 900 and bits(14):
        code, constant = bits(57, 7), constant * bits(17)
    else:
        code, constant = (zero, constant) if bits(17) else (bits(32, 7), 0)
    read_offset = scalar_reader(instruction, code)

    def step(wave: Wave) -> None:
        words = wave.defined_scalars(base, base_size, "descriptor" if from_buffer else "address")
        offset, undefined = read_offset(wave)
        # Code that runs with no lane active may compute any offset, and a buffer's range makes that safe.
        if undefined and (wave.exec or not from_buffer):
            raise Fault("poison", "the offset is undefined")
        offset += constant
        found = count
        if from_buffer:
            offset &= ~3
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


def _check_alignment(wave: Wave, addresses: Array, alignment: int) -> None:
    if misaligned := to_mask(addresses & alignment - 1) & wave.exec:
        raise Fault(
            "memory", f"the address of lane {first_lane(misaligned)} is not a multiple of {alignment}"
        )


def _buffer_locator(instruction: Instruction) -> Locate:
    bits, gfx = instruction.field, instruction.gfx
    has_offset, has_index, constant = bits(12), bits(13), bits(0, 12)
    address = instruction.read(V0 + bits(32, 8), has_offset + has_index)
    descriptor = instruction.read(4 * bits(48, 5), 4)
    read_offset = scalar_reader(instruction, bits(56, 8))
    typed = "format" in instruction.name

    def locate(wave: Wave, size: int) -> Span:
        low, high, records, flags = wave.defined_scalars(descriptor, 4, "descriptor")
        scalar_offset, undefined = read_offset(wave)
        if undefined:
            raise Fault("poison", "soffset is undefined")
        base, stride = (low | high << 32 & ADDRESS_BITS) + scalar_offset, high >> 16 & 0x3FFF
        index = wave.defined_vector(address, "index") if has_index else _ZERO
        start = (
            wave.defined_vector(address + has_index, "offset") if has_offset else _ZERO
        ) + constant & DWORD
        if not typed:
            _check_alignment(wave, start + (base & 3), min(size, 4))
        offsets = start[:, None] + _BYTE_OFFSETS[:size]
        active = wave.active[:, None]
        if high >> 31:  # scratch: the lanes' dwords are interleaved
            if gfx == 803 and size > 4:
                raise Fault("memory", "on gfx803 a swizzled access is at most one dword")
            addresses = base + (offsets & ~3) * LANES + 4 * LANE_IDS[:, None] + (offsets & 3)
            return Span(wave.outside.memory, addresses, active & (offsets < wave.outside.scratch_bytes), True)
        offsets += (index * stride)[:, None]
        by_index = flags >> 28 & 3 < 2 if gfx >= 1010 else gfx == 900 and stride and has_index
        if by_index:
            inside = np.repeat((index < records)[:, None], size, axis=1)
        else:
            # A dword counts as in range if its first byte is, and a typed element if all of it is.
            tested = offsets[:, [size - 1] * size] if typed else offsets
            if instruction.writes and not typed:
                tested = tested - (_BYTE_OFFSETS[:size] & 3)
            inside = tested < records - scalar_offset
        return Span(wave.outside.memory, base + offsets, active & inside)

    return locate


def bind_buffer(instruction: Instruction) -> Step:
    """MUBUF and MTBUF."""
    name, bits = instruction.name, instruction.field
    if "inv" in name:
        return _no_effect
    if bits(55) or (instruction.format == "MUBUF" and bits(16)):
        raise Fault("encoding", "tfe and lds are not emulated")
    data, locate = V0 + bits(40, 8), _buffer_locator(instruction)
    if "format" in name:
        access = _typed(instruction, data, locate)
    else:
        access = _untyped(instruction, data, data, bool(bits(14)), locate)
    if bits(56, 8) >= 128:
        _note_wide_store(instruction, data)
    return counted(instruction, "vector", access)


def _note_wide_store(instruction: Instruction, data: int) -> None:
    for suffixes, count in ((("x3", "xyz"), 3), (("x4", "xyzw"), 4)):
        if (
            "store" in instruction.name
            and "d16" not in instruction.name
            and instruction.name.endswith(suffixes)
        ):
            instruction.wide_data = registers(data, count)


def _untyped(
    instruction: Instruction, data: int, result: int, returns: bool, locate: Locate
) -> Callable[[Wave], None]:
    name = instruction.name
    if "atomic" in name:
        kind = name.rpartition("_")[2]
        return transfer.atomic(instruction, kind, (data, data + 1), result if returns else None, locate)
    if "load" in name:
        return transfer.loader(instruction, result, shape_of(name), locate)
    return transfer.storer(instruction, data, shape_of(name), locate)


def _typed(instruction: Instruction, data: int, locate: Locate) -> Callable[[Wave], None]:
    name, gfx = instruction.name, instruction.gfx
    count = len(name.rpartition("_")[2])
    layout = (
        "32" if "d16" not in name else "high" if "_hi" in name else "packed" if gfx >= 900 else "unpacked"
    )
    own_format = data_format(instruction.field(19, 7), gfx) if instruction.format == "MTBUF" else None
    descriptor = 4 * instruction.field(48, 5)

    def find_format(wave: Wave) -> tuple[DataFormat, list[int]]:
        """With each channel's selector: 0, 1, or 4 and up for a channel in memory."""
        flags = wave.defined_scalars(descriptor, 4, "descriptor")[3]
        if own_format:
            return own_format, [4, 5, 6, 7]
        found = descriptor_format(flags, gfx) if flags else DataFormat((32,), "uint")
        return found, [flags >> 3 * channel & 7 for channel in range(4)]

    def load(wave: Wave) -> None:
        found, selectors = find_format(wave)
        choices = {0: Lanes(broadcast(0)), 1: Lanes(broadcast(found.one))}
        for index, (bits, poison) in enumerate(found.unpack(*locate(wave, found.size).load(), gfx)):
            choices[4 + index] = Lanes(bits, to_mask(poison) * EVERY_BYTE)
        channels = [choices.get(selector, choices[0]) for selector in selectors[:count]]
        transfer.write_channels(wave, data, channels, layout, not found.numeric.endswith("int"))

    def store(wave: Wave) -> None:
        found, _ = find_format(wave)
        if found.widths[0] != 32:
            raise Fault("encoding", "typed stores of less than 32 bits a channel are not emulated")
        given = transfer.read_channels(wave, data, count, layout, found.numeric)
        channels = (given + [Lanes(broadcast(0), WHOLE)] * 3)[: len(found.widths)]
        locate(wave, found.size).store(
            np.stack([channel.bits for channel in channels], axis=1).view(np.uint8),
            np.hstack([poison_to_bytes(channel.poison) for channel in channels]),
        )

    (instruction.write if "load" in name else instruction.read)(
        data, transfer.channel_registers(count, layout)
    )
    return load if "load" in name else store


def bind_flat(instruction: Instruction) -> Step:
    """Flat and global accesses. Only global memory has flat addresses here."""
    bits, gfx = instruction.field, instruction.gfx
    segment = bits(14, 2) if gfx >= 900 else 0
    if segment not in (0, 2):
        raise Fault("opcode", "scratch instructions are not emulated")
    constant = 0 if gfx == 803 else instruction.signed_field(0, 12 if gfx >= 1010 else 13)
    has_base = segment == 2 and bits(48, 7) != (NULL if gfx >= 1010 else 0x7F)
    base = instruction.read(bits(48, 7), 2) if has_base else None
    address = instruction.read(V0 + bits(32, 8), 1 if has_base else 2)

    def locate(wave: Wave, size: int) -> Span:
        start = wave.defined_vector(address, "address") + constant
        if base is None:
            start += wave.defined_vector(address + 1, "address") << 32
        else:
            low, high = wave.defined_scalars(base, 2, "address")
            start += (low | high << 32) & ADDRESS_BITS
        addresses = (start & ADDRESS_BITS)[:, None] + _BYTE_OFFSETS[:size]
        return Span(wave.outside.memory, addresses, np.repeat(wave.active[:, None], size, axis=1))

    data = V0 + bits(40, 8)
    _note_wide_store(instruction, data)
    return counted(
        instruction, "vector", _untyped(instruction, data, V0 + bits(56, 8), bool(bits(16)), locate)
    )


def _lds_locator(instruction: Instruction, constant: int) -> Locate:
    address = instruction.read(V0 + instruction.field(32, 8))
    limited_by_m0 = instruction.gfx == 803
    if limited_by_m0:
        instruction.read(M0)

    def locate(wave: Wave, size: int) -> Span:
        start = wave.defined_vector(address, "address") + constant & DWORD
        _check_alignment(wave, start, 16 if size == 12 else size)
        limit = wave.outside.lds_bytes
        if limited_by_m0:
            limit = min(limit, *wave.defined_scalars(M0, 1, "LDS limit"))
        addresses = start[:, None] + _BYTE_OFFSETS[:size]
        return Span(wave.outside.lds, addresses, wave.active[:, None] & (addresses < limit), True)

    return locate


def _lds_atomic_kind(name: str) -> str:
    kind, t = name.split("_")[1], name[-3]
    if kind in ("min", "max") or t == "f":
        return {"i": "s", "u": "u", "f": "f"}[t] + kind
    return {"wrxchg": "swap", "cmpst": "cmpswap"}.get(kind, kind)


def bind_lds(instruction: Instruction) -> Step:
    name, bits = instruction.name, instruction.field
    if bits(17 if instruction.gfx >= 1010 else 16):
        raise Fault("encoding", "GDS is not emulated")
    if name in ("ds_swizzle_b32", "ds_bpermute_b32"):
        return bind_lds_permute(instruction)
    data, result, shape = (
        (V0 + bits(40, 8), V0 + bits(48, 8)),
        V0 + bits(56, 8),
        shape_of(name.replace("_f", "_b")),
    )
    if name.startswith(("ds_read2", "ds_write2")):
        unit = shape.size * (64 if "st64" in name else 1)
        locators = [_lds_locator(instruction, unit * bits(low, 8)) for low in (0, 8)]
        return counted(instruction, "lds", _lds_pair(instruction, shape, locators, data, result))
    locate = _lds_locator(instruction, bits(0, 16))
    if name.startswith("ds_read"):
        access = transfer.loader(instruction, result, shape, locate)
    elif name.startswith("ds_write"):
        access = transfer.storer(instruction, data[0], shape, locate)
    else:
        kind = _lds_atomic_kind(name)
        operands = (data[1], data[0]) if kind == "cmpswap" else data
        access = transfer.atomic(instruction, kind, operands, result if "_rtn" in name else None, locate)
    return counted(instruction, "lds", access)


def _lds_pair(
    instruction: Instruction, shape: Shape, locators: list[Locate], data: tuple[int, int], result: int
) -> Callable[[Wave], None]:
    if "write" in instruction.name:
        stores = [transfer.storer(instruction, r, shape, at) for r, at in zip(data, locators, strict=True)]

        def store(wave: Wave) -> None:
            for one in stores:
                one(wave)

        return store
    instruction.write(result, 2 * shape.registers)

    def load(wave: Wave) -> None:
        spans = [locate(wave, shape.size) for locate in locators]  # the first result may replace the address
        for index, span in enumerate(spans):
            transfer.write_loaded(wave, result + index * shape.registers, shape, *span.load())

    return load
