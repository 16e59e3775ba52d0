#version 450
#extension GL_GOOGLE_include_directive : require
// A camera pipeline from linear sensor values to display colour.
#pragma variants 24 2
#pragma vary SHADING 0 1
#pragma vary MATRIX 0 1 2
#pragma vary SATURATION 0 1
#pragma vary OUTPUT 0 1 2
#pragma vary FLOAT_CONTROLS 0 0 0 1 3
#pragma vary CURVE 0 1 2
#include "half.glsl"

layout(local_size_x = 8, local_size_y = 8) in;
layout(constant_id = 0) const int CURVE = 0;

layout(push_constant) uniform Frame { mat3 color_matrix; vec4 gains; vec2 inverse_size; float saturation; uint pitch; } frame;
layout(binding = 0) readonly buffer Sensor { half4 pixels[]; };
layout(binding = 1) writeonly buffer Output {
#if OUTPUT == 0
    half4 developed[];
#else
    uint developed[];
#endif
};

void main() {
    uint index = gl_GlobalInvocationID.y * frame.pitch + gl_GlobalInvocationID.x;
    half3 color = pixels[index].rgb * half3(frame.gains.rgb) - half(frame.gains.a);
#if SHADING
    half2 from_center = half2(vec2(gl_GlobalInvocationID.xy) * frame.inverse_size - 0.5);
    half radius = dot(from_center, from_center);
    color *= 1.0hf + radius * (0.8hf + radius * 1.3hf);
#endif
#if MATRIX == 1
    color = f16mat3(frame.color_matrix) * color;
#elif MATRIX == 2
    color = half3(frame.color_matrix * vec3(color));
#endif
    half luma = dot(color, half3(0.299hf, 0.587hf, 0.114hf));
#if SATURATION
    color = luma + (color - luma) * half(frame.saturation);
#endif
    color = saturate(color);
    if (CURVE == 1)
        color = color * color * (3.0hf - 2.0hf * color);
    if (CURVE == 2)
        color = pow(color, half3(0.4545hf));
#if OUTPUT == 0
    developed[index] = half4(color, 1.0hf);
#elif OUTPUT == 1
    developed[index] = packUnorm4x8(vec4(color, 1.0));
#else
    half3 yuv = half3(luma * 0.859hf + 0.0627hf, (color.br - luma) * half2(0.496hf, 0.627hf) + 0.5hf);
    developed[index] = packUnorm4x8(vec4(yuv, 1.0));
#endif
}
