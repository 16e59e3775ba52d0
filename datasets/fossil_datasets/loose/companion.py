"""The stages that complete a loose shader's pipeline.

A driver links a pipeline's stages: it removes outputs that nobody reads, forwards constant and
repeated ones, and moves arithmetic across the boundary. So a companion threads one integer through
all its inputs and outputs. The integer starts from a value that only its own stage has, and is
multiplied between steps, so that no output is constant or equal to another and no part of the work
can move into the user's shader. `linking` keeps the user's work out of the companions across the
rasteriser, and `_read_all` and `_read_back` do so where stages are linked all the same.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby

from fossil_datasets.loose.builder import BUILTINS, Builder
from fossil_datasets.loose.declarations import leaves
from fossil_datasets.loose.reflection import Shader, Variable
from fossil_datasets.pipeline import COMPANION
from fossil_spirv import enums
from fossil_spirv.reader import Decorations
from fossil_spirv.types import Type, number, repeated

MAX_PATCH_POINTS = 32

_COPIED = (
    "Location",
    "Component",
    "Flat",
    "NoPerspective",
    "Patch",
    "BuiltIn",
    "Block",
    "PerPrimitiveEXT",
    "XfbBuffer",
)
_MULTIPLIER = 0x9E3779B1
_WORKGROUP, _INVOCATION = 2, 4  # Scopes
_ONE_EIGHTH = 0x3E000000
_INT = number("Int", 32, signed=True)
_FLOAT = number("Float", 32)
_UINT = number("Int", 32)
_UVEC3 = repeated("Vector", _UINT, 3)
_VEC4 = repeated("Vector", _FLOAT, 4)
_SEEDS = {
    "vs": ("VertexIndex", _INT),
    "tcs": ("InvocationId", _INT),
    "tes": ("TessCoord", repeated("Vector", _FLOAT, 3)),
    "fs": ("FragCoord", _VEC4),
    **dict.fromkeys(("task", "mesh"), ("WorkgroupId", _UVEC3)),
}
_DOMAIN_POINTS = {"Quads": 4, "Triangles": 3, "Isolines": 2}
# Either tessellation stage may state these; the companion adds the first of a group that is missing.
_TESSELLATION_MODES = (
    tuple(_DOMAIN_POINTS),
    ("SpacingEqual", "SpacingFractionalEven", "SpacingFractionalOdd"),
    ("VertexOrderCcw", "VertexOrderCw"),
)


def companions(shader: Shader) -> dict[str, bytes]:
    """The SPIR-V of each other stage that a pipeline around `shader` needs."""
    if shader.follows_mesh:
        return {"mesh": _MeshFeeder("mesh", shader).build((), shader.inputs)}
    varyings = [
        v for v in shader.outputs if not v.has("BuiltIn") and v.decorations.get("Stream", (0,)) == (0,)
    ]
    needed: dict[str, tuple[Sequence[Variable], Sequence[Variable]]] = {}
    if shader.stage in ("tcs", "gs", "fs"):
        needed["vs"] = (), shader.inputs
    if shader.stage == "tcs":
        needed["tes"], needed["fs"] = (shader.outputs, ()), ((), ())
    if shader.stage == "tes":
        needed["vs"], needed["tcs"] = ((), ()), ((), shader.inputs)
    if shader.stage == "task":
        needed["mesh"], needed["fs"] = ((), ()), ((), ())
    if shader.stage == "mesh" and shader.task_payload:
        needed["task"] = (), ()
    if shader.stage in ("vs", "tes", "gs", "mesh"):
        needed["fs"] = varyings, ()
    return {stage: _Companion(stage, shader).build(*interface) for stage, interface in needed.items()}


def tame_vertex_companion(shader: Shader) -> bytes:
    """For executing a fragment shader: its outputs are small numbers, where the usual one's are any bits."""
    return _TameCompanion("vs", shader).build((), shader.inputs)


def patch_points(shader: Shader) -> int:
    """GLSL declares every patch with the largest size, so then the shader's own output is a guide."""
    declared = max((variable.vertices for variable in shader.inputs), default=0)
    if 0 < declared < MAX_PATCH_POINTS:
        return declared
    if "OutputVertices" in shader.modes:
        return min(shader.modes["OutputVertices"][0], MAX_PATCH_POINTS)
    return next((points for domain, points in _DOMAIN_POINTS.items() if domain in shader.modes), 4)


def _builtin(name: str, type: Type, **decorations: tuple[int, ...]) -> Variable:
    return Variable(type, {"BuiltIn": (BUILTINS[name],), **decorations})


def _builtin_name(variable: Variable, path: tuple[int, ...]) -> str | None:
    decorations = variable.decorations
    if variable.type.kind == "Struct" and path:
        decorations = variable.type.member_decorations[path[0]]
    return enums.BUILTINS.get(decorations["BuiltIn"][0], "?") if "BuiltIn" in decorations else None


