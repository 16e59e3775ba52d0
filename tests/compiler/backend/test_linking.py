"""What the pipeline's other stage and its state do to a shader's inputs and outputs."""

import pytest

from fossil_compiler.abi.vertex_formats import VERTEX_FORMATS
from fossil_spirv.pipeline import ColorTarget, Pipeline, VertexAttribute
from tests.compiler.backend.shapes import codes
from tests.support.sources import glsl

VERTEX = """
layout(location = 0) in vec4 p;
layout(location = 0) out vec4 a;
layout(location = 1) out vec4 unread;
layout(location = 2) flat out int n;
void main() { gl_Position = p; a = vec4(p.x * 3, 0.25, p.x * 3, p.y); unread = sin(p); n = gl_VertexIndex; }
"""
FRAGMENT = """
layout(location = 0) in vec4 a;
layout(location = 2) flat in int n;
layout(location = 0) out vec4 color;
void main() { color = a + vec4(n, 1, 2, 3); }
"""


def linked(**state):
    return Pipeline((glsl("vs", VERTEX), glsl("fs", FRAGMENT)), linked=True, **state)


def test_unread_constant_and_equal_varyings_take_no_slot_of_their_own():
    vertex, fragment = codes(linked())
    slots = {(each.location, each.component): each.slot for each in fragment.launch.varyings}
    assert slots == {(0, 0): 0, (0, 1): None, (0, 2): 0, (0, 3): 1, (2, 0): 4}
    assert not vertex.starting("v_sin")


def test_without_linking_every_varying_is_exported():
    vertex, _ = codes(linked(), link=False)
    assert (vertex.count["v_sin_f32"], vertex.count["exp"]) == (4, 4)


def test_a_channel_that_the_attachment_lacks_is_dead_in_both_stages():
    vertex, fragment = codes(linked(color_targets=(ColorTarget(0, 0b0011, packed=True),)))
    assert [each[:2] for each in vertex.launch.varyings] == [(0, 0), (0, 1), (2, 0)]
    assert len(fragment.starting("v_cvt_pkrtz")) == 1


WIDE_FORMATS = range(110, 122)  # R64_UINT to R64G64B64A64_SFLOAT


def attribute_type(key):
    """Vulkan gives the channels that a 64-bit format lacks no default, so its variable must fit exactly."""
    number_format, count = VERTEX_FORMATS[key].number_format, VERTEX_FORMATS[key].channels // 2
    if key not in WIDE_FORMATS:
        return {"uint": "uvec4", "sint": "ivec4"}.get(number_format, "vec4")
    if count == 1:
        return {"uint": "uint64_t", "sint": "int64_t", "float": "double"}[number_format]
    return f"{number_format[0].replace('s', 'i')}64vec{count}"


@pytest.mark.parametrize("gpu", ["gfx803", "gfx1030", "gfx1100"])
def test_every_vertex_format_is_fetched(gpu):
    formats = list(VERTEX_FORMATS)
    for first in range(0, len(formats), 15):
        batch = [(2 * i, key, attribute_type(key)) for i, key in enumerate(formats[first : first + 15])]
        ports = "".join(
            f"layout(location = {i}) in {kind} a{i}; layout(location = {i}) out {kind} b{i};\n"
            for i, _, kind in batch
        )
        shader = glsl("vs", ports + "void main() {" + "".join(f"b{i} = a{i};" for i, *_ in batch) + "}")
        attributes = tuple(VertexAttribute(i, i // 2 % 2, 16 * i, key, i % 4 == 2) for i, key, _ in batch)
        [vertex] = codes(Pipeline((shader,), attributes), gpu)
        assert sorted(vertex.launch.attributes) == sorted(attributes)
