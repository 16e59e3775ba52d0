"""IR from nested calls such as `fmul(a, 2.0)`, and back, and the value of straight-line IR.

The names a, b, c and d are words, x and y are f16, and p and q are booleans. `1.5` takes the width of its
fellow arguments, and `precise(...)` and `relaxed(...)` flag every operation within.
"""

import ast

from fossil_compiler.interface import Launch
from fossil_compiler.ir.floats import encode
from fossil_compiler.ir.fold import fold
from fossil_compiler.ir.nodes import Function, Node
from fossil_compiler.ir.opcodes import CONST, OPS

WIDTHS = {**dict.fromkeys("abcd", 32), **dict.fromkeys("xy", 16), **dict.fromkeys("pq", 1)}


def leaf(name, bits):
    return Node(OPS["builtin"], (), bits, (name, 0))


def function_of(body, results, **controls):
    """An `export` takes values of any width, so it keeps the results alive."""
    ending = [Node(OPS["export"], tuple(results), 0, 0), Node(OPS["yield"], (), 0)]
    return Function("cs", [*body, *ending], Launch("cs"), **controls)


def results_of(function):
    return function.body[-2].args


def parse(text, **controls):
    made = {}

    def build(tree, bits=32, flags=()):
        if isinstance(tree, ast.Name):
            return made.setdefault(tree.id, leaf(tree.id, WIDTHS[tree.id]))
        if not isinstance(tree, ast.Call):
            value = ast.literal_eval(tree)
            bits = bits if isinstance(value, float) else 1 if isinstance(value, bool) else 32
            return Node(CONST, (), bits, encode(value, bits) if isinstance(value, float) else value % 2**bits)
        name = tree.func.id.rstrip("_")
        if name in ("precise", "relaxed"):
            return build(tree.args[0], bits, (*flags, name))
        args = [
            build(arg, bits, flags) if isinstance(arg, ast.Name | ast.Call) else None for arg in tree.args
        ]
        width = next((arg.bits for arg in args if arg and arg.bits > 1), bits)
        args = [arg or build(part, width) for arg, part in zip(args, tree.args, strict=True)]
        op, attr = OPS[name], tree.keywords[0].value.value if tree.keywords else None
        result = args[-1].bits if op.bits < 0 else op.bits
        node = Node(op, tuple(args), result, attr, "precise" in flags, "relaxed" in flags)
        return made.setdefault(ast.dump(tree), node)

    tree = ast.parse(text.strip(), mode="eval").body
    results = [build(part) for part in (tree.elts if isinstance(tree, ast.Tuple) else [tree])]
    return function_of(made.values(), results, **controls)


def shape(node):
    """Comparable, readable, and the same for both orders of a commutative operation."""
    if node.op is CONST:
        return f"{node.attr:#x}"
    if not node.args:
        return node.attr[0]
    args = [shape(arg) for arg in node.args]
    return f"{node.op.name}({', '.join(sorted(args) if node.op.commutative else args)}){node.attr or ''}"


def evaluate(function, inputs):
    """The results' bit patterns; None for one that folding leaves to the hardware, such as a NaN's."""
    values = {}

    def value(node):
        return node.attr if node.op is CONST else values[node]

    for node in function.body[:-2]:
        args = [value(arg) for arg in node.args]
        if not args:
            values[node] = inputs[node.attr[0]]
        elif None in args:
            values[node] = None
        else:
            values[node] = fold(function, node.op.name, args, node.args[0].bits, node.bits, node.attr)
    return [value(node) for node in results_of(function)]
