import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

import fossil_compiler
from fossil.commands.reduce import search
from fossil_datasets import open_corpus
from tests.support import needs

SHADER_DB = "corpus/sascha-willems/{}.f93c6e96adcd7946.1.foz"
TWO_BUGS = """#version 450
layout(binding = 0) buffer Data { float f[]; };
void main() { f[0] = sin(f[1]); f[2] = cos(f[3]) * f[4] + f[5]; }
"""
# It crashes on a sine, and in another way on a cosine.
FRAGILE = """sine=$(spirv-dis "$1" | grep -c ' Sin '); cosine=$(spirv-dis "$1" | grep -c ' Cos ')
[ "$sine" = 0 ] || { echo "error: no sine for %$$" >&2; kill -ABRT $$; }
[ "$cosine" = 0 ] || { echo "error: no cosine" >&2; kill -ABRT $$; }
echo '{"Instrs": 1}'
"""


@pytest.fixture(autouse=True)
def reducer():
    needs.program("spirv-reduce")


def sizes(out):
    return tuple(map(int, re.search(r": (\d+) -> (\d+) (SPIR-V|bytes)", out).groups()[:2]))


def reproduced(cli, out):
    return cli(*shlex.split(out.rpartition("To reproduce: ")[2])[1:])


def files_in(*folders):
    return {
        path: path.read_bytes() for folder in folders for path in Path(folder).rglob("*") if path.is_file()
    }


