"""The built-in compiler's code for one body of a compute shader, judged as that of another."""

from dataclasses import replace

from fossil_check.drivers.builtin.verifier import verify_pipeline
from fossil_spirv.pipeline import Pipeline
from tests.support.matching import compiled
from tests.support.sources import glsl

KERNEL = """#extension GL_EXT_spirv_intrinsics : require
%s
spirv_instruction(set = "GLSL.std.450", id = 79) float nmin(float a, float b);
spirv_instruction(set = "GLSL.std.450", id = 80) float nmax(float a, float b);
spirv_instruction(set = "GLSL.std.450", id = 81) float nclamp(float x, float low, float high);
layout(local_size_x = 256) in;
layout(binding = 0) readonly buffer In { vec4 given[]; };
layout(binding = 1) coherent buffer Out { float results[]; };
layout(binding = 2) coherent buffer Cells { uint cells[]; };
layout(push_constant) uniform Push { uint size; };
shared float floats[256];
shared uint count;
void main() {
    uint i = gl_GlobalInvocationID.x, l = gl_LocalInvocationID.x;
    float a = given[i].x, b = given[i].y, c = given[i].z, r;
    %s;
    results[i] = r;
}"""
_MODE = 'spirv_execution_mode(extensions = ["SPV_KHR_float_controls"], capabilities = [%d], %d, 32);'
PRESERVE, FLUSH, KEEP = _MODE % (4466, 4461), _MODE % (4465, 4460), _MODE % (4464, 4459)


def status(meant, other, mode="", robust=False):
    first, second = (Pipeline((glsl("cs", KERNEL % (mode, body)),), robust=robust) for body in (meant, other))
    code = replace(compiled(second, "gfx1100")[0], shader=first.shaders[0])
    [verdict] = verify_pipeline(first, [code])
    return verdict.status
