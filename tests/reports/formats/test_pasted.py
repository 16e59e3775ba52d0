"""The short form, folded targets, and keeping OpenGL's totals apart from Vulkan's."""

import json
import re

import pytest

from fossil.commands.history.message import edited_message
from fossil.commands.history.series import statistics_for
from fossil_reports.compare.comparer import compare
from fossil_reports.compare.selection import EVERYTHING
from fossil_reports.formats.csv import as_csv
from fossil_reports.formats.html.data import page_data
from fossil_reports.formats.json import as_json
from fossil_reports.formats.markdown import markdown
from fossil_reports.formats.pasted import intel, pasted
from fossil_reports.formats.shader_db import shader_db
from fossil_reports.gates import check, parse_rules
from fossil_reports.trend.shared_totals import trends
from fossil_reports.trend.table import as_table
from tests.support import needs
from tests.support.runs import failure, run, shader

BASE = [{"Instrs": 1000, "spills": 0, "loops": 1}] * 4
HELPED = [{"Instrs": 900}, {"Instrs": 950}, {}, {}]
SIGNED = "Signed-off-by: A <a@example.org>\n"


def runs(**parts):
    """By target, with `_gl` for its OpenGL part: what changes in each shader. None is a crash."""
    before, after = [], []
    for name, changes in parts.items():
        where = {"target": name.removesuffix("_gl"), "api": "opengl" if name.endswith("_gl") else "vulkan"}
        for number, (base, change) in enumerate(zip(BASE, changes, strict=True)):
            pipeline = f"{where['api']}{number}"
            before.append(shader(pipeline, **where, **base))
            after.append(
                failure(pipeline, **where) if change is None else shader(pipeline, **where, **base | change)
            )
    return run(*before), run(*after)


def compared(**parts):
    return compare(*runs(**parts))


def test_the_short_form_has_only_what_changed():
    assert pasted(compared(tgl_gl=[{"Instrs": 900}, {"Instrs": 1001}, {"Instrs": 1, "loops": 0}, None])) == (
        "shader-db (tgl):\n"
        "total Instrs in shared programs: 2000 -> 1901 (-4.95%)\n"
        "Instrs in affected programs: 2000 -> 1901 (-4.95%)\n"
        "helped: 1 / HURT: 1\n"
        "\n"
        "total loops in shared programs: 3 -> 2 (-33.33%)\n"
        "loops in affected programs: 1 -> 0\n"
        "helped: 1 / HURT: 0\n"
        "\n"
        "LOST:   1\n"
        "GAINED: 0\n"
        "Not in the totals: 1 shader whose loops changed, other than for loops\n"
        "Not in the totals: 1 shader lost (1 crash)\n"
    )


def test_the_kinds_never_share_totals():
    both = runs(tgl=HELPED, tgl_gl=[{"Instrs": 1010}, {}, {}, {}])
    comparison = compare(*both)
    assert comparison.totals.query("statistic == 'Instrs'")[["api", "after"]].values.tolist() == [
        ["vulkan", 1850],
        ["opengl", 1010],
    ]
    [broken] = check(parse_rules(["total:Instrs>0"]), comparison)
    assert "on tgl OpenGL" in str(broken)
    assert [each["compared"] for each in json.loads(as_json(comparison))["targets"]] == [4, 4]
    assert re.findall('"(vulkan|opengl)"\n', as_csv(comparison)) == ["vulkan", "vulkan", "opengl"]
    assert [each["name"] for each in page_data(comparison, {})["targets"]] == ["tgl", "tgl OpenGL"]
    over_time = as_table(trends(lambda numbers, _: (both[each] for each in numbers), 2, EVERYTHING), 1)
    assert over_time.count("the 4 shaders") == 2
    for text in (markdown(comparison), shader_db(comparison), over_time):
        assert re.findall(r"(\w+)-db \(`?tgl", text) == ["fossil", "shader"]