def _copied(decorations: Decorations) -> Decorations:
    return {name: decorations[name] for name in _COPIED if name in decorations}


def _words(output: Variable) -> Iterator[tuple[int, int]]:
    """The location and component of each 32 bits that it takes."""
    for slot in output.slots():
        for word in range(slot.components * (2 if slot.scalar.width == 64 else 1)):
            yield divmod(4 * slot.location + slot.component + word, 4)


def _as_floats(output: Variable) -> Iterator[Variable]:
    """Inputs that cover it, for the drivers that link a fragment companion.

    Mesa 22 forwards values to a load, and not to an explicit interpolation. It crashes on the interpolation
    of an input that it has removed for lack of a writer, and removes none that names a feedback buffer.
    """
    kept: Decorations = {"XfbBuffer": (0,)}
    if output.has("PerPrimitiveEXT"):
        kept = {"PerPrimitiveEXT": (), "Flat": ()}
    for location, words in groupby(_words(output), key=lambda word: word[0]):
        components = [component for _, component in words]
        type = repeated("Vector", _FLOAT, len(components)) if components[1:] else _FLOAT
        yield Variable(type, {"Location": (location,), "Component": (components[0],), **kept})


def _as_arrays(outputs: Sequence[Variable]) -> Iterator[Variable]:
    """An input over all locations of a vertex, and one over those of the patch.

    Mesa forwards nothing to an array with a computed index, unless it has a single element.
    """
    for is_patch in (False, True):
        locations = [word[0] for each in outputs if each.has("Patch") == is_patch for word in _words(each)]
        if locations:
            first = min(*locations, max(max(locations) - 1, 0))
            array = repeated("Array", _VEC4, max(max(locations) + 1 - first, 2))
            patch: Decorations = {"Patch": ()} if is_patch else {}
            yield Variable(array, {"Location": (first,), **patch}, 0 if is_patch else MAX_PATCH_POINTS)


