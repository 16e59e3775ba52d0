import subprocess
import sys

import pytest

from fossil_reports.compare.comparer import compare
from fossil_reports.compare.selection import Selection
from fossil_reports.errors import ReportError
from fossil_reports.formats.block import block
from fossil_reports.names.stages import stage_name
from fossil_reports.names.statistics import Statistic, from_driver, statistic_name
from fossil_reports.runs.overrides import overridden, parse_overrides
from fossil_reports.runs.sources import pair_sources, shown_names
from tests.support.runs import run, shader


@pytest.mark.parametrize(
    ("stage", "spellings"),
    {
        "vs": ["Vertex Shader", "vertex", "VS", "VERT", "MESA_SHADER_VERTEX"],
        "tcs": ["Tessellation Control Shader", "TCS"],
        "vs_tcs": ["Vertex + Tessellation Control Shaders", "vertex + tessellation control"],
        "tes_gs": ["Tessellation Evaluation + Geometry Shaders", "tessellation evaluation + geometry"],
        "gs_copy": ["GS Copy Shader"],
        "binning_vs": ["Binning VS"],
        "mesh": ["Mesh Shader", "mesh"],
        "fs_simd16": ["SIMD16 fragment", "FS SIMD16"],
        "Work Graph node": ["Work Graph node"],
    }.items(),
)
def test_stage_names(stage, spellings):
    assert {stage_name(spelling) for spelling in [*spellings, stage]} == {stage}


@pytest.mark.parametrize(
    ("column", "printed", "more_is_better"),
    [
        ("Subgroups per SIMD", "MaxWaves", True),
        ("VMEM Score", "VMEM", True),
        ("VMEM", "VMEM", False),
        ("VOPD", "VOPD", True),
        ("SEND Count", "Sends", False),
        ("Max dispatch width", "Max dispatch width", True),
        ("Max Waves Per Core", "MaxWaves", True),
        ("Estimated cycles stalled on SS", "(ss)-stall", False),
        ("Instruction count", "Instrs", False),
        ("Max warps/SM", "Max warps/SM", True),
        ("Bank conflicts", "Bank conflicts", False),
        ("stage", "stage (statistic)", False),
    ],
)
def test_drivers_columns(column, printed, more_is_better):
    statistic = Statistic.named(statistic_name(column))
    assert (statistic.printed, statistic.more_is_better) == (printed, more_is_better)


def test_no_drivers_name_is_taken_for_anothers():
    def names(*columns):
        return list(from_driver(dict.fromkeys(columns, 1))[0])

    assert names("Registers used", "Half-registers used") == ["Full", "Half"]
    assert names("Registers used", "Uniforms used", "Tuples") == ["Registers used", "Uniforms used", "Tuples"]
    assert names("Spill Count", "SEND Count") == ["Spills", "Sends"]
    assert names("Spill count", "Temp count") == ["Spill count", "Temp count"]
    assert names("Number of GPRs") != names("GPRs")


@pytest.mark.parametrize(
    ("earlier", "today"),
    [("Spill count", "Spills"), ("Send messages", "Sends"), ("MOVs", "MOV"), ("Cat0", "cat0"),
     ("GPRs", "Number of GPRs"), ("sstall", "(ss)-stall"), ("bytes", "code size"), ("inst", "instrs")],
)  # fmt: skip
def test_older_spellings_pair_with_todays(earlier, today):
    comparison = compare(
        run(shader("p", **{earlier: 1})), run(shader("p", **{today: 2})), Selection(stats=[earlier])
    )
    assert block(comparison).splitlines()[2:] == [f"{today}: 1 -> 2 (+100.00%)"]


def test_a_source_hash_says_nothing_about_the_code():
    assert from_driver({"Source hash": 2, "Instructions": 3}) == ({"Instrs": 3}, None)
    stored, today = run(shader("p", Instrs=1)), run(shader("p", Instrs=1))
    stored.frame["code_hash"], today.frame["code_hash"] = "2", "asm:00"
    [target] = compare(stored, today).targets
    assert (target.affected_count, target.omissions.unhashed) == (0, 1)


def test_hashes_are_not_statistics():
    values = {
        "Driver pipeline hash": 1,
        "Source hash": 2,
        "Hash": 255,
        "Code size": 8,
        "Early preamble": True,
    }
    assert from_driver(values) == ({"CodeSize": 8, "Early-preamble": 1}, "255")


def test_workers_can_name_and_read_statistics_without_numpy():
    program = "import sys, fossil.backends.mesa.opengl_compiler; exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_sources_pair_by_their_longest_common_ending():
    pairs = pair_sources(["game", "dx/game", "gone"], ["/new/game", "/new/dx/game", "/new/other"])
    assert pairs == {"game": "/new/game", "dx/game": "/new/dx/game"}
    assert pair_sources(["a/game", "b/game"], ["a/game"]) == {"a/game": "a/game"}


def test_an_ambiguous_source_is_an_error():
    with pytest.raises(ReportError, match="a/game, b/game and AFTER has c/game"):
        pair_sources(["a/game", "b/game"], ["c/game"])


def test_namesakes_are_shown_with_enough_of_their_paths():
    apps = {
        "r/dx/game.1a": "game",
        "r/vk/game.2b": "game",
        "r/demo.1a": "demo",
        "r/demo.2b": "demo",
        "r/x": "x",
    }
    assert list(shown_names(apps).values()) == ["dx/game", "vk/game", "demo.1a", "demo.2b", "x"]


def test_overrides_rename_turn_and_drop():
    overrides = parse_overrides(
        {"pairs": {"name": "Duals", "better": "more"}, "Noise": {"ignore": True}, "Idle": {}}
    )
    old, new = (overridden(run(shader("p", **{name: 1}, Noise=2)), overrides) for name in ("Pairs", "Duals"))
    assert old.statistics == new.statistics == [Statistic("Duals", more_is_better=True)]


@pytest.mark.parametrize(
    "entry", ["more", {"better": "higher"}, {"colour": 1}, {"name": "stage"}, {"name": 3}]
)
def test_a_bad_lesson_says_what_one_looks_like(entry):
    with pytest.raises(ReportError, match=r"'Pairs' in \[statistics\].*better"):
        parse_overrides({"Pairs": entry})
