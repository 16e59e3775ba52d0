from xml.etree import ElementTree

import pytest

from fossil_reports.choices import Chart
from fossil_reports.compare.comparer import compare
from fossil_reports.plots.figure import plot_comparison
from fossil_reports.plots.style import HELPED, HURT
from fossil_reports.plots.trend import plot_trends
from fossil_reports.trend.course import along_steps
from tests.support.runs import HOSTILE_NAMES, changes, hostile, run, shader

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")


def texts(path):
    return [
        element.text or "" for element in ElementTree.parse(path).iter("{http://www.w3.org/2000/svg}text")
    ]


@pytest.fixture
def svg(tmp_path):
    return tmp_path / "plot.svg"


def test_the_summary_says_what_regressed_and_where(svg):
    plot_comparison(changes(Instrs=[(100, 50), (10, 9)], VGPRs=[(8, 8), (8, 24)], LDS=[(0, 0), (4, 0)]), svg)
    assert {"VGPRs: each shader that moved", "1  game/p1/fs   8 → 24 (+200.00%)", "-46.36%", "game"} <= set(
        texts(svg)
    )


def test_cancelling_shows_one_helped_and_one_hurt(svg):
    plot_comparison(changes(Instrs=[(10, 20), (20, 10)]), svg, Chart.overview)
    assert "1 helped, 1 hurt" in texts(svg)


@pytest.mark.parametrize("chart", [Chart.overview, Chart.scatter, Chart.curve])
@pytest.mark.parametrize(
    ("name", "present", "absent"), [("MaxWaves", HELPED, HURT), ("Scratch", HURT, HELPED)]
)
def test_colours_follow_the_direction(svg, chart, name, present, absent):
    plot_comparison(changes(**{name: [(0, 8)]}), svg, chart)
    assert f"fill: {present}" in svg.read_text()
    assert f"fill: {absent}" not in svg.read_text()


def test_no_affected_shader_on_one_of_two_targets(svg):
    before, after = (run(shader("a", Instrs=5), shader("a", target="fiji", Instrs=count)) for count in (4, 5))
    plot_comparison(compare(before, after), svg, Chart.heatmap)
    assert {"No change in the 1 compared shader.", "+25"} <= set(texts(svg))


def test_names_stay_text(svg):
    plot_comparison(hostile(), svg, label=HOSTILE_NAMES[5])
    assert {HOSTILE_NAMES[2], HOSTILE_NAMES[3], HOSTILE_NAMES[4], HOSTILE_NAMES[6]} <= set(texts(svg))


@pytest.mark.parametrize(("name", "magic"), [("a.PNG", b"\x89PNG"), ("a.pdf", b"%PDF")])
def test_the_ending_picks_the_kind(tmp_path, name, magic):
    plot_comparison(changes(Instrs=[(1, 2)]), tmp_path / name, Chart.curve)
    assert (tmp_path / name).read_bytes().startswith(magic)


def test_a_series_adds_its_steps_up(svg):
    steps = [
        ("aco: one", changes(Instrs=[(100, 80)], LDS=[(0, 0)], VGPRs=[(4, 4)])),
        ("aco: $two$", changes(Instrs=[(80, 90)], LDS=[(0, 64)], VGPRs=[(4, 4)])),
    ]
    plot_trends(along_steps("base", steps), svg, 5)
    assert {"aco: one", "aco: $two$", "Instrs  -10.00%", "LDS  +64 from 0"} <= set(texts(svg))
    assert "VGPRs" not in svg.read_text()
