#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants 12 3
#pragma vary NORMAL_MAP 0 1
#pragma vary ATLAS 0 1
#pragma vary ANGLE_FADE 0 1
#pragma vary ROUGHNESS 0 1
#pragma vary SHAPE 0 1 2
#include "common.glsl"
#include "view.glsl"

layout(constant_id = 0) const int SHAPE = 0;

layout(push_constant) uniform Decal { mat4 to_local; vec4 tint; vec4 atlas; float roughness; } decal;
layout(set = 1, binding = 0) uniform sampler2D depth_buffer;
layout(set = 1, binding = 1) uniform sampler2D color_map;
layout(set = 1, binding = 2) uniform sampler2D normal_map;

layout(location = 0) out vec4 out_albedo;
#if NORMAL_MAP
layout(location = 1) out vec4 out_normal;
#endif
#if ROUGHNESS
layout(location = 2) out vec4 out_material;
#endif

void main() {
    vec2 screen = gl_FragCoord.xy * view.texel_size;
    vec3 local = (decal.to_local * vec4(world_position(screen, texture(depth_buffer, screen).r), 1.0)).xyz;
    vec2 uv = local.xy * 0.5 + 0.5;
#if ATLAS
    uv = uv * decal.atlas.xy + decal.atlas.zw;
#endif
    vec4 color = texture(color_map, uv) * decal.tint;
#if ANGLE_FADE
    color.a *= smoothstep(0.2, 0.6, abs(normalize(cross(dFdx(local), dFdy(local))).z));
#endif
#if NORMAL_MAP
    out_normal = vec4(unpack_normal(texture(normal_map, uv).xy) * mat3(decal.to_local) * 0.5 + 0.5, color.a);
#endif
#if ROUGHNESS
    out_material = vec4(decal.roughness, 0.0, 0.0, color.a);
#endif
    if (SHAPE == 0 && any(greaterThan(abs(local), vec3(1.0))))
        discard;
    if (SHAPE == 1 && dot(local, local) > 1.0)
        discard;
    if (SHAPE == 2)
        color.a *= saturate(4.0 - 4.0 * max(length(local.xy), abs(local.z)));
    out_albedo = color;
}
