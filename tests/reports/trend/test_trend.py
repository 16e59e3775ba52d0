import random
from xml.etree import ElementTree

import pytest

from fossil_reports.compare.selection import Selection
from fossil_reports.errors import ReportError
from fossil_reports.plots.trend import named_steps, panel_svg, plot_trends
from fossil_reports.plots.trend_page import as_page
from fossil_reports.trend.shared_totals import trends
from fossil_reports.trend.table import as_table
from tests.support.runs import HOSTILE_NAMES, failure, run, shader


def followed(*runs, by_time=False, **filters):
    return trends(
        lambda numbers, _: (runs[each] for each in numbers), len(runs), Selection(**filters), by_time
    )


def totals(trend):
    return {course.statistic.name: course.totals for course in trend.courses}


def night(*instrs, target="navi10", **metadata):
    rows = [shader(f"p{n}", target=target, Instrs=value, input_digest="d") for n, value in enumerate(instrs)]
    return run(*rows, **metadata)


@pytest.mark.parametrize("seed", range(5))
def test_totals_are_over_the_shaders_that_every_run_has(seed):
    generator = random.Random(seed)
    names = [f"p{number}" for number in range(30)]
    values = [{name: generator.randrange(100) for name in names} for _ in range(6)]
    runs, left_out, without_lds = [], set(), set()
    for own in values:
        absent, crashed, edited, null = generator.sample(names, 4)
        left_out |= {absent, crashed, edited}
        without_lds.add(null)
        rows = [
            shader(name, Instrs=value, LDS=None if name == null else value, input_digest=str(name == edited))
            for name, value in own.items()
            if name not in (absent, crashed)
        ]
        runs.append(run(*generator.sample(rows, len(rows)), failure(crashed)))
    [trend] = followed(*runs)
    shared = set(names) - left_out
    assert trend.basis == f"the {len(shared)} shaders that all 6 runs share"
    assert totals(trend) == {
        "Instrs": [sum(own[name] for name in shared) for own in values],
        "LDS": [sum(own[name] for name in shared - without_lds) for own in values],
    }
    assert trend.caveats[0].startswith("Not in the totals")


def test_targets_are_kept_apart_and_aliases_together():
    runs = night(1), night(10, target="navi21"), night(2), night(20, target="gfx1030")
    assert [(each.target, totals(each)) for each in followed(*runs)] == [
        ("navi10", {"Instrs": [1, 2]}),
        ("navi21", {"Instrs": [10, 20]}),
    ]
    assert [each.target for each in followed(*runs, targets=["gfx1030"])] == ["navi21"]
    with pytest.raises(ReportError, match="Pick one with --target"):
        followed(*runs, night(3, target=""))
    assert totals(followed(night(3, target=""), *runs, targets=["navi10"])[0]) == {"Instrs": [3, 1, 2]}


def test_by_recorded_time():
    runs = [night(day, created=f"2026-03-0{day}T02:00:00+00:00") for day in (3, 1, 2)]
    assert totals(followed(*runs)[0]) == {"Instrs": [3, 1, 2]}
    assert totals(followed(*runs, by_time=True)[0]) == {"Instrs": [1, 2, 3]}
    with pytest.raises(ReportError, match="does not record its time"):
        followed(*runs, night(4), by_time=True)


def test_a_statistic_that_some_run_lacks_is_named():
    [trend] = followed(run(shader("p", Instrs=1, LDS=1)), run(shader("p", Instrs=2, VOPD=1)))
    assert (totals(trend), trend.caveats) == (
        {"Instrs": [1, 2]},
        ["Not compared: LDS, VOPD (not in every run)"],
    )


@pytest.mark.parametrize(
    ("runs", "message"),
    [
        ([night(1)], "at least two runs"),
        ([night(1), run(shader("other", Instrs=1))], "no shader compiled from the same input"),
        ([night(1), run(failure("p0"))], "no shader compiled in"),
    ],
)
def test_nothing_to_follow(runs, message):
    with pytest.raises(ReportError, match=message):
        followed(*runs)


