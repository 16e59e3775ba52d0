"""Image instructions, as the hardware's mnemonics with their addresses in its order."""

from collections.abc import Sequence
from functools import partial, reduce
from typing import NamedTuple

from fossil_compiler.front.instructions.pointers import Handle
from fossil_compiler.front.instructions.storage import mark_nonuniform
from fossil_compiler.front.values.context import Context, Handler, Value, from_word, to_word
from fossil_compiler.front.values.descriptors import (
    SAMPLER_OFFSET,
    Resource,
    descriptor,
    with_uniform_indices,
)
from fossil_compiler.front.values.formulas import choose, fma, sub
from fossil_compiler.ir.builder import Builder, Values
from fossil_compiler.ir.nodes import Node
from fossil_compiler.ir.opcodes import CONST, RESIDENCY, ImageAccess
from fossil_compiler.ir.variables import CHOSEN_HANDLE
from fossil_spirv.errors import Unsupported
from fossil_spirv.operands import Words, flags_of
from fossil_spirv.reader import Instruction
from fossil_spirv.types import Type

AXES = {"1D": 1, "2D": 2, "3D": 3, "Cube": 3, "Buffer": 1, "SubpassData": 2}
_COHERENT = ("MakeTexelAvailable", "MakeTexelVisible", "VolatileTexel")

Operands = dict[str, list[Node]]


def _words(t: Context, key: int) -> list[Node]:
    return [
        to_word(t.b, node, scalar) for node, scalar in zip(t.values[key], t.types[key].scalars(), strict=True)
    ]


def _operands(t: Context, words: Words) -> Operands:
    return {
        name.removeprefix("Const"): [word for key in ids for word in _words(t, key)]
        for name, ids in flags_of("ImageOperands", words).items()
    }


def _needs_height(t: Context, image: Type) -> bool:
    return image.dim == "1D" and t.function.target.images_have_height


def _dim(t: Context, image: Type) -> str:
    if image.dim == "Cube":
        return "2d_array" if image.is_storage else "cube"
    if image.dim in ("Buffer", "3D"):
        return image.dim.lower()
    base = "1d" if image.dim == "1D" and not _needs_height(t, image) else "2d"
    return (
        base
        + "_msaa" * (image.multisampled and image.dim != "1D")
        + "_array" * (image.arrayed or image.dim == "SubpassData")
    )


def _is_zero(node: Node) -> bool:
    return node.op is CONST and node.attr in (0, 0x80000000)


def _read(
    t: Context, handle: Handle, attr: ImageAccess, addresses: Values, channels: Sequence[int]
) -> Values:
    b = t.b
    parts = [handle.image, handle.sampler] if attr.sampler else [handle.image]
    resources = [part for part in parts if part is not None]

    def access(uniform: Sequence[Resource]) -> Values:
        descriptors = [descriptor(b, part, SAMPLER_OFFSET * index) for index, part in enumerate(uniform)]
        texel = b.emit("image_read", *descriptors, *addresses, attr=attr)
        return [b.emit("extract", texel, attr=channel) for channel in channels]

    return with_uniform_indices(b, resources, access, len(channels) if attr.derivatives else 0)


def _as_result(t: Context, instruction: Instruction, words: Values) -> Value:
    type = t.types[instruction.result]
    return [from_word(t.b, word, scalar) for word, scalar in zip(words, type.scalars(), strict=True)]


def _channels(t: Context, instruction: Instruction) -> list[int]:
    """Which of the hardware's results make up the instruction's."""
    size = t.types[instruction.result].size
    return [RESIDENCY, *range(size - 1)] if "Sparse" in instruction.op else list(range(size))


def _project_cube(b: Builder, direction: Values, gradients: Values) -> tuple[list[Node], list[Node]]:
    major, face = b.emit("cube_major", *direction), b.emit("cube_face", *direction)
    scale = b.emit("frcp", b.emit("fabs", major))
    centred = [b.emit("fmul", b.emit(name, *direction), scale) for name in ("cube_s", "cube_t")]
    projected = []
    if gradients:
        on_x, on_z = b.emit("flt", face, b.float(2)), b.emit("fge", face, b.float(4))
        on_y = b.emit("not", b.emit("or", on_x, on_z))
        sign = choose(b, b.emit("fge", major, b.float(0)), 1.0, -1.0, 32)
        for x, y, z in (gradients[:3], gradients[3:]):
            signed_x, signed_y, signed_z = (b.emit("fmul", part, sign) for part in (x, y, z))
            s = b.emit("select", on_x, b.emit("fneg", signed_z), b.emit("select", on_z, signed_x, x))
            t = b.emit("select", on_y, signed_z, b.emit("fneg", y))
            along = b.emit("select", on_x, signed_x, b.emit("select", on_z, signed_z, signed_y))
            along = b.emit("fmul", along, b.float(2))  # as cube_major is twice the axis
            for change, position in zip((s, t), centred, strict=True):
                projected.append(b.emit("fmul", sub(b, change, b.emit("fmul", position, along)), scale))
    return [*(b.emit("fadd", position, b.float(1.5)) for position in centred), face], projected


