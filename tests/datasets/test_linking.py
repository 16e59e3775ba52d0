"""No part of a loose shader may end up in a companion, which has no row."""

import json
from dataclasses import replace

import pytest

import fossil
from fossil_datasets import open_corpus
from fossil_datasets.item import content_digest
from fossil_datasets.loose.linking import as_library, as_linked, library_info
from fossil_datasets.pack import write_archive
from tests.support import needs
from tests.support.archives import own_spirv, raw_entries, sample_pipelines

UNIFORMS = "layout(binding = 0) uniform U { vec4 u, v; };"
# For each stage: a shader, and pairs of statements for it that differ only in what a linker can move.
SHADERS = {
    "frag": (
        "layout(location = 0) in vec4 a; layout(location = 1) in vec4 b; layout(location = 2) flat in int i;"
        "layout(location = 0) out vec4 c; void main() { %s; }",
        {
            "sum": ("c = a", "c = a * 3 + b * 7"),
            "flat": ("c = a * a * (i * 3)", "c = a * a * (i * 7)"),
            "uniform": ("c = a * u", "c = a + u"),
        },
    ),
    "vert": (
        "layout(location = 0) in vec4 p; layout(location = 0) out vec4 o; layout(location = 1) out ivec2 n;"
        "layout(location = 2) out vec4 q; layout(location = 3) out vec3 unwritten;"
        "void main() { gl_Position = p; o = p * p; n = ivec2(p); q = p; %s; }",
        {
            "constant": ("o = vec4(0.3)", "o = vec4(0.4)"),
            "integer": ("n = ivec2(5, 6)", "n = ivec2(7, 8)"),
            "uniform": ("o = u * v", "o = u + v"),
            "repeated": ("q = o", "q = o.wzyx"),
        },
    ),
    "tesc": (
        "layout(vertices = 3) out; layout(location = 0) in vec4 p[]; layout(location = 0) out vec4 o[];"
        "layout(location = 1) patch out vec4 k; layout(location = 2) out vec4 q[];\n"
        "#define I gl_InvocationID\n"
        "void main() { gl_TessLevelOuter[0] = p[0].x; %s; }",
        {
            "constant": ("o[I] = vec4(0.3)", "o[I] = vec4(0.4)"),
            "patch": ("k = vec4(0.3)", "k = vec4(0.4)"),
            "repeated": ("o[I] = p[I]; q[I] = p[I]", "o[I] = p[I]; q[I] = p[I].wzyx"),
        },
    ),
    "tese": (
        "layout(triangles) in; layout(location = 0) in vec4 p[]; layout(location = 1) patch in vec4 k;"
        "layout(location = 0) out vec4 o;"
        "void main() { vec3 t = gl_TessCoord; vec4 m = p[0] * t.x + p[1] * t.y + p[2] * t.z; %s; }",
        {
            "patch": ("gl_Position = m; o = k * 3", "gl_Position = m; o = k * 7"),
            "interpolated": ("gl_Position = m * 3; o = k", "gl_Position = m * 7; o = k"),
            "constant": ("gl_Position = m; o = vec4(0.3)", "gl_Position = m; o = vec4(0.4)"),
        },
    ),
    "geom": (
        "layout(points) in; layout(points, max_vertices = 1) out; layout(location = 0) in vec4 p[];"
        "layout(location = 0) out vec4 o; void main() { gl_Position = p[0]; %s; EmitVertex(); }",
        {"constant": ("o = vec4(0.3)", "o = vec4(0.4)")},
    ),
    "mesh": (
        "layout(local_size_x = 1) in; layout(points, max_vertices = 1, max_primitives = 1) out;"
        "layout(location = 0) out vec4 o[]; void main() { SetMeshOutputsEXT(1, 1);"
        "gl_MeshVerticesEXT[0].gl_Position = u; gl_PrimitivePointIndicesEXT[0] = 0; %s; }",
        {"constant": ("o[0] = vec4(0.3)", "o[0] = vec4(0.4)")},
    ),
}


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    needs.program("glslangValidator")
    sources, modules = tmp_path_factory.mktemp("sources"), tmp_path_factory.mktemp("modules")
    for stage, (text, cases) in SHADERS.items():
        extension = "#extension GL_EXT_mesh_shader : require\n" * (stage == "mesh")
        for name, statements in cases.items():
            for side, statement in zip("ab", statements, strict=True):
                source = f"#version 450\n{extension}{UNIFORMS}\n{text % statement}\n"
                (sources / f"{side}-{name}.{stage}").write_text(source)
    for item in open_corpus([sources]).items:
        (modules / f"{item.name}.spv").write_bytes(own_spirv(item.pipeline()))
    return modules


