#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants 12 2
#pragma vary ROWS 1 2 4
#pragma vary WEIGHT_BITS 16 8 4
#pragma vary WIDE_SUM 0 1
#pragma vary ACTIVATION 0 1 6
#include "half.glsl"
#include "activation.glsl"

layout(local_size_x = 64) in;

layout(push_constant) uniform Shape { uint depth; uint columns; };
layout(binding = 0) readonly buffer Activations { half activations[]; };
layout(binding = 1) readonly buffer Weights {
#if WEIGHT_BITS == 16
    half4 weights[];
#elif WEIGHT_BITS == 8
    i8vec4 weights[];
#else
    uint16_t weights[];
#endif
};
layout(binding = 2) readonly buffer Scales { half scales[]; };
layout(binding = 3) writeonly buffer Result { half4 result[]; };

#if WIDE_SUM
#define SUM vec4
#else
#define SUM half4
#endif

half4 load_weights(uint index) {
#if WEIGHT_BITS == 16
    return weights[index];
#elif WEIGHT_BITS == 8
    return half4(weights[index]) * scales[index / 8];
#else
    return (half4((uvec4(weights[index]) >> uvec4(0, 4, 8, 12)) & 15u) - 8.0hf) * scales[index / 8];
#endif
}

void main() {
    uint column = gl_GlobalInvocationID.x, first_row = gl_WorkGroupID.y * ROWS;
    SUM sums[ROWS];
    for (int row = 0; row < ROWS; row++)
        sums[row] = SUM(0.0);
    for (uint k = 0; k < min(depth, 16u); k++) {
        SUM w = SUM(load_weights(k * columns + column));
        for (int row = 0; row < ROWS; row++)
            sums[row] += SUM(activations[(first_row + row) * depth + k]) * w;
    }
    for (int row = 0; row < ROWS; row++)
        result[(first_row + row) * columns + column] = activate(half4(sums[row]));
}
