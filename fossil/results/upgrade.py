"""What an earlier release's run lacks, supplied as it is loaded. Nothing else asks how old a run is."""

from dataclasses import replace

from fossil_reports.runs.metadata import Metadata
from fossil_reports.runs.run import Run

_ANV = "Intel open-source Mesa driver"


def upgraded(run: Run) -> Run:
    if "corpus" not in run.metadata or "synthetic" in (corpus := run.metadata["corpus"]):
        return run
    run = replace(run, metadata={**run.metadata, "corpus": {**corpus, "synthetic": not corpus["paths"]}})
    return run if "rows" in run.metadata else _of_the_first_release(run)


def _of_the_first_release(run: Run) -> Run:
    metadata: Metadata = {**run.metadata, "rows": len(run.frame)}
    # Later digests are of an archive's unpacked entries, and of a file's name and includes too.
    metadata["corpus"] = {**run.metadata["corpus"], "digest_of": "stored bytes"}
    frame = run.frame
    intel = [name for name, each in metadata.get("targets", {}).items() if each["compiler"].startswith(_ANV)]
    if intel and "code_hash" in frame:
        # It took ANV's `Source hash` for a code hash, though that hashes the input.
        hashes, is_intel = frame["code_hash"], frame["target"].isin(intel)
        frame = frame.assign(code_hash=hashes.mask(is_intel), source_hash=hashes.where(is_intel))
    return replace(run, frame=frame, metadata=metadata)
