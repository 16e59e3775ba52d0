#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants 6 2
#pragma vary GUIDED 0 1
#pragma vary WIDE_SUM 0 1
#pragma vary FLOAT_CONTROLS 0 2
#pragma vary RADIUS 1 2
#include "half.glsl"

layout(local_size_x = 8, local_size_y = 8) in;
layout(constant_id = 0) const int RADIUS = 1;

layout(push_constant) uniform Pass { float tolerance; };
layout(binding = 0) uniform sampler2D source;
layout(binding = 1) uniform sampler2D guide;
layout(binding = 2, rgba16f) writeonly uniform image2D target;

shared half4 tile[12][12];

void main() {
    ivec2 origin = ivec2(gl_WorkGroupID.xy) * 8 - 2;
    for (uint i = gl_LocalInvocationIndex; i < 144; i += 64) {
        ivec2 at = ivec2(i % 12, i / 12);
        half3 color = half3(texelFetch(source, origin + at, 0).rgb);
        half key = GUIDED != 0 ? half(texelFetch(guide, origin + at, 0).r) : color.g * 0.5hf + (color.r + color.b) * 0.25hf;
        tile[at.y][at.x] = half4(color, key);
    }
    barrier();
    ivec2 center = ivec2(gl_LocalInvocationID.xy) + 2;
    half key = tile[center.y][center.x].a;
#if WIDE_SUM
#define SUM vec4
#else
#define SUM half4
#endif
    SUM sum = SUM(0.0);
    for (int y = -RADIUS; y <= RADIUS; y++) {
        for (int x = -RADIUS; x <= RADIUS; x++) {
            half4 tap = tile[center.y + y][center.x + x];
            half weight = saturate(1.0hf - abs(tap.a - key) * half(tolerance));
            sum += SUM(tap.rgb, 1.0) * SUM(weight);
        }
    }
    imageStore(target, ivec2(gl_GlobalInvocationID.xy), vec4(sum.rgb / sum.a, 1.0));
}
