#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants 12 4
#pragma vary OPERATION 0 1 2 3
#pragma vary BROADCAST 0 1
#pragma vary FLOAT_CONTROLS 0 0 1 4
#pragma vary ACTIVATION 0 1 2 3 4 5 6
#include "half.glsl"
#include "activation.glsl"

layout(local_size_x = 64) in;

layout(push_constant) uniform Shape { uint count; uint channel_mask; float alpha; };
layout(binding = 0) readonly buffer First { half4 first[]; };
layout(binding = 1) readonly buffer Second { half4 second[]; };
layout(binding = 2) readonly buffer Third { half4 third[]; };
layout(binding = 3) writeonly buffer Result { half4 result[]; };

void main() {
    uint index = gl_GlobalInvocationID.x;
    if (index >= count)
        return;
    uint other = BROADCAST != 0 ? index & channel_mask : index;
    half4 a = first[index], b = second[other];
#if OPERATION == 0
    half4 value = a + b;
#elif OPERATION == 1
    half4 value = a * b;
#elif OPERATION == 2
    half4 value = a * b + third[other];
#else
    half4 value = half4(vec4(a) * alpha + vec4(b));
#endif
    result[index] = activate(value);
}
