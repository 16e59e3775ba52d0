#version 310 es
#pragma variants 18 2
#pragma vary FILTER 0 1 2
#pragma vary BLOOM 0 1
#pragma vary VIGNETTE 0 1
#pragma vary GRADING 0 1
#pragma vary TONEMAP 0 1
#pragma optimize(off)
precision mediump float;

layout(constant_id = 0) const bool TONEMAP = false;

layout(push_constant) uniform Pass { vec2 texel; float amount; float bloom; float vignette; float exposure; } pass;
layout(binding = 0) uniform mediump sampler2D scene;
layout(binding = 1) uniform mediump sampler2D bloom;
layout(binding = 2) uniform mediump sampler2D grading_strip;

layout(location = 0) in highp vec2 uv;
layout(location = 0) out vec4 out_color;

vec3 grade(vec3 color) {
    float slice = floor(color.b * 15.0);
    highp vec2 coord = (color.rg * 15.0 + 0.5 + vec2(slice * 16.0, 0.0)) / vec2(256.0, 16.0);
    vec3 low = texture(grading_strip, coord).rgb;
    vec3 high = texture(grading_strip, coord + vec2(1.0 / 16.0, 0.0)).rgb;
    return mix(low, high, color.b * 15.0 - slice);
}

void main() {
    vec3 color = texture(scene, uv).rgb;
#if FILTER
    highp vec2 flipped = vec2(pass.texel.x, -pass.texel.y);
    vec3 around = texture(scene, uv - pass.texel).rgb + texture(scene, uv + pass.texel).rgb +
                  texture(scene, uv - flipped).rgb + texture(scene, uv + flipped).rgb;
    color = FILTER == 1 ? color * 0.5 + around * 0.125 : color + (color - around * 0.25) * pass.amount;
#endif
#if BLOOM
    color += texture(bloom, uv).rgb * pass.bloom;
#endif
#if VIGNETTE
    vec2 from_center = uv - 0.5;
    color *= 1.0 - dot(from_center, from_center) * pass.vignette;
#endif
    if (TONEMAP) {
        color *= pass.exposure;
        color = color / (color + 0.155) * 1.019;
    }
#if GRADING
    color = grade(clamp(color, 0.0, 1.0));
#endif
    out_color = vec4(color, 1.0);
}
