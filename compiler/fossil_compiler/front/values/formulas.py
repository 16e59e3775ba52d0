"""Mathematical functions in terms of the IR's operations. A number stands for a constant of any width."""

import math
from collections.abc import Sequence
from functools import reduce

from fossil_compiler.ir.builder import Builder, Values
from fossil_compiler.ir.floats import decode
from fossil_compiler.ir.nodes import Node
from fossil_compiler.ir.opcodes import CONST, OPS

Term = Node | float

# Minimax fits, each within a relative error of 5e-5; Vulkan allows 4,096 ULP, or 2.4e-4.
_ATAN = (0.99997003, -0.33170071, 0.18521485, -0.091925019, 0.023862506)  # of x², times x, for 0 to 1
_ACOS = (1.5707253, -0.21205123, 0.074090391, -0.01861463)  # of x, times sqrt(1 - x), for 0 to 1
_ASIN = (1.5706136, -0.21185549, 0.075085859, -0.020005357)  # likewise, but fitted to asin from 1/8 to 1

_FADD, _FMUL = OPS["fadd"], OPS["fmul"]


def _node(b: Builder, term: Term, bits: int) -> Node:
    return term if isinstance(term, Node) else b.float(term, bits)


def add(b: Builder, x: Node, y: Term) -> Node:
    return b.make(_FADD, (x, _node(b, y, x.bits)), x.bits, None)


def sub(b: Builder, x: Term, y: Node) -> Node:
    return b.make(_FADD, (_node(b, x, y.bits), b.emit("fneg", y)), y.bits, None)


def mul(b: Builder, x: Node, y: Term) -> Node:
    return b.make(_FMUL, (x, _node(b, y, x.bits)), x.bits, None)


def fma(b: Builder, x: Node, y: Term, z: Term) -> Node:
    """Not fused: the back end does that where it may."""
    return add(b, mul(b, x, y), z)


def divide(b: Builder, x: Node, y: Node) -> Node:
    if x.op is CONST and y.op is CONST and (divisor := decode(y.attr, y.bits)):
        return b.emit("fcanonicalize", b.float(decode(x.attr, x.bits) / divisor, x.bits))
    return mul(b, x, b.emit("frcp", y))


def less(b: Builder, x: Term, y: Term, bits: int) -> Node:
    return b.emit("flt", _node(b, x, bits), _node(b, y, bits))


def choose(b: Builder, condition: Node, x: Term, y: Term, bits: int) -> Node:
    return b.emit("select", condition, _node(b, x, bits), _node(b, y, bits))


def clamp(b: Builder, x: Node, low: Term, high: Term) -> Node:
    low, high = _node(b, low, x.bits), _node(b, high, x.bits)
    if low is b.float(0, x.bits) and high is b.float(1, x.bits):
        return b.emit("fsat", x)
    return b.emit("fmin", b.emit("fmax", x, low), high)


def dot(b: Builder, xs: Values, ys: Values) -> Node:
    make, bits = b.make, xs[0].bits
    total = make(_FMUL, (xs[0], ys[0]), bits, None)
    for index in range(1, len(xs)):
        total = make(_FADD, (total, make(_FMUL, (xs[index], ys[index]), bits, None)), bits, None)
    return total


def length(b: Builder, xs: Values) -> Node:
    return b.emit("fabs", xs[0]) if len(xs) == 1 else b.emit("fsqrt", dot(b, xs, xs))


def sign(b: Builder, x: Node) -> Node:
    at_most_one = choose(b, less(b, 0.0, x, x.bits), 1.0, x, x.bits)
    return choose(b, less(b, x, 0.0, x.bits), -1.0, at_most_one, x.bits)


def modulo(b: Builder, x: Node, y: Node, rounding: str) -> Node:
    return sub(b, x, mul(b, b.emit(rounding, divide(b, x, y)), y))


def mix(b: Builder, x: Node, y: Node, weight: Node) -> Node:
    zero = b.float(0, x.bits)
    if b.precise or weight.op is CONST or y is zero or b.function.float32.preserve_special:
        return add(b, mul(b, x, sub(b, 1.0, weight)), mul(b, y, weight))
    return fma(b, sub(b, y, x), weight, x)


def smoothstep(b: Builder, low: Node, high: Node, x: Node) -> Node:
    t = b.emit("fsat", divide(b, sub(b, x, low), sub(b, high, low)))
    return mul(b, mul(b, t, t), fma(b, t, -2.0, 3.0))


def exp(b: Builder, x: Node) -> Node:
    return b.emit("fexp2", mul(b, x, math.log2(math.e)))


def log(b: Builder, x: Node) -> Node:
    return mul(b, b.emit("flog2", x), math.log(2))


def power(b: Builder, x: Node, y: Node) -> Node:
    return b.emit("fexp2", mul(b, b.emit("flog2", x), y))


def _turns(b: Builder, x: Node) -> Node:
    """gfx803's sine and cosine take no more than 256 turns."""
    turns = mul(b, x, 1 / math.tau)
    return turns if b.function.target.sine_takes_any_angle else b.emit("ffract", turns)


def sin(b: Builder, x: Node) -> Node:
    return b.emit("fsin_turns", _turns(b, x))


def cos(b: Builder, x: Node) -> Node:
    return b.emit("fcos_turns", _turns(b, x))


# The functions from here to the matrices take f32.


def _polynomial(b: Builder, x: Node, coefficients: Sequence[float]) -> Node:
    return reduce(lambda total, term: fma(b, total, x, term), coefficients[-2::-1], b.float(coefficients[-1]))


