"""Reading and interpolating a fragment shader's parameters."""

import numpy as np

from fossil_check.emulator.alu.dpp import quad_lanes
from fossil_check.emulator.alu.floats import F16, F32, saturate
from fossil_check.emulator.alu.operands import Form, Place, Source, fetcher, long_sources, writer
from fossil_check.emulator.alu.operations import find_operation
from fossil_check.emulator.alu.vector import step_for
from fossil_check.emulator.instruction import M0, V0, Fault, Instruction
from fossil_check.emulator.lanes import (
    ALL,
    BYTES,
    EVERY_BYTE,
    LANE_IDS,
    WHOLE,
    Array,
    broadcast,
    poisoned_lanes,
    whole_quads,
)
from fossil_check.emulator.wave import Lanes, Parameter, Step, Wave

_UNDEFINED = (Lanes(broadcast(0), WHOLE),) * 3
_P0, _P10, _P20 = range(3)
_FIRST_OF_QUADS = ALL // 15


def _parameter(wave: Wave, slot: int) -> Parameter:
    if wave.defined_scalars(M0, 1, "primitive mask") != [wave.outside.primitive_mask]:
        raise Fault("poison", "m0 does not hold the primitive mask")
    return wave.outside.parameters.get(slot, _UNDEFINED)


def bind_interpolation(instruction: Instruction) -> Step:
    """VINTRP."""
    bits, name = instruction.field, instruction.name
    slot, result, source = bits(8, 8), instruction.write(V0 + bits(18, 8)), bits(0, 8)
    instruction.read(M0)
    moves, second = name == "v_interp_mov_f32", name == "v_interp_p2_f32"
    if moves and source > 2:
        raise Fault("encoding", f"there is no interpolation parameter {source}")
    if not moves:
        source = instruction.read(V0 + source)
    if second:
        instruction.read(result)

    def step(wave: Wave) -> None:
        if not wave.exec:
            return
        parameter = _parameter(wave, slot)
        if moves:
            wave.write(result, *parameter[(_P10, _P20, _P0)[source]])
            return
        addend = Lanes(wave.v[result], wave.v_poison[result]) if second else parameter[_P0]
        slope, mode = parameter[_P20 if second else _P10], wave.mode
        product = F32.read(slope.bits, mode) * F32.read(wave.v[source], mode)
        lost = poisoned_lanes(slope.poison | wave.v_poison[source] | addend.poison)
        total = F32.sum(mode, product, F32.read(addend.bits, mode))
        wave.write(result, F32.round(total, mode), lost * EVERY_BYTE)

    return step


def bind_half_interpolation(instruction: Instruction) -> Step:
    """The VOP3 opcodes before gfx1100. The first step gives an f32, and the second an f16."""
    bits, name = instruction.field, instruction.name
    slot, shift, second = 4 * bits(32, 6) + bits(38, 2), 16 * bits(40), "_p2_" in name
    instruction.read(M0)
    weight = fetcher(instruction, Source(bits(41, 9), neg=bits(62), abs=bits(9)), "f32")
    given = None
    if "p1ll" not in name:
        source = Source(bits(50, 9), 0 if second else shift, neg=bits(63), abs=bits(10))
        given = fetcher(instruction, source, "f32" if second else "f16")
    result, place = F16 if second else F32, Place(V0 + bits(0, 8))
    if second and "legacy" not in name:
        place = Place(place.register, 16 * bits(14), 16, "keep")
    write, used = writer(instruction, place, result.width), BYTES[3 << shift // 8]

    def half(value: Lanes) -> tuple[Array, int]:
        return value.bits >> shift & 0xFFFF, value.poison & used

    def step(wave: Wave) -> None:
        if not wave.exec:
            return
        parameter, mode = _parameter(wave, slot), wave.mode
        slope, factor = half(parameter[_P20 if second else _P10]), weight(wave)
        addend = given(wave) if given else half(parameter[_P0])
        product = F16.read(slope[0], mode) * F32.read(factor[0], mode)
        total = result.sum(mode, product, (F32 if second else F16).read(addend[0], mode))
        lost = poisoned_lanes(slope[1] | factor[1] | addend[1])
        write(wave, result.round(saturate(total) if bits(15) else total, mode), lost * EVERY_BYTE)

    return step


def bind_parameter_load(instruction: Instruction) -> Step:
    """LDSDIR. Each quad with an active lane gets P0, P10 and P20 in its first three lanes."""
    slot, result = instruction.field(8, 8), instruction.write(V0 + instruction.field(0, 8))
    instruction.read(M0)
    instruction.order = "interpolant"

    def step(wave: Wave) -> None:
        lanes = wave.exec
        if lanes:
            parameter = *_parameter(wave, slot), Lanes(broadcast(0))
            poison = sum(
                each.poison & (_FIRST_OF_QUADS << lane) * EVERY_BYTE for lane, each in enumerate(parameter)
            )
            wave.enable(whole_quads(lanes))
            wave.write(result, np.choose(LANE_IDS & 3, [each.bits for each in parameter]), poison)
            wave.enable(lanes)
        wave.waits.issue("interpolant", instruction, instruction.writes, whole_quads(lanes))

    return step


def bind_register_interpolation(instruction: Instruction) -> Step:
    """VINTERP: an fma on what LDSDIR left in the quad's lanes, active or not."""
    bits, operation = instruction.field, find_operation(instruction.name, instruction.chip)
    sources, second = long_sources(instruction), "_p2_" in instruction.name
    for index, source in enumerate(sources):
        if source.code < V0:
            raise Fault("encoding", "the sources must be VGPRs")
        source.neg, source.shift, source.reads_inactive = bits(61 + index), 16 * bits(11 + index), True
    sources[0].lanes = quad_lanes(0b01010101 * (_P20 if second else _P10))
    if not second:
        sources[2].lanes = quad_lanes(_P0)
    place = Place(V0 + bits(0, 8))
    if operation.result == "f16":
        place = Place(place.register, 16 * bits(14), 16, "keep")
    instruction.crosses_lanes = True
    return step_for(instruction, operation, Form(sources, place, clamp=bits(15)))
