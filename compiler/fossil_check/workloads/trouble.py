"""The operands on which a wrong compilation of each instruction is likeliest to show."""

import math
from collections.abc import Sequence
from random import Random

from fossil_check.interpreter.floats import Arithmetic
from fossil_check.workloads.inverses import is_comparison

Aim = dict[int, float]
"""Numbers, by operand."""

_BOUNDED = ("FMin", "FMax", "NMin", "NMax", "Step", "UMin", "UMax", "SMin", "SMax")
_CLAMPS = {
    "FClamp": 0,
    "NClamp": 0,
    "UClamp": 0,
    "SClamp": 0,
    "SmoothStep": 2,
}  # with the operand that varies
_ROUNDINGS = ("Round", "RoundEven", "Floor", "Ceil", "Trunc", "Fract", "Modf", "ModfStruct", "FSign")
_DIVISIONS = ("UDiv", "SDiv", "UMod", "SMod", "SRem")
_ORDINARY = (
    *(
        "FAdd",
        "FSub",
        "FMul",
        "FNegate",
        "VectorTimesScalar",
        "MatrixTimesVector",
        "VectorTimesMatrix",
        "Fma",
    ),
    *("IAdd", "ISub", "Store", "Dot", "Cross", "Reflect"),
)
WHOLE_VECTORS = ("Dot", "Length", "Normalize", "Distance", "Cross", "Reflect", "Refract")
"""What matters of their operands is the length."""
SCREEN_SIDES = (1080, 1920, 2160, 3840, 4096)


def interest(name: str) -> float:
    """How often compilers get an instruction wrong for some operands only."""
    return 0.3 if name in _ORDINARY else 1.0