def test_similar_targets_of_a_vendor_are_folded_and_named():
    nearly = [{"Instrs": 910}, {"Instrs": 960}, {}, {}]
    assert intel(compared(mtl=HELPED, navi31=HELPED, dg2=nearly, tgl=HELPED)).startswith(
        "fossil-db (mtl, dg2, tgl):\n"
        "mtl, dg2 and tgl had similar results. (mtl shown)\n"
        "Totals:\n"
        "Instrs: 4000 -> 3850 (-3.75%)\n"
        "\n"
        "Totals from 2 (50.00% of 4) affected shaders:\n"
        "Instrs: 2000 -> 1850 (-7.50%)\n"
        "\n"
        "fossil-db (navi31):\nTotals:\n"
    )


@pytest.mark.parametrize(
    ("shown", "other"),
    [
        ({}, {"spills": 1}),
        ({}, {"Instrs": 1001}),
        ({}, None),
        ({}, {"Instrs": 500}),
        ({"Instrs": 1001}, {"Instrs": 1020}),
    ],
)
@pytest.mark.parametrize("kind", ["", "_gl"])
def test_no_regression_is_folded_away(shown, other, kind):
    parts = {f"mtl{kind}": [*HELPED[:3], shown], f"dg2{kind}": [*HELPED[:3], other]}
    assert "(mtl shown)" not in intel(compared(**parts))


def amended(message, folds=False, **parts):
    return edited_message(message, *statistics_for(compared(**parts), None, folds))


@pytest.mark.parametrize("folds", [False, True])
@pytest.mark.parametrize("ending", ["", f"\n{SIGNED}"])
def test_amending_replaces_each_kind_by_its_own(folds, ending):
    lossy, same = [*HELPED[:3], None], [{}] * 4
    plain = f"nir: a change\n\nWhy.\n{ending}"
    parts = {"mtl": HELPED, "dg2": HELPED, "mtl_gl": lossy, "dg2_gl": lossy}
    message = amended(plain, folds, **parts).text
    assert amended(message, folds, **parts).text == message
    edited = amended(message, folds, mtl=same, dg2=same)
    assert "No fossil-db changes on mtl, dg2.\n\nshader-db (mtl" in edited.text
    assert edited.text.endswith(message[message.index("shader-db") :])
    assert amended(message, folds, **dict.fromkeys(parts, same)).text == (
        f"nir: a change\n\nWhy.\n\nNo fossil-db changes on mtl, dg2.\n\n"
        f"No shader-db changes on mtl, dg2.\n{ending}"
    )


def test_a_folded_block_stays_only_for_what_it_still_shows():
    message = amended("nir: a change\n", True, mtl=HELPED, dg2=HELPED, tgl=HELPED).text
    kept = amended(message, dg2=[{}] * 4).text
    assert "on dg2.\n\nfossil-db (mtl, tgl):\nmtl and tgl had similar results. (mtl shown)\nTotals:" in kept
    edited = amended(message, mtl=[{}] * 4)
    assert edited.text == "nir: a change\n\nNo fossil-db changes on mtl.\n"
    assert edited.dropped == ["fossil-db (mtl, dg2, tgl):"]


def test_what_people_pasted_is_replaced():
    pasted_by_hand = re.search(
        r"    shader-db:\n(?:\n|    .*\n)+", needs.shared("reference/report-formats.md").read_text()
    )[0].replace("    ", "")
    report = needs.shared("opengl/expected/iris-tgl.spill.report-s.txt").read_text()
    for old in (pasted_by_hand, f"shader-db results:\n\nIce Lake\n{report}"):
        edited = amended(f"nir: a change\n\n{old}\n{SIGNED}", mtl=[{}] * 4, mtl_gl=[{}] * 4)
        assert sorted(edited.text.split("\n\n")) == sorted(
            ["nir: a change", "No fossil-db changes on mtl.", "No shader-db changes on mtl.", SIGNED]
        )
