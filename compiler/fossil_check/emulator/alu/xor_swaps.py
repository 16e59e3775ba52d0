"""Poison through a swap that is written as three XORs."""

from typing import NamedTuple

from fossil_check.emulator.alu.operands import read_form
from fossil_check.emulator.instruction import V0, Instruction
from fossil_check.emulator.lanes import BYTES, LANES
from fossil_check.emulator.wave import Step, Wave


class _Part(NamedTuple):
    register: int
    shift: int
    width: int


def _xor_operands(instruction: Instruction) -> tuple[_Part, set[_Part]]:
    if instruction.format == "SOP2":
        parts = [
            _Part(instruction.operand(*at), 0, int(instruction.name[-2:])) for at in ((16, 7), (0, 8), (8, 8))
        ]
        return parts[0], set(parts[1:])
    width = int(instruction.name[-2:])
    form = read_form(instruction, f"u{width}", (f"u{width}",) * 2)
    return _Part(*form.place[:3]), {_Part(s.code, s.shift, min(s.width, width)) for s in form.sources}


def follow_xor_swaps(instructions: list[Instruction], steps: list[Step]) -> None:
    """Three XORs exchange two values, so they must exchange their poison and not merge it."""
    index = 0
    while index + 2 < len(instructions):
        triple = instructions[index : index + 3]
        name = triple[0].name
        if name in ("v_xor_b32", "v_xor_b16", "s_xor_b32", "s_xor_b64") and all(
            other.name == name and "dpp" not in other.variant and not other.partner for other in triple
        ):
            results, sources = zip(*map(_xor_operands, triple), strict=True)
            one, other, last = results
            if one == last != other and all(pair == {one, other} for pair in sources):
                steps[index], steps[index + 2] = _exchanging(one, other, steps[index], steps[index + 2])
                index += 2
        index += 1


def _exchanging(one: _Part, other: _Part, first: Step, last: Step) -> tuple[Step, Step]:
    def get(wave: Wave, part: _Part) -> int | list[int]:
        if part.register < V0:
            return wave.s_poison[part.register : part.register + part.width // 32]
        return wave.v_poison[part.register] >> LANES * part.shift // 8

    def put(wave: Wave, part: _Part, poison: int | list[int]) -> None:
        if isinstance(poison, list):
            wave.s_poison[part.register : part.register + len(poison)] = poison
            return
        chosen = BYTES[(1 << part.width // 8) - 1 << part.shift // 8] & wave.active_bytes
        kept = wave.v_poison[part.register] & ~chosen
        wave.v_poison[part.register] = kept | poison << LANES * part.shift // 8 & chosen

    def before(wave: Wave) -> None:
        wave.exchanged = [get(wave, other), get(wave, one)]
        first(wave)

    def after(wave: Wave) -> None:
        last(wave)
        for part, poison in zip((one, other), wave.exchanged, strict=False):
            put(wave, part, poison)
        wave.exchanged = []

    return before, after
