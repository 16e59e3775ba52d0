"""A value that is declared RelaxedPrecision has 16 bits, and is widened for a reader at full precision.

If it was 32 bits wide to begin with, as a uniform or a variable that holds a precise result is, that is a
round trip. The rule of the switch `f2fmp` removes it again.
"""

from collections.abc import Container

from fossil_compiler.front.values.context import Context, Value
from fossil_compiler.ir.builder import Builder
from fossil_compiler.ir.nodes import Node
from fossil_spirv.operands import ids_among
from fossil_spirv.reader import Instruction

_NEVER_WIDE = ("const", "undef", "input", "extract", "f2f32", "fneg", "fabs", "select", "phi")
"""These can be had in 16 bits directly, or may only pass such a value on."""


def _needs_32_bits(t: Context, reader: Instruction, relaxed: Container[int]) -> bool:
    if reader.op == "Store":
        return t.usage.root_of(reader.operands[0]) not in relaxed
    is_float = bool(reader.result) and t.types[reader.result].is_float
    return is_float and reader.result not in relaxed and reader.op != "FunctionCall"


def widened_ids(t: Context, relaxed: set[int]) -> set[int]:
    """The relaxed f32 values that something reads at full precision."""
    if not relaxed or not t.b.options.mediump or t.b.exact:
        return set()
    blocks = (block for key in t.usage.sizes for block in t.module.functions[key].blocks.values())
    readers = (each for block in blocks for each in block.body if not relaxed.isdisjoint(each.operands))
    read = {
        key
        for each in readers
        if _needs_32_bits(t, each, relaxed)
        for key in ids_among(each.op, each.operands)
    }
    return {
        key for key in read & relaxed if key in t.types and t.types[key].is_float and t.types[key].width == 32
    }


def round_trip(b: Builder, value: Value) -> list[Node]:
    """What relaxed arithmetic made is left to `mediump`, which narrows its operands instead."""
    return [
        x if x.relaxed or x.op.name in _NEVER_WIDE else b.emit("f2f32", b.emit("f2fmp", x)) for x in value
    ]
