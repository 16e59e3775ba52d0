"""A corpus as plain text tables."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

from fossil_datasets.capture import CapturedPipeline
from fossil_datasets.errors import CorpusError
from fossil_datasets.item import Item
from fossil_datasets.pipeline import STAGE_BITS
from fossil_datasets.public.sets import PublicSet


def source_table(items: Sequence[Item], warn: Callable[[str], None]) -> str:
    """A line for each source, with its pipelines and its shaders by stage, and their total."""
    counts: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for item in items:
        stages = _stage_names(item, warn)
        counts[item.shown_app or item.app, item.source].update(
            ["Pipelines", *stages, *["Shaders"] * len(stages)]
        )
    total: Counter[str] = sum(counts.values(), Counter())
    stages = sorted(total.keys() - {"Pipelines", "Shaders"}, key=lambda s: (STAGE_BITS.get(s, 1 << 32), s))
    columns = ["Pipelines", "Shaders", *stages]
    rows = [
        [app, *(str(count[c] or "-") for c in columns), source] for (app, source), count in counts.items()
    ]
    rows.append(["Total", *(str(total[column]) for column in columns), ""])
    return _table([["App", *columns, "Source"], *rows], numbers=range(1, len(columns) + 1))


def pipeline_table(items: Sequence[Item], warn: Callable[[str], None]) -> str:
    rows = [["Pipeline", "Kind", "Stages", "Source", "Packed from"]]
    for item in items:
        stages = _stage_names(item, warn)
        label = item.origin.label() if stages and isinstance(item.origin, CapturedPipeline) else ""
        label = label if label.isprintable() else ascii(label)
        rows.append([item.label, item.kind, ",".join(stages) or "-", item.source, label])
    return _table(rows if any(row[-1] for row in rows[1:]) else [row[:-1] for row in rows])


def set_table(sets: Sequence[PublicSet]) -> str:
    rows = [[each.name, str(each.shaders), each.licence, each.origin.program, each.summary] for each in sets]
    return _table([["Set", "Shaders", "Licence", "Needs", "What it is"], *rows], numbers=[1])


def _stage_names(item: Item, warn: Callable[[str], None]) -> list[str]:
    try:
        return item.origin.stage_names()
    except CorpusError as error:
        warn(str(error))
        return []


def _table(rows: list[list[str]], numbers: Sequence[int] = ()) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = (
        "  ".join((cell.rjust if i in numbers else cell.ljust)(widths[i]) for i, cell in enumerate(row))
        for row in rows
    )
    return "\n".join(line.rstrip() for line in lines)
