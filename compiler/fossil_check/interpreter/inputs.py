"""What a stage receives: built-ins, vertex attributes and interpolated varyings; also derivatives."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fossil_check.interpreter.access import picked
from fossil_check.interpreter.floats import HALF, Arithmetic, relaxed
from fossil_check.interpreter.formats import decode, vertex_format
from fossil_check.interpreter.program import Program, Slot
from fossil_check.interpreter.state import Handler, Pointer, State
from fossil_check.interpreter.subgroups import subgroup_builtins
from fossil_check.interpreter.values import (
    EXACT,
    F16,
    F64,
    Array,
    Value,
    chosen,
    double_of_words,
    either,
    exact,
    from_bits,
    integer,
    joined,
    undefined,
)
from fossil_check.workload import Dispatch, Fragments, Vertices
from fossil_spirv.errors import Unsupported
from fossil_spirv.pipeline import Pipeline, VertexAttribute
from fossil_spirv.reader import Instruction

RASTERISER = 32
"""The first location that no vertex shader writes."""
RASTERISER_LOCATIONS = {
    "PointCoord": 32,
    "PrimitiveId": 33,
    "ViewportIndex": 34,
    "ClipDistance": 35,
    "CullDistance": 37,
}
_BARYCENTRICS = ("BaryCoordKHR", "BaryCoordNoPerspKHR")
_FOUR_WORDS = {"float": 109, "int": 107, "word": 115}  # R32G32B32A32_SFLOAT and _UINT, R64G64_SFLOAT


def varying_key(slot: Slot) -> tuple[int, int] | None:
    """The location and component of a fragment input, if it arrives as a varying."""
    if not slot.builtin:
        return slot.location, slot.component
    if slot.builtin in RASTERISER_LOCATIONS:
        return RASTERISER_LOCATIONS[slot.builtin] + slot.component // 4, slot.component % 4
    return None


def is_multiview(program: Program, pipeline: Pipeline) -> bool:
    return program.reads("ViewIndex") if pipeline.multiview is None else pipeline.multiview


def attributes_of(program: Program, state: Sequence[VertexAttribute] | None) -> dict[int, VertexAttribute]:
    """By location: those of the pipeline state, or the ABI's default."""
    if state is not None:
        return {attribute.location: attribute for attribute in state}
    return {
        word.location: VertexAttribute(word.location, word.location, 0, _FOUR_WORDS[word.scalar.kind])
        for slot in program.inputs()
        for word in slot.words()
        if not slot.builtin
    }


def _narrowed(slot: Slot, value: Value) -> Value:
    if slot.scalar == F16:
        return Arithmetic(HALF).convert(value)
    return integer(value.unsigned(), slot.scalar.bits, value) if slot.scalar.kind == "int" else value


def _fetch(vertices: Vertices, attribute: VertexAttribute, math: Arithmetic) -> Value:
    format_, (data, stride) = vertex_format(attribute.format), vertices.buffers[attribute.binding]
    index = (
        vertices.instance_id + vertices.base_instance
        if attribute.per_instance
        else vertices.vertex_id + vertices.base_vertex
    )
    starts = index.astype(np.int64) * stride + attribute.offset
    return decode(format_, data[starts[:, None] + np.arange(format_.bytes)], math)


def _attribute_of(slot: Slot, attributes: dict[int, VertexAttribute]) -> VertexAttribute | None:
    """If there is one of the slot's kind. One with three or four 64-bit channels fills two locations."""
    attribute = attributes.get(slot.location) or attributes.get(slot.location - 1)
    if attribute is None:
        return None
    is_integer = vertex_format(attribute.format).numeric.endswith("int")
    return attribute if is_integer == (slot.scalar.kind == "int") else None


def _vertex_builtins(vertices: Vertices) -> dict[str, Array | int]:
    return {
        "VertexIndex": vertices.vertex_id + vertices.base_vertex,
        "InstanceIndex": vertices.instance_id + vertices.base_instance,
        "BaseVertex": vertices.base_vertex,
        "BaseInstance": vertices.base_instance,
        "DrawIndex": vertices.draw_index,
    }


