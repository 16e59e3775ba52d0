#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants 12 2
#pragma vary DIAGONALS 0 1
#pragma vary ADAPTIVE 0 1
#pragma vary FLOAT_CONTROLS 0 0 1 2
#pragma vary SQUARED 0 1
#include "half.glsl"

layout(local_size_x = 8, local_size_y = 8) in;
layout(constant_id = 0) const bool SQUARED = false;

layout(push_constant) uniform Pass { float strength; };
layout(binding = 0) uniform sampler2D source;
layout(binding = 1, rgba16f) writeonly uniform image2D target;

half3 load(int x, int y) {
    half3 color = half3(texelFetch(source, ivec2(gl_GlobalInvocationID.xy) + ivec2(x, y), 0).rgb);
    return SQUARED ? color * color : color;
}

void main() {
    half3 center = load(0, 0), left = load(-1, 0), right = load(1, 0), up = load(0, -1), down = load(0, 1);
    half3 ring = left + right + up + down;
    half count = 4.0hf;
#if DIAGONALS
    ring += (load(-1, -1) + load(1, -1) + load(-1, 1) + load(1, 1)) * 0.5hf;
    count = 6.0hf;
#endif
    half amount = half(strength);
#if ADAPTIVE
    half low = min(min(min(left.g, right.g), min(up.g, down.g)), center.g);
    half high = max(max(max(left.g, right.g), max(up.g, down.g)), center.g);
    amount *= sqrt(saturate(min(low, 1.0hf - high) / max(high, 0.001hf)));
#endif
    half3 color = saturate(center + (center * count - ring) * amount);
    imageStore(target, ivec2(gl_GlobalInvocationID.xy), vec4(SQUARED ? sqrt(color) : color, 1.0));
}
