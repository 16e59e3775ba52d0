#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants 48 2
#pragma vary METHOD 0 0 1 2
#pragma vary INFLUENCES 1 2 4
#pragma vary OUTPUTS 0 1 2
#pragma vary OUTLINE 0 0 1
#pragma vary CROWD 0 1
#pragma vary MORPHS 0 0 1 2 4
#include "common.glsl"
#include "view.glsl"

layout(constant_id = 0) const int MORPHS = 0;

layout(push_constant) uniform Draw {
    vec4 morph_weights;
    uint vertex_count;
    uint bone_count;
    float outline;
} draw;
layout(set = 1, binding = 0) readonly buffer Bones { vec4 bone_rows[]; };
layout(set = 1, binding = 1) readonly buffer Morphs { vec4 morph_deltas[]; };
layout(set = 1, binding = 2) uniform sampler2D bone_texture;

layout(location = 0) in vec3 in_position;
layout(location = 1) in vec3 in_normal;
layout(location = 2) in vec2 in_uv;
layout(location = 3) in vec4 in_tangent;
layout(location = 4) in uvec4 joints;
layout(location = 5) in vec4 weights;
layout(location = 0) out vec2 uv;
#if OUTPUTS > 0
layout(location = 1) out vec3 normal;
#endif
#if OUTPUTS > 1
layout(location = 2) out vec4 tangent;
layout(location = 3) out vec3 world;
#endif

// A bone is three rows of a matrix, in a buffer or a texture, or a dual quaternion.
vec4 bone_row(uint joint, uint row) {
    uint bone = joint + (CROWD != 0 ? uint(gl_InstanceIndex) * draw.bone_count : 0u);
#if METHOD == 1
    return texelFetch(bone_texture, ivec2(row, bone), 0);
#else
    return bone_rows[bone * (METHOD == 2 ? 2u : 3u) + row];
#endif
}

void main() {
    vec3 position = in_position;
    for (int i = 0; i < MORPHS; i++)
        position += draw.morph_weights[i] * morph_deltas[uint(i) * draw.vertex_count + uint(gl_VertexIndex)].xyz;
#if METHOD == 2
    vec4 first = bone_row(joints.x, 0);
    vec4 real = first * weights.x;
    vec4 dual = bone_row(joints.x, 1) * weights.x;
    for (int i = 1; i < INFLUENCES; i++) {
        vec4 rotation = bone_row(joints[i], 0);
        float weight = dot(first, rotation) < 0.0 ? -weights[i] : weights[i];
        real += rotation * weight;
        dual += bone_row(joints[i], 1) * weight;
    }
    float scale = inversesqrt(dot(real, real));
    real *= scale;
    dual *= scale;
    position = rotate(real, position) + 2.0 * (real.w * dual.xyz - dual.w * real.xyz + cross(real.xyz, dual.xyz));
    vec3 n = rotate(real, in_normal);
    vec3 t = rotate(real, in_tangent.xyz);
#else
    mat3x4 skin = mat3x4(bone_row(joints.x, 0), bone_row(joints.x, 1), bone_row(joints.x, 2));
#if INFLUENCES > 1
    skin *= weights.x;
    for (int i = 1; i < INFLUENCES; i++)
        skin += mat3x4(bone_row(joints[i], 0), bone_row(joints[i], 1), bone_row(joints[i], 2)) * weights[i];
#endif
    position = vec4(position, 1.0) * skin;
    vec3 n = normalize(in_normal * mat3(skin));
    vec3 t = normalize(in_tangent.xyz * mat3(skin));
#endif
#if OUTLINE
    position += n * draw.outline;
#endif
    uv = in_uv;
#if OUTPUTS > 0
    normal = n;
#endif
#if OUTPUTS > 1
    tangent = vec4(t, in_tangent.w);
    world = position;
#endif
    // The depth prepass must arrive at the same position.
    precise vec4 clip = view.view_projection * vec4(position, 1.0);
    gl_Position = clip;
}
