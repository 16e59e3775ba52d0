"""What a shader takes from its interface, and what it gives to it."""

from collections.abc import Callable

from fossil_compiler.ir.nodes import Function, Node
from fossil_compiler.ir.opcodes import OPS
from fossil_compiler.opt.dead import remove_dead

_OUTPUT = OPS["output"]

Outputs = dict[tuple[int | str, int], Node]
"""Values by (location or built-in name, component)."""


def outputs_of(function: Function) -> Outputs:
    return {node.attr: node.args[0] for node in function.body if node.op is _OUTPUT}


def keep_outputs(function: Function, wanted: Callable[[int | str, int], bool]) -> None:
    """Remove the other outputs, and the code that only they needed."""
    kept = [node for node in function.body if node.op is not _OUTPUT or wanted(*node.attr)]
    if len(kept) < len(function.body):
        function.body = kept
        remove_dead(function)
