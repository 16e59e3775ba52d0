"""Instruction sequences that the hardware does not interlock. Every path is checked, run or not."""

from fossil_check.emulator.chips import Chip
from fossil_check.emulator.hazards.pairs import check_pairs
from fossil_check.emulator.hazards.sequences import check_sequences
from fossil_check.emulator.instruction import Instruction


def check_hazards(instructions: list[Instruction], predecessors: list[list[int]], chip: Chip) -> None:
    check_pairs(instructions, predecessors, chip)
    check_sequences(instructions, predecessors, chip)
