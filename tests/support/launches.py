"""Pipelines that each need another part of the model of RADV's launch."""

from copy import deepcopy
from dataclasses import replace

from fossil_datasets import Pipeline, Record, Tag
from fossil_datasets.loose.linking import as_linked
from fossil_datasets.loose.synthesis import pipeline_for
from tests.check.interpreter.kernels import LANE_MOVES, WIDE_STAGES
from tests.support.sources import glsl

SAMPLER, COMBINED, IMAGE, UNIFORM, STORAGE, DYNAMIC, INLINE = 0, 1, 2, 6, 7, 8, 1000138000
_ALL_STAGES = 0x7FFFFFFF
_SAMPLER_STATE = """flags minFilter magFilter compareOp anisotropyEnable mipmapMode borderColor compareEnable
    unnormalizedCoordinates addressModeU addressModeV addressModeW maxAnisotropy mipLodBias minLod maxLod"""
_SAMPLER = dict.fromkeys(_SAMPLER_STATE.split(), 0) | {"addressModeU": 2}

LOOSE = {
    # Some push constants are dead, and more are read than fit in registers.
    "pushes.comp": """layout(local_size_x = 32, local_size_y = 4) in;
        layout(push_constant) uniform P { float unused; mat4 m; vec4 v[3]; uint n; } p;
        layout(set = 2, binding = 1) buffer B { vec4 o[]; };
        void main() {
            vec3 at = vec3(gl_WorkGroupID.y, gl_NumWorkGroups.x, gl_LocalInvocationIndex);
            uint group = gl_WorkGroupID.x + 4 * gl_WorkGroupID.z;
            o[128 * group + gl_LocalInvocationIndex] = vec4(mat3(p.m) * at, p.n) + p.v[2] * p.v[0].z;
        }""",
    "tables.comp": """layout(local_size_x = 64) in;
        layout(binding = 0) buffer B { uint o[]; };
        const uint table[40] = uint[](TABLE);
        void main() {
            uint own[80], x = o[gl_GlobalInvocationID.x];
            for (uint i = 0; i < 4; i++) own[(x + i * 17) % 80] = table[(x + i * 11) % 40];
            o[gl_GlobalInvocationID.x] = own[(x + 34) % 80];
        }""".replace("TABLE", ", ".join(str(n * n * 2654435 + 7) for n in range(40))),
    "inputs.frag": """layout(location = 0) noperspective in float a;
        layout(location = 1) centroid in vec2 b;
        layout(location = 3) flat in int n;
        layout(location = 0) out vec4 c;
        void main() { c = vec4(a * gl_FragCoord.w, -b.y + gl_FragCoord.y, n, gl_FrontFacing ? b.x : 2); }""",
    "samples.frag": """layout(location = 0) in vec2 a;
        layout(location = 0) out vec4 c;
        layout(binding = 0) uniform sampler2DMS image;
        void main() {
            float texel = texelFetch(image, ivec2(gl_FragCoord.xy), gl_SampleID).x;
            c = vec4(interpolateAtSample(a, 1).x, gl_SamplePosition.y, gl_SampleMaskIn[0], texel);
            c.y += interpolateAtSample(a, gl_SampleID).y;
        }""",
    "gaps.frag": """layout(location = 0) in vec4 a;
        layout(location = 1) out vec2 b;
        layout(location = 3) out uvec4 c;
        void main() { if (a.w < 0.3) discard; b = a.xy; c = uvec4(gl_FragCoord.x); gl_FragDepth = a.z; }""",
    # No stage writes these, so they are 0.
    "layers.frag": """layout(location = 0) out vec4 c;
        void main() { c = vec4(gl_PointCoord.y, gl_PrimitiveID, gl_Layer + gl_ViewportIndex, 1); }""",
    # The first distance never clips, and the half beside each output is undefined.
    "halves.vert": """layout(location = 0) in vec4 p;
        layout(location = 0) out f16vec3 a;
        void main() {
            gl_Position = p; a = f16vec3(p.xyz * p.w);
            gl_ClipDistance[0] = 1; gl_ClipDistance[1] = p.x;
        }""",
    "draws.vert": """layout(location = 1) in vec3 p;
        layout(location = 0) out vec2 a;
        layout(location = 2) flat out int n;
        layout(push_constant) uniform P { mat4 m; vec4 t; };
        void main() {
            gl_Position = vec4((m * vec4(p, 1)).xyz, gl_DrawID); gl_ClipDistance[0] = p.y;
            a = p.xz * t.xy * gl_InstanceIndex + t.zw; n = gl_VertexIndex - gl_BaseVertex;
        }""",
}

