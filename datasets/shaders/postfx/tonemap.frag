#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants 36 4
#pragma vary BLOOM 0 1
#pragma vary AUTO_EXPOSURE 0 1
#pragma vary VIGNETTE 0 1
#pragma vary FRINGE 0 0 1
#pragma vary GRADING 0 1 2
#pragma vary DITHER 0 1
#pragma vary CURVE 0 1 2 3
#pragma vary ENCODING 0 1 2 3
#include "common.glsl"

layout(constant_id = 0) const int CURVE = 0;
layout(constant_id = 1) const int ENCODING = 0;

layout(binding = 0) uniform Settings {
    vec3 lift;
    float exposure;
    vec3 gain;
    float saturation;
    float bloom;
    float vignette;
    float fringe;
    float white;
} settings;
layout(binding = 1) uniform sampler2D scene;
layout(binding = 2) uniform sampler2D bloom;
layout(binding = 3) uniform sampler3D grading;
layout(binding = 4) readonly buffer Adaptation { float average_luminance; };

layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 out_color;

vec3 shoulder(vec3 x) { return (x * (0.15 * x + 0.05) + 0.004) / (x * (0.15 * x + 0.5) + 0.06) - 0.0667; }

vec3 compress(vec3 x) {
    switch (CURVE) {
    case 1: return x / (1.0 + luminance(x));
    case 2: return saturate(x * (2.51 * x + 0.03) / (x * (2.43 * x + 0.59) + 0.14));
    case 3: return shoulder(2.0 * x) * settings.white;
    default: return saturate(x);
    }
}

vec3 encode(vec3 x) {
    if (ENCODING == 1)
        return linear_to_srgb(x);
    if (ENCODING == 2)
        return pow(x, vec3(1.0 / 2.2));
    if (ENCODING == 3) {
        vec3 y = pow(x * 0.02, vec3(0.1593018));
        return pow((0.8359375 + 18.8515625 * y) / (1.0 + 18.6875 * y), vec3(78.84375));
    }
    return x;
}

void main() {
    vec2 from_center = uv - 0.5;
    vec3 color = texture(scene, uv).rgb;
#if FRINGE
    color.r = texture(scene, uv - from_center * settings.fringe).r;
    color.b = texture(scene, uv + from_center * settings.fringe).b;
#endif
#if BLOOM
    color = mix(color, texture(bloom, uv).rgb, settings.bloom);
#endif
    color *= AUTO_EXPOSURE != 0 ? settings.exposure / (average_luminance + 1e-4) : settings.exposure;
#if VIGNETTE
    color *= saturate(1.0 - dot(from_center, from_center) * settings.vignette);
#endif
    color = compress(color);
#if GRADING == 1
    color = texture(grading, color * (31.0 / 32.0) + 0.5 / 32.0).rgb;
#elif GRADING == 2
    color = max(mix(vec3(luminance(color)), color, settings.saturation) * settings.gain + settings.lift, 0.0);
#endif
    color = encode(color);
#if DITHER
    color += (gradient_noise(gl_FragCoord.xy) - 0.5) / 255.0;
#endif
    out_color = vec4(color, 1.0);
}