def integer_aims(name: str, now: Sequence[float], bits: int, constant: float, random: Random) -> list[Aim]:
    """The most telling first. `constant` is one of the shader's own."""
    top, small = 1 << bits - 1, random.choice((3, 5, 7, 11, 13))

    def beyond(number: float, width: int) -> float:
        """Cut to that many bits, it is what it was."""
        return number + (1 << min(width, bits - 1))

    def extremes(own: float) -> list[float]:
        return [
            beyond(own, 24) + (own == 0),
            -small,
            random.randrange(top, 2 * top),
            beyond(own, 16),
            top - random.choice((1, 1, small)),
            random.choice((top, top + small)),
            random.choice((-1, constant - 1, constant + 1)),
            random.choice((*SCREEN_SIDES, 1920 * 1080, 255, 256, 32768, 65535)),
            0,
        ]

    each = [extremes(own) for own in now]
    general = [{n: numbers[rank]} for rank in range(len(each[0])) for n, numbers in enumerate(each)]
    if is_comparison(name) or name in _BOUNDED:
        a, b = now
        near: list[Aim] = [
            {0: b},
            {1: 0},
            {1: top},
            {0: -small},
            {0: beyond(b, 16)},
            {1: a + 33},
            {0: top},
            {1: a},
        ]
        near += [{0: b + 1}, {0: b - 1}, {1: beyond(a, 16)}, {0: top - 1, 1: -small}]
        return [*near, *general]
    if name in _DIVISIONS:
        a, b = now
        divisor: Aim = {} if abs(b) > 1 else {1: small}  # by 1, every way of dividing is right
        b = divisor.get(1, b)
        multiple = random.randrange(top, 2 * top) // b * b
        return [
            {**divisor, 0: -small},
            {**divisor, 0: multiple - 1},
            {1: -1},
            {**divisor, 0: beyond(a, 24) + 1},
            {1: small},
            {**divisor, 0: multiple},
            *general,
        ]
    if name.endswith("MulExtended"):  # the high half is 0 unless the factors are large together
        huge = [random.randrange(top, 2 * top) for _ in now]
        return [dict(enumerate(huge)), {1: huge[1]}, {0: beyond(now[0], 24), 1: huge[1]}, *general]
    if name.startswith("Shift"):
        return [*general[:4:2], {1: random.randrange(bits // 2, bits)}, *general[4::2], {1: bits - 1}, {1: 0}]
    if name.startswith("BitField"):
        return [{0: -1}, *general[:: len(now)]]
    if name.startswith("Image"):
        return [{0: now[0] + side} for side in (1024, 4096)] + [{0: -1}, {0: random.choice(SCREEN_SIDES)}]
    return general


def loop_aims(name: str, first: float, step: float, bits: int) -> list[float]:
    """Limits for a counter: more turns than are unrolled, odd ones, none, and a part of one."""
    limits = [*(first + turns * step for turns in (33, 3, 0, 7, 1, 65, 2, 17)), first + 2 * step + 1]
    if name.startswith("S"):  # the one extreme that ends the loop at once, and a limit just behind the start
        top = 1 << bits - 1
        limits[3:3] = [-top if step > 0 else top - 1]
        limits.append(first - 3 * step)
    return limits


def float_aims(
    name: str, now: Sequence[float], math_: Arithmetic, constant: float, random: Random
) -> list[Aim]:
    some = random.uniform(1, 2)
    extremes = [-some, 1e5 * some, 0.0, 1e-6 * some, 7 * some, -1e4 * some, 1e-12 * some, 3e9, constant, 1.0]
    general = [{n: number} for number in extremes for n in range(len(now))]
    own = _own_float_aims(name, now, some, random)
    special = _special_aims(len(now), math_, some, random)
    return [*own[:2], *special, *own[2:], *general]


def _own_float_aims(name: str, now: Sequence[float], some: float, random: Random) -> list[Aim]:
    def around(varying: int, fixed: int) -> list[Aim]:
        limit = now[fixed]
        size = abs(limit) or 1
        adjacent = limit + random.choice((-1, 1)) * size * 2.0**-23
        numbers = limit, limit + size * (some + 1), limit - size * (some - 0.5), limit / 16, adjacent
        return [{varying: number} for number in numbers]

    if is_comparison(name) or name in _BOUNDED:
        tie = random.choice((0.0, 0.0, 0.5, 1.0))
        either = [aim for pair in zip(around(0, 1), around(1, 0), strict=True) for aim in pair]
        return [
            *either[:4],
            {0: tie, 1: tie},
            {0: -some, 1: -random.uniform(1, 2)},
            *either[4:],
            {0: 1e4 * some},
        ]
    if name in _CLAMPS:
        varying = _CLAMPS[name]
        low, high = (around(varying, n) for n in range(3) if n != varying)
        return [high[1], low[2], {varying: 1e4 * some}, high[0], low[0], low[1], high[2]]
    if name in _ROUNDINGS or name.startswith("ConvertFTo"):
        whole, tie = float(round(now[0])), now[0] // 2 * 2 + 0.5
        return [
            {0: number}
            for number in (
                -some / 3,
                whole,
                tie,
                0.0,
                3e9,
                2.0**23 + 1,
                -1.0,
                -0.5,
                0.5 - 2.0**-25,
                -3e9,
                4e4,
            )
        ]
    if name in ("FMod", "FRem"):
        return [{0: -some}, {1: -some}, {0: 2 * now[1]}]
    if name in ("Sqrt", "InverseSqrt", "Log", "Log2", "Normalize", "Length"):
        return [{0: 1e-12 * some}, {0: 1e-6 * some}, {0: 1e9 * some}, {0: 0.0}]
    if name in ("Exp", "Exp2"):
        return [{0: 12 * some}, {0: -12 * some}, {0: 40 * some}]
    if name == "Pow":
        return [{0: 2 * some}, {0: 0.0}, {1: 0.0}, {1: -some}]
    if name == "FMix":
        return [{2: 1 + some}, {2: -some}, {2: 1.0}, {2: 0.0}]
    if name in ("FAdd", "FSub"):
        tie = random.choice((0.0, 0.5, 1.0))
        return [{0: tie, 1: tie if name == "FSub" else -tie}]
    return []


def _special_aims(operands: int, math_: Arithmetic, some: float, random: Random) -> list[Aim]:
    """Only what the shader's float controls give a meaning."""
    first, second = random.sample((0, operands - 1), 2)
    aims: list[Aim] = []
    if math_.infinities:
        aims += [{first: math.nan}, {first: math.inf}, {second: math.nan}, {second: -math.inf}]
        aims += [{first: math.inf, second: 0.0}]
    if math_.signed_zeros:
        aims += [{second: -some, first: 0.0}, {first: -0.0}, {second: 0.0}, {first: -0.0, second: -0.0}]
    if math_.denormals:
        denormal = math_.format.tiny * some / 4
        aims += [{first: denormal, second: 1.0}, {first: denormal}, {second: -denormal}]
        aims += [dict.fromkeys(range(operands), math.sqrt(denormal))]
    return aims
