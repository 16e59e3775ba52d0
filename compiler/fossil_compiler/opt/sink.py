"""Delays inputs and constant loads until their first use, which shortens their lives."""

from collections import Counter

from fossil_compiler.ir.nodes import Function, If, Loop, Node, Region, walk
from fossil_compiler.ir.opcodes import CONST, OPS
from fossil_compiler.options import Options

_INTERPOLATE, _ARGUMENT, _LOAD_BUFFER = OPS["interpolate"], OPS["argument"], OPS["load_buffer"]
_TABLE_LOADS = {OPS["descriptor"], OPS["push_constant"]}
_CANDIDATES = {_INTERPOLATE, _LOAD_BUFFER, *_TABLE_LOADS}


def sink(function: Function, options: Options) -> None:
    function.body = _sink(function.body, {})


def _costs_no_register(node: Node) -> bool:
    """Whether the node's arguments are at hand all through the shader anyway."""
    if node.op is _INTERPOLATE:
        return all(arg.op is _ARGUMENT for arg in node.args)
    return node.args[-1].op is CONST and (node.op in _TABLE_LOADS or node.attr.readonly)


def _place(node: Node, delayed: dict[Node, None], result: Region) -> None:
    for arg in node.args:
        if arg in delayed:
            del delayed[arg]
            _place(arg, delayed, result)
    result.append(node)


def _sink(region: Region, delayed: dict[Node, None]) -> Region:
    result: Region = []
    uses: Counter[Node] | None = None
    for node in region:
        if node.op in _CANDIDATES and _costs_no_register(node):
            delayed[node] = None
            continue
        if not node.bits and isinstance(node, If | Loop):
            arms = [node.then, node.otherwise] if isinstance(node, If) else [node.body]
            if delayed and uses is None:
                uses = Counter([arg for each in walk(region) for arg in each.args])
            inside: list[dict[Node, None]] = []
            for arm in arms:
                inside.append({})
                used = Counter(
                    [arg for each in walk(arm) for arg in each.args if arg in delayed] if delayed else ()
                )
                for value, count in used.items():
                    if value in delayed:
                        del delayed[value]
                        # A load stays out, where it can merge with its neighbours.
                        if uses and uses[value] == count and value.op is _INTERPOLATE and len(arms) == 2:
                            inside[-1][value] = None
                        else:
                            _place(value, delayed, result)
            for arm, values in zip(arms, inside, strict=True):
                arm[:] = _sink(arm, values)
        _place(node, delayed, result)
    return result
