#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants 4 3
#pragma vary JITTER 0 1
#pragma vary PROBE 0 1
#pragma vary STEPS 8 12 16
#pragma vary REFINEMENTS 0 3
#include "common.glsl"
#include "view.glsl"

layout(constant_id = 0) const int STEPS = 8;
layout(constant_id = 1) const int REFINEMENTS = 0;

layout(push_constant) uniform Pass { float reach; float thickness; };
layout(set = 1, binding = 0) uniform sampler2D depth_buffer;
layout(set = 1, binding = 1) uniform sampler2D normals;
layout(set = 1, binding = 2) uniform sampler2D scene;
layout(set = 1, binding = 3) uniform samplerCube probe;

layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 out_color;

void main() {
    float depth = textureLod(depth_buffer, uv, 0.0).r;
    vec3 position = world_position(uv, depth);
    vec3 ray = reflect(normalize(position - view.eye), decode_normal(textureLod(normals, uv, 0.0).xy));
    vec4 end = view.view_projection * vec4(position + ray * reach, 1.0);
    vec3 at = vec3(uv, depth);
    vec3 stride = (vec3(end.xy / end.w * 0.5 + 0.5, end.z / end.w) - at) / float(STEPS);
#if JITTER
    at += stride * gradient_noise(gl_FragCoord.xy);
#endif
    bool hit = false;
    for (int i = 0; i < STEPS && !hit; i++) {
        at += stride;
        float behind = textureLod(depth_buffer, at.xy, 0.0).r - at.z;
        hit = behind > 0.0 && behind < thickness;
    }
    vec4 color = vec4(0.0);
    if (hit) {
        for (int i = 0; i < REFINEMENTS; i++) {
            stride *= 0.5;
            at += textureLod(depth_buffer, at.xy, 0.0).r > at.z ? -stride : stride;
        }
        vec2 edge = saturate(10.0 * min(at.xy, 1.0 - at.xy));
        color = vec4(textureLod(scene, at.xy, 0.0).rgb, edge.x * edge.y);
    }
#if PROBE
    color.rgb = mix(textureLod(probe, ray, 0.0).rgb, color.rgb, color.a);
#endif
    out_color = color;
}
