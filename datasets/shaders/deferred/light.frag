#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants 20 2
#pragma vary LIGHT_TYPE 0 1 2
#pragma vary SHADOWED 0 1
#pragma vary COOKIE 0 0 1
#pragma vary OCCLUSION 0 1
#pragma vary OCTAHEDRAL 0 1
#pragma vary SUBSURFACE 0 0 1
#include "common.glsl"
#include "view.glsl"
#include "brdf.glsl"

layout(constant_id = 0) const bool OCTAHEDRAL = false;
layout(constant_id = 1) const bool SUBSURFACE = false;

layout(push_constant) uniform Pass { mat4 to_light; Light light; };
layout(set = 1, binding = 0) uniform sampler2D gbuffer[5];
layout(set = 1, binding = 1) uniform sampler2D cookie;
layout(set = 1, binding = 2) uniform sampler2DShadow shadow_map;
layout(set = 1, binding = 3) uniform samplerCubeShadow shadow_cube;

layout(location = 0) out vec4 out_color;

void main() {
    ivec2 pixel = ivec2(gl_FragCoord.xy);
    vec4 albedo = texelFetch(gbuffer[0], pixel, 0);
    vec3 stored = texelFetch(gbuffer[1], pixel, 0).xyz;
    vec3 material = texelFetch(gbuffer[2], pixel, 0).xyz;
    vec3 position = world_position(gl_FragCoord.xy * view.texel_size, texelFetch(gbuffer[3], pixel, 0).r);
    vec3 n = OCTAHEDRAL ? decode_normal(stored.xy) : normalize(stored * 2.0 - 1.0);
    Surface surface = make_surface(position, n, view.eye, albedo.rgb, material.y, material.x);
#if LIGHT_TYPE == 0
    vec3 color = shade(surface, light.direction, light.color);
#else
    vec3 color = shade_light(surface, light, LIGHT_TYPE == 2);
#endif
    if (SUBSURFACE && uint(material.z * 255.0 + 0.5) == 2u) {
        float through = pow(saturate(dot(surface.to_eye, -light.direction - n * 0.3)), 6.0);
        color += surface.diffuse * light.color * through;
    }
    vec4 projected = to_light * vec4(position, 1.0);
#if SHADOWED && LIGHT_TYPE == 1
    vec3 ray = position - light.position;
    color *= texture(shadow_cube, vec4(ray, length(ray) * light.inverse_range));
#elif SHADOWED
    color *= textureProj(shadow_map, projected);
#endif
#if COOKIE
    color *= textureProj(cookie, projected).rgb;
#endif
#if OCCLUSION
    color *= min(albedo.a, texelFetch(gbuffer[4], pixel >> 1, 0).r);
#endif
    out_color = vec4(color * view.exposure, 0.0);
}
