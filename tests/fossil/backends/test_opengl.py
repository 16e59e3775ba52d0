"""Mesa 26's OpenGL drivers, against what shader-db's own programs made of the same files."""

import json
import re
import shutil
from functools import cache
from pathlib import Path

import pytest

import fossil
from fossil.results.importers import load_results
from tests.support import needs

LOGS = {
    "navi31": "radeonsi-navi31",
    "tgl": "iris-tgl",
    "hsw": "crocus-hsw",
    "a750": "freedreno-a750",
    "g13g": "asahi-m1",
    "rv515": "r300-0x7140",
    "cayman": "r600-cayman",
}
# INTEL_DEBUG=spill_fs reads memory that it has not set, so even `run` does not give its log twice.
OTHER_CODE = {
    "navi31": ("nosched", "ACO_DEBUG=nosched"),
    "a750": ("nopreamble", "IR3_SHADER_DEBUG=nopreamble"),
    "g13g": ("noopt", "AGX_MESA_DEBUG=noopt"),
}
# `run` looks for an ES program's extensions in the desktop's context.
WRONGLY_SKIPPED = "es100-extension.shader_test"
IMGUI = "corpus/sascha-willems/imgui.f93c6e96adcd7946.1.foz"


def corpus(name=""):
    return needs.shared(f"opengl/corpus/{name}")


def expected(name):
    return needs.shared(f"opengl/expected/{name}")


@cache
def rows_of(target, variable=""):
    return fossil.run(f"{needs.mesa26()} {variable}", corpus(), target, jobs=1)


def statistics(frame):
    numbers = frame.drop(columns="compile_ms").select_dtypes("number")
    keys = zip(frame["app"], frame["pipeline"], frame["stage"], frame["outcome"], strict=True)
    return {
        key: row.dropna().to_dict()
        for key, (_, row) in zip(keys, numbers.iterrows(), strict=True)
        if key[3] == "ok" and key[1] != WRONGLY_SKIPPED
    }


def logged(log):
    """`run` does not bind attributes. On Apple's GPU an attribute's location decides its registers."""
    lines = statistics(load_results(log).frame)
    if log.name.startswith("asahi"):
        lines["own", "bind-attrib.shader_test", "vs", "ok"]["gprs"] += 4
    return lines


@pytest.mark.parametrize("target", LOGS)
def test_our_rows_are_the_lines_of_run(target):
    ours, log = rows_of(target), expected(f"{LOGS[target]}.log")
    assert statistics(ours) == logged(log)
    assert len(statistics(ours)) == len(re.findall(r"shader: \d|Shader Stats", log.read_text()))

    skipped = set(re.findall(r"SKIP: \S+/(\S+)", expected(f"{LOGS[target]}.err").read_text()))
    assert set(ours[ours["outcome"] == "unsupported"]["pipeline"]) == skipped - {WRONGLY_SKIPPED}
    errors = ours[ours["outcome"] == "error"].set_index("pipeline")["message"].to_dict()
    assert errors.keys() == {"fails-to-compile.shader_test", "fails-to-link.shader_test"}
    assert "`missing' undeclared" in errors["fails-to-compile.shader_test"]
    assert "`v' declared as type `vec2'" in errors["fails-to-link.shader_test"]


@pytest.mark.parametrize("target", LOGS)
def test_each_shader_has_a_hash_that_only_its_code_decides(target):
    whole = rows_of(target).query("outcome == 'ok'").set_index(["pipeline", "stage"])
    assert whole["code_hash"].notna().all()
    assert whole["message"].isna().all()
    by_hash = whole.drop(columns="compile_ms").select_dtypes("number").groupby(whole["code_hash"])
    size = next(name for name in ("CodeSize", "code size", "instructions", "dw") if name in whole)
    assert (by_hash[size].nunique() == 1).all()
    # In another process, and after other programs.
    again = fossil.run(needs.mesa26(), corpus("unity"), target, jobs=1, cache=False, sample=3)
    again = again.query("outcome == 'ok'").set_index(["pipeline", "stage"])["code_hash"]
    assert len(again)
    assert again.to_dict() == whole["code_hash"][again.index].to_dict()


@pytest.mark.parametrize("target", OTHER_CODE)
def test_other_code_gives_the_other_log(target):
    name, variable = OTHER_CODE[target]
    assert statistics(rows_of(target, variable)) == logged(expected(f"{LOGS[target]}.{name}.log"))


@pytest.mark.parametrize("name", ["freedreno-a750.nopreamble", "iris-tgl.spill"])
def test_the_short_form_has_the_totals_of_report_py(cli, name):
    if is_intel := name.startswith("iris"):
        done = cli("report", expected("iris-tgl.log"), expected(f"{name}.log"), "--format", "intel")
    else:
        shutil.copytree(corpus(), "corpus", ignore=shutil.ignore_patterns(WRONGLY_SKIPPED))
        sides = needs.mesa26(), f"{needs.mesa26()} {OTHER_CODE['a750'][1]}"
        done = cli("compare", *sides, "--corpus", "corpus", "--target", "a750")
        assert done.out.startswith("shader-db (a750):\ntotal instructions in shared programs: ")
    report = expected(f"{name}.report-s.txt").read_text()
    sections = re.findall(
        r"^(total .*\n.* in affected programs: .*)\nhelped: (\d+)\nHURT: (\d+)", report, re.M
    )
    changed = {
        f"{sums}\nhelped: {helped} / HURT: {hurt}" for sums, helped, hurt in sections if int(helped + hurt)
    }
    ours = set(re.findall(r"^total (?!bytes).*\n.*\n.*", done.out, re.MULTILINE))  # report.py has no bytes.
    assert ours == changed
    assert re.findall("(?:LOST|GAINED): .*", done.out) == (["LOST:   39", "GAINED: 1"] if is_intel else [])


