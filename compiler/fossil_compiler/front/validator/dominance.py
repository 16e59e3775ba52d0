"""Which blocks of a function control must pass through to reach another."""

from collections.abc import Mapping, Sequence


def _postorder(entry: int, successors: Mapping[int, Sequence[int]]) -> list[int]:
    order, seen = [], {entry}
    stack = [(entry, iter(successors[entry]))]
    while stack:
        following = next((label for label in stack[-1][1] if label not in seen), None)
        if following is None:
            order.append(stack.pop()[0])
        else:
            seen.add(following)
            stack.append((following, iter(successors[following])))
    return order


def dominator_tree(entry: int, successors: Mapping[int, Sequence[int]]) -> dict[int, list[int]]:
    """The children of each reachable block. In structured code a back edge changes nothing."""
    order = _postorder(entry, successors)[::-1]
    rank = {label: index for index, label in enumerate(order)}
    earlier: dict[int, list[int]] = {label: [] for label in order}
    children: dict[int, list[int]] = {label: [] for label in order}
    parents: dict[int, int] = {}
    for label in order:
        if label != entry:
            parent = earlier[label][-1]
            for other in reversed(earlier[label]):  # the deepest first, so that no path is climbed twice
                while other != parent:
                    if rank[other] > rank[parent]:
                        other = parents[other]
                    else:
                        parent = parents[parent]
            parents[label] = parent
            children[parent].append(label)
        for following in successors[label]:
            earlier[following].append(label)
    return children
