"""Vector ALU instructions: operands, modifiers and poison around the operations."""

from collections.abc import Callable
from itertools import product

import numpy as np

from fossil_compiler.check.emulator.alu import cross_lane
from fossil_compiler.check.emulator.alu.floats import F16, F32, FLUSH_ALL, Format, saturate
from fossil_compiler.check.emulator.alu.operands import (
    CONVERTERS,
    Form,
    Place,
    Source,
    fetcher,
    has_carry_out,
    read_form,
    spread_upward,
    writer,
)
from fossil_compiler.check.emulator.alu.operations import Operation, find_operation, integer_range
from fossil_compiler.check.emulator.instruction import EXEC, LITERAL, NULL, V0, Fault, Instruction
from fossil_compiler.check.emulator.lanes import (
    DWORD,
    EVERY_BYTE,
    LANES,
    LOW_HALF,
    WHOLE,
    Array,
    poison_from_bits,
    poison_to_bits,
    poisoned_lanes,
    to_mask,
)
from fossil_compiler.check.emulator.wave import IEEE, Step, Wave

Evaluate = Callable[[Wave], tuple[Array, int]]
"""Gives a result and its poison, without writing it."""

_FORMATS = {"f32": F32, "f16": F16}
_OMOD_FACTORS = (1.0, 2.0, 4.0, 0.5)


def bind_vector(instruction: Instruction) -> Step:
    """VOP1, VOP2, VOPC and VOP3."""
    name = instruction.name
    if name in cross_lane.BINDERS:
        return cross_lane.BINDERS[name](instruction)
    if name == "v_pk_fmac_f16":
        return bind_packed(instruction)
    operation = find_operation(name, instruction.gfx)
    form = read_form(instruction, operation.result, operation.sources)
    if name.startswith("v_cvt_f32_ubyte"):
        _select_byte(form.sources[0], int(name[-1]))
    _check_constant_bus(instruction, form.sources)
    if instruction.variant == "dpp":
        lanes = form.sources[0].lanes = cross_lane.dpp_lanes(instruction)
        return cross_lane.with_dpp_mask(instruction, lanes, _bind(instruction, operation, form))
    return _bind(instruction, operation, form)


def _select_byte(source: Source, byte: int) -> None:
    if 8 * byte >= source.width:
        raise Fault("encoding", "SDWA selects nothing that the conversion reads")
    source.shift += 8 * byte


def _check_constant_bus(instruction: Instruction, sources: list[Source]) -> None:
    used = {s.code for s in sources if (s.code < 128 and s.code != NULL) or s.code == LITERAL}
    limit = 2 if instruction.gfx >= 1010 and not instruction.name.endswith(("rev_b64", "rev_i64")) else 1
    if len(used) > limit:
        raise Fault("encoding", f"{len(used)} scalar operands share a constant bus of {limit}")


def _bind(instruction: Instruction, operation: Operation, form: Form) -> Step:
    exact = _exact(instruction, operation, form)
    if operation.result == "mask":
        return _comparison(instruction, form, exact)
    if has_carry_out(instruction.name) or operation.result.endswith("64"):
        return _with_carry(instruction, operation, form, exact)
    evaluate = _finished(instruction, operation, form, exact)
    write = writer(instruction, form.place, int(operation.result[1:]))
    return lambda wave: write(wave, *evaluate(wave))


def _mode_bits(instruction: Instruction, operation: Operation) -> tuple[int, int]:
    """What to AND and then OR into MODE. gfx803's minimum and maximum never flush."""
    passes_denormals = instruction.gfx == 803 and instruction.name.startswith(("v_min", "v_max", "v_med"))
    return operation.mode_mask, 0xF0 * passes_denormals


def _exact(instruction: Instruction, operation: Operation, form: Form) -> Evaluate:
    """The result before it is rounded or wrapped."""
    operands = [
        (fetcher(instruction, source, t), CONVERTERS[t])
        for source, t in zip(form.sources, operation.sources, strict=True)
    ]
    compute, needs_mode = operation.compute, operation.needs_mode
    obeyed, forced = _mode_bits(instruction, operation)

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
        if operation.moves:
            return result, moved_poison(wave, mode)
        return result, spread_upward(poisoned_lanes(poison | poison >> 4 * LANES))

    def moved_poison(wave: Wave, mode: int) -> int:
        """A bit is defined if it is the same with each source's undefined bits all clear or all set."""
        choices, poison = [], 0
        for index, (fetch, convert) in enumerate(operands):
            bits, undefined = fetch(wave)
            if undefined and index in operation.moves:
                noise = poison_to_bits(undefined)
                choices.append([convert(bits & ~noise, mode), convert(bits | noise, mode)])
            else:
                choices.append([convert(bits, mode)])
                poison |= poisoned_lanes(undefined) * EVERY_BYTE
        first, *others = (compute(mode, *c) if needs_mode else compute(*c) for c in product(*choices))
        for other in others:
            poison |= poison_from_bits(first ^ other)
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
    if clamp and not operation.carries:
        raise Fault("encoding", "clamp on this opcode is not emulated")

    def evaluate(wave: Wave) -> tuple[Array, int]:
        value, poison = exact(wave)
        if clamp:
            value = np.clip(value, low, high)
        return (value & 0xFFFF if narrow else value).astype(np.uint32), poison

    return evaluate


