"""Flat, global and scratch instructions. Only global memory has flat addresses here."""

import numpy as np

from fossil_check.emulator.access.atomics import bind_untyped
from fossil_check.emulator.access.transfer import (
    ADDRESS_BITS,
    BYTE_OFFSETS,
    Locate,
    Span,
    counted,
    note_wide_store,
)
from fossil_check.emulator.instruction import FLAT_SCRATCH, NULL, V0, Fault, Instruction
from fossil_check.emulator.lanes import DWORD, LANE_IDS, LANES
from fossil_check.emulator.wave import Step, Wave

_SCRATCH, _GLOBAL = 1, 2
_NO_BASE = 0x7F


def _no_register(instruction: Instruction) -> int:
    return NULL if instruction.chip.has_null_register else _NO_BASE


def _global_locator(instruction: Instruction, constant: int) -> Locate:
    code = instruction.operand(*instruction.place_of("base"))
    has_base = instruction["segment"] == _GLOBAL and code != _no_register(instruction)
    base = instruction.read(code, 2) if has_base else None
    address = instruction.read(V0 + instruction["address"], 1 if has_base else 2)

    def locate(wave: Wave, size: int) -> Span:
        start = wave.defined_vector(address, "address") + constant
        if base is None:
            start += wave.defined_vector(address + 1, "address") << 32
        else:
            low, high = wave.defined_scalars(base, 2, "address")
            start += (low | high << 32) & ADDRESS_BITS
        addresses = (start & ADDRESS_BITS)[:, None] + BYTE_OFFSETS[:size]
        return Span(wave.outside.memory, addresses, np.repeat(wave.active[:, None], size, axis=1))

    return locate


def _scratch_base(instruction: Instruction, wave: Wave) -> int:
    if instruction.chip.flat_scratch == "known":
        return wave.scratch.start
    if instruction.chip.flat_scratch == "hardware registers":
        low, high = wave.flat_scratch
    else:
        low, high = wave.defined_scalars(FLAT_SCRATCH, 2, "scratch address")
    if low is None or high is None:
        raise Fault("poison", "FLAT_SCRATCH is undefined")
    return (low | high << 32) & ADDRESS_BITS


def _scratch_locator(instruction: Instruction, constant: int) -> Locate:
    code, absent = instruction.operand(*instruction.place_of("base")), _no_register(instruction)
    scalar = None if code in (_NO_BASE, absent) else instruction.read(code)
    has_vector = instruction["sve"] if instruction.has("sve") else code == absent
    vector = instruction.read(V0 + instruction["address"]) if has_vector else None

    def locate(wave: Wave, size: int) -> Span:
        start = np.full(
            LANES, constant + (0 if scalar is None else wave.defined_scalars(scalar, 1, "offset")[0])
        )
        lost = 0 if vector is None else wave.undefined_lanes(vector)
        if vector is not None:
            start += wave.v[vector]
        offsets = (start & DWORD)[:, None] + BYTE_OFFSETS[:size]
        base = _scratch_base(instruction, wave)
        if base != wave.scratch.start:
            raise Fault("memory", f"{base:#x} is not the address of the wave's scratch")
        addresses = base + (offsets & ~3) * wave.size + 4 * LANE_IDS[:, None] + (offsets & 3)
        return Span(
            wave.outside.memory, addresses, wave.active[:, None] & (addresses < wave.scratch.stop), True, lost
        )

    return locate


def bind_flat(instruction: Instruction) -> Step:
    if instruction.name.endswith(
        ("_inv", "_wb", "_wbinv")
    ):  # Caches are not modelled, but these are counted.
        counts_as_load = instruction.name.endswith("_inv")
        return lambda wave: wave.waits.issue("vector", instruction, 0, 0) if counts_as_load else None
    has_segments = instruction.chip.has_global
    constant = instruction.signed_field(*instruction.place_of("offset")) if has_segments else 0
    locator = _scratch_locator if has_segments and instruction["segment"] == _SCRATCH else _global_locator
    data, result = V0 + instruction["data"], V0 + instruction["result"]
    note_wide_store(instruction, data)
    return counted(
        instruction, "vector", bind_untyped(instruction, data, result, locator(instruction, constant))
    )
