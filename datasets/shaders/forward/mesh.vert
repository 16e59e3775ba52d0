#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants 100
#pragma vary INSTANCED 0 1
#pragma vary TANGENTS 0 1
#pragma vary COLORS 0 1
#pragma vary UV_SETS 1 2
#pragma vary UV_TRANSFORM 0 1
#pragma vary MOTION 0 0 1
#pragma vary QUANTIZED 0 0 1
#pragma vary WIND 0 0 0 1
#include "common.glsl"
#include "view.glsl"

layout(push_constant) uniform Object {
    mat4 model;
    vec4 uv_transform;
    vec4 bounds_min;
    vec4 bounds_size;
} object;
layout(set = 1, binding = 0) readonly buffer Instances { mat4 instances[]; };

layout(location = 0) in vec3 in_position;
layout(location = 1) in vec3 in_normal;
layout(location = 2) in vec2 in_uv;
layout(location = 0) out vec3 position;
layout(location = 1) out vec3 normal;
layout(location = 2) out vec2 uv;
#if TANGENTS
layout(location = 3) in vec4 in_tangent;
layout(location = 3) out vec4 tangent;
#endif
#if COLORS
layout(location = 4) in vec4 in_color;
layout(location = 4) out vec4 color;
#endif
#if UV_SETS > 1
layout(location = 5) in vec2 in_lightmap_uv;
layout(location = 5) out vec2 lightmap_uv;
#endif
#if MOTION
layout(location = 6) out vec4 previous_clip;
#endif

void main() {
#if INSTANCED
    mat4 model = instances[gl_InstanceIndex];
#else
    mat4 model = object.model;
#endif
#if QUANTIZED
    vec3 local = object.bounds_min.xyz + in_position * object.bounds_size.xyz;
    vec3 local_normal = decode_normal(in_normal.xy);
#else
    vec3 local = in_position;
    vec3 local_normal = in_normal;
#endif
    vec3 world = (model * vec4(local, 1.0)).xyz;
#if WIND
    world += view.wind.xyz * local.y * local.y * sin(view.time * view.wind.w + dot(world.xz, vec2(0.7, 0.4)));
#endif
    position = world;
    normal = normalize(mat3(model) * local_normal);
#if UV_TRANSFORM
    uv = in_uv * object.uv_transform.xy + object.uv_transform.zw;
#else
    uv = in_uv;
#endif
#if TANGENTS
    tangent = vec4(normalize(mat3(model) * in_tangent.xyz), in_tangent.w);
#endif
#if COLORS
    color = in_color;
#endif
#if UV_SETS > 1
    lightmap_uv = in_lightmap_uv;
#endif
#if MOTION
    previous_clip = view.previous_view_projection * vec4(world, 1.0);
#endif
    gl_Position = view.view_projection * vec4(world, 1.0);
}
