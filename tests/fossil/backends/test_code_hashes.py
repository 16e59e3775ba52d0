"""The code hash sees literals and constant data, and nothing that is not the shader."""

import pytest

import fossil
from fossil.config.run_options import RunOptions
from fossil.revisions.resolving import build_configuration
from fossil.running.runner import run_task
from fossil.workers.tasks import CompileWithListings
from fossil_datasets import open_corpus
from tests.support import needs
from tests.support.archives import own_spirv

TARGETS = ("dg2", "a630", "a750", "ga102", "g13g")
FRAGMENT = """#version 450
layout(location = 0) in vec4 a; layout(location = 1) flat in int i; layout(location = 0) out vec4 c;
const float table[32] = float[](%s, %s);
void main() { vec4 %s = %s; c = %s; }
"""


def fragment(value, last="0.5", name="x"):
    return FRAGMENT % (", ".join(f"{n * n + 0.3}" for n in range(31)), last, name, value, name)


SHADERS = {
    "literal": fragment("sin(a * 0.123) * 1.7"),
    "next-literal": fragment("sin(a * 0.123) * 1.7000002"),
    "table": fragment("a * table[i & 31]"),
    "next-table": fragment("a * table[i & 31]", last="0.625"),
    "renamed-table": fragment("a * table[i & 31]", name="another"),
}


@pytest.fixture(scope="module")
def shaders(tmp_path_factory):
    needs.program("glslangValidator")
    sources, modules = tmp_path_factory.mktemp("sources"), tmp_path_factory.mktemp("modules")
    for name, text in SHADERS.items():
        (sources / f"{name}.frag").write_text(text)
    for item in open_corpus([sources]).items:
        (modules / item.name.replace(".frag", ".spv")).write_bytes(own_spirv(item.pipeline()))
    return modules


def hashes(configuration, shaders, target):
    rows = fossil.run(configuration, shaders, target, jobs=1)
    assert set(rows["outcome"]) == {"ok"}
    by_name = rows.groupby("pipeline", observed=True)["code_hash"]
    return {name.removesuffix(".spv"): list(each) for name, each in by_name}


@pytest.mark.parametrize("target", TARGETS)
def test_constants_count_and_names_do_not(shaders, target):
    found = hashes(needs.mesa26(), shaders, target)
    for name in ("literal", "table"):
        assert set(found[name]).isdisjoint(found[f"next-{name}"])
    assert found["table"] == found["renamed-table"]
    (prefix,) = {each.partition(":")[0] for row in found.values() for each in row}
    assert prefix != "asm"

    # With listings, and with other rubbish in the driver's memory.
    configuration = build_configuration(f"{needs.mesa26()} MALLOC_PERTURB_=165")
    results = run_task(
        configuration, RunOptions(corpus=[shaders], targets=[target], jobs=1), CompileWithListings()
    )
    again = {each.item.name[:-4]: [row.code_hash for row in each.result[0]] for each in results}
    assert again == found


def test_a_hash_that_cannot_see_the_constants_says_so(shaders):
    for configuration, target in (
        (f"{needs.mesa26()} VK_ENABLE_PIPELINE_CACHE=0", "dg2"),
        (f"{needs.mesa22()} RADV_DEBUG=llvm", "navi21"),
    ):
        found = hashes(configuration, shaders, target)
        assert found["literal"][0].startswith("code:")
        assert found["table"][0].startswith("asm:")
