"""SPIR-V's types, flattened to rows of scalars, and their layout in buffers."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from fossil_check.interpreter.values import Array, Scalar, Value, either, either_of_rows
from fossil_check.workload import Dimension, Numeric
from fossil_spirv.errors import Unsupported
from fossil_spirv.reader import Decorations

HANDLE = Scalar("handle", 32)


class ImageType(NamedTuple):
    dimension: Dimension
    arrayed: bool
    multisampled: bool
    storage: bool
    attachment: bool
    numeric: Numeric
    channels: int


class MatrixLayout(NamedTuple):
    """The decorations of the structure member that a matrix, or an array or column of them, lies in."""

    stride: int = 0
    row_major: bool = False

    @staticmethod
    def of(member: Decorations) -> "MatrixLayout":
        return MatrixLayout(member.get("MatrixStride", (0,))[0], "RowMajor" in member)


def _layout(decorations: Decorations, name: str) -> int:
    if name not in decorations:
        raise Unsupported(f"a layout for a block that has no {name}")
    return decorations[name][0]


@dataclass(eq=False)
class Type:
    kind: str  # scalar, vector, matrix, array, struct, pointer, image, sampler, sampled image or other
    size: int = 0  # in rows; a runtime array has none
    scalar: Scalar = HANDLE  # of a scalar, vector, matrix or device address
    parts: tuple["Type", ...] = ()  # the members; or the one element, pointee or image type
    length: int = 0  # 0 for a runtime array
    decorations: Decorations = field(default_factory=dict)
    members: tuple[Decorations, ...] = ()
    storage: str = ""
    image: ImageType | None = None
    _offsets: dict[MatrixLayout, Array] = field(default_factory=dict)

    @property
    def element(self) -> "Type":
        return self.parts[0]

    @cached_property
    def starts(self) -> list[int]:
        """The first row of each member."""
        return [0, *accumulate(member.size for member in self.parts)]

    def part(self, index: int) -> tuple["Type", int]:
        """The type and first row of a member or element."""
        if self.kind == "struct":
            return self.parts[index], self.starts[index]
        return self.element, index * self.element.size

    @cached_property
    def rows(self) -> dict[Scalar, Array]:
        """The rows of each type of scalar."""
        if self.kind == "struct":
            found: dict[Scalar, list[Array]] = {}
            for member, start in zip(self.parts, self.starts, strict=False):
                for scalar, rows in member.rows.items():
                    found.setdefault(scalar, []).append(rows + start)
            return {scalar: np.concatenate(pieces) for scalar, pieces in found.items()}
        if self.kind == "array":
            starts = np.arange(self.length)[:, None] * self.element.size
            return {scalar: (starts + rows).ravel() for scalar, rows in self.element.rows.items()}
        return {self.scalar: np.arange(self.size)}

    @cached_property
    def pairs(self) -> Array:
        """The first row of each vector of two 32-bit integers."""
        if self.kind == "struct":
            pieces = [member.pairs + start for member, start in zip(self.parts, self.starts, strict=False)]
            return np.concatenate([np.zeros(0, int), *pieces])
        if self.kind == "array":
            starts: Array = np.arange(self.length)[:, None] * self.element.size + self.element.pairs
            return starts.ravel()
        return np.zeros(int((self.kind, self.length, *self.scalar[:2]) == ("vector", 2, "int", 32)), int)

    def _rows_of(self, kind: str) -> Array:
        mask = np.zeros((self.size, 1), bool)
        for scalar, rows in self.rows.items():
            mask[rows] = scalar.kind == kind
        return mask

    def either(self, first: Value, second: Value) -> Value:
        if self.scalar.kind == "float":
            return either(first, second)
        return either_of_rows(first, second, self._rows_of("float"), self._rows_of("bool"))

    def stride(self, matrix: MatrixLayout) -> int:
        """The bytes from one element, column or component to the next."""
        if self.kind == "array":
            return _layout(self.decorations, "ArrayStride")
        if matrix.stride and matrix.row_major == (self.kind == "vector"):
            return matrix.stride
        return self.scalar.bits // 8

    def offsets(self, matrix: MatrixLayout) -> Array:
        """The byte offset of each row in a buffer."""
        if matrix not in self._offsets:
            if self.kind == "struct":
                pieces = [
                    _layout(member, "Offset") + part.offsets(MatrixLayout.of(member))
                    for part, member in zip(self.parts, self.members, strict=True)
                ]
                offsets = np.concatenate([np.zeros(0, int), *pieces])
            elif self.kind in ("scalar", "pointer"):
                offsets = 4 * np.arange(self.size)
            else:
                starts = np.arange(self.length)[:, None] * self.stride(matrix)
                offsets = (starts + self.element.offsets(matrix)).ravel()
            self._offsets[matrix] = offsets
        return self._offsets[matrix]