@pytest.mark.parametrize(
    ("driver", "target"),
    [
        (needs.radv, "navi21"),
        (needs.mesa25, "navi21"),
        *((needs.mesa26, target) for target in ("navi31", "dg2", "a750", "ga102", "g13g")),
    ],
)
def test_shaders_that_differ_get_other_code(pairs, driver, target):
    rows = fossil.run(driver(), pairs, target, jobs=1)
    failed = rows[rows["outcome"] != "ok"]
    assert all("MeshShadingEXT" in message for message in failed["message"])
    shaders = dict(list(rows[rows["outcome"] == "ok"].groupby("pipeline", observed=True)))
    hashes = {name: list(each["code_hash"]) for name, each in shaders.items()}
    assert len(hashes) >= 28
    assert [name for name in hashes if name[0] == "a" and hashes[name] == hashes[f"b{name[1:]}"]] == []
    # Four more inputs, and two operations for each of four channels.
    passed, summed = (shaders[f"{side}-sum.frag.spv"]["Instrs"].iloc[0] for side in "ab")
    assert summed >= passed + 8


def test_a_driver_that_would_move_code_is_not_given_the_whole_pipeline(pairs):
    rows = fossil.run(f"{needs.mesa26()} RADV_DEBUG=nogpl", pairs / "b-sum.frag.spv", "navi31")
    assert list(rows["outcome"]) == ["unsupported"]


def test_fossilize_gets_the_library_that_we_compile(tmp_path):
    write_archive(tmp_path / "a.foz", [sample_pipelines()["half.frag"]])
    (text,) = [payload for tag, _, payload in raw_entries(tmp_path / "a.foz") if tag == 6]
    (info,) = json.loads(text)["graphicsPipelines"].values()
    assert (info["flags"], info["pNext"]) == (0x800, [{"sType": 1000320002, "flags": 4 | 8}])
    assert [stage["stage"] for stage in info["stages"]] == [0x10]


def test_an_archive_with_whole_pipelines_gets_the_same_code(pairs, tmp_path):
    """As earlier releases packed them."""
    (item,) = open_corpus([pairs / "b-sum.frag.spv"]).items
    whole = as_linked(item.pipeline())
    write_archive(tmp_path / "a.foz", [replace(whole, record=replace(whole.record, hash="a" * 16))])
    packed, loose = (
        list(fossil.run(needs.mesa26(), corpus, "navi31")["code_hash"])
        for corpus in (tmp_path, pairs / item.name)
    )
    assert packed == loose


def test_a_run_from_before_libraries_has_other_input_digests(tmp_path):
    def released_digest(module):
        return content_digest(f"{content_digest(module)} entry 0".encode())

    compute, fragment = (own_spirv(sample_pipelines()[name]) for name in ("fill.comp", "half.frag"))
    (tmp_path / "a.spv").write_bytes(compute)
    (tmp_path / "b.spv").write_bytes(fragment)
    first, second = open_corpus([tmp_path]).items
    assert first.digest == released_digest(compute)
    assert second.digest != released_digest(fragment)


def test_the_library_bit_goes_into_the_flags_of_the_chain():
    items = open_corpus([needs.shared("faults/open/descriptor-heap.foz")]).items
    [whole] = [item.pipeline() for item in items if "fs" in item.origin.stage_names()]
    [own] = whole.record.info["pNext"]
    info = as_library(whole).record.info
    assert info["pNext"][0]["flags"] == own["flags"] | 0x800
    recorded = replace(whole, record=replace(whole.record, info=library_info(whole.record.info)))
    assert as_linked(recorded).record.info["pNext"] == [own]
