#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants 12
#pragma vary KIND 0 1 2
#pragma vary THREADS 32 64
#pragma vary FLOAT_CONTROLS 0 2
#include "half.glsl"

layout(local_size_x = THREADS) in;

layout(push_constant) uniform Settings { float epsilon; };
layout(binding = 0) buffer Values { half4 values[]; };
layout(binding = 1) readonly buffer Gains { half4 gains[]; };
layout(binding = 2) readonly buffer Offsets { half4 offsets[]; };

shared float partial[THREADS];

float reduce(float value, bool maximum) {
    uint thread = gl_LocalInvocationIndex;
    barrier();
    partial[thread] = value;
    for (uint stride = THREADS / 2; stride > 0; stride /= 2) {
        barrier();
        if (thread < stride)
            partial[thread] = maximum ? max(partial[thread], partial[thread + stride]) : partial[thread] + partial[thread + stride];
    }
    barrier();
    return partial[0];
}

// Root-mean-square normalisation, layer normalisation or softmax of one row.
void main() {
    uint thread = gl_LocalInvocationIndex, index = gl_GlobalInvocationID.x;
    vec4 x = vec4(values[index]);
#if KIND == 2
    x = exp(x - reduce(max(max(x.x, x.y), max(x.z, x.w)), true));
    values[index] = half4(x / reduce(x.x + x.y + x.z + x.w, false));
#else
#if KIND == 1
    x -= reduce(x.x + x.y + x.z + x.w, false) / float(4 * THREADS);
#endif
    half4 unit = half4(x * inversesqrt(reduce(dot(x, x), false) / float(4 * THREADS) + epsilon));
    values[index] = KIND == 1 ? unit * gains[thread] + offsets[thread] : unit * gains[thread];
#endif
}
