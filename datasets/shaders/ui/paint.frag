#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants 24 3
#pragma vary PAINT 0 1 2 3 4
#pragma vary SHAPE 0 1 2
#pragma vary CLIP_RECT 0 1
#pragma vary EFFECT 0 1 2 3
#include "common.glsl"

layout(constant_id = 0) const int EFFECT = 0;

layout(binding = 0) uniform Style {
    mat4 color_matrix;
    vec4 end_color;
    vec4 border_color;
    vec4 gradient;
    vec4 radii;
    vec2 half_size;
    float border;
} style;
layout(binding = 1) uniform sampler2D image;

layout(location = 0) in vec2 uv;
layout(location = 1) in vec4 tint;
layout(location = 2) in vec4 to_edges;
layout(location = 0) out vec4 out_color;

void main() {
    vec2 from_origin = uv - style.gradient.xy;
#if PAINT == 0
    vec4 color = tint;
#elif PAINT == 1
    vec4 color = tint * texture(image, uv);
#elif PAINT == 2
    vec4 color = mix(tint, style.end_color, saturate(dot(from_origin, style.gradient.zw)));
#elif PAINT == 3
    vec4 color = mix(tint, style.end_color, saturate(length(from_origin * style.gradient.zw)));
#else
    vec4 color = mix(tint, style.end_color, atan(from_origin.y, from_origin.x) / (2.0 * PI) + 0.5);
#endif
#if SHAPE
    vec2 p = (uv * 2.0 - 1.0) * style.half_size;
    vec2 side = p.x > 0.0 ? style.radii.xy : style.radii.zw;
    float radius = p.y > 0.0 ? side.x : side.y;
    vec2 q = abs(p) - style.half_size + radius;
    float outside = min(max(q.x, q.y), 0.0) + length(max(q, 0.0)) - radius;
#if SHAPE == 2
    color = mix(color, style.border_color, saturate(outside + style.border + 0.5));
#endif
    color.a *= saturate(0.5 - outside);
#endif
#if CLIP_RECT
    vec2 inside = saturate(min(to_edges.xy, to_edges.zw) + 0.5);
    color.a *= inside.x * inside.y;
#endif
    if (EFFECT == 1)
        color.rgb *= color.a;
    else if (EFFECT == 2)
        color.rgb = vec3(luminance(color.rgb));
    else if (EFFECT == 3)
        color = saturate(style.color_matrix * color);
    out_color = color;
}
