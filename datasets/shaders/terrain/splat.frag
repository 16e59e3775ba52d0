#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants 14 3
#pragma vary TRIPLANAR 0 0 1
#pragma vary HEIGHT_BLEND 0 1
#pragma vary SNOW 0 1
#pragma vary SHADOW_WIDTH 0 0 2
#pragma vary LAYERS 1 2 3 4
#pragma vary FOG 0 2 3
#include "common.glsl"
#include "view.glsl"
#include "shadow.glsl"

layout(constant_id = 0) const int LAYERS = 4;
layout(constant_id = 1) const int FOG = 0;

layout(set = 1, binding = 0) uniform Terrain { vec4 tiling; vec3 snow_color; float snow_line; } terrain;
layout(set = 1, binding = 1) uniform sampler2D control;
layout(set = 1, binding = 2) uniform sampler2DArray layers;

layout(location = 0) in vec3 position;
layout(location = 1) in vec2 uv;
layout(location = 2) in vec3 normal;
layout(location = 0) out vec4 out_color;

vec4 sample_layer(int layer, vec3 n) {
    vec3 p = position * terrain.tiling[layer];
#if TRIPLANAR
    vec3 blend = n * n;
    return texture(layers, vec3(p.zy, layer)) * blend.x + texture(layers, vec3(p.xz, layer)) * blend.y +
           texture(layers, vec3(p.xy, layer)) * blend.z;
#else
    return texture(layers, vec3(p.xz, layer));
#endif
}

void main() {
    vec3 n = normalize(normal);
    vec4 weights = texture(control, uv);
    vec4 sum = vec4(0.0, 0.0, 0.0, 1e-4);
    for (int i = 0; i < LAYERS; i++) {
        vec4 texel = sample_layer(i, n);
#if HEIGHT_BLEND
        float weight = weights[i] * exp2(8.0 * texel.a);
#else
        float weight = weights[i];
#endif
        sum += vec4(texel.rgb, 1.0) * weight;
    }
    vec3 albedo = sum.rgb / sum.a;
#if SNOW
    float snow = smoothstep(0.6, 0.8, n.y) * saturate((position.y - terrain.snow_line) * 0.05);
    albedo = mix(albedo, terrain.snow_color, snow);
#endif
    float sun = saturate(dot(n, view.sun_direction));
#if SHADOW_WIDTH
    sun *= sun_shadow(position, 1.0 / gl_FragCoord.w, 4, SHADOW_WIDTH);
#endif
    out_color = vec4(apply_fog(albedo * (view.ambient + view.sun_color * sun), position, FOG), 1.0);
}
