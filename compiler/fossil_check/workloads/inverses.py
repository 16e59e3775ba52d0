"""For each instruction, what its operands could be for its result to be a given number."""

import math
import struct
from collections.abc import Callable, Iterator
from random import Random

from fossil_check.interpreter.values import Scalar
from fossil_check.workloads.history import History, Place

Step = list[tuple[Place, float]]
"""Operands, and the numbers that they should be together."""
_Inverse = Callable[..., float]
"""From the wanted result and all the recorded operands to one operand."""

_FAILURES = (ArithmeticError, ValueError)


class Together(Step):
    """Of no use unless every operand can be changed."""


def _quotient(wanted: float, factor: float, now: float) -> float:
    """Rounded away from what it is now, so that a limit is passed."""
    return -(-wanted // factor) if wanted / factor > now else wanted // factor


def _same(wanted: float, *_: float) -> float:
    return wanted


_SUM: tuple[_Inverse, ...] = lambda t, a, b: t - b, lambda t, a, b: t - a
_PRODUCT: tuple[_Inverse, ...] = lambda t, a, b: t / b, lambda t, a, b: t / a
_BY_OPERAND: dict[str, tuple[_Inverse, ...]] = {
    **dict.fromkeys(("FAdd", "IAdd"), _SUM),
    **dict.fromkeys(("FSub", "ISub"), (lambda t, a, b: t + b, lambda t, a, b: a - t)),
    **dict.fromkeys(("FMul", "VectorTimesScalar", "MatrixTimesScalar"), _PRODUCT),
    **dict.fromkeys(("FNegate", "SNegate"), (lambda t, a: -t,)),
    **dict.fromkeys(("FDiv", "UDiv", "SDiv"), (lambda t, a, b: t * b, lambda t, a, b: a / t)),
    **dict.fromkeys(("FMod", "FRem", "UMod", "SMod", "SRem"), (_same,)),
    **dict.fromkeys(("FClamp", "NClamp", "UClamp", "SClamp", "Ldexp"), (_same,)),
    **dict.fromkeys(("ShiftRightLogical", "ShiftRightArithmetic"), (lambda t, a, b: t * 2**b,)),
    **dict.fromkeys(("BitFieldUExtract", "BitFieldSExtract"), (lambda t, a, b, c: t * 2**b,)),
    "IMul": (lambda t, a, b: _quotient(t, b, a), lambda t, a, b: _quotient(t, a, b)),
    "ShiftLeftLogical": (lambda t, a, b: _quotient(t, 2**b, a), lambda t, a, b: math.log2(t / a) // 1),
    "BitwiseXor": (lambda t, a, b: int(t) ^ int(b), lambda t, a, b: int(t) ^ int(a)),
    "BitwiseAnd": (lambda t, a, b: int(t) | int(a) & ~int(b), lambda t, a, b: int(t) | int(b) & ~int(a)),
    "Not": (lambda t, a: -1 - t,),
    "LogicalNot": (lambda t, a: 1 - t,),
    "Fma": (lambda t, a, b, c: (t - c) / b, lambda t, a, b, c: (t - c) / a, lambda t, a, b, c: t - a * b),
    "FMix": (
        lambda t, a, b, c: (t - b * c) / (1 - c),
        lambda t, a, b, c: (t - a * (1 - c)) / c,
        lambda t, a, b, c: (t - a) / (b - a),
    ),
    "Sqrt": (lambda t, a: t * t,),
    "InverseSqrt": (lambda t, a: 1 / (t * t),),
    "Pow": (lambda t, a, b: math.pow(t, 1 / b), lambda t, a, b: math.log(t, a)),
    "Exp": (lambda t, a: math.log(t),),
    "Exp2": (lambda t, a: math.log2(t),),
    "Log": (lambda t, a: math.exp(t),),
    "Log2": (lambda t, a: 2**t,),
    "Sin": (lambda t, a: math.asin(t),),
    "Cos": (lambda t, a: math.acos(t),),
    "Radians": (lambda t, a: math.degrees(t),),
    "Degrees": (lambda t, a: math.radians(t),),
    "Step": (lambda t, a, b: b + (t < 0.5), lambda t, a, b: a - (t < 0.5)),
    "SmoothStep": (lambda t, a, b, c: a, lambda t, a, b, c: b, lambda t, a, b, c: a + t * (b - a)),
}
_SCALED = ("Normalize", "Length", "Distance", "Reflect", "Cross", "FAdd", "FSub", "FMix")
"""Their result is 0 or tiny if all of their operands are, and then nothing cancels."""
_PRODUCTS = ("Dot", "MatrixTimesVector", "VectorTimesMatrix", "MatrixTimesMatrix")
_IDENTITIES = {"FMul": 1, "VectorTimesScalar": 1, "FDiv": 1, "IMul": 1, "UDiv": 1, "FAdd": 0, "FSub": 0}
"""As the second operand."""
_MOVES = (
    "CopyObject",
    "CompositeExtract",
    "CompositeConstruct",
    "CompositeInsert",
    "VectorShuffle",
    "Transpose",
)


def is_comparison(name: str) -> bool:
    return name.endswith(("Equal", "Than")) and not name.startswith(("Logical", "Ptr", "Group", "Subgroup"))


def number_at(history: History, place: Place, name: str) -> float:
    """An integer is signed, unless the instruction takes it as unsigned."""
    number, scalar = history.scalar(place)[0], history.program.type_of[place.id].scalar
    is_unsigned = name.startswith(("U", "ConvertU"))
    if scalar.kind == "int" and not is_unsigned and number >= 1 << scalar.row_bits - 1:
        return number - (1 << scalar.row_bits)
    return number


def inverses(
    history: History, name: str, operands: tuple[int, ...], result: Place, wanted: float, random: Random
) -> Iterator[Step]:
    """The likeliest to work first."""
    types = history.program.type_of
    if name in _MOVES:
        yield [(_moved(history, name, operands, result), wanted)]
        return
    places = [result._replace(id=id_) for id_ in operands if id_ in types]
    if not places or name.startswith(("Atomic", "Undef")):
        return
    if name.startswith("GroupNonUniform"):
        places = places[1:2] if len(places) == len(operands) else places[-1:]
    now = [number_at(history, place, name) for place in places]
    if name in _PRODUCTS and name != "MatrixTimesMatrix" and random.random() < 0.4:
        yield from _one_term(history, name, places, result, wanted, random)
    if name in _IDENTITIES and random.random() < 0.3:
        yield from _passed_through(history, name, places, wanted, random)
    if name in _PRODUCTS or (name in _SCALED and _scales(history, name, operands, result, wanted)):
        yield from _scaled(history, name, places, result, wanted, random)
    if is_comparison(name):
        steps = _compared(name, places, now, types[operands[0]].scalar, bool(wanted), random)
    elif name in ("LogicalAnd", "LogicalOr", "All", "Any"):
        rows = [place._replace(row=row) for place in places for row in range(types[place.id].size)]
        terms = [
            place for place in (rows if len(places) == 1 else places) if history.scalar(place)[0] != wanted
        ]
        needs_all = bool(wanted) == (name in ("LogicalAnd", "All"))
        steps = (
            [[(place, wanted) for place in terms]] if needs_all else [[(place, wanted)] for place in terms]
        )
    elif name == "Select":
        yield [(places[1 if now[0] else 2], wanted)]
        steps = [[(places[0], float(not now[0])), (places[2 if now[0] else 1], wanted)]]
    elif name[1:] in ("Min", "Max"):
        passed = [
            place for place, each in zip(places, now, strict=True) if (each < wanted) == ("Min" in name)
        ]
        steps = [[(place, wanted) for place in passed]] if passed else [[(place, wanted)] for place in places]
    elif name == "Bitcast" and (parts := types[operands[0]].size // types[result.id].size) > 1:
        width, whole = types[operands[0]].scalar.row_bits, int(wanted) if math.isfinite(wanted) else 0
        steps = [
            [
                (places[0]._replace(row=result.row * parts + n), whole >> n * width & (1 << width) - 1)
                for n in range(parts)
            ]
        ]
    elif name == "Bitcast" and types[operands[0]].scalar[:2] != types[result.id].scalar[:2]:
        steps = [[(places[0], _recast(wanted, types[result.id].scalar, types[operands[0]].scalar))]]
    elif name.startswith("Unpack"):
        steps = [[(places[0], random.choice((0, -1, 0x80008000, 0x7BFF7BFF, 0x3C003C00)))]]
    else:
        steps = []
        for place, inverse in zip(places, _BY_OPERAND.get(name, (_same,) * len(places)), strict=False):
            try:
                steps.append([(place, inverse(wanted, *now))])
            except _FAILURES:
                continue
    random.shuffle(steps)
    yield from steps


def _recast(number: float, scalar: Scalar, to: Scalar) -> float:
    if (scalar.bits, to.bits) != (32, 32):
        return number
    try:
        packed = (
            struct.pack("<f", number) if scalar.kind == "float" else struct.pack("<I", int(number) % 2**32)
        )
    except _FAILURES:
        return number
    return float(struct.unpack("<f" if to.kind == "float" else "<I", packed)[0])


def _moved(history: History, name: str, operands: tuple[int, ...], result: Place) -> Place:
    types, row = history.program.type_of, result.row
    if name in ("CompositeExtract", "CompositeInsert"):
        whole = operands[name == "CompositeInsert"]
        part, first = types[whole], 0
        for index in operands[1 + (name == "CompositeInsert") :]:
            part, start = part.part(index)
            first += start
        if name == "CompositeExtract":
            return result._replace(id=whole, row=first + row)
        is_new = first <= row < first + part.size
        return result._replace(id=operands[0], row=row - first) if is_new else result._replace(id=whole)
    if name == "Transpose":
        columns = types[operands[0]].length
        return result._replace(id=operands[0], row=row % columns * types[result.id].length + row // columns)
    if name == "VectorShuffle":
        operands, row = operands[:2], operands[2 + row % (len(operands) - 2)]
    for id_ in operands[:-1]:
        if row < types[id_].size:
            return result._replace(id=id_, row=row)
        row -= types[id_].size
    return result._replace(id=operands[-1] if operands else 0, row=row)


def _scales(history: History, name: str, operands: tuple[int, ...], result: Place, wanted: float) -> bool:
    if name in ("FAdd", "FSub", "FMix"):
        has_constant = any(id_ in history.program.constants for id_ in operands[:2])
        return not has_constant and abs(wanted) * 100 < abs(
            history.scalar(result._replace(time=result.time + 1))[0]
        )
    return name != "Normalize"


def _scaled(
    history: History, name: str, places: list[Place], result: Place, wanted: float, random: Random
) -> Iterator[Step]:
    """Multiplies whole operands, so that the result grows or shrinks with them."""
    types, now = history.program.type_of, history.scalar(result._replace(time=result.time + 1))[0]
    factor = wanted / now if now else math.inf

    def times(place: Place, by: float) -> Step:
        rows = range(types[place.id].size) if name not in ("FAdd", "FSub", "FMix") else [place.row]
        parts = [place._replace(row=row) for row in rows]
        return [(part, history.scalar(part)[0] * by if math.isfinite(by) else wanted) for part in parts]

    if name not in _PRODUCTS:
        yield [
            wish
            for place in places[: 1 if name in ("Reflect", "Cross") else 2]
            for wish in times(place, factor)
        ]
    elif name == "Dot" and all(history.scalar(places[0])[0] == history.scalar(each)[0] for each in places):
        yield times(places[0], math.sqrt(abs(factor)))
    else:
        for place in sorted(places, key=lambda each: (types[each.id].size, random.random())):
            yield times(place, factor)


def _one_term(
    history: History, name: str, places: list[Place], result: Place, wanted: float, random: Random
) -> Iterator[Step]:
    """Changes one component of the vector, so that the rows of the result do not keep their ratios."""
    vector, other = places[::-1] if name == "MatrixTimesVector" else places
    types, now = history.program.type_of, history.scalar(result._replace(time=result.time + 1))[0]
    terms = types[vector.id].size
    for term in random.sample(range(terms), terms):
        row = term * types[result.id].size + result.row if other is places[0] else result.row * terms + term
        if factor := history.scalar(other._replace(row=row))[0]:
            part = vector._replace(row=term)
            yield [(part, history.scalar(part)[0] + (wanted - now) / factor)]


def _passed_through(
    history: History, name: str, places: list[Place], wanted: float, random: Random
) -> Iterator[Step]:
    """Without rounding, which would leave a tie or a conversion undecided."""
    if not any(place.id in history.program.constants for place in places):
        first, second = random.sample(places, 2) if name in ("FMul", "IMul", "FAdd") else places
        yield Together([(second, _IDENTITIES[name]), (first, wanted)])


def _compared(
    name: str, places: list[Place], now: list[float], scalar: Scalar, holds: bool, random: Random
) -> list[Step]:
    """Either operand, on the side of the other that gives the outcome."""
    if name.endswith("NotEqual"):
        side = int(holds)
    elif "Than" in name:
        side = 1 if ("Greater" in name) == holds else -1
        side *= scalar.kind == "float" or name.endswith("Equal") != holds
    else:
        side = int(not holds)
    steps = []
    for place, other, sign in zip(places, now[::-1], (side, -side), strict=True):
        margin = (
            (abs(other) or 1) * random.choice((0.25, 0.5, 2))
            if scalar.kind == "float"
            else random.choice((1, 1, 300))
        )
        steps.append([(place, other + sign * margin)])
    return steps