@pytest.fixture
def regression(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("FOSSIL_DB_CACHE", str(tmp_path / "cache"))
    corpus = needs.shared(SHADER_DB.format("hdr"))
    assert (
        cli("compare", f"{needs.mesa22()} ACO_DEBUG=nosched", "radv", "--corpus", corpus, "-j", 1).code == 0
    )
    return corpus


def test_a_regression_shrinks_with_its_state_and_still_breaks_the_rule(cli, regression):
    before = files_in("cache", "fossil-runs")
    done = cli("reduce", "--fail-on", "shader:VGPRs>8", "-o", "bug.foz", "--time-limit", 600)
    assert done.code == 0, done.err
    assert done.out.startswith("hdr/f4a8ae8f9cb0b325/fs (navi10)\n")
    original, left = sizes(done.out)
    assert left <= original / 3
    assert re.search(r"^\+ +image_sample", done.out, re.MULTILINE)
    assert files_in("cache", "fossil-runs") == before

    [old] = open_corpus([regression]).select(["f4a8ae8f9cb0b325"]).items
    old, new = old.load(), open_corpus(["bug.foz"]).items[0].load()
    assert (new.record, new.application, new.stages()[0]) == (old.record, old.application, old.stages()[0])
    subprocess.run(["spirv-val", "--target-env", "vulkan1.1", "-"], input=new.stages()[1].spirv, check=True)
    assert reproduced(cli, done.out).code == 1


def test_ctrl_c_keeps_the_best_so_far_and_slips_are_named(cli, regression, monkeypatch):
    attempt = search.Search._try

    def interrupted(self, *arguments):
        if self.steps == 2:
            raise KeyboardInterrupt
        return attempt(self, *arguments)

    monkeypatch.setattr(search.Search, "_try", interrupted)
    done = cli("reduce", "hdr/f4a8/fs", "--fail-on", "VGPRs>8", "-o", "bug.spv")
    assert (done.code, "It was interrupted" in done.err) == (130, True)
    assert sizes(done.out)[1] < sizes(done.out)[0]
    for words, message in (
        (["--fail-on", "VGPRs>200", "-o", "x.foz"], "no single shader breaks"),
        (["--fail-on", "crash", "-o", "x.foz"], "no single shader crashed"),
        (["hdr/f4a8/vs", "--fail-on", "VGPRs>20", "-o", "x.foz"], "These are: hdr/f4a8ae8f9cb0b325/fs"),
        (["--fail-on", "VGPRs>8", "-o", "x.txt"], "end the name in .foz or .spv"),
    ):
        refused = cli("reduce", *words)
        assert (refused.code, message in refused.err) == (2, True), refused.err
    assert reproduced(cli, done.out).code == 1


def test_the_crash_stays_the_same_one(cli):
    Path("two.comp").write_text(TWO_BUGS)
    subprocess.run([needs.program("glslangValidator"), "-V", "two.comp", "-o", "two.spv"], check=True)
    Path("fragile.sh").write_text(FRAGILE)
    cli("run", "command run='sh fragile.sh {input}'", "--corpus", "two.spv", "-o", "run.parquet")
    done = cli("reduce", "run.parquet", "--fail-on", "crash", "-o", "crash.spv", "--time-limit", 600)
    assert done.code == 0, done.err
    text = subprocess.check_output(["spirv-dis", "crash.spv"], text=True)
    assert (" Sin " in text, " Cos " in text) == (True, False)
    assert "no sine" in reproduced(cli, done.out).err


def test_a_silent_crash_is_known_by_its_place(cli):
    corpus = needs.shared(SHADER_DB.format("computecullandlod"))
    cli("compare", needs.mesa22(), "radv RADV_DEBUG=llvm", "--corpus", corpus, "-j", 1)
    done = cli("reduce", "--fail-on", "lost", "-o", "crash.foz", "--time-limit", 0)
    assert done.code == 0, done.err
    assert re.search(r"^crash: SIG\w+: Crashed in lib\S+\(.*\+0x\w+\)$", done.out, re.MULTILINE), done.out
    assert "1 crash" in reproduced(cli, done.out).err


def test_llvm_ir(cli):
    llc = f"llc path={needs.program('llc-22')}"
    Path("in").mkdir()
    Path("in/mix.ll").write_text(
        "define float @tint(half %a, half %b, float %c) {\n"
        "%x = fpext half %a to float\n%y = fpext half %b to float\n"
        "%z = call float @llvm.fmuladd.f32(float %x, float %y, float %c)\n"
        "%w = fadd float %z, 2.0\nret float %w\n}\n"
        + "".join(
            f"define i32 @idle{n}(i32 %a) {{\n%b = mul i32 %a, {n + 3}\nret i32 %b\n}}\n" for n in range(6)
        )
    )
    flushing = f"{llc} args=-denormal-fp-math-f32=preserve-sign"
    assert cli("compare", flushing, llc, "--corpus", "in", "--target", "vega10").code == 0
    done = cli("reduce", "--fail-on", "Instrs>0", "-o", "bug.ll", "--time-limit", 600)
    assert done.code == 0, done.err
    assert re.findall(r"^define .*@(\w+)", Path("bug.ll").read_text(), re.MULTILINE) == ["tint"]
    assert reproduced(cli, done.out).code == 1


def test_a_miscompile(cli, tmp_path):
    """The compiler under test adds where it should subtract."""
    package = tmp_path / "wrong/fossil_compiler"
    shutil.copytree(Path(fossil_compiler.__file__).parent, package)
    with (package / "pipeline.py").open("a") as file:
        file.write(
            "\n_right = compile_pipeline\n\n\ndef compile_pipeline(pipeline, *rest):\n"
            "    from dataclasses import replace\n    [shader] = pipeline.shaders\n"
            "    wrong = replace(shader, spirv=shader.spirv.replace(b'\\x82\\0\\5\\0', b'\\x80\\0\\5\\0'))\n"
            "    [compiled] = _right(replace(pipeline, shaders=(wrong,)), *rest)\n"
            "    return [replace(compiled, shader=shader)]\n"
        )
    Path("a.comp").write_text(
        "#version 450\nlayout(binding = 0) buffer Data { uint u[8]; };\n"
        "void main() { u[0] = u[1] - u[2]; u[3] = u[4] * u[5] ^ u[6]; }"
    )
    needs.program("glslangValidator")
    assert cli("compare", "builtin", "builtin source=wrong", "--corpus", "a.comp", "-j", 1).code == 0
    done = cli("reduce", "--fail-on", "verify", "-o", "bug.spv", "--time-limit", 600)
    assert done.code == 0, done.err
    text = subprocess.check_output(["spirv-dis", "bug.spv"], text=True)
    assert ("OpISub" in text, "OpIMul" in text) == (True, False)
    assert reproduced(cli, done.out).code == 1
