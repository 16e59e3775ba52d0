"""`--time`. The figures come from made-up rounds, and no test depends on how long anything takes."""

import json
import random
import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

import fossil
from fossil.commands import compile_time
from fossil.errors import UserError
from fossil.running import timing
from fossil.running.timing import Round, play_rounds
from fossil.system import meter
from fossil_reports.compare.compile_time import interval
from tests.support import needs, toy_repository

toy, own_git = toy_repository.toy, toy_repository.own_git
SIDES = [f"command run='sh compiler.sh {side} {{input}}'" for side in ("old", "new")]


def made_up(seed, seconds, factors, noise=0.002):
    generator = np.random.default_rng(seed)
    drift = generator.uniform(1, 1.5)
    times = np.array([seconds, np.multiply(seconds, factors)]) * drift
    times *= generator.normal(1, noise, times.shape)
    return Round(np.stack([times, np.zeros_like(times)], axis=2), [1 << 20, 3 << 20])


@pytest.fixture
def corpus(cli):
    for name in ("one/a", "one/b", "two/c"):
        Path("in", name).parent.mkdir(parents=True, exist_ok=True)
        Path("in", name).write_text(name)
    Path("compiler.sh").write_text("""echo "$1 $PPID $(cat "$2")" >> calls; echo '{"Instrs": 1}'""")
    return "--corpus", "in", "-j", 1


@pytest.fixture
def slower_c(monkeypatch):
    def play(match, _, seed):
        return made_up(
            seed, [0.1] * len(match.pairs), [1.3 if new.name == "c" else 1 for _, new in match.pairs]
        )

    monkeypatch.setattr(timing.Match, "play", play)


def test_the_interval_is_scipys():
    generator = np.random.default_rng(1)
    for count in (2, 5, 25):
        before, after = generator.normal(10, 1, (2, count))
        ours, theirs = interval(before, after), stats.ttest_rel(after, before).confidence_interval()
        bounds = np.array([ours.change - ours.margin, ours.change + ours.margin]) * before.mean()
        assert bounds == pytest.approx(theirs)


def test_rounds_stop_when_narrow_or_out_of_time_and_stay_honest():
    def played(seed, noise, seconds_a_round):
        clock = iter(range(0, 10**6, seconds_a_round)).__next__
        return play_rounds(lambda _, each: made_up([seed, each], [1.0], [1.0], noise), 1, None, clock)

    assert len(played(0, 0.0001, 1)) == timing.ROUNDS_BEFORE_NARROW
    assert len(played(0, 0.1, 5)) == 8
    assert len(played(0, 0.1, 1000)) == timing.FEWEST_ROUNDS
    trials = (np.array([each.costs[:, 0, 0] for each in played(seed, 0.004, 1)]).T for seed in range(100))
    assert sum(interval(*each).shows_a_difference for each in trials) <= 10


def test_the_sides_take_turns_in_new_processes_and_never_use_the_cache(cli, corpus):
    sides = [f"{side} depends=compiler.sh" for side in SIDES]
    assert cli("compare", *sides, *corpus).code == 0
    Path("calls").unlink()
    done = cli("compare", *sides, *corpus, "--rounds", 3)
    assert re.search(r"^Compile time: .*% \+/- .*% \(n=3\)$", done.out, re.M), done.err
    calls = [line.split() for line in Path("calls").read_text().splitlines()]
    assert len(calls) == 3 * 2 * (3 + 1) and len({worker for _, worker, _ in calls}) == 3 * 2
    turns = list(zip(calls[::2], calls[1::2], strict=True))
    assert all(one[0] != other[0] and one[2] == other[2] for one, other in turns)
    assert {one[0] for one, _ in turns} == {"old", "new"}


def test_every_report_has_it(cli, corpus, slower_c):
    done = cli("compare", *SIDES, *corpus, "--time")
    [line] = re.findall(r"^Compile time: \+(?:9\.9|10\.0)\d% \+/- 0\.\d\d% \(n=\d+\)$", done.out, re.M)
    assert re.search(r"  one .* no difference shown.*\n  two .* \+(29|30)\.", done.err)
    assert re.search(r"slowed most:\n  two/c .*\nPeak memory of a worker: 1.0 -> 3.0 MiB", done.err)
    for form in ("block", "full", "markdown", "html", "intel"):
        assert line in cli("report", "--format", form).out
    [target] = json.loads(cli("report", "--format", "json").out)["targets"]
    assert target["compile_time"]["apps"]["two"]["change"] == pytest.approx(0.3, abs=0.01)
    assert "Compile time: no difference shown" in cli("report", "--apps", "one").out
    assert cli("report", "--list", "slowest").out.splitlines()[1].startswith("  two/c ")
    assert cli("plot", "--chart", "time", "-o", "time.svg").code == 0
    assert ">two<" in Path("time.svg").read_text()


