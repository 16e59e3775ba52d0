#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants 40 2
#pragma vary TRANSFORM 0 1 2
#pragma vary ALPHA_TEST 0 1
#pragma vary NORMAL_BIAS 0 1
#pragma vary WIND 0 1
#pragma vary PROJECTION 0 0 1 2
#pragma vary PANCAKE 0 1
#include "common.glsl"

layout(constant_id = 0) const bool PANCAKE = false;

layout(binding = 0) uniform Light {
    mat4 view_projection;
    vec3 position;
    float inverse_range;
    vec3 direction;
    float normal_bias;
    vec4 wind;
} light;
layout(push_constant) uniform Object { mat4 model; };

layout(location = 0) in vec3 in_position;
layout(location = 1) in vec3 in_normal;
#if ALPHA_TEST
layout(location = 2) in vec2 in_uv;
layout(location = 0) out vec2 uv;
#endif
#if TRANSFORM == 1
layout(location = 3) in mat3x4 instance;
#elif TRANSFORM == 2
layout(location = 3) in vec4 rotation;
layout(location = 4) in vec4 placement;
#endif
#if PROJECTION == 1
layout(location = 1) out vec3 from_light;
#endif

void main() {
#if TRANSFORM == 0
    vec3 position = (model * vec4(in_position, 1.0)).xyz;
    vec3 normal = mat3(model) * in_normal;
#elif TRANSFORM == 1
    vec3 position = vec4(in_position, 1.0) * instance;
    vec3 normal = in_normal * mat3(instance);
#else
    vec3 position = rotate(rotation, in_position * placement.w) + placement.xyz;
    vec3 normal = rotate(rotation, in_normal);
#endif
#if WIND
    position += light.wind.xyz * in_position.y * sin(light.wind.w + position.x);
#endif
#if NORMAL_BIAS
    float facing = dot(normal, light.direction);
    position -= normal * light.normal_bias * sqrt(saturate(1.0 - facing * facing));
#endif
#if ALPHA_TEST
    uv = in_uv;
#endif
    vec4 clip = light.view_projection * vec4(position, 1.0);
#if PROJECTION == 1
    from_light = (position - light.position) * light.inverse_range;
#elif PROJECTION == 2
    float range = length(clip.xyz);
    clip = vec4(clip.xy / (clip.z + range), range * light.inverse_range, 1.0);
#endif
    if (PANCAKE)
        clip.z = max(clip.z, 0.0);
    gl_Position = clip;
}
