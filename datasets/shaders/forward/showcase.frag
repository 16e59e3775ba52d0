#version 450
#extension GL_GOOGLE_include_directive : require
// The hero material: the engine unrolls its lights, each with its own filtered shadow.
#pragma variants 8
#pragma vary LIGHTS 4 8 12 16
#pragma vary TAPS 8 12
#include "common.glsl"
#include "view.glsl"
#include "brdf.glsl"

layout(set = 0, binding = 1) uniform Lights {
    Light lights[16];
    mat4 shadow_matrices[16];
    vec4 disk[6];
};
layout(set = 0, binding = 2) uniform sampler2DShadow shadow_atlas;
layout(set = 1, binding = 0) uniform sampler2D base_map;
layout(set = 1, binding = 1) uniform sampler2D normal_map;

layout(location = 0) in vec3 position;
layout(location = 1) in vec3 normal;
layout(location = 2) in vec2 uv;
layout(location = 3) in vec4 tangent;
layout(location = 0) out vec4 out_color;

float tap_pair(vec3 coord, mat2 spin, vec4 offsets) {
    return texture(shadow_atlas, coord + vec3(spin * offsets.xy, 0.0)) +
           texture(shadow_atlas, coord + vec3(spin * offsets.zw, 0.0));
}

vec3 shadowed_light(Surface surface, mat2 spin, int index) {
    vec4 clip = shadow_matrices[index] * vec4(surface.position, 1.0);
    vec3 coord = clip.xyz / clip.w;
    float lit = tap_pair(coord, spin, disk[0]) + tap_pair(coord, spin, disk[1]) +
                tap_pair(coord, spin, disk[2]) + tap_pair(coord, spin, disk[3]);
#if TAPS > 8
    lit += tap_pair(coord, spin, disk[4]) + tap_pair(coord, spin, disk[5]);
#endif
    return shade_light(surface, lights[index], true) * (lit / float(TAPS));
}

vec3 four_lights(Surface surface, mat2 spin, int first) {
    return shadowed_light(surface, spin, first) + shadowed_light(surface, spin, first + 1) +
           shadowed_light(surface, spin, first + 2) + shadowed_light(surface, spin, first + 3);
}

void main() {
    vec4 base = texture(base_map, uv);
    vec4 detail = texture(normal_map, uv);
    mat3 frame = mat3(tangent.xyz, cross(normal, tangent.xyz) * tangent.w, normal);
    vec3 n = normalize(frame * unpack_normal(detail.xy));
    Surface surface = make_surface(position, n, view.eye, base.rgb, detail.w, detail.z);
    float angle = 2.0 * PI * gradient_noise(gl_FragCoord.xy);
    mat2 spin = mat2(cos(angle), sin(angle), -sin(angle), cos(angle));

    vec3 color = view.ambient * surface.diffuse + shade(surface, view.sun_direction, view.sun_color);
    color += four_lights(surface, spin, 0);
#if LIGHTS > 4
    color += four_lights(surface, spin, 4);
#endif
#if LIGHTS > 8
    color += four_lights(surface, spin, 8);
#endif
#if LIGHTS > 12
    color += four_lights(surface, spin, 12);
#endif
    out_color = vec4(apply_fog(color, position, 3), base.a);
}
