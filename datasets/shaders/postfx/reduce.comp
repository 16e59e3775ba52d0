#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants 20
#pragma vary OPERATION 0 1 2 3
#pragma vary SIDE 8 16
#pragma vary INPUT 0 1 2
#include "common.glsl"

layout(local_size_x = SIDE, local_size_y = SIDE) in;

layout(push_constant) uniform Pass { vec2 texel; vec2 log_range; };
layout(binding = 0) uniform sampler2D source;
layout(binding = 1, r32f) writeonly uniform image2D target;
layout(binding = 2) buffer Histogram { uint histogram[]; };

const uint THREADS = SIDE * SIDE;
#if OPERATION == 3
shared uint bins[THREADS];
#else
shared float partial[THREADS];
#endif

float combine(float a, float b) { return OPERATION == 0 ? a + b : OPERATION == 1 ? min(a, b) : max(a, b); }

void main() {
    uint index = gl_LocalInvocationIndex;
#if INPUT == 0
    float value = texelFetch(source, ivec2(gl_GlobalInvocationID.xy), 0).r;
#elif INPUT == 1
    float value = log2(luminance(texelFetch(source, ivec2(gl_GlobalInvocationID.xy), 0).rgb) + 1e-4);
#else
    vec4 quad = textureGather(source, (vec2(gl_GlobalInvocationID.xy) * 2.0 + 1.0) * texel);
    float value = combine(combine(quad.x, quad.y), combine(quad.z, quad.w));
#endif
#if OPERATION == 3
    bins[index] = 0;
    barrier();
    atomicAdd(bins[uint(saturate(value * log_range.x + log_range.y) * float(THREADS - 1))], 1u);
    barrier();
    if (bins[index] != 0)
        atomicAdd(histogram[index], bins[index]);
#else
    partial[index] = value;
    for (uint stride = THREADS / 2; stride > 0; stride >>= 1) {
        barrier();
        if (index < stride)
            partial[index] = combine(partial[index], partial[index + stride]);
    }
    if (index == 0)
        imageStore(target, ivec2(gl_WorkGroupID.xy), vec4(OPERATION == 0 ? partial[0] / float(THREADS) : partial[0]));
#endif
}
