"""Machine code with one instruction changed."""

import random
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from fossil_check.drivers.builtin.driver import builtin_driver
from fossil_check.emulator import Fault, Instruction, NotModelled, decode
from fossil_check.emulator.decoder import decode_one
from fossil_check.judge.expectation import Mismatch
from fossil_check.judge.sides import Launched
from fossil_check.judge.verify import check, launched, run_trial

# By encoding, the first bit and width of the opcode and then of each source.
FIELDS = {
    "VOP1": [(9, 8), (0, 9)],
    "VOP2": [(25, 6), (0, 9), (9, 8)],
    "VOPC": [(17, 8), (0, 9), (9, 8)],
    "VOP3": [(16, 10), (32, 9), (41, 9)],
    "VOP3P": [(16, 7), (32, 9), (41, 9)],
    "SOP2": [(23, 7), (0, 8), (8, 8)],
    "SOPC": [(16, 7), (0, 8), (8, 8)],
}
THREE_SOURCES = re.compile(
    "mad|fma|med3|min3|max3|add3|bfe|bfi|cube|lshl_add|add_lshl|lshl_or|and_or|or3|perm"
)
NOT_ARITHMETIC = re.compile("mov|lane|nop|^s_.*_b64")
TOO_EASY = re.compile(r" at 0x[0-9a-f]+: |an undefined value")


def _with(instruction: Instruction, low: int, width: int, number: int) -> bytes:
    word = instruction.word & ~((1 << width) - 1 << low) | number << low
    return word.to_bytes(instruction.size, "little")


def _kin(instruction: Instruction) -> tuple[object, ...]:
    """Opcodes of one kin take the same operands."""
    name = instruction.name
    shape = (
        name.rpartition("_")[2],
        "cmp" in name,
        "cmpx" in name,
        "pk" in name,
        bool(THREE_SOURCES.search(name)),
    )
    return instruction.format, instruction.variant, instruction.size, shape


def _meaning(instruction: Instruction) -> str:
    """A compiler may fuse or not, and on finite numbers a legacy multiply is a multiply."""
    return instruction.name.replace("_legacy", "").replace("fmac", "mac").replace("fma", "mad")


def _other_opcodes(instruction: Instruction) -> Iterator[bytes]:
    low, width = FIELDS[instruction.format][0]
    for number in range(1 << width):
        changed = _with(instruction, low, width, number)
        try:
            other = decode_one(changed, 0, instruction.chip)
        except Fault:
            continue
        if _meaning(other) != _meaning(instruction) and _kin(other) == _kin(instruction):
            yield changed


def _other_sources(instruction: Instruction, vgprs: int) -> Iterator[bytes]:
    sources = FIELDS[instruction.format][1:]
    if instruction.variant in ("sdwa", "dpp"):
        sources = [(32, 8), *sources[1:]]
    elif instruction.variant == "e64" and instruction.name.count("_") > 2 and "cvt" in instruction.name:
        sources = sources[:1]
    elif instruction.format.startswith("VOP3") and THREE_SOURCES.search(instruction.name):
        sources = [*sources, (50, 9)]
    for low, width in sources:
        current = instruction.field(low, width)
        if instruction.format.startswith("S"):
            choices = [*range(16), *range(129, 137)]
        else:
            choices = [register + 256 * (width == 9) for register in range(vgprs)]
        if current != 255:
            yield from (_with(instruction, low, width, choice) for choice in choices if choice != current)


def _other_literals(instruction: Instruction) -> Iterator[bytes]:
    if instruction.literal is not None:
        bits = (
            range(7, 10)
            if "16" in instruction.name
            else range(18, 23)
            if "f32" in instruction.name
            else range(4)
        )
        low = 8 * instruction.size - 32
        yield from (_with(instruction, low, 32, instruction.literal ^ 1 << bit) for bit in bits)


def mutants(side: Launched, chance: random.Random) -> Iterator[tuple[str, str, bool]]:
    """The kind of change, the instruction, and whether verify catches it. Ends if no change is found."""
    reference, shader = side.reference, side.binary
    results = (run_trial(side, trial) for trial in reference.trials)
    executed = set().union(*(result.executed for result in results if result))
    arithmetic = [
        each
        for each in decode(shader.code, shader.target)
        if each.offset in executed and each.format in FIELDS and not NOT_ARITHMETIC.search(each.name)
    ]
    for _ in range(20 * len(arithmetic)):
        instruction, kind = chance.choice(arithmetic), chance.choice(["opcode", "source", "literal"])
        changes = {
            "opcode": _other_opcodes(instruction),
            "source": _other_sources(instruction, shader.launch.vgprs),
            "literal": _other_literals(instruction),
        }
        if options := list(changes[kind]):
            before, after = (
                shader.code[: instruction.offset],
                shader.code[instruction.offset + instruction.size :],
            )
            try:
                mutant = replace(shader, code=before + chance.choice(options) + after)
                check(reference, mutant, partial(run_trial, launched(reference, mutant, builtin_driver)))
            except NotModelled:
                continue
            except Mismatch as mismatch:
                if not TOO_EASY.search(str(mismatch)):
                    yield kind, str(instruction), True
            else:
                yield kind, str(instruction), False
