"""Lowers a shader's inputs to arguments, vertex fetches and interpolation."""

from fossil_compiler.abi.tables import RASTERISER_VARYINGS, USER_SGPRS, VERTEX_BUFFERS
from fossil_compiler.abi.varyings import rasteriser_place
from fossil_compiler.abi.vertex_formats import FOUR_FLOATS, VERTEX_FORMATS, VertexFormat
from fossil_compiler.ir.builder import Builder
from fossil_compiler.ir.nodes import Function, Node, walk
from fossil_compiler.ir.opcodes import Descriptor, Input
from fossil_compiler.isa.targets import Target
from fossil_spirv.errors import Unsupported
from fossil_spirv.pipeline import Pipeline, VertexAttribute

_SCALAR_BUILTINS = {
    "BaseVertex": "base_vertex",
    "BaseInstance": "base_instance",
    "DrawIndex": "draw_index",
    "ViewIndex": "view_index",
    "NumWorkgroups": "workgroup_count",
    "WorkgroupId": "workgroup_id",
}
# User SGPRs that a stage may need besides its sets: the driver's table, the push constants, its built-ins.
_OTHER_USER_SGPRS = {"vs": 7, "fs": 3, "cs": 5}


def _sgpr(b: Builder, kind: str, number: int = 0) -> Node:
    return b.emit("argument", bits=32, attr=(False, kind, number))


def _vgpr(b: Builder, kind: str, number: int = 0) -> Node:
    return b.emit("argument", bits=32, attr=(True, kind, number))


def _weight(b: Builder, wanted: Input, axis: int, pixel_offset: tuple[Node, ...]) -> Node:
    kind = f"{wanted.interpolation}_{'center' if pixel_offset else wanted.sampling}"
    weight = centre = _vgpr(b, kind, axis)
    for slope, distance in zip(("ddx", "ddy"), pixel_offset, strict=False):
        weight = b.emit("fadd", weight, b.emit("fmul", b.emit(slope, centre), distance))
    return weight


def _constant_offset(load: Node, address: Node) -> int | None:
    return load.attr.offset + address.attr if address.op.name == "const" else None


def _takes_two_locations(attribute: VertexAttribute | None) -> bool:
    layout = VERTEX_FORMATS.get(attribute.format) if attribute else None
    return layout is not None and layout.channels > 4


