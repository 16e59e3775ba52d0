"""Which configurations this user has run in which folder. A result file can name any program."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from fossil.cache.identity import digest_of
from fossil.folders import cache_folder
from fossil_reports.names.chips import target_name
from fossil_reports.runs.metadata import Metadata


def record_run(metadata: Metadata) -> None:
    with suppress(OSError):
        for receipt in _receipts(metadata, metadata["targets"]):
            receipt.parent.mkdir(parents=True, exist_ok=True)
            receipt.touch()


def ran_here(metadata: Metadata, targets: Iterable[str]) -> bool:
    receipts = list(_receipts(metadata, targets))
    return bool(receipts) and all(map(os.path.exists, receipts))


def _receipts(metadata: Metadata, targets: Iterable[str]) -> Iterator[Path]:
    """The folder, the corpus and the target count too: `command run='sh {input}'` runs what they name."""
    corpus = metadata["corpus"]["paths"] if "corpus" in metadata else None
    for target in targets:
        yield (
            cache_folder()
            / "ran"
            / digest_of(os.getcwd(), metadata.get("words"), corpus, target_name(target))
        )
