"""Image instructions: their operands go to the shared texture function, and their errors through it."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fossil_check import texture
from fossil_check.interpreter.access import (
    MAX_DESCRIPTORS,
    decoded,
    descriptor_of,
    distinct,
    encoded,
    image_field,
    load,
)
from fossil_check.interpreter.datatypes import ImageType, Type
from fossil_check.interpreter.floats import Arithmetic
from fossil_check.interpreter.operations import less
from fossil_check.interpreter.state import Handler, MemoryKey, Pointer, State
from fossil_check.interpreter.values import (
    EXACT,
    F32,
    UNDEFINED,
    Array,
    Undecidable,
    Value,
    between,
    chosen,
    exact,
    from_bits,
    integer,
    joined,
    undefined,
)
from fossil_check.workload import IMMUTABLE_SAMPLER, Fragments, Image
from fossil_spirv import enums
from fossil_spirv.errors import Unsupported
from fossil_spirv.operands import flags_of
from fossil_spirv.reader import Instruction

_AXES = {"1d": 1, "buffer": 1, "2d": 2, "3d": 3, "cube": 3}
# Per face, +X to -Z: the axis and sign of sc, of tc and of the major axis.
_FACE_AXES = np.array([[2, 2, 0, 0, 0, 0], [1, 1, 2, 2, 1, 1], [0, 0, 1, 1, 2, 2]])
_FACE_SIGNS = np.array([[-1, 1, 1, 1, 1, -1], [-1, -1, 1, -1, -1, -1], [1, -1, 1, -1, 1, -1]])


def _options(words: tuple[int, ...]) -> dict[str, tuple[int, ...]]:
    return flags_of("ImageOperands", words)


def _signed(state: State, id_: int) -> Value:
    value: Value = state.registers[id_]
    numbers = value.signed(state.program.type_of[id_].scalar.bits)
    return exact(numbers).unless(value.error > 0)


def _image_type(state: State, id_: int) -> ImageType:
    image = state.program.type_of[id_].image
    assert image is not None
    return image


def shape_of(type_: ImageType) -> tuple[Any, bool]:
    """The dimension and arrayedness of the workload's image."""
    return ("2d", True) if type_.storage and type_.dimension == "cube" else (type_.dimension, type_.arrayed)


def suits(image: Image, type_: ImageType) -> bool:
    """It may not, if variables of several types share its binding."""
    if image.texels is not None and image.texels.shape[-1] > type_.channels:
        return False
    expected = (*shape_of(type_), type_.numeric, type_.multisampled)
    return (image.dimension, image.arrayed, image.numeric, image.samples > 1) == expected


def _images(state: State, id_: int) -> Iterator[tuple[MemoryKey, Image, Array]]:
    """The images that the active lanes name."""
    type_ = _image_type(state, id_)
    for handle, lanes in _each(state, id_, 0):
        kind, descriptor = (
            "texel_buffers" if type_.dimension == "buffer" else "images",
            descriptor_of(state, handle),
        )
        image = getattr(state.workload, kind).get(descriptor)
        state.first_uses.setdefault((kind, descriptor), type_)
        if image and suits(image, type_):
            yield (kind, descriptor), image, lanes
        else:
            state.undefined_address = True


def _each(state: State, id_: int, row: int) -> Iterator[tuple[int, Array]]:
    handles: Value = state.registers[id_]
    numbers = handles.unsigned()[row]
    may_diverge = state.program.decorated(id_, "NonUniform") or bool((numbers & 1)[state.mask].any())
    return distinct(state, numbers, handles.error[row] == 0, may_diverge)


def _on_face(face: Array, vector: Value) -> Value:
    picked = vector[_FACE_AXES[:, face], np.arange(len(face))]
    return Value(picked.centre * _FACE_SIGNS[:, face], picked.error)


def _cube(math: Arithmetic, direction: Value, gradients: list[Value]) -> tuple[Array, Value, list[Value]]:
    """The face, its coordinates between 1 and 2, and their gradients."""
    lanes, size = np.arange(direction.centre.shape[1]), np.abs(direction.centre)
    axis = size.argmax(0)
    face = 2 * axis + (direction.centre[axis, lanes] < 0)
    local = _on_face(face, direction)
    minor, major = local[:2], local[2]
    tied = (np.abs(minor.centre) + minor.error >= major.centre - major.error).any(0)
    ratio = math.divide(minor, major)
    coordinates = math.add(math.multiply(ratio, ratio.like(0.5)), ratio.like(1.5)).unless(tied)
    projected = []
    for gradient in (_on_face(face, each) for each in gradients):
        change = math.subtract(gradient[:2], math.multiply(ratio, gradient[2]))
        projected.append(math.approximate(math.multiply(math.divide(change, major), ratio.like(0.5)), 4))
    return face, coordinates, projected


