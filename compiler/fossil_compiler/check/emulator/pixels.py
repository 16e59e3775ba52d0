"""Interpolation and exports: a shader's traffic with the fixed-function stages."""

from fossil_compiler.check.emulator.alu.floats import F32
from fossil_compiler.check.emulator.instruction import M0, V0, Fault, Instruction
from fossil_compiler.check.emulator.lanes import EVERY_BYTE, LANES, LOW_HALF, WHOLE, broadcast, poisoned_lanes
from fossil_compiler.check.emulator.wave import Export, Lanes, Step, Wave

MRTZ, NULL_TARGET, FIRST_POSITION, FIRST_PARAMETER = 8, 9, 12, 32
_UNDEFINED = (Lanes(broadcast(0), WHOLE),) * 3


def bind_interpolation(instruction: Instruction) -> Step:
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
        if wave.defined_scalars(M0, 1, "primitive mask") != [wave.outside.primitive_mask]:
            raise Fault("poison", "m0 does not hold the primitive mask")
        parameters = wave.outside.parameters.get(slot, _UNDEFINED)
        if moves:
            wave.write(result, *parameters[source])
            return
        addend = Lanes(wave.v[result], wave.v_poison[result]) if second else parameters[2]
        slope, mode = parameters[second], wave.mode
        product = F32.read(slope.bits, mode) * F32.read(wave.v[source], mode)
        lost = poisoned_lanes(slope.poison | wave.v_poison[source] | addend.poison)
        total = F32.sum(mode, product, F32.read(addend.bits, mode))
        wave.write(result, F32.round(total, mode), lost * EVERY_BYTE)

    return step


def export_queue(target: int) -> str:
    return "color" if target < FIRST_POSITION else "position" if target < FIRST_PARAMETER else "parameter"


def bind_export(instruction: Instruction) -> Step:
    bits = instruction.field
    target, compressed = bits(4, 6), bool(bits(10))
    if not (
        target <= NULL_TARGET or FIRST_POSITION <= target < FIRST_POSITION + 4 or target >= FIRST_PARAMETER
    ):
        raise Fault("encoding", f"there is no export target {target}")
    sources = [
        instruction.read(V0 + bits(32 + 8 * (channel // 2 if compressed else channel), 8))
        if bits(channel)
        else None
        for channel in range(4)
    ]

    def channel_of(wave: Wave, channel: int, register: int) -> Lanes:
        value, poison = wave.v[register], wave.v_poison[register]
        if not compressed:
            return Lanes(value, poison)
        half = channel % 2
        return Lanes(value >> 16 * half & 0xFFFF, poison >> 2 * LANES * half & LOW_HALF)

    def step(wave: Wave) -> None:
        channels = [
            None if source is None else channel_of(wave, index, source)
            for index, source in enumerate(sources)
        ]
        wave.exports.append(Export(target, channels, wave.exec, compressed, bool(bits(11)), bool(bits(12))))
        wave.waits.issue(export_queue(target), instruction, instruction.reads, wave.exec)

    return step
