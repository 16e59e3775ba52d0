"""A stage's inputs and outputs: which location or built-in each scalar of a variable is."""

from typing import NamedTuple

from fossil_compiler.front.values import lanes
from fossil_compiler.front.values.context import Context, Value, from_word, to_word
from fossil_compiler.front.values.formulas import sub
from fossil_compiler.front.values.wide import joined, words_of
from fossil_compiler.ir.builder import Builder
from fossil_compiler.ir.nodes import Node
from fossil_compiler.ir.opcodes import DRIVER_TABLE, UNDEF, Access, Descriptor, Input
from fossil_spirv import enums
from fossil_spirv.errors import Malformed, Unsupported
from fossil_spirv.reader import Decorations, name_of
from fossil_spirv.types import Type, holds_numbers

_MAX_LOCATIONS = 32
_MAX_SCALARS = 4 * _MAX_LOCATIONS
_SAMPLE_POSITIONS = Descriptor(DRIVER_TABLE, 32)
_BOOLEANS = ("FrontFacing", "HelperInvocation", "FullyCoveredEXT", "CullPrimitiveEXT")

# Each built-in with the most components that it can have.
_INPUTS = {
    "vs": dict.fromkeys(
        ("VertexIndex", "InstanceIndex", "BaseVertex", "BaseInstance", "DrawIndex", "ViewIndex"), 1
    ),
    "fs": {"FragCoord": 4, "PointCoord": 2, "SamplePosition": 2, "ClipDistance": 8, "CullDistance": 8}
    | dict.fromkeys(("FrontFacing", "HelperInvocation", "SampleId", "SampleMask", "PrimitiveId"), 1)
    | dict.fromkeys(("Layer", "ViewportIndex", "ViewIndex", "ShadingRateKHR", "FragInvocationCountEXT"), 1)
    | {"BaryCoordKHR": 3, "BaryCoordNoPerspKHR": 3, "FragSizeEXT": 2},
    "cs": dict.fromkeys(("NumWorkgroups", "WorkgroupId", "LocalInvocationId", "GlobalInvocationId"), 3)
    | {"LocalInvocationIndex": 1, "WorkgroupSize": 3},
}
_INPUTS["cs"] |= lanes.COMPUTE_BUILTINS
_INPUTS = {stage: own | lanes.BUILTINS for stage, own in _INPUTS.items()}
_OUTPUTS = {
    "vs": {
        "Position": 4,
        "PointSize": 1,
        "ClipDistance": 8,
        "CullDistance": 8,
        "Layer": 1,
        "PrimitiveShadingRateKHR": 1,
        "ViewportIndex": 1,
    },
    "fs": {"FragDepth": 1, "SampleMask": 1, "FragStencilRefEXT": 1},
    "cs": {},
}


class Port(NamedTuple):
    where: int | str  # a location, or a built-in's name
    component: int
    scalar: Type
    decorations: Decorations  # its own and those of all that it is a part of
    vertex: int = 0  # of a per-vertex input


def ports(type: Type, decorations: Decorations) -> list[Port]:
    if type.size > _MAX_SCALARS:
        raise Unsupported(f"an input or output of more than {_MAX_SCALARS} components")
    if not holds_numbers(type):
        raise Malformed("an input or output can hold only numbers")
    if "PerVertexKHR" in decorations and type.kind == "Array":  # its elements share their locations
        if type.count > 3:
            raise Malformed("a per-vertex input has more than three elements")
        element = ports(
            type.element, {name: each for name, each in decorations.items() if name != "PerVertexKHR"}
        )
        return [
            port._replace(vertex=vertex, decorations=port.decorations | {"PerVertexKHR": ()})
            for vertex in range(type.count)
            for port in element
        ]
    found: list[Port] = []
    _lay_out(
        type, decorations, decorations.get("Location", (0,))[0] + decorations.get("Index", (0,))[0], found
    )
    return found


