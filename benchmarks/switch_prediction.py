"""How well each switch of the built-in compiler predicts the same change in RADV, on real shaders.

    python benchmarks/switch_prediction.py CORPUS... --radv "mesa prefix=/usr" --target navi21

RADV's off side is a debug option, or a build without the change: --off "mad_mix=mesa rev=no-mix". For some
switches it is the modules, edited so that they forbid the change; those are taken out of their pipelines.
Shaders that have the same code as another on every side count once.
"""

import argparse
import random
import struct
import tempfile
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import pandas as pd

import fossil
from fossil_datasets import CorpusError, open_corpus
from fossil_spirv import enums, reader
from fossil_spirv.errors import CompileError

NUMBERS = {name: number for table in (enums.OPCODES, enums.DECORATIONS) for number, name in table.items()}
CONTRACTED = ("FMul", "FAdd", "FSub", "Dot", "VectorTimesScalar", "MatrixTimesVector", "VectorTimesMatrix")
KEEP = 2  # DontUnroll and DontFlatten
SWITCHES = (
    "mad16 legacy_mul mad_mix mediump f2fmp fp_mode mad32 packed unroll if_convert licm schedule regroup"
)
FEWEST = 5  # affected shaders, for a correlation

Edit = Callable[[list[int], list[reader.Instruction]], None]


def forbid_contraction(width: int) -> Edit:
    def edit(words: list[int], instructions: list[reader.Instruction]) -> None:
        types: set[int] = set()
        for each in instructions:
            if each.op in ("TypeFloat", "TypeVector") and each.operands[0] in (
                types if each.op == "TypeVector" else (width,)
            ):
                types.add(each.result)
        first = next(each.word for each in instructions if each.op.startswith("Type"))
        for each in instructions:
            if each.op in CONTRACTED and each.type in types:
                words[first:first] = [3 << 16 | NUMBERS["Decorate"], each.result, NUMBERS["NoContraction"]]

    return edit


def keep_construct(merge: str, position: int) -> Edit:
    def edit(words: list[int], instructions: list[reader.Instruction]) -> None:
        for each in instructions:
            if each.op == merge:
                words[each.word + position] = words[each.word + position] & ~3 | KEEP

    return edit


class Counterpart(NamedTuple):
    """How to take the same change out of RADV."""

    description: str
    edit: Edit | None = None
    words: str = ""  # for its configuration


COUNTERPARTS = {
    "mad16": Counterpart("`NoContraction` on f16", forbid_contraction(16)),
    "mad32": Counterpart("`NoContraction` on f32", forbid_contraction(32)),
    "unroll": Counterpart("`DontUnroll`", keep_construct("LoopMerge", 3)),
    "if_convert": Counterpart("`DontFlatten`", keep_construct("SelectionMerge", 2)),
    "schedule": Counterpart("`ACO_DEBUG=nosched`", words="ACO_DEBUG=nosched"),
}
STATISTICS = {"schedule": "Latency", "licm": "Latency"}  # the others are judged by Instrs


def modules_of(paths: list[Path], sample: int, largest: int) -> list[bytes]:
    """So many from each path, of the stages that the built-in compiler has."""
    chosen: list[bytes] = []
    for path in paths:
        items, found = list(open_corpus([path]).items), dict[bytes, None]()
        random.Random(0).shuffle(items)
        for item in items:
            if len(found) >= sample:
                break
            try:
                stages = [stage for stage in item.pipeline().stages() if stage.reported]
            except (CorpusError, CompileError):
                continue
            wanted = [each.spirv for each in stages if each.name in ("vs", "fs", "cs")]
            found.update(dict.fromkeys(spirv for spirv in wanted if len(spirv) <= largest))
        chosen += found
    return chosen


