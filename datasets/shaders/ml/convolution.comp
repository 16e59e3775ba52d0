#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants 10 3
#pragma vary KERNEL 1 1 3
#pragma vary DEPTHWISE 0 1
#pragma vary WIDE_SUM 0 1
#pragma vary FLOAT_CONTROLS 0 0 1
#pragma vary ACTIVATION 0 1 2 4
#pragma vary STRIDE 1 2
#include "half.glsl"
#include "activation.glsl"

layout(local_size_x = 8, local_size_y = 8) in;
layout(constant_id = 1) const int STRIDE = 1;

layout(push_constant) uniform Shape { uint width; uint plane; uint slices; };
layout(binding = 0) readonly buffer Source { half4 source[]; };
layout(binding = 1) readonly buffer Weights { half4 weights[]; };
layout(binding = 2) readonly buffer Biases { half4 biases[]; };
layout(binding = 3) writeonly buffer Result { half4 result[]; };

#if WIDE_SUM
#define SUM vec4
#else
#define SUM half4
#endif

void main() {
    uvec3 id = gl_GlobalInvocationID;
    uint inputs = DEPTHWISE != 0 ? 1 : min(slices, 4u);
    uint next = id.z * inputs * KERNEL * KERNEL * (DEPTHWISE != 0 ? 1 : 4);
    SUM sum = SUM(biases[id.z]);
    for (uint slice = 0; slice < inputs; slice++) {
        uint corner = (DEPTHWISE != 0 ? id.z : slice) * plane + (id.y * width + id.x) * STRIDE;
        for (uint y = 0; y < KERNEL; y++) {
            for (uint x = 0; x < KERNEL; x++) {
                SUM value = SUM(source[corner + y * width + x]);
#if DEPTHWISE
                sum += value * SUM(weights[next++]);
#else
                for (int channel = 0; channel < 4; channel++)
                    sum += value[channel] * SUM(weights[next++]);
#endif
            }
        }
    }
    result[id.z * plane + id.y * width + id.x] = activate(half4(sum));
}
