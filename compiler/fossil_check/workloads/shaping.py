"""Seeded workloads, shaped by the types that a shader reads so that its loops end and its indices fit."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fossil_check.binary import Varying
from fossil_check.interpreter import Interpreter
from fossil_check.interpreter.access import image_field
from fossil_check.interpreter.datatypes import ImageType, MatrixLayout, Type
from fossil_check.interpreter.formats import vertex_format
from fossil_check.interpreter.images import shape_of, suits
from fossil_check.interpreter.inputs import RASTERISER, attributes_of, is_multiview, varying_key
from fossil_check.interpreter.program import Slot, Variable
from fossil_check.interpreter.state import MemoryKey, is_buffer, is_storage_buffer
from fossil_check.interpreter.values import F16, F32, F64, FLOAT_TYPES, U32, Array, Scalar
from fossil_check.workload import (
    ADDRESSED,
    FIRST_ADDRESS,
    WAVE,
    Descriptor,
    Dispatch,
    Fold,
    Fragments,
    Image,
    VertexBuffer,
    Vertices,
    Workload,
)
from fossil_check.workloads.hints import descriptor_elements, punned_words
from fossil_spirv.errors import Unsupported
from fossil_spirv.pipeline import Pipeline

MAX_BUFFER_BYTES = 16 << 20
_ADDRESS_STEP = 1 << 17
_BUFFERS_PER_POINTER = 3
_VERTICES = 48
_SAMPLES, _STORED_SAMPLES, _IMAGE_SAMPLES = 4, 8, 16
_SAMPLE_POSITIONS = np.array([[9, 5], [7, 11], [13, 9], [5, 3], [3, 13], [1, 7], [11, 15], [15, 1]]) / 16
_FLOAT_CONTROLS = ("DenormPreserve", "DenormFlushToZero", "SignedZeroInfNanPreserve", "FPFastMathDefault")

Varyings = dict[tuple[int, int], Array]


class Shape(NamedTuple):
    floats: str
    parameters: str  # the integers of uniform buffers and push constants
    data: str  # all other integers
    diverges: bool = True  # whether instances, layers and flat integers differ within the wave


_SHAPES = (
    Shape("positive", "few", "small"),
    Shape("signed", "small", "bits"),
    Shape("coarse", "compared", "compared"),
    Shape("positive", "large", "small", diverges=False),
    Shape("wide", "flags", "signed"),
    Shape("signed", "mixed", "small", diverges=False),
    Shape("small", "compared", "flags"),
    Shape("positive", "ones", "flags", diverges=False),
    Shape("coarse", "mixed", "few"),
    Shape("wide", "round", "small", diverges=False),
    Shape("positive", "sparse", "bits", diverges=False),
)
EDGE_CASES = -1
"""The attempt with denormals, infinities and ties, for shaders that define them."""


def shape_for(attempt: int) -> Shape:
    return Shape("edge", "few", "small") if attempt == EDGE_CASES else _SHAPES[attempt % len(_SHAPES)]


def defines_edge_cases(interpreter: Interpreter) -> bool:
    return any(name in _FLOAT_CONTROLS for name, _ in interpreter.program.modes)


# Attempts with one workgroup, whose counts let one invocation do any work, or all, or all for several turns.
ONE_WORKER, ALL_WORKERS, SEVERAL_TURNS = 10_003, 10_007, 10_011
_BY_WORKERS = {ONE_WORKER: "ones", ALL_WORKERS: "workgroup", SEVERAL_TURNS: "workgroups"}


def _is_unsized(block: Type) -> bool:
    return block.kind == "struct" and any(part.kind == "array" and not part.length for part in block.parts)


def _folds(descriptor: Descriptor, block: Type, size: int) -> dict[Descriptor, Fold]:
    """The period is an odd number of elements, so that an index without its high bits finds another."""
    first, unit = block.members[-1]["Offset"][0], math.lcm(block.parts[-1].stride(MatrixLayout()), 16)
    start = first + -first % 16
    units = (size - start) // unit - 1 | 1
    return {descriptor: Fold(start, units * unit)} if units > 2 else {}


def linked(varyings: Varyings, supplied: Sequence[Varying]) -> Varyings:
    """With the equalities and constants of the vertex shader."""
    kept = {key: bits for key, bits in varyings.items() if key[0] >= RASTERISER}
    by_slot: dict[int, Array] = {}
    for location, component, slot, constant in supplied:
        if (own := varyings.get((location, component))) is not None:
            if constant is not None:
                own = np.full_like(own, constant)
            kept[location, component] = own if slot is None else by_slot.setdefault(slot, own)
    return kept


class Shaper:
    """One workload. `supplied` is what a linked vertex shader provides; None is everything."""

    def __init__(
        self,
        interpreter: Interpreter,
        seed: int,
        attempt: int,
        supplied: Sequence[Varying] | None = None,
        pipeline: Pipeline | None = None,
    ) -> None:
        self.program, self.attribute_state = interpreter.program, interpreter.attributes
        self.pipeline = pipeline or Pipeline((self.program.shader,))
        self.multiview = is_multiview(self.program, self.pipeline)
        self.view_index = (attempt + 1) % 3 if self.multiview else 0
        self.attempt, self.supplied = attempt, supplied
        self.shape = shape_for(attempt)
        self.random = np.random.default_rng([seed, attempt + 1])
        self._pointees: list[int] = []  # the type of the pointers to each addressed buffer
        self._turns: Counter[int] = Counter()
        if attempt in _BY_WORKERS:
            self.shape = Shape("positive", _BY_WORKERS[attempt], "few")

    def workload(self) -> Workload:
        stage = self.program.shader.stage
        invocations = (
            self._vertices() if stage == "vs" else self._fragments() if stage == "fs" else self._dispatch()
        )
        workload = Workload(stage, invocations, view_index=self.view_index, robust=self.pipeline.robust)
        for variable in self.program.variables.values():
            descriptors = [
                (*variable.binding, element) for element in descriptor_elements(self.program, variable)
            ]
            if variable.storage == "PushConstant":
                workload.push_constants = max(
                    workload.push_constants, self._buffer(variable).tobytes(), key=len
                )
            elif is_buffer(variable):
                for descriptor in descriptors:
                    data, alias = self._buffer(variable), workload.buffers.get(descriptor)
                    workload.buffers[descriptor] = data if alias is None else self._aliased(alias, data)
                    if _is_unsized(variable.resource) and variable.id not in self.program.measured:
                        workload.folds |= _folds(descriptor, variable.resource, len(data))
            elif variable.storage == "UniformConstant":
                if variable.resource.kind in ("sampler", "sampled image"):
                    workload.samplers += descriptors
                if type_ := variable.resource.image:
                    images = getattr(workload, image_field(variable))
                    replaces = descriptors[0] in images and self.random.random() < 0.5
                    for descriptor in descriptors:
                        if replaces or descriptor not in images:
                            images[descriptor] = self._image(descriptor, type_)
        # Filling one of these can add others.
        for element, pointer in enumerate(self._pointees):
            key = (*ADDRESSED, element)
            workload.buffers[key] = self._pointee(self.program.types[pointer].element)
            workload.addresses[key] = FIRST_ADDRESS + element * _ADDRESS_STEP
        return workload

    def retype(self, workload: Workload, uses: Mapping[MemoryKey, ImageType]) -> bool:
        """Gives each image of a heap the type that it is used as. Returns whether any changed."""
        changed = False
        for (kind, descriptor), type_ in uses.items():
            images = getattr(workload, kind)
            if descriptor in images and not suits(images[descriptor], type_):
                images[descriptor], changed = self._image(descriptor, type_), True
        return changed

    def _address(self, pointer: int) -> int:
        """Of a buffer for this type of pointer. The first few pointers get one each."""
        own = [element for element, each in enumerate(self._pointees) if each == pointer]
        self._turns[pointer] += 1
        if len(own) < _BUFFERS_PER_POINTER:
            self._pointees.append(pointer)
            return FIRST_ADDRESS + (len(self._pointees) - 1) * _ADDRESS_STEP
        return FIRST_ADDRESS + own[self._turns[pointer] % len(own)] * _ADDRESS_STEP

    def _pointee(self, type_: Type) -> Array:
        """Shaders step through memory by adding to an address, so the type is repeated."""
        if not _is_unsized(type_):
            alignment = max((scalar.bits // 8 for scalar in type_.rows), default=4)
            stride = (int(type_.offsets(MatrixLayout()).max(initial=0)) // alignment + 1) * alignment
            array = Type("array", parts=(type_,), decorations={"ArrayStride": (stride,)})
            type_ = Type("struct", parts=(array,), members=({"Offset": (0,)},))
        return self._block(type_, self.shape.data)[: _ADDRESS_STEP - 1024]

    def _aliased(self, first: Array, second: Array) -> Array:
        """Two views of one binding: the attempts take turns to suit each."""
        shorter, longer = sorted((first, second), key=len)
        if self.attempt % 2 == (shorter is first):
            return longer
        return np.concatenate([shorter, longer[len(shorter) :]])

    def _floats(self, count: int, bits: int) -> Array:
        random, style = self.random, self.shape.floats
        if style == "coarse":
            return random.choice([0.0, 0.0, -0.0, 1.0, 1.0, 1.0, 0.5, 0.25, 2.0, 3.0, -1.0, -0.5], count)
        if style == "wide":
            sizes = np.exp2(random.uniform(-4, 6, count))
            return np.where(random.random(count) < 0.25, -sizes, sizes)
        if style == "edge":
            limits = np.finfo(FLOAT_TYPES[bits])
            edges = [0.0, 3e-6, 1 + 2.0**-11, np.inf, np.nan]
            edges += [float(limits.max), float(limits.smallest_normal), 5 * float(limits.smallest_subnormal)]
            special = random.choice(edges, count) * random.choice([1, -1], count)
            return np.where(random.random(count) < 0.3, special, random.uniform(-2, 2, count))
        low, high = {"positive": (0.05, 1.25), "signed": (-1.5, 1.5), "small": (0.002, 0.3)}[style]
        return random.uniform(low, high, count)

    def _integers(self, count: int, style: str) -> Array:
        random = self.random
        if style == "compared":
            pool = np.array([0, 1, 2, *sorted(number % (1 << 62) for number in self.program.compared)])
            return random.choice(np.concatenate([pool, pool, pool, pool + 1]), count)
        if style in ("mixed", "bits"):
            other = self._integers(count, "large") if style == "mixed" else random.integers(0, 1 << 32, count)
            return np.where(random.random(count) < 0.5, other, self._integers(count, "small"))
        if style == "round":
            # The second time, every length holds a whole block, of the largest that shaders commonly use.
            return random.choice([256] if self.attempt // len(_SHAPES) == 1 else [32, 64, 256], count)
        if style.startswith("workgroup"):
            return np.full(count, math.prod(self.program.workgroup_size) * (1 if style == "workgroup" else 3))
        if style == "sparse":
            return random.choice([0, 1, 1, 1, 256], count)
        ranges = {
            "few": (1, 5),
            "small": (0, 4),
            "flags": (0, 2),
            "ones": (1, 2),
            "large": (24, 100),
            "signed": (-4, 9),
        }
        return random.integers(*ranges[style], count)

    def _wide(self, scalar: Scalar, count: int, style: str) -> Array:
        pointers = [scalar.pointer] if scalar.pointer else list(self.program.addressed)
        # In a shader that turns integers into pointers, any 64-bit integer may be an address.
        if pointers and (scalar.pointer or self.attempt % 5 != 4):
            turns = range(self.attempt, self.attempt + min(count, _BUFFERS_PER_POINTER * len(pointers)))
            return np.resize([self._address(pointers[turn % len(pointers)]) for turn in turns], count).astype(
                np.int64
            )
        numbers = self._integers(count, style).astype(np.int64)
        return numbers | self._integers(count, style) << 32 if style == "bits" else numbers

    def _bits(self, scalar: Scalar, count: int, integers: str) -> Array:
        if scalar.wide:
            return self._wide(scalar, count // 2, integers).view(np.uint32)
        if scalar.kind == "float":
            bits: Array = self._floats(count, scalar.bits).astype(FLOAT_TYPES[scalar.bits])
            return bits.view(f"u{scalar.bits // 8}")
        return self._integers(count, integers).astype(f"u{scalar.bits // 8}")

    def _buffer(self, variable: Variable) -> Array:
        integers = self.shape.data if is_storage_buffer(variable) else self.shape.parameters
        data = self._block(variable.resource, integers, variable.id in self.program.measured)
        # A shader may also pick a float's bits apart, so some attempts keep to the declared types.
        for owner, offset, stride, kind in punned_words(self.program) if self.attempt % 3 != 2 else ():
            if owner == variable.id and not (stride and self.attempt % 3):
                words = data.view(np.uint32)[offset // 4 :]
                words = words[:: max(stride // 4, 1)] if stride else words[:1]
                words[:] = self._bits(U32 if kind == "float" else F32, len(words), integers)
        return data

    def _block(self, block: Type, integers: str, measured: bool = False) -> Array:
        pieces, size = [(block, block.offsets(MatrixLayout()))], 0
        if _is_unsized(block):
            array, member = block.parts[-1], block.members[-1]
            stride = array.stride(MatrixLayout())
            length = max(
                min(
                    max(8192 // stride, 4 * math.prod(self.program.workgroup_size), 256), (1 << 18) // stride
                ),
                4,
            )
            if measured and self.attempt % 3 != 1:
                length = 3 + self.attempt % 3  # a loop may run over all of it
            sized = Type(
                "array",
                array.element.size * length,
                parts=array.parts,
                length=length,
                decorations=array.decorations,
            )
            pieces.append((sized, member["Offset"][0] + sized.offsets(MatrixLayout.of(member))))
            size = member["Offset"][0] + stride * length
        if not size:
            size = (int(pieces[0][1].max(initial=0)) // 16 + 1) * 16
        if size > MAX_BUFFER_BYTES:
            raise Unsupported(f"a buffer of more than {MAX_BUFFER_BYTES >> 20} MiB")
        data = self.random.integers(0, 256, -(-size // 4) * 4, np.uint8)
        for type_, offsets in pieces:
            for scalar, rows in type_.rows.items():
                bits = self._bits(scalar, len(rows), integers)
                words = data[: len(data) - len(data) % bits.itemsize].view(bits.dtype)
                words[offsets[rows] // bits.itemsize] = bits
            if self.program.addresses_in_pairs and len(type_.pairs):
                rows = np.column_stack([type_.pairs, type_.pairs + 1]).ravel()
                data.view(np.uint32)[offsets[rows] // 4] = self._bits(Scalar("int", 64), len(rows), integers)
        return data

    def _image(self, descriptor: Descriptor, type_: ImageType) -> Image:
        dimension, arrayed = shape_of(type_)
        variety = (descriptor[1] + descriptor[2]) % 5
        width = 320 + variety if dimension == "buffer" else 40 + 2 * variety
        height = {"1d": 1, "buffer": 1, "cube": width}.get(
            dimension, 36 if type_.dimension != "cube" else width
        )
        depth = (
            6 * (1 + type_.arrayed) if type_.dimension == "cube" else 9 if arrayed or dimension == "3d" else 1
        )
        samples = (_STORED_SAMPLES if type_.storage else _IMAGE_SAMPLES) if type_.multisampled else 1
        has_texels = type_.storage or dimension == "buffer"
        levels = 1 if has_texels or type_.multisampled else 4 + variety % 2
        image = Image(descriptor, dimension, arrayed, type_.numeric, (width, height, depth), levels, samples)
        if has_texels:
            shape = (samples, depth, height, width, type_.channels)
            scalar = F32 if type_.numeric == "float" else U32
            image.texels = self._bits(scalar, math.prod(shape), self.shape.data).reshape(shape)
        return image

    def _per_quad(self, numbers: Array) -> Array:
        """One number for each of the 16 quads, or the first for all."""
        return (numbers if self.shape.diverges else numbers[..., :1].repeat(16, -1)).repeat(4, -1)

    def _alone(self, live: Array) -> Array:
        """Now and then only one invocation, whose writes and atomics then race with nothing."""
        if self.program.writes and self.attempt % 4 == 3:
            return np.isin(np.arange(WAVE), live.argmax())
        return live

    def _vertices(self) -> Vertices:
        random = self.random
        attributes = attributes_of(self.program, self.attribute_state).values()
        buffers = {}
        for binding in sorted({attribute.binding for attribute in attributes}):
            own = [
                (each.offset, vertex_format(each.format)) for each in attributes if each.binding == binding
            ]
            stride = max(offset + format_.bytes for offset, format_ in own) + 7 & ~3
            data = random.integers(0, 256, (_VERTICES + 4, stride), np.uint8)
            for offset, (numeric, fields) in own:
                if numeric in ("float", "uint", "sint") and fields[0][1] % 8 == 0:
                    scalar = Scalar("float" if numeric == "float" else "int", fields[0][1])
                    bits = self._bits(scalar, len(data) * len(fields) * (1 + scalar.wide), self.shape.data)
                    columns = bits.view(np.uint8).reshape(len(data), -1)
                    data[:, offset : offset + columns.shape[1]] = columns
            buffers[binding] = VertexBuffer(data.ravel(), stride)
        # Many vertex shaders index a table of three to six corners.
        vertex_id = np.where(
            random.random(WAVE) < 0.5, random.integers(0, 4, WAVE), random.integers(0, _VERTICES, WAVE)
        )
        instance_id = self._per_quad(random.integers(0, 3, 16))
        live = np.arange(WAVE) < (WAVE if self.attempt % 3 == 1 else random.integers(37, 60))
        base_vertex, base_instance = (
            1 + self.attempt % 2 if self.attempt % 3 < 2 else 0,
            (self.attempt + 1) % 3,
        )
        return Vertices(
            self._alone(live),
            vertex_id.astype(np.uint32),
            instance_id.astype(np.uint32),
            base_vertex,
            base_instance,
            1 + self.attempt % 2,
            buffers,
        )

    def _varying(self, slot: Slot) -> Array:
        if slot.scalar.kind != "float":
            numbers = self._bits(slot.scalar, 48, "small" if slot.builtin else self.shape.data).reshape(3, 16)
            widened = numbers.view(f"i{numbers.itemsize}") if slot.scalar.signed else numbers
            return self._per_quad(widened.astype(np.uint32))
        corners = self._floats(48, slot.scalar.bits).reshape(3, 16)
        # Where the corners are equal the input is exact, so precise arithmetic is checked bit for bit.
        even = slice(1, None, 2 if self.shape.floats in ("coarse", "edge") else 5)
        corners[1:, even] = corners[0, even]
        corners = (
            corners.astype(np.float16 if slot.scalar == F16 else np.float32)
            .astype(np.float32)
            .view(np.uint32)
        )
        return self._per_quad(corners) if "Flat" in slot.decorations else corners.repeat(4, 1)

    def _varyings(self, inputs: Iterable[Slot]) -> Varyings:
        varyings: Varyings = {}
        for slot in inputs:
            if slot.scalar == F64:
                words = self._per_quad(
                    self._floats(48, 64).view(np.uint32).reshape(48, 2).T.reshape(2, 3, 16)
                )
                varyings |= {word[1:3]: words[n] for n, word in enumerate(slot.words())}
            elif key := varying_key(slot):
                varyings[key] = self._varying(slot)
        return varyings if self.supplied is None else linked(varyings, self.supplied)

    def _fragments(self) -> Fragments:
        random = self.random
        inputs = self.program.inputs()
        lane = np.arange(WAVE)
        corner = np.array([lane & 1, lane >> 1 & 1])
        live = (random.random(WAVE) < 0.85) & (lane < (WAVE if self.attempt % 3 == 1 else 56))
        if self.program.uses_subgroups and self.attempt % 3 != 2:
            live = live[::4].repeat(4)  # without helpers, which may or may not take part
        barycentrics = {}
        for name in (
            "persp_sample",
            "persp_center",
            "persp_centroid",
            "linear_sample",
            "linear_center",
            "linear_centroid",
        ):
            # Multiples of a power of two, so that they are exactly affine in a quad.
            start, slopes = random.integers(256, 1792, (2, 16)), random.integers(-128, 129, (2, 2, 16))
            weights = start.repeat(4, 1) + (slopes.repeat(4, 2) * corner).sum(1)
            barycentrics[name] = (weights / 4096).astype(np.float32)
        if self.pipeline.sample_shading:
            # Vulkan then lets any input be interpolated at the sample.
            barycentrics = {name: barycentrics[f"{name.partition('_')[0]}_sample"] for name in barycentrics}
        per_sample = self.pipeline.sample_shading or any(
            slot.builtin in ("SampleId", "SamplePosition") or "Sample" in slot.decorations for slot in inputs
        )
        sample_index = random.integers(0, _SAMPLES, 16).repeat(4)
        places = np.concatenate([[0], 1 + random.permutation(255)[:15]])
        quads = np.array(np.divmod(places, 16)).repeat(4, 1)
        within = _SAMPLE_POSITIONS[sample_index].T if per_sample else 0.5
        position = np.array(
            [*(2 * quads + corner + within), random.uniform(0.05, 0.95, WAVE), random.uniform(0.5, 2, WAVE)]
        )
        layer = self._per_quad(random.integers(0, 4, 16))
        coverage = random.integers(1, 1 << _SAMPLES, WAVE) | per_sample << sample_index
        return Fragments(
            live=self._alone(live),
            varyings=self._varyings(inputs),
            barycentrics=barycentrics,
            position=position.astype(np.float32),
            front_face=(random.random(16) < 0.5).repeat(4),
            sample_index=sample_index.astype(np.uint32),
            layer=(np.full(WAVE, self.view_index) if self.multiview else layer).astype(np.uint32),
            coverage=(coverage * live).astype(np.uint32),
            per_sample=per_sample,
            coarse=self._coarse(),
            sample_positions=_SAMPLE_POSITIONS.astype(np.float32),
        )

    def _coarse(self) -> Array:
        if not self.program.reads("ShadingRateKHR"):
            return np.zeros((2, WAVE), np.uint32)
        return self.random.integers(0, 2, (2, 16), np.uint32).repeat(4, 1)

    def _dispatch(self) -> Dispatch:
        """The groups differ in x, since many shaders read no other axis."""
        size = math.prod(self.program.workgroup_size)
        if size > 1024 or not size:
            raise Unsupported(f"a workgroup of {size} invocations")
        if self.attempt % 4 == 3:
            return Dispatch((1, 1, 1), [(0, 0, 0)])
        others = [(1, 0, 0), (2, 1, 0)] if self.attempt % 2 == 0 else [(1, 1, 1), (2, 0, 1)]
        groups = [(0, 0, 0), *others[: 2 if size <= 16 else 1]]
        if size > 256:
            groups = [groups[self.attempt % 4 == 1]]
        return Dispatch((4, 3, 2), groups)
