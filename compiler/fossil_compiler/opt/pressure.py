"""An estimate of the registers that a function needs, from the lives of its values in program order."""

from itertools import accumulate

from fossil_compiler.ir.divergence import Divergence
from fossil_compiler.ir.nodes import Function, If, Loop, Node, Region

VECTOR, SCALAR = 0, 1


class Pressure:
    def __init__(self, function: Function) -> None:
        self._in_vgprs = Divergence(function.body, function.target, set()).level
        self._now = 0
        self._born: dict[Node, int] = {}
        self._dies: dict[Node, int] = {}
        self._spans: dict[Loop, slice] = {}
        self._trace(function.body, set())
        changes = [[0] * (self._now + 2) for _ in (VECTOR, SCALAR)]
        for value, born in self._born.items():
            bank, size = self.registers(value)
            changes[bank][born] += size
            changes[bank][self._dies.get(value, born)] -= size
        self._demand = [list(accumulate(bank)) for bank in changes]

    def registers(self, value: Node) -> tuple[int, int]:
        """The bank of a value, and how many of its registers it takes."""
        if value.bits == 1:
            return SCALAR, 2
        return VECTOR if value in self._in_vgprs else SCALAR, value.bits + 31 >> 5

    def peak(self, bank: int, loop: Loop | None = None) -> int:
        return max(self._demand[bank][self._spans[loop]] if loop else self._demand[bank])

    def dies_in(self, value: Node, loop: Loop) -> bool:
        return value in self._born and self._dies.get(value, 0) <= self._spans[loop].stop

    def add(self, bank: int, loop: Loop, count: int) -> None:
        """So many more registers are taken all through the loop."""
        span = self._spans[loop]
        self._demand[bank][span] = [demand + count for demand in self._demand[bank][span]]

    def _trace(self, region: Region, read: set[Node]) -> None:
        """Adds to `read` what the region reads."""
        for node in region:
            self._now += 1
            read.update(node.args)
            for arg in node.args:
                self._dies[arg] = self._now
            if isinstance(node, If):
                self._trace(node.then, read)
                self._trace(node.otherwise, read)
            elif isinstance(node, Loop):
                self._trace_loop(node, read)
            for value in node.results if isinstance(node, If | Loop) else (node,):
                self._born[value] = self._now

    def _trace_loop(self, loop: Loop, read: set[Node]) -> None:
        start, inside = self._now, set[Node]()
        self._born.update(dict.fromkeys(loop.params, start))
        self._trace(loop.body, inside)
        self._spans[loop] = slice(start, self._now)
        for value in inside:
            if self._born.get(value, start) < start:
                self._dies[value] = self._now
        read |= inside
