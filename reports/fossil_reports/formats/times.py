"""Compile times as text: the details of `--time`, and `--list slowest`."""

from collections.abc import Mapping

from fossil_reports.compare.comparison import Comparison, TargetComparison
from fossil_reports.compare.compile_time import Interval
from fossil_reports.errors import ReportError
from fossil_reports.names.figures import percent
from fossil_reports.names.words import printable

_SLOWED_SHOWN, _SLOWEST_SHOWN = 5, 10


def time_details(target: TargetComparison) -> list[str]:
    if not (time := target.omissions.time):
        return []
    before, after = (f"{size / (1 << 20):.1f}" for size in time.peak_bytes)
    text = []
    if len(time.apps) > 1:
        text += _table("Compile time by application, with intervals that hold together at 95%:", time.apps)
    if slowed := dict(list(time.slowed.items())[:_SLOWED_SHOWN]):
        text += _table("The pipelines that slowed most:", slowed)
    return [*text, f"Peak memory of a worker: {before} -> {after} MiB"]


def _table(title: str, intervals: Mapping[str, Interval]) -> list[str]:
    width = max((len(printable(name)) for name in intervals), default=0)
    return [title] + [
        f"  {printable(name):<{width}} {each.before * 1000:9.2f} -> {each.after * 1000:9.2f} ms  {each}"
        for name, each in intervals.items()
    ]


def slowest(comparison: Comparison, target: TargetComparison, count: int | None) -> list[str]:
    """Of one run, the pipelines that take longest. Of two, those that slowed most."""
    count = count or _SLOWEST_SHOWN
    if comparison.before is not comparison.after and (time := target.omissions.time):
        slowed = dict(list(time.slowed.items())[:count])
        return _table(
            "The pipelines that slowed most:" if slowed else "No pipeline was shown to slow.", slowed
        )
    sides = (
        ("before", comparison.before, target.before_rows),
        ("after", comparison.after, target.after_rows),
    )
    times = target.shaders[["app", "pipeline"]].assign(
        **{side: run.frame["compile_ms"].astype("Float64").array.take(rows) for side, run, rows in sides}
    )
    times = times.dropna().drop_duplicates(["app", "pipeline"])
    if times.empty:
        raise ReportError("these results have no compile time for a pipeline")
    if comparison.before is comparison.after:
        longest = times.nlargest(count, "after").itertuples(index=False)
        return [printable(f"{after:10.2f} ms  {app}/{pipeline}") for app, pipeline, _, after in longest]
    times = times.assign(rise=times["after"] - times["before"]).query("rise > 0").nlargest(count, "rise")
    return ["From one sample each, which is noisy. `compare --time` measures it:"] + [
        printable(f"{before:10.2f} -> {after:10.2f} ms {percent(before, after):>9}  {app}/{pipeline}")
        for app, pipeline, before, after, _ in times.itertuples(index=False)
    ]
