"""What can be told about a value from the few nodes that compute it."""

from collections.abc import Callable
from math import prod

from fossil_compiler.ir.floats import INFINITY, decode
from fossil_compiler.ir.fold import WORD
from fossil_compiler.ir.nodes import Function, Node
from fossil_compiler.ir.opcodes import CONST

_DEPTH = 12
_MAX_WORKGROUPS = 0xFFFF  # along y and z; along x a device may allow 2**32 - 1
_BUILTIN_BOUNDS = {"SampleId": 15, "ViewIndex": 31, "Layer": 2047, "ViewportIndex": 15}


def _filled(bound: int) -> int:
    return (1 << bound.bit_length()) - 1


_BOUND_OF_BOUNDS: dict[str, Callable[[int, int], int]] = {
    "iadd": lambda a, b: a + b,
    "imul": lambda a, b: a * b,
    "umul_high": lambda a, b: a * b >> 32,
    "and": min,
    "or": lambda a, b: min(_filled(a | b), a + b),
    "xor": lambda a, b: _filled(a | b),
    "umin": min,
    "umax": max,
    "imin": lambda a, b: min(a, b) if a | b < 2**31 else WORD,
    "imax": max,
    "umod": lambda a, b: min(a, max(b - 1, 0)),
    "irem": lambda a, b: min(a, max(b - 1, 0)) if a < 2**31 else WORD,
    "idiv": lambda a, b: a if a | b < 2**31 else WORD,
}


class Facts:
    def __init__(self, function: Function) -> None:
        self._launch = function.launch
        self._bounds: dict[Node, int] = {}
        self._zeros: dict[Node, int] = {}

    def bound(self, node: Node, depth: int = _DEPTH) -> int:
        """No value of the word, read as unsigned, is larger."""
        if node.op is CONST:
            return int(node.attr)
        bound = self._bounds.get(node)
        if bound is None:
            if not depth:
                return WORD
            bound = self._bounds[node] = min(self._find_bound(node, depth - 1), WORD)
        return bound

    def _find_bound(self, node: Node, depth: int) -> int:
        name, args = node.op.name, node.args
        if name in _BOUND_OF_BOUNDS:
            if name == "imin" and args[0].op.name == "imax" and self._is_small(args[0].args[1], depth):
                return self.bound(args[1], depth) if self._is_small(args[1], depth) else WORD
            return _BOUND_OF_BOUNDS[name](self.bound(args[0], depth), self.bound(args[1], depth))
        if name in ("shl", "ushr", "ishr", "udiv"):
            bound = self.bound(args[0], depth)
            known = args[1].attr if args[1].op is CONST else None
            if name == "shl":
                return bound << 31 if known is None else min(bound, WORD >> (known & 31)) << (known & 31)
            if name == "udiv":
                return bound // (known or 1)
            return WORD if name == "ishr" and bound >> 31 else bound >> ((known or 0) & 31)
        if name == "read_first":
            return self.bound(args[0], depth)
        if name == "select":
            return max(self.bound(args[1], depth), self.bound(args[2], depth))
        if name == "ubfe" and args[2].op is CONST:
            return int(1 << (args[2].attr & 31)) - 1
        if name in ("load_buffer", "load_global", "load_shared", "load_scratch", "push_constant"):
            return int(1 << 8 * node.attr.size) - 1
        if name == "phi" and node.attr is not None:
            return int(node.attr)
        if name == "builtin":
            return self._builtin_bound(*node.attr)
        if name == "argument":
            return self._builtin_bound(_ARGUMENTS.get(node.attr[1], ""), node.attr[2])
        return {"zext16": 0xFFFF, "bit_count": 32, "lanes_below": 63}.get(name, WORD)

    def _builtin_bound(self, name: str, axis: int) -> int:
        size = self._launch.workgroup_size
        if name == "LocalInvocationId":
            return size[axis] - 1
        if name == "LocalInvocationIndex":
            return prod(size) - 1
        if name == "WorkgroupId" and axis:
            return _MAX_WORKGROUPS
        if name == "GlobalInvocationId" and axis:
            return _MAX_WORKGROUPS * size[axis]
        return _BUILTIN_BOUNDS.get(name, WORD)

    def _is_small(self, node: Node, depth: int) -> bool:
        return self.bound(node, depth) < 2**31

    def is_natural(self, node: Node) -> bool:
        """Is the word never negative?"""
        return self._is_small(node, _DEPTH)

    def low_zeros(self, node: Node, depth: int = _DEPTH) -> int:
        """How many of the word's lowest bits are always zero."""
        if node.op is CONST:
            return int(node.attr & -node.attr).bit_length() - 1 if node.attr else 32
        zeros = self._zeros.get(node)
        if zeros is None:
            if not depth:
                return 0
            zeros = self._zeros[node] = min(self._find_zeros(node, depth - 1), 32)
        return zeros

    def _find_zeros(self, node: Node, depth: int) -> int:
        name, args = node.op.name, node.args
        if name == "shl":
            return self.low_zeros(args[0], depth) + (args[1].attr & 31 if args[1].op is CONST else 0)
        if name == "ushr" and args[1].op is CONST:
            return max(self.low_zeros(args[0], depth) - int(args[1].attr & 31), 0)
        if name in ("imul", "and", "iadd", "isub", "or", "xor", "select", "umin", "umax", "imin", "imax"):
            a, b = self.low_zeros(args[-2], depth), self.low_zeros(args[-1], depth)
            return a + b if name == "imul" else max(a, b) if name == "and" else min(a, b)
        return 0

    def possible_bits(self, node: Node) -> int:
        """A mask of the bits that may be set."""
        if node.op is CONST:
            return int(node.attr)
        zeros = self.low_zeros(node)
        return _filled(self.bound(node)) >> zeros << zeros


