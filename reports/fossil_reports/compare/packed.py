"""Finding a packed pipeline in the run that it came from, where its source or its name is another.

`corpus pack` keeps a captured pipeline's hash and input digest. A loose shader gets the start of its input
digest for a hash.
"""

import numpy as np
import pandas as pd

from fossil_reports.compare.measure import Rows
from fossil_reports.runs.metadata import INPUT_DIGEST

_HASH_DIGITS = 16


def packed_pairs(frames: tuple[pd.DataFrame, pd.DataFrame], keys: list[Rows]) -> tuple[Rows, Rows]:
    """Among the pipelines without a partner, the keys of those that are one, in BEFORE and in AFTER."""
    nothing = np.zeros(0, np.intp)
    if np.array_equal(keys[0], keys[1]):
        return nothing, nothing
    alone = [~pd.Index(own).isin(other) for own, other in (keys, keys[::-1])]
    if not (alone[0].any() and alone[1].any()):
        return nothing, nothing
    old, new = (
        _pipelines(frame[rows], own[rows]) for frame, own, rows in zip(frames, keys, alone, strict=True)
    )

    found = old.merge(new, on="hash")
    # The same hash on both sides, or a hash on one side and the loose shader's digest on the other.
    hashes = found["captured_x"].astype(int) + found["captured_y"]
    same_input = found["digest_x"] == found["digest_y"]
    found["proven"] = (hashes == 1) | same_input.fillna(False)
    found = found[(hashes == 1) | (hashes == 2) & same_input.fillna(True)]
    # Two games may share a few pipelines. Of a packed archive, every one is in the other run.
    is_whole = [
        found.groupby(f"source_{side}")[f"key_{side}"].transform("nunique") == found[f"count_{side}"]
        for side in "xy"
    ]
    found = found[is_whole[0] | is_whole[1]]
    found = found.assign(shared=found.groupby(["source_x", "source_y"])["hash"].transform("size"))
    for key in ("key_x", "key_y"):
        found = found[found["shared"] == found.groupby(key)["shared"].transform("max")]
        # A hash alone does not say which application's features the pipeline was compiled with.
        found = found[found["proven"] | ~found.duplicated(key, keep=False)]
    found = found.drop_duplicates("key_x").drop_duplicates("key_y")
    return found["key_x"].to_numpy(np.intp), found["key_y"].to_numpy(np.intp)


def _pipelines(frame: pd.DataFrame, keys: Rows) -> pd.DataFrame:
    """A row for each, with the hash that it has or that packing would give it."""
    table = frame.reindex(columns=["source", "pipeline", INPUT_DIGEST]).astype("string")
    table = table.rename(columns={INPUT_DIGEST: "digest"}).assign(key=keys).drop_duplicates("key")
    captured = table["pipeline"].str.fullmatch(f"[0-9a-f]{{{_HASH_DIGITS}}}").astype(bool)
    return table.assign(
        captured=captured,
        hash=table["pipeline"].where(captured, table["digest"].str[:_HASH_DIGITS]),
        count=table.groupby("source")["key"].transform("size"),
    ).dropna(subset="hash")
