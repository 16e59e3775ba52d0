"""The `verify` command and `compare --verify`."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import fossil_compiler
from fossil.cache.database import database_path
from tests.support.sources import glsl

FRAGMENT = """#extension GL_NV_shader_sm_builtins : enable
layout(location = 0) in vec4 v; layout(location = 0) out vec4 c; void main() { c = %s; }"""
SHADERS = {"blend": "v * v.x + v.y", "copy": "v", "nan": "log(-1 - v * v)", "nvidia": "vec4(gl_SMIDNV)"}
# Turns each v_add_f32 into a v_sub_f32.
SABOTAGE = """
_honest = compile_pipeline

def compile_pipeline(*arguments):
    from fossil_check.emulator import decode

    shaders = _honest(*arguments)
    for shader in shaders:
        code = bytearray(shader.code)
        for each in decode(shader.code, shader.target):
            if (each.name, each.format) == ("v_add_f32", "VOP2"):
                code[each.offset + 3] += 2
        if code != shader.code:
            shader.code, shader.code_hash = bytes(code), "0" * len(shader.code_hash)
    return shaders
"""


def corpus_of(folder, *names):
    folder.mkdir()
    for name in names:
        (folder / f"{name}.spv").write_bytes(glsl("fs", FRAGMENT % SHADERS[name]).spirv)
    return folder


@pytest.fixture(scope="module")
def sabotaged(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sabotaged")
    copy = shutil.copytree(Path(fossil_compiler.__file__).parent, folder / "fossil_compiler")
    with (copy / "pipeline.py").open("a") as file:
        file.write(SABOTAGE)
    return f"builtin source={folder} mad32=off mad_mix=off"


def cached_verdicts():
    with closing(sqlite3.connect(database_path())) as database:
        return database.execute("SELECT sum(pipelines) FROM compilers WHERE label LIKE 'verify%'").fetchone()[
            0
        ]


def test_counts_reasons_and_the_cache(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("FOSSIL_DB_CACHE", str(tmp_path / "cache"))
    corpus = corpus_of(tmp_path / "app", *SHADERS)
    first = cli("verify", "--corpus", corpus, "-j1")
    assert (first.code, first.out.splitlines()) == (
        0,
        [
            "navi10: 4 shaders, 3 compiled, 2 executed, 2 matched",
            "  2 of 2 blocks run (100.0%)",
            "  8 of 8 outputs decided (100.0%)",
        ],
    )
    assert "1 not executed: no output is both written and decided" in first.err
    assert "1 not compiled" in first.err
    assert cached_verdicts() == 3
    assert cli("verify", "builtin mad16=off", "--corpus", corpus, "-j1").out == first.out
    assert cached_verdicts() == 3


def test_wrong_code_fails(cli, tmp_path, sabotaged):
    finished = cli("verify", sabotaged, "--corpus", corpus_of(tmp_path / "app", "blend", "copy"), "-j1")
    assert finished.code == 1
    assert finished.out.startswith("navi10 app/blend.spv/fs: mismatch: location 0.x, lane ")
    assert "2 compiled, 2 executed, 1 matched" in finished.out


def test_verifying_nothing_is_no_success(cli, tmp_path):
    finished = cli("verify", "--corpus", corpus_of(tmp_path / "app", "nan"), "-j1")
    assert finished.code == 2
    assert "no shader was executed" in finished.err


@pytest.mark.parametrize("words", [("verify", "llc"), ("compare", "llc", "llc", "--verify")])
def test_a_back_end_without_executable_code_is_refused(cli, words):
    finished = cli(*words)
    assert finished.code == 2
    assert "only the code of builtin, radv and mesa can be verified, not that of llc" in finished.err


def test_compare_verifies_the_affected_shaders(cli, tmp_path, sabotaged):
    arguments = "--corpus", corpus_of(tmp_path / "app", "blend", "copy"), "--verify", "-j1"
    sound = cli("compare", "builtin mad32=off", "builtin", *arguments)
    assert sound.code == 0
    assert sound.out.endswith("\nVerified: 1 of 1 affected shader matched; 1 bit-identical\n")
    assert "Totals from 1" in sound.out
    assert "proved" not in sound.out
    wrong = cli("compare", "builtin", sabotaged, *arguments)
    assert wrong.code == 1
    assert "app/blend.spv/fs: miscompile: location 0.x, lane " in wrong.err
