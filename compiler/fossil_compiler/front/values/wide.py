"""Integer operations of either width. Most 64-bit ones are built from the two words of their arguments."""

from collections.abc import Callable

from fossil_compiler.ir.builder import Builder, Values
from fossil_compiler.ir.nodes import Node
from fossil_compiler.ir.opcodes import CONST
from fossil_spirv.errors import Unsupported

Operation = Callable[..., Node]


def integer(b: Builder, name: str, *args: Node) -> Node:
    """As `b.emit`, but a 32-bit opcode also takes 64-bit arguments."""
    if args[0].bits != 64:
        return b.emit(name, *[low(b, arg) for arg in args])  # a shift's count may be wider than its value
    if name not in _OPERATIONS:
        raise Unsupported(f"{name} of 64-bit integers")
    return _OPERATIONS[name](b, *args)


def low(b: Builder, x: Node) -> Node:
    return b.emit("low32", x) if x.bits == 64 else x


def high(b: Builder, x: Node) -> Node:
    return b.emit("high32", x)


def words_of(b: Builder, x: Node) -> list[Node]:
    """One word or two, the low first."""
    return [low(b, x), high(b, x)] if x.bits == 64 else [x]


def joined(b: Builder, words: Values) -> Node:
    return b.emit("pack64", *words) if len(words) == 2 else words[0]


def resized(b: Builder, x: Node, bits: int, signed: bool) -> Node:
    if bits <= x.bits:
        return x if bits == 64 else low(b, x)
    return b.emit("pack64", x, b.emit("ishr", x, b.const(31)) if signed else b.const(0))


def negated(b: Builder, x: Node) -> Node:
    return integer(b, "isub", b.const(0, x.bits), x)


def magnitude(b: Builder, x: Node) -> Node:
    return integer(b, "imax", x, negated(b, x))


def _each_word(name: str) -> Operation:
    return lambda b, *args: joined(
        b, [b.emit(name, *row) for row in zip(*(words_of(b, x) for x in args), strict=True)]
    )


def _multiply(b: Builder, x: Node, y: Node) -> Node:
    (x0, x1), (y0, y1) = words_of(b, x), words_of(b, y)
    crossed = b.emit("iadd", b.emit("imul", x0, y1), b.emit("imul", x1, y0))
    return b.emit("pack64", b.emit("imul", x0, y0), b.emit("iadd", b.emit("umul_high", x0, y0), crossed))


def _multiply_high(b: Builder, x: Node, y: Node) -> Node:
    def product(one: Node, other: Node) -> Node:
        return b.emit("pack64", b.emit("imul", one, other), b.emit("umul_high", one, other))

    def plus(total: Node, word: Node) -> Node:
        return b.emit("iadd64", total, resized(b, word, 64, False))

    (x0, x1), (y0, y1) = words_of(b, x), words_of(b, y)
    first = plus(product(x1, y0), b.emit("umul_high", x0, y0))
    second = plus(product(x0, y1), low(b, first))
    return plus(plus(product(x1, y1), high(b, first)), high(b, second))


def _signed_multiply_high(b: Builder, x: Node, y: Node) -> Node:
    result = _multiply_high(b, x, y)
    for one, other in ((x, y), (y, x)):
        result = b.emit("isub64", result, b.emit("select", _is_negative(b, one), other, b.const(0, 64)))
    return result


def _is_negative(b: Builder, x: Node) -> Node:
    return b.emit("ilt", high(b, x), b.const(0))


def _equal(b: Builder, x: Node, y: Node) -> Node:
    return b.emit("and", b.emit("ieq", low(b, x), low(b, y)), b.emit("ieq", high(b, x), high(b, y)))


def _less(name: str) -> Operation:
    def less(b: Builder, x: Node, y: Node) -> Node:
        (x0, x1), (y0, y1) = words_of(b, x), words_of(b, y)
        tied = b.emit("and", b.emit("ieq", x1, y1), b.emit("ult", x0, y0))
        return b.emit("or", b.emit(name, x1, y1), tied)

    return less


def _opposite(name: str) -> Operation:
    return lambda b, x, y: b.emit("not", integer(b, name, x, y))


def _choice(less: str, smaller: bool) -> Operation:
    return lambda b, x, y: b.emit("select", integer(b, less, x, y), *((x, y) if smaller else (y, x)))