def _filtered_coordinates(
    t: Context, image: Type, coordinates: Values, layer: Node | None, gradients: Values
) -> list[Node]:
    """Gradients, coordinates and layer."""
    b = t.b
    layers = [] if layer is None else [b.emit("fround_even", layer)]
    if image.dim == "Cube":
        coordinates, gradients = _project_cube(b, coordinates, gradients)
        if layers:
            coordinates[2] = fma(b, b.emit("fmax", layers.pop(), b.float(0)), 8.0, coordinates[2])
    elif _needs_height(t, image):
        coordinates = [coordinates[0], b.float(0.5)]
        gradients = [part for gradient in gradients for part in (gradient, b.float(0))]
    return [*gradients, *coordinates, *layers]


def _half_a_texel_back(t: Context, handle: Handle, coordinates: Values) -> list[Node]:
    if handle.type.dim == "Cube":
        raise Unsupported(f"gathering from an integer cube map on {t.function.target.name}")
    b = t.b
    sizes = _resinfo(t, handle, b.const(0), [0, 1])
    return [
        fma(b, b.emit("frcp", b.emit("u2f", size)), -0.5, x)
        for x, size in zip(coordinates, sizes, strict=True)
    ]


def _packed_offset(b: Builder, offset: Values) -> Node:
    word = b.const(0)
    for axis, part in enumerate(offset):
        word = b.emit("or", word, b.emit("shl", b.emit("and", part, b.const(63)), b.const(8 * axis)))
    return word


def _sample(t: Context, instruction: Instruction) -> Value:
    """Every instruction that filters or gathers."""
    b, op, ids = t.b, instruction.op, instruction.operands
    b.relaxed = False
    handle = t.reference(ids[0])
    image, gathers = handle.type, "Gather" in op
    reference = _words(t, ids[2]) if "Dref" in op else []
    operands = _operands(t, ids[3:] if reference or gathers else ids[2:])
    given, axes = _words(t, ids[1]), AXES[image.dim]
    coordinates = [given[axis] for axis in range(axes)]
    if "Proj" in op:
        scale = b.emit("frcp", given[axes])
        coordinates, reference = (
            [b.emit("fmul", x, scale) for x in part] for part in (coordinates, reference)
        )
    if gathers and not image.element.is_float and t.function.target.integer_gathers_round:
        coordinates = _half_a_texel_back(t, handle, coordinates)
    layer = given[axes] if image.arrayed else None
    middle = _filtered_coordinates(t, image, coordinates, layer, operands.get("Grad", []))
    bias = [node for node in operands.get("Bias", []) if not _is_zero(node)]
    last = operands.get("MinLod", [])
    if "Grad" in operands:
        level, bias = "_d", []
    elif "Lod" in operands or t.function.stage != "fs" or (gathers and not bias):
        last, bias = [node for node in operands.get("Lod", []) if not _is_zero(node)], []
        level = "_l" if last else "_lz"
    else:
        level = "_b" * bool(bias)
    implicit = level in ("", "_b")
    name = "image_gather4" if gathers else "image_sample"
    name += "_c" * bool(reference) + level + "_cl" * (bool(last) and level != "_l")
    channel = t.constant(ids[2]) & 3 if gathers and not reference else 0

    def read(offset: Values, channels: Sequence[int]) -> Values:
        packed = [word for word in [_packed_offset(b, offset)] if not _is_zero(word)]
        addresses = [*packed, *bias, *reference, *middle, *last]
        mnemonic = name + "_o" * bool(packed)
        attr = ImageAccess(mnemonic, _dim(t, image), len(addresses), True, implicit, channel, readonly=True)
        return _read(t, handle, attr._replace(floats=image.element.is_float), addresses, channels)

    channels = _channels(t, instruction)
    if "Offsets" not in operands:
        return _as_result(t, instruction, read(operands.get("Offset", []), channels))
    # The texel at each offset is the last of its gather.
    gathered = [read(operands["Offsets"][at : at + 2], [*channels[:-4], 3]) for at in range(0, 8, 2)]
    *codes, texels = zip(*gathered, strict=True)
    return _as_result(t, instruction, [*(reduce(partial(b.emit, "or"), each) for each in codes), *texels])