@pytest.mark.parametrize(
    ("target", "variable"),
    [
        ("navi31", "ACO_DEBUG=nosched"),
        ("tgl", "INTEL_DEBUG=nocompact"),
        ("hsw", "INTEL_DEBUG=nocompact"),
        ("a750", "IR3_SHADER_DEBUG=nofp16"),
        ("g13g", "AGX_MESA_DEBUG=noopt"),
        ("rv515", "RADEON_DEBUG=noopt"),
        ("cayman", "R600_NIR_DEBUG=noopt"),
    ],
)
def test_a_change_is_affected_and_can_be_explained(cli, target, variable):
    sides = needs.mesa26(), f"{needs.mesa26()} {variable}"
    program = corpus("own/es100.shader_test")
    done = cli("compare", *sides, "--corpus", program, "--target", target, "--fail-on", "affected")
    assert done.code == 1, done.err
    assert " in affected programs: " in done.out
    explained = cli("explain")
    assert re.search(r"^[-+] *\w", explained.out, re.MULTILINE), explained


def test_a_run_pairs_with_a_log(cli):
    assert cli("run", needs.mesa26(), "--corpus", corpus(), "--target", "a750", "-o", "run.parquet").code == 0
    done = cli("report", expected("freedreno-a750.log"), "run.parquet")
    assert done.out.startswith(
        "shader-db (a750):\nNo statistic changed in 104 shaders.\n\nLOST:   0\nGAINED: 3\n"
    )


@pytest.mark.parametrize("variable", ["LIBGL_ALWAYS_SOFTWARE=1", "MESA_LOADER_DRIVER_OVERRIDE=zink"])
def test_a_driver_that_does_not_start_is_an_error(cli, variable):
    done = cli("run", f"{needs.mesa26()} {variable}", "--corpus", corpus("own"), "--target", "navi31")
    assert done.code == 2
    assert "radeonsi did not start for navi31" in done.err


def test_icd_cannot_stand_for_an_opengl_driver(cli):
    icd = needs.mesa26_libraries() / "libvulkan_radeon.so"
    done = cli("run", f"mesa icd={icd}", "--corpus", corpus("own"), "--target", "navi31")
    assert (done.code, "icd= names a Vulkan driver" in done.err) == (2, True)


def test_one_corpus_with_both_kinds(cli):
    Path("corpus").mkdir()
    for path in (needs.shared(IMGUI), corpus("own/es300.shader_test")):
        shutil.copy(path, "corpus")
    sides = needs.mesa26(), f"{needs.mesa26()} ACO_DEBUG=nosched"
    done = cli("compare", *sides, "--corpus", "corpus", "--target", "navi31,hsw")
    blocks = re.split(r"^(\w+-db .*)\n", done.out, flags=re.MULTILINE)[1:]
    assert blocks[::2] == ["fossil-db (navi31):", "shader-db (navi31):", "shader-db (hsw):"]
    assert re.search(
        r"Not in the totals: \d+ Vulkan pipelines \(no Vulkan driver for this target\)", blocks[5]
    )
    targets = json.loads(cli("report", "--format", "json").out)["targets"]
    assert [(each["target"], each["api"]) for each in targets][:2] == [
        ("navi31", "vulkan"),
        ("navi31", "opengl"),
    ]
    assert targets[1]["compared"] == 2

    found = cli("grep", "s_endpgm", sides[0], "--corpus", "corpus", "--target", "navi31")
    assert "% of 2) shaders (navi31 OpenGL, Assembly)" in found.out
    assert re.match(r"vs: SGPRs \d+", cli("debug", "es300", "--target", "navi31").out)
    # A back end without OpenGL passes over the programs.
    assert "Only the back end `mesa`" in cli("run", "builtin", "--corpus", "corpus", "--sample", 1).err


@pytest.mark.parametrize("target", ["navi31", "tgl", "a750"])
def test_the_compilers_own_words_are_kept(target):
    rows = fossil.run(f"{needs.mesa26()} ST_DEBUG=nir", corpus("own/es100.shader_test"), target)
    assert rows["message"][0].startswith("NIR before handing off to driver:")
    assert "Native code" not in rows["message"][0]


def test_what_run_ignores_is_honoured(tmp_path):
    sources = (
        "[vertex shader]\n#version 320 es\nin vec4 p; layout(location=0) out vec4 unread;\n"
        "void main() { gl_Position = p; unread = sin(p); }\n"
        "[geometry shader]\n#version 320 es\nlayout(points) in; layout(points, max_vertices=1) out;\n"
        "void main() { gl_Position = gl_in[0].gl_Position; EmitVertex(); }\n"
    )
    requirements = {
        "linked": "",
        "separate": "GL_ARB_separate_shader_objects\nSSO ENABLED",
        "unbindable": "BindAttribLoc p 999",
    }
    for name, lines in requirements.items():
        (tmp_path / f"{name}.shader_test").write_text(f"[require]\nGLSL ES >= 3.20\n{lines}\n{sources}")
    (tmp_path / "arb.shader_test").write_text(
        "[require]\nGL_ARB_vertex_program\n[vertex program]\n!!ARBvp1.0\nX;"
    )
    rows = fossil.run(needs.mesa26(), tmp_path, "navi31").groupby("pipeline").first()
    assert rows["outcome"].tolist() == ["error", "error", "ok", "error"]
    assert rows["message"]["arb.shader_test"].startswith("vs does not compile: line 2")
    assert rows["message"]["unbindable.shader_test"] == "cannot bind the attribute p to 999"
    assert "fragment shader" in rows["message"]["linked.shader_test"]
