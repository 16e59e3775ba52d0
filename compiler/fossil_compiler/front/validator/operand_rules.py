"""The type rules of the instructions whose literals or constant operands have a say in them."""

from collections.abc import Callable, Sequence

from fossil_compiler.front.instructions.composites import NO_COMPONENT
from fossil_compiler.front.instructions.images import AXES, FETCHES, SAMPLES
from fossil_compiler.front.validator.signatures import GLSL_SIGNATURES, integers, numbers
from fossil_compiler.front.values.context import Context
from fossil_spirv import enums
from fossil_spirv.errors import Malformed, Unsupported
from fossil_spirv.operands import flags_of
from fossil_spirv.reader import Instruction
from fossil_spirv.types import Type

Rule = Callable[[Context, Instruction, Type, list[Type]], object]
"""A test of an instruction, its result's type and the types of its id operands."""


def _part(type: Type, index: int) -> Type:
    if index >= type.count:
        raise Malformed(f"the index {index} is out of range")
    return type.part(index)[0]


def _part_at(type: Type, indices: Sequence[int]) -> Type:
    for index in indices:
        type = _part(type, index)
    return type


def _construct(t: Context, instruction: Instruction, result: Type, parts: list[Type]) -> bool:
    if result.kind == "Vector":
        scalars = [part.element if part.kind == "Vector" else part for part in parts]
        alike = all(scalar.shape == result.element.shape for scalar in scalars)
        return alike and sum(part.size for part in parts) == result.size
    composite = result.kind in ("Struct", "Array", "Matrix") and len(parts) == result.count
    return composite and all(part.shape == result.part(at)[0].shape for at, part in enumerate(parts))


def _replicate(t: Context, instruction: Instruction, result: Type, parts: list[Type]) -> bool:
    return result.count > 0 and all(member.shape == parts[0].shape for member in result.members)


def _shuffle(t: Context, instruction: Instruction, result: Type, vectors: list[Type]) -> bool:
    if any(
        each.kind != "Vector" or each.element.shape != result.element.shape for each in (result, *vectors)
    ):
        return False
    indices, count = instruction.operands[2:], vectors[0].size + vectors[1].size
    return len(indices) == result.size and all(at < count or at == NO_COMPONENT for at in indices)


def _access_chain(t: Context, instruction: Instruction, result: Type, types: list[Type]) -> bool:
    base, *indices = types
    if base.kind != "Pointer" or result.storage != base.storage:
        return False
    if not all(integers(index) and index.size == 1 for index in indices):
        return False
    part = base.element
    for key in instruction.operands[2 if "Ptr" in instruction.op else 1 :]:
        if part.kind == "Struct":
            part = _part(part, t.constant(key))
        elif part.kind in ("Array", "Matrix", "Vector"):
            part = part.element
        else:
            raise Malformed(f"a {part.kind} has no parts")
    return part.shape == result.element.shape


def _array_length(t: Context, instruction: Instruction, result: Type, types: list[Type]) -> bool:
    if types[0].storage not in ("Uniform", "StorageBuffer") or types[0].element.kind != "Struct":
        return False
    array = _part(types[0].element, instruction.operands[1])
    return array.kind == "Array" and integers(result) and result.size == 1


def _variable(t: Context, instruction: Instruction, result: Type, initial: list[Type]) -> bool:
    matches = result.storage == enums.STORAGE_CLASSES[instruction.operands[0]]
    return matches and all(each.shape == result.element.shape for each in initial)


def _scalar_constant(t: Context, instruction: Instruction, result: Type, _: list[Type]) -> bool:
    return result.kind in ("Int", "Float") and len(instruction.operands) == 1 + (result.width == 64)


def _extended(t: Context, instruction: Instruction, result: Type, types: list[Type]) -> object:
    """`types` leave out the instruction set."""
    entry = enums.GLSL_INSTRUCTIONS.get(instruction.operands[1])
    if entry is None or entry.name not in GLSL_SIGNATURES:
        raise Malformed(f"GLSL.std.450 has no instruction {instruction.operands[1]}")
    return len(types) == len(entry.operands) and GLSL_SIGNATURES[entry.name](result, *types)


def _has(type: Type, fewest: int, most: int = 4) -> bool:
    """Whether it is so many numbers, which an image instruction can take."""
    if type.width == 64:
        raise Unsupported("64-bit operands of image instructions")
    return numbers(type) and fewest <= type.size <= most


def _image_operands_fit(t: Context, image: Type, words: tuple[int, ...]) -> bool:
    axes = AXES[image.dim]
    for name, ids in flags_of("ImageOperands", words).items():
        for type in map(t.types.__getitem__, ids):
            if name.endswith("Offsets"):
                fits = type.kind == "Array" and type.count == 4 and _has(type.element, 2, 2)
            elif name.endswith("Offset"):
                fits = _has(type, 1, axes)
            else:
                fits = _has(type, axes, axes) if name == "Grad" else _has(type, 1, 1)
            if not fits:
                raise Malformed(f"its {name} does not fit the image")
    return True


