"""What standard error says about a finished run."""

from typing import TYPE_CHECKING

from fossil.errors import UserError
from fossil_reports.names.words import counted, printable

if TYPE_CHECKING:
    from fossil.results.store import Results

_CAUSES_SHOWN = 3
_EXAMPLE_CHARACTERS = 100


def require_results(results: "Results") -> None:
    """Refuse a run in which no shader compiled."""
    if not results.outcomes()["ok"]:
        raise UserError(
            f"nothing compiled with {results.metadata['configuration']!r}; "
            f"try another --target, --corpus or compiler. The commonest causes:{_causes(results)}"
        )


def summary(results: "Results") -> str:
    outcomes = results.outcomes()
    metadata = results.metadata
    compiled = outcomes.pop("ok", 0)
    parts = [f"{counted(compiled, 'shader')} ok"]
    parts += [f"{count} {outcome}" for outcome, count in outcomes.most_common()]
    pipelines = counted(metadata["corpus"]["pipelines"] * len(metadata["targets"]), "pipeline")
    title = printable(metadata["configuration"])
    line = f"{title}: {', '.join(parts)} ({pipelines}, {metadata['cached']} from the cache)"
    # Where nothing compiled, `require_results` gives the causes.
    return line + (_causes(results) if compiled and outcomes else "") + _printed(results)


def _printed(results: "Results") -> str:
    import pyarrow.compute as pc

    if results.table["message"].null_count == len(results.table):
        return ""
    rows = results.table.select(["app", "pipeline", "outcome", "message"])
    rows = rows.filter(pc.and_(pc.is_valid(rows["message"]), pc.equal(rows["outcome"], "ok")))
    if not rows.num_rows:
        return ""
    [first] = rows.slice(0, 1).to_pylist()
    start = first["message"].splitlines()[0][:_EXAMPLE_CHARACTERS]
    example = printable(f"{start} (in {first['app']}/{first['pipeline']})")
    return (
        f"\n  The compiler printed text for {counted(rows.num_rows, 'pipeline')}, such as: {example}"
        "\n  The run's `message` column has the start of each, and `fossil-db debug SHADER` shows the whole"
    )


def _causes(results: "Results") -> str:
    """A line for each of the commonest failures, with an example. Faults come before what is unsupported."""
    failures = results.failures()
    failures.sort(key=lambda cause: (cause.outcome == "unsupported", -cause.rows))
    lines = [
        printable(
            f"{cause.rows} {cause.outcome}: {cause.message} ({'first ' * (cause.rows > 1)}in {cause.example})"
        )
        for cause in failures[:_CAUSES_SHOWN]
    ]
    if rest := len(failures[_CAUSES_SHOWN:]):
        lines.append(f"and {counted(rest, 'more cause')}, in the run's `message` column")
    return "".join(f"\n  {line}" for line in lines)
