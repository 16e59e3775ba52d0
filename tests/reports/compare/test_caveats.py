"""The block says whatever it leaves out, and no gate passes on what could not be compared."""

from dataclasses import replace

import pytest

from fossil_reports.compare.caveats import CAVEAT, caveats
from fossil_reports.compare.comparer import compare
from fossil_reports.compare.selection import Selection
from fossil_reports.errors import ReportError
from fossil_reports.formats.block import block
from fossil_reports.formats.full import full
from fossil_reports.formats.headings import check_heading
from fossil_reports.formats.json import as_json
from fossil_reports.formats.markdown import markdown
from fossil_reports.formats.shader_db import shader_db
from fossil_reports.gates import check, parse_rules
from fossil_reports.names.statistics import describe
from fossil_reports.runs.overrides import overridden, parse_overrides
from tests.support.runs import changes, failure, run, shader

STEADY = shader("steady", Instrs=5, code_hash="1", input_digest="s")


def said(comparison):
    lines = caveats(comparison.targets[0].omissions)
    assert all(CAVEAT.fullmatch(line) for line in lines), "--amend must know each line"
    assert block(comparison).endswith("".join(f"{line}\n" for line in lines))
    return lines


def broken(comparison, rule):
    return [each.summary for each in check(parse_rules([rule]), comparison)]


def test_a_complete_comparison_has_none():
    assert said(compare(run(STEADY, words=["a"], rows=1), run(STEADY, words=["b"], rows=1))) == []


@pytest.mark.parametrize("selection", [Selection(), Selection(stages=["fs"])])
def test_pipelines_that_neither_side_compiled(selection):
    by_stage = [shader("two", stage=stage, outcome="unsupported") for stage in ("vs", "fs")]
    before = run(STEADY, *by_stage, failure("one", "unsupported"), failure("gone", "error"))
    comparison = compare(before, run(STEADY, *by_stage, failure("one", "crash")), selection)
    line = "Not in the totals: 3 pipelines that neither side compiled (1 crash, 1 error, 1 unsupported)"
    assert said(comparison)[0] == line
    assert all(line in form(comparison) for form in (full, markdown, shader_db, as_json))
    assert broken(comparison, "unmeasured>2") == ["3 shaders unmeasured"]


def test_a_file_that_fails_as_a_whole_is_why_its_functions_are_lost():
    comparison = compare(run(STEADY, shader("a.ll:f", Instrs=1)), run(STEADY, failure("a.ll")))
    assert said(comparison) == ["Not in the totals: 1 shader lost (1 crash)"]


def test_filters():
    selection = Selection(apps=["ga*"], stages=["fs"], stats=["Instrs"])
    assert said(changes(selection, Instrs=[(2, 1)], VGPRs=[(4, 8)], LDS=[(0, 0)])) == [
        "Not shown: changes in VGPRs",
        "Only: application ga*; stage fs",
    ]


def test_a_run_filtered_in_pandas():
    assert said(compare(run(STEADY, rows=9), run(STEADY, rows=9))) == [
        "From a selection of 1 of the run's 9 rows"
    ]


def test_an_edited_shader_is_not_the_compilers_doing():
    before = run(STEADY, *(shader(name, Instrs=23, input_digest="old") for name in ("shrunk", "broken")))
    after = run(
        STEADY,
        shader("shrunk", Instrs=11, input_digest="new"),
        failure("broken", "error", input_digest="new"),
    )
    for comparison in (compare(before, after), compare(after, before)):
        assert "Totals from 0 (0.00% of 1) affected shaders:\nNot in" in block(comparison)
        assert said(comparison) == ["Not in the totals: 2 shaders whose input differs"]
        assert broken(comparison, "lost,gained,affected,unmeasured") == ["2 shaders unmeasured"]
    with pytest.raises(ReportError, match="every shader's input differs"):
        compare(run(STEADY), run(STEADY | {"input_digest": "other"}))


def test_without_digests_another_corpus_is_a_warning():
    def made_from(digest, **columns):
        return run(shader("p", Instrs=1, **columns), corpus={"paths": [], "digest": digest, "pipelines": 1})

    comparison = compare(made_from("a"), made_from("b", input_digest="x"))
    assert "corpora differ" in comparison.warnings[0]
    assert "corpora differ" in said(comparison)[0]
    assert said(compare(made_from("a"), made_from("a", input_digest="x"))) == []