def test_the_largest_steps_are_marked_with_their_commits(tmp_path):
    commit = {"id": "c0ffee" * 6, "subject": HOSTILE_NAMES[1], "modified": False}
    found = followed(night(100), night(101), night(151, commit=commit), night(151))
    assert as_table(found, 1).splitlines() == [
        "fossil-db (navi10): totals over the 1 shader that all 4 runs share",
        "",
        "          Instrs  Run",
        "      1      100  the run",
        "      2   +1.00%  the run",
        f"     *3  +49.50%  the run, c0ffeec0ffee {HOSTILE_NAMES[1]}",
        "      4        .  the run",
        "   Last      151",
        "Overall  +51.00%",
        "",
        "Each cell is the change from the run before. * marks the largest steps.",
        "",
        f"3: the run, c0ffeec0ffee {HOSTILE_NAMES[1]}",
        "  Instrs +49.50% (worse)",
    ]
    plot_trends(found, tmp_path / "t.svg", 1)
    texts = [each.text for each in ElementTree.parse(tmp_path / "t.svg").iterfind(".//{*}text")]
    assert {f"the run, c0ffeec0ffee {HOSTILE_NAMES[1]}", "Instrs +49.50% (worse)"} <= set(texts)
    page = as_page(found, 1)
    assert ("<svg" in page, "+49.50%" in page, "<script" in page) == (True, True, False)


def test_a_sample_and_a_corpus_that_may_have_been_edited_are_mentioned():
    def old(digest):
        corpus = {"paths": [], "digest": digest, "pipelines": 1}
        return run(shader("p", Instrs=1), corpus=corpus, sample={"pipelines": 1, "of": 9})

    sample, caution = followed(old("a"), old("b"))[0].caveats
    assert (sample, "corpora differ" in caution) == ("From a sample of 1 of the corpus's 9 pipelines", True)


@pytest.mark.parametrize("nulls", [1, 2])
@pytest.mark.parametrize("place", range(3))
def test_nulls_in_one_run_do_not_make_a_rise_no_change(place, nulls):
    values = [[100, 5], [100, 5], [142, 5]]
    values[place][:nulls] = [None] * nulls
    text = as_table(followed(*(night(*each) for each in values)), 1)
    reason = "missing for 1 shader in the run" if nulls == 1 else "not in every run"
    assert f"Not compared: Instrs ({reason})" in text
    assert "No total changed" not in text


def test_a_trend_has_the_cautions_of_its_runs():
    def nightly(size, **metadata):
        return run(shader("p", VGPRs=1, **{"Subgroup size": size}), failure("never"), **metadata)

    corpus = {"paths": [], "digest": "d", "pipelines": 2, "unreadable": 1}
    miscompiled = nightly(32, miscompiles=["The change miscompiles 2 shaders on navi10"], stale_build="build")
    [trend, lone] = followed(nightly(64, corpus=corpus), miscompiled, nightly(32), night(1, target="dg2"))
    assert trend.caveats == [
        "Not in the totals: 1 pipeline that no run compiled (1 crash), 1 unreadable file",
        "Not compared: this target (in only 3 of 4 runs)",
        "Subgroup size changed: 64 -> 32 in 1 shader",
        "Caution: the run comes from a build that was out of date",
        "Caution: in the run, the change miscompiles 2 shaders on navi10",
    ]
    assert "No total changed" not in as_table([lone], 1)


def test_each_panel_numbers_its_own_largest_step():
    # The spills' three large steps take all the marks, and each comes with a tiny step of Instrs.
    values = [(10_000, 1), (10_001, 9), (10_002, 90), (10_003, 900), (10_123, 900)]
    [trend] = followed(*(run(shader("a", Instrs=one, SpillVGPRs=other)) for one, other in values))
    [course] = (each for each in trend.moving if each.statistic.name == "Instrs")
    steps = named_steps(trend, 1)
    assert steps[4] == "Instrs +1.20% (worse)"
    texts = ElementTree.fromstring(panel_svg(course, steps)).iterfind(".//{*}text")
    assert [each.text for each in texts if "700" in each.get("style")] == ["5"]
