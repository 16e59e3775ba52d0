"""Instructions on the local data share."""

from collections.abc import Callable

import numpy as np

from fossil_check.emulator.access import transfer
from fossil_check.emulator.access.atomics import bind_atomic
from fossil_check.emulator.access.transfer import (
    BYTE_OFFSETS,
    Locate,
    Shape,
    Span,
    check_alignment,
    counted,
    shape_of,
)
from fossil_check.emulator.alu.cross_lane import bind_lds_permute
from fossil_check.emulator.instruction import M0, V0, Instruction, NotModelled
from fossil_check.emulator.lanes import DWORD, LANE_IDS, WHOLE, broadcast
from fossil_check.emulator.wave import Step, Wave


def _locator(instruction: Instruction, constant: int) -> Locate:
    address = instruction.read(V0 + instruction.field(32, 8))
    limited_by_m0 = instruction.chip.m0_limits_lds
    if limited_by_m0:
        instruction.read(M0)

    def locate(wave: Wave, size: int) -> Span:
        start, lost = wave.v[address].astype(np.int64) + constant & DWORD, wave.undefined_lanes(address)
        check_alignment(wave.exec & ~lost, start, 16 if size == 12 else size)
        limit = wave.outside.lds_bytes
        if limited_by_m0:
            limit = min(limit, *wave.defined_scalars(M0, 1, "LDS limit"))
        addresses = start[:, None] + BYTE_OFFSETS[:size]
        return Span(wave.outside.lds, addresses, wave.active[:, None] & (addresses < limit), True, lost)

    return locate


def _lane_locator(instruction: Instruction, constant: int) -> Locate:
    """A word for each lane, from m0 on. ACO spills VGPRs there."""
    instruction.read(M0)

    def locate(wave: Wave, size: int) -> Span:
        (base,) = wave.defined_scalars(M0, 1, "LDS address")
        start = (base & 0xFFFF) + constant + size * LANE_IDS.astype(np.int64)
        check_alignment(wave.exec, start, size)
        addresses = start[:, None] + BYTE_OFFSETS[:size]
        return Span(
            wave.outside.lds, addresses, wave.active[:, None] & (addresses < wave.outside.lds_bytes), True
        )

    return locate


def _counter(instruction: Instruction) -> Callable[[Wave], None]:
    """Adds or subtracts the number of active lanes. All of them get the old value."""
    result, address = instruction.write(V0 + instruction.field(56, 8)), instruction.field(0, 16)
    sign, cell = 1 if instruction.name == "ds_append" else -1, address + BYTE_OFFSETS[:4]

    def access(wave: Wave) -> None:
        span = Span(wave.outside.lds, cell, cell < wave.outside.lds_bytes, True)
        data, poison = span.load(is_atomic=True)
        old = int(data.view(np.uint32)[0])
        new = np.array([old + sign * wave.exec.bit_count() & DWORD], np.uint32)
        span.store(new.view(np.uint8), np.full(4, poison.any()), is_atomic=True)
        wave.write(result, broadcast(old), WHOLE * bool(poison.any()))

    return access


def _refuse_gds(wave: Wave) -> None:
    """Only if it is reached: RADV's counting of primitives is there in every shader, but switched off."""
    if wave.exec:
        raise NotModelled("encoding", "GDS is not emulated")


def bind_lds(instruction: Instruction) -> Step:
    name, bits = instruction.name, instruction.field
    if instruction["gds"]:
        return _refuse_gds
    if name in ("ds_swizzle_b32", "ds_bpermute_b32"):
        return bind_lds_permute(instruction)
    if name in ("ds_append", "ds_consume"):
        return counted(instruction, "lds", _counter(instruction))
    data, result, shape = (
        (V0 + bits(40, 8), V0 + bits(48, 8)),
        V0 + bits(56, 8),
        shape_of(name),
    )
    if name.startswith(("ds_read2", "ds_write2")):
        unit = shape.size * (64 if "st64" in name else 1)
        locators = [_locator(instruction, unit * bits(low, 8)) for low in (0, 8)]
        return counted(instruction, "lds", _pair(instruction, shape, locators, data, result))
    locate = (_lane_locator if "addtid" in name else _locator)(instruction, bits(0, 16))
    if name.startswith("ds_read"):
        access = transfer.loader(instruction, result, shape, locate)
    elif name.startswith("ds_write"):
        access = transfer.storer(instruction, data[0], shape, locate)
    else:
        operands = (
            (data[1], data[0]) if name.startswith("ds_cmpst_") else data
        )  # ds_cmpstore turned them round
        access = bind_atomic(instruction, operands, result if "_rtn" in name else None, locate)
    return counted(instruction, "lds", access)


def _pair(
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
