"""What a worker can be asked to do with one item. A task's type says what comes back."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, ClassVar, Generic, TypeVar

from fossil.backends.base import Compiler, Content, Listing, Row, VerifyRequest
from fossil.system.crash_site import report_crash_site
from fossil.system.meter import Cost, metering, peak_bytes

if TYPE_CHECKING:
    from fossil_check.verdict import Verdict
    from fossil_datasets import Item

Value = TypeVar("Value")
_SHARED_BUDGET, _LEAST_BUDGET = 1 << 22, 1 << 13


class Task(ABC, Generic[Value]):
    activity: ClassVar[str] = "Compiling"
    """What the progress bar says."""

    @abstractmethod
    def perform(self, compiler: Compiler[Content], content: Content) -> Value: ...

    def among(self, jobs: int) -> Task[Value]:
        """For work on that many pipelines."""
        return self

    def for_item(self, target: str, item: Item) -> Task[Value]:
        """What is sent to a worker."""
        return self


class Compile(Task[list[Row]]):
    def perform(self, compiler: Compiler[Content], content: Content) -> list[Row]:
        return compiler.compile(content)


class CompileNamingCrashes(Compile):
    def perform(self, compiler: Compiler[Content], content: Content) -> list[Row]:
        report_crash_site()
        return super().perform(compiler, content)


class Time(Task["Cost | None"]):
    """None unless it compiled."""

    def perform(self, compiler: Compiler[Content], content: Content) -> Cost | None:
        with metering() as costs:
            rows = compiler.compile(content)
        if not costs or all(row.outcome != "ok" for row in rows):
            return None
        return Cost(sum(cost.seconds for cost in costs), sum(cost.instructions for cost in costs))


class PeakMemory(Task[int]):
    def perform(self, compiler: Compiler[Content], content: Content) -> int:
        return peak_bytes()


class CompileWithListings(Task[tuple[list[Row], list[Listing]]]):
    def perform(self, compiler: Compiler[Content], content: Content) -> tuple[list[Row], list[Listing]]:
        return compiler.listings(content)


class CodeToVerify(Task[bytes | None]):
    def perform(self, compiler: Compiler[Content], content: Content) -> bytes | None:
        return compiler.code_to_verify(content)


@dataclass(frozen=True)
class Verify(Task["list[Verdict] | list[Row]"]):
    activity = "Verifying"
    request: VerifyRequest
    controls: Mapping[str, Mapping[str, bytes]] = field(default_factory=dict)
    """By BEFORE's target and the item's digest. A sole target serves for any other."""

    def among(self, jobs: int) -> Verify:
        """The pipelines share one budget, in powers of two so that the cache still serves a similar run."""
        share = max(_SHARED_BUDGET >> (max(jobs, 1) - 1).bit_length(), _LEAST_BUDGET)
        return replace(self, request=replace(self.request, budget=min(share, self.request.budget)))

    def for_item(self, target: str, item: Item) -> Verify:
        own = next(iter(self.controls.values())) if len(self.controls) == 1 else self.controls.get(target, {})
        return Verify(replace(self.request, control=own.get(item.digest)))

    def perform(self, compiler: Compiler[Content], content: Content) -> list[Verdict] | list[Row]:
        return compiler.verify(content, self.request)


class CompileAloud(Compile):
    """The worker prints each command that it runs."""

    def perform(self, compiler: Compiler[Content], content: Content) -> list[Row]:
        from fossil.backends.programs import show_programs

        show_programs()
        return super().perform(compiler, content)
