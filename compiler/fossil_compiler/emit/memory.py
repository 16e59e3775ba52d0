"""The operands and fields of memory instructions, exports and waits, as the hardware groups them."""

from typing import NamedTuple

from fossil_compiler.emit.forms import unencodable
from fossil_compiler.isa.targets import Family, Target
from fossil_compiler.mir.model import ABSENT, CONSTANT, Instr, Value

DIMENSIONS = ("1d", "2d", "3d", "cube", "1d_array", "2d_array", "2d_msaa", "2d_msaa_array")
NUMBER_FORMATS = {"unorm": 0, "snorm": 1, "uscaled": 2, "sscaled": 3, "uint": 4, "sint": 5, "float": 7}
DATA_FORMATS = (
    "8", "16", "8_8", "32", "16_16", "10_11_11", "11_11_10", "10_10_10_2", "2_10_10_10", "8_8_8_8", "32_32",
    "16_16_16_16", "32_32_32", "32_32_32_32",
)  # fmt: skip

WAIT_COUNTERS = ("vmcnt", "expcnt", "lgkmcnt")


class Span(NamedTuple):
    """Consecutive registers."""

    first: int
    size: int  # bytes; 0 if there are none


def is_consecutive(values: list[Value]) -> bool:
    expected = values[0].reg
    for value in values:
        if value.reg != expected:
            return False
        expected += (value.size + 3) >> 2
    return True


def span(instr: Instr, values: list[Value]) -> Span:
    if not values or values[0].kind == ABSENT:
        return Span(0, 0)
    if not is_consecutive(values):
        raise unencodable(instr, "a group of its operands is not in consecutive registers")
    return Span(values[0].reg, 4 * (values[-1].reg - values[0].reg) + max(values[-1].size, 4))


def vector_data(instr: Instr, first_stored: int) -> Span:
    """The data registers of a buffer or image instruction."""
    if not instr.op.stores:
        return span(instr, instr.defs)
    data = span(instr, instr.srcs[first_stored:])
    if instr.returns_in_data and instr.defs[0].reg != data.first:
        raise unencodable(instr, "an atomic returns its value in its first data register")
    return data


def is_glc(instr: Instr) -> bool:
    """On an atomic the bit asks for the old value."""
    return bool(instr.defs if instr.op.loads and instr.op.stores else instr.fields.glc)


def is_dlc(instr: Instr, target: Target) -> bool:
    """The bit came with gfx1010, and means nothing to an atomic."""
    return instr.fields.dlc and target.family is not Family.GCN and not (instr.op.loads and instr.op.stores)


def buffer_address(instr: Instr) -> tuple[Span, int]:
    """The index and offset registers, and the position of the first data source."""
    count = 2 if instr.fields.idxen and instr.fields.offen and instr.srcs[2].size == 4 else 1
    return span(instr, instr.srcs[2 : 2 + count]), 2 + count


def buffer_format(format: tuple[int, int, str]) -> tuple[str, str]:
    bits, channels, number = format
    return {10: "2_10_10_10", 11: "10_11_11"}.get(bits) or "_".join([str(bits)] * channels), number


def image_addresses(instr: Instr) -> list[Value]:
    return instr.srcs[2 : 2 + instr.fields.addresses]


def is_layered(dim: str) -> bool:
    return dim == "cube" or dim.endswith("array")


def scalar_offsets(instr: Instr, target: Target) -> tuple[Value | None, int]:
    """The register and the immediate that a scalar load adds to its base."""
    offset = instr.fields.offset
    register = instr.srcs[1] if len(instr.srcs) > 1 and instr.srcs[1].kind != ABSENT else None
    if register is not None and register.kind == CONSTANT:
        offset += register.bits
        register = None
    if not 0 <= offset < 1 << 20 or (offset and register and not target.scalar_offset_sum):
        raise unencodable(instr, "the offset does not fit")
    return register, offset


def lds_data(instr: Instr) -> list[Span]:
    data = instr.srcs[1:]
    if len(instr.op.sources) == 2:
        return [span(instr, data[: len(data) // 2]), span(instr, data[len(data) // 2 :])]
    return [span(instr, data)] if data else []


def wait_counts(wait: Instr) -> dict[str, int]:
    """The counters that an s_waitcnt names."""
    return {name: count for name in WAIT_COUNTERS if (count := getattr(wait.fields, name)) is not None}
