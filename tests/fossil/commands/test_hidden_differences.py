"""Two runs differ, and something hides that. Every output must say what is missing, and no gate may pass."""

import json
import random
import shutil
from html import escape
from pathlib import Path

import pandas as pd
import pytest

import fossil
from fossil.commands.compare import compare_runs, load_runs
from fossil.commands.history.message import Statistics, edited_message
from fossil.commands.history.series import statistics_for
from fossil.commands.report import ReportRequest
from fossil_datasets import open_corpus
from fossil_datasets.corpus import BUNDLED
from fossil_datasets.pack import write_archive
from fossil_reports.names.statistics import FIXED_COLUMNS
from tests.support import needs, toy_repository

own_git = toy_repository.own_git
TARGETS = ["navi10", "navi21"]
SIDES = "builtin mediump=off mad16=off", "builtin mediump=off"
FILES = "before.parquet", "after.parquet"
NO_CHANGES = "No fossil-db changes"
GATE = "--fail-on", "affected,lost,unmeasured"


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    """`steady.foz`, which the sides compile alike, and `moving.foz`, which ends in the one that differs."""
    items = sorted(open_corpus([BUNDLED / "ml.foz", BUNDLED / "ui.foz"]).items, key=lambda item: item.size)
    halves = [item for item in items if item.app == "ml"][:120:6]
    folder = tmp_path_factory.mktemp("corpus")
    write_archive(folder / "all.foz", [item.pipeline() for item in halves])
    shaders = fossil.compare(*(fossil.run(side, folder, jobs=1) for side in SIDES)).shaders
    (folder / "all.foz").unlink()
    moving = next(item for item in halves if item.name in set(shaders[shaders.affected].pipeline))
    steady = [item.pipeline() for item in items if item.app == "ui"][:4]
    write_archive(folder / "steady.foz", steady[:3])
    write_archive(folder / "moving.foz", [steady[3], moving.pipeline()])
    return folder


@pytest.fixture(scope="module")
def whole(corpus):
    return [fossil.run(side, corpus, TARGETS, jobs=1) for side in SIDES]


class Hider:
    """Each method hides the difference, and returns words of the caveat that must tell of it."""

    def __init__(self, generator, corpus, whole):
        self.generator, self.corpus, self.whole = generator, corpus, whole
        self.filters = []
        self.is_users_choice = False
        # The smallest difference there can be: one value of one shader.
        before = whole[0]
        self.row = generator.choice(before.index[before.app == "moving"])
        self.statistic = generator.choice([name for name in before if name not in FIXED_COLUMNS][:-1])
        self.runs = [before.copy(), before.copy()]
        self.runs[1].loc[self.row, self.statistic] += 1
        self.key = before.loc[self.row]
        self.sides = generator.choice([[0], [1]])

    def compiled_again(self, **options):
        self.runs = [fossil.run(side, "corpus", TARGETS, jobs=1, **options) for side in SIDES]

    def without(self, *columns):
        for side in self.sides:
            run = self.runs[side]
            self.runs[side] = run[~(run[list(columns)] == self.key[list(columns)]).all(axis=1)]
            self.runs[side].attrs["rows"] = len(self.runs[side])

    def damaged_file(self):
        path = Path(shutil.copytree(self.corpus, "corpus"), "moving.foz")
        data = bytearray(path.read_bytes())
        last = self.whole[0].query("app == 'moving' and stage == 'cs'").pipeline.iloc[0]
        # An entry's header is its tag and hash as 40 digits, and four words.
        data[data.rindex(last.encode()) - 24 + self.generator.randrange(56)] ^= 1 << self.generator.randrange(
            8
        )
        path.write_bytes(data)
        self.compiled_again()
        return "Not in the totals: "

    def unreadable_file(self):
        path = Path(shutil.copytree(self.corpus, "corpus"), "moving.foz")
        path.write_bytes(self.generator.randbytes(self.generator.randrange(1, 200)))
        self.compiled_again()
        return "1 unreadable file"

    def missing_target(self):
        self.without("target")
        return "Not compared: this target"

    def missing_stage(self):
        self.without("stage")
        return "Not in the totals: "

    def missing_statistic(self):
        for side in self.generator.choice([self.sides, [0, 1]]):
            self.runs[side] = self.runs[side].drop(columns=self.statistic)
        return "Not compared: "

    def nulls(self):
        # Both sides lack the value of a shader whose stage has others, or one side that of any shader.
        rows = self.generator.choice([self.row, self.runs[0].index])
        is_alone = (self.runs[0].stage == self.key.stage).sum() == len(TARGETS) and not isinstance(
            rows, pd.Index
        )
        for side in self.sides if is_alone else self.generator.choice([self.sides, [0, 1]]):
            self.runs[side].loc[rows, self.statistic] = None
        return "Not compared: "

    def failure_on_both_sides(self):
        outcome = self.generator.choice(["crash", "timeout", "error", "unsupported"])
        for run in self.runs:
            own = (run.pipeline == self.key.pipeline) & (run.target == self.key.target)
            run.loc[own, "outcome"] = outcome
        return f"compiled (1 {outcome})"

    def edited_input(self):
        self.runs[self.sides[0]].loc[self.row, "input_digest"] = "another"
        return "Not in the totals: 1 shader"

    def filter(self):
        stage = next(each for each in ("vs", "fs") if each != self.key.stage)
        self.filters = self.generator.choice([["--apps", "steady"], ["--stage", stage]])
        self.is_users_choice = True
        return "Only: "

    def sample(self):
        shutil.copytree(self.corpus, "corpus")
        self.compiled_again(sample=self.generator.randrange(1, 5))
        self.is_users_choice = True
        return "From a sample of "


