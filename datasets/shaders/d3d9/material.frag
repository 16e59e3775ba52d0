#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants 32 3
#pragma vary BUMP 0 1
#pragma vary SPECULAR 0 1
#pragma vary LIGHTMAP 0 1
#pragma vary DETAIL 0 1 2
#pragma vary ENVMAP 0 0 1
#pragma vary SHADOW 0 0 1
#pragma vary ALPHA_FUNC 0 1 2
#pragma vary FOG_MODE 0 1 2
#include "d3d9.glsl"
#include "d3d9_output.glsl"

layout(binding = 0) uniform Constants { vec4 c[32]; };
layout(binding = 1) uniform sampler2D s0;
layout(binding = 2) uniform sampler2D s1;
layout(binding = 3) uniform sampler2D s2;
layout(binding = 4) uniform sampler2D s3;
layout(binding = 5) uniform samplerCube s4;
layout(binding = 6) uniform sampler2D s5;

layout(location = 0) in vec4 t0;
layout(location = 1) in vec4 v0;
layout(location = 2) in vec4 t1;
layout(location = 3) in vec4 t2;
layout(location = 4) in vec4 t3;

void main() {
    vec4 r0, r1, r2, r3, r4;
    r0 = mul(texture(s0, t0.xy), c[1]);
#if DETAIL
    r1 = texture(s3, mul(t0.xy, c[4].xy));
#if DETAIL == 1
    r0.xyz = mul(r0.xyz, r1.xyz) * 2.0;
#else
    r0.xyz = lrp(v0.www, r1.xyz, r0.xyz);
#endif
#endif
    r2 = v0;
    r1 = vec4(0.0, 0.0, 1.0, r0.w);
#if BUMP
    r1 = texture(s1, t0.xy);
    r1.xyz = nrm(mad(r1.xyz, vec3(2.0), vec3(-1.0)));
    r2.w = sat(dp3(r1.xyz, t2.xyz));
    r2.xyz = mad(c[2].xyz, r2.www, r2.xyz);
#endif
#if SHADOW
    r3.xyz = mul(t3.xyz, vec3(rcp(t3.w)));
    r4.x = texture(s5, r3.xy - c[6].xy).x;
    r4.y = texture(s5, r3.xy + c[6].xy).x;
    r3.x = mad(sge(r4.x, r3.z), c[6].z, c[6].w);
    r3.x = mad(sge(r4.y, r3.z), c[6].z, r3.x);
    r2.xyz = mul(r2.xyz, r3.xxx);
#endif
#if LIGHTMAP
    r2.xyz = mad(texture(s2, t0.zw).xyz, c[30].yyy, r2.xyz);
#endif
    r0.xyz = mul(r0.xyz, r2.xyz);
#if SPECULAR
    r3.x = sat(dp3(r1.xyz, nrm(nrm(t1.xyz) + t2.xyz)));
    r3.x = mul(power(r3.x, c[3].w), r1.w);
    r0.xyz = mad(c[3].xyz, r3.xxx, r0.xyz);
#endif
#if ENVMAP
    r3.w = dp3(r1.xyz, t1.xyz) * 2.0;
    r3.xyz = mad(r3.www, r1.xyz, -t1.xyz);
    r0.xyz = mad(texture(s4, r3.xyz).xyz, mul(c[5].xyz, r1.www), r0.xyz);
#endif
    write_output(r0, t1.w);
}
