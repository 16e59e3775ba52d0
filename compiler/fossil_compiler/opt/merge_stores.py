"""Joins stores to neighbouring addresses into one, and drops a store that the next overwrites."""

from fossil_compiler.ir.nodes import Function, If, Loop, Node, Region
from fossil_compiler.ir.opcodes import OPS
from fossil_compiler.options import Options

_STORE_BUFFER, _STORE_SHARED = OPS["store_buffer"], OPS["store_shared"]
_ADDRESS_ARGS = {_STORE_BUFFER: 2, OPS["store_global"]: 2, _STORE_SHARED: 1}
_READS = {
    OPS["load_buffer"]: _STORE_BUFFER,
    OPS["load_global"]: _STORE_BUFFER,
    OPS["image_read"]: _STORE_BUFFER,
    OPS["load_shared"]: _STORE_SHARED,
}
_MOST_VALUES = 4  # of one store
_MOST_HELD = 8  # a store that waits for its neighbour keeps its value in a register


class _Run:
    """Stores through one address that nothing has read or reordered yet."""

    def __init__(self, first: Node) -> None:
        self.first = first
        self.where = first.args[: _ADDRESS_ARGS[first.op]]
        self.stores: list[Node] = []
        self.values: dict[int, Node] = {}

    def add(self, store: Node) -> bool:
        access, count = store.attr, len(self.where)
        if (
            store.args[:count] != self.where
            or access[1:] != self.first.attr[1:]
            or len(self.values) >= _MOST_HELD
        ):
            return False
        if (access.offset - self.first.attr.offset) % access.size:
            return False
        self.stores.append(store)
        self.values |= {access.offset + i * access.size: value for i, value in enumerate(store.args[count:])}
        return True

    def merged(self) -> list[Node]:
        access = self.first.attr
        stores: list[Node] = []
        for offset in sorted(self.values):
            count = len(stores[-1].args) - len(self.where) if stores else _MOST_VALUES
            if count == _MOST_VALUES or stores[-1].attr.offset + count * access.size != offset:
                stores.append(Node(self.first.op, self.where, 0, access._replace(offset=offset)))
            stores[-1].args += (self.values[offset],)
        return stores


def merge_stores(function: Function, options: Options) -> None:
    function.body = _merge(function.body)


def _merge(region: Region) -> Region:
    runs: list[_Run] = []
    open_runs: dict[object, _Run] = {}
    for node in region:
        op = node.op
        if op in _ADDRESS_ARGS:
            memory = op if op is _STORE_SHARED else _STORE_BUFFER
            if memory not in open_runs or not open_runs[memory].add(node):
                runs.append(_Run(node))
                runs[-1].add(node)
                open_runs[memory] = runs[-1]
        elif op.effect:
            open_runs.clear()
            if isinstance(node, If):
                node.then, node.otherwise = _merge(node.then), _merge(node.otherwise)
            elif isinstance(node, Loop):
                node.body = _merge(node.body)
        elif op in _READS and not node.attr.readonly:
            open_runs.pop(_READS[op], None)
    replaced: dict[Node, list[Node]] = {}
    for run in runs:
        if len(run.stores) > 1 and len(merged := run.merged()) < len(run.stores):
            replaced |= {store: [] for store in run.stores} | {run.stores[-1]: merged}
    return [new for node in region for new in replaced.get(node, (node,))] if replaced else region
