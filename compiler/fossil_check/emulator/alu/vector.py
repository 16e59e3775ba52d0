"""Vector ALU instructions: operands, modifiers and poison around the operations."""

from collections.abc import Callable
from itertools import product

import numpy as np

from fossil_check.emulator.alu import cross_lane, doubles
from fossil_check.emulator.alu.dpp import with_dpp
from fossil_check.emulator.alu.floats import F16, F32, FLUSH_ALL, Format, saturate
from fossil_check.emulator.alu.operands import (
    CONVERTERS,
    Form,
    Source,
    fetcher,
    has_carry_out,
    read_form,
    spread_upward,
    writer,
)
from fossil_check.emulator.alu.operation import Operation
from fossil_check.emulator.alu.operations import find_operation, integer_range
from fossil_check.emulator.instruction import EXEC, LITERAL, NULL, Fault, Instruction, NotModelled
from fossil_check.emulator.lanes import (
    DWORD,
    EVERY_BYTE,
    HIGH_HALF,
    LANES,
    LOW_HALF,
    WHOLE,
    Array,
    poison_from_bits,
    poison_to_bits,
    poisoned_lanes,
    to_mask,
)
from fossil_check.emulator.wave import IEEE, Step, Wave

Evaluate = Callable[[Wave], tuple[Array, int]]
"""Gives a result and its poison, without writing it."""

_FORMATS = {"f32": F32, "f16": F16}
_INLINE_ZERO = 128
_OMOD_FACTORS = (1.0, 2.0, 4.0, 0.5)


def bind_vector(instruction: Instruction) -> Step:
    """VOP1, VOP2, VOPC and VOP3."""
    name = instruction.name
    if name in cross_lane.BINDERS:
        return cross_lane.BINDERS[name](instruction)
    operation = find_operation(name, instruction.chip)
    form = read_form(instruction, operation.result, operation.sources)
    if name.startswith("v_cvt_f32_ubyte"):
        _select_byte(form.sources[0], int(name[-1]))
    if name == "v_xor3_b32" and (twice := form.sources[1].code) == form.sources[2].code < EXEC:
        # ACO ends a hazard with this read, which cancels even if the SGPR is undefined.
        instruction.read(twice)
        form.sources[1].code = form.sources[2].code = _INLINE_ZERO
    return bind_operation(instruction, operation, form)


def bind_operation(instruction: Instruction, operation: Operation, form: Form) -> Step:
    check_constant_bus(instruction, form.sources)
    return with_dpp(instruction, [form], lambda: step_for(instruction, operation, form))


def evaluator(instruction: Instruction, operation: Operation, form: Form) -> Evaluate:
    """For a result of at most 32 bits, which it gives as uint32."""
    return _finished(instruction, operation, form, _exact(instruction, operation, form))


def _select_byte(source: Source, byte: int) -> None:
    if 8 * byte >= source.width:
        raise Fault("encoding", "SDWA selects nothing that the conversion reads")
    source.shift += 8 * byte


def check_constant_bus(instruction: Instruction, sources: list[Source]) -> None:
    used = {s.code for s in sources if (s.code < 128 and s.code != NULL) or s.code == LITERAL}
    limit = 1 if instruction.name.endswith(("rev_b64", "rev_i64")) else instruction.chip.constant_bus
    if len(used) > limit:
        raise Fault("encoding", f"{len(used)} scalar operands share a constant bus of {limit}")


def step_for(instruction: Instruction, operation: Operation, form: Form) -> Step:
    exact = _exact(instruction, operation, form)
    if operation.result == "mask":
        return _comparison(instruction, form, exact)
    if operation.result == "f64":
        return _double(instruction, form, exact)
    if has_carry_out(instruction.name) or operation.result.endswith("64"):
        return _with_carry(instruction, operation, form, exact)
    evaluate = _finished(instruction, operation, form, exact)
    write = writer(instruction, form.place, int(operation.result[1:]))
    return lambda wave: write(wave, *evaluate(wave))


def _mode_bits(instruction: Instruction, operation: Operation) -> tuple[int, int]:
    """What to AND and then OR into MODE. gfx803's minimum and maximum never flush."""
    passes_denormals = not instruction.chip.extremes_flush and instruction.name.startswith(
        ("v_min", "v_max", "v_med")
    )
    return operation.mode_mask, 0xF0 * passes_denormals


