"""A row per affected, lost or gained shader, for spreadsheets and scripts."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fossil_reports.choices import Rank
from fossil_reports.compare.comparison import Comparison, TargetComparison
from fossil_reports.compare.measure import Measure, Rows
from fossil_reports.compare.rankings import ranked

# Text that a spreadsheet would take for a formula.
_FORMULA = r"^([\t\r]|\s*[=+\-@])"
_CONTROL = r"[\x00-\x08\x0b-\x1f\x7f-\x9f]"


def as_csv(comparison: Comparison, rank: Rank = Rank.relative, top: int | None = None) -> str:
    """With `top`, of the affected shaders only those in some statistic's ranking."""
    tables, apis = [], []
    for target in comparison.targets:
        rows = target.affected_rows if top is None else _ranked_rows(target, rank, top)
        columns = _names(target, target.shaders.take(rows), "affected")
        columns["code_changed"] = pa.array(target.code.changed[rows], mask=~target.code.hashed[rows])
        for measure in target.shown:
            before, after = arrow_values(measure, rows)
            columns |= {f"{measure.statistic.name} before": before, f"{measure.statistic.name} after": after}
        tables.append(pa.table(columns))
        for status, shaders in (("lost", target.lost), ("gained", target.gained)):
            tables.append(pa.table(_names(target, shaders, status)))
        apis += [target.api.value] * (len(rows) + len(target.lost) + len(target.gained))
    table = pa.concat_tables(tables, promote_options="permissive")
    if comparison.has_opengl:
        table = table.append_column("api", pa.array(apis, pa.string()))
    table = table.rename_columns(_as_text(pa.array(table.column_names)).to_pylist())
    sink = pa.BufferOutputStream()
    pyarrow.csv.write_csv(table, sink)
    return str(sink.getvalue(), "utf-8")


def arrow_values(measure: Measure, rows: Rows) -> tuple[pa.Array, pa.Array]:
    """BEFORE's and AFTER's values, null where a side has none."""
    kind = pa.decimal128(20) if measure.before.dtype.kind == "O" else None
    absent = ~measure.present[rows]
    mask = absent if absent.any() else None
    return pa.array(measure.before[rows], kind, mask=mask), pa.array(measure.after[rows], kind, mask=mask)


def _ranked_rows(target: TargetComparison, rank: Rank, top: int) -> Rows:
    tops = [
        ranked(target, measure, rank, top, hurt=hurt) for measure in target.moving for hurt in (False, True)
    ]
    return target.by_name(np.unique(np.concatenate([np.zeros(0, np.intp), *tops])))


def _names(target: TargetComparison, shaders: pd.DataFrame, status: str) -> dict[str, pa.Array]:
    def repeated(text: str) -> pa.Array:
        return pa.repeat(_as_text(pa.array([text]))[0], len(shaders))

    columns = {"target": repeated(target.target)}
    for name in ("source", "app", "pipeline", "stage"):
        values = pa.array(shaders[name])
        categorical = pa.types.is_dictionary(values.type)
        columns[name] = _as_text(values.dictionary).take(values.indices) if categorical else _as_text(values)
    return columns | {"status": repeated(status)}


def _as_text(texts: pa.Array) -> pa.Array:
    texts = texts.cast(pa.string())
    for pattern, replacement in ((_FORMULA, r"'\1"), (_CONTROL, "\N{REPLACEMENT CHARACTER}")):
        if pc.any(pc.match_substring_regex(texts, pattern)).as_py():
            texts = pc.replace_substring_regex(texts, pattern, replacement)
    return texts
