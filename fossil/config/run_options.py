"""What to compile, and how."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from fossil.config.configuration import Configuration
from fossil.errors import UserError

DEFAULT_TIMEOUT = 300.0
MAX_TIMEOUT = 1_000_000


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    corpus: Sequence[str | Path] | None = None
    """By default that of fossil.toml, else the bundled one."""
    targets: Sequence[str] | None = None
    jobs: int | None = None
    timeout: float = DEFAULT_TIMEOUT
    cache: bool = True
    scheduler: str | None = None
    sample: int | None = None
    only: Collection[tuple[str, str]] | None = None
    """Compile just the items of the rows with these `source` and `pipeline` values."""
    statistics: Sequence[str] = ()
    """Those that the user has named, for refusing a misspelt one early."""
    apps: Sequence[str] = ()
    """Likewise. They leave nothing out of the run."""
    quiet: bool = False
    """Leave out the summary line and the corpus's warnings, for runs made along the way."""

    def __post_init__(self) -> None:
        for flag, count in (("--jobs", self.jobs), ("--sample", self.sample)):
            if count is not None and count < 1:
                raise UserError(f"{flag} must be at least 1")
        if not 0 < self.timeout <= MAX_TIMEOUT:
            raise UserError(f"--timeout must be above 0 and at most {MAX_TIMEOUT} seconds")

    def of(self, configuration: Configuration) -> "RunOptions":
        return replace(self, corpus=[configuration.corpus]) if configuration.corpus else self

    @property
    def cores(self) -> int:
        if self.jobs:
            return self.jobs
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