def test_a_rule_breaks_only_if_the_whole_interval_is_above_it(cli, corpus, slower_c):
    assert cli("compare", *SIDES, *corpus, "--fail-on", "time>1%", "--rounds", 4).code == 1
    [time] = (each["compile_time"] for each in json.loads(cli("report", "--format", "json").out)["targets"])
    low = 100 * (time["change"] - time["margin"])
    assert [cli("report", "--fail-on", f"time>{low + step:.3f}%").code for step in (-0.01, 0.01)] == [1, 0]
    assert "in percent" in cli("report", "--fail-on", "time>1").err


def test_a_timing_holds_only_against_its_own_before(cli, corpus, slower_c):
    assert cli("compare", *SIDES, *corpus, "--apps", "one", "--rounds", 2).code == 0
    assert ", without 1 application" in cli("report").out
    assert cli("report", "--fail-on", "time>50%").code == 2
    [after] = Path("fossil-runs").glob("*/after.parquet")
    assert cli("run", SIDES[0].replace("old", "third"), *corpus, "-o", "third.parquet").code == 0
    assert "Compile time" not in cli("report", "third.parquet", after).out
    assert cli("plot", "third.parquet", after, "--chart", "time", "-o", "time.svg").code == 2


def test_a_pipeline_that_fails_once_is_left_out_of_every_round():
    rounds = [made_up(seed, [1.0, 5.0], [1, 1]) for seed in range(3)]
    rounds[1].costs[0, 1] = np.nan
    items = [SimpleNamespace(source="app", name=name) for name in "ab"]
    kept = compile_time.record(rounds, items, [0, 1])
    assert (kept["pipelines"], kept["failed"]) == (1, 1)
    assert max(kept["seconds"]["app"][0]) < 2


def test_the_api(corpus, slower_c):
    runs = [fossil.run(side, "in", jobs=1) for side in SIDES]
    table = fossil.compare(*runs, rounds=5).time.set_index("app")
    assert table["change"].to_dict() == pytest.approx({"": 0.1, "one": 0, "two": 0.3}, abs=0.01)
    assert fossil.compare(*runs).time.empty
    Path("compiler.sh").write_text("# edited\n" + Path("compiler.sh").read_text())
    with pytest.raises(UserError, match="no longer the compiler"):
        fossil.compare(*runs, time=True)


def test_series_and_bisect(cli, toy, monkeypatch):
    toy.git("switch", "-qc", "topic")
    for name, value in (("first", 101), ("slow", 102), ("last", 103)):
        toy.change(f"toy: {name}", a=value)

    def time(comparison, target, options, rounds):
        old, new = (
            run.metadata["commit"]["subject"][5:] in ("slow", "last")
            for run in (comparison.before, comparison.after)
        )
        played = [made_up(seed, [1.0], [1.1 if new > old else 1], 1e-6) for seed in range(3)]
        return compile_time.record(
            played, [SimpleNamespace(source=target.shaders["source"][0], name="a")], [0]
        )

    monkeypatch.setattr(compile_time, "_time", time)
    found = cli("bisect", "main..HEAD", "toy", "--fail-on", "time>1%")
    assert re.match(r"First bad commit: \w+ toy: slow", found.out), found.err
    for _ in range(2):
        assert cli("series", "main..HEAD", "toy", "--time", "--amend").code == 0
    assert re.findall(r"Compile time: (\S+)", toy.git("log", "-1", "--format=%B", "HEAD~")) == ["+10.00%"]


def test_only_the_drivers_own_call_is_metered(monkeypatch):
    monkeypatch.setattr(meter, "_so_far", iter([meter.Cost(1, 10), meter.Cost(3, 70)]).__next__)
    with meter.compiling():
        pass
    with meter.metering() as costs, meter.compiling():
        pass
    assert costs == [(2, 60)]


def test_a_counter_of_the_kernel():
    """With page faults for instructions, which few virtual machines count."""
    page_faults = (1, 2)
    if meter._counter(page_faults) < 0:
        pytest.skip("this kernel lets a process count nothing")
    before = meter.count_of(page_faults)
    pages = random.randbytes(1 << 25)
    assert meter.count_of(page_faults) - before > len(pages) >> 22


@pytest.mark.parametrize("target", ["navi31", "g13g"])
def test_a_real_driver(cli, target):
    corpus = needs.shared("corpus/sascha-willems/bloom.f93c6e96adcd7946.1.foz")
    done = cli("compare", *[needs.mesa26()] * 2, "--corpus", corpus, "--target", target, "--rounds", 2)
    assert re.search(r"^Compile time: .*\(n=2\)$", done.out, re.M), done.err


def test_the_slowest_pipelines_of_fossilizes_csv(cli):
    slow = needs.shared("faults/open/slow.csv")
    assert cli("report", slow, "--list", "slowest").out.split() == [
        "9000.00", "ms", "game/00000000000000b2", "2.00", "ms", "game/00000000000000a1",
    ]  # fmt: skip
    Path("later.csv").write_text(slow.read_text().replace(",2000000", ",5000000"))
    assert cli("report", slow, "later.csv", "--list", "slowest").out.splitlines()[1].split() == [
        "2.00", "->", "5.00", "ms", "+150.00%", "game/00000000000000a1",
    ]  # fmt: skip
