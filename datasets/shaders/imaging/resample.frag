#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants 16
#pragma vary KERNEL 0 1 2
#pragma vary VERTICAL 0 1
#pragma vary DERING 0 1
#pragma vary FLOAT_CONTROLS 0 0 1
#include "half.glsl"

layout(binding = 0) uniform sampler2D source;

layout(location = 0) in vec2 pixel;
layout(location = 0) out vec4 out_color;

half4 weights(half t) {
#if KERNEL == 0
    return half4(t * (t * (1.0hf - 0.5hf * t) - 0.5hf), t * t * (1.5hf * t - 2.5hf) + 1.0hf,
                 t * (t * (2.0hf - 1.5hf * t) + 0.5hf), t * t * (0.5hf * t - 0.5hf));
#elif KERNEL == 1
    half s = 1.0hf - t;
    return half4(s * s * s, t * t * (3.0hf * t - 6.0hf) + 4.0hf, s * s * (3.0hf * s - 6.0hf) + 4.0hf, t * t * t) * 0.16667hf;
#else
    half4 x = half4(t + 1.0hf, t, 1.0hf - t, 2.0hf - t);
    half4 base = x * x * 0.4hf - 1.0hf, window = x * x * 0.25hf - 1.0hf;
    half4 w = (base * base * 1.5625hf - 0.5625hf) * window * window;
    return w / (w.x + w.y + w.z + w.w);
#endif
}

void main() {
    ivec2 base = ivec2(floor(pixel)), along = ivec2(1 - VERTICAL, VERTICAL);
    half4 w = weights(half(fract(pixel[VERTICAL])));
    half3 taps[4];
    half3 color = half3(0.0hf);
    for (int i = 0; i < 4; i++) {
        taps[i] = half3(texelFetch(source, base + along * (i - 1), 0).rgb);
        color += taps[i] * w[i];
    }
#if DERING
    color = clamp(color, min(taps[1], taps[2]), max(taps[1], taps[2]));
#endif
    out_color = vec4(color, 1.0);
}
