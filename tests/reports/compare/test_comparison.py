import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from fossil_reports.choices import Rank
from fossil_reports.compare.comparer import compare
from fossil_reports.compare.selection import Selection
from fossil_reports.errors import ReportError
from fossil_reports.formats.block import block
from fossil_reports.formats.csv import as_csv
from fossil_reports.formats.full import full
from fossil_reports.formats.html import as_html
from fossil_reports.formats.json import as_json
from fossil_reports.formats.markdown import markdown
from fossil_reports.formats.shader_db import shader_db
from fossil_reports.names.statistics import ORDER_2020, describe
from tests.support.runs import changes, failure, run, shader

STATISTICS = {
    "Instrs": st.none() | st.integers(0, 3) | st.just(2**62),
    "MaxWaves": st.integers(0, 2),
    "Cycles": st.sampled_from([0.0, 0.25, 1.5, 1e9]),
}
KEYS = st.tuples(st.sampled_from("ab"), st.sampled_from(["1", "01", "2"]), st.sampled_from(["vs", "fs"]))
VALUES = st.fixed_dictionaries(
    {
        **STATISTICS,
        "code_hash": st.sampled_from([None, "7", "8"]),
        "outcome": st.sampled_from(["ok"] * 5 + ["error"]),
    }
)
ANCHOR = {
    ("a", "anchor", "cs"): {"Instrs": 1, "MaxWaves": 1, "Cycles": 0.5, "code_hash": "1", "outcome": "ok"}
}
RESULTS = st.dictionaries(KEYS, VALUES, min_size=4).map(lambda results: results | ANCHOR)
# Shrinking two runs takes minutes, and the examples are small already.
quick = settings(max_examples=40, deadline=None, derandomize=True, database=None, phases=[Phase.generate])


def as_run(items):
    return run(
        *(
            shader(pipeline, source=source, stage=stage, **values)
            for (source, pipeline, stage), values in items
        )
    )


@quick
@given(RESULTS, RESULTS)
def test_totals_equal_a_plain_computation(before, after):
    old, new = ({key: row for key, row in side.items() if row["outcome"] == "ok"} for side in (before, after))

    def pairs(keys, name):
        return [(old[k][name], new[k][name]) for k in keys if None not in (old[k][name], new[k][name])]

    common = old.keys() & new.keys()
    affected = [
        k for k in common if any(b != a for name in [*STATISTICS, "code_hash"] for b, a in pairs([k], name))
    ]

    (target,) = compare(as_run(before.items()), as_run(after.items())).targets
    assert (len(target.shaders), len(target.lost), len(target.gained)) == (
        len(common),
        len(old) - len(common),
        len(new) - len(common),
    )
    assert target.names(target.affected_rows) == ["/".join(key) for key in sorted(affected)]
    for keys, totals in ((affected, target.totals()), (common, target.overall_totals())):
        assert len(totals) == len(STATISTICS)
        for total in totals:
            values = pairs(keys, total.statistic.name)
            falls, rises = [a - b for b, a in values if a < b], [a - b for b, a in values if a > b]
            helped, hurt = (rises, falls) if total.statistic.name == "MaxWaves" else (falls, rises)
            assert (total.before, total.after) == (sum(b for b, _ in values), sum(a for _, a in values))
            assert (total.helped, total.helped_by) == (len(helped), sum(helped))
            assert (total.hurt, total.hurt_by) == (len(hurt), sum(hurt))


@settings(quick, max_examples=20)
@given(RESULTS, RESULTS, st.randoms(use_true_random=False))
def test_row_order_does_not_matter(before, after, random):
    def reports(arrange):
        comparison = compare(as_run(arrange(list(before.items()))), as_run(arrange(list(after.items()))))
        return [write(comparison) for write in (full, shader_db, markdown, as_csv)] + [
            as_json(comparison, None, Rank.small, 2)
        ]

    assert reports(list) == reports(lambda rows: random.sample(rows, len(rows)))


