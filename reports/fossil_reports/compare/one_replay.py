"""One call of fossilize-replay on many archives writes a pipeline that they share under one of them."""

from dataclasses import replace

import pandas as pd

from fossil_reports.runs.run import Run
from fossil_reports.runs.sources import pair_sources

_PIPELINE = ["source", "pipeline"]


def spread(run: Run, other: Run) -> Run:
    """`run` with each such pipeline under the archives in which `other` has it."""
    if not run.metadata.get("one_replay"):
        return run
    frame = run.frame.astype({"source": "str", "app": "str", "pipeline": "str"})
    own = frame[_PIPELINE].drop_duplicates()
    theirs = other.frame[[*_PIPELINE, "app"]].astype("str").drop_duplicates(_PIPELINE)
    twins = pair_sources(theirs["source"].unique(), own["source"].unique())
    is_known = theirs["pipeline"].isin(own["pipeline"])
    # An archive without a row was part of the replay only if it has nothing of its own.
    was_replayed = theirs["source"].isin(twins) | is_known.groupby(theirs["source"]).transform("all")
    theirs = theirs[is_known & was_replayed]
    theirs["source"] = theirs["source"].map(lambda source: twins.get(source, source))
    places = pd.MultiIndex.from_frame(theirs[_PIPELINE])
    wanted = theirs[~places.isin(pd.MultiIndex.from_frame(own))]
    if wanted.empty:
        return run
    copies = wanted.merge(frame.drop(columns=["source", "app"]), on="pipeline")[frame.columns]
    moved = frame["pipeline"].isin(wanted["pipeline"]) & ~pd.MultiIndex.from_frame(frame[_PIPELINE]).isin(
        places
    )
    return replace(run, frame=pd.concat([frame[~moved], copies], ignore_index=True))
