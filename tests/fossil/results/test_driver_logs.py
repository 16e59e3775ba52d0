"""shader-db's logs from each kind of driver. The lines follow the format strings in Mesa 26's source."""

from contextlib import suppress

import pytest

from fossil.results.importers import load_results
from fossil_reports.compare.comparer import compare
from fossil_reports.errors import ReportError
from fossil_reports.formats.block import block
from tests.support.needs import shared

RADEONSI = (
    "Shader Stats: SGPRS: 16 VGPRS: 8 Code Size: 212 LDS: 0 Scratch: 256 Max Waves: 16 Spilled SGPRs: 1 "
    "Spilled VGPRs: 2 PrivMem VGPRs: 0"
)
RADEONSI_26 = (
    f"{RADEONSI} LSOutputs: 0 HSOutputs: 0 HSPatchOuts: 0 ESOutputs: 0 GSOutputs: 0 VSOutputs: 3 "
    "PSOutputs: 0 InlineUniforms: 0 DivergentLoop: 0"
)


@pytest.fixture
def log(tmp_path):
    def read(*messages, end="\n"):
        lines = (text if text.startswith("Thread") else f"a - b/1.shader_test - {text}" for text in messages)
        (tmp_path / "log").write_text("".join(line + end for line in lines))
        return load_results(tmp_path / "log")

    return read


def test_radeonsi(log):
    run = log("Shader Disassembly Begin", f"{RADEONSI_26} (VS, W32)", f"{RADEONSI_26} (PS, W64)", RADEONSI)
    assert list(run.frame["stage"]) == ["vs", "fs", "shader"]
    assert set(run.frame["source"]) == {"a - b"}
    wanted = {"SGPRs": 16, "VGPRs": 8, "CodeSize": 212, "Scratch": 256, "MaxWaves": 16, "SpillVGPRs": 2}
    wanted |= {"VSOutputs": 3, "Subgroup size": 32}
    assert run.frame.loc[0, list(wanted)].to_dict() == wanted
    assert {each.name for each in run.statistics if each.more_is_better} >= {"MaxWaves"}


def test_radeonsis_last_line_needs_no_newline(tmp_path):
    (tmp_path / "log").write_text(f"a - {RADEONSI_26} (VS, W32)\na - {RADEONSI_26} (PS, W64)")
    assert load_results(tmp_path / "log").metadata["doubts"] == []


def test_nouveau(log):
    run = log(
        "type: 0, local: 16, shared: 0, gpr: 9, inst: 31, bytes: 336, cached: 1204",
        "type: 4, local: 0, shared: 0, gpr: 4, inst: 12, loops: 1, bytes: 96",
        end="\n\n",
    )
    assert run.frame[["stage", "gpr", "instructions", "bytes"]].values.tolist() == [
        ["vs", 9, 31, 336],
        ["fs", 4, 12, 96],
    ]
    assert "cached" not in run.frame


def test_names_in_brackets_and_words_for_values(log):
    run = log(
        "FRAG shader: 20 inst, 3 (ss), 1 (sy), 16 waves",
        "CS SIMD32 shader: 9 instrs, 1:2 spills:fills, top-down scheduler mode",
        "MESA_SHADER_VERTEX shader: 7 instrs, 0.250000 cycles",
    )
    assert list(run.frame["stage"]) == ["fs", "cs_simd32", "vs"]
    assert (run.frame.loc[0, "(ss)"], run.frame.loc[1, "fills"], run.frame.loc[2, "cycles"]) == (3, 2, 0.25)


def test_variants_are_numbered_in_order_whether_or_not_they_differ(log):
    variants = ["FS shader: 5 inst", "VS shader: 1 inst", "FS shader: 5 inst", "FS shader: 7 inst"]
    one_run = [*variants[:2], "Thread 1 took 1.00 seconds", *variants[2:], "Thread 0 took 1.00 seconds"]
    for lines in (variants, one_run, one_run * 2):
        rows = log(*lines).frame[["stage", "instructions"]].values.tolist()
        assert rows == [["fs", 5], ["vs", 1], ["fs#2", 5], ["fs#3", 7]]


@pytest.mark.parametrize(
    ("case", "affected", "change"),
    [
        ("log-renamed-statistics", "1 (100.00% of 1)", "instrs: 30 -> 60"),
        ("log-repeated-stage", "1 (50.00% of 2)", "instructions: 55 -> 50"),
        ("log-radeonsi", "1 (100.00% of 1)", "CodeSize: 400 -> 360"),
        ("log-nouveau", "1 (100.00% of 1)", "instructions: 40 -> 36"),
    ],
)
def test_reports_on_logs(cli, case, affected, change):
    folder = shared(f"faults/results/{case}")
    done = cli("report", folder / "before.log", folder / "after.log", "--format", "block")
    assert f"Totals from {affected} affected" in done.out
    assert change in done.out


