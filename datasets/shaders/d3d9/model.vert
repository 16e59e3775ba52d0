#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants 36
#pragma vary BONES 0 0 1 2
#pragma vary LIGHTS 0 1 2
#pragma vary TANGENT_SPACE 0 1
#pragma vary FOG 0 1
#pragma vary TEXTURE_MATRIX 0 1
#include "d3d9.glsl"

layout(binding = 0) uniform Constants { vec4 c[256]; };

layout(location = 0) in vec4 v0;
layout(location = 1) in vec4 v1;
layout(location = 2) in vec4 v2;
layout(location = 3) in vec4 v3;
layout(location = 4) in vec4 v4;
layout(location = 5) in vec4 v5;
layout(location = 0) out vec4 oT0;
layout(location = 1) out vec4 oD0;
#if TANGENT_SPACE
layout(location = 2) out vec3 oT1;
#endif
#if FOG
layout(location = 3) out float oFog;
#endif

void main() {
    vec4 r0, r1, r2, r3, r4, r5, r6;
#if BONES
    ivec2 a0 = clamp(ivec2(round(mul(v4.xy, c[0].zz))), 0, 190);
    r4 = c[a0.x + 58];
    r5 = c[a0.x + 59];
    r6 = c[a0.x + 60];
#if BONES > 1
    r4 = lrp(v5.xxxx, r4, c[a0.y + 58]);
    r5 = lrp(v5.xxxx, r5, c[a0.y + 59]);
    r6 = lrp(v5.xxxx, r6, c[a0.y + 60]);
#endif
#else
    r4 = c[58];
    r5 = c[59];
    r6 = c[60];
#endif
    r0 = vec4(dp4(v0, r4), dp4(v0, r5), dp4(v0, r6), 1.0);
    r1.xyz = nrm(vec3(dp3(v1.xyz, r4.xyz), dp3(v1.xyz, r5.xyz), dp3(v1.xyz, r6.xyz)));
    r2 = c[21];
#if LIGHTS > 0
    r3.x = dp3(r1.xyz, -c[27].xyz);
    r3.y = slt(0.0, r3.x);
    r3.x = mul(r3.x, r3.y);
    r2.xyz = mad(c[28].xyz, r3.xxx, r2.xyz);
#endif
#if LIGHTS > 1
    r3.xyz = c[32].xyz - r0.xyz;
    r4.z = dp3(r3.xyz, r3.xyz);
    r3.w = rsq(r4.z);
    r4.xy = vec2(1.0, mul(r4.z, r3.w));
    r3.x = max(dp3(r1.xyz, mul(r3.xyz, r3.www)), 0.0);
    r3.x = mul(r3.x, rcp(dp3(r4.xyz, c[34].xyz)));
    r2.xyz = mad(c[33].xyz, r3.xxx, r2.xyz);
#endif
    oD0 = sat(r2);
#if TANGENT_SPACE
    r3.xyz = mad(v1.yzx, v3.zxy, -mul(v1.zxy, v3.yzx));
    r4.xyz = c[2].xyz - v0.xyz;
    oT1 = vec3(dp3(r4.xyz, v3.xyz), mul(dp3(r4.xyz, r3.xyz), v3.w), dp3(r4.xyz, v1.xyz));
#endif
#if TEXTURE_MATRIX
    oT0 = vec4(dp4(v2, c[48]), dp4(v2, c[49]), v2.zw);
#else
    oT0 = v2;
#endif
    r3 = vec4(dp4(r0, c[8]), dp4(r0, c[9]), dp4(r0, c[10]), dp4(r0, c[11]));
#if FOG
    oFog = max(mad(-r3.z, c[16].w, c[16].x), c[16].z);
#endif
    gl_Position = r3;
}
