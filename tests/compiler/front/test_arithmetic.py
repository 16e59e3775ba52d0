"""Constant folding against the emulator, and division against Python."""

import math
import random
from fractions import Fraction

import numpy as np
import pytest

from fossil_compiler.ir.floats import decode, encode
from fossil_compiler.ir.fold import fold, signed
from fossil_compiler.ir.nodes import FloatControls
from fossil_compiler.ir.opcodes import OPS
from fossil_compiler.ir.text import parse_function
from fossil_compiler.isa.targets import TARGETS
from fossil_compiler.opt.division import lower_division
from fossil_compiler.options import Options
from fossil_compiler.pipeline import compile_function
from tests.compiler.front.expressions import evaluate, parse
from tests.support.execution import run_compute

WORDS = (0, 1, 2, 3, 7, 16, 31, 32, 33, 0xFFFF, 2**31 - 1, 2**31, 2**31 + 1, 2**32 - 2, 2**32 - 1)
FLOATS = (0.0, -0.0, 0.5, -0.5, 1.0, 1.5, 2.5, -1e-9, 1 / 3, -7.7, 1e-40, 1e-20, 5e9, -3e38, math.inf)
ON_WORDS = """iadd isub imul umul_high imul_high imin imax umin umax ieq ine ilt ige ult uge and or xor not
    shl ushr ishr ubfe ibfe bit_count bit_reverse find_lsb leading_zeros leading_signs i2f u2f"""
ON_FLOATS = """fadd fmul fmul_legacy ffma fmin fmax fsat ffloor fceil ftrunc fround_even ffract
    feq fne flt fge
    f2i f2u fldexp frexp_mantissa frexp_exponent pack_half_rtz"""
DIVISIONS = {
    "udiv": lambda x, y: x // y,
    "umod": lambda x, y: x % y,
    "idiv": lambda x, y: math.trunc(Fraction(signed(x), signed(y))),
    "irem": lambda x, y: int(math.fmod(signed(x), signed(y))),
}


def on_the_emulator(name, rows, header=""):
    """The function, and the operation's result for each row of three words."""
    op = OPS[name]
    function = parse_function(f"""
        {header}
        workgroup_size [64, 1, 1]
        binding [0, 0, 'buffer', 0, 16, 1]
        %buffer = descriptor 0 [0, 0]
        %lane = builtin ['GlobalInvocationId', 0]
        %at = shl %lane, 4
        %0 = load_buffer %buffer, %at
        %1 = load_buffer %buffer, %at [offset=4]
        %2 = load_buffer %buffer, %at [offset=8]
        %result = {name} {", ".join(f"%{index}" for index in range(len(op.takes)))}
        %word = {"select %result, 1, 0" if op.bits == 1 else "or %result, 0"}
        store_buffer %buffer, %at, %word [offset=12]
    """)
    compiled = compile_function(function, TARGETS["gfx1010"], Options(validate=True))
    memory = np.array([[*row, 0] for row in rows], np.uint32).ravel()
    return function, run_compute(compiled, {0: memory}, len(rows) // 64)[0][3::4].tolist()


def random_words(rng):
    return rng.choice(WORDS) if rng.random() < 0.5 else rng.getrandbits(rng.randint(1, 32))


@pytest.mark.parametrize(
    ("name", "header"),
    [(name, "") for name in (ON_WORDS + " " + ON_FLOATS).split()]
    + [(name, "float32 ['preserve', 'rtz']") for name in ("fadd", "fmul", "ffma", "i2f", "flt")],
)
def test_folding_gives_what_the_hardware_would(name, header):
    rng = random.Random(name)
    draw = random_words if name in ON_WORDS.split() else lambda rng: encode(rng.choice(FLOATS), 32)
    rows = [[draw(rng) for _ in range(3)] for _ in range(256)]
    function, results = on_the_emulator(name, rows, header)
    count, bits = len(OPS[name].takes), 1 if OPS[name].bits == 1 else 32
    folded = [fold(function, name, row[:count], 32, bits, None) for row in rows]
    assert folded.count(None) < 64
    for row, ours, theirs in zip(rows, folded, results, strict=True):
        both_nan = (
            ours is not None and name in ON_FLOATS and math.isnan(decode(ours, 32) + decode(theirs, 32))
        )
        assert ours in (None, theirs) or (both_nan and name in ("fadd", "fmul", "ffma")), [
            hex(x) for x in row
        ]


@pytest.mark.parametrize("header", ["", "float32 [rounding='rtz']"])
@pytest.mark.parametrize("name", DIVISIONS)
def test_division_by_a_variable(name, header):
    rng = random.Random(name)
    rows = [[random_words(rng), random_words(rng) or 1, 0] for _ in range(2048)]
    assert on_the_emulator(name, rows, header)[1] == [DIVISIONS[name](x, y) % 2**32 for x, y, _ in rows]


@pytest.mark.parametrize("name", DIVISIONS)
def test_division_by_a_constant(name):
    rng = random.Random(name)
    for divisor in [*range(1, 30), *WORDS[1:], *(random_words(rng) or 1 for _ in range(60)), 2**32 - 7]:
        mask = rng.choice((0xFFFF, 2**31 - 1, 2**32 - 1, 2**32 - 1))
        function = parse(f"{name}(and_(a, {mask}), {divisor})", float32=FloatControls())
        lower_division(function, Options(algebraic=rng.random() < 0.5))
        assert all(node.op.name not in DIVISIONS for node in function.body)
        last = mask // divisor * divisor
        for x in (*WORDS, last, (last - 1) % 2**32, random_words(rng), random_words(rng)):
            assert evaluate(function, {"a": x}) == [DIVISIONS[name](x & mask, divisor) % 2**32], (x, divisor)


def test_a_sum_is_rounded_once():
    """Rounding to a double first would land on the tie, and then go to even."""
    assert encode(1 + Fraction(1, 2**24) + Fraction(1, 2**80), 32) == 0x3F800001
    assert encode(1 + Fraction(1, 2**24), 32) == 0x3F800000
    assert encode(Fraction(65520) - Fraction(1, 2**60), 16) == 0x7BFF
