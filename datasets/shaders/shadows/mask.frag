#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants 12 4
#pragma vary FILTER 0 1 2
#pragma vary CONTACT 0 0 1
#pragma vary FADE 0 1
#pragma vary CASCADES 1 2 3 4
#pragma vary WIDTH 1 2 3 4
#include "common.glsl"
#include "view.glsl"
#include "shadow.glsl"

layout(constant_id = 0) const int CASCADES = 4;
layout(constant_id = 1) const int WIDTH = 2;

layout(push_constant) uniform Pass { vec3 contact_step; float light_size; vec2 fade; };
layout(set = 1, binding = 0) uniform sampler2D depth_buffer;
layout(set = 1, binding = 1) uniform sampler2DArray shadow_values;

layout(location = 0) in vec2 uv;
layout(location = 0) out float out_lit;

vec2 spiral(int index, int count) {
    float angle = float(index) * 2.399963;
    return sqrt((float(index) + 0.5) / float(count)) * vec2(cos(angle), sin(angle));
}

float soft_shadow(vec3 coord, float layer) {
    vec2 blockers = vec2(0.0);
    for (int i = 0; i < WIDTH * 2; i++) {
        float depth = textureLod(shadow_values, vec3(coord.xy + spiral(i, WIDTH * 2) * light_size, layer), 0.0).r;
        if (depth < coord.z)
            blockers += vec2(depth, 1.0);
    }
    if (blockers.y == 0.0)
        return 1.0;
    float radius = light_size * (coord.z * blockers.y / blockers.x - 1.0);
    float lit = 0.0;
    for (int i = 0; i < WIDTH * 3; i++) {
        vec4 tap = vec4(coord.xy + spiral(i, WIDTH * 3) * radius, layer, coord.z);
        lit += textureGrad(shadow_map, tap, vec2(0.0), vec2(0.0));
    }
    return lit / float(WIDTH * 3);
}

float variance_shadow(vec3 coord, float layer) {
    vec2 moments = textureLod(shadow_values, vec3(coord.xy, layer), float(WIDTH - 1)).xy;
    float variance = max(moments.y - moments.x * moments.x, 2e-5);
    float behind = coord.z - moments.x;
    return behind <= 0.0 ? 1.0 : smoothstep(0.2, 1.0, variance / (variance + behind * behind));
}

void main() {
    float depth = texture(depth_buffer, uv).r;
    vec3 position = world_position(uv, depth);
    float range = linear_depth(depth);
#if FILTER == 0
    float lit = sun_shadow(position, range, CASCADES, WIDTH);
#else
    int cascade = 0;
    while (cascade < CASCADES - 1 && range > cascades.splits[cascade])
        cascade++;
    vec3 coord = (cascades.matrices[cascade] * vec4(position, 1.0)).xyz;
    float lit = FILTER == 1 ? soft_shadow(coord, float(cascade)) : variance_shadow(coord, float(cascade));
#endif
#if CONTACT
    vec3 at = vec3(uv, depth);
    for (int i = 0; i < 6 && lit > 0.0; i++) {
        at += contact_step;
        if (textureLod(depth_buffer, at.xy, 0.0).r > at.z)
            lit *= float(i) / 6.0;
    }
#endif
#if FADE
    lit = mix(lit, 1.0, saturate(range * fade.x + fade.y));
#endif
    out_lit = lit;
}
