"""Building vectors, matrices, arrays and structures, taking them apart, and matrix products."""

from collections.abc import Sequence

from fossil_compiler.front.instructions.storage import mark_nonuniform
from fossil_compiler.front.values.context import Context, Handler, Value
from fossil_compiler.front.values.formulas import dot, mul
from fossil_compiler.ir.indexing import pick, replaced
from fossil_compiler.ir.nodes import Node
from fossil_compiler.ir.opcodes import CONST
from fossil_compiler.ir.variables import CHOSEN_HANDLE
from fossil_spirv.errors import Unsupported
from fossil_spirv.reader import Instruction
from fossil_spirv.types import Type, limit_scalars

NO_COMPONENT = 0xFFFFFFFF


def _span(type: Type, indices: Sequence[int]) -> slice:
    offset = 0
    for index in indices:
        type, start = type.part(index)
        offset += start
    return slice(offset, offset + type.size)


def _extract(t: Context, instruction: Instruction) -> Value:
    composite = instruction.operands[0]
    return t.values[composite][_span(t.types[composite], instruction.operands[1:])]


def _insert(t: Context, instruction: Instruction) -> Value:
    part, composite, *indices = instruction.operands
    scalars = list(t.values[composite])
    scalars[_span(t.types[composite], indices)] = t.values[part]
    return scalars


def construct(t: Context, instruction: Instruction) -> Value:
    limit_scalars(t.types[instruction.result].size)
    return [scalar for key in instruction.operands for scalar in t.values[key]]


def replicate(t: Context, instruction: Instruction) -> Value:
    type = t.types[instruction.result]
    limit_scalars(type.size)
    return list(t.values[instruction.operands[0]]) * type.count


def _shuffle(t: Context, instruction: Instruction) -> Value:
    first, second, *indices = instruction.operands
    scalars = [*t.values[first], *t.values[second]]
    return [t.b.undef(scalars[0].bits) if index == NO_COMPONENT else scalars[index] for index in indices]


def _extract_dynamic(t: Context, instruction: Instruction) -> Value:
    vector, index = t.values[instruction.operands[0]], t.word(instruction.operands[1])
    return [pick(t.b, index, vector, vector[0].bits)]


def _insert_dynamic(t: Context, instruction: Instruction) -> Value:
    vector, (component,) = (t.values[key] for key in instruction.operands[:2])
    return replaced(t.b, t.word(instruction.operands[2]), vector, component)


def _copy(t: Context, instruction: Instruction) -> Value:
    source = instruction.operands[0]
    if source in t.nonuniform:
        t.nonuniform.add(instruction.result)
    return mark_nonuniform(t.values[source]) if instruction.result in t.nonuniform else t.values[source]


def _select(t: Context, instruction: Instruction) -> Value:
    conditions, xs, ys = (t.values[key] for key in instruction.operands)
    if len(conditions) == 1:
        if conditions[0].op is CONST:
            return xs if conditions[0].attr else ys
        conditions = list(conditions) * len(xs)
    if not all(isinstance(scalar, Node) for scalar in (*xs, *ys)):
        raise Unsupported(CHOSEN_HANDLE)
    return [t.b.emit("select", *row) for row in zip(conditions, xs, ys, strict=True)]


def _transpose(t: Context, instruction: Instruction) -> Value:
    matrix, rows = t.values[instruction.operands[0]], t.types[instruction.result].count
    return [scalar for row in range(rows) for scalar in matrix[row::rows]]


def _times_column(t: Context, matrix: Value, column: Value) -> list[Node]:
    rows = len(matrix) // len(column)
    return [dot(t.b, matrix[row::rows], column) for row in range(rows)]


def _matrix_times_vector(t: Context, matrix: int, vector: Value) -> Value:
    if matrix in t.products:
        left, right = t.products[matrix]
        return _matrix_times_vector(t, left, _matrix_times_vector(t, right, vector))
    return _times_column(t, t.values[matrix], vector)


def _vector_times_matrix(t: Context, vector: Value, matrix: int) -> Value:
    if matrix in t.products:
        left, right = t.products[matrix]
        return _vector_times_matrix(t, _vector_times_matrix(t, vector, left), right)
    scalars = t.values[matrix]
    return [dot(t.b, vector, scalars[at : at + len(vector)]) for at in range(0, len(scalars), len(vector))]


def _matrix_times_matrix(t: Context, instruction: Instruction) -> Value | None:
    """(A B) v takes 80 operations for 4x4 matrices and A (B v) takes 32, so such a product is put off."""
    left, right = instruction.operands
    if instruction.result in t.usage.transforms and t.b.options.regroup and not t.b.exact:
        t.products[instruction.result] = left, right
        return None
    xs, ys, inner = t.values[left], t.values[right], t.types[left].count
    return [x for at in range(0, len(ys), inner) for x in _times_column(t, xs, ys[at : at + inner])]


HANDLERS: dict[str, Handler] = {
    "Undef": lambda t, i: t.undefined(t.types[i.result]),
    "CompositeConstruct": construct,
    "CompositeConstructReplicateEXT": replicate,
    "CompositeExtract": _extract,
    "CompositeInsert": _insert,
    "VectorShuffle": _shuffle,
    "VectorExtractDynamic": _extract_dynamic,
    "VectorInsertDynamic": _insert_dynamic,
    "CopyObject": _copy,
    "CopyLogical": _copy,
    "ExpectKHR": _copy,
    "AssumeTrueKHR": lambda t, i: None,
    "Select": _select,
    "Transpose": _transpose,
    "OuterProduct": lambda t, i: [
        mul(t.b, x, y) for y in t.values[i.operands[1]] for x in t.values[i.operands[0]]
    ],
    "MatrixTimesVector": lambda t, i: _matrix_times_vector(t, i.operands[0], t.values[i.operands[1]]),
    "VectorTimesMatrix": lambda t, i: _vector_times_matrix(t, t.values[i.operands[0]], i.operands[1]),
    "MatrixTimesMatrix": _matrix_times_matrix,
}
