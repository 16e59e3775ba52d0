#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants 36 3
#pragma vary NORMAL_MAP 0 1 1
#pragma vary PARALLAX 0 0 0 0 1
#pragma vary MATERIAL_MAP 0 1
#pragma vary EMISSIVE 0 0 1
#pragma vary ALPHA_TEST 0 0 1
#pragma vary AMBIENT 0 1 2
#pragma vary CLEAR_COAT 0 0 0 1
#pragma vary LIGHTS 0 0 0 1 1 2 4
#pragma vary SHADOW_WIDTH 0 0 1 2 3
#pragma vary FOG 0 1 2 3
#include "common.glsl"
#include "view.glsl"
#include "brdf.glsl"
#include "shadow.glsl"

layout(constant_id = 0) const int LIGHTS = 0;
layout(constant_id = 1) const int SHADOW_WIDTH = 0;
layout(constant_id = 2) const int FOG = 0;

layout(set = 0, binding = 3) uniform Lights { Light lights[8]; vec4 harmonics[9]; };
layout(set = 0, binding = 4) uniform samplerCube environment;
layout(set = 0, binding = 5) uniform sampler2D brdf_table;
layout(set = 1, binding = 0) uniform Material {
    vec4 base_color;
    vec3 emissive;
    float metallic;
    float roughness;
    float cutoff;
    float height_scale;
    float coat;
} material;
layout(set = 1, binding = 1) uniform sampler2D base_map;
layout(set = 1, binding = 2) uniform sampler2D normal_map;
layout(set = 1, binding = 3) uniform sampler2D material_map;
layout(set = 1, binding = 4) uniform sampler2D emissive_map;

layout(location = 0) in vec3 position;
layout(location = 1) in vec3 normal;
layout(location = 2) in vec2 in_uv;
layout(location = 3) in vec4 tangent;
layout(location = 0) out vec4 out_color;

vec2 parallax(vec2 uv, vec3 ray) {
    vec2 stride = ray.xy / max(ray.z, 0.2) * material.height_scale / 8.0;
    for (float depth = 0.0; depth < 1.0; depth += 0.125) {
        if (textureLod(normal_map, uv, 0.0).a <= depth)
            break;
        uv -= stride;
    }
    return uv;
}

vec3 irradiance(vec3 n) {
    return harmonics[0].rgb + harmonics[1].rgb * n.y + harmonics[2].rgb * n.z + harmonics[3].rgb * n.x +
           harmonics[4].rgb * (n.x * n.y) + harmonics[5].rgb * (n.y * n.z) +
           harmonics[6].rgb * (3.0 * n.z * n.z - 1.0) + harmonics[7].rgb * (n.z * n.x) +
           harmonics[8].rgb * (n.x * n.x - n.y * n.y);
}

void main() {
    vec3 n = normalize(normal);
    mat3 frame = mat3(tangent.xyz, cross(n, tangent.xyz) * tangent.w, n);
    vec2 uv = in_uv;
#if PARALLAX
    uv = parallax(uv, normalize((view.eye - position) * frame));
#endif
    vec4 base = material.base_color * texture(base_map, uv);
#if NORMAL_MAP
    n = normalize(frame * unpack_normal(texture(normal_map, uv).xy));
#endif
    vec3 orm = vec3(1.0, material.roughness, material.metallic);
#if MATERIAL_MAP
    orm *= texture(material_map, uv).rgb;
#endif
    Surface surface = make_surface(position, n, view.eye, base.rgb, orm.z, orm.y);

    vec3 sun = view.sun_color;
    if (SHADOW_WIDTH > 0)
        sun *= sun_shadow(position, 1.0 / gl_FragCoord.w, 4, SHADOW_WIDTH);
    vec3 color = shade(surface, view.sun_direction, sun);
#if CLEAR_COAT
    Surface coat = Surface(position, normalize(normal), surface.to_eye, vec3(0.0), vec3(0.04), 0.1);
    color = color * (1.0 - 0.04 * material.coat) + shade(coat, view.sun_direction, sun) * material.coat;
#endif
    for (int i = 0; i < LIGHTS; i++)
        color += shade_light(surface, lights[i], true);

#if AMBIENT == 0
    color += view.ambient * surface.diffuse * orm.x;
#else
    color += irradiance(n) * surface.diffuse * orm.x;
#endif
#if AMBIENT == 2
    vec2 split = texture(brdf_table, vec2(saturate(dot(n, surface.to_eye)), surface.roughness)).xy;
    vec3 reflected = textureLod(environment, reflect(-surface.to_eye, n), surface.roughness * 6.0).rgb;
    color += reflected * (surface.specular * split.x + split.y) * orm.x;
#endif
#if EMISSIVE
    color += material.emissive * texture(emissive_map, uv).rgb;
#endif
#if ALPHA_TEST
    if (base.a < material.cutoff)
        discard;
#endif
    out_color = vec4(apply_fog(color, position, FOG), base.a);
}
