#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants 10
#pragma vary SAMPLES 0 4 8
#pragma vary CLOUDS 0 1
#pragma vary SUN_DISK 0 1
#include "common.glsl"
#include "view.glsl"

layout(set = 1, binding = 0) uniform Sky { vec3 rayleigh; float mie; vec3 zenith; float cover; } sky;
layout(set = 1, binding = 1) uniform sampler2D clouds;

layout(location = 0) in vec3 direction;
layout(location = 0) out vec4 out_color;

void main() {
    vec3 ray = normalize(direction);
    float cosine = dot(ray, view.sun_direction);
#if SAMPLES
    float stride = 60.0 / (max(ray.y, 0.0) * 6.0 + 1.0) / float(SAMPLES);
    vec2 depth = vec2(0.0);
    vec3 air = vec3(0.0), haze = vec3(0.0);
    for (int i = 0; i < SAMPLES; i++) {
        vec2 density = exp(-max(ray.y, 0.02) * stride * (float(i) + 0.5) / vec2(8.0, 1.2)) * stride;
        depth += density;
        vec3 transmittance = exp(-sky.rayleigh * depth.x - sky.mie * depth.y);
        air += transmittance * density.x;
        haze += transmittance * density.y;
    }
    float forward = 0.034 / pow(1.58 - 1.52 * cosine, 1.5);
    vec3 color = view.sun_color * (air * sky.rayleigh * 0.06 * (1.0 + cosine * cosine) + haze * sky.mie * forward);
#else
    vec3 color = mix(view.fog_color, sky.zenith, sqrt(saturate(ray.y)));
#endif
#if SUN_DISK
    color += view.sun_color * smoothstep(0.9995, 0.9999, cosine);
#endif
#if CLOUDS
    float cloud = texture(clouds, ray.xz / (abs(ray.y) + 0.15) + view.wind.xz * view.time).r;
    color = mix(color, view.ambient + view.sun_color * 0.5, saturate((cloud - sky.cover) * 4.0 * ray.y));
#endif
    out_color = vec4(color, 1.0);
}
