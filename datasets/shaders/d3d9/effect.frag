#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants 24
#pragma vary TAPS 1 2 4
#pragma vary DISTORT 0 1
#pragma vary GRADE 0 1 2 3
#include "d3d9.glsl"

layout(binding = 0) uniform Constants { vec4 c[32]; };
layout(binding = 1) uniform sampler2D s0;
layout(binding = 2) uniform sampler2D s1;

layout(location = 0) in vec4 t0;
layout(location = 0) out vec4 oC0;

void main() {
    vec4 r0, r1, r2;
    r1.xy = t0.xy;
#if DISTORT
    r2 = texture(s1, t0.zw);
    r2.xy = mul(r2.xy - 0.5, r2.ww) * 2.0;
    r1.xy = mad(r2.xy, c[8].xy, r1.xy);
#endif
    r0 = mul(texture(s0, r1.xy), c[0].zzzz);
#if TAPS > 1
    r0 = mad(texture(s0, r1.xy + c[1].xy), c[1].zzzz, r0);
#endif
#if TAPS > 2
    r0 = mad(texture(s0, r1.xy + c[2].xy), c[2].zzzz, r0);
    r0 = mad(texture(s0, r1.xy + c[3].xy), c[3].zzzz, r0);
#endif
    r1.x = dp3(r0.xyz, vec3(0.3, 0.59, 0.11));
#if GRADE == 1
    r0.xyz = mul(lrp(c[9].www, r0.xyz, r1.xxx), c[9].xyz);
#elif GRADE == 2
    r1.y = cmp(r1.x - c[10].x, c[10].y, 0.0);
    r0.xyz = mul(r0.xyz, r1.yyy) * 0.5;
#elif GRADE == 3
    r1.y = mul(mad(r1.x, c[11].x, 1.0), rcp(r1.x + 1.0));
    r0.xyz = mul(r0.xyz, r1.yyy);
    r0.xyz = vec3(power(r0.x, c[11].y), power(r0.y, c[11].y), power(r0.z, c[11].y));
#endif
    oC0 = r0;
}
