import csv
import io
import json

import pytest
from markdown_it import MarkdownIt

from fossil_reports.choices import Listing, Rank
from fossil_reports.compare.comparer import compare
from fossil_reports.compare.findings import findings
from fossil_reports.compare.rankings import culprits, ranked
from fossil_reports.compare.selection import Selection
from fossil_reports.formats.block import block, total_line
from fossil_reports.formats.csv import as_csv
from fossil_reports.formats.full import full
from fossil_reports.formats.html import summary
from fossil_reports.formats.json import as_json
from fossil_reports.formats.lists import extremes, listed, rankings
from fossil_reports.formats.markdown import markdown
from fossil_reports.formats.shader_db import shader_db, student_t
from fossil_reports.names.figures import percent, share
from fossil_reports.names.words import printable
from tests.support.needs import shared
from tests.support.runs import HOSTILE_NAMES, changes, failure, hostile, run, shader


def test_percentages_come_out_as_in_mesas_commit_messages():
    with shared("expected/mesa-commit-lines.csv").open() as file:
        lines = list(csv.DictReader(file))
    with shared("expected/mesa-commit-headers.csv").open() as file:
        headers = list(csv.DictReader(file))
    assert (len(lines), len(headers)) == (5106, 703)
    assert [percent(int(line["before"]), int(line["after"])) for line in lines] == [
        line["percent"] for line in lines
    ]
    assert [share(int(h["affected"]), int(h["total"])) for h in headers] == [
        h["percent"] + "%" for h in headers
    ]


def test_colour_follows_the_statistics_direction():
    waves, instructions = changes(MaxWaves=[(1, 2)], Instrs=[(1, 2)]).targets[0].totals()
    assert "\x1b[34m+100.00%" in total_line(waves, colour=True)
    assert "\x1b[31m+100.00%" in total_line(instructions, colour=True)


@pytest.mark.parametrize(
    ("freedom", "tabulated"), [(3, 3.182446), (10, 2.228139), (100, 1.983972), (10**6, 1.959966)]
)
def test_students_t(freedom, tabulated):
    assert student_t(freedom) == pytest.approx(tabulated, abs=1e-6)


@pytest.mark.parametrize(
    ("name", "values", "verdict"),
    [
        ("inst", [(10, 9)] * 4, "Inst are helped."),
        ("threads", [(10, 9)] * 4, "Threads are HURT."),
        ("inst", [(10, 9), (10, 11)] * 2, "Inconclusive result (value mean confidence interval includes 0)."),
        (
            "inst",
            [(1000, 900)] * 9 + [(1, 5)],
            "Inconclusive result (%-change mean confidence interval includes 0).",
        ),
        ("inst", [(1000, 900), (1, 5)] * 20, "%-change mean confidence interval disagree)."),
    ],
)
def test_shader_db_verdicts(name, values, verdict):
    assert shader_db(changes(**{name: values})).split("\n\n")[0].endswith(verdict)


def test_shader_db_with_few_changes():
    text = shader_db(changes(cycles=[(10**6, 10**6 - 1), (5, 50)], loops=[(0, 0), (1, 0)]))
    assert text.splitlines() == [
        "total cycles in shared programs: 1000000 -> 999999 (<.01%)",
        "cycles in affected programs: 1000000 -> 999999 (<.01%)",
        "helped: 1",
        "HURT: 0",
        "",
        "total loops in shared programs: 1 -> 0",
        "loops in affected programs: 1 -> 0",
        "helped: 1",
        "HURT: 0",
        "",
        "LOST:   0",
        "GAINED: 0",
    ]


RANKED = {
    "Copies": [(1000, 1100), (10, 20), (10, 15), (5, 1)],
    "CodeSize": [(9000,) * 2, (5000,) * 2, (80,) * 2, (9, 9)],
}