def _fragment_builtins(fragments: Fragments) -> dict[str, Array | int]:
    own_samples = 1 << fragments.sample_index if fragments.per_sample else fragments.coverage
    return {
        "FragCoord": np.concatenate([fragments.position[:3], 1 / fragments.position[3:].astype(np.float64)]),
        "FrontFacing": fragments.front_face,
        "SampleId": fragments.sample_index,
        "SamplePosition": fragments.sample_positions[fragments.sample_index].T,
        "SampleMask": fragments.coverage & own_samples,
        "Layer": fragments.layer,
        "ShadingRateKHR": fragments.coarse[0] << 2 | fragments.coarse[1],
        "FragSizeEXT": 1,  # there is no density map
        "FragInvocationCountEXT": 1,
        "HelperInvocation": ~fragments.live,
    }


def _compute_builtins(state: State, dispatch: Dispatch) -> dict[str, Array | int]:
    size, index = state.program.workgroup_size, state.lane_ids % state.group_size
    local = np.array(np.unravel_index(index, size, order="F"))
    group = np.array(dispatch.workgroups)[state.clock.group].T
    return {
        "LocalInvocationIndex": index,
        "LocalInvocationId": local,
        "WorkgroupId": group,
        "GlobalInvocationId": group * np.array(size)[:, None] + local,
        "NumWorkgroups": np.array(dispatch.count)[:, None],
        "WorkgroupSize": np.array(size)[:, None],
    }


def _mode(slot: Slot) -> str:
    return "linear" if "NoPerspective" in slot.decorations or "NoPersp" in slot.builtin else "persp"


def _weights(fragments: Fragments, slot: Slot) -> Value:
    place = (
        "sample"
        if "Sample" in slot.decorations
        else "centroid"
        if "Centroid" in slot.decorations
        else "center"
    )
    return exact(fragments.barycentrics[f"{_mode(slot)}_{place}"])


def _interpolate(state: State, fragments: Fragments, slot: Slot, weights: Value) -> Value:
    math, key = replace(state.program.arithmetic(32).loose, denormals=None), varying_key(slot)
    if slot.builtin in _BARYCENTRICS:
        rest = math.subtract(math.subtract(weights[0].like(1), weights[0]), weights[1])
        return joined([rest, weights])[slot.component]
    if key is None or key not in fragments.varyings:
        return undefined(1, state.lanes)
    bits = exact(fragments.varyings[key])
    bits = Value(bits.centre, fragments.varying_errors.get(key, bits.error))
    [vertex] = slot.decorations.get("PerVertexKHR", (0,))
    if slot.scalar.kind != "float":
        return bits[vertex] if slot.scalar.bits == 32 else _narrowed(slot, bits[vertex])
    corners = from_bits(bits, 32)
    if "Flat" in slot.decorations or "PerVertexKHR" in slot.decorations:
        return _narrowed(slot, corners[vertex])
    if slot.scalar == F16 or "RelaxedPrecision" in slot.decorations:
        # The corners may arrive as halves, and be interpolated as such.
        math, corners = Arithmetic(HALF), relaxed(corners)
    return _narrowed(slot, _on_plane(math, corners, weights))


def _on_plane(math: Arithmetic, corners: Value, weights: Value) -> Value:
    edges = corners.centre[1:] - corners.centre[0]
    centre = corners.centre[:1] + (weights.centre * edges).sum(0)
    size = np.abs(corners.centre[0]) + np.abs(weights.centre * edges).sum(0)
    shares = np.abs([1 - weights.centre.sum(0), *weights.centre]) + weights.error.sum(0)
    carried = (weights.error * np.abs(edges)).sum(0) + (shares * corners.error).sum(0)
    slopes = edges.any(0) | (corners.error >= EXACT).any(0)
    rounding = 3 * math.unit * (size + carried) + math.format.tiny * shares[1:].sum(0)
    return math.finish(centre, (carried + rounding * slopes)[None])