VERTEX = """layout(location = 0) in vec4 p;
    layout(location = 2) in vec2 t;
    layout(set = 1, binding = 3) uniform D { vec4 shift; } d;
    layout(push_constant) uniform P { float scale; float bias; } push;
    layout(location = 0) out vec2 uv;
    layout(location = 1) out float bias;
    layout(location = 2) out float dead;
    layout(location = 3) out float height;
    void main() {
        gl_Position = p * push.scale + d.shift;
        uv = t; bias = push.bias; dead = p.y * p.z; height = p.x - p.w;
    }"""
FRAGMENT = """layout(location = 0) in vec2 uv;
    layout(location = 1) in float bias;
    layout(location = 3) in float height;
    layout(binding = 0) uniform sampler2D fixed_;
    layout(binding = 1) uniform I { vec4 tint; } inline_;
    layout(binding = 2) uniform texture2D plain;
    layout(binding = 4) uniform sampler chosen;
    layout(location = 0) out vec4 c;
    void main() {
        c = texture(fixed_, uv * 2 + 1, bias) * inline_.tint + texture(sampler2D(plain, chosen), uv.yx);
        c.x = max(c.x, height * 4);
    }"""


def _binding(number, type_, count=1, **more):
    return {
        "binding": number,
        "descriptorType": type_,
        "descriptorCount": count,
        "stageFlags": _ALL_STAGES,
        **more,
    }


def linked(robust=False):
    """Linking moves a push constant into the fragment shader, and arithmetic out of it."""
    vertex = as_linked(pipeline_for(glsl("vs", VERTEX).spirv))
    dependencies = dict(vertex.dependencies)

    def add(tag, section, info, spirv=b""):
        hash = f"{len(dependencies) + 16 * robust:016x}"
        dependencies[tag, hash] = Record(tag, hash, section, info, spirv)
        return hash

    immutable = [add(Tag.SAMPLER, "samplers", _SAMPLER)]
    first = [_binding(0, COMBINED, immutableSamplers=immutable), _binding(1, INLINE, 16), _binding(2, IMAGE)]
    sets = [
        [*first, _binding(3, DYNAMIC, 2), _binding(4, SAMPLER)],
        [_binding(0, STORAGE), _binding(3, DYNAMIC)],
    ]
    layout = {
        "flags": 0,
        "setLayouts": [add(Tag.SET_LAYOUT, "setLayouts", {"flags": 0, "bindings": each}) for each in sets],
        "pushConstantRanges": [{"stageFlags": _ALL_STAGES, "offset": 0, "size": 20}],
    }
    code = glsl("fs", FRAGMENT).spirv
    module = add(Tag.MODULE, "shaderModules", {"codeSize": len(code), "flags": 0}, code)
    own, companion = vertex.record.info["stages"]
    info = vertex.record.info | {
        "layout": add(Tag.PIPELINE_LAYOUT, "pipelineLayouts", layout),
        "stages": [own, companion | {"module": module, "name": "main"}],
        "vertexInputState": {
            "flags": 0,
            "bindings": [
                {"binding": 1, "stride": 8, "inputRate": 1},
                {"binding": 0, "stride": 16, "inputRate": 0},
            ],
            "attributes": [
                {"location": 0, "binding": 1, "offset": 4, "format": 37},
                {"location": 2, "binding": 0, "offset": 8, "format": 103},
            ],
        },
    }
    application = vertex.application | {"physicalDeviceFeatures": {"robustBufferAccess": int(robust)}}
    return Pipeline(
        replace(vertex.record, info=info, hash=f"{0xA0 + robust:016x}"), dependencies, application
    )


_VARYING = "layout(location = 0) in vec4 a; "
_COLOR = _VARYING + "layout(location = 0) out vec4 c; void main() { c = a * a; %s }"
_DEPTH, _STENCIL = "gl_FragDepth = a.x;", "gl_FragStencilRefARB = int(gl_FragCoord.x);"
_MASK = "gl_SampleMask[0] = ~int(gl_FragCoord.y);"
_DISCARDS = (
    _VARYING
    + """layout(location = 0) out vec4 c; layout(location = 0, index = 1) out vec4 d;
    void main() { if (a.x < 0.6) discard; c = a * a; d = a.wzyx - 3; gl_SampleMask[0] = 5; }"""
)
# Linking forwards the constant, and the attribute ring gets whatever is in its register.
_CONSTANT = _VARYING + "layout(location = 0) out vec4 b; void main() { gl_Position = a; b = vec4(a.xyz, 1); }"
# NIR knows that the gather's comparisons give 0 or 1, and fetches them as halves.
_RASTERISED = """#extension GL_EXT_fragment_shader_barycentric : enable
    layout(location = 0) pervertexEXT in float v[];
    in float gl_CullDistance[2];
    layout(binding = 0) uniform sampler2DShadow s;
    layout(location = 0) out vec4 c[2];
    void main() {
        c[0] = vec4(gl_BaryCoordEXT * vec3(v[0], v[1], v[2]), gl_ClipDistance[0] - gl_CullDistance[1]);
        c[1] = gl_FragCoord.z * textureGather(s, gl_BaryCoordNoPerspEXT.xy, 0.5);
    }"""
