#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants 28 3
#pragma vary TEXTURES 0 1 2
#pragma vary COLORS 0 1
#pragma vary RIM 0 0 1
#pragma vary DISSOLVE 0 0 1
#pragma vary SCROLL 0 1
#pragma vary ALPHA_MODE 0 1 2
#pragma vary FOG 0 1 2 3
#include "common.glsl"
#include "view.glsl"

layout(constant_id = 0) const int ALPHA_MODE = 0;
layout(constant_id = 1) const int FOG = 0;

layout(set = 1, binding = 0) uniform Material {
    vec4 tint;
    vec4 scroll;
    vec3 rim_color;
    float rim_power;
    vec3 edge_color;
    float dissolve;
    float cutoff;
} material;
layout(set = 1, binding = 1) uniform sampler2D maps[3];

layout(location = 0) in vec3 position;
layout(location = 1) in vec3 normal;
layout(location = 2) in vec2 uv;
layout(location = 4) in vec4 vertex_color;
layout(location = 0) out vec4 out_color;

void main() {
    vec4 color = material.tint;
    vec4 coords = uv.xyxy;
#if SCROLL
    coords += fract(material.scroll * view.time);
#endif
#if TEXTURES > 0
    color *= texture(maps[0], coords.xy);
#endif
#if TEXTURES > 1
    color.rgb *= 2.0 * texture(maps[1], coords.zw * 4.0).rgb;
#endif
#if COLORS
    color *= vertex_color;
#endif
#if RIM
    float facing = saturate(dot(normalize(normal), normalize(view.eye - position)));
    color.rgb += material.rim_color * pow(1.0 - facing, material.rim_power);
#endif
#if DISSOLVE
    float left = texture(maps[2], coords.zw).r - material.dissolve;
    if (left < 0.0)
        discard;
    color.rgb = mix(material.edge_color, color.rgb, smoothstep(0.0, 0.05, left));
#endif
    color.rgb = apply_fog(color.rgb, position, FOG);
    if (ALPHA_MODE == 1 && color.a < material.cutoff)
        discard;
    if (ALPHA_MODE == 2)
        color.rgb *= color.a;
    out_color = color;
}