@pytest.mark.parametrize(
    ("rank", "rows"), [(Rank.relative, [1, 2]), (Rank.absolute, [0, 1]), (Rank.small, [2, 1])]
)
def test_rankings(rank, rows):
    (target,) = changes(**RANKED).targets
    assert ranked(target, target.measures["Copies"], rank, 2, hurt=True).tolist() == rows
    assert ranked(target, target.measures["Copies"], rank, 2, hurt=False).tolist() == [3]


def test_the_first_culprit_is_small_and_badly_hurt():
    assert culprits(changes(**RANKED).targets[0], 4) == [2, 1, 0, 3]


def test_culprits_show_each_change_of_code_once():
    before, after = (
        run(*(shader(name, Instrs=count, code_hash=f"{code}{count}") for name, code in ("ax", "bx", "cy")))
        for count in (1, 2)
    )
    assert culprits(compare(before, after).targets[0], 2) == [0, 2]


def test_lists():
    comparison = changes(**RANKED)
    assert listed(comparison, None, Listing.shaders, 2) == "game/p3/fs\ngame/p2/fs\n"
    assert listed(comparison, None, Listing.apps, None) == "game\n"
    assert rankings(comparison, None, Rank.absolute, 1).splitlines()[3:5] == [
        " ABSOLUTE REGRESSIONS - Copies   Before  After  Delta  Percentage",
        " game/p0/fs                        1000   1100   +100     +10.00%",
    ]


def test_best_and_worst_follow_the_direction():
    alone = run(shader("fat", MaxWaves=2, Instrs=900), shader("thin", MaxWaves=20, Instrs=9))
    for what, name in ((Listing.best, "thin"), (Listing.worst, "fat")):
        assert extremes(alone, Selection(), None, what, 1).count(f"game/{name}/fs") == 2


def test_findings():
    quiet = [(10, 10)] * 3
    (target,) = changes(
        MaxWaves=[(8, 4), (8, 7), *quiet],
        Instrs=[(100, 200), (10, 11), (10, 11), (10, 11), (10, 9)],
        SpillVGPRs=[(0, 3), (0, 3), (5, 8), (0, 0), (0, 0)],
        Copies=[(10, 20), (20, 10), *quiet],
    ).targets
    assert [finding.worded() for finding in findings(target)] == [
        "New spills: SpillVGPRs rose from 0 in 2 shaders, most in game/p0/fs (0 -> 3).",
        "Lost waves: MaxWaves fell in 2 shaders, most in game/p0/fs (8 -> 4).",
        "One shader dominates: game/p0/fs is -4 of the -5 in MaxWaves, +100 of the +102 in Instrs.",
        "Opposite moves cancel: Copies is 60 -> 60 (+0.00%), with 1 helped (-10) and 1 hurt (+10).",
    ]


def test_a_total_that_hardly_moved_has_no_dominant_shader():
    target = changes(Instrs=[(10, 9)] * 6, Branches=[(3, 4), *[(3, 3)] * 5]).targets[0]
    assert findings(target) == []


def test_an_even_improvement_hides_nothing():
    assert findings(changes(Instrs=[(10, 9)] * 6).targets[0]) == []


def test_compile_time_counts_a_pipeline_once_and_never_from_the_cache():
    def timed(milliseconds, **metadata):
        return run(
            *(shader("a", stage=s, Instrs=1, compile_ms=milliseconds) for s in ("vs", "fs")), **metadata
        )

    comparison = compare(timed(1000), timed(1500))
    assert json.loads(as_json(comparison))["targets"][0]["compile_seconds"] == {"before": 1, "after": 1.5}
    texts = markdown(comparison) + shader_db(comparison) + summary.notes(comparison)
    assert "time" not in texts, "one sample of each side shows nothing"
    imported = run(shader("a", target="", Instrs=1, compile_ms=5))
    assert compare(imported, timed(1500)).targets[0].compile_seconds is None
    cached = compare(timed(1000, cached=1), timed(1500))
    assert cached.targets[0].compile_seconds is None


