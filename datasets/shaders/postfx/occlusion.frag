#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants 4 3
#pragma vary NORMALS_FROM_DEPTH 0 1
#pragma vary NOISE_TEXTURE 0 1
#pragma vary SAMPLES 4 8 16
#include "common.glsl"

layout(constant_id = 0) const int SAMPLES = 8;

layout(binding = 0) uniform Settings { vec4 unproject; vec4 kernel[16]; float radius; float bias; float power; };
layout(binding = 1) uniform sampler2D linear_depths;
layout(binding = 2) uniform sampler2D normals;
layout(binding = 3) uniform sampler2D noise;

layout(location = 0) in vec2 uv;
layout(location = 0) out float out_visibility;

vec3 view_position(vec2 coord) { return vec3(coord * unproject.xy + unproject.zw, 1.0) * textureLod(linear_depths, coord, 0.0).r; }

void main() {
    vec3 position = view_position(uv);
#if NORMALS_FROM_DEPTH
    vec3 n = normalize(cross(dFdy(position), dFdx(position)));
#else
    vec3 n = decode_normal(texture(normals, uv).xy);
#endif
#if NOISE_TEXTURE
    vec2 spin = texelFetch(noise, ivec2(gl_FragCoord.xy) & 3, 0).xy;
#else
    float angle = 2.0 * PI * gradient_noise(gl_FragCoord.xy);
    vec2 spin = vec2(cos(angle), sin(angle));
#endif
    float occlusion = 0.0;
    for (int i = 0; i < SAMPLES; i++) {
        vec3 ray = view_position(uv + reflect(kernel[i].xy, spin) * radius / position.z) - position;
        occlusion += max(dot(ray, n) - bias * position.z, 0.0) / (dot(ray, ray) + 0.01);
    }
    out_visibility = pow(saturate(1.0 - occlusion / float(SAMPLES)), power);
}
