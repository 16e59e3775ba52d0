"""What a driver prints: in the rows, as a crash's cause, and under `debug`."""

import re
import shlex

import pytest

import fossil
from fossil.system.output import KEPT_CHARACTERS, cause_of_failure
from tests.support import needs

IMGUI = "corpus/sascha-willems/imgui.f93c6e96adcd7946.1.foz"
DUMP = b"BB0\n" + b"\tv1: %1:v[0] = v_mov_b32 0\n" * 500 + b"\ts_endpgm\n"


def test_a_validators_complaint_is_no_win(cli, tmp_path):
    """In a copy of the driver, the heading of a dump reads as a validator does that prints and goes on."""
    heading, complaint = b"After Instruction Selection:\n", b"ACO ERROR:\n    Too many SGPR\n"
    driver = (needs.mesa25_libraries() / "libvulkan_radeon.so").read_bytes()
    assert heading in driver
    assert len(heading) == len(complaint)
    (tmp_path / "radv.so").write_bytes(driver.replace(heading, complaint))
    words = f"{needs.mesa25()} icd=radv.so RADV_DEBUG=preoptir,shaders"
    frame = fossil.run(words, needs.shared(IMGUI), sample=1)
    assert frame[["outcome", "message"]].values.tolist() == [["error", "ACO ERROR: Too many SGPR"]]


def test_other_output_is_kept_within_a_limit(cli):
    words = [f"{needs.radv()} RADV_DEBUG=shaders", "--corpus", needs.shared(IMGUI), "--sample", 2]
    done = cli("run", *words, "-o", "run.parquet")
    assert "printed text for 2 pipelines" in done.err
    frame = fossil.load("run.parquet")
    assert set(frame["outcome"]) == {"ok"}
    messages = frame["message"].dropna()
    assert len(messages) == 2
    assert all(len(text) <= KEPT_CHARACTERS and "conformant" not in text for text in messages)


def test_a_workers_later_output_starts_with_its_own_text():
    frame = fossil.run(f"{needs.radv()} RADV_DEBUG=shaders", sample=40, jobs=1)
    assert all(text.startswith("shader: MESA_SHADER_") for text in frame["message"])


@pytest.fixture
def debug(cli, tmp_path):
    """The command, and the standard error of the compiler that it starts."""

    def invoke(*arguments):
        under = shlex.join(["sh", "-c", 'exec "$@" 2>printed', "sh"])
        return cli("debug", *arguments, "--under", under), (tmp_path / "printed").read_text()

    return invoke


def test_debug_compiles_a_shader_of_the_last_comparison(cli, debug):
    sides = f"{needs.radv()} ACO_DEBUG=noopt", "radv RADV_DEBUG=shaders"
    cli("compare", *sides, "--corpus", needs.shared(IMGUI), "--sample", 1, "--target", "navi21,vega10")
    done, printed = debug("imgui", "--target", "gfx900")
    assert re.fullmatch(r"vs: .*Instrs \d+.*\nfs: .*\n", done.out)
    assert "for vega10" in done.err
    assert len(printed) > KEPT_CHARACTERS
    assert "s_endpgm" in printed
    assert "s_endpgm" not in debug("--before")[1]
    assert "no pipeline 'gears'" in cli("debug", "gears").err


def test_debug_goes_to_the_crash(cli):
    archive = needs.shared("corpus/sascha-willems/computecullandlod.f93c6e96adcd7946.1.foz")
    cli("run", f"{needs.mesa22()} RADV_DEBUG=llvm", "--corpus", archive, "-o", "run.parquet")
    [crashed] = fossil.load("run.parquet").query("outcome == 'crash'")["pipeline"]
    done = cli("debug", "run.parquet")
    assert done.code == 2
    assert re.search(rf"Compiling computecullandlod/{crashed} (?s:.*)ended with SIG", done.err)
    assert cli("debug", f"computecull/{crashed[:6]}/cs", "--config", "radv", "--corpus", archive).code == 0


@pytest.mark.parametrize(
    ("printed", "cause"),
    [
        (b"Unknown family: navi99\n", "Unknown family: navi99"),
        (b"Unknown DRM_IOCTL_MSM_GET_PARAM 19\n", ""),
        (DUMP, ""),
        (
            DUMP
            + b"ACO ERROR:\n    In file ../src/amd/compiler/aco_validate.cpp:70\n"
            + b"    Too many SGPRs/literals\n"
            + DUMP,
            "ACO ERROR: In file ../src/amd/compiler/aco_validate.cpp:70 Too many SGPRs/literals",
        ),
        (
            b"python: ../src/compiler/nir/nir.c:9: f: Assertion `!x' failed.\n" + DUMP,
            "python: ../src/compiler/nir/nir.c:9: f: Assertion `!x' failed",
        ),
    ],
)
def test_a_crash_has_its_cause_and_never_the_end_of_a_dump(printed, cause):
    assert cause_of_failure(printed) == cause


def test_debug_picks_what_explain_would(cli, debug):
    cli("compare", f"{needs.radv()} ACO_DEBUG=noopt", "radv", "--corpus", needs.shared(IMGUI), "--sample", 1)
    assert debug()[0].out.startswith("vs: ")
