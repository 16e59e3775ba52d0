"""Images and texel buffers."""

from fossil_compiler.ir.nodes import Node
from fossil_compiler.ir.opcodes import RESIDENCY
from fossil_compiler.isel.lanes import without_helpers
from fossil_compiler.isel.memory import ZERO, emit_atomic, with_read_policy, with_write_policy
from fossil_compiler.isel.selection import Selection, selects
from fossil_compiler.mir.model import NONE, VGPR, Fields, Value
from fossil_spirv.errors import Unsupported


def _operands(s: Selection, node: Node, dmask: int) -> tuple[list[Value], Fields]:
    access = node.attr
    image, *rest = (s.value(arg) for arg in node.args)
    if access.dim == "buffer":
        return [image, ZERO, *rest], Fields(idxen=True)
    fields = Fields(addresses=access.addresses, dim=access.dim, dmask=dmask, unorm=not access.sampler)
    return [image, *rest] if access.sampler else [image, NONE, *rest], fields


@selects("image_read")
def _read(s: Selection, node: Node) -> None:
    access, name = node.attr, node.attr.mnemonic
    dmask = s.channels.get(node, 1) & ~(1 << RESIDENCY) or 1
    if access.dim == "buffer":
        dmask = (1 << dmask.bit_length()) - 1
        name = "buffer_load_format_" + "xyzw"[: dmask.bit_length()]
    channels = [channel for channel in range(4) if dmask >> channel & 1]
    if "gather4" in name:  # the mask picks the channel, and all four texels come back
        dmask, channels = 1 << access.gather_channel, [0, 1, 2, 3]
    if not s.has(name):
        raise Unsupported(f"{name}, which {s.target.name} lacks")
    srcs, fields = _operands(s, node, dmask)
    if s.channels.get(node, 1) >> RESIDENCY:  # texels that are not resident leave their registers alone
        channels.append(RESIDENCY)
        srcs, fields = srcs + [ZERO] * len(channels), fields._replace(tfe=True)
    else:
        fields = fields._replace(floats=access.floats)
    results = s.vectors[node] = {channel: s.program.temp(VGPR) for channel in channels}
    s.emit(name, list(results.values()), srcs, with_read_policy(s, fields, access))


@selects("extract")
def _extract(s: Selection, node: Node) -> Value:
    return s.vectors[node.args[0]][node.attr]


def _data_count(node: Node) -> int:
    return len(node.args) - 1 - int(node.attr.addresses)


@selects("image_write")
def _write(s: Selection, node: Node) -> None:
    access, count = node.attr, _data_count(node)
    srcs, fields = _operands(s, node, (1 << count) - 1)
    fields = with_write_policy(s, fields, access)
    name = "buffer_store_format_" + "xyzw"[:count] if access.dim == "buffer" else access.mnemonic
    with without_helpers(s):
        s.emit(name, [], srcs, fields)


@selects("image_atomic")
def _atomic(s: Selection, node: Node) -> Value | None:
    name = node.attr.mnemonic
    if node.attr.dim == "buffer":
        name = name.replace("image_", "buffer_")
    return emit_atomic(s, node, name, *_operands(s, node, (1 << _data_count(node)) - 1))
