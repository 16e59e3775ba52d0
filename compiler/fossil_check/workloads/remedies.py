"""Changes to a trial that shows little, since its lanes are idle or its results undefined."""

from collections.abc import Iterator
from random import Random

import numpy as np

from fossil_check.interpreter.values import UNDEFINED, Value
from fossil_check.workload import WAVE
from fossil_check.workloads.editing import Edits
from fossil_check.workloads.hints import barriers
from fossil_check.workloads.history import History, Place, operation_of
from fossil_check.workloads.solving import Solver

_DOMAINS: dict[str, tuple[int, tuple[float, ...]]] = {
    **dict.fromkeys(("FDiv", "FMod", "FRem"), (1, (0.75, -0.75))),
    **dict.fromkeys(("Pow", "Sqrt", "InverseSqrt", "Log", "Log2"), (0, (0.75,))),
}
"""The operand that may lie outside, and numbers that lie inside."""
_IMAGE_SIDE = 1920


def opened(solver: Solver, random: Random) -> Edits | None:
    """If a bounds check leaves most invocations idle, a limit that lets them work."""
    history = solver.history
    events, inputs = history.events, history.trial.inputs
    busy = events[2 * len(events) // 3][2]
    # Further waves only cost more, unless they meet at a barrier.
    lanes = len(busy) if list(barriers(history.program)) else min(len(busy), WAVE)
    for time, (instruction, _, mask) in enumerate(events if 4 * busy.sum() < lanes else ()):
        if instruction.op == "BranchConditional" and (mask & busy).any():
            place = Place(instruction.operands[0], 0, int(np.flatnonzero(mask)[:lanes][-1]), time)
            now, wanted = (
                history.scalar(each)[0] for each in (place, place._replace(lane=int(busy.argmax())))
            )
            edits = Edits(inputs).continued(inputs)
            edits.may_share = True
            edits.enlarge(_IMAGE_SIDE)
            if now != wanted and solver.wish(place, wanted, edits, random):
                return edits
    return None


def defined(solver: Solver, random: Random) -> Edits | None:
    """If an operand lies outside a function's domain in most lanes, inputs that bring it inside."""
    edits = Edits(solver.history.trial.inputs)
    edits.may_share = True
    for place, numbers in _outside_their_domain(solver.history):
        for number in numbers:
            if solver.wish(place, number, edits, random):
                break
    return edits or None


def _outside_their_domain(history: History) -> Iterator[tuple[Place, tuple[float, ...]]]:
    """Of the first instruction that makes undefined values from defined ones."""
    for time, (instruction, value, mask) in enumerate(history.events):
        name, operands = operation_of(instruction)
        if name not in _DOMAINS or not isinstance(value, Value):
            continue
        operand, inside = _DOMAINS[name]
        lost, seen = (value.error >= UNDEFINED) & mask, set()
        for row, lane in np.argwhere(lost).tolist() if 2 * lost.any(0).sum() > mask.sum() else ():
            places = [Place(id_, row, lane, time) for id_ in operands]
            known = [history.scalar(place) for place in places]
            # Equal operands probably have one source, and a second wish would undo the first.
            if all(error < UNDEFINED for _, error in known) and known[operand] not in seen:
                seen.add(known[operand])
                yield places[operand], inside
        if seen:
            return
