"""Coalescing, spilling and the validator of machine IR."""

import pytest

from fossil_compiler.errors import InternalError
from fossil_compiler.interface import Launch
from fossil_compiler.isa.opcodes import OPCODES
from fossil_compiler.isa.targets import TARGETS
from fossil_compiler.mir.model import SGPR, VGPR, Block, Instr, Program
from fossil_compiler.mir.validate import validate_program
from fossil_compiler.options import Options
from fossil_spirv.errors import Unsupported
from tests.compiler.backend.shapes import code
from tests.support.matching import GPUS
from tests.support.sources import glsl

HEAD = """
layout(local_size_x = 64) in;
layout(binding = 0) uniform Constants { uvec4 u[16]; };
layout(binding = 1) buffer Data { uvec4 data[]; };
"""
# Each iteration passes every value on to its neighbour, so the back edge is one long cycle of copies.
ROTATION = """
void main() {
    uint i = gl_LocalInvocationID.x * 8;
    uvec4 a = %(s)s, b = %(s)s + u[1], c = %(s)s ^ u[2], d = %(s)s * u[3], e = u[4] - %(s)s;
    for (uint k = 0; k < (u[5].x & 3) + 1; k++) { uvec4 t = a; a = b; b = c; c = d; d = e; e = t.yzwx; }
    data[i] = a; data[i + 1] = b; data[i + 2] = c; data[i + 3] = d; data[i + 4] = e;
}
"""


def test_vectors_and_loop_values_need_no_copies():
    body = "uvec4 s = data[gl_LocalInvocationID.x]; for (uint k = 0; k < (s.x & 3); k++) s = s * 3 + u[k];"
    shader = glsl("cs", HEAD + "void main() { " + body + " data[gl_LocalInvocationID.x] = s; }")
    assert not code(shader).starting("v_mov")
    assert len(code(shader, coalesce=False).starting("v_mov")) >= 4


@pytest.mark.parametrize("gpu", GPUS)
@pytest.mark.parametrize(
    ("start", "budget", "statistic"),
    [("data[i]", {"max_vgprs": 10}, "SpillVGPRs"), ("u[0]", {"max_sgprs": 20}, "SpillSGPRs")],
)
def test_a_rotation_of_more_phis_than_registers(gpu, start, budget, statistic):
    shader = glsl("cs", HEAD + ROTATION % {"s": start})
    assert code(shader, gpu).statistics[statistic] == 0
    tight = code(shader, gpu, **budget)
    assert tight.statistics[statistic] > 0
    assert tight.launch.vgprs <= budget.get("max_vgprs", 256)
    assert tight.launch.sgprs <= budget.get("max_sgprs", 102)
    assert (tight.statistics["Scratch"] > 0) == (statistic == "SpillVGPRs")


def test_a_budget_below_one_instruction_is_refused():
    with pytest.raises(Unsupported, match="more than 3 VGPRs"):
        code(glsl("cs", HEAD + ROTATION % {"s": "data[i]"}), max_vgprs=3)


def test_more_than_sixteen_registers_of_arguments():
    source = """
    layout(local_size_x = 64) in;
    layout(push_constant) uniform Push { uvec4 a, b, c, d; };
    layout(binding = 1) buffer Data { uvec4 data[]; };
    void main() {
        uvec3 group = gl_WorkGroupID + gl_NumWorkGroups;
        data[gl_GlobalInvocationID.x] = a + b + c + d + group.xyzz;
    }
    """
    assert max(argument.register for argument in code(glsl("cs", source)).launch.sgpr_arguments) > 16


@pytest.mark.parametrize(
    ("name", "banks", "gpu", "problem"),
    [
        ("s_mov_b32", (SGPR, VGPR), "gfx900", "cannot reach VGPRs"),
        ("p_copy", (SGPR, VGPR), "gfx900", "different kinds"),
        ("s_cselect_b32", (SGPR, SGPR, SGPR), "gfx900", "has set SCC"),
        ("v_mad_f32", (VGPR,) * 4, "gfx1030", "no such opcode"),
        ("v_mov_b32", (VGPR, VGPR), "gfx900", "read before it is written"),
    ],
)
def test_the_validator_catches_a_planted_fault(name, banks, gpu, problem):
    program = Program(TARGETS[gpu], Options(), Launch("cs"), blocks=[Block()])
    result, *sources = (program.temp(bank) for bank in banks)
    program.blocks[0].index = 0
    program.blocks[0].instrs = [Instr(OPCODES[name], [result], sources)]
    with pytest.raises(InternalError, match=problem):
        validate_program(program)


def test_a_spilled_argument_reaches_helper_lanes():
    source = """
    layout(binding = 0) uniform sampler2D image;
    layout(location = 0) in vec4 v;
    layout(location = 0) out vec4 color;
    void main() {
        vec4 a = textureLod(image, v.xy, 0), b = textureLod(image, v.yx, 1), c = textureLod(image, v.xx, 2);
        color = (a * b + c) * (c * a + b) + dFdx(gl_FragCoord.x + v.z);
    }
    """
    result = code(glsl("fs", source), max_vgprs=10)
    assert result.names.index("s_wqm_b64") < result.names.index("buffer_store_dword")