def fill_inputs(state: State, attribute_state: Sequence[VertexAttribute] | None) -> None:
    program, invocations = state.program, state.workload.invocations
    fetched: dict[int, Value] = {}  # by the attribute's location
    if isinstance(invocations, Vertices):
        builtins, attributes = _vertex_builtins(invocations), attributes_of(program, attribute_state)
    elif isinstance(invocations, Fragments):
        builtins = _fragment_builtins(invocations)
    else:
        builtins = _compute_builtins(state, invocations)
    builtins |= {"ViewIndex": state.workload.view_index, "DeviceIndex": 0}
    if program.uses_subgroups:
        builtins |= subgroup_builtins(state)

    def receive(slot: Slot) -> Value:
        if slot.scalar == F64:
            return double_of_words(joined([receive(word) for word in slot.words()]))
        if slot.builtin in builtins:
            rows = np.atleast_2d(builtins[slot.builtin])
            value = exact(np.broadcast_to(rows[slot.component % len(rows)], (1, state.lanes)))
            if (slot.builtin, slot.component) == ("FragCoord", 3):
                return program.arithmetic(32).approximate(value, 2.5)
            return value.unless(~state.live) if slot.builtin == "SampleMask" else value
        if isinstance(invocations, Fragments) and (varying_key(slot) or slot.builtin in _BARYCENTRICS):
            return _interpolate(state, invocations, slot, _weights(invocations, slot))
        if slot.builtin or not isinstance(invocations, Vertices):
            # The variable may only seem to be used; if it is, the compiler refuses the shader.
            return undefined(1, state.lanes)
        attribute = _attribute_of(slot, attributes)
        if attribute is None:
            return undefined(1, state.lanes)
        if attribute.location not in fetched:
            fetched[attribute.location] = _fetch(invocations, attribute, program.arithmetic(32))
        channels, row = fetched[attribute.location], 4 * (slot.location - attribute.location) + slot.component
        return _narrowed(slot, channels[row]) if row < len(channels) else undefined(1, state.lanes)

    for variable, places in program.interface("Input").items():
        state.private[variable.id] = joined([undefined(0, state.lanes), *map(receive, places)])


def _difference(math: Arithmetic, value: Value, axis: int, fine: bool) -> Value:
    lanes, bit = np.arange(value.centre.shape[1]), 1 << axis
    first = lanes & ~bit if fine else lanes & ~3
    return math.subtract(value[:, first | bit], value[:, first])


def _derivative(state: State, instruction: Instruction) -> Value:
    if state.workload.stage != "fs":
        raise Unsupported("derivatives outside fragment shaders")
    op, program = instruction.op, state.program
    math = program.site(
        op, instruction.result, program.types[instruction.type], instruction.operands
    ).math.loose
    value, fine = state.registers[instruction.operands[0]], op.endswith("Fine")
    if op.startswith("Fwidth"):
        across, down = (_difference(math, value, axis, fine) for axis in (0, 1))
        result = math.add(Value(np.abs(across.centre), across.error), Value(np.abs(down.centre), down.error))
    else:
        result = _difference(math, value, int(op.startswith("DPdy")), fine)
    return result.unless(~state.has_derivative(value))


def interpolate_at(state: State, name: str, operands: tuple[int, ...]) -> Value:
    fragments, math = state.workload.invocations, state.program.arithmetic(32)
    assert isinstance(fragments, Fragments)
    pointer: Pointer = state.registers[operands[0]]
    if pointer.variable.storage != "Input":
        raise Unsupported(f"{name} of a copy of an input")

    def weights(slot: Slot) -> Value:
        if name == "InterpolateAtCentroid":
            return exact(fragments.barycentrics[f"{_mode(slot)}_centroid"])
        offset = state.registers[operands[1]]
        if name == "InterpolateAtSample":
            invalid = (offset.error > 0) | (offset.centre >= len(fragments.sample_positions))
            offset = exact(
                fragments.sample_positions[np.where(invalid, 0, offset.unsigned())[0]].T - 0.5
            ).unless(invalid)
        centre = exact(fragments.barycentrics[f"{_mode(slot)}_center"])
        steps = [math.multiply(_difference(math, centre, axis, fine=True), offset[axis]) for axis in (0, 1)]
        moved = math.total(joined([centre, *steps]).shaped(3, 2)).unless(~state.has_derivative(centre))
        # For the sample that is being shaded, a compiler may take the rasteriser's own weights.
        is_own = (offset.centre == fragments.sample_positions[fragments.sample_index].T - 0.5).all(0)
        own = exact(fragments.barycentrics[f"{_mode(slot)}_sample"])
        return chosen(is_own & fragments.per_sample, either(moved, own), moved)

    places = state.program.interface("Input")[pointer.variable]
    return picked(
        state, joined([_interpolate(state, fragments, slot, weights(slot)) for slot in places]), pointer
    )


DERIVATIVES: dict[str, Handler] = {
    name + suffix: _derivative for name in ("DPdx", "DPdy", "Fwidth") for suffix in ("", "Fine", "Coarse")
}
