import pytest

from fossil_datasets import CorpusError, UnsupportedShaderError, open_corpus
from fossil_datasets.shader_test import parse
from tests.support import needs

VERTEX = b"[vertex shader]\nvoid main() {}\n"


@pytest.mark.parametrize(
    "saved",
    [
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: b"\xef\xbb\xbf" + data[data.index(b"[require]") :],
        lambda data: data.decode().encode("utf-16"),
        lambda data: data.replace(b"[require]\n", b"[require] \n\n# Why.\n").replace(
            b" shader]", b" shader]\t"
        ),
    ],
)
def test_an_editor_changes_nothing(saved):
    for path in needs.shared("opengl/corpus/own").iterdir():
        assert parse(saved(path.read_bytes())) == parse(path.read_bytes())


def test_glsl_may_start_a_line_with_a_bracket():
    text = b"[[unroll]]\nfor (;;) a\n[i]\n= 1;"
    assert parse(b"[require]\nGLSL >= 4.50\n[compute shader]\n" + text).sources == [("cs", text + b"\n")]


def test_the_version_line_asks_for_the_compatibility_profile():
    def needs_it(profile):
        return parse(b"[require]\nGLSL >= 1.50\n[vertex shader]\n#version 150 " + profile).needs_compatibility

    assert (needs_it(b"compatibility"), needs_it(b"core")) == (True, False)


@pytest.mark.parametrize(
    ("data", "kind", "words"),
    [
        (b"", CorpusError, r"no \[require\]"),
        (b"[require]\nGLSL >= 1.10\n[test]\n" + VERTEX, CorpusError, "no shader"),
        (b"[require]\n" + VERTEX, CorpusError, "names no version"),
        (b"[require]\nGLSL >= 1.10\nSPIRV ONLY\n" + VERTEX, UnsupportedShaderError, "SPIRV ONLY"),
        (b"[require]\nGLSL >= 1.10\n[vertex shader passthrough]\n", UnsupportedShaderError, "passthrough"),
        (b"[require]\nGLSL >= 1.10\n[fragment program]\n" + VERTEX, UnsupportedShaderError, "mixes"),
    ],
)
def test_a_file_that_cannot_be_compiled_says_why(data, kind, words):
    with pytest.raises(kind, match=words):
        parse(data)


def test_programs_are_items():
    corpus = open_corpus([needs.shared("opengl/corpus")], opengl=True)
    stages = {item.label: item.origin.stage_names() for item in corpus.items}
    assert (len(stages), corpus.warnings) == (41, [])
    assert sorted(stages["own/tessellation.shader_test"]) == ["fs", "tcs", "tes", "vs"]