_ARGUMENTS = {"local_id": "LocalInvocationId", "workgroup_id": "WorkgroupId"}
_NEVER_NEGATIVE = frozenset({"fabs", "fsat", "fexp2", "fsqrt", "frsq", "ffract", "u2f"})
_KEEP_SIGN = frozenset(
    {"fadd", "fmul", "fmul_legacy", "ffma", "fmin", "frcp", "ffloor", "fceil", "ftrunc", "fround_even"}
    | {"ffma_legacy", "f2f32", "f2f16", "f2fmp"}
)
_INTEGRAL = frozenset({"ffloor", "fceil", "ftrunc", "fround_even", "i2f", "u2f"})
_FLUSHING = frozenset({"fadd", "fmul", "fmul_legacy", "ffma", "ffma_legacy", "frcp", "frsq", "fsqrt"})


def obeys_denormal_mode(node: Node) -> bool:
    return node.op.name in _FLUSHING


def is_nonnegative(node: Node, depth: int = 5) -> bool:
    """Is the float never below zero? It may be -0 or NaN."""
    name, args = node.op.name, node.args
    if name == "const":
        return bool(node.attr <= INFINITY[node.bits])
    if name in _NEVER_NEGATIVE or (name == "fmul" and args[0] is args[1]):
        return True
    if not depth:
        return False
    if name == "fmax":
        return is_nonnegative(args[1], depth - 1) or is_nonnegative(args[0], depth - 1)
    if name == "frcp":  # of -0 it is -Inf
        return False
    if name in _KEEP_SIGN or name == "select":
        return all(is_nonnegative(arg, depth - 1) for arg in args[name == "select" :])
    return False


def is_unit(node: Node, depth: int = 4) -> bool:
    """Is the float always between 0 and 1?"""
    name = node.op.name
    if name == "const":
        return 0 <= decode(node.attr, node.bits) <= 1
    if depth and name in ("fmul", "fmin", "fmax", "fsqrt", "select"):
        return all(is_unit(arg, depth - 1) for arg in node.args[name == "select" :])
    return name in ("fsat", "ffract")


def is_integral(node: Node, depth: int = 3) -> bool:
    name = node.op.name
    if name == "const":
        return decode(node.attr, node.bits).is_integer()
    if depth and name in ("fadd", "fmul", "fneg", "fabs", "fmin", "fmax", "select"):
        return all(is_integral(arg, depth - 1) for arg in node.args[name == "select" :])
    return name in _INTEGRAL