def _texel_of(instruction: Instruction, result: Type) -> Type:
    if "Sparse" not in instruction.op:
        return result
    if (result.kind, result.count) != ("Struct", 2) or not (
        integers(result.element) and result.element.size == 1
    ):
        raise Malformed("its result is no pair of a residency code and a texel")
    return result.members[1]


def _sample(t: Context, instruction: Instruction, result: Type, types: list[Type]) -> bool:
    op, texel = instruction.op, _texel_of(instruction, result)
    if types[0].kind != "SampledImage":
        return False
    image, fixed = types[0].element, 3 if "Dref" in op or "Gather" in op else 2
    if image.multisampled or image.dim in ("Buffer", "SubpassData"):
        raise Malformed("this image cannot be sampled")
    coordinates = AXES[image.dim] + (op != "ImageQueryLod" and (image.arrayed or "Proj" in op))
    count = 2 if op == "ImageQueryLod" else 4 if "Gather" in op else None
    if not (_has(types[1], coordinates) and _has(texel, count or 1, count or 4)):
        return False
    if "Gather" not in op and {"Offsets", "ConstOffsets"} & {
        *flags_of("ImageOperands", instruction.operands[fixed:])
    }:
        return False
    extra = all(_has(type, 1, 1) for type in types[2:fixed])
    return extra and _image_operands_fit(t, image, instruction.operands[fixed:])


def _addresses_texel(image: Type, coordinates: Type) -> bool:
    layered = image.arrayed and image.dim != "Cube"
    return image.kind == "Image" and _has(coordinates, AXES[image.dim] + layered)


def _fetch(t: Context, instruction: Instruction, result: Type, types: list[Type]) -> bool:
    writes = instruction.op == "ImageWrite"
    texel = types[2] if writes else _texel_of(instruction, result)
    fits = _addresses_texel(types[0], types[1]) and _has(texel, 1)
    return fits and _image_operands_fit(t, types[0], instruction.operands[2 + writes :])


def _texel_pointer(t: Context, instruction: Instruction, result: Type, types: list[Type]) -> bool:
    pointer, coordinates, sample = types
    if pointer.kind != "Pointer" or result.storage != "Image":
        return False
    return (
        _addresses_texel(pointer.element, coordinates) and _has(sample, 1, 1) and _has(result.element, 1, 1)
    )


def _query(t: Context, instruction: Instruction, result: Type, types: list[Type]) -> bool:
    image, *level = types
    if image.kind != "Image" or not integers(result) or not all(_has(each, 1, 1) for each in level):
        return False
    if "Size" not in instruction.op:
        return image.dim != "Buffer" and _has(result, 1, 1)
    count = (2 if image.dim == "Cube" else AXES[image.dim]) + image.arrayed
    return _has(result, count, count)


def _combines(result: Type, image: Type) -> bool:
    return result.kind == "SampledImage" and result.element.shape == image.shape


_ROWS: dict[str, Rule] = {
    "CompositeConstruct ConstantComposite SpecConstantComposite": _construct,
    "CompositeConstructReplicateEXT": _replicate,
    "ConstantCompositeReplicateEXT SpecConstantCompositeReplicateEXT": _replicate,
    "CompositeExtract": lambda t, i, result, types: _part_at(types[0], i.operands[1:]).shape == result.shape,
    "CompositeInsert": lambda t, i, result, types: (
        result.shape == types[1].shape and _part_at(result, i.operands[2:]).shape == types[0].shape
    ),
    "VectorShuffle": _shuffle,
    "AccessChain InBoundsAccessChain PtrAccessChain InBoundsPtrAccessChain": _access_chain,
    "ArrayLength": _array_length,
    "Variable": _variable,
    "Constant SpecConstant": _scalar_constant,
    "ConstantTrue ConstantFalse SpecConstantTrue SpecConstantFalse": lambda t, i, result, _: (
        result.kind == "Bool"
    ),
    "ExtInst": _extended,
    " ".join((*SAMPLES, "ImageQueryLod")): _sample,
    " ".join((*FETCHES, "ImageWrite")): _fetch,
    "ImageTexelPointer": _texel_pointer,
    "ImageQuerySize ImageQuerySizeLod ImageQueryLevels ImageQuerySamples": _query,
    "SampledImage": lambda t, i, result, types: _combines(result, types[0]) and types[1].kind == "Sampler",
    "Image": lambda t, i, result, types: _combines(types[0], result),
}
RULES = {name: rule for names, rule in _ROWS.items() for name in names.split()}
