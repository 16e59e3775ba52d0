"""Godot's files and SPIR-V's text."""

import subprocess
from pathlib import Path

import pytest

import fossil
from fossil_datasets import CorpusError, open_corpus
from tests.support.needs import program, radv, shared

LINES = """\
#[versions]

plain = "";
bright = "#define BRIGHT\\n#define GAIN 2.0";

#[vertex]
#version 450
#VERSION_DEFINES
layout(location = 0) in vec4 place;
void main() { gl_Position = place; }

#[fragment]
#version 450
#VERSION_DEFINES
layout(location = 0) out vec4 colour;
void main() {
    colour = gl_FragCoord;
#ifdef BRIGHT
    colour *= GAIN;
#endif
}
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    program("glslangValidator")


def digests(name, text, encoding="utf-8", newline="\n"):
    Path(name).write_text(text, encoding, newline=newline)
    return {item.name: item.digest for item in open_corpus([name]).items}


def test_each_section_and_version_is_a_shader():
    found = digests("lines.glsl", LINES)
    names = [f"lines.glsl:{stage}.{each}" for stage in ("vertex", "fragment") for each in ("plain", "bright")]
    assert sorted(found) == sorted(names)
    assert found[names[0]] == found[names[1]] != found[names[2]] != found[names[3]]
    assert digests("lines.glsl", LINES, "utf-8-sig", "\r\n") == found


def test_an_error_in_a_section_has_the_files_line():
    digests("lines.glsl", LINES.replace("gl_FragCoord", "unknown"))
    assert any("lines.glsl:17:" in warning for warning in open_corpus(["lines.glsl"]).warnings)


def test_disassembled_text_compiles_as_its_module_does():
    Path("a.comp").write_text(
        "#version 450\nlayout(binding = 0) buffer B { float f[]; };\nvoid main() { f[0] = sin(f[1]); }"
    )
    subprocess.run(["glslangValidator", "-V", "a.comp", "-o", "a.spv"], check=True, capture_output=True)
    text = subprocess.check_output([program("spirv-dis"), "a.spv"], text=True)
    assert digests("a.spvasm", text) == digests("a.spvasm", text, "utf-8-sig", "\r\n")
    run = fossil.run("builtin", ["a.spv", "a.spvasm"], jobs=1)
    assert (run["outcome"].tolist(), run["code_hash"].nunique()) == (["ok", "ok"], 1)
    with pytest.raises(CorpusError, match=r"spirv-as rejects .*a.spvasm: \d+: .*OpNothing"):
        digests("a.spvasm", text.replace("OpReturn", "OpNothing"))


def test_a_folder_of_such_files():
    program("spirv-as")
    for name in ("halve.glsl", "store.spvasm", "note.spvasm"):
        Path(name).write_bytes(shared(f"faults/open/{name}").read_bytes())
    run = fossil.run(radv(), ".", jobs=1).set_index("pipeline")
    assert run["outcome"].to_dict() == {
        "halve.glsl": "ok",
        "note.spvasm": "unsupported",
        "store.spvasm": "ok",
    }
    assert "OpenCL.DebugInfo.100" in run["message"]["note.spvasm"]