def _lay_out(type: Type, decorations: Decorations, location: int, found: list[Port]) -> int:
    """Returns the next free location."""
    if "BuiltIn" in decorations:
        name = name_of(enums.BUILTINS, decorations["BuiltIn"][0])
        if any((scalar.width == 1) != (name in _BOOLEANS) or scalar.width == 64 for scalar in type.scalars()):
            raise Malformed(f"the built-in {name} has the wrong type")
        found += [Port(name, index, scalar, decorations) for index, scalar in enumerate(type.scalars())]
    elif type.kind == "Struct":
        for member, own in zip(type.members, type.member_decorations, strict=True):
            if member.size:
                location = _lay_out(member, decorations | own, own.get("Location", (location,))[0], found)
    elif type.kind in ("Array", "Matrix"):
        for _ in range(type.count if type.size else 0):
            location = _lay_out(type.element, decorations, location, found)
    else:
        first = decorations.get("Component", (0,))[0]
        words = 1 + (type.width == 64)
        end = first + words * type.size
        if (first and end > 4) or type.width < 8:
            raise Malformed(f"location {location} cannot hold this type")
        found += [Port(location + at // 4, at % 4, type, decorations) for at in range(first, end, words)]
        location += -(-end // 4)
    return location


def _check(port: Port, builtins: dict[str, int], limit: int) -> None:
    if isinstance(port.where, int):
        if port.where >= limit:
            raise Unsupported(f"location {port.where} (the limit in this stage is {limit})")
    elif port.component >= builtins.get(port.where, 0):
        raise Unsupported(f"the built-in {port.where}" + f"[{port.component}]" * bool(port.component))


def _note_precision(t: Context, port: Port, stage: str) -> None:
    """`stage` is the one in which such a port is a varying."""
    relaxed = port.scalar.width == 32 and "RelaxedPrecision" in port.decorations and t.b.options.mediump
    narrow = (
        port.scalar.is_float and (port.scalar.width == 16 or relaxed) and "Invariant" not in port.decorations
    )
    if narrow and t.function.stage == stage and isinstance(port.where, int):
        t.function.narrow_varyings.add((port.where, port.component))


def _own_sampling(port: Port) -> str:
    return (
        "sample"
        if "Sample" in port.decorations
        else "centroid"
        if "Centroid" in port.decorations
        else "center"
    )


def _barycentric(b: Builder, port: Port, sampling: str, offset: Value) -> Node:
    how = "persp" if port.where == "BaryCoordKHR" else "linear", sampling or _own_sampling(port)
    i, j = (b.emit("barycentric", *offset, attr=Input(0, axis, *how)) for axis in range(2))
    return (sub(b, sub(b, 1.0, i), j), i, j)[port.component]


def read_input(t: Context, port: Port, sampling: str = "", offset: Value = ()) -> Node:
    b, stage, decorations = t.b, t.function.stage, port.decorations
    if port.where == "DeviceIndex":
        return b.const(0, port.scalar.bits)
    _check(port, _INPUTS[stage], 0 if stage == "cs" else _MAX_LOCATIONS)
    if port.where == "HelperInvocation":
        return b.emit("is_helper")
    if port.where == "WorkgroupSize":
        return from_word(b, b.const(t.function.launch.workgroup_size[port.component]), port.scalar)
    if port.where == "FrontFacing":
        return b.emit("builtin", bits=1, attr=(port.where, 0))
    if isinstance(port.where, str):
        if port.where in ("FragSizeEXT", "FragInvocationCountEXT"):  # no target has density maps
            return from_word(b, b.const(1), port.scalar)
        if port.where.startswith("BaryCoord"):
            return from_word(b, _barycentric(b, port, sampling, offset), port.scalar)
        if "Subgroup" in port.where:
            return from_word(b, lanes.builtin(b, port.where, port.component), port.scalar)
        if port.where == "LocalInvocationId" and t.function.launch.workgroup_size[port.component] == 1:
            return b.const(0, port.scalar.bits)
        return from_word(b, b.emit("builtin", attr=(port.where, port.component)), port.scalar)
    if "ExplicitInterpAMD" in decorations:
        raise Unsupported("explicit interpolation (SPV_AMD_shader_explicit_vertex_parameter)")
    if stage == "vs":
        attr, offset = Input(port.where, port.component), ()
    elif "PerVertexKHR" in decorations:
        attr, offset = Input(port.where, port.component, "vertex", vertex=port.vertex), ()
    elif "Flat" in decorations or not port.scalar.is_float or port.scalar.width == 64:
        attr, offset = Input(port.where, port.component, "flat"), ()
    else:
        interpolation = "linear" if "NoPerspective" in decorations else "persp"
        attr = Input(port.where, port.component, interpolation, sampling or _own_sampling(port))
    _note_precision(t, port, "fs")
    if port.scalar.width == 64:
        return joined(
            b, [b.emit("input", attr=attr._replace(component=port.component + at)) for at in (0, 1)]
        )
    return from_word(b, b.emit("input", *offset, attr=attr), port.scalar)


def sample_offset(t: Context, sample: Node) -> list[Node]:
    """From the pixel's centre to a sample."""
    b = t.b
    table = b.emit("descriptor", b.const(0), attr=_SAMPLE_POSITIONS)
    address = b.emit("shl", sample, b.const(3))
    position = [
        b.emit("load_buffer", table, address, attr=Access(offset, readonly=True)) for offset in (0, 4)
    ]
    return [b.emit("fadd", coordinate, b.float(-0.5)) for coordinate in position]


def write_outputs(t: Context, outputs: list[tuple[Port, Node]]) -> list[Node]:
    """Emit the outputs that were written. Returns those that are invariant."""
    stage = t.function.stage
    words = {}
    for port, value in outputs:
        if value.op is not UNDEF:
            _check(port, _OUTPUTS[stage], {"vs": _MAX_LOCATIONS, "fs": 8, "cs": 0}[stage])
            _note_precision(t, port, "vs")
            for at, word in enumerate(
                words_of(t.b, value if value.bits == 64 else to_word(t.b, value, port.scalar))
            ):
                words[port.where, port.component + at] = word, "Invariant" in port.decorations
    nodes = [(t.b.emit("output", word, attr=place), invariant) for place, (word, invariant) in words.items()]
    return [node for node, invariant in nodes if invariant]
