"""shader-db's logs from each kind of driver. The lines follow the format strings in Mesa 26's source."""

import pytest

from fossil.results.importers import load_results
from tests.needs import shared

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