@quick
@given(RESULTS)
def test_a_run_against_itself_has_no_affected_shader(results):
    comparison = compare(as_run(results.items()), as_run(reversed(results.items())))
    compiled = sum(row["outcome"] == "ok" for row in results.values())
    _, totals, *rest = block(comparison).splitlines()
    assert totals == f"Totals from 0 (0.00% of {compiled}) affected shaders:"
    hashes = {row["code_hash"] is None for row in results.values() if row["outcome"] == "ok"}
    assert any("neither side compiled" in line for line in rest) == (compiled < len(results))
    assert any("no code hash" in line for line in rest) == (len(hashes) == 2)
    assert all("neither side compiled" in line or line.startswith("Not compared: ") for line in rest)
    assert all("missing on both sides" in warning for warning in comparison.warnings)


def test_fractions_that_cancel_have_no_line():
    assert block(changes(Cycles=[(0.1, 0.3), (0.2, 0.0)])).splitlines()[2:] == []


def test_a_csvs_six_decimals_equal_the_stored_fraction():
    comparison = compare(run(shader("a", Cycles=0.333333), decimals=6), run(shader("a", Cycles=1 / 3)))
    assert comparison.targets[0].affected_count == 0


def test_an_infinite_value_is_missing():
    assert "Cycles: 2 -> 1 (-50.00%)" in block(changes(Cycles=[(float("inf"), 1.0), (2.0, 1.0)]))


def test_a_crash_costs_the_pipelines_shaders_and_the_block_says_so():
    before = run(
        shader("a", Instrs=1),
        shader("b", Instrs=5),
        shader("b", stage="vs", Instrs=5),
        failure("c"),
        failure("d"),
    )
    after = run(shader("a", Instrs=1), failure("b"), shader("c", Instrs=9), failure("d"))
    comparison = compare(before, after)
    assert block(comparison).splitlines()[1:] == [
        "Totals from 0 (0.00% of 1) affected shaders:",
        "Not in the totals: 2 shaders lost (2 crash), 1 shader gained, "
        "1 pipeline that neither side compiled (1 crash)",
    ]
    assert len(comparison.targets[0].failed) == 1


def test_each_target_has_a_block():
    before, after = (
        run(shader("a", Instrs=10), shader("a", target="fiji", Instrs=count), *extra)
        for count, extra in ((10, []), (20, [shader("a", target="navi21", Instrs=1)]))
    )
    comparison = compare(before, after)
    assert block(comparison, "fp16") == (
        "fossil-db (fp16, navi10):\nTotals from 0 (0.00% of 1) affected shaders:\n\n"
        "fossil-db (fp16, fiji):\nTotals from 1 (100.00% of 1) affected shaders:\n"
        "Instrs: 10 -> 20 (+100.00%)\n\n"
        "fossil-db (fp16, navi21):\nNo shader compiled on both sides.\n"
        "Not in the totals: 1 shader gained\nNot compared: this target (only after)\n"
    )
    assert comparison.warnings == ["not compared: the target navi21 (only after)"]


def test_a_target_where_nothing_compiled_is_not_zero_affected():
    before = run(shader("a", Instrs=1), shader("a", target="fiji", Instrs=1))
    comparison = compare(before, run(shader("a", Instrs=1), failure("a", target="fiji")))
    for write in (markdown, full):
        text = write(comparison)
        assert text.count("affected shaders") == 1
    assert "<b>No shader compiled on both sides</b>" in as_html(comparison)
    assert '"compared": 0' in as_json(comparison)
    assert '"fiji","game","game","a","fs","lost"' in as_csv(comparison)
    assert "No shader compiled on both sides.\nNot in the totals: 1 shader lost (1 crash)" in text


def test_imported_results_need_one_target_to_pair_with():
    imported, two = (
        run(shader("a", target="", Instrs=1)),
        run(shader("a", Instrs=2), shader("a", target="fiji", Instrs=3)),
    )
    with pytest.raises(ReportError, match=r"navi10, fiji\. Pick one with --target"):
        compare(imported, two)
    assert "(fiji):" in (text := block(compare(imported, two, Selection(targets=["fiji"]))))
    assert "1 -> 3" in text


def test_two_gpus_are_named_in_the_heading():
    comparison = compare(run(shader("a", Instrs=1)), run(shader("a", target="fiji", Instrs=1)))
    assert block(comparison).startswith("fossil-db (navi10 -> fiji):")