class Runs:
    def __init__(self, folder: Path, arguments: argparse.Namespace) -> None:
        self._folder, self._arguments = folder, arguments
        self._done: dict[tuple[str, bool, Edit | None], pd.DataFrame] = {}

    @cached_property
    def _modules(self) -> list[bytes]:
        return modules_of(self._arguments.corpus, self._arguments.modules, self._arguments.largest)

    def __call__(self, configuration: str, is_loose: bool, edit: Edit | None = None) -> pd.DataFrame:
        key = configuration.strip(), is_loose, edit
        if key not in self._done:
            self._done[key] = self._run(*key)
        return self._done[key]

    def _run(self, configuration: str, is_loose: bool, edit: Edit | None) -> pd.DataFrame:
        for number, spirv in enumerate(self._modules if is_loose else ()):
            words = list(reader.words_of(spirv))
            if edit:
                edit(words, list(reader.instructions(tuple(words))))
            (self._folder / f"{number}.spv").write_bytes(struct.pack(f"<{len(words)}I", *words))
        given = self._arguments
        corpus, sample = (self._folder, None) if is_loose else (given.corpus, given.sample)
        run = fossil.run(configuration, corpus, given.target, jobs=given.jobs, timeout=60, sample=sample)
        return run[run.outcome == "ok"].set_index(["source", "pipeline", "stage"])


def row(switch: str, run: Runs, arguments: argparse.Namespace) -> list[str]:
    statistic = STATISTICS.get(switch, "Instrs")
    patched = dict(each.split("=", 1) for each in arguments.off).get(switch)
    counterpart = Counterpart("A patch") if patched else COUNTERPARTS.get(switch)
    is_loose = bool(counterpart and counterpart.edit)
    sides = {"on": run("builtin", is_loose), "off": run(f"builtin {switch}=off", is_loose)}
    if counterpart:
        sides["real on"] = run(arguments.radv, is_loose)
        sides["real off"] = run(
            patched or f"{arguments.radv} {counterpart.words}", is_loose, counterpart.edit
        )
    hashes = pd.DataFrame({name: side.code_hash for name, side in sides.items()}).drop_duplicates()
    values = pd.DataFrame({name: side[statistic] for name, side in sides.items()}).loc[hashes.index]
    values = values.dropna().astype(float)
    pairs = [(on, on.replace("on", "off")) for on in sides if on.endswith("on")]
    affected = values[pd.concat([values[on] != values[off] for on, off in pairs], axis=1).any(axis=1)]
    cells = [f"`{switch}`", statistic, f"{len(affected)} of {len(values)}"]
    if affected.empty:
        return [*cells, "No real code", "", "", ""]
    cells += [f"{affected[on].sum() / affected[off].sum() - 1:+.1%}" for on, off in pairs]
    if counterpart is None:
        return [*cells, "", "", "None"]
    ours, theirs = (affected[on] / affected[off] for on, off in pairs)
    comparable = len(affected) >= FEWEST and ours.nunique() > 1 and theirs.nunique() > 1
    return [*cells, f"{ours.corr(theirs):.2f}" if comparable else "", counterpart.description]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", nargs="+", type=Path)
    parser.add_argument("--radv", default="radv", help="the configuration of the real compiler")
    parser.add_argument("--off", action="append", default=[], metavar="SWITCH=CONFIGURATION")
    parser.add_argument("--switches", nargs="+", default=SWITCHES.split())
    parser.add_argument("--target", default="navi21")
    parser.add_argument("--sample", type=int, help="only this many pipelines")
    parser.add_argument("--modules", type=int, default=60, help="to edit, from each corpus")
    parser.add_argument("--largest", type=int, default=30_000, help="bytes in a module")
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()
    print("| Switch | Statistic | Affected shaders | `builtin` | RADV | Correlation | RADV's off side |")
    print("|---" * 7 + "|")
    with tempfile.TemporaryDirectory() as folder:
        run = Runs(Path(folder), arguments)
        for switch in arguments.switches:
            print("| " + " | ".join(row(switch, run, arguments)) + " |", flush=True)


if __name__ == "__main__":
    main()
