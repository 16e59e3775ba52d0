"""A compilation that never read the options in which two sides differ is the other side's too."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace

from fossil.backends.base import Row
from fossil.workers.schedule import Job, Lane
from fossil.workers.worker import Reply


def _differing_options(one: Lane, other: Lane) -> set[str]:
    """Empty if they differ in anything else too."""
    ours, theirs = one.spec, other.spec
    disguised = replace(ours, label=theirs.label, options=theirs.options, owner=theirs.owner)
    if one.identity != other.identity or disguised != theirs:
        return set()
    return {name for name, _ in ours.options.items() ^ theirs.options.items()}


class Twins:
    """A follower waits for the first lane that has its compiler, and then does what is left."""

    def __init__(self, lanes: Iterable[Lane]) -> None:
        self._followers: dict[Lane, list[tuple[Lane, set[str]]]] = {}
        self._waiting: dict[Lane, dict[str, Job]] = {}
        for lane in filter(lambda lane: lane.jobs, lanes):
            for leader, followers in self._followers.items():
                if names := _differing_options(leader, lane):
                    followers.append((lane, names))
                    self._waiting[lane] = {job.item.digest: job for job in lane.jobs}
                    break
            else:
                self._followers[lane] = []

    def follows(self, lane: Lane) -> bool:
        return lane in self._waiting

    def spared(self, lane: Lane, job: Job, reply: Reply[list[Row]]) -> Iterator[tuple[Lane, Job]]:
        """The followers' jobs that this reply answers."""
        for follower, names in self._followers.get(lane, ()):
            waiting = self._waiting[follower]
            if names <= reply.unread_options and job.item.digest in waiting:
                yield follower, waiting.pop(job.item.digest)

    def remaining(self) -> list[Lane]:
        for lane, jobs in self._waiting.items():
            lane.jobs = deque(jobs.values())
        return list(self._waiting)
