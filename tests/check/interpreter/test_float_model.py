"""The interpreter's floats against exact arithmetic: every legal result is accepted, and few others."""

import math
import operator
import random
from fractions import Fraction
from itertools import product

import numpy as np
import pytest

from fossil_check.interpreter.floats import FORMATS, Arithmetic
from fossil_check.interpreter.values import EXACT, FLOAT_TYPES, from_bits, integer, joined

MODES = list(product((None, "RTE", "RTZ"), (None, "flush", "preserve"), (False, True)))


class Machine:
    """One way to compute that Vulkan allows. Numbers are Python's floats, and operations are exact."""

    def __init__(self, bits, rounding, flushes):
        self.limits, self.rounding, self.flushes = np.finfo(FLOAT_TYPES[bits]), rounding, flushes

    def read(self, x):
        return math.copysign(0, x) if self.flushes and abs(x) < self.limits.smallest_normal else x

    def round(self, exact):
        size, largest = abs(exact), float(self.limits.max)
        exponent = size.numerator.bit_length() - size.denominator.bit_length()
        exponent -= size < Fraction(2) ** exponent
        step = Fraction(2) ** (max(exponent, self.limits.minexp) - self.limits.nmant)
        size = {"RTE": round, "RTZ": math.floor}[self.rounding](size / step) * step
        if size > largest:
            size = largest if self.rounding == "RTZ" else math.inf
        return self.read(float(size) if exact > 0 else -float(size))

    def apply(self, function, *operands):
        operands = [self.read(each) for each in operands]
        exact = all(map(math.isfinite, operands)) and function(*map(Fraction, operands))
        # Python's own arithmetic has IEEE's zeros, infinities and NaNs.
        return self.round(exact) if exact else function(*operands)

    def add(self, a, b):
        return self.apply(operator.add, a, b)

    def mul(self, a, b):
        return self.apply(operator.mul, a, b)

    def fma(self, a, b, c):
        return self.apply(lambda a, b, c: a * b + c, a, b, c)


def machines(bits, rounding, denormals):
    flushing = {None: (False, True), "flush": (True,), "preserve": (False,)}[denormals]
    return [Machine(bits, rounding or "RTE", flushes) for flushes in flushing]


def numbers(bits, columns, rows=120):
    """Ties, zeros, denormals, extremes, short numbers that cancel, and ordinary ones."""
    limits, generator = np.finfo(FLOAT_TYPES[bits]), random.Random(bits)
    eps, tiny = float(limits.eps), float(limits.smallest_normal)
    edges = [0.0, 1 + eps, eps / 2, eps**3, 1 / eps, 1.5 / eps**0.5, tiny, tiny * 1.5, tiny * eps * 5]
    pools = [[*edges, float(limits.max), 1 + 2.0**-11], [0.0, 0.5, 1.0, 1.0, 1.0, 3.0, 256.0]]

    def number():
        pool = generator.choice([*pools, pools[1], [generator.uniform(0, 2)]])
        return generator.choice(pool) * generator.choice((1, -1))

    return np.array([[number() for _ in range(rows)] for _ in range(columns)]).astype(FLOAT_TYPES[bits])


def loaded(row, denormals):
    bits = 8 * row.itemsize
    return from_bits(
        integer(row.view(f"i{row.itemsize}").astype(np.int64)[None], bits), bits, denormals == "preserve"
    )


def assert_accepts(value, operands, evaluate, signed_zeros=False):
    """Returns how many of the results were exact."""
    for row, centre, error in zip(operands.T.tolist(), value.centre[0], value.error[0], strict=True):
        for actual in evaluate(*row) if error < math.inf else ():
            near = actual == centre or (
                math.isfinite(actual) and abs(Fraction(actual) - Fraction(centre)) <= error
            )
            assert near, (row, actual, centre, error)
            if actual == error == 0:
                assert signed_zeros, row
                assert math.copysign(1, actual) == math.copysign(1, centre), row
    return (value.error < EXACT).mean()


@pytest.fixture(autouse=True)
def quiet():
    with np.errstate(all="ignore"):
        yield


