#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants 36
#pragma vary SOURCE 0 1 2
#pragma vary TRANSFORM 0 1 2
#pragma vary SNAP 0 1
#pragma vary LINEAR_COLOR 0 1
#pragma vary CLIP_RECT 0 1
#pragma optimize(off)
#include "common.glsl"

struct Sprite { vec4 rect; vec4 uv_rect; uint color; float angle; };

layout(push_constant) uniform Canvas { mat4 projection; vec2 scale; vec2 offset; vec4 clip_rect; vec2 half_size; } canvas;
layout(binding = 0) readonly buffer Sprites { Sprite sprites[]; };

#if SOURCE == 0
layout(location = 0) in vec2 in_position;
layout(location = 1) in vec2 in_uv;
layout(location = 2) in vec4 in_color;
#endif
layout(location = 0) out vec2 uv;
layout(location = 1) out vec4 color;
#if CLIP_RECT
layout(location = 2) out vec4 to_edges;
#endif

void main() {
#if SOURCE == 0
    vec2 position = in_position;
    uv = in_uv;
    color = in_color;
#else
    Sprite sprite = sprites[gl_InstanceIndex];
    vec2 corner = vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1);
    vec2 local = corner * sprite.rect.zw;
#if SOURCE == 2
    float s = sin(sprite.angle), c = cos(sprite.angle);
    local = mat2(c, s, -s, c) * (local - 0.5 * sprite.rect.zw);
#endif
    vec2 position = sprite.rect.xy + local;
    uv = mix(sprite.uv_rect.xy, sprite.uv_rect.zw, corner);
    color = unpackUnorm4x8(sprite.color);
#endif
#if LINEAR_COLOR
    color.rgb = srgb_to_linear(color.rgb);
#endif
#if CLIP_RECT
    to_edges = vec4(position - canvas.clip_rect.xy, canvas.clip_rect.zw - position);
#endif
#if TRANSFORM == 0
    gl_Position = vec4(position * canvas.scale + canvas.offset, 0.0, 1.0);
#elif TRANSFORM == 1
    gl_Position = canvas.projection * vec4(position, 0.0, 1.0);
#else
    gl_Position = canvas.projection[3] + vec4(position * canvas.scale * canvas.projection[3].w, 0.0, 0.0);
#endif
#if SNAP
    gl_Position.xy = round(gl_Position.xy * canvas.half_size) / canvas.half_size;
#endif
}