class _Companion:
    def __init__(self, stage: str, shader: Shader) -> None:
        self._stage, self._shader = stage, shader
        self._spirv = Builder(stage, COMPANION)
        self._types: dict[Type, int] = {}
        self._variables: dict[tuple[str, int], tuple[Variable, int]] = {}
        """By storage class and identity, which holding the variable keeps unique."""
        self._state = 0
        # Compilers declare all of gl_PerVertex; a capability shows which members a shader uses.
        declared = set(shader.capabilities)
        self._passed = {None, "Position"} | declared & {"ClipDistance", "CullDistance"}
        self._spirv.capabilities |= declared & {"ClipDistance", "CullDistance"}
        if "TessellationPointSize" in declared and stage in ("tcs", "tes"):
            self._spirv.capabilities.add("TessellationPointSize")
        if declared & {"TessellationPointSize", "GeometryPointSize"} and (
            stage == "vs" or "TessellationPointSize" in declared
        ):
            self._passed.add("PointSize")

    def build(self, inputs: Sequence[Variable], outputs: Sequence[Variable]) -> bytes:
        spirv = self._spirv
        self._set_modes()
        invocation = self._seed(*_SEEDS[self._stage])
        if self._stage in ("task", "mesh"):
            self._launch()
            return spirv.finish()
        self._read_all(inputs)
        for variable in outputs:
            self._write(self._pointers("Output", variable, invocation))
        if self._stage == "tcs":
            self._read_back(outputs)
        for variable in self._own_outputs(outputs):
            self._write(self._pointers("Output", variable, own=True))
        return spirv.finish()

    def _read_all(self, outputs: Sequence[Variable]) -> None:
        """The earlier stage's, such that no constant, uniform or repeated value is forwarded to this one."""
        first = self._spirv.constant(0)
        if self._stage == "fs":
            for variable in (each for output in outputs for each in _as_floats(output)):
                self._read(self._pointers("Input", variable), interpolated=not variable.has("Flat"))
            return
        for variable in (output for output in outputs if output.has("BuiltIn")):
            self._read(self._pointers("Input", variable, first))
        for variable in _as_arrays(outputs):
            self._read(self._pointers("Input", variable, first, element=self._step()))

    def _read_back(self, outputs: Sequence[Variable]) -> None:
        """Mesa moves an evaluation shader's arithmetic to an output only if nothing else reads that."""
        spirv = self._spirv
        spirv.do("ControlBarrier", *map(spirv.constant, (_WORKGROUP, _INVOCATION, 0)))
        for variable in outputs:
            self._read(self._pointers("Output", variable, spirv.constant(0)))

    def _seed(self, builtin: str, type: Type) -> int:
        spirv = self._spirv
        pointer, scalar = next(self._pointers("Input", _builtin(builtin, type), own=True))
        if builtin == "TessCoord":  # RADV with LLVM crashes on integer arithmetic with its bits.
            self._state = spirv.value("ConvertFToU", spirv.uint, spirv.value("Load", spirv.float, pointer))
        else:
            [self._state] = self._load_words(pointer, scalar)
        return self._state

    def _launch(self) -> None:
        """A task payload passes through memory, where no driver follows it, so it is only declared."""
        spirv, payload = self._spirv, self._shader.task_payload
        one = spirv.constant(1)
        count = spirv.value("BitwiseAnd", spirv.uint, self._state, one)
        variables = [spirv.variable("TaskPayloadWorkgroupEXT", self._type(payload), {})] if payload else []
        if self._stage == "task":
            spirv.end_with("EmitMeshTasksEXT", count, one, one, *variables)
        else:
            spirv.do("SetMeshOutputsEXT", count, count)

    def _use_mesh_shading(self) -> None:
        self._spirv.version = 0x10400
        self._spirv.capabilities.add("MeshShadingEXT")
        self._spirv.extensions.add("SPV_EXT_mesh_shader")

    def _set_modes(self) -> None:
        spirv = self._spirv
        if self._stage == "fs":
            spirv.modes["OriginUpperLeft"] = ()
        elif self._stage in ("task", "mesh"):
            self._use_mesh_shading()
            spirv.modes["LocalSize"] = (1, 1, 1)
            if self._stage == "mesh":
                spirv.modes.update(OutputVertices=(1,), OutputPrimitivesEXT=(1,), OutputTrianglesEXT=())
        elif self._stage != "vs":
            spirv.capabilities.add("Tessellation")
            for group in _TESSELLATION_MODES:
                spirv.modes[next((mode for mode in group if mode in self._shader.modes), group[0])] = ()
            if self._stage == "tcs":
                spirv.modes["OutputVertices"] = (patch_points(self._shader),)

    def _own_outputs(self, outputs: Sequence[Variable]) -> list[Variable]:
        if self._stage == "fs":
            return [Variable(_VEC4, {"Location": (0,)})]
        if self._stage == "tcs":
            levels = {"TessLevelOuter": 4, "TessLevelInner": 2}
            return [_builtin(name, repeated("Array", _FLOAT, n), Patch=()) for name, n in levels.items()]
        written = {_builtin_name(variable, path) for variable in outputs for path, _ in leaves(variable.type)}
        return [] if "Position" in written else [_builtin("Position", _VEC4)]

    def _pointers(
        self, storage: str, variable: Variable, vertex: int = 0, own: bool = False, element: int = 0
    ) -> Iterator[tuple[int, Type]]:
        """Declare `variable` in this stage, and point to each of its scalars that passes between stages.

        Of an array, `element` picks one element. Like `vertex`, it is the id of an index.
        """
        spirv = self._spirv
        passed = [
            leaf for leaf in leaves(variable.type) if own or _builtin_name(variable, leaf[0]) in self._passed
        ]
        if not passed:
            return
        type, decorations = self._type(variable.type), _copied(variable.decorations)
        outer = []
        if points := self._copies(storage, variable):
            type, outer = spirv.type("Array", type, spirv.constant(points)), [vertex]
        if self._stage != "fs":
            decorations = {k: v for k, v in decorations.items() if k not in ("Flat", "NoPerspective")}
        if variable.has("PerPrimitiveEXT"):
            self._use_mesh_shading()
        if (storage, id(variable)) not in self._variables:
            self._variables[storage, id(variable)] = variable, spirv.variable(storage, type, decorations)
        _, declared = self._variables[storage, id(variable)]
        for path, scalar in passed:
            indices = [*outer, *map(spirv.constant, path)]
            if element:
                if path[0]:
                    break
                indices[len(outer)] = element
            pointer_type = spirv.pointer(storage, self._type(scalar))
            yield (
                spirv.value("AccessChain", pointer_type, declared, *indices) if indices else declared,
                scalar,
            )

    def _copies(self, storage: str, variable: Variable) -> int:
        """The length of the array around a variable in this stage, or 0 if it has none."""
        if not variable.vertices or self._stage not in ("tcs", "tes"):
            return 0
        return patch_points(self._shader) if self._stage == "tcs" else MAX_PATCH_POINTS

    def _type(self, type: Type) -> int:
        if type not in self._types:
            self._types[type] = self._new_type(type)
        return self._types[type]

    def _new_type(self, type: Type) -> int:
        spirv = self._spirv
        if type.kind == "Bool":
            return spirv.type("Bool")
        if type.kind == "Pointer":
            return spirv.type("Vector", spirv.uint, 2)
        if type.is_scalar:
            if type.width in (8, 16, 64):
                spirv.capabilities.add("Int8" if type.width == 8 else f"{type.kind}{type.width}")
            if type.width == 16 and self._stage not in ("task", "mesh"):
                spirv.capabilities.add("StorageInputOutput16")
                spirv.extensions.add("SPV_KHR_16bit_storage")
            return spirv.type(type.kind, type.width, *(() if type.is_float else (int(type.signed),)))
        if type.kind != "Struct":
            count = spirv.constant(type.count) if type.kind == "Array" else type.count
            return spirv.type(type.kind, self._type(type.element), count)
        id = spirv.type("Struct", *map(self._type, type.members))
        spirv.decorate(id, _copied(type.decorations))
        for index, decorations in enumerate(type.member_decorations):
            spirv.decorate(id, _copied(decorations), index)
        return id

    def _step(self) -> int:
        spirv = self._spirv
        return spirv.value("IMul", spirv.uint, self._state, spirv.constant(_MULTIPLIER))

    def _load_words(self, pointer: int, scalar: Type, interpolated: bool = False) -> list[int]:
        spirv = self._spirv
        if interpolated:
            spirv.capabilities |= {"InterpolationFunction", "TransformFeedback"}
            value = spirv.extended("InterpolateAtCentroid", self._type(scalar), pointer)
        else:
            value = spirv.value("Load", self._type(scalar), pointer)
        if scalar.width == 64:  # a conversion would leave some of its bits dead
            words = spirv.value("Bitcast", spirv.type("Vector", spirv.uint, 2), value)
            return [spirv.value("CompositeExtract", spirv.uint, words, word) for word in (0, 1)]
        if scalar.width != 32:
            op, wide = ("FConvert", spirv.float) if scalar.kind == "Float" else ("UConvert", spirv.uint)
            value = spirv.value(op, wide, value)
        if scalar.kind == "Float" or (scalar.signed and scalar.width == 32):
            value = spirv.value("Bitcast", spirv.uint, value)
        return [value]

    def _read(self, pointers: Iterator[tuple[int, Type]], interpolated: bool = False) -> None:
        for pointer, scalar in pointers:
            self._state = self._step()
            for word in self._load_words(pointer, scalar, interpolated):
                self._state = self._spirv.value("BitwiseXor", self._spirv.uint, self._state, word)

    def _write(self, pointers: Iterator[tuple[int, Type]]) -> None:
        spirv = self._spirv
        for pointer, scalar in pointers:
            self._state = self._step()
            value = self._output_bits(scalar)
            if scalar.kind == "Float":
                value = spirv.value("Bitcast", spirv.float, value)
            if scalar.width != 32:
                value = spirv.value(
                    "FConvert" if scalar.kind == "Float" else "SConvert", self._type(scalar), value
                )
            elif scalar.signed:
                value = spirv.value("Bitcast", self._type(scalar), value)
            spirv.do("Store", pointer, value)

    def _output_bits(self, scalar: Type) -> int:
        return self._state


