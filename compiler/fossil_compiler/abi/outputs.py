"""Lowers a shader's outputs to exports."""

from fossil_compiler.abi.tables import (
    DEPTH_TARGET,
    DUAL_SOURCE_TARGET,
    NULL_TARGET,
    PARAMETER_TARGET,
    POSITION_TARGET,
)
from fossil_compiler.abi.usage import Outputs
from fossil_compiler.ir.builder import Builder
from fossil_compiler.ir.nodes import Node
from fossil_spirv.errors import Unsupported
from fossil_spirv.pipeline import Pipeline

Vector = list[Node | None]
_VERTEX_BUILTINS = (
    "Position",
    "PointSize",
    "Layer",
    "ViewportIndex",
    "ClipDistance",
    "CullDistance",
    "PrimitiveShadingRateKHR",
)
_DEPTH_BUILTINS = ("FragDepth", "FragStencilRefEXT", "SampleMask")
_COLOR_TARGETS = 8


def _export(b: Builder, target: int, vector: Vector, last: bool) -> None:
    b.emit("export", *(value or b.undef(32) for value in vector), bits=0, attr=(target, last))


def _refuse_others(outputs: Outputs, known: tuple[str, ...]) -> None:
    for where, _ in outputs:
        if isinstance(where, str) and where not in known:
            raise Unsupported(f"the output built-in {where}")


def _shading_rate(b: Builder, outputs: Outputs) -> Node | None:
    """Four pixels along an axis become two."""
    flags, places = outputs.get(("PrimitiveShadingRateKHR", 0)), b.function.target.shading_rate_bits
    if flags is None or places is None:
        return None
    coarse = (b.emit("ine", b.emit("and", flags, b.const(mask)), b.const(0)) for mask in (12, 3))
    return b.emit(
        "or",
        *(
            b.emit("select", each, b.const(1 << at), b.const(0))
            for each, at in zip(coarse, places, strict=True)
        ),
    )


def _point_and_layer(b: Builder, outputs: Outputs) -> Vector:
    size, layer, viewport = (outputs.get((name, 0)) for name in ("PointSize", "Layer", "ViewportIndex"))
    if layer is None and b.function.launch.multiview:
        layer = b.emit("argument", bits=32, attr=(False, "view_index", 0))
    if viewport and b.function.target.viewport_beside_layer:
        shifted = b.emit("shl", viewport, b.const(16))
        layer, viewport = b.emit("or", shifted, layer) if layer else shifted, None
    return [size, _shading_rate(b, outputs), layer, viewport]


def _export_positions(b: Builder, outputs: Outputs) -> None:
    positions: list[Vector] = [[outputs.get(("Position", i)) or b.float(float(i == 3)) for i in range(4)]]
    extras = _point_and_layer(b, outputs)
    if any(extras):
        positions.append(extras)
    distances: Vector = []
    for name in ("ClipDistance", "CullDistance"):
        count = max((index + 1 for where, index in outputs if where == name), default=0)
        distances += [outputs.get((name, index)) for index in range(count)]
    if len(distances) > 8:
        raise Unsupported("more than 8 clip and cull distances")
    positions += [[*distances[i : i + 4], None, None, None][:4] for i in range(0, len(distances), 4)]
    for i, vector in enumerate(positions):
        _export(b, POSITION_TARGET + i, vector, last=i == len(positions) - 1)


def _export_parameters(b: Builder, outputs: Outputs) -> None:
    launch = b.function.launch
    parameters: dict[int, Vector] = {}
    pairs: dict[int, list[Node]] = {}
    unused = b.const(0, 16) if b.function.target.attribute_ring else b.undef(16)  # memory takes whole words
    for location, component, slot, _ in launch.varyings:
        if slot is not None and (value := outputs.get((location, component))):
            if (half := launch.varying_halves.get((location, component))) is not None:
                b.relaxed = True
                pairs.setdefault(slot, [unused] * 2)[half] = b.emit("f2fmp", value)
                b.relaxed = False
            else:
                parameters.setdefault(slot >> 2, [None] * 4)[slot & 3] = value
    for slot, pair in pairs.items():
        parameters.setdefault(slot >> 2, [None] * 4)[slot & 3] = b.emit("pack16", *pair)
    for parameter, vector in sorted(parameters.items()):
        _export(b, PARAMETER_TARGET + parameter, vector, last=False)
    launch.parameters = 1 + max(parameters, default=-1)


def export_vertex(b: Builder, outputs: Outputs) -> None:
    """The last position starts the rasteriser: early if it waits for parameters, late if it does not."""
    _refuse_others(outputs, _VERTEX_BUILTINS)
    steps = (_export_positions, _export_parameters)
    for step in reversed(steps) if b.function.target.attribute_ring else steps:
        step(b, outputs)


def _pack(b: Builder, low: Node | None, high: Node | None) -> Node | None:
    if low is None and high is None:
        return None
    if all(value is None or value.op.name == "f2f32" for value in (low, high)):
        return b.emit("pack16", *(value.args[0] if value else b.undef(16) for value in (low, high)), bits=32)
    if low and high is None:
        return b.emit("pack16", b.emit("f2f16", low, attr="rtz"), b.undef(16))
    return b.emit("pack_half_rtz", low or b.const(0), high or b.const(0), bits=32)


def _color(b: Builder, outputs: Outputs, location: int) -> Vector:
    if location >= _COLOR_TARGETS:
        raise Unsupported(f"a colour output at location {location}")
    color = [outputs.get((location, channel)) for channel in range(4)]
    if location in b.function.launch.packed_targets:
        return [_pack(b, *color[:2]), _pack(b, *color[2:])]
    return color


def export_fragment(b: Builder, outputs: Outputs, pipeline: Pipeline) -> None:
    _refuse_others(outputs, _DEPTH_BUILTINS)
    target, exports = b.function.target, []
    b.function.launch.packed_targets = frozenset(
        each.location for each in pipeline.color_targets or () if each.packed
    )
    depth = [outputs.get((name, 0)) for name in _DEPTH_BUILTINS]
    if any(depth):
        takes_alpha = pipeline.alpha_to_coverage and target.coverage_alpha_beside_depth
        exports.append((DEPTH_TARGET, [*depth, outputs.get((0, 3)) if takes_alpha else None]))
    locations = sorted({where for where, _ in outputs if isinstance(where, int)})
    if target.swizzled_second_source and pipeline.dual_source and 1 in locations:
        exports.append((DUAL_SOURCE_TARGET, [*_color(b, outputs, 0), *_color(b, outputs, 1)]))
    else:
        exports += [(location, _color(b, outputs, location)) for location in locations]
    exports = exports or [(NULL_TARGET, [None] * 4)]
    for i, (number, vector) in enumerate(exports):
        _export(b, number, vector, last=i == len(exports) - 1)