def real_log(name):
    return load_results(shared(f"opengl/expected/{name}.log"))


def test_no_real_log_is_doubted():
    logs = list(shared("opengl/expected").glob("*.log"))
    assert len(logs) > 20
    assert [doubt for path in logs for doubt in load_results(path).metadata["doubts"]] == []


@pytest.mark.parametrize(
    ("name", "occupancy"),
    [
        ("zink-a750", "Max Waves Per Core"),
        ("zink-navi31", "Subgroups per SIMD"),
        ("zink-172", "Max warps/SM"),
    ],
)
def test_occupancy_under_a_drivers_long_name(name, occupancy):
    assert [each.name for each in real_log(name).statistics if each.is_occupancy and each.more_is_better] == [
        occupancy
    ]


def test_a_fall_in_occupancy_breaks_a_gate(cli):
    folder = shared("faults/open/log-direction")
    assert cli("report", folder / "before.log", folder / "after.log", "--fail-on", "MaxWaves>0").code == 1


def test_zink_on_radv_has_a_code_hash(cli, tmp_path):
    original = shared("opengl/expected/zink-navi31.log")
    (tmp_path / "after.log").write_text(original.read_text().replace("2301686138 Hash", "5 Hash", 1))
    assert "Totals from 1 (1.64% of 61)" in cli("report", original, "after.log", "--format", "block").out


def test_intels_code_size_is_the_compacted_one():
    assert real_log("iris-tgl").frame["bytes"].iloc[[0, -1]].tolist() == [240, 28112]


def test_nouveaus_older_numbers_for_stages(log):
    lines = (f"type: {stage}, gpr: 9, inst: 31" for stage in (0, 1, 0, 2, 1))
    assert list(log(*lines).frame["stage"]) == ["vs", "fs", "vs#2", "gs", "fs#2"]


def test_a_thread_whose_seconds_are_negative_still_ends_a_run(log):
    assert len(log(*["FS shader: 5 inst", "Thread 0 took -1.20 seconds"] * 2).frame) == 1


@pytest.mark.parametrize("name", ["iris-tgl", "radeonsi-navi31", "nouveau-e4", "zink-navi31"])
def test_a_log_that_is_cut_inside_a_line_is_refused_or_doubted(tmp_path, name):
    log = shared(f"opengl/expected/{name}.log").read_text()
    lines = [line for line in log.splitlines(True) if " - " in line]
    whole, last = "".join(lines[:2]), lines[2].strip()
    for text in (
        *(whole + last[:kept] for kept in range(1, len(last) - 1, 11)),
        *(whole + last[lost:] + "\n" for lost in range(last.index(" - ") + 3, len(last) // 2, 5)),
    ):
        (tmp_path / "log").write_text(text)
        with suppress(ReportError):
            assert load_results(tmp_path / "log").metadata["doubts"], text


@pytest.mark.parametrize(
    ("ending", "doubt"),
    [
        ("b - FS shader:\n", "1 damaged result, first on line 3"),
        ("b - FS shader: 1o inst\n", "1 damaged result"),
        ("b - FS shadep: 10 inst\n", "1 damaged result"),
        ("Thread 0 took 1.00 seconds\nb - FS shader: 1 inst\n", "results after its last `Thread` line"),
        ("\n => CRASHED <= while processing these shaders:\n", "1 skipped or failed program"),
        ("ERROR: b failed to compile:\nSKIP: c requires GLSL 430\n", "2 skipped or failed programs"),
        ("b - FS shader: 1 inst", ""),
        ("Thread 0 took 1.00 seconds", ""),
    ],
)
def test_signs_that_a_log_lacks_results(tmp_path, ending, doubt):
    (tmp_path / "log").write_text("a - VS shader: 3 inst\na - FS shader: 5 inst\n" + ending)
    assert [doubt in each for each in load_results(tmp_path / "log").metadata["doubts"]] == [True] * bool(
        doubt
    )


def test_a_log_keeps_its_own_order():
    logs = (load_results(shared(f"faults/open/log-order/{side}.log")) for side in ("before", "after"))
    lines = block(compare(*logs)).splitlines()
    assert [line.partition(":")[0] for line in lines if " -> " in line] == [
        "instructions",
        "nops",
        "cat0",
        "(ss)",
    ]
