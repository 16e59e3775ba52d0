"""A lane's place in its wave, and reading the values of other lanes. A subgroup is a wave."""

from collections.abc import Callable
from math import prod

from fossil_compiler.front.values.context import Context
from fossil_compiler.front.values.wide import integer, joined, words_of
from fossil_compiler.ir.builder import Builder, Values
from fossil_compiler.ir.nodes import Node
from fossil_compiler.ir.opcodes import CONST

_MASKS = {  # the mask of lane 0, and whether to take its complement
    "SubgroupEqMask": (1, False),
    "SubgroupGeMask": (-1, False),
    "SubgroupGtMask": (-2, False),
    "SubgroupLeMask": (-2, True),
    "SubgroupLtMask": (-1, True),
}
BUILTINS = dict.fromkeys(("SubgroupSize", "SubgroupLocalInvocationId"), 1) | dict.fromkeys(_MASKS, 4)
COMPUTE_BUILTINS = {"NumSubgroups": 1, "SubgroupId": 1}


def wave_size(b: Builder) -> int:
    return b.function.launch.wave_size


def lanes_in_use(b: Builder) -> int:
    """A power of two. The lanes from there on never run."""
    launch = b.function.launch
    invocations = prod(launch.workgroup_size) if launch.stage == "cs" else launch.wave_size
    return min(1 << (invocations - 1).bit_length(), launch.wave_size)


def lane(b: Builder) -> Node:
    return b.emit("lanes_below", b.const(-1), b.const(-1 if lanes_in_use(b) > 32 else 0))


def ballot(b: Builder, condition: Node) -> list[Node]:
    """Four words."""
    used = -(-lanes_in_use(b) // 32)
    return [b.emit("ballot", condition, attr=word) if word < used else b.const(0) for word in range(4)]


def builtin(b: Builder, name: str, component: int) -> Node:
    size = wave_size(b)
    if name == "SubgroupSize":
        return b.const(size)
    if name == "SubgroupLocalInvocationId":
        return lane(b)
    if name == "NumSubgroups":
        return b.const(-(-prod(b.function.launch.workgroup_size) // size))
    if name == "SubgroupId":
        index = b.emit("builtin", attr=("LocalInvocationIndex", 0))
        return b.emit("read_first", b.emit("udiv", index, b.const(size)), b.const(1, 1))
    first, inverted = _MASKS[name]
    mask = integer(b, "shl", b.const(first, size), lane(b))
    return [*words_of(b, integer(b, "not", mask) if inverted else mask), *[b.const(0)] * 3][component]


def moved(b: Builder, x: Node, move: Callable[[Node], Node]) -> Node:
    """Apply a function of words to the bits of any scalar."""
    if x.bits == 1:
        return b.emit("ine", move(b.emit("select", x, b.const(1), b.const(0))), b.const(0))
    if x.bits == 16:
        return b.emit("low16", move(b.emit("pack16", x, b.undef(16))))
    return joined(b, [move(word) for word in words_of(b, x)])


def from_lane(b: Builder, xs: Values, source: Node) -> list[Node]:
    """`source` is the same in all lanes."""
    return [moved(b, x, lambda word: b.emit("read_lane", word, source)) for x in xs]


def shuffled(t: Context, xs: Values, source: Node, stays_near: bool = False) -> Values:
    """The values in any lane. `stays_near` says that it is in the reader's own half of a wave64."""
    b = t.b
    if source.op is CONST:
        return from_lane(b, xs, source)
    address = b.emit("shl", source, b.const(2))
    if stays_near or lanes_in_use(b) <= 32 or b.function.target.permutes_across_halves:
        return [moved(b, x, lambda word: b.emit("permute", word, address)) for x in xs]
    if not t.has("v_permlane64_b32"):
        return _one_source_at_a_time(b, xs, source)
    near = b.emit("ult", b.emit("xor", source, lane(b)), b.const(32))

    def either(word: Node) -> Node:
        return b.emit("select", near, b.emit("permute", word, address), b.emit("permute_far", word, address))

    return [moved(b, x, either) for x in xs]


def _one_source_at_a_time(b: Builder, xs: Values, source: Node) -> Values:
    """All lanes stay to the end, since any of them may yet be read."""

    def serve(params: list[Node]) -> Values:
        first = b.emit("read_first", source, b.emit("not", params[0]))
        served = b.emit("ieq", source, first)
        done = b.emit("or", params[0], served)
        found = from_lane(b, xs, b.emit("and", first, b.const(63)))
        results = [b.emit("select", served, *pair) for pair in zip(found, params[1:], strict=True)]
        b.branch(b.emit("vote_all", done), lambda: b.leave(results), tuple)
        return [done, *results]

    return b.loop([b.const(0, 1), *[b.const(0, x.bits) for x in xs]], serve) or ()
