#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants 20
#pragma vary FILTER 0 1 2
#pragma vary THRESHOLD 0 1
#pragma vary ANTI_FLICKER 0 1
#pragma vary ACCUMULATE 0 1
#include "common.glsl"

layout(push_constant) uniform Pass { vec2 texel; float threshold; float knee; float scatter; };
layout(binding = 0) uniform sampler2D source;
layout(binding = 1) uniform sampler2D finer;

layout(location = 0) in vec2 uv;
layout(location = 0) out vec3 out_color;

vec4 tap(float x, float y, float weight) {
    vec3 color = texture(source, uv + texel * vec2(x, y)).rgb;
#if ANTI_FLICKER
    weight /= 1.0 + luminance(color);
#endif
    return vec4(color * weight, weight);
}

vec4 corners(float r, float weight) {
    return tap(-r, -r, weight) + tap(r, -r, weight) + tap(-r, r, weight) + tap(r, r, weight);
}

vec4 sides(float r, float weight) {
    return tap(-r, 0.0, weight) + tap(r, 0.0, weight) + tap(0.0, -r, weight) + tap(0.0, r, weight);
}

void main() {
#if FILTER == 0
    vec4 sum = corners(1.0, 0.25);
#elif FILTER == 1
    vec4 sum = tap(0.0, 0.0, 0.25) + sides(1.0, 0.125) + corners(1.0, 0.0625);
#else
    vec4 sum = tap(0.0, 0.0, 0.125) + corners(1.0, 0.125) + sides(2.0, 0.0625) + corners(2.0, 0.03125);
#endif
    vec3 color = sum.rgb / sum.a;
#if THRESHOLD
    float brightness = max(color.r, max(color.g, color.b));
    float soft = clamp(brightness - threshold + knee, 0.0, 2.0 * knee);
    color *= max(soft * soft / (4.0 * knee + 1e-4), brightness - threshold) / max(brightness, 1e-4);
#endif
#if ACCUMULATE
    color = mix(texture(finer, uv).rgb, color, scatter);
#endif
    out_color = color;
}