# The depth export is dropped, and the stencil reference then takes 16 bits.
_OWN_DEPTH = _COLOR % ("gl_FragDepth = gl_FragCoord.z;" + _STENCIL)
# The sample is taken from the first active lane, although its quad has diverged.
_UNIFORM_SAMPLE = (
    _VARYING
    + """layout(location = 0) out vec4 c;
    layout(binding = 0) uniform sampler2D s; layout(binding = 1) uniform U { vec4 u; };
    void main() { if (a.x < u.w) return; if (a.y < u.z) return; c = vec4(u.x, texture(s, u.xx).yzw); }"""
)
# More values are live than there are VGPRs, and a workgroup of one wave spills them to LDS.
_SPILLS = "".join(
    [
        "layout(local_size_x = 64) in; layout(binding = 0) coherent buffer B { uvec4 v[]; }; void main() {",
        *(f"uvec4 x{n} = v[gl_LocalInvocationIndex + {64 * n}];" for n in range(66)),
        "memoryBarrierBuffer();",
        *(f"v[gl_LocalInvocationIndex + {64 * n}] = x{65 - n};" for n in range(66)),
        "}",
    ]
)
# Half a vector is loaded from memory, although registers are left, and `n` is passed in one.
_TRIMMED = """layout(push_constant) uniform P { vec4 size; int n; } p; layout(location = 0) out vec4 c;
    void main() {
        vec2 step = p.size.zw;
        c = vec4(0);
        for (int i = 0; i <= (p.n & 3); i++) c.xy += step * gl_FragCoord.xy;
    }"""
# HLSL's t0 and u0. The store is cut to the one channel that its format has.
_ALIASED = """layout(local_size_x = 64) in;
    layout(binding = 0, r32ui) uniform writeonly uimageBuffer u;
    layout(binding = 0) uniform usamplerBuffer t;
    void main() { int i = int(gl_LocalInvocationIndex); imageStore(u, i, texelFetch(t, i + 64).xxxx); }"""
_RGBA32_SFLOAT = 109


def _fragment(source, covered=False, wide=False):
    """With alpha to coverage if `covered`, and with an attachment of 32-bit floats if `wide`."""
    loose = pipeline_for(glsl("fs", "#extension GL_ARB_shader_stencil_export : enable\n" + source).spirv)
    info, dependencies = deepcopy(loose.record.info), dict(loose.dependencies)
    info["multisampleState"]["alphaToCoverageEnable"] = int(covered)
    hash = f"{int(loose.record.hash, 16) ^ covered ^ 2 * wide:016x}"
    if wide:
        render_pass = deepcopy(dependencies.pop((Tag.RENDER_PASS, info["renderPass"])))
        render_pass.info["attachments"][0]["format"] = _RGBA32_SFLOAT
        info["renderPass"], dependencies[Tag.RENDER_PASS, hash] = hash, replace(render_pass, hash=hash)
    return Pipeline(replace(loose.record, info=info, hash=hash), dependencies, loose.application)


def fragment_exports():
    """Each format of the depth export, and dual-source blending."""
    return [
        _fragment(_COLOR % (_STENCIL + _MASK)),
        _fragment(_COLOR % _DEPTH, covered=True),
        _fragment(_OWN_DEPTH),
        _fragment(_DISCARDS, covered=True),
        _fragment(_DISCARDS, covered=True, wide=True),
    ]


def recent_features():
    """What Mesa 22 lacks, and what only later versions or gfx1100 take liberties with."""
    sources = [*WIDE_STAGES.items(), *LANE_MOVES.items(), ("vs", _CONSTANT), ("fs", _RASTERISED)]
    sources += [("fs", _UNIFORM_SAMPLE), ("cs", _SPILLS), ("fs", _TRIMMED), ("cs", _ALIASED)]
    return [pipeline_for(glsl(*each).spirv) for each in sources]
