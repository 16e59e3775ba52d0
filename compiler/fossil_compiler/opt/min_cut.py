"""Makes many yes-or-no choices at once, at the least total cost, where the costs pair them up."""

from collections import defaultdict
from collections.abc import Hashable

NEVER = 1 << 60
"""A cost that no gain makes up for."""


class Choices:
    """A minimum cut: gains flow along the edges to losses, and what they can still reach is chosen."""

    def __init__(self) -> None:
        self._gains: dict[Hashable, int] = defaultdict(int)
        self._edges: dict[Hashable, dict[Hashable, int]] = defaultdict(lambda: defaultdict(int))

    def gain(self, choice: Hashable, amount: int) -> None:
        """Choosing it gains so much, or loses if the amount is negative."""
        self._gains[choice] += amount

    def unless(self, choice: Hashable, other: Hashable, cost: int) -> None:
        """Choosing the first costs so much, unless the other is chosen too."""
        self._edges[choice][other] += cost

    def best(self) -> set[Hashable]:
        """Of equally good answers, the smallest."""
        chosen: set[Hashable] = set()
        for start in list(self._gains):
            while self._gains[start] > 0 and start not in chosen:
                self._drain(start, chosen)
        return chosen

    def _drain(self, start: Hashable, chosen: set[Hashable]) -> None:
        """Send the gain to the nearest loss. If there is none, all that it reaches is chosen."""
        gains, edges = self._gains, self._edges
        came_from: dict[Hashable, Hashable] = {start: start}
        queue = [start]
        for end in queue:
            if gains[end] < 0:
                break
            for other, room in edges[end].items():
                if room and other not in came_from and other not in chosen:
                    came_from[other] = end
                    queue.append(other)
        else:
            chosen.update(queue)
            return
        path, at = [], end
        while at != start:
            path.append((came_from[at], at))
            at = came_from[at]
        amount = min(gains[start], -gains[end], *(edges[one][other] for one, other in path))
        gains[start] -= amount
        gains[end] += amount
        for one, other in path:
            edges[one][other] -= amount
            edges[other][one] += amount