WAYS = [
    "damaged_file", "unreadable_file", "missing_target", "missing_stage", "missing_statistic", "nulls",
    "failure_on_both_sides", "edited_input", "filter", "sample",
]  # fmt: skip


def test_the_difference_shows_where_nothing_hides_it(cli, corpus, whole):
    for runs in (whole, Hider(random.Random(0), corpus, whole).runs):
        for run, name in zip(runs, FILES, strict=True):
            run.to_parquet(name)
        done = cli("report", *FILES, "--format", "json", *GATE)
        assert (done.code, "FAILED affected" in done.err, "unmeasured" in done.err) == (1, True, False)
        assert [target["caveats"] for target in json.loads(done.out)["targets"]] == [[], []]
    assert cli("trend", FILES[0], FILES[0]).out.endswith("\nNo total changed.\n")


@pytest.mark.parametrize("seed", range(50))
def test_every_output_says_what_is_missing(cli, corpus, whole, seed):
    hider = Hider(random.Random(seed), corpus, whole)
    words = getattr(hider, WAYS[seed % len(WAYS)])()
    for run, name in zip(hider.runs, FILES, strict=True):
        run.to_parquet(name)

    def report(*options):
        return cli("report", *FILES, *hider.filters, *options)

    assert report(*GATE).code in ((0, 1) if hider.is_users_choice else (1,))
    for form in ("block", "full", "markdown", "json"):
        assert words in report("--format", form).out, form
    assert words in report("--format", "csv").err
    assert escape(words) in report("--format", "html", "--no-diffs").out.partition('<pre id="block"')[0]
    trend = cli("trend", *FILES, *hider.filters).out
    assert (words in trend, "No total changed" in trend.split("fossil-db (")[_place(trend, words)]) == (
        True,
        False,
    )

    request = ReportRequest(**{name[2:]: [value] for name, value in [hider.filters] * bool(hider.filters)})
    [statistics] = statistics_for(compare_runs(*load_runs(list(map(Path, FILES))), request.selection), None)
    earlier = f"{NO_CHANGES} on navi10, navi21.\n"
    message = edited_message(f"aco: a change\n\n{earlier}", statistics).text
    assert (words in message, NO_CHANGES in message) == (True, False)
    assert edited_message(message, Statistics(earlier, TARGETS)).text == f"aco: a change\n\n{earlier}"


def _place(trend, words):
    return next((at for at, part in enumerate(trend.split("fossil-db (")) if words in part), 0)


def test_a_damaged_archive_is_not_amended_as_no_changes(cli, tmp_path, own_git, corpus):
    checkout = toy_repository.Checkout(tmp_path / "checkout")
    Path("fossil.toml").write_text(
        '[compilers.mine]\nrepository = "checkout"\nbuild = "touch out"\nartifacts = ["out"]\n'
        'configuration = "builtin BUILD={artifacts}"\n'
    )
    checkout.commit("Start")
    checkout.commit("Change nothing")
    data = bytearray((corpus / "steady.foz").read_bytes())
    data[16 + 43] ^= 0x40  # The first entry's size now points past the end, as a cut-off entry's does.
    Path("steady.foz").write_bytes(data)
    shutil.copy(corpus / "moving.foz", ".")
    done = cli(
        "series", "HEAD~..HEAD", "mine", "--corpus=steady.foz", "--corpus=moving.foz", "--amend", *GATE
    )
    message = checkout.git("log", "-1", "--format=%B")
    assert (done.code, "damaged archive" in message, NO_CHANGES in message) == (1, True, False), done


@pytest.mark.parametrize("kind", [object, "string", "category"])
def test_a_statistic_counts_whatever_its_dtype(cli, whole, kind):
    before, after = whole[0], whole[0].assign(Instrs=whole[0].Instrs + 1, note="7")
    expected = fossil.compare(before, after).block()
    assert f"Totals from {len(before) // 2} (100.00%" in expected
    runs = [run.astype({"Instrs": kind}) for run in (before, after)]
    assert fossil.compare(*runs).block() == expected
    for run, name in zip(runs, FILES, strict=True):
        run.to_parquet(name)
    assert cli("report", *FILES).out == expected
    with pytest.raises(Exception, match="'Instrs' of `after` holds what is no number"):
        fossil.compare(before, after.assign(Instrs="many"))


def test_an_after_from_a_stale_build_is_not_judged(whole):
    stale = whole[0].copy()
    stale.attrs["stale_build"] = "build"
    assert "Caution" not in fossil.compare(stale, whole[1]).block()
    with pytest.raises(Exception, match="build was out of date"):
        fossil.compare(whole[1], stale)


def test_one_replay_of_many_archives_loses_nothing(cli):
    folder = needs.shared("faults/open/one-replay")
    assert cli("run", needs.mesa22(), "--corpus", folder / "foz", "-o", "run.parquet").code == 0
    for files in (["run.parquet", folder / "replay.csv"], [folder / "replay.csv", "run.parquet"]):
        done = cli("report", *files, *GATE)
        assert (done.code, done.out.splitlines()[1:]) == (0, ["Totals from 0 (0.00% of 4) affected shaders:"])
    header, *rows = (folder / "replay.csv").read_text().splitlines(keepends=True)
    Path("short.csv").write_text("".join([header, *rows[1:]]))
    assert cli("report", "run.parquet", "short.csv", *GATE).code == 1
    # Replayed one by one, the second archive would have had a row of its own.
    Path("joined.csv").write_text("".join([header, rows[0], rows[2], header, rows[1]]))
    assert "1 shader lost" in cli("report", "run.parquet", "joined.csv").out