def _query_lod(t: Context, instruction: Instruction) -> Value:
    t.require_fragment_stage()
    t.b.relaxed = False
    handle = t.reference(instruction.operands[0])
    image, given = handle.type, _words(t, instruction.operands[1])
    coordinates = [given[axis] for axis in range(AXES[image.dim])]
    addresses = _filtered_coordinates(t, image, coordinates, t.b.float(0) if image.arrayed else None, [])
    attr = ImageAccess("image_get_lod", _dim(t, image), len(addresses), True, True, readonly=True)
    return _as_result(t, instruction, _read(t, handle, attr, addresses, [0, 1]))


class Texel(NamedTuple):
    """One texel of an image, without filtering. OpImageTexelPointer gives one."""

    handle: Handle
    resource: Resource
    addresses: list[Node]
    dim: str
    suffix: str

    def _attr(self, mnemonic: str, coherent: bool, readonly: bool = False) -> ImageAccess:
        coherent |= self.resource.coherent
        return ImageAccess(
            mnemonic, self.dim, len(self.addresses), readonly=readonly and not coherent, coherent=coherent
        )

    def load(self, t: Context, coherent: bool = False, channels: Sequence[int] = (0,)) -> Values:
        attr = self._attr("image_load" + self.suffix, coherent, self.resource.readonly)
        attr = attr._replace(floats=self.handle.type.element.is_float and self.dim != "buffer")
        return _read(t, self.handle._replace(image=self.resource), attr, self.addresses, channels)

    def _change(self, b: Builder, op: str, attr: ImageAccess, values: Values) -> Values:
        def access(uniform: Sequence[Resource]) -> Values:
            node = b.emit(op, descriptor(b, uniform[0]), *self.addresses, *values, attr=attr)
            return [node] if node.bits else []

        return with_uniform_indices(b, [self.resource], access)

    def store(self, t: Context, value: Values, coherent: bool = False) -> None:
        self._change(t.b, "image_write", self._attr("image_store" + self.suffix, coherent), value[:4])

    def atomic(self, t: Context, name: str, operands: Values) -> Values:
        return self._change(t.b, "image_atomic", self._attr(f"image_atomic_{name}", False), operands)

    def has_float_atomic(self, t: Context, name: str) -> bool:
        return t.has(f"{'buffer' if self.dim == 'buffer' else 'image'}_atomic_{name}")


def _texel(t: Context, handle: Handle, key: int, operands: Operands) -> Texel:
    b, image = t.b, handle.type
    assert handle.image is not None
    given = _words(t, key)
    if image.dim == "SubpassData":
        t.require_fragment_stage()
        pixel = [b.emit("f2i", b.emit("builtin", attr=("FragCoord", axis))) for axis in range(2)]
        given = [b.emit("iadd", pixel[axis], given[axis]) for axis in range(2)]
        given.append(b.emit("builtin", attr=("Layer", 0)))
    layered = image.dim == "SubpassData" or (image.arrayed and image.dim in ("1D", "2D"))
    addresses = [given[axis] for axis in range(AXES[image.dim] + layered)]
    for axis, offset in enumerate(operands.get("Offset", [])):
        addresses[axis] = b.emit("iadd", addresses[axis], offset)
    if _needs_height(t, image):
        addresses.insert(1, b.const(0))
    dim = _dim(t, image)
    if "msaa" in dim:
        return Texel(handle, handle.image, [*addresses, operands.get("Sample", [b.const(0)])[0]], dim, "")
    level = [node for node in operands.get("Lod", []) if not _is_zero(node) and dim != "buffer"][:1]
    return Texel(handle, handle.image, addresses + level, dim, "_mip" * bool(level))


def _fetch(t: Context, instruction: Instruction) -> Value:
    image, coordinates = instruction.operands[:2]
    operands = _operands(t, instruction.operands[2:])
    texel = _texel(t, t.reference(image), coordinates, operands)
    coherent = any(name in operands for name in _COHERENT)
    return _as_result(t, instruction, texel.load(t, coherent, _channels(t, instruction)))


