"""Finding shaders that one compiler compiles in two ways. They would show up as false changes."""

import pandas as pd

from fossil.results.store import Results
from fossil_reports.names.statistics import FIXED_COLUMNS, KEY_COLUMNS
from fossil_reports.names.words import printable

_PIPELINE = ["target", "source", "pipeline"]


def unstable_shaders(first: Results, second: Results) -> tuple[list[str], int, int]:
    """A line for each shader that differs between two runs of one configuration, with what differs.

    Then how many shaders compiled, and how many pipelines are unchecked because they timed out.
    """
    frames = [results.to_run().frame for results in (first, second)]
    # A timeout says nothing about the code.
    late = pd.MultiIndex.from_frame(pd.concat(frames).query("outcome == 'timeout'")[_PIPELINE])
    frames = [frame[~pd.MultiIndex.from_frame(frame[_PIPELINE]).isin(late)] for frame in frames]
    one, other = frames[0].set_index(list(KEY_COLUMNS)).align(frames[1].set_index(list(KEY_COLUMNS)))
    columns = ["outcome", "code_hash", *(str(name) for name in one if name not in FIXED_COLUMNS)]
    same = (one[columns] == other[columns]).fillna(False) | (one[columns].isna() & other[columns].isna())
    unstable = ~same.all(axis=1)
    names = first.shown_names()
    lines = []
    for key, row in zip(same.index[unstable], same[unstable].to_numpy(bool), strict=True):
        target, source, pipeline, stage = key
        differing = [name for name, equal in zip(columns, row, strict=True) if not equal]
        what = "outcome" if "outcome" in differing else ", ".join(differing)
        lines.append(printable(f"{names[source]}/{pipeline}/{stage} ({target}): {what}"))
    return lines, int((frames[0]["outcome"] == "ok").sum()), len(late.unique())