def _quad_gradients(state: State, coordinates: Value) -> list[Value]:
    errors = coordinates.error.reshape(len(coordinates), -1, 4)
    differences = np.array([texture.quad_derivatives(row) for row in coordinates.centre])
    lacking = ~state.has_derivative(coordinates)
    return [
        Value(differences[:, axis], (errors[..., 0] + errors[..., axis + 1]).repeat(4, 1)).unless(lacking)
        for axis in (0, 1)
    ]


def _sample(state: State, instruction: Instruction) -> Value:
    op, operands, registers = instruction.op.replace("Sparse", ""), instruction.operands, state.registers
    type_, math = _image_type(state, operands[0]), state.program.arithmetic(32).loose
    gather, compares = "Gather" in op, "Dref" in op
    options = _options(operands[2 + (gather or compares) :])
    axes, given = _AXES[type_.dimension], registers[operands[1]]
    coordinates = given[:axes]
    floats = {
        name: registers[options[key][0]]
        for name, key in (("lod", "Lod"), ("bias", "Bias"), ("min_lod", "MinLod"))
        if key in options
    }
    if compares:
        floats["reference"] = registers[operands[2]]
    if "Proj" in op:
        coordinates = math.divide(coordinates, given[axes])
        if compares:
            floats["reference"] = math.divide(floats["reference"], given[axes])
    invalid = np.zeros(state.lanes, bool)
    fixed: dict[str, Any] = {
        "operation": "gather" if gather else "lod" if op == "ImageQueryLod" else "sample"
    }
    if type_.arrayed and op != "ImageQueryLod":
        layer = math.whole(np.rint, given[axes])
        invalid |= (layer.error[0] >= EXACT) | ~(np.abs(layer.centre[0]) < 1 << 11)
        fixed["layer"] = np.where(invalid, 0, layer.centre[0]).astype(np.int64)
    if op == "ImageGather":
        fixed["channel"] = state.program.number(operands[2])
    gradients = [registers[id_] for id_ in options.get("Grad", ())]
    if type_.dimension == "cube":
        fixed["face"], coordinates, gradients = _cube(math, coordinates, gradients)
    if gather and type_.numeric != "float":
        # gfx803 must move these coordinates by half a texel, which rounds.
        coordinates = math.approximate(coordinates, 2, math.unit)
    if ("Implicit" in op or op == "ImageQueryLod") and state.workload.stage == "fs":
        gradients = _quad_gradients(state, coordinates)
    offset_id = next(
        (options[key][0] for key in ("ConstOffset", "Offset", "ConstOffsets", "Offsets") if key in options), 0
    )
    offsets = _signed(state, offset_id) if offset_id else undefined(0, state.lanes)
    invalid |= ((offsets.error > 0) | (offsets.centre < -32) | (offsets.centre > 31)).any(0)

    def request(image: Image, sampler: int, side: str, offset: Array) -> texture.Sample:
        vectors = dict(zip(("dx", "dy"), (getattr(each, side) for each in gradients), strict=False))
        scalars = {name: getattr(each, side)[0] for name, each in floats.items()}
        descriptor = descriptor_of(state, sampler)
        if descriptor[:2] in state.workload.immutable_samplers:
            descriptor = IMMUTABLE_SAMPLER
        return texture.Sample(
            image, descriptor, getattr(coordinates, side), offsets=list(offset), **fixed, **vectors, **scalars
        )

    result = undefined(4 + (len(offsets) == 8) * 4, state.lanes)
    for _, image, image_lanes in _images(state, operands[0]):
        for sampler, sampler_lanes in _each(state, operands[0], 1):
            is_bound = descriptor_of(state, sampler) in state.workload.samplers
            state.undefined_address |= not is_bound
            if not is_bound or not (lanes := image_lanes & sampler_lanes).any():
                continue
            if len(offsets) == 8:
                pairs = offsets.centre.reshape(4, 2, -1)
                gathers = np.array(
                    [texture.filtered(request(image, sampler, "centre", pair)) for pair in pairs]
                )
                centre = np.concatenate([gathers[:, 3], gathers[:, 0]])
            else:
                centre = texture.filtered(request(image, sampler, "centre", offsets.centre))
            moved = sum(
                abs(weight) * error
                for weight, error in request(image, sampler, "error", offsets.centre).weighted()
            )
            size = sum(
                np.abs(each) for _, each in request(image, sampler, "centre", offsets.centre).weighted()
            )
            error = np.where(invalid | ~(size < 1e9), UNDEFINED, texture.AMPLITUDE * moved)
            if gather and compares:
                texel = _passes(centre, error)
            else:
                texel = _texel(centre, error, image.numeric == "float" or op == "ImageQueryLod")
            if fixed["operation"] == "sample" and not compares:
                texel = _on_plateaus(state, image, Value(centre, error + 0 * centre), texel)
            result = chosen(lanes, texel, result)
    if op == "ImageQueryLod":  # the logarithm of no change at all may be any very low number
        steady = np.all([np.abs(each.centre) <= each.error for each in gradients], (0, 1))
        result = result.unless(steady & (np.arange(4)[:, None] == 1))
    return _as_result(state, instruction, result[:4], result[4:] if len(result) > 4 else result[0])


