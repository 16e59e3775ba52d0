"""fossil-runs/: a folder for each comparison, and a mark while the last attempt at one has not ended well."""

import hashlib
import os
import shutil
import time
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from fossil.errors import UserError
from fossil.folders import cache_folder, check_room

if TYPE_CHECKING:
    from fossil.results.store import Results

RUNS_FOLDER = Path("fossil-runs")
BEFORE, AFTER = "before.parquet", "after.parquet"


def check_runs_folder() -> None:
    """Before an hour of compiling, not after it."""
    try:
        check_room(RUNS_FOLDER if os.path.lexists(RUNS_FOLDER) else RUNS_FOLDER.parent)
    except OSError as error:
        raise UserError(
            f"cannot keep the runs in {RUNS_FOLDER.absolute()}: {error.strerror}. Work in another folder"
        ) from None


def save_comparison(before: "Results", after: "Results") -> Path:
    """Keep both runs in a new folder, named by the time."""
    RUNS_FOLDER.mkdir(exist_ok=True)
    # The folder usually lies in the user's checkout.
    if not os.path.lexists(ignore := RUNS_FOLDER / ".gitignore"):
        ignore.write_text("*\n")
    stamp = time.strftime("%Y-%m-%d-%H%M%S")
    for attempt in count(1):
        folder = RUNS_FOLDER / (stamp if attempt == 1 else f"{stamp}-{attempt}")
        try:
            folder.mkdir()
        except FileExistsError:
            continue
        break
    try:
        before.save(folder / BEFORE)
        after.save(folder / AFTER)
    except OSError:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    for mark in _marks():
        with suppress(OSError):
            mark.unlink()
    return folder


def comparison_in(folder: Path) -> tuple[Path, Path] | None:
    """The two runs, if this is the folder of a comparison."""
    before, after = folder / BEFORE, folder / AFTER
    return (before, after) if before.exists() and after.exists() else None


def latest_comparison() -> tuple[Path, Path]:
    complete = [runs for folder in RUNS_FOLDER.glob("*") if (runs := comparison_in(folder))]
    if not complete:
        raise UserError(
            f"there is no comparison in {RUNS_FOLDER.absolute()}; run `fossil-db compare` here first, "
            "or name two result files"
        )
    return max(complete, key=lambda runs: (runs[1].stat().st_mtime_ns, runs))


def mark_attempt() -> None:
    """Made first and removed on success, the mark outlasts any way of failing."""
    for mark in _marks() if RUNS_FOLDER.is_dir() else ():
        with suppress(OSError):
            mark.parent.mkdir(parents=True, exist_ok=True)
            mark.touch()
            return


def last_attempt_failed() -> bool:
    return any(map(os.path.exists, _marks()))


def _marks() -> tuple[Path, Path]:
    """The second is for a read-only folder, in which an attempt is bound to fail."""
    place = hashlib.sha256(os.fsencode(RUNS_FOLDER.resolve())).hexdigest()[:32]
    return RUNS_FOLDER / ".unfinished", cache_folder() / "unfinished" / place