def test_scores_never_pair_with_counts():
    comparison = compare(run(shader("a", Instrs=1, VMEMScore=500)), run(shader("a", Instrs=1, VMEM=2)))
    assert comparison.targets[0].affected_count == 0
    assert comparison.warnings == ["not compared: VMEMScore (only before)", "not compared: VMEM (only after)"]


def test_a_missing_value_is_not_zero():
    comparison = changes(Instrs=[(10, None), (10, 9)], VGPRs=[(4, 8), (4, 4)])
    assert "Instrs: 10 -> 9 (-10.00%)" in block(comparison)
    assert "Instrs (on one side only in 1 shader)" in comparison.warnings[0]
    assert comparison.shaders["Instrs before"].isna().tolist() == [True, False]


def test_afters_order_wins_and_unlisted_statistics_follow():
    before = run(shader("a", Extra=1, Instrs=1, CodeSize=1))
    after = run(
        shader("a", Extra=2, Instrs=2, CodeSize=2), statistics=describe(["Instrs", "CodeSize"], ORDER_2020)
    )
    assert compare(before, after).totals["statistic"].tolist() == ["CodeSize", "Instrs", "Extra"]


def test_stats_picks_and_orders_without_changing_a_number():
    comparison = changes(
        Selection(stats=["vgprs", "Instructions"]),
        Instrs=[(10, 9), (5, 5)],
        VGPRs=[(4, 8), (4, 4)],
        LDS=[(0, 0), (0, 4)],
    )
    assert block(comparison).splitlines()[1:] == [
        "Totals from 2 (100.00% of 2) affected shaders:",
        "VGPRs: 8 -> 12 (+50.00%)",
        "Instrs: 15 -> 14 (-6.67%)",
        "Not shown: changes in LDS",
    ]


def test_subgroup_size_has_a_line_for_intel_only():
    size = {"Subgroup size": [(8, 16), (16, 8), (8, 16)]}
    assert "Subgroup size: 32 -> 40 (+25.00%); split: +50.00%, -25.00%" in block(changes(**size))
    assert "Subgroup size:" not in block(changes(**size, VGPRs=[(4, 4)] * 3))


def test_filters_also_apply_to_lost_shaders():
    kept = [
        shader("a", stage=stage, source=app, Instrs=1)
        for stage in ("fs_simd8", "vs")
        for app in ("doom", "quake")
    ]
    before, after = run(*kept, shader("b", stage="vs", source="doom", Instrs=1)), run(*kept)
    for selection, compared, lost in [
        (Selection(apps=["d*"]), 2, 1),
        (Selection(apps=["quake"]), 2, 0),
        (Selection(stages=["fragment"]), 2, 0),
        (Selection(apps=["doom"], stages=["VS"]), 1, 1),
    ]:
        (target,) = compare(before, after, selection).targets
        assert (len(target.shaders), len(target.lost)) == (compared, lost)


def test_a_sample_says_so():
    sample = run(shader("a", Instrs=1), sample={"pipelines": 1, "of": 50})
    for write in (block, full, shader_db, markdown):
        assert "sample of 1 of the corpus's 50 pipelines" in write(compare(sample, sample))


@pytest.mark.parametrize(
    ("after", "selection", "message"),
    [
        ([], Selection(), "has no results"),
        ([failure("a")], Selection(), "no shader compiled.*crash: SIGSEGV"),
        ([shader("b", Instrs=1)], Selection(), "no shader in common.*game/a/fs.*game/b/fs"),
        ([shader("a", Other=1)], Selection(), "no statistic in common"),
        ([shader("a", Instrs=1)] * 2, Selection(), "two rows for the shader game/a/fs"),
        ([shader("a", Instrs=1)], Selection(apps=["gane"]), "no application 'gane'.*Did you mean 'game'"),
        ([shader("a", Instrs=1)], Selection(stages=["vs"]), "no stage 'vs'.*fs"),
        ([shader("a", Instrs=1)], Selection(stats=["Instr"]), "no statistic 'Instr'"),
        ([shader("a", Instrs=1)], Selection(targets=["fiji"]), "no target 'fiji'"),
        ([shader("a", Instrs=1, VOPD=1)], Selection(stats=["VOPD"]), "only one of the runs has 'VOPD'"),
    ],
)
def test_refusals(after, selection, message):
    with pytest.raises(ReportError, match=message):
        compare(run(shader("a", Instrs=1)), run(*after), selection)