def test_what_a_sample_leaves_out_is_neither_lost_nor_gained():
    rows = [shader(f"p{number}", Instrs=1) for number in range(4)]
    whole = run(*rows, failure("unsampled"))
    sample = run(rows[0], failure("p1"), sample={"pipelines": 2, "of": 5})
    larger = run(*rows[:3], sample={"pipelines": 3, "of": 5})
    note = "From a sample of 2 of the corpus's 5 pipelines"
    for other in (whole, larger):
        assert said(compare(other, sample)) == ["Not in the totals: 1 shader lost (1 crash)", note]
        assert said(compare(sample, other)) == ["Not in the totals: 1 shader gained", note]


def test_a_statistic_that_cannot_be_paired():
    comparison = compare(run(shader("p", Slots=30, LDS=0)), run(shader("p", Bundles=60, LDS=0)))
    assert said(comparison) == ["Not compared: Slots (only before); Bundles (only after)"]
    with pytest.raises(ReportError, match="cannot check 'affected' on navi10: there are no code hashes"):
        broken(comparison, "affected")
    assert broken(comparison, "LDS>0") == []
    assert broken(comparison, "unmeasured") == ["1 shader unmeasured"]
    assert broken(compare(run(STEADY), run(STEADY | {"Bundles": 60})), "affected") == [], "the hashes tell"


def test_a_statistic_that_some_shaders_lack_on_one_side():
    comparison = changes(Instrs=[(1, 1), (1, 1)], Spills=[(0, 0), (None, 9)])
    assert said(comparison) == ["Not compared: Spills (on one side only in 1 shader)"]
    with pytest.raises(ReportError, match="on one side only in 1 shader"):
        broken(comparison, "Spills>0")


def test_a_statistic_that_both_sides_lack():
    comparison = changes(Instrs=[(1, 1), (None, None)])
    assert said(comparison) == ["Not compared: Instrs (missing on both sides in 1 shader)"]
    by_stage = run(shader("p", Instrs=1, Quads=1), shader("p", stage="vs", Instrs=1))
    assert said(compare(by_stage, by_stage)) == [], "only fragment shaders have it"
    emptied = run(STEADY | {"LDS": None}, rows=1, statistics=describe(["Instrs", "LDS", "VGPRs"]))
    assert said(compare(emptied, emptied)) == ["Not compared: VGPRs, LDS (on neither side)"]


@pytest.mark.parametrize(("rule", "order"), [("lost", 1), ("gained", -1)])
def test_a_target_that_one_side_lacks(rule, order):
    comparison = compare(*[run(STEADY, STEADY | {"target": "dg2"}), run(STEADY)][::order])
    side = "before" if rule == "lost" else "after"
    assert block(comparison).split("\n\n")[1].splitlines() == [
        "fossil-db (dg2):",
        "No shader compiled on both sides.",
        f"Not in the totals: 1 shader {rule}",
        f"Not compared: this target (only {side})",
    ]
    assert broken(comparison, rule) == [f"1 shader {rule}"]
    assert broken(comparison, "unmeasured>9")[0].endswith(f"the whole target (only {side})")
    for blind in ("affected", "Instrs>0", "shader:Instrs>0"):
        with pytest.raises(ReportError, match="Leave the target out with --target"):
            broken(comparison, blind)
    assert said(compare(comparison.before, comparison.after, Selection(targets=["navi10"]))) == []


@pytest.mark.parametrize(
    ("counts", "words"),
    [({"unreadable": 2}, "2 unreadable files"), ({"damaged": 1}, "parts of 1 damaged archive")],
)
def test_no_limit_allows_a_file_that_was_not_read(counts, words):
    side = run(STEADY, corpus={"paths": [], "digest": "d", "pipelines": 1, **counts})
    assert said(compare(side, side)) == [f"Not in the totals: {words}"]
    assert broken(compare(side, side), "unmeasured>100") == [words]


def test_a_shader_that_before_never_tried_is_unmeasured():
    after = run(STEADY, *(shader(name, Instrs=1) for name in ("new", "slow", "mended")))
    comparison = compare(run(STEADY, failure("slow", "timeout"), failure("mended")), after)
    assert broken(comparison, "unmeasured") == ["2 shaders unmeasured"]