class InputLowering:
    def __init__(self, function: Function, pipeline: Pipeline, target: Target) -> None:
        self.launch = function.launch
        self.target = target
        self.varyings = {(each.location, each.component): each for each in self.launch.varyings}
        self.known_state = pipeline.attributes is not None
        self.attributes = {each.location: each for each in pipeline.attributes or ()}
        sets, dwords = set(), set()
        for node in walk(function.body):
            if node.op.name == "descriptor" and node.attr.set >= 0:
                sets.add(node.attr.set)
            elif node.op.name == "push_constant" and (at := _constant_offset(node, node.args[0])) is not None:
                dwords.add(at >> 2)
        room = USER_SGPRS - len(sets) - _OTHER_USER_SGPRS[function.stage]
        self.inline_dwords = set(sorted(dwords)[: max(room, 0)])

    def push_constant(self, b: Builder, node: Node, args: tuple[Node, ...]) -> Node:
        offset = _constant_offset(node, args[0])
        if offset is None or offset >> 2 not in self.inline_dwords:
            return b.emit("push_constant", *args, bits=node.bits, attr=node.attr)
        word = _sgpr(b, "push_constant", offset >> 2)
        if node.attr.size == 4:
            return word
        if node.bits == 16:
            return b.emit("high16" if offset & 2 else "low16", word, bits=16)
        return b.emit("ubfe", word, b.const(8 * (offset & 3)), b.const(8 * node.attr.size))

    def builtin(self, b: Builder, node: Node, args: tuple[Node, ...]) -> Node:
        name, index = node.attr
        if name in _SCALAR_BUILTINS:
            return _sgpr(b, _SCALAR_BUILTINS[name], index)
        if name == "DeviceIndex":
            return b.const(0)
        if self.launch.stage == "fs":
            return self._fragment_builtin(b, name, index)
        size = self.launch.workgroup_size
        match name:
            case "VertexIndex":
                return self._element_index(b, per_instance=False)
            case "InstanceIndex":
                return self._element_index(b, per_instance=True)
            case "LocalInvocationId":
                return self._local_id(b, index)
            case "GlobalInvocationId":
                first = b.emit("imul", _sgpr(b, "workgroup_id", index), b.const(size[index]))
                return b.emit("iadd", first, self._local_id(b, index))
            case "LocalInvocationIndex":
                total = self._local_id(b, 2)
                for axis in (1, 0):
                    total = b.emit(
                        "iadd", b.emit("imul", total, b.const(size[axis])), self._local_id(b, axis)
                    )
                return total
        raise Unsupported(f"the built-in {name}")

    def _local_id(self, b: Builder, axis: int) -> Node:
        return _vgpr(b, "local_id", axis) if self.launch.workgroup_size[axis] > 1 else b.const(0)

    @staticmethod
    def _element_index(b: Builder, per_instance: bool) -> Node:
        kind = "instance" if per_instance else "vertex"
        return b.emit("iadd", _vgpr(b, f"{kind}_id"), _sgpr(b, f"base_{kind}"))

    def _fragment_builtin(self, b: Builder, name: str, index: int) -> Node:
        if name in RASTERISER_VARYINGS:
            how = "flat" if name in ("PrimitiveId", "ViewportIndex") else "persp"
            return self._varying(b, Input(*rasteriser_place(name, index), how), ())
        match name:
            case "FragCoord":
                position = _vgpr(b, "position", index)
                return b.emit("frcp", position) if index == 3 else position
            case "SamplePosition":
                return b.emit("ffract", _vgpr(b, "position", index))
            case "FrontFacing":
                return b.emit("ine", _vgpr(b, "front_face"), b.const(0), bits=1)
            case "SampleId":
                return b.emit("ubfe", _vgpr(b, "ancillary"), b.const(8), b.const(4))
            case "Layer":
                return b.emit("ubfe", _vgpr(b, "ancillary"), b.const(16), b.const(self.target.layer_bits))
            case "ShadingRateKHR":
                return self._shading_rate(b)
            case "SampleMask":
                return b.const(0) if index else self._sample_mask(b)
        raise Unsupported(f"the built-in {name}")

    def _sample_mask(self, b: Builder) -> Node:
        """The hardware gives the whole pixel's coverage, even to an invocation that shades one sample."""
        coverage = _vgpr(b, "coverage")
        if not self.launch.sample_shading:
            return coverage
        return b.emit("and", coverage, b.emit("shl", b.const(1), self._fragment_builtin(b, "SampleId", 0)))

    def input(self, b: Builder, node: Node, args: tuple[Node, ...]) -> Node:
        if self.launch.stage == "fs":
            return self._varying(b, node.attr, args)
        return self._attribute(b, node.attr.location, node.attr.component)

    @staticmethod
    def barycentric(b: Builder, node: Node, args: tuple[Node, ...]) -> Node:
        return _weight(b, node.attr, node.attr.component, args)

    def _shading_rate(self, b: Builder) -> Node:
        """Vulkan's flags for two pixels across (4) and two down (1). The hardware has no coarser rate."""
        if self.target.shading_rate_bits is None:
            raise Unsupported(f"shading rates, which {self.target.name} lacks")
        across, down = (b.emit("ubfe", _vgpr(b, "ancillary"), b.const(at), b.const(2)) for at in (2, 4))
        return b.emit("or", b.emit("shl", across, b.const(2)), down)

    def _varying(self, b: Builder, wanted: Input, pixel_offset: tuple[Node, ...]) -> Node:
        varying = self.varyings[wanted.location, wanted.component]
        if varying.constant is not None:
            return b.const(varying.constant)
        if wanted.interpolation == "flat":
            return b.emit("interpolate", bits=32, attr=varying.slot)
        if wanted.interpolation == "vertex":
            return b.emit("parameter", attr=(varying.slot, wanted.vertex))
        weights = [_weight(b, wanted, axis, pixel_offset) for axis in range(2)]
        if pixel_offset and self.target.quad_parameters:  # the weights may come from divergent code
            value = b.emit("parameter", attr=(varying.slot, 0))
            for vertex, weight in enumerate(weights, 1):
                value = b.emit("ffma", b.emit("parameter", attr=(varying.slot, vertex)), weight, value)
            return value
        half = self.launch.varying_halves.get((wanted.location, wanted.component))
        if half is not None:
            return b.emit("f2f32", b.emit("interpolate", *weights, bits=16, attr=(varying.slot, half)))
        return b.emit("interpolate", *weights, bits=32, attr=varying.slot)

    def _attribute(self, b: Builder, location: int, component: int) -> Node:
        if not self.known_state:
            attribute = VertexAttribute(location, location, 0, FOUR_FLOATS)
        elif location in self.attributes:
            attribute = self.attributes[location]
        elif _takes_two_locations(self.attributes.get(location - 1)):
            attribute, component = self.attributes[location - 1], component + 4
        else:
            return b.float(1.0 if component == 3 else 0.0)
        layout = VERTEX_FORMATS.get(attribute.format)
        if layout is None:
            raise Unsupported(f"vertex format {attribute.format}")
        if attribute not in self.launch.attributes:
            self.launch.attributes.append(attribute)
        if component >= layout.channels:
            one = b.const(1) if layout.number_format.endswith("int") else b.float(1.0)
            return one if component == 3 else b.const(0)
        channel = 2 - component if layout.blue_first and component < 3 else component
        return self._fetch(b, attribute, layout, channel)

    def _fetch(self, b: Builder, attribute: VertexAttribute, layout: VertexFormat, channel: int) -> Node:
        table = Descriptor(VERTEX_BUFFERS, 16 * attribute.binding)
        descriptor = b.emit("descriptor", b.const(0), bits=128, attr=table)
        where = descriptor, self._element_index(b, attribute.per_instance)
        bits, channels, number_format, _ = layout
        offset = attribute.offset
        if bits == 32:
            return b.emit("fetch_vertex", *where, bits=32, attr=(offset + 4 * channel, 32, 1, "uint"))
        if bits in (8, 16) and channels == 3:  # the hardware has no such format
            offset, channels, channel = offset + channel * bits // 8, 1, 0
        signed_alpha = (
            bits == 10 and channel == 3 and number_format[0] == "s" and not self.target.signed_alpha
        )
        fetched = (offset, bits, channels, "uint" if signed_alpha else number_format)
        value = b.emit("extract", b.emit("fetch_vertex", *where, bits=0, attr=fetched), bits=32, attr=channel)
        if signed_alpha:  # gfx803 takes the two-bit channel as unsigned
            value = b.emit("ibfe", value, b.const(0), b.const(2))
            if number_format != "sint":
                value = b.emit("i2f", value)
            if number_format == "snorm":
                value = b.emit("fmax", value, b.float(-1.0))
        return value
