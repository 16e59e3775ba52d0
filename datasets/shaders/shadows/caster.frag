#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants 20
#pragma vary COVERAGE 0 1 2 3
#pragma vary STORAGE 0 1 2 3 4
#pragma optimize(off)
#include "common.glsl"

layout(push_constant) uniform Caster { float cutoff; float fade; vec2 exponents; };
layout(set = 1, binding = 0) uniform sampler2D base_map;

layout(location = 0) in vec2 uv;
layout(location = 1) in vec3 from_light;
#if STORAGE > 1
layout(location = 0) out vec4 moments;
#endif

void main() {
    float depth = gl_FragCoord.z;
#if STORAGE == 1
    gl_FragDepth = length(from_light);
#elif STORAGE == 2
    vec2 slope = vec2(dFdx(depth), dFdy(depth));
    moments = vec4(depth, depth * depth + 0.25 * dot(slope, slope), 0.0, 0.0);
#elif STORAGE == 3
    vec2 warped = vec2(exp(exponents.x * depth), -exp(-exponents.y * depth));
    moments = vec4(warped, warped * warped);
#elif STORAGE == 4
    vec4 digits = fract(depth * vec4(1.0, 255.0, 65025.0, 16581375.0));
    moments = digits - digits.yzww * vec4(vec3(1.0 / 255.0), 0.0);
#endif
#if COVERAGE & 1
    if (texture(base_map, uv).a < cutoff)
        discard;
#endif
#if COVERAGE & 2
    if (gradient_noise(gl_FragCoord.xy) > fade)
        discard;
#endif
}