def _shift(name: str) -> Operation:
    def shift(b: Builder, x: Node, count: Node) -> Node:
        count = low(b, count)
        if count.op is not CONST or not count.attr & 32:
            return b.emit(f"{name}64", x, count)
        rest = b.const(count.attr & 31)
        if name == "shl":
            return b.emit("pack64", b.const(0), b.emit("shl", low(b, x), rest))
        return resized(b, b.emit(name, high(b, x), rest), 64, name == "ishr")

    return shift


def _first_bit(name: str, from_top: bool) -> Operation:
    """Gives a word, which is -1 if there is no such bit."""

    def find(b: Builder, x: Node) -> Node:
        near, far = (b.emit(name, word) for word in words_of(b, x)[:: -1 if from_top else 1])
        return b.emit("umin", near, b.emit("or", far, b.const(32)))

    return find


def _divide(b: Builder, x: Node, y: Node) -> Values:
    """Quotient and rest. Values that fit in a word take its division, and others go a bit at a time."""

    def step(params: list[Node]) -> Values:
        count, quotient, rest = params  # the dividend's bits leave `quotient` as the result's come in
        b.branch(b.emit("ieq", count, b.const(64)), lambda: b.leave([quotient, rest]), tuple)
        overflows, one = _is_negative(b, rest), b.const(1)
        carried = resized(b, b.emit("ushr", high(b, quotient), b.const(31)), 64, False)
        rest = integer(b, "or", b.emit("shl64", rest, one), carried)
        fits = b.emit("or", overflows, integer(b, "uge", rest, y))
        bit = resized(b, b.emit("select", fits, one, b.const(0)), 64, False)
        return [
            b.emit("iadd", count, one),
            integer(b, "or", b.emit("shl64", quotient, one), bit),
            b.emit("select", fits, b.emit("isub64", rest, y), rest),
        ]

    results = b.branch(
        b.emit("ieq", b.emit("or", high(b, x), high(b, y)), b.const(0)),
        lambda: [resized(b, b.emit(name, low(b, x), low(b, y)), 64, False) for name in ("udiv", "umod")],
        lambda: b.loop([b.const(0), x, b.const(0, 64)], step, "keep"),
    )
    assert results is not None
    return results


def _division(signed: bool, wants_rest: bool) -> Operation:
    def divide(b: Builder, x: Node, y: Node) -> Node:
        if x.op is CONST and y.op is CONST and y.attr and not (signed and (x.attr | y.attr) >> 63):
            return b.const(divmod(x.attr, y.attr)[wants_rest], 64)
        if not signed:
            if y.op is CONST and y.attr.bit_count() == 1:
                if wants_rest:
                    return integer(b, "and", x, b.const(y.attr - 1, 64))
                return integer(b, "ushr", x, b.const(y.attr.bit_length() - 1))
            return _divide(b, x, y)[wants_rest]
        result = _divide(b, magnitude(b, x), magnitude(b, y))[wants_rest]
        flips = _is_negative(b, x if wants_rest else integer(b, "xor", x, y))
        return b.emit("select", flips, negated(b, result), result)

    return divide


_OPERATIONS: dict[str, Operation] = {
    "iadd": lambda b, x, y: b.emit("iadd64", x, y),
    "isub": lambda b, x, y: b.emit("isub64", x, y),
    "imul": _multiply,
    "umul_high": _multiply_high,
    "imul_high": _signed_multiply_high,
    "udiv": _division(signed=False, wants_rest=False),
    "umod": _division(signed=False, wants_rest=True),
    "idiv": _division(signed=True, wants_rest=False),
    "irem": _division(signed=True, wants_rest=True),
    **{name: _each_word(name) for name in ("and", "or", "xor", "not")},
    **{name: _shift(name) for name in ("shl", "ushr", "ishr")},
    "ieq": _equal,
    "ilt": _less("ilt"),
    "ult": _less("ult"),
    "ine": _opposite("ieq"),
    "ige": _opposite("ilt"),
    "uge": _opposite("ult"),
    "imin": _choice("ilt", smaller=True),
    "imax": _choice("ilt", smaller=False),
    "umin": _choice("ult", smaller=True),
    "umax": _choice("ult", smaller=False),
    "bit_count": lambda b, x: b.emit("iadd", *(b.emit("bit_count", word) for word in words_of(b, x))),
    "bit_reverse": lambda b, x: joined(b, [b.emit("bit_reverse", word) for word in words_of(b, x)[::-1]]),
    "find_lsb": _first_bit("find_lsb", from_top=False),
    "leading_zeros": _first_bit("leading_zeros", from_top=True),
}
