"""Vector instructions that do two things at once or mix widths: VOP3P and VOPD."""

from fossil_check.emulator.alu.dpp import with_dpp
from fossil_check.emulator.alu.floats import F32
from fossil_check.emulator.alu.integer_operations import integer_dot
from fossil_check.emulator.alu.operands import (
    Form,
    Place,
    Source,
    add_implied_sources,
    long_sources,
    read_form,
)
from fossil_check.emulator.alu.operations import find_operation
from fossil_check.emulator.alu.vector import bind_operation, check_constant_bus, evaluator, step_for
from fossil_check.emulator.instruction import V0, VCC, Fault, Instruction, NotModelled
from fossil_check.emulator.lanes import LANES, LOW_HALF, WHOLE, Array
from fossil_check.emulator.wave import Step, Wave

# By half of the result: the bit that picks each source's half, and the first of the bits that negate.
_OP_SEL = ((11, 12, 13), (59, 60, 14))
_NEG = (61, 8)


def bind_packed(instruction: Instruction) -> Step:
    """VOP3P, and v_pk_fmac_f16."""
    if "_mix" in instruction.name:
        return _mix(instruction)
    if "_dot" in instruction.name:
        return _dot(instruction)
    operation = find_operation(instruction.name, instruction.chip)
    forms = [_packed_form(instruction, half) for half in (0, 1)]
    for form in forms:
        del form.sources[len(operation.sources) :]
    check_constant_bus(instruction, forms[0].sources)
    register = instruction.write(forms[0].place.register)

    def bind() -> Step:
        low, high = (evaluator(instruction, operation, form) for form in forms)

        def step(wave: Wave) -> None:
            (low_bits, low_poison), (high_bits, high_poison) = low(wave), high(wave)
            poison = low_poison & LOW_HALF | (high_poison & LOW_HALF) << 2 * LANES
            wave.write(register, low_bits | high_bits << 16, poison)

        return step

    if instruction.chip.has_long_dpp and instruction.variant:
        raise Fault("encoding", "packed arithmetic takes no DPP")
    return with_dpp(instruction, forms, bind)


def _packed_form(instruction: Instruction, half: int) -> Form:
    bits = instruction.field
    if instruction.format == "VOP2":
        form = read_form(instruction, "u32", ("u32", "u32"))
        form.sources.append(Source(form.place.register))
        for source in form.sources:
            repeats = instruction.chip.repeats_packed_constants and 128 <= source.code < 255
            source.shift, source.width = 16 * half * (not repeats), 16
        return form
    sources = long_sources(instruction)
    for index, source in enumerate(sources):
        source.shift, source.width, source.neg = 16 * bits(_OP_SEL[half][index]), 16, bits(_NEG[half] + index)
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
    operation = find_operation(f"{name[:5]}_f32", instruction.chip)._replace(sources=types)
    if name.endswith("f32"):
        return bind_operation(instruction, operation, form)
    wide = operation.compute

    def narrowed(mode: int, *values: Array) -> Array:
        return F32.read(F32.round(wide(mode, *values), mode), mode)

    form.place = Place(form.place.register, 16 * ("mixhi" in name), 16, "keep")
    return bind_operation(instruction, operation._replace(result="f16", compute=narrowed), form)


def _dot(instruction: Instruction) -> Step:
    name, bits = instruction.name, instruction.field
    form = Form(long_sources(instruction), Place(V0 + bits(0, 8)), clamp=bits(15))
    if name == "v_dot2_f32_f16":
        return _float_dot(instruction, form)
    if bits(11, 2) or bits(59, 2) != 3:
        raise NotModelled("encoding", "op_sel on an integer dot product is not emulated")
    if "_iu" in name:  # the bits that would negate say which source is signed
        operation = integer_dot("i32", int(name[-1]), (bool(bits(_NEG[0])), bool(bits(_NEG[0] + 1))))
    else:
        operation = find_operation(name, instruction.chip)
    return bind_operation(instruction, operation, form)


def _float_dot(instruction: Instruction, form: Form) -> Step:
    """Each of the four factors has a half and a sign of its own."""
    low, high = (_packed_form(instruction, half) for half in (0, 1))
    addend = form.sources[2]
    addend.neg, addend.abs = low.sources[2].neg, high.sources[2].neg
    form.sources = [*low.sources[:2], *high.sources[:2], addend]

    def compute(mode: int, a: Array, b: Array, c: Array, d: Array, e: Array) -> Array:
        return F32.sum(mode, F32.sum(mode, a * b, c * d), e)

    plain = find_operation(instruction.name, instruction.chip)
    operation = plain._replace(sources=("f16",) * 4 + ("f32",), compute=compute)
    check_constant_bus(instruction, form.sources)
    return with_dpp(instruction, [low, high], lambda: step_for(instruction, operation, form))


def bind_dual(instruction: Instruction) -> Step:
    """VOPD. Both operations read before either writes."""
    if instruction.wave_size != 32:
        raise Fault("encoding", "VOPD needs a wave of 32")
    first = V0 + instruction.field(56, 8)
    second = V0 + (instruction.field(49, 7) << 1 | ~first & 1)
    evaluators, forms = [], []
    for name, low, result in ((instruction.name, 0, first), (instruction.partner, 32, second)):
        operation = find_operation(name, instruction.chip)
        sources = [
            Source(instruction.operand(low, 9)),
            Source(V0 + instruction.field(low + 9, 8)),
            Source(VCC),
        ]
        form = Form(sources, Place(instruction.write(result)))
        add_implied_sources(name, form, len(operation.sources))
        forms.append(form)
        evaluators.append(evaluator(instruction, operation, form))
    _check_banks(instruction, *forms)
    check_constant_bus(instruction, forms[0].sources + forms[1].sources)
    x, y = evaluators

    def step(wave: Wave) -> None:
        (x_bits, x_poison), (y_bits, y_poison) = x(wave), y(wave)
        wave.write(first, x_bits, x_poison & WHOLE)
        wave.write(second, y_bits, y_poison & WHOLE)

    return step


def _check_banks(instruction: Instruction, x: Form, y: Form) -> None:
    shares = instruction.chip.duals_share_sources
    if shares and instruction.name == instruction.partner == "v_mov_b32":
        return
    for index, (one, other, banks) in enumerate(zip(x.sources, y.sources, (4, 4, 2), strict=False)):
        is_shared = shares and index < 2 and one.code == other.code
        if not is_shared and min(one.code, other.code) >= V0 and (one.code - other.code) % banks == 0:
            raise Fault("encoding", f"both operations read source {index} from one VGPR bank")
