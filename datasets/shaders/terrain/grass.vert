#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants 16 2
#pragma vary BILLBOARD 0 1
#pragma vary GUSTS 0 1
#pragma vary VERTEX_LIGHT 0 1
#pragma vary DISTANCE_FADE 0 1
#pragma vary BENDERS 0 1 2
#include "common.glsl"
#include "view.glsl"

layout(constant_id = 0) const int BENDERS = 0;

layout(set = 1, binding = 0) uniform Field { vec4 benders[4]; vec2 fade; } field;
layout(set = 1, binding = 1) uniform sampler2D gust_map;

layout(location = 0) in vec2 corner;
layout(location = 1) in vec4 root;
layout(location = 2) in uint tint;
layout(location = 0) out vec2 uv;
layout(location = 1) out vec4 color;

void main() {
#if BILLBOARD
    vec2 side = normalize(vec2(view.eye.z - root.z, root.x - view.eye.x));
#else
    vec2 side = vec2(cos(root.w), sin(root.w));
#endif
    vec4 blade = unpackUnorm4x8(tint);
    float size = 0.5 + blade.a;
#if DISTANCE_FADE
    size *= saturate(distance(root.xyz, view.eye) * field.fade.x + field.fade.y);
#endif
    vec3 position = root.xyz + vec3(side.x * corner.x, corner.y, side.y * corner.x) * size;
    float sway = sin(view.time * view.wind.w + root.x + root.z);
#if GUSTS
    sway += 2.0 * textureLod(gust_map, root.xz * 0.02 - view.wind.xz * view.time, 0.0).r;
#endif
    position.xz += view.wind.xz * sway * corner.y;
    for (int i = 0; i < BENDERS; i++) {
        vec2 away = root.xz - field.benders[i].xz;
        position.xz += away * corner.y * saturate(1.0 - length(away) * field.benders[i].w);
    }
    uv = corner + vec2(0.5, 0.0);
    color = vec4(blade.rgb, 1.0);
#if VERTEX_LIGHT
    color.rgb *= view.ambient + view.sun_color * saturate(view.sun_direction.y) * (0.4 + 0.6 * corner.y);
#endif
    gl_Position = view.view_projection * vec4(position, 1.0);
}