@pytest.mark.parametrize("bits", [16, 32, 64])
@pytest.mark.parametrize("precise", [False, True])
def test_one_operation(bits, precise):
    operands = numbers(bits, 2)
    for rounding, denormals, specials in MODES:
        if bits == 64 and denormals:
            continue  # the model lets doubles flush or not, whatever the mode
        model = Arithmetic(FORMATS[bits], rounding, denormals, specials, specials, precise)
        a, b = (loaded(row, denormals) for row in operands)
        legal = machines(bits, rounding, denormals)
        for value, function in ((model.add(a, b), Machine.add), (model.multiply(a, b), Machine.mul)):
            exact = assert_accepts(
                value, operands, lambda a, b, f=function, ms=legal: [f(m, a, b) for m in ms], specials
            )
            assert exact > (0.6 if precise and bits < 64 else 0.2)


@pytest.mark.parametrize(("wide", "narrow"), [(32, 16), (64, 32)])
def test_narrowing(wide, narrow):
    edges = numbers(narrow, 1).astype(FLOAT_TYPES[wide])
    nudges = (
        np.random.default_rng(0).choice([0, 0, 0.25, 0.5, 0.75], edges.shape)
        * np.finfo(FLOAT_TYPES[narrow]).eps
    )
    operands = (edges * (1 + nudges)).astype(edges.dtype)
    for rounding, denormals, specials in MODES:
        model = Arithmetic(FORMATS[narrow], rounding, denormals, specials, specials)
        legal = machines(narrow, rounding, denormals) + machines(narrow, rounding or "RTZ", denormals)
        exact = assert_accepts(
            model.convert(loaded(operands[0], "preserve")),
            operands,
            lambda x, ms=legal: [m.round(Fraction(x)) if x else x for m in ms],
            specials,
        )
        assert exact > (0.7 if rounding else 0.4)


def _dot(m, *pairs):
    return m.add(m.mul(*pairs[:2]), m.mul(*pairs[2:]))


# What the shader says, and what a compiler may make of it.
REGROUPINGS = {
    "(a + b) + c": (
        lambda f, a, b, c: f.add(f.add(a, b), c),
        lambda m, a, b, c: [m.add(m.add(a, b), c), m.add(a, m.add(b, c)), m.add(m.add(a, c), b)],
    ),
    "sum": (
        lambda f, a, b, c: f.total(joined([a, b, c]).shaped(3, 1)),
        lambda m, a, b, c: [m.add(m.add(a, b), c), m.add(a, m.add(b, c)), m.add(m.add(a, c), b)],
    ),
    "(a + b) * c": (
        lambda f, a, b, c: f.multiply(f.add(a, b), c),
        lambda m, a, b, c: [m.mul(m.add(a, b), c), _dot(m, a, c, b, c), m.fma(a, c, m.mul(b, c))],
    ),
    "a * b + a * c": (
        lambda f, a, b, c: f.add(f.multiply(a, b), f.multiply(a, c)),
        lambda m, a, b, c: [_dot(m, a, b, a, c), m.fma(a, b, m.mul(a, c)), m.mul(a, m.add(b, c))],
    ),
    "(1, 3) * ((a, b), (1, -1)) * (c, 0.5)": (
        lambda f, a, b, c: f.dot(
            joined(
                [
                    f.dot(joined([a.like(1), a.like(3)]), joined(column))
                    for column in ([a, b], [a.like(1), a.like(-1)])
                ]
            ),
            joined([c, c.like(0.5)]),
        ),
        lambda m, a, b, c: [_dot(m, 1.0, _dot(m, a, c, 1.0, 0.5), 3.0, _dot(m, b, c, -1.0, 0.5))],
    ),
}


@pytest.mark.parametrize("bits", [16, 32])
@pytest.mark.parametrize("name", REGROUPINGS)
def test_regrouping(bits, name):
    written, rewritten = REGROUPINGS[name]
    operands = numbers(bits, 3, 900)
    # Regrouping can overflow or underflow where the written order does not, and no bound covers that.
    limit = 16 if bits == 16 else 2.0**30
    operands = operands[
        :, ((abs(operands) <= limit) & ((abs(operands) >= 1 / limit) | (operands == 0))).all(0)
    ]
    for rounding in (None, "RTZ"):
        model, [machine] = (
            Arithmetic(FORMATS[bits], rounding, "preserve"),
            machines(bits, rounding, "preserve"),
        )
        value = written(model, *(loaded(row, "preserve") for row in operands))
        assert assert_accepts(value, operands, lambda *row, m=machine: rewritten(m, *row)) > 0.15
