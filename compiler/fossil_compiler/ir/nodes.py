"""The IR: scalar SSA values in a tree of regions.

A region is a list of nodes that ends in `yield` or `break`. A value is visible only after its node,
in its own region and those nested in it; values leave a region as the arguments of its last node.
`yield` hands them to the results of an `If`, or to the parameters of a `Loop`'s next iteration.
`break` leaves the innermost loop and hands them to its results. There is no other jump.
Constants and `undef` stand in no region.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from fossil_compiler.interface import Launch
from fossil_compiler.ir.opcodes import Op
from fossil_compiler.isa.targets import TARGETS, Target
from fossil_spirv.pipeline import Stage


class Node:
    __slots__ = ("args", "attr", "bits", "op", "precise", "relaxed")

    def __init__(
        self,
        op: Op,
        args: "tuple[Node, ...]",
        bits: int,
        attr: Any = None,
        precise: bool = False,
        relaxed: bool = False,
    ) -> None:
        self.op = op
        self.args = args
        self.bits = bits  # 1, 16 or 32; 128 or 256 for a descriptor; 0 without a single value
        self.attr = attr  # hashable; ir/opcodes.py says what it is for each opcode
        self.precise = precise  # NoContraction, or feeds an invariant output
        self.relaxed = relaxed  # RelaxedPrecision


Region = list[Node]


class If(Node):
    """`args` is the condition. `results` are `phi` nodes, which stand in no region."""

    __slots__ = ("otherwise", "results", "then")
    then: Region
    otherwise: Region
    results: list[Node]

    @property
    def regions(self) -> tuple[Region, ...]:
        return self.then, self.otherwise


class Loop(Node):
    """`args` are the first values of `params`. Those and `results` are `phi` nodes."""

    __slots__ = ("body", "params", "results")
    body: Region
    params: list[Node]
    results: list[Node]

    @property
    def regions(self) -> tuple[Region, ...]:
        return (self.body,)


@dataclass(frozen=True)
class FloatControls:
    """What the shader demands of one float width."""

    denormals: str | None = None  # "flush", "preserve", or None when either will do
    rounding: str | None = None  # "rtne", "rtz", or None when either will do
    preserve_special: bool = False  # signed zeros, infinities and NaNs


@dataclass
class Function:
    stage: Stage
    body: Region  # ends in a `yield` without arguments
    launch: Launch  # translation fills in bindings, constant data, workgroup size, LDS and scratch
    float16: FloatControls = field(default_factory=FloatControls)
    float32: FloatControls = field(default_factory=FloatControls)
    fp16_overflow_clamp: bool = False  # Vulkan cannot ask for it; IR text can
    full_quads: bool = False  # helper lanes take part in every operation across lanes
    # By location and component: the varyings that this stage is content to pass in 16 bits.
    narrow_varyings: set[tuple[int, int]] = field(default_factory=set)
    target: Target = TARGETS["gfx1010"]
    lowered: bool = False  # arguments, loads and exports have replaced its inputs and outputs


def walk(region: Region) -> Iterator[Node]:
    """Every node of a region and of those nested in it, in program order."""
    stack = [iter(region)]
    while stack:
        for node in stack[-1]:
            yield node
            if node.bits:
                continue
            if isinstance(node, If):
                stack.append(iter(node.then + node.otherwise))
                break
            if isinstance(node, Loop):
                stack.append(iter(node.body))
                break
        else:
            stack.pop()


def opcodes_in(region: Region) -> set[str]:
    return {node.op.name for node in walk(region)}


def gives_floats(node: Node) -> bool:
    """Whether it is a read that converts to floats, and so could as well give halves."""
    if node.op.name == "fetch_vertex":
        return not node.attr[3].endswith("int")
    return node.op.name == "image_read" and bool(node.attr.floats)
