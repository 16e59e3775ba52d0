"""The `builtin` back end and the `compile` command."""

import gc
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

import fossil_compiler
from fossil.backends.builtin.compiler import BuiltinCompiler
from fossil.config.configuration import from_words
from fossil.config.run_options import RunOptions
from fossil.running.runner import run_all
from fossil_check.emulator import decode
from fossil_compiler.options import SWITCHES
from fossil_datasets import open_corpus
from fossil_datasets.loose.synthesis import pipeline_for
from fossil_spirv.errors import InvalidSpirv, Unsupported
from tests.support import needs

SOURCES = {
    "shade.frag": """layout(location = 0) in vec4 a; layout(location = 0) out vec4 color;
        layout(binding = 0) uniform sampler2D image;
        void main() {
            color = a; for (int i = 0; i < int(a.w); i++) color += texture(image, color.xy) * a;
        }""",
    "place.vert": "layout(location = 0) in vec4 a; void main() { gl_Position = a * a.x + a.yzwx; }",
    "count.comp": "layout(binding = 0) buffer B { uint n[]; }; void main() { n[gl_WorkGroupID.x] *= 3; }",
    "strip.geom": "layout(points) in; layout(points, max_vertices = 1) out; void main() { EmitVertex(); }",
}
KEY = ["target", "source", "pipeline", "stage"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shaders")
    for name, text in SOURCES.items():
        stem, stage = name.split(".")
        command = [needs.program("glslangValidator"), "-V", "--stdin", "-S", stage, "-o", f"{stem}.spv"]
        subprocess.run(command, input=f"#version 450\n{text}", text=True, cwd=folder, check=True)
    (folder / "cut.spv").write_bytes((folder / "shade.spv").read_bytes()[:400])
    return folder


def run(cli, configuration, *corpora):
    options = [word for corpus in corpora for word in ("--corpus", corpus)]
    done = cli("run", configuration, *options, "--jobs", 1, "-o", "run.parquet")
    assert done.code == 0, done.err
    return pd.read_parquet("run.parquet")


def test_a_folder_of_modules(cli, folder):
    rows = run(cli, "builtin", folder).set_index("pipeline")
    outcomes = {name.split(".")[0]: (row.stage, row.outcome) for name, row in rows.iterrows()}
    assert outcomes == {
        "shade": ("fs", "ok"),
        "place": ("vs", "ok"),
        "count": ("cs", "ok"),
        "strip": ("gs", "unsupported"),
        "cut": ("*", "error"),
    }
    assert "geometry stage" in rows[rows.stage == "gs"].message.item()
    alone = dict(
        line.split(": ") for line in cli("compile", folder / "count.spv", "--emit", "stats").out.splitlines()
    )
    # The other stages have pipeline state in a run, and none in `compile`.
    [row] = rows[rows.stage == "cs"].itertuples()
    assert (alone["Hash"], int(alone["Instrs"])) == (row.code_hash, row.Instrs)


@pytest.mark.parametrize(
    ("after", "is_shared"),
    [("mad16=off", True), ("mad16=off schedule=off", False), ("mad16=off OTHER=1", False)],
)
def test_sides_share_a_compilation_that_read_no_option_in_which_they_differ(
    tmp_path, monkeypatch, after, is_shared
):
    monkeypatch.setenv("FOSSIL_DB_CACHE", str(tmp_path))
    sides = [from_words(["builtin"]), from_words(["builtin", *after.split()])]
    columns = [*KEY, "outcome", "code_hash", "Instrs"]
    options = RunOptions(targets=["gfx803"], sample=40, jobs=1)
    shared = [results.table.to_pandas() for results in run_all(sides, options)]
    apart = [results.table.to_pandas() for results in run_all(sides, replace(options, cache=False))]
    for ours, expected in zip(shared, apart, strict=True):
        pd.testing.assert_frame_equal(ours[columns], expected[columns])
    assert (apart[0].code_hash != apart[1].code_hash).any()
    # One compilation has one time.
    assert ((shared[0].compile_ms == shared[1].compile_ms).mean() > 0.5) == is_shared
    assert (apart[0].compile_ms == apart[1].compile_ms).mean() < 0.5


def test_rows_have_the_keys_of_radv(cli, folder):
    needs.radv()
    archives = needs.shared("corpus/sascha-willems").rglob("*.foz")
    corpora = [folder, *(path for path in archives if path.name.startswith(("bloom.", "computeshader.")))]
    ours, theirs = (run(cli, name, *corpora).sort_values(KEY) for name in ("builtin", "radv"))
    ours, theirs = (rows[~rows.pipeline.str.startswith("strip")] for rows in (ours, theirs))
    assert len(ours) > 15
    assert ours[[*KEY, "outcome"]].values.tolist() == theirs[[*KEY, "outcome"]].values.tolist()


def test_a_tessellation_pipeline_gives_a_row_for_each_shader():
    items = open_corpus([needs.shared("corpus/sascha-willems")]).items
    content = next(item.pipeline() for item in items if "tcs" in item.origin.stage_names())
    rows = BuiltinCompiler("navi10", {}).compile(content)
    assert sorted(row.stage for row in rows) == ["fs", "tcs", "tes", "vs"]
    assert {(row.outcome, row.message) for row in rows} == {
        ("unsupported", "the pipeline has a tessellation stage")
    }


@pytest.mark.parametrize(("error", "outcome"), [(Unsupported, "unsupported"), (InvalidSpirv, "error")])
def test_refusals_become_rows_and_the_collector_comes_back(folder, monkeypatch, error, outcome):
    def refuse(*arguments):
        raise error(f"collecting: {gc.isenabled()}")

    monkeypatch.setattr("fossil_compiler.pipeline.compile_pipeline", refuse)
    [row] = BuiltinCompiler("fiji", {}).compile(pipeline_for((folder / "count.spv").read_bytes()))
    assert (row.stage, row.outcome) == ("cs", outcome)
    assert row.message.endswith("collecting: False") and gc.isenabled()


def test_listings_end_in_assembly(folder):
    _, listings = BuiltinCompiler("navi21", {}).listings(pipeline_for((folder / "place.spv").read_bytes()))
    names = [listing.name for listing in listings]
    assert names.index("ir") < names.index("mir") < names.index("asm") == len(names) - 1


def test_another_source_tree_has_its_own_switches(cli, folder, tmp_path):
    copy = shutil.copytree(Path(fossil_compiler.__file__).parent, tmp_path / "other" / "fossil_compiler")
    options = copy / "options.py"
    options.write_text(options.read_text().replace("    cse: bool", "    novel: bool = True\n    cse: bool"))
    assert "ok" in run(cli, "builtin source=other novel=off", folder / "count.spv").outcome.tolist()
    assert cli("run", "builtin novel=off", "--corpus", folder).code == 2


def test_every_emit(cli, folder):
    def emitted(kind):
        assert (
            cli("compile", folder / "place.spv", "--target", "gfx900", "--emit", kind, "-o", "out").code == 0
        )
        return Path("out").read_bytes()

    instructions, statistics = decode(emitted("bin"), "gfx900"), emitted("stats").decode()
    assert f"\nInstrs: {len(instructions)}\n" in statistics
    assert statistics.index("CodeSize") < statistics.index("Instrs") < statistics.index("Cycles")
    assert cli("compile", folder / "place.spv", "--target", "VEGA10").out.encode() == emitted("asm")
    assert b"s_endpgm" in emitted("asm") and b"s_endpgm" in emitted("mir") and b"fmul" in emitted("ir")


@pytest.mark.parametrize("name", ["place", "shade", "count"])
def test_printed_ir_compiles_to_the_same_code(cli, folder, name):
    text = cli("compile", folder / f"{name}.spv", "--target", "vega10", "--emit", "ir").out
    Path("saved.txt").write_text(f"; a comment\n{text}", encoding="utf-8-sig", newline="\r\n")
    from_spirv = cli("compile", folder / f"{name}.spv", "--target", "vega10", "--emit", "stats")
    assert cli("compile", "saved.txt", "--emit", "stats").out == from_spirv.out != ""
    assert "lowered for gfx900" in cli("compile", "saved.txt", "--target", "navi21").err


@pytest.mark.parametrize(
    ("line", "message"),
    [("%0 = fadd %9, 1.0", "line 2: %9 is not defined"), ("%0 = fadd 1.0", "not well formed")],
)
def test_faulty_ir_gets_one_message(cli, line, message):
    Path("faulty.ir").write_text(f"shader cs\n{line}\n")
    done = cli("compile", "faulty.ir")
    assert (done.code, done.err.count("\n")) == (2, 1) and message in done.err


def test_switches_reach_the_compiler(cli, folder):
    assert "v_mad_f32" in (text := cli("compile", folder / "place.spv").out) or "v_mac_f32" in text
    everything_off = [word for switch in SWITCHES for word in ("--set", f"{switch}=off")]
    text = cli("compile", folder / "place.spv", *everything_off).out
    assert "v_mul_f32" in text and "v_mad_f32" not in text and "v_mac_f32" not in text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["cut.spv"], "cut.spv: invalid SPIR-V"),
        (["strip.spv"], "unsupported: the Geometry stage"),
        (["absent.spv"], "No such file"),
        (["count.spv", "--target", "gfx1200"], "Its targets: fiji (gfx803)"),
        (["count.spv", "--set", "mad17=off"], "mad16"),
        (["count.spv", "--set", "mad16=0"], "on or off"),
        (["count.spv", "--set", "mad16"], "KEY=VALUE"),
        (["count.spv", "--set", "cse=on", "--set", "cse=off"], "two values"),
        (["count.spv", "--set", "max_vgprs=300"], "from 1 to 256"),
        (["count.spv", "--set", "wave=16"], "32 or 64"),
        (["count.spv", "--set", "wave=32", "--target", "vega10"], "only waves of 64"),
        (["count.spv", "--entry", "other"], "one of main:cs"),
        (["count.spv", "-o", "count.spv"], "would overwrite"),
    ],
)
def test_bad_input_gets_one_message(cli, folder, monkeypatch, arguments, message):
    monkeypatch.chdir(folder)
    done = cli("compile", *arguments)
    assert (done.code, done.out, done.err.count("\n")) == (2, "", 1)
    assert message in done.err


IN_A_FRESH_PROCESS = """
import sys
from pathlib import Path
from fossil.backends.builtin.compiler import BuiltinCompiler
from fossil.backends.state import compiler_pipeline
from fossil_datasets import open_corpus

items = [item for item in open_corpus([Path(sys.argv[1])]).items if item.origin.stage_names() == ["vs", "fs"]]
for item, target in zip(items[::20], ["fiji", "vega10", "navi10", "navi21"] * 9):
    for shader in BuiltinCompiler(target, {}).compile_shaders(compiler_pipeline(item.pipeline())):
        print(shader.code.hex(), shader.statistics, shader.launch)
assert not [name for name in sys.modules if name.startswith(("numpy", "fossil_check"))]
"""


def test_output_is_the_same_in_every_process_and_needs_no_checker():
    command = [sys.executable, "-c", IN_A_FRESH_PROCESS, needs.shared("corpus/sascha-willems")]
    first, second = (
        subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": seed}) for seed in ("1", "2")
    )
    assert first == second and first.count(b"\n") > 12