def _write(t: Context, instruction: Instruction) -> None:
    image, coordinates, value = instruction.operands[:3]
    operands = _operands(t, instruction.operands[3:])
    texel = _texel(t, t.reference(image), coordinates, operands)
    texel.store(t, _words(t, value), any(name in operands for name in _COHERENT))


def _texel_pointer(t: Context, instruction: Instruction) -> Value:
    pointer, coordinates, sample = instruction.operands
    handles = t.reference(pointer).load(t)
    if not isinstance(handles[0], Handle):
        raise Unsupported(CHOSEN_HANDLE)
    (handle,) = mark_nonuniform(handles) if instruction.result in t.nonuniform else handles
    return [_texel(t, handle, coordinates, {"Sample": _words(t, sample)})]


def _descriptor_words(b: Builder, resource: Resource, numbers: Sequence[int]) -> Values:
    return with_uniform_indices(
        b, [resource], lambda r: [b.emit("descriptor_word", descriptor(b, r[0]), attr=n) for n in numbers]
    )


def _resinfo(t: Context, handle: Handle, level: Node, channels: Sequence[int]) -> list[Node]:
    attr = ImageAccess("image_get_resinfo", _dim(t, handle.type), 1, readonly=True)
    return list(_read(t, handle, attr, [level], channels))


def _query_size(t: Context, instruction: Instruction) -> Value:
    b, handle = t.b, t.reference(instruction.operands[0])
    image = handle.type
    if image.dim == "Buffer":
        strided, size = _descriptor_words(b, handle.image, [1, 2])
        if t.function.target.texel_buffers_count_bytes:
            size = b.emit("udiv", size, b.emit("ubfe", strided, b.const(16), b.const(14)))
        return _as_result(t, instruction, [size])
    level = _words(t, instruction.operands[1])[0] if instruction.op.endswith("Lod") else b.const(0)
    channels = [0, 2] if _needs_height(t, image) else [0, 1, 2]
    sizes = _resinfo(t, handle, level, channels[: t.types[instruction.result].size])
    if image.dim == "Cube" and image.arrayed:
        sizes[2] = b.emit("udiv", sizes[2], b.const(6))
    return _as_result(t, instruction, sizes)


def _query_levels(t: Context, instruction: Instruction) -> Value:
    return _as_result(t, instruction, _resinfo(t, t.reference(instruction.operands[0]), t.b.const(0), [3]))


def _query_samples(t: Context, instruction: Instruction) -> Value:
    b = t.b
    (word,) = _descriptor_words(b, t.reference(instruction.operands[0]).image, [3])
    return _as_result(
        t, instruction, [b.emit("shl", b.const(1), b.emit("ubfe", word, b.const(16), b.const(4)))]
    )


def _combine(t: Context, instruction: Instruction) -> Value:
    """OpSampledImage, and OpImage, whose handle may as well keep its sampler."""
    image, sampler = t.reference(instruction.operands[0]), t.reference(instruction.operands[-1])
    handle = Handle(image.type, image.image, sampler.sampler)
    return [handle.nonuniform() if instruction.result in t.nonuniform else handle]


_DENSE = (
    *(
        f"ImageSample{form}{level}Lod"
        for form in ("", "Dref", "Proj", "ProjDref")
        for level in ("Implicit", "Explicit")
    ),
    "ImageGather",
    "ImageDrefGather",
)
SAMPLES = (*_DENSE, *(op.replace("Image", "ImageSparse") for op in _DENSE))
FETCHES = ("ImageFetch", "ImageRead", "ImageSparseFetch", "ImageSparseRead")

HANDLERS: dict[str, Handler] = {
    **dict.fromkeys(SAMPLES, _sample),
    **dict.fromkeys(FETCHES, _fetch),
    "ImageSparseTexelsResident": lambda t, i: [t.b.emit("ieq", t.word(i.operands[0]), t.b.const(0))],
    "ImageWrite": _write,
    "ImageTexelPointer": _texel_pointer,
    "ImageQuerySize": _query_size,
    "ImageQuerySizeLod": _query_size,
    "ImageQueryLevels": _query_levels,
    "ImageQuerySamples": _query_samples,
    "ImageQueryLod": _query_lod,
    "SampledImage": _combine,
    "Image": _combine,
}