def mixed():
    before = run(
        shader("a", Instrs=10, Cycles=1.5, LDS=0, code_hash="1"),
        shader("b", Instrs=5, Cycles=1.0, code_hash="2"),
        shader("c", Instrs=7),
        shader("d", Instrs=7),
    )
    after = run(
        shader("a", Instrs=10, Cycles=0.75, LDS=4, code_hash="3"),
        shader("b", Instrs=5, Cycles=1.0, code_hash="4"),
        shader("c", Instrs=7),
        failure("d"),
    )
    return compare(before, after)


def test_json():
    document = json.loads(as_json(mixed(), top=1))
    (target,) = document["targets"]
    key = {"app": "game", "source": "game", "stage": "fs"}
    assert (document["version"], target["compared"], target["affected"]) == (1, 3, 2)
    assert target["shaders"] == [
        {**key, "pipeline": "a", "code_changed": True, "changes": {"LDS": [0, 4], "Cycles": [1.5, 0.75]}},
        {**key, "pipeline": "b", "code_changed": True, "changes": {}},
    ]
    assert target["lost"] == [{**key, "pipeline": "d", "outcome": "crash", "message": "SIGSEGV"}]
    instructions, lds, _ = target["statistics"]
    assert (instructions["before"], instructions["all_shaders"]["before"]) == (15, 22)
    assert (lds["change"], lds["most_hurt"]) == (None, [{**key, "pipeline": "a", "before": 0, "after": 4}])


def test_csv():
    header, *rows = csv.reader(io.StringIO(as_csv(mixed())))
    assert header[:9] == [
        "target",
        "source",
        "app",
        "pipeline",
        "stage",
        "status",
        "code_changed",
        "Instrs before",
        "Instrs after",
    ]
    assert [row[3:] for row in rows] == [
        ["a", "fs", "affected", "true", "10", "10", "0", "4", "1.5", "0.75"],
        ["b", "fs", "affected", "true", "5", "5", "", "", "1", "1"],
        ["d", "fs", "lost", "", "", "", "", "", "", ""],
    ]


def test_json_and_csv_without_an_affected_shader():
    comparison = changes(Instrs=[(1, 1)])
    assert json.loads(as_json(comparison))["targets"][0]["shaders"] == []
    assert len(as_csv(comparison, top=1).splitlines()) == 1


def test_names_cannot_steer_a_terminal():
    comparison, label = hostile(), HOSTILE_NAMES[5]
    texts = [write(comparison, label) for write in (block, full, shader_db, markdown)]
    texts += [rankings(comparison, label, Rank.relative, 9), as_csv(comparison), as_json(comparison, label)]
    texts += [listed(comparison, label, what, None) for what in (Listing.shaders, Listing.apps, Listing.lost)]
    texts += [finding.worded() for finding in findings(comparison.targets[0])]
    assert not {"\x1b", "\x07"} & set("".join(texts))


def test_names_survive_json():
    shaders = json.loads(as_json(hostile()))["targets"][0]["shaders"]
    assert [(each["app"], each["pipeline"]) for each in shaders] == [
        (name, name) for name in sorted(HOSTILE_NAMES)
    ]
    assert list(shaders[0]["changes"]) == HOSTILE_NAMES


def test_names_are_not_formulas_in_csv():
    cells = [cell for row in csv.reader(io.StringIO(as_csv(hostile()))) for cell in row]
    assert {"'=1+1", "'=1+1 before", HOSTILE_NAMES[6]} <= set(cells)
    assert not [cell for cell in cells if cell.startswith("=")]


def test_names_stay_text_in_markdown():
    tokens = MarkdownIt("commonmark").enable("table").parse(markdown(hostile(), HOSTILE_NAMES[0], top=9))
    inline = [child for token in tokens for child in token.children or ()]
    assert {child.type for child in inline} <= {"text", "code_inline", "strong_open", "strong_close"}
    spans = {child.content for child in inline if child.type == "code_inline"}
    assert {printable(f"{name}/{name}/{name}") for name in HOSTILE_NAMES} <= spans