def _on_plateaus(state: State, image: Image, sample: Value, texel: Value) -> Value:
    for (channel, step), word in image.plateaus.items():
        low, high = (texture.step_of(sample.centre + side * (sample.error + 1e-9)) for side in (-1, 1))
        level = texel.like(word)
        level = decoded(state, F32, level) if image.numeric == "float" else level
        touches = (np.arange(4)[:, None] == channel) & (low <= step) & (step <= high)
        texel = chosen(touches, level.unless(low != high), texel)
    return texel


def _passes(centre: Array, error: Array) -> Value:
    low, high = (1.0 * (centre + side * error >= texture.PASSES_FROM) for side in (-1, 1))
    return between(low, high).unless(error == UNDEFINED)


def _texel(centre: Array, error: Array, is_float: bool) -> Value:
    if not is_float:
        low, high = (np.floor((centre + side * error) * texture.INTEGER_STEPS) for side in (-1, 1))
        return exact(low).unless(low != high)
    rounding = np.where(error < EXACT, 0.0, 2.0**-23)
    return Value(
        centre.astype(np.float32).astype(np.float64),
        np.where(error < EXACT, 0.0, error) + rounding + 0 * centre,
    )


def _as_result(state: State, instruction: Instruction, texel: Value, firsts: Value) -> Value:
    """`firsts` has the first channel of each access that the hardware makes, which decides residency."""
    type_ = state.program.types[instruction.type]
    if type_.kind != "struct":
        return _converted(state, type_, texel)
    steps = 1 if type_.parts[1].scalar.kind == "float" else texture.INTEGER_STEPS
    absent = less(firsts, firsts.like(texture.RESIDENT_FROM * steps))
    code = exact(absent.centre.max(0, keepdims=True)).unless(absent.error.any(0))
    return joined([code, _converted(state, type_.parts[1], texel)])


def _is_resident(state: State, instruction: Instruction) -> Value:
    code: Value = state.registers[instruction.operands[0]]
    return exact(code.centre == 0).unless(code.error > 0)


def _converted(state: State, type_: Type, texel: Value) -> Value:
    texel, scalar = texel[: type_.size], type_.scalar
    if scalar.bits == 32:
        return texel
    if scalar.kind == "float":
        return Arithmetic(state.program.arithmetic(16).format).convert(texel)
    return integer(texel.unsigned(), scalar.bits, texel)


def _address(
    state: State, type_: ImageType, coordinate_id: int, options: dict[str, tuple[int, ...]]
) -> tuple[list[Array], Array, Array]:
    dimension, arrayed = shape_of(type_)
    given = _signed(state, coordinate_id)[: _AXES[dimension] + arrayed]
    coordinates, invalid = given.unsigned(), given.error.max(0) > 0
    for key in ("ConstOffset", "Offset"):
        if key in options:
            offset = _signed(state, options[key][0])
            coordinates[: len(offset)] += offset.unsigned()
            invalid |= offset.error.any(0)
    fragments = state.workload.invocations
    if type_.attachment and isinstance(fragments, Fragments):
        pixel = coordinates[:2] + fragments.position[:2].astype(np.int64)
        coordinates = np.array([*pixel, fragments.layer])
    level = np.zeros(state.lanes, np.int64)
    for key in ("Lod", "Sample"):
        if key in options:
            value = _signed(state, options[key][0])
            level, invalid = value.unsigned()[0], invalid | (value.error[0] > 0)
    return list(coordinates), level, invalid


def _texel_offsets(image: Image, coordinates: list[Array], level: Array) -> tuple[Array, Array]:
    """Byte offsets [channel, lane] in the image's texels, and the lanes in range."""
    assert image.texels is not None
    index, inside = texture.locate(image, coordinates, level if image.samples > 1 else 0)
    channels = image.texels.shape[-1]
    first = np.ravel_multi_index(index, image.texels.shape[:-1]) * channels
    return 4 * (first + np.arange(channels)[:, None]), inside


