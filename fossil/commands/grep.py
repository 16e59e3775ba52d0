"""How often a pattern occurs in each shader of a corpus."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from fossil.commands.explain.extracts import Extract, Extracted, Matches, called, find_matches, last_with_code
from fossil.config.configuration import Configuration
from fossil.config.corpus_apis import api_of
from fossil.config.run_options import RunOptions
from fossil.errors import UserError
from fossil.folders import write_file
from fossil.running.runner import run_task
from fossil.workers.worker import Failure
from fossil_datasets import Item
from fossil_reports.names.apis import Part
from fossil_reports.names.stages import is_stage
from fossil_reports.names.words import counted, listing, printable

# Of CPU time, for one listing.
_SEARCH_SECONDS = 2


class Hit(NamedTuple):
    name: str
    matches: Matches


@dataclass
class Search:
    """For one target."""

    target: str
    hits: list[Hit] = field(default_factory=list)
    searched: Counter[str] = field(default_factory=Counter)
    """How many shaders, by the listing's name."""
    failed: Counter[str] = field(default_factory=Counter)
    """How many pipelines, by their outcome."""
    unlisted: int = 0
    offered: dict[str, None] = field(default_factory=dict)

    def add(self, item: Item, result: Extracted[Matches] | Failure, stages: Sequence[str]) -> None:
        rows, values = ([result.row], {}) if isinstance(result, Failure) else result
        self.failed.update({row.outcome for row in rows} - {"ok"})
        for row in rows:
            if row.outcome != "ok" or (stages and not any(is_stage(row.stage, each) for each in stages)):
                continue
            listings = values.get((row.stage, row.function), {})
            self.offered |= dict.fromkeys(listings)
            picked = {name: matches for name, matches in listings.items() if matches is not None}
            if len(picked) > 1:
                raise UserError(f"--listing must name one of: {listing(picked, 100)}")
            self.unlisted += not picked
            for name, matches in picked.items():
                self.searched[name] += 1
                if matches.times:
                    function = f":{row.function}" if row.function else ""
                    self.hits.append(Hit(f"{item.label}{function}/{row.stage}", matches))


def search(
    pattern: re.Pattern[str],
    configuration: Configuration,
    options: RunOptions,
    listing_name: str | None,
    stages: Sequence[str],
    keep_text: bool,
) -> list[Search]:
    pick = partial(called, listing_name) if listing_name else partial(last_with_code, 1)
    task = Extract(partial(find_matches, pattern, keep_text, min(_SEARCH_SECONDS, options.timeout / 4)), pick)
    searches: dict[Part, Search] = {}
    for target, item, result in run_task(configuration, options, task, _refuse_backtracking):
        part = Part(target, api_of(item))
        searches.setdefault(part, Search(part.name)).add(item, result, stages)
    for part, each in list(searches.items()):
        others = [other for key, other in searches.items() if key.target == part.target and other.searched]
        if others and not each.searched:  # Such as the pipelines, on a chip that has only OpenGL.
            others[0].failed += each.failed
            others[0].unlisted += each.unlisted
            del searches[part]
    for each in searches.values():
        each.hits.sort(key=lambda hit: (hit.matches.lines, hit.name))
        if not each.searched:
            cause = (
                f"--listing must name one of: {listing(each.offered, 100)}"
                if each.offered and listing_name
                else "no shader that was asked for compiled and has a listing"
            )
            raise UserError(f"nothing was searched{f' on {each.target}' if each.target else ''}: {cause}")
    return list(searches.values())


def _refuse_backtracking(item: Item, result: Extracted[Matches]) -> None:
    if any(each and each.gave_up for listings in result.values.values() for each in listings.values()):
        raise UserError(
            f"the pattern backtracks too much: it did not get through {printable(item.label)}. "
            "Avoid a repeat inside a repeat, such as (.*)+, or make the inner one possessive: .*+"
        )


def search_lines(found: Search, top: int | None, sample: int | None) -> Iterator[str]:
    hits, shaders = found.hits, found.searched.total()
    times = sum(hit.matches.times for hit in hits)
    where = ", ".join(filter(None, (found.target, *found.searched)))
    matched = f"{len(hits)} ({len(hits) / shaders:.2%} of {shaders}) shaders"
    yield printable(f"{times} match{'es' * (times != 1)} in {matched} ({where})")
    left_out = [f"{counted(count, 'pipeline')} ({outcome})" for outcome, count in found.failed.most_common()]
    left_out += [f"{counted(found.unlisted, 'shader')} without that listing"] if found.unlisted else []
    if left_out:
        yield f"Not searched: {', '.join(left_out)}"
    if sample:
        yield f"From a sample of at most {counted(sample, 'pipeline')}"
    if hits:
        yield "Matches   Lines  Shader"
    for name, matches in hits[:top]:
        yield f"{matches.times:>7} {matches.lines:>7}  {printable(name)}"


def write_listings(found: Search, folder: Path, top: int | None) -> None:
    """As TARGET/APP/PIPELINE/STAGE.txt. A compiler may call a stage or a function anything."""
    for name, matches in found.hits[:top]:
        parts = [quote(part, safe=" :#+,()") for part in (found.target, *f"{name}.txt".split("/")) if part]
        path = folder.joinpath(*(part if part.strip(".") else part.replace(".", "%2E") for part in parts))
        path.parent.mkdir(parents=True, exist_ok=True)
        write_file(path, matches.text.encode(errors="backslashreplace"))
