#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants 10 2
#pragma vary REFRACTION 0 1
#pragma vary PLANAR 0 1
#pragma vary FOAM 0 1
#pragma vary GLINT 0 1
#pragma vary OCTAVES 1 2 3
#include "common.glsl"
#include "view.glsl"

layout(constant_id = 0) const int OCTAVES = 2;

layout(set = 1, binding = 0) uniform Water {
    vec4 waves[3];
    vec3 deep_color;
    float distortion;
    vec3 absorption;
    float foam_depth;
} water;
layout(set = 1, binding = 1) uniform sampler2D ripples;
layout(set = 1, binding = 2) uniform sampler2D scene;
layout(set = 1, binding = 3) uniform sampler2D depth_buffer;
layout(set = 1, binding = 4) uniform sampler2D mirror;
layout(set = 1, binding = 5) uniform samplerCube sky;

layout(location = 0) in vec3 position;
layout(location = 0) out vec4 out_color;

void main() {
    vec2 slope = vec2(0.0);
    for (int i = 0; i < OCTAVES; i++) {
        vec4 wave = water.waves[i];
        slope += (texture(ripples, position.xz * wave.z + wave.xy * view.time).xy * 2.0 - 1.0) * wave.w;
    }
    vec3 n = normalize(vec3(slope.x, 1.0, slope.y));
    vec3 ray = normalize(position - view.eye);
    vec2 screen = gl_FragCoord.xy * view.texel_size + slope * water.distortion;
    float depth = max(linear_depth(texture(depth_buffer, screen).r) - 1.0 / gl_FragCoord.w, 0.0);
    vec3 below = water.deep_color;
#if REFRACTION
    below = mix(below, texture(scene, screen).rgb, exp2(-water.absorption * depth));
#endif
#if PLANAR
    vec3 above = texture(mirror, screen).rgb;
#else
    vec3 above = texture(sky, reflect(ray, n)).rgb;
#endif
    vec3 color = mix(below, above, 0.02 + 0.98 * pow(1.0 - saturate(dot(-ray, n)), 5.0));
#if GLINT
    color += view.sun_color * pow(saturate(dot(reflect(ray, n), view.sun_direction)), 256.0);
#endif
#if FOAM
    color += texture(ripples, position.xz * 0.3).a * (1.0 - smoothstep(0.0, water.foam_depth, depth));
#endif
    out_color = vec4(color, saturate(depth * 4.0));
}
