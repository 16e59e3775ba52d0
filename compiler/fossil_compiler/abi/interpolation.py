"""Moves interpolation to where every quad is whole, on targets that spread a parameter over a quad's lanes.

That is outside all control flow, and before the first discard.
"""

from fossil_compiler.ir.nodes import Function, If, Loop, Node, walk
from fossil_compiler.ir.opcodes import CONST, OPS
from fossil_compiler.options import Options

READS_PARAMETERS = frozenset({OPS["interpolate"], OPS["parameter"]})
_DISCARD = OPS["discard"]


def lift_interpolation(function: Function, options: Options) -> None:
    if function.stage != "fs" or not function.target.quad_parameters:
        return
    old, body = function.body, []
    placed: set[Node] = set()
    discarded = False
    for position, node in enumerate(old):
        if node.op.effect and not discarded:
            inside = list(walk([node]))
            discarded = any(each.op is _DISCARD for each in inside)
            for each in walk(old[position:]) if discarded else inside:
                if each.op in READS_PARAMETERS:  # its arguments are the shader's own
                    fresh = [
                        value for value in (*each.args, each) if value not in placed and value.op is not CONST
                    ]
                    body += fresh
                    placed.update(fresh)
        if node not in placed:
            _remove(node, placed)
            body.append(node)
            placed.add(node)
    function.body = body


def _remove(node: Node, lifted: set[Node]) -> None:
    for region in node.regions if isinstance(node, If | Loop) else ():
        region[:] = [each for each in region if each not in lifted]
        for each in region:
            _remove(each, lifted)
