"""Integer division, which the hardware lacks."""

from fossil_compiler.ir.builder import Builder
from fossil_compiler.ir.fold import signed
from fossil_compiler.ir.nodes import Function, Node, opcodes_in
from fossil_compiler.ir.opcodes import CONST
from fossil_compiler.opt.rebuilder import rebuild
from fossil_compiler.options import Options

_OPS = ("udiv", "umod", "idiv", "irem")


def lower_division(function: Function, options: Options) -> None:
    if not opcodes_in(function.body).isdisjoint(_OPS):
        rebuild(function, options, dict.fromkeys(_OPS, _lower))


def _lower(b: Builder, node: Node, args: tuple[Node, ...]) -> Node:
    x, y = args
    name, wants_rest = node.op.name, node.op.name in ("umod", "irem")
    unsigned = name[0] == "u" or (b.facts.is_natural(x) and b.facts.is_natural(y))
    if y.op is not CONST:
        return (_unsigned(b, x, y) if unsigned else _signed(b, x, y))[wants_rest]
    if not y.attr:
        return b.const(0)
    quotient = _by_constant(b, x, y.attr) if unsigned else _by_signed_constant(b, x, signed(y.attr))
    return b.emit("isub", x, b.emit("imul", quotient, y)) if wants_rest else quotient


def _multiplier(divisor: int, bound: int) -> tuple[int, int]:
    """The least shift s, and m, for which x * m >> 32 + s is x // divisor for every x up to the bound."""
    shift = 0
    while True:
        scale = 1 << 32 + shift
        multiplier = -(-scale // divisor)
        if (multiplier * divisor - scale) * bound < scale:
            return multiplier, shift
        shift += 1


def _by_constant(b: Builder, x: Node, divisor: int) -> Node:
    zeros = (divisor & -divisor).bit_length() - 1
    if divisor == 1 << zeros:
        return b.emit("ushr", x, b.const(zeros))
    if divisor >> 31:
        return b.emit("select", b.emit("uge", x, b.const(divisor)), b.const(1), b.const(0))
    multiplier, shift = _multiplier(divisor, b.facts.bound(x))
    if multiplier >> 32 and zeros:
        return _by_constant(b, b.emit("ushr", x, b.const(zeros)), divisor >> zeros)
    high = b.emit("umul_high", x, b.const(multiplier))
    if multiplier >> 32:  # the multiplier's 33rd bit adds x, and halving first keeps that from overflowing
        high, shift = b.emit("iadd", b.emit("ushr", b.emit("isub", x, high), b.const(1)), high), shift - 1
    return b.emit("ushr", high, b.const(shift))


def _by_signed_constant(b: Builder, x: Node, divisor: int) -> Node:
    magnitude = abs(divisor)
    if magnitude == 1:
        quotient = x
    elif magnitude.bit_count() == 1:
        shift = magnitude.bit_length() - 1
        bias = b.emit("ushr", x if shift == 1 else b.emit("ishr", x, b.const(31)), b.const(32 - shift))
        quotient = b.emit("ishr", b.emit("iadd", x, bias), b.const(shift))
    else:
        multiplier, shift = _multiplier(magnitude, 2**31)
        high = b.emit("imul_high", x, b.const(multiplier))
        high = b.emit("iadd", high, x) if multiplier >> 31 else high
        quotient = b.emit("iadd", b.emit("ishr", high, b.const(shift)), b.emit("ushr", x, b.const(31)))
    return b.emit("isub", b.const(0), quotient) if divisor < 0 else quotient


def _unsigned(b: Builder, x: Node, y: Node) -> tuple[Node, Node]:
    """Quotient and rest. A float estimate of 2**32 / y, kept low, gets one Newton step; then the quotient is
    at most two short."""
    b.precise, b.relaxed = True, False
    scale = b.float(2**32 - (1024 if b.function.float32.rounding == "rtz" else 512))
    estimate = b.emit("f2u", b.emit("fmul", b.emit("frcp", b.emit("u2f", y)), scale))
    error = b.emit("imul", estimate, b.emit("isub", b.const(0), y))
    quotient = b.emit("umul_high", x, b.emit("iadd", estimate, b.emit("umul_high", estimate, error)))
    rest = b.emit("isub", x, b.emit("imul", quotient, y))
    for _ in range(2):
        short = b.emit("uge", rest, y)
        quotient = b.emit("select", short, b.emit("iadd", quotient, b.const(1)), quotient)
        rest = b.emit("select", short, b.emit("isub", rest, y), rest)
    return quotient, rest


def _signed(b: Builder, x: Node, y: Node) -> tuple[Node, Node]:
    def magnitude(word: Node) -> Node:
        return word if b.facts.is_natural(word) else b.emit("imax", word, b.emit("isub", b.const(0), word))

    def with_sign_of(word: Node, source: Node) -> Node:
        sign = b.emit("ishr", source, b.const(31))
        return b.emit("isub", b.emit("xor", word, sign), sign)

    quotient, rest = _unsigned(b, magnitude(x), magnitude(y))
    return with_sign_of(quotient, b.emit("xor", x, y)), with_sign_of(rest, x)
