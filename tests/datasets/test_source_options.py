"""[[shaders]] in fossil.toml, and what messages call loose files."""

import pytest

from fossil.running.corpora import users_corpus
from fossil_datasets import CorpusError
from tests.support.archives import spirv
from tests.support.needs import program

SCALED = """#version 450
#include <factor.h>
layout(local_size_x = GROUP) in;
layout(binding = 0) buffer Numbers { float numbers[]; };
void main() { numbers[gl_GlobalInvocationID.x] *= FACTOR; }
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Writes files into a folder whose name would be a glob, and works in it."""
    folder = tmp_path / "game [1]"
    folder.mkdir()
    monkeypatch.chdir(folder)

    def write(files):
        for name, content in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)

    return write


def test_whatever_shapes_a_source_is_in_its_digest(project):
    program("glslangValidator")
    first = '[[shaders]]\nfiles = "src/**/*.fx"\nstage = "compute"\ndefines = ["GROUP=64"]\ninclude = "lib"\n'
    project(
        {"src/a/scale.fx": SCALED, "lib/factor.h": "#define FACTOR 2", "new/factor.h": "#define FACTOR 3"}
    )

    def digest(later=""):
        project({"fossil.toml": f"{first}[[shaders]]\nfiles = 'scale.*'\n{later}"})
        corpus = users_corpus(["."])
        (item,) = corpus.items
        assert (item.pipeline().kind, corpus.warnings) == ("compute", [])
        return item.digest

    project({"lib/unused.glsl": "float twice(float x) { return 2 * x; }"})
    plain = digest()
    assert digest("defines = { GROUP = 64, UNUSED = true }") == plain
    changed = [digest("defines = { GROUP = 32 }"), digest("include = ['new']")]
    project({"lib/factor.h": "#define FACTOR 4"})
    assert len({plain, *changed, digest()}) == 4


def test_hlsl_under_any_name(project):
    program("glslangValidator")
    project(
        {
            "src/told.frag": "float4 shade(float4 c : COLOR) : COLOR { return c; }",
            "src/evident.frag": "float4 main(float4 c : COLOR) : SV_Target { return c; }",
            "src/unclear.frag": "float4 main(float4 c : COLOR) : COLOR { return c; }",
            "fossil.toml": '[[shaders]]\nfiles = "src/told.frag"\nlanguage = "hlsl"\nentry = "shade"\n',
        }
    )
    corpus = users_corpus(["src"])
    evident, told, _ = corpus.items
    assert [item.pipeline().stages()[1].entry_point for item in (evident, told)] == ["main", "shade"]
    (warning,) = corpus.warnings
    assert "unclear.frag: it has no #version" in warning
    assert 'language = "hlsl"' in warning


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[shaders]\nfiles = '*'", "write [[shaders]]"),
        ("[[shaders]]\nstage = 'frag'", "shaders.files is missing"),
        ("[[shaders]]\nfiles = '*'\nstage = 'pixle'", "'pixle' is unknown. Known: vert,"),
        ("[[shaders]]\nfiles = '*'\nlanguage = 'slang'", "Known: glsl, hlsl"),
        ("[[shaders]]\nfiles = '*'\ndefines = ['-DA=1']", "'-DA' is not the name of a macro"),
        ("[[shaders]]\nfiles = '*'\ndefines = { A = [1] }", "A must be a number or one line"),
        ("[[shaders]]\nfiles = '*'\ncorpus = 'x'", "It belongs above the first [table]"),
    ],
)
def test_a_wrong_rule_is_named(cli, tmp_path, text, cause):
    (tmp_path / "fossil.toml").write_text(text)
    done = cli("corpus", "list")
    assert (done.code, cause in done.err) == (2, True), done.err


def test_folders_of_one_name_are_told_apart_in_every_message(cli, project, tmp_path):
    kernel = spirv().replace(b"\x0f\0\5\0\5\0\0\0", b"\x0f\0\5\0\6\0\0\0")
    project({"c/bloom/glsl/a.spv": spirv(), "c/hdr/glsl/a.spv": kernel, "c/sky/a.spv": spirv(2)})
    listed = cli("corpus", "list", "--pipelines", "c").out.splitlines()[1:]
    assert [line.split()[0] for line in listed] == ["bloom/glsl/a.spv", "hdr/glsl/a.spv", "sky/a.spv"]
    for command in (["run", "builtin", "-o", "run.parquet"], ["verify", "builtin"]):
        done = cli(*command, "--corpus", "c", "--jobs", "1")
        assert "hdr/glsl/a.spv" in done.out + done.err
    assert "hdr/glsl/a.spv" in cli("corpus", "pack", "c", "-o", "packed").err


def test_shader_tests_are_explained(project):
    project({f"shaders/game/{number}.shader_test": "[require]\nGLSL >= 1.30\n" for number in range(30)})
    for path in ("shaders", "shaders/game/1.shader_test"):
        with pytest.raises(CorpusError, match=r"OpenGL programs.*Only the back end `mesa`"):
            users_corpus([path])