def test_a_hash_of_the_assembly_does_not_show_equal_constants():
    side, whole = (run(shader("p", Instrs=1, code_hash=f"{kind}:1")) for kind in ("asm", "code"))
    assert said(compare(side, side)) == ["Not compared: the constant data of 1 shader (not in the code hash)"]
    assert broken(compare(side, side), "affected,unmeasured") == ["1 shader unmeasured"]
    assert broken(compare(side, side), "Instrs>0,unmeasured") == []
    assert said(compare(whole, whole)) == []
    assert said(compare(side, whole)) == ["Not compared: the code of 1 shader (no code hash)"]


def test_each_vendor_has_its_own_name_for_a_rules_statistic():
    def side(registers):
        nvidia = shader("p", target="ga102", **{"Number of GPRs": registers})
        return run(shader("p", target="g13g", GPRs=8), nvidia)

    for rule in ("GPRs>0", "total:GPRs>0", "Number of GPRs>0"):
        assert broken(compare(side(10), side(13)), rule) == ["Number of GPRs: 10 -> 13 (+30.00%)"]


def test_an_application_may_have_a_comma_in_its_name():
    side = run(*(STEADY | {"source": app, "app": app} for app in ("Papers, Please", "Papers", "Doom")))
    for wanted, apps in (
        ("Papers, Please", ["Papers, Please"]),
        ("Doom,Papers, P*", ["Doom", "Papers, Please"]),
        ("Papers, Doom", ["Doom", "Papers"]),
    ):
        assert compare(side, side, Selection(apps=[wanted])).targets[0].apps[0] == apps


def test_an_ignored_statistic():
    side = overridden(run(STEADY | {"Noise": 1}), parse_overrides({"Noise": {"ignore": True}}))
    assert said(compare(side, side)) == ["Not compared: Noise (ignored in fossil.toml)"]


def test_equal_statistics_without_hashes_do_not_show_equal_code():
    side = run(shader("p", Instrs=1), words=["vulkan"])
    assert said(compare(side, side)) == ["Not compared: the code of 1 shader (no code hash)"]


def test_a_change_of_subgroup_size():
    comparison = changes(VGPRs=[(8, 8)] * 3, **{"Subgroup size": [(64, 32), (64, 32), (64, 64)]})
    assert said(comparison) == ["Subgroup size changed: 64 -> 32 in 2 shaders"]


def test_a_rule_concerns_the_targets_that_have_its_statistic():
    def side(registers):
        return run(shader("p", VGPRs=registers), shader("p", target="dg2", Cycles=1))

    assert broken(compare(side(8), side(8)), "VGPRs>0") == []
    assert len(broken(compare(side(8), side(12)), "VGPRs>0")) == 1


def test_no_gate_passes_a_target_on_which_nothing_was_compared():
    side = run(STEADY, failure("steady", target="dg2"))
    with pytest.raises(ReportError, match="on dg2: no shader compiled on both sides"):
        broken(compare(side, side), "affected")


def test_total_rules_are_over_all_shaders():
    comparison = changes(Latency=[(100, 152), (9900, 9900)])
    assert broken(comparison, "Latency>1%") == ["Latency: 100 -> 152 (+52.00%)"]
    assert broken(comparison, "total:Latency>1%") == []
    assert broken(comparison, "total:Latency>0.5%") == ["Latency: 10000 -> 10052 (+0.52%)"]


@pytest.mark.parametrize(
    ("template", "targets", "expected"),
    [
        ("Foz-DB {Target}:", ["navi31"], ["Foz-DB Navi31:"]),
        ("Foz-DB {Target}:", [""], ["Foz-DB:"]),
        ("{TARGET} ({target})", ["dg2"], ["DG2 (dg2)"]),
        ("Stats:", ["dg2", "a750"], ["Stats (dg2):", "Stats (a750):"]),
    ],
)
def test_headings(template, targets, expected):
    side = run(*(STEADY | {"target": target} for target in targets))
    text = block(replace(compare(side, side), heading=template))
    assert [part.splitlines()[0] for part in text.split("\n\n")] == expected


@pytest.mark.parametrize("template", ["", "{chip}:", "two\nlines", "# {target}", "{target.__class__}"])
def test_bad_headings(template):
    with pytest.raises(ReportError, match="heading"):
        check_heading(template)
