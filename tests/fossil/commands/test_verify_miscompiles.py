"""Shaders with two bodies. The code of the second is judged against the first, and must be found out."""

import json
import re
import shlex
import subprocess
from dataclasses import replace

import pytest

from fossil_check.drivers.builtin.verifier import BuiltinCode, verify_pipeline
from fossil_check.judge.hunt import Pair
from fossil_spirv.pipeline import Pipeline, Shader
from tests.support import needs
from tests.support.matching import compiled

KINDS = {"wrong": 14, "legal": 2}


def bodies(source, folder):
    for defines in ([], ["-DWRONG"]):
        command = [needs.program("glslangValidator"), "-V", *defines, source, "-o", folder / "body.spv"]
        subprocess.run(command, check=True, capture_output=True)
        yield (folder / "body.spv").read_bytes()


@pytest.fixture(scope="module", params=KINDS)
def cases(request, tmp_path_factory):
    sources = sorted(needs.shared(f"faults/miscompiles/{request.param}").iterdir())
    assert len(sources) >= KINDS[request.param]
    folder = tmp_path_factory.mktemp("bodies")
    return request.param == "wrong", {source.name: tuple(bodies(source, folder)) for source in sources}


def test_builtin_s_code_alone_and_beside_the_right_code(cases):
    is_wrong, sources = cases
    found = {}
    for name, modules in sources.items():
        meant, other = (
            Pipeline((Shader(each, "fs" if name.endswith("frag") else "cs"),)) for each in modules
        )
        right, [code] = compiled(meant, "gfx1100"), compiled(other, "gfx1100")
        [shader] = meant.shaders
        code = [replace(code, shader=shader)]
        [alone] = verify_pipeline(meant, code)
        beside = Pair(BuiltinCode(meant, right), BuiltinCode(meant, code), 0, 1 << 18).verdict(shader.stage)
        found[name] = alone.status, beside.status, beside.control
    expected = ("mismatch", "mismatch", "matched") if is_wrong else ("matched", "matched", "")
    assert found == dict.fromkeys(sources, expected)


@pytest.mark.parametrize("target", ["navi31", "gfx1201"])
def test_aco_s_code(cli, tmp_path, cases, target):
    """Mesa compiles a file of MESA_SPIRV_READ_PATH in place of the module that it dumps under that name."""
    (is_wrong, sources), mesa = cases, needs.mesa26()
    corpus, modules = tmp_path / "app", tmp_path / "modules"
    corpus.mkdir()
    modules.mkdir()
    for name, (first, _) in sources.items():
        (corpus / f"{name}.spv").write_bytes(first)
    arguments = "--corpus", corpus, "--target", target, "-j1"
    assert (
        cli("run", f"{mesa} MESA_SPIRV_DUMP_PATH={modules}", *arguments, "-o", tmp_path / "run.parquet").code
        == 0
    )
    for file in modules.iterdir():
        file.write_bytes(dict(sources.values()).get(file.read_bytes(), file.read_bytes()))
    after = f"{mesa} MESA_SPIRV_READ_PATH={modules}"
    finished = cli("compare", mesa, after, *arguments, "--verify", "--format", "json")
    [target] = json.loads(finished.out)["targets"]
    verified = target["verified"]
    if not is_wrong:
        assert (finished.code, verified["matched"]) == (0, target["affected"]), finished.err
        assert verified["differed_legally"] == 1
        return
    assert (finished.code, verified["miscompiled"]) == (1, len(sources)), finished.err
    message, command = re.search(r"rare-branch.*: miscompile: (.*)\n  fossil-db (.*)", finished.err).groups()
    again = cli(*shlex.split(command))
    assert (again.code, f"mismatch: {message}\n" in again.out) == (1, True)
