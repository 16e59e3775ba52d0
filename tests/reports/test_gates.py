import pytest

from fossil_reports.compare.comparer import compare
from fossil_reports.compare.selection import Selection
from fossil_reports.errors import ReportError
from fossil_reports.gates import check, parse_rules
from tests.support.runs import changes, failure, run, shader


def broken(rule, comparison):
    return [str(each) for each in check(parse_rules([rule]), comparison)]


@pytest.mark.parametrize(
    ("rule", "statistics", "fails"),
    [
        ("Instrs>0.5%", {"Instrs": [(1000, 1006), (10**6, 10**6)]}, True),
        ("Instrs>0.5%", {"Instrs": [(1000, 1005)]}, False),
        ("instructions > 0.7 %", {"Instrs": [(1000, 1007)]}, False),
        ("Instrs>0.5%", {"Instrs": [(1000, 500)]}, False),
        ("Instrs>0%", {"instructions": [(1000, 1001)]}, True),
        ("MaxWaves>5%", {"MaxWaves": [(10, 9)]}, True),
        ("MaxWaves>5%", {"MaxWaves": [(10, 20)]}, False),
        ("SpillVGPRs>1000%", {"SpillVGPRs": [(0, 1)]}, True),
        ("VGPRs>4", {"VGPRs": [(8, 12)]}, False),
        ("VGPRs>4", {"VGPRs": [(8, 12), (8, 9)]}, True),
        ("Cycles>0.3", {"Cycles": [(0.1, 0.4)]}, False),
        ("Instrs>5%", {"Instrs": [(10, 20), (1000, 900)]}, False),
        ("shader:Instrs>5%", {"Instrs": [(10, 20), (1000, 900)]}, True),
        ("shader:Instrs>7%", {"Instrs": [(100, 107)]}, False),
        ("shader:MaxWaves>1", {"MaxWaves": [(4, 2), (2, 8)]}, True),
        ("shader:LDS>50%", {"LDS": [(0, 1)]}, True),
        ("affected", {"Instrs": [(10, 9)]}, True),
        ("affected", {"Instrs": [(10, 10)]}, False),
        ("affected>50%", {"Instrs": [(10, 9), (1, 1)]}, False),
        ("lost,gained", {"Instrs": [(10, 9)]}, False),
    ],
)
def test_rules(rule, statistics, fails):
    assert bool(broken(rule, changes(**statistics))) == fails


def test_a_failure_names_the_rule_and_the_offenders():
    assert broken("Instrs>1%", changes(Instrs=[(10, 11), (10, 30), (10, 9)])) == [
        "FAILED Instrs>1% on navi10: Instrs: 30 -> 50 (+66.67%); split: -3.33%, +70.00%\n"
        "  game/p1/fs: 10 -> 30 (+200.00%)\n"
        "  game/p0/fs: 10 -> 11 (+10.00%)"
    ]


def test_lost():
    comparison = compare(
        run(shader("a", Instrs=1), shader("b", Instrs=1)), run(shader("a", Instrs=1), failure("b"))
    )
    assert broken("lost", comparison) == ["FAILED lost on navi10: 1 shader lost\n  game/b/fs: crash SIGSEGV"]
    assert broken("lost>1", comparison) == broken("gained", comparison) == []


def test_a_rule_sees_statistics_that_are_not_shown():
    assert broken("VGPRs>0", changes(Selection(stats=["Instrs"]), Instrs=[(1, 1)], VGPRs=[(4, 8)]))


@pytest.mark.parametrize(
    "rule", ["", "Instrs", "Instrs<1%", "Instrs>=1", "Instrs>-1%", "Instrs>nan", "shader:lost", "Instrs>0,5%"]
)
def test_an_unreadable_rule_is_an_error(rule):
    with pytest.raises(ReportError, match="cannot read the rule"):
        parse_rules([rule])


@pytest.mark.parametrize("rule", ["Instr>1%", "shader:Nothing>1", "VOPD>0"])
def test_a_rule_about_nothing_compared_never_passes(rule):
    with pytest.raises(ReportError, match="no statistic"):
        broken(rule, compare(run(shader("a", Instrs=1)), run(shader("a", Instrs=1, VOPD=1))))
