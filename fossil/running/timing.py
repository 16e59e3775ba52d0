"""Timing two compilers against each other.

In each round, a new process for each side compiles every pipeline once, and the two take turns. So whatever
else the machine does hurts both alike, no cache is warm, and each round has its own memory layout.
"""

import os
import random
import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fossil.backends.base import WITHOUT_LISTINGS
from fossil.cache.identity import Identity
from fossil.system.meter import Cost
from fossil.workers.pool import Pool, WorkerSpec
from fossil.workers.tasks import PeakMemory, Time
from fossil.workers.worker import Request
from fossil_datasets import Item
from fossil_reports.compare.compile_time import interval
from fossil_reports.names.apis import Api

BUDGET_SECONDS = 45
NARROW = 0.002
"""Half the width of an interval that needs no more rounds."""
# The width of a few rounds is itself unsure, and stopping on it would give too narrow an interval.
FEWEST_ROUNDS, ROUNDS_BEFORE_NARROW, MOST_ROUNDS = 5, 20, 200

Compilers = Sequence[tuple[WorkerSpec, Identity]]


class Round(NamedTuple):
    costs: NDArray[np.float64]
    """By side, then pipeline, then as in `Cost`. NaN where it failed."""
    peak_bytes: list[int]


@dataclass(frozen=True)
class Match:
    compilers: Compilers
    pairs: Sequence[Sequence[Item]]
    """Each side's item."""
    timeout: float

    def play(self, pool: Pool, seed: int) -> Round:
        generator = random.Random(seed)
        sides = [
            (replace(spec, options={**spec.options, WITHOUT_LISTINGS: ""}, owner=os.urandom(16)), identity)
            for spec, identity in self.compilers
        ]
        costs = np.full((2, len(self.pairs), 2), np.nan)
        # The first compilation also pays for loading the compiler's code, so it is repeated. An OpenGL
        # driver has had its first, and would answer the repeat from its cache.
        smallest = min(range(len(self.pairs)), key=lambda place: self.pairs[place][1].size)
        warm_up = [smallest] * (sides[0][0].api is not Api.OPENGL)
        for place in (*warm_up, *range(len(self.pairs))):
            for side in generator.sample((0, 1), 2):
                cost = pool.call(*sides[side], Request(Time(), self.pairs[place][side]), self.timeout).result
                costs[side, place] = cost if isinstance(cost, Cost) else np.nan
        peaks = [
            pool.call(*side, Request(PeakMemory(), item), self.timeout).result
            for side, item in zip(sides, self.pairs[smallest], strict=True)
        ]
        for spec, _ in sides:
            pool.close_idle(spec)
        return Round(costs, [peak if isinstance(peak, int) else 0 for peak in peaks])


def is_enough(rounds: Sequence[Round], seconds: float) -> bool:
    """It never asks whether a difference shows, since stopping on that would find one too often."""
    if len(rounds) < FEWEST_ROUNDS:
        return False
    if seconds >= BUDGET_SECONDS or len(rounds) >= MOST_ROUNDS:
        return True
    before, after = np.array([np.nansum(each.costs[:, :, 0], axis=1) for each in rounds]).T
    return len(rounds) >= ROUNDS_BEFORE_NARROW and interval(before, after).margin <= NARROW


def play_rounds(
    play: Callable[[Pool, int], Round],
    cores: int,
    count: int | None,
    clock: Callable[[], float] = time.monotonic,
) -> list[Round]:
    """One on each core: `count` of them, or else until there are enough."""
    rounds: list[Round] = []
    running: set[Future[Round]] = set()
    started = clock()
    with ThreadPoolExecutor(cores) as threads, closing(Pool(2 * cores)) as pool:
        while True:
            is_done = count is None and is_enough(rounds, clock() - started)
            while (
                not is_done and len(running) < cores and len(rounds) + len(running) < (count or MOST_ROUNDS)
            ):
                running.add(threads.submit(play, pool, len(rounds) + len(running)))
            if not running:
                return rounds
            finished, running = wait(running, return_when=FIRST_COMPLETED)
            rounds += [each.result() for each in finished]
