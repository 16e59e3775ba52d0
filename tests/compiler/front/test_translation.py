"""Shaders for each part of SPIR-V, compiled and held to the interpreter. See the files in shaders/."""

import re
from dataclasses import replace
from pathlib import Path

import pytest

from fossil_compiler.front.translation import translate
from fossil_compiler.ir.nodes import walk
from fossil_compiler.ir.text import format_function, parse_function
from fossil_compiler.isa.targets import TARGETS
from fossil_compiler.options import Options
from fossil_compiler.pipeline import IR_PASSES
from fossil_spirv.pipeline import Pipeline
from tests.support.matching import assert_matches, compiled
from tests.support.sources import assembled, glsl, optimised

STAGES = {".vert": "vs", ".frag": "fs", ".comp": "cs"}
FILES = sorted(Path(__file__).with_name("shaders").iterdir())


def load(path):
    if path.suffix == ".spvasm":
        return assembled(STAGES[path.suffixes[0]], path.read_text())
    return glsl(STAGES[path.suffix], path.read_text())


def directive(path, name):
    """The words after each comment such as `// has: image_sample_c`."""
    return " ".join(re.findall(rf"^(?://|;) {name}: (.*)", path.read_text(), re.MULTILINE)).split()


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_shader(path):
    shader = load(path)
    gpus = directive(path, "targets") or ["gfx1010"]
    (verdict,) = assert_matches(shader, gpus)
    assert verdict.decided_outputs == verdict.outputs
    if directive(path, "also") == ["optimised"]:
        assert_matches(replace(shader, spirv=optimised(shader.spirv)), gpus[:1])


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_the_ir_has_what_the_file_says(path):
    function = translate(load(path), TARGETS["gfx1010"], Options())
    texts = [format_function(function)]
    for _, run, *_ in IR_PASSES:
        run(function, Options(mediump_cost=False))
    texts.append(format_function(function))
    assert [format_function(parse_function(text)) for text in texts] == texts
    words = set(re.findall(r"\w+", texts[-1]))
    assert words >= set(directive(path, "has"))
    assert not words & set(directive(path, "lacks"))


@pytest.mark.parametrize("switch", ["algebraic", "cse", "unroll", "if_convert"])
def test_a_switch_changes_the_code_but_not_its_meaning(switch):
    shader = load(next(path for path in FILES if path.name == "arrays.comp"))
    assert_matches(shader, ["gfx900"], **{switch: False})
    on, off = (compiled(Pipeline((shader,)), **{switch: value})[0] for value in (True, False))
    assert on.code != off.code


def test_specialisation():
    source = """
        layout(local_size_x_id = 0, local_size_y = 2) in;
        layout(constant_id = 1) const int count = 2;
        layout(constant_id = 2) const bool twice = false;
        layout(constant_id = 3) const float scale = 1.0;
        layout(binding = 0) buffer Data { float data[]; };
        shared float room[count * 3 + 1];
        void main() {
            room[gl_LocalInvocationIndex] = data[gl_LocalInvocationIndex];
            barrier();
            float value = room[count] * scale;
            if (twice) value = sqrt(value);
            data[64 + gl_GlobalInvocationID.x] = value;
        }"""
    words = {0: 4, 1: 5, 2: 1, 3: 0x40400000}
    shader = replace(
        glsl("cs", source), specialization={key: n.to_bytes(4, "little") for key, n in words.items()}
    )
    function = translate(shader, TARGETS["gfx900"], Options())
    assert (function.launch.workgroup_size, function.launch.lds_bytes) == ((4, 2, 1), 64)
    assert re.search(r"load_shared 0 \[offset=20.*\n.* fmul %\d+, 3.0\n.* fsqrt", format_function(function))


def test_only_what_feeds_an_invariant_output_is_precise():
    source = """
        layout(location = 0) in vec4 p; layout(location = 0) out float other;
        invariant gl_Position;
        void main() { gl_Position = vec4(p.x * 3.0 * 5.0); other = p.y + p.z; }"""
    function = translate(glsl("vs", source), TARGETS["gfx900"], Options())
    arithmetic = [(node.op.name, node.precise) for node in walk(function.body) if node.op.name[0] == "f"]
    assert arithmetic == [("fmul", True), ("fmul", True), ("fadd", False)]


@pytest.mark.parametrize(("declaration", "products"), [("", 48), ("invariant gl_Position;", 144)])
def test_matrices_are_applied_one_by_one_unless_invariant(declaration, products):
    source = """
        layout(location = 0) in vec4 p; layout(binding = 0) uniform U { mat4 a, b, c; };
        void main() { gl_Position = a * b * c * p; }"""
    shader = glsl("vs", declaration + source)
    function = translate(shader, TARGETS["gfx900"], Options())
    assert sum(node.op.name == "fmul" for node in walk(function.body)) == products
    assert_matches(shader, ["gfx900"])
