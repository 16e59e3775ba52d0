"""Random parallel copies, lowered to moves and swaps and run on the emulator."""

import random

import numpy as np
import pytest

from fossil_compiler.emit.encode import encode
from fossil_compiler.interface import ADDRESS_HIGH, Argument, Binding, CompiledShader, Launch
from fossil_compiler.ir.nodes import FloatControls
from fossil_compiler.isa.opcodes import OPCODES
from fossil_compiler.isa.targets import TARGETS
from fossil_compiler.mir.model import (
    CONSTANT,
    NONE,
    SGPR,
    VGPR,
    Block,
    Fields,
    Instr,
    Program,
    Value,
    constant,
)
from fossil_compiler.options import Options
from fossil_compiler.pipeline import PASSES, Level
from fossil_spirv.pipeline import Shader
from tests.support.execution import run_compute

FIRST = {VGPR: 0, SGPR: 8}  # four registers of each bank take part
CONSTANTS = (0, 1, 0x3C00, 0x8001, 0xFFFF, 0x3F800000, 0x12345678)


def register(bank, number, size=4, half=0):
    return Value(bank, size, reg=FIRST[bank] + number, half=half)


def run_copy(moves, target, flush, words):
    """Fills the eight registers from `words`, runs the copy, and returns what they then hold."""

    def instr(name, defs, srcs, **fields):
        return Instr(OPCODES[name], defs, srcs, Fields(**fields))

    buffer, zero = Value(SGPR, 16, reg=4), constant(0)
    vgprs, sgprs = ([register(bank, i) for i in range(4)] for bank in (VGPR, SGPR))
    copy = instr("p_copy", [result for result, _ in moves], [source for _, source in moves])
    copy.keep_half = True
    block = Block()
    block.index = 0
    block.instrs = [
        instr("s_mov_b32", [Value(SGPR, 4, reg=1)], [constant(ADDRESS_HIGH)]),
        instr("s_load_dwordx4", [buffer], [Value(SGPR, 8, reg=0), NONE], offset=0),
        instr("buffer_load_dwordx4", vgprs, [buffer, zero, NONE], offset=0),
        instr("s_buffer_load_dwordx4", sgprs, [buffer, NONE], offset=16),
        copy,
        instr("buffer_store_dwordx4", [], [buffer, zero, NONE, *vgprs], offset=32),
        instr("p_copy", vgprs, sgprs),
        instr("buffer_store_dwordx4", [], [buffer, zero, NONE, *vgprs], offset=48),
        instr("s_endpgm", [], []),
    ]
    launch = Launch("cs", [Argument("set", 0, 0)], bindings=[Binding(0, 0, "buffer", 0, 16, 1)])
    launch.sgprs, launch.vgprs = 12, 4
    program = Program(target, Options(), launch, FloatControls("flush" if flush else None), blocks=[block])
    for step in PASSES:
        if step.level is Level.REGISTERS:
            step.run(program)
    compiled = CompiledShader(Shader(b"", "cs"), target.name, encode(program), launch, {}, "")
    return run_compute(compiled, {0: np.concatenate([words, words])})[0][8:]


def random_moves(rng):
    def source(size, banks):
        bank = rng.choice(banks)
        if bank == CONSTANT:
            return constant(rng.choice(CONSTANTS), size)
        return register(bank, rng.randrange(4), size, rng.randrange(2) if (size, bank) == (2, VGPR) else 0)

    anywhere = [VGPR] * 6 + [SGPR, CONSTANT]
    moves = []
    for number in range(4):
        for half in rng.choice([(), (None,), (None,), (0,), (1,), (0, 1), (0, 1)]):
            size = 4 if half is None else 2
            moves.append((register(VGPR, number, size, half or 0), source(size, anywhere)))
        if rng.random() < 0.8:
            moves.append((register(SGPR, number), source(4, [SGPR] * 5 + [CONSTANT])))
    return moves


def halves_of(value):
    first = 2 * (value.reg - FIRST[value.kind] + 4 * (value.kind == SGPR)) + value.half
    return slice(first, first + value.size // 2)


@pytest.mark.parametrize("target", ["gfx803", "gfx900", "gfx1030", "gfx1100"])
def test_every_destination_gets_its_source_and_all_else_survives(target):
    for seed in range(250):
        rng = random.Random(seed)
        moves = random_moves(rng)
        # Denormals and NaNs, which a float instruction used as a move would spoil.
        before = np.array(rng.sample(range(1, 0x400), 8) + rng.sample(range(0x7C01, 0x8000), 8), np.uint16)
        rng.shuffle(before)
        expected = before.copy()
        for result, source in moves:
            bits = np.array([source.bits], np.uint32).view(np.uint16)[: source.size // 2]
            expected[halves_of(result)] = bits if source.kind == CONSTANT else before[halves_of(source)]
        after = run_copy(moves, TARGETS[target], seed % 2, before.view(np.uint32))
        assert after.view(np.uint16).tolist() == expected.tolist(), f"seed {seed}"