def _with_sign_of(b: Builder, magnitude: Node, x: Node) -> Node:
    return b.emit("xor", magnitude, b.emit("and", x, b.const(0x80000000)))


def _arc(b: Builder, magnitude: Node, coefficients: Sequence[float]) -> Node:
    return mul(b, b.emit("fsqrt", sub(b, 1.0, magnitude)), _polynomial(b, magnitude, coefficients))


def acos(b: Builder, x: Node) -> Node:
    angle = _arc(b, b.emit("fabs", x), _ACOS)
    return choose(b, less(b, x, 0.0, 32), sub(b, math.pi, angle), angle, 32)


def asin(b: Builder, x: Node) -> Node:
    magnitude = b.emit("fabs", x)
    large = _with_sign_of(b, sub(b, math.pi / 2, _arc(b, magnitude, _ASIN)), x)
    small = mul(b, x, fma(b, mul(b, x, x), 1 / 6, 1.0))
    return choose(b, less(b, magnitude, 0.125, 32), small, large, 32)


def _first_quadrant(b: Builder, y: Node, x: Node, ratio: Node) -> Node:
    """`ratio` is the smaller of the two magnitudes over the larger."""
    angle = mul(b, ratio, _polynomial(b, mul(b, ratio, ratio), _ATAN))
    return choose(b, less(b, x, y, 32), sub(b, math.pi / 2, angle), angle, 32)


def atan(b: Builder, x: Node) -> Node:
    y, one = b.emit("fabs", x), b.float(1)
    ratio = divide(b, b.emit("fmin", y, one), b.emit("fmax", y, one))
    return _with_sign_of(b, _first_quadrant(b, y, one, ratio), x)


def atan2(b: Builder, y: Node, x: Node) -> Node:
    """The divisor is scaled to below 1, since the reciprocal of a very large or small one is out of range."""
    rise, run = b.emit("fabs", y), b.emit("fabs", x)
    smaller, larger = b.emit("fmin", rise, run), b.emit("fmax", rise, run)
    scaled = b.emit("fldexp", smaller, b.emit("isub", b.const(0), b.emit("frexp_exponent", larger)))
    ratio = divide(b, scaled, b.emit("frexp_mantissa", larger))
    if b.function.float32.preserve_special:  # two infinities make a diagonal
        ratio = choose(b, b.emit("feq", smaller, b.float(math.inf)), 1.0, ratio, 32)
    angle = _first_quadrant(b, rise, run, ratio)
    return _with_sign_of(b, choose(b, less(b, x, 0.0, 32), sub(b, math.pi, angle), angle, 32), y)


def _exponentials(b: Builder, x: Node) -> tuple[Node, Node]:
    scaled = mul(b, x, math.log2(math.e))
    return b.emit("fexp2", scaled), b.emit("fexp2", b.emit("fneg", scaled))


def sinh(b: Builder, x: Node) -> Node:
    return mul(b, sub(b, *_exponentials(b, x)), 0.5)


def cosh(b: Builder, x: Node) -> Node:
    return mul(b, add(b, *_exponentials(b, x)), 0.5)


def tanh(b: Builder, x: Node) -> Node:
    """From 10 on the result is 1, and the exponential would go on to overflow."""
    grown = b.emit("fexp2", mul(b, b.emit("fmin", x, b.float(10)), 2 * math.log2(math.e)))
    return divide(b, add(b, grown, -1.0), add(b, grown, 1.0))


def _log_of_sum(b: Builder, x: Node, addend: float) -> Node:
    """log(x + sqrt(x² + addend)), also where the square or the sum would overflow."""
    near = log(b, add(b, x, b.emit("fsqrt", fma(b, x, x, addend))))
    return choose(b, less(b, x, 2.0**32, 32), near, add(b, log(b, x), math.log(2)), 32)


def asinh(b: Builder, x: Node) -> Node:
    return _with_sign_of(b, _log_of_sum(b, b.emit("fabs", x), 1.0), x)


def acosh(b: Builder, x: Node) -> Node:
    return _log_of_sum(b, x, -1.0)


def atanh(b: Builder, x: Node) -> Node:
    return mul(b, log(b, divide(b, add(b, x, 1.0), sub(b, 1.0, x))), 0.5)


def _minor(b: Builder, matrix: Values, columns: Sequence[int], rows: Sequence[int]) -> Node:
    """Minors of three columns expand so that those of a 4x4 matrix share twelve of two columns."""
    side = math.isqrt(len(matrix))
    if len(columns) == 1:
        return matrix[columns[0] * side + rows[0]]
    at = 2 if side == 4 and len(columns) == 3 and columns[1] == 1 else 0
    terms = []
    for index, row in enumerate(rows):
        rest = _minor(b, matrix, _without(columns, at), _without(rows, index))
        term = mul(b, matrix[columns[at] * side + row], rest)
        terms.append(b.emit("fneg", term) if index % 2 else term)
    return reduce(lambda x, y: add(b, x, y), terms)


def _without(items: Sequence[int], index: int) -> list[int]:
    return [*items[:index], *items[index + 1 :]]


def determinant(b: Builder, matrix: Values) -> Node:
    every = range(math.isqrt(len(matrix)))
    return _minor(b, matrix, every, every)


def inverse(b: Builder, matrix: Values) -> list[Node]:
    every = range(math.isqrt(len(matrix)))
    scale = b.emit("frcp", determinant(b, matrix))
    scales = scale, b.emit("fneg", scale)
    return [
        mul(b, _minor(b, matrix, _without(every, row), _without(every, column)), scales[(row + column) % 2])
        for column in every
        for row in every
    ]