class _MeshFeeder(_Companion):
    """Each invocation writes a vertex and a primitive. With only one, a driver would make all inputs flat."""

    _INVOCATIONS = 3

    def build(self, inputs: Sequence[Variable], outputs: Sequence[Variable]) -> bytes:
        spirv, count = self._spirv, self._INVOCATIONS
        self._set_modes()
        spirv.modes.update(LocalSize=(count, 1, 1), OutputVertices=(count,), OutputPrimitivesEXT=(count,))
        invocation = self._seed("LocalInvocationIndex", _UINT)
        spirv.do("SetMeshOutputsEXT", spirv.constant(count), spirv.constant(count))
        for variable in outputs:
            self._write(self._pointers("Output", variable, invocation))
        for variable in (*self._own_outputs(outputs), _builtin("PrimitiveTriangleIndicesEXT", _UVEC3)):
            self._write(self._pointers("Output", variable, invocation, own=True))
        return spirv.finish()

    def _copies(self, storage: str, variable: Variable) -> int:
        return self._INVOCATIONS if storage == "Output" else 0


class _TameCompanion(_Companion):
    """It uses only integer instructions, so that a compiler's mistake about floats stays out of it."""

    def _output_bits(self, scalar: Type) -> int:
        spirv = self._spirv

        def apply(op: str, value: int, constant: int) -> int:
            return spirv.value(op, spirv.uint, value, spirv.constant(constant))

        if scalar.kind != "Float":
            return apply("ShiftRightLogical", self._state, 30)
        size = apply("IAdd", apply("ShiftRightLogical", self._state, 7), _ONE_EIGHTH)  # up to 2
        one_in_four = spirv.value(
            "BitwiseAnd", spirv.uint, *(apply("ShiftLeftLogical", self._state, bits) for bits in (8, 9))
        )
        return spirv.value("BitwiseXor", spirv.uint, size, apply("BitwiseAnd", one_in_four, 1 << 31))
