#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants 40 3
#pragma vary NORMAL_MAP 0 1 1
#pragma vary DETAIL 0 0 1
#pragma vary MATERIAL_MAP 0 1
#pragma vary MOTION 0 1
#pragma vary EMISSIVE 0 0 1
#pragma vary WETNESS 0 0 1
#pragma vary TWO_SIDED 0 1
#pragma vary COVERAGE 0 1 2
#pragma vary OCTAHEDRAL 0 1
#include "common.glsl"
#include "view.glsl"

layout(constant_id = 0) const bool TWO_SIDED = false;
layout(constant_id = 1) const int COVERAGE = 0;
layout(constant_id = 2) const bool OCTAHEDRAL = false;

layout(push_constant) uniform Material {
    vec4 base_color;
    vec3 emissive;
    float metallic;
    float roughness;
    float cutoff;
    float detail_scale;
    float wetness;
    uint shading_model;
} material;
layout(set = 1, binding = 0) uniform sampler linear;
layout(set = 1, binding = 1) uniform texture2D maps[5];

layout(location = 0) in vec4 previous_clip;
layout(location = 1) in vec3 normal;
layout(location = 2) in vec2 uv;
layout(location = 3) in vec4 tangent;
layout(location = 0) out vec4 out_albedo;
layout(location = 1) out vec4 out_normal;
layout(location = 2) out vec4 out_material;
#if EMISSIVE
layout(location = 3) out vec3 out_emissive;
#endif
#if MOTION
layout(location = 4) out vec2 out_motion;
#endif

#define SAMPLE(index, coord) texture(sampler2D(maps[index], linear), coord)

void main() {
    vec4 base = material.base_color * SAMPLE(0, uv);
    vec3 n = normal;
#if NORMAL_MAP
    vec3 bump = unpack_normal(SAMPLE(1, uv).xy);
#endif
#if DETAIL
    vec4 detail = SAMPLE(2, uv * material.detail_scale);
    base.rgb *= detail.z * 2.0;
#if NORMAL_MAP
    bump.xy += detail.xy * 2.0 - 1.0;
#endif
#endif
#if NORMAL_MAP
    n = bump.x * tangent.xyz + bump.y * tangent.w * cross(n, tangent.xyz) + bump.z * n;
#endif
    n = normalize(TWO_SIDED && !gl_FrontFacing ? -n : n);
    vec3 orm = vec3(1.0, material.roughness, material.metallic);
#if MATERIAL_MAP
    orm *= SAMPLE(3, uv).rgb;
#endif
#if WETNESS
    float wet = material.wetness * saturate(n.y * 2.0) * orm.x;
    base.rgb *= mix(1.0, 0.4, wet * (1.0 - orm.z));
    orm.y = mix(orm.y, 0.08, wet);
#endif
#if EMISSIVE
    out_emissive = material.emissive * SAMPLE(4, uv).rgb * view.exposure;
#endif
#if MOTION
    out_motion = previous_clip.xy / previous_clip.w * 0.5 + 0.5 - gl_FragCoord.xy * view.texel_size;
#endif
    if (COVERAGE == 1 && base.a < material.cutoff)
        discard;
    if (COVERAGE == 2 && base.a < gradient_noise(gl_FragCoord.xy))
        discard;
    out_albedo = vec4(base.rgb, orm.x);
    out_normal = vec4(OCTAHEDRAL ? vec3(encode_normal(n), 0.0) : n * 0.5 + 0.5, 0.0);
    out_material = vec4(orm.yz, float(material.shading_model & 15u) / 255.0, 1.0);
}
