"""Checks the rules that ir/nodes.py and ir/opcodes.py state."""

from fossil_compiler.errors import InternalError
from fossil_compiler.ir.memory import SPACES
from fossil_compiler.ir.nodes import Function, If, Loop, Node, Region
from fossil_compiler.ir.opcodes import ANY, BREAK, CONST, FLOAT, PHI, UNDEF, YIELD

_LOADED = frozenset(
    {"push_constant", "load_buffer", "load_global", "load_shared", "load_scratch", "load_local", "extract"}
)
_FREE_WIDTH = _LOADED | {"builtin", "descriptor", "interpolate", "fetch_vertex"}


def validate(function: Function) -> None:
    _Validator().region(function.body, [], None)


def _require(holds: object, node: Node, fault: str) -> None:
    if not holds:
        raise InternalError(f"invalid IR: {node.op.name} {fault}")


class _Validator:
    def __init__(self) -> None:
        self._visible: set[Node] = set()
        self._seen: set[Node] = set()

    def region(self, region: Region, yields_to: list[Node], breaks_to: list[Node] | None) -> None:
        if not region or region[-1].op not in (YIELD, BREAK):
            raise InternalError("invalid IR: a region does not end in yield or break")
        defined: list[Node] = []
        for node in region:
            _require(node.op not in (CONST, UNDEF, PHI), node, "stands in a region")
            for arg in node.args:
                if arg.op is CONST:
                    _require(0 <= arg.attr < 1 << arg.bits, node, "has a constant wider than its bits")
                elif arg.op is not UNDEF:
                    _require(arg in self._visible, node, f"uses a {arg.op.name} that is not visible there")
            _check_widths(node)
            if isinstance(node, If):
                self.region(node.then, node.results, breaks_to)
                self.region(node.otherwise, node.results, breaks_to)
            elif isinstance(node, Loop):
                _check_handover(node, node.params)
                self._define(node.params)
                self.region(node.body, node.params, node.results)
                self._visible.difference_update(node.params)
            elif node.op in (YIELD, BREAK):
                _require(node is region[-1], node, "is not the last of its region")
                phis = yields_to if node.op is YIELD else breaks_to
                _require(phis is not None, node, "is outside any loop")
                _check_handover(node, phis or [])
            values = [node, *node.results] if isinstance(node, If | Loop) else [node]
            self._define(values)
            defined += values
        self._visible.difference_update(defined)

    def _define(self, values: list[Node]) -> None:
        for value in values:
            _require(value not in self._seen, value, "is defined twice")
            self._seen.add(value)
            self._visible.add(value)


def _check_handover(node: Node, phis: list[Node]) -> None:
    given, wanted = [arg.bits for arg in node.args], [phi.bits for phi in phis]
    _require(given == wanted, node, f"hands over values of {given} bits to phis of {wanted}")
    _require(all(phi.op is PHI for phi in phis), node, "hands over to something that is no phi")


def _check_widths(node: Node) -> None:
    op, name = node.op, node.op.name
    widths = [arg.bits for arg in node.args]
    if op.takes is not None:
        _require(len(widths) == len(op.takes), node, f"has {len(widths)} arguments")
        generic = next((bits for bits, takes in zip(widths, op.takes, strict=True) if takes < 0), 0)
        wanted = [generic if takes in (FLOAT, ANY) else takes for takes in op.takes]
        _require(widths == wanted, node, f"has arguments of {widths} bits")
        _require(FLOAT not in op.takes or generic in (16, 32, 64), node, f"has floats of {generic} bits")
        _require(
            name in _FREE_WIDTH or node.bits == (generic if op.bits < 0 else op.bits),
            node,
            f"has {node.bits} bits",
        )
    if name in SPACES:
        access = node.attr
        _require(access.offset >= 0 and access.size in (1, 2, 4), node, f"has the access {access}")
        _require(access.align.bit_count() == 1, node, "has an alignment that is no power of two")
        _require(bool(access.atomic) == name.startswith("atomic"), node, "disagrees with its `atomic`")
        if name.startswith("store"):
            stored = widths[1 + (SPACES[name] == "buffer") :]
            _require(
                stored and all(bits >= 8 * access.size for bits in stored), node, f"stores {stored} bits"
            )
    elif name == "image_read":
        count = 1 + node.attr.sampler + node.attr.addresses
        _require(len(widths) == count, node, f"has {len(widths)} arguments, not {count}")
