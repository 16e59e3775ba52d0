"""Small runs, written the way a test wants to read them."""

import pandas as pd

from fossil_reports.compare.comparer import compare
from fossil_reports.compare.selection import Selection
from fossil_reports.names.statistics import FIXED_COLUMNS
from fossil_reports.runs.run import Run

HOSTILE_NAMES = [
    "<img src=x onerror=document.title='ran'>",
    "</script><script>document.title='ran'</script>",
    "=1+1",
    "a|b`c``*d*[e](f)",
    "$\\frac{$ {0} $x$",
    "\x1b[2J\x07\nnext",
    'é "日本語" \\',
]


def shader(pipeline, **columns):
    source = columns.get("source", "game")
    defaults = {"target": "navi10", "source": source, "app": source.rpartition("/")[2], "stage": "fs"}
    return {**defaults, "pipeline": pipeline, "outcome": "ok", **columns}


def failure(pipeline, outcome="crash", **columns):
    return shader(pipeline, stage="*", outcome=outcome, message="SIGSEGV", **columns)


def run(*rows, **metadata):
    names = dict.fromkeys([*FIXED_COLUMNS, *(name for row in rows for name in row)])
    columns = {}
    for name in names:
        values = [row.get(name) for row in rows]
        if name in (*FIXED_COLUMNS, "input_digest", "api"):
            columns[name] = pd.array(values, "Float64" if name == "compile_ms" else "string")
        else:
            columns[name] = pd.array(values, "Float64" if float in map(type, values) else "Int64")
    return Run(pd.DataFrame(columns), metadata)


def changes(selection=Selection(), **statistics):  # noqa: B008
    """`changes(Instrs=[(10, 9), (5, 5)])` compares two shaders, p0 and p1."""
    rows = list(zip(*statistics.values(), strict=True))
    before, after = (
        run(
            *(
                shader(f"p{n}", **{k: v[side] for k, v in zip(statistics, row, strict=True)})
                for n, row in enumerate(rows)
            )
        )
        for side in (0, 1)
    )
    return compare(before, after, selection)


def hostile():
    """Every hostile name as an application, a pipeline, a stage and a statistic, all of them hurt."""
    before, after = (
        run(
            *(
                shader(name, source=f"s{n}", app=name, stage=name, **dict.fromkeys(HOSTILE_NAMES, value))
                for n, name in enumerate(HOSTILE_NAMES)
            ),
            *extra,
            configuration=HOSTILE_NAMES[1],
        )
        for value, extra in ((1, [shader(HOSTILE_NAMES[0] + HOSTILE_NAMES[5])]), (2, []))
    )
    return compare(before, after)