def _read(state: State, instruction: Instruction) -> Value:
    operands = instruction.operands
    type_ = _image_type(state, operands[0])
    coordinates, level, invalid = _address(state, type_, operands[1], _options(operands[2:]))
    result = undefined(4, state.lanes)
    for key, image, lanes in _images(state, operands[0]):
        texel = exact(texture.load(image, coordinates, level))
        if image.texels is not None and (memory := state.memory(key)):
            offsets, inside = _texel_offsets(image, coordinates, level)
            active = np.broadcast_to(lanes & inside & ~invalid, offsets.shape)
            current = chosen(
                active, memory.read(offsets, 32, active, not type_.storage), texel[: len(offsets)]
            )
            # Vulkan lets alpha out of range be 0 or 1.
            texel = joined([current, texel[len(offsets) :].unless(~inside)])
        if image.samples > 1 and image.texels is None:
            texel = texel.unless(level >= image.samples)
        result = chosen(lanes & ~invalid, from_bits(texel, 32) if image.numeric == "float" else texel, result)
    return _as_result(state, instruction, result, result[0])


def _write(state: State, instruction: Instruction) -> None:
    operands = instruction.operands
    coordinates, level, invalid = _address(
        state, _image_type(state, operands[0]), operands[1], _options(operands[3:])
    )
    scalar, texel = state.program.type_of[operands[2]].scalar, state.registers[operands[2]]
    if scalar.kind == "float":
        texel = encoded(state, F32, texel)
    elif scalar.signed and scalar.bits < 32:
        texel = integer(texel.signed(scalar.bits), 32, texel)
    texel = joined([texel, undefined(4, state.lanes)])
    if state.unsure is not None:
        texel = texel.unless(state.unsure)
    missed = state.mask & state.live
    for key, image, lanes in _images(state, operands[0]):
        if memory := state.memory(key):
            missed = missed & ~lanes
            if (lanes & state.live & invalid).any():
                memory.cells.spoil()
            offsets, inside = _texel_offsets(image, coordinates, level)
            memory.write(
                offsets,
                32,
                texel[: len(offsets)],
                np.broadcast_to(lanes & state.live & inside, offsets.shape),
            )
    if missed.any():
        raise Undecidable("a write through an undefined descriptor")


def _texel_pointer(state: State, instruction: Instruction) -> Pointer:
    operands = instruction.operands
    pointer: Pointer = state.registers[operands[0]]
    variable, type_ = pointer.variable, pointer.type.image
    if variable.storage != "UniformConstant" or type_ is None:
        raise Unsupported("a texel pointer through a copied image")
    options = {"Sample": operands[2:3]} if type_.multisampled else {}
    coordinates, level, invalid = _address(state, type_, operands[1], options)
    handles = load(state, pointer)
    elements = handles.unsigned()[0] // 2 % MAX_DESCRIPTORS
    offset = np.zeros(state.lanes, np.int64)
    for element in np.unique(elements):
        image = getattr(state.workload, image_field(variable)).get((*variable.binding, element))
        if image is None or image.texels is None or not suits(image, type_):
            raise Undecidable("a write through an undefined descriptor")
        offsets, inside = _texel_offsets(image, coordinates, level)
        offset = np.where(elements == element, np.where(inside, offsets[0], image.texels.nbytes), offset)
    nonuniform = pointer.nonuniform or state.program.decorated(instruction.result, "NonUniform")
    texel = state.program.types[instruction.type].element
    return Pointer(variable, texel, offset, invalid | (handles.error[0] > 0), elements, nonuniform=nonuniform)


def _query(state: State, instruction: Instruction) -> Value:
    op, operands = instruction.op, instruction.operands
    type_, wanted = _image_type(state, operands[0]), state.program.types[instruction.type]
    result = undefined(wanted.size, state.lanes)
    level = state.registers[operands[1]] if op == "ImageQuerySizeLod" else result[0].like(0)
    for _, image, lanes in _images(state, operands[0]):
        sides = texture.extent(image, level.unsigned()[0])
        if type_.dimension == "cube":
            sides[2] //= 6
        rows = [3] if op == "ImageQueryLevels" else [0, 2] if type_.dimension == "1d" else [0, 1, 2]
        answer = (
            result.like(image.samples) if op == "ImageQuerySamples" else exact(sides[rows[: wanted.size]])
        )
        result = chosen(lanes, answer.unless((level.error > 0) | (level.centre >= image.levels)), result)
    return result


IMAGES: dict[str, Handler] = {
    **{
        name: _sample
        for name in enums.OPCODES.values()
        if name.startswith(("ImageSample", "ImageSparseSample")) and name.endswith("Lod")
    },
    **dict.fromkeys(("ImageGather", "ImageDrefGather", "ImageQueryLod"), _sample),
    **dict.fromkeys(("ImageQuerySize", "ImageQuerySizeLod", "ImageQueryLevels", "ImageQuerySamples"), _query),
    **dict.fromkeys(("ImageSparseGather", "ImageSparseDrefGather"), _sample),
    **dict.fromkeys(("ImageFetch", "ImageRead", "ImageSparseFetch", "ImageSparseRead"), _read),
    "ImageSparseTexelsResident": _is_resident,
    "ImageWrite": _write,
    "ImageTexelPointer": _texel_pointer,
}