def _rounded(result: Format, exact: Evaluate, obeyed: int, forced: int, form: Form) -> Evaluate:
    clamp, omod, factor = form.clamp, form.omod, _OMOD_FACTORS[form.omod]

    def evaluate(wave: Wave) -> tuple[Array, int]:
        value, poison = exact(wave)
        mode = wave.mode & obeyed | forced
        if omod and not wave.mode & (result.keeps_outputs | IEEE):
            mode &= FLUSH_ALL
            scaled = result.round(result.value(result.round(value, mode)) * factor, mode)
            value = result.value(scaled) + 0.0
        return result.round(saturate(value) if clamp else value, mode), poison

    return evaluate


def _comparison(instruction: Instruction, form: Form, exact: Evaluate) -> Step:
    registers = [form.mask_result]
    if instruction.name.startswith("v_cmpx"):
        registers = [EXEC] if instruction.gfx >= 1010 else [*registers, EXEC]
    for register in registers:
        instruction.write(register, 2)

    def step(wave: Wave) -> None:
        flags, poison = exact(wave)
        mask, undefined = to_mask(flags) & wave.exec, poison & wave.exec
        for register in registers:
            wave.set_pair(register, mask, undefined)

    return step


def _with_carry(instruction: Instruction, operation: Operation, form: Form, exact: Evaluate) -> Step:
    """Also the 64-bit results, whose carry is left undefined."""
    wide = operation.result.endswith("64")
    carry = instruction.write(form.mask_result, 2) if has_carry_out(instruction.name) else NULL
    write_low = writer(instruction, form.place, 32)
    high = instruction.write(form.place.register + 1) if wide else None

    def step(wave: Wave) -> None:
        value, poison = exact(wave)
        write_low(wave, (np.clip(value, 0, DWORD) if form.clamp else value).astype(np.uint32), poison & WHOLE)
        if high is None:
            wave.set_pair(carry, to_mask(value >> 32 != 0) & wave.exec, poisoned_lanes(poison & WHOLE))
        else:
            wave.write(high, (value >> 32).astype(np.uint32), poison >> 4 * LANES & WHOLE)
            wave.set_pair(carry, 0, wave.exec)

    return step


def bind_packed(instruction: Instruction) -> Step:
    """VOP3P, and v_pk_fmac_f16."""
    if "_mix" in instruction.name:
        return _mix(instruction)
    operation = find_operation(instruction.name, instruction.gfx)
    forms = [_packed_form(instruction, half) for half in (0, 1)]
    for form in forms:
        del form.sources[len(operation.sources) :]
    _check_constant_bus(instruction, forms[0].sources)
    low, high = (_finished(instruction, operation, f, _exact(instruction, operation, f)) for f in forms)
    register = instruction.write(forms[0].place.register)

    def step(wave: Wave) -> None:
        (low_bits, low_poison), (high_bits, high_poison) = low(wave), high(wave)
        poison = low_poison & LOW_HALF | (high_poison & LOW_HALF) << 2 * LANES
        wave.write(register, low_bits | high_bits << 16, poison)

    return step


_OP_SEL = ((11, 12, 13), (59, 60, 14))
_NEG = (61, 8)


def _packed_form(instruction: Instruction, half: int) -> Form:
    bits = instruction.field
    if instruction.format == "VOP2":
        codes = bits(0, 9), V0 + bits(9, 8), V0 + bits(17, 8)
        return Form([Source(code, 16 * half, 16) for code in codes], Place(codes[2]))
    sources = [
        Source(bits(32 + 9 * index, 9), 16 * bits(_OP_SEL[half][index]), 16, neg=bits(_NEG[half] + index))
        for index in range(3)
    ]
    return Form(sources, Place(V0 + bits(0, 8)), clamp=bits(15))


def _mix(instruction: Instruction) -> Step:
    """An f32 mad or fma on f16 or f32 sources. mixlo and mixhi round its f32 result again."""
    name, bits = instruction.name, instruction.field
    form = _packed_form(instruction, 0)
    types = tuple("f16" if bits(position) else "f32" for position in _OP_SEL[1])
    for index, source in enumerate(form.sources):
        source.abs = bits(_NEG[1] + index)
        if types[index] == "f32":
            source.shift, source.width = 0, 32
    _check_constant_bus(instruction, form.sources)
    operation = find_operation(f"{name[:5]}_f32", instruction.gfx)._replace(sources=types)
    if name.endswith("f32"):
        return _bind(instruction, operation, form)
    wide = operation.compute

    def narrowed(mode: int, *values: Array) -> Array:
        return F32.read(F32.round(wide(mode, *values), mode), mode)

    form.place = Place(form.place.register, 16 * ("mixhi" in name), 16, "keep")
    return _bind(instruction, operation._replace(result="f16", compute=narrowed), form)