def _exact(instruction: Instruction, operation: Operation, form: Form) -> Evaluate:
    """The result before it is rounded or wrapped."""
    operands = [
        (fetcher(instruction, source, t), CONVERTERS[t])
        for source, t in zip(form.sources, operation.sources, strict=True)
    ]
    compute, needs_mode, wide = operation.compute, operation.needs_mode, operation.result.endswith("64")
    obeyed, forced = _mode_bits(instruction, operation)
    packs = instruction.name.startswith("v_cvt_pk") and len(operands) == 2

    def evaluate(wave: Wave) -> tuple[Array, int]:
        mode = wave.mode & obeyed | forced
        values, poison = [], 0
        for fetch, convert in operands:
            bits, undefined = fetch(wave)
            values.append(convert(bits, mode))
            poison |= undefined
        result = compute(mode, *values) if needs_mode else compute(*values)
        if not poison:
            return result, 0
        if operation.carries and not form.clamp:
            return result, spread_upward(poison)
        if packs:  # each source becomes one half
            low, high = (poisoned_lanes(fetch(wave)[1]) * EVERY_BYTE for fetch, _ in operands)
            return result, low & LOW_HALF | high & HIGH_HALF
        if operation.moves:
            return result, moved_poison(wave, mode)
        return result, spread_upward(poisoned_lanes(poison | poison >> 4 * LANES))

    def moved_poison(wave: Wave, mode: int) -> int:
        """A bit is defined if it is the same with each source's undefined bits all clear or all set."""
        choices, poison = [], 0
        for index, (fetch, convert) in enumerate(operands):
            bits, undefined = fetch(wave)
            if undefined and index in operation.moves:
                noise = poison_to_bits(undefined & WHOLE)
                if wide:
                    noise = poison_to_bits(undefined >> 4 * LANES).astype(np.int64) << 32 | noise
                choices.append([convert(bits & ~noise, mode), convert(bits | noise, mode)])
            else:
                choices.append([convert(bits, mode)])
                poison |= spread_upward(poisoned_lanes(undefined))
        first, *others = (compute(mode, *c) if needs_mode else compute(*c) for c in product(*choices))
        for other in others:
            if operation.sums:  # an undefined element counts unless the other source masks it with 0
                poison |= to_mask(first != other) * EVERY_BYTE
            poison |= poison_from_bits(first ^ other)
            if wide:
                poison |= poison_from_bits((first ^ other) >> 32) << 4 * LANES
        return poison

    return evaluate


def _finished(instruction: Instruction, operation: Operation, form: Form, exact: Evaluate) -> Evaluate:
    """The result's bits as uint32."""
    if operation.result in _FORMATS:
        return _rounded(_FORMATS[operation.result], exact, *_mode_bits(instruction, operation), form)
    if form.omod:
        raise Fault("encoding", "omod is set on a result that is not a float")
    low, high = integer_range(operation.result)
    clamp, narrow = form.clamp, operation.result.endswith("16")
    if clamp and not (operation.carries or operation.sums):
        raise NotModelled("encoding", "clamp on this opcode is not emulated")

    def evaluate(wave: Wave) -> tuple[Array, int]:
        value, poison = exact(wave)
        if clamp:
            value = np.clip(value, low, high)
        return (value & 0xFFFF if narrow else value).astype(np.uint32), poison

    return evaluate


def _rounded(result: Format, exact: Evaluate, obeyed: int, forced: int, form: Form) -> Evaluate:
    clamp, omod = form.clamp, form.omod

    def evaluate(wave: Wave) -> tuple[Array, int]:
        value, poison = exact(wave)
        scales = omod and not wave.mode & (result.keeps_outputs | IEEE)
        return rounded(result, value, wave.mode & obeyed | forced, omod * scales, clamp), poison

    return evaluate


def rounded(result: Format, value: Array, mode: int, omod: int, clamp: int) -> Array:
    if omod:
        mode &= FLUSH_ALL
        scaled = result.round(result.value(result.round(value, mode)) * _OMOD_FACTORS[omod], mode)
        value = result.value(scaled) + 0.0
    return result.round(saturate(value) if clamp else value, mode)


def _double(instruction: Instruction, form: Form, exact: Evaluate) -> Step:
    register, factor = instruction.write(form.place.register, 2), _OMOD_FACTORS[form.omod]

    def step(wave: Wave) -> None:
        value, poison = exact(wave)
        if form.omod and not wave.mode & (F16.keeps_outputs | IEEE):
            value = value * factor + 0.0
        bits = doubles.to_bits(saturate(value) if form.clamp else value, wave.mode)
        wave.write(register, bits.astype(np.uint32), poison & WHOLE)
        wave.write(register + 1, (bits >> 32).astype(np.uint32), poison & WHOLE)

    return step


def _comparison(instruction: Instruction, form: Form, exact: Evaluate) -> Step:
    registers = [form.mask_result]
    if instruction.name.startswith("v_cmpx"):
        registers = [*registers, EXEC] if instruction.chip.cmpx_writes_mask else [EXEC]
    for register in registers:
        instruction.write_mask(register)

    def step(wave: Wave) -> None:
        flags, poison = exact(wave)
        mask, undefined = to_mask(flags) & wave.exec, poison & wave.exec
        for register in registers:
            wave.set_mask(register, mask, undefined)

    return step


def _with_carry(instruction: Instruction, operation: Operation, form: Form, exact: Evaluate) -> Step:
    """Also the 64-bit results, whose carry is left undefined."""
    wide = operation.result.endswith("64")
    carry = instruction.write_mask(form.mask_result) if has_carry_out(instruction.name) else NULL
    write_low = writer(instruction, form.place, 32)
    high = instruction.write(form.place.register + 1) if wide else None

    def step(wave: Wave) -> None:
        value, poison = exact(wave)
        write_low(wave, (np.clip(value, 0, DWORD) if form.clamp else value).astype(np.uint32), poison & WHOLE)
        if high is None:
            wave.set_mask(carry, to_mask(value >> 32 != 0) & wave.exec, poisoned_lanes(poison & WHOLE))
        else:
            wave.write(high, (value >> 32).astype(np.uint32), poison >> 4 * LANES & WHOLE)
            wave.set_mask(carry, 0, wave.exec)

    return step
