#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants 8 2
#pragma vary TILE 8 16
#pragma vary SHADOW_WIDTH 0 2
#pragma vary SPOTS 0 1
#pragma vary FOG 0 2 3
#include "common.glsl"
#include "view.glsl"
#include "brdf.glsl"
#include "shadow.glsl"

layout(local_size_x = TILE, local_size_y = TILE) in;
layout(constant_id = 0) const int FOG = 0;

layout(set = 1, binding = 0) uniform sampler2D gbuffer[4];
layout(set = 1, binding = 1) readonly buffer Lights { Light lights[]; };
layout(set = 1, binding = 2, rgba16f) writeonly uniform image2D target;

const uint MAX_LIGHTS = 8;
shared uint nearest, farthest, visible;

void main() {
    ivec2 pixel = ivec2(gl_GlobalInvocationID.xy);
    uint index = gl_LocalInvocationIndex;
    if (index == 0) {
        nearest = 0x7f7fffffu;
        farthest = 0;
        visible = 0;
    }
    barrier();
    float depth = texelFetch(gbuffer[3], pixel, 0).r;
    float range = linear_depth(depth);
    atomicMin(nearest, floatBitsToUint(range));
    atomicMax(farthest, floatBitsToUint(range));
    barrier();
    if (index < MAX_LIGHTS) {
        float z = -(view.world_to_view * vec4(lights[index].position, 1.0)).z;
        float radius = 1.0 / lights[index].inverse_range;
        if (z + radius >= uintBitsToFloat(nearest) && z - radius <= uintBitsToFloat(farthest))
            atomicOr(visible, 1u << index);
    }
    barrier();

    vec3 position = world_position((vec2(pixel) + 0.5) * view.texel_size, depth);
    vec4 albedo = texelFetch(gbuffer[0], pixel, 0);
    vec2 material = texelFetch(gbuffer[2], pixel, 0).xy;
    vec3 n = decode_normal(texelFetch(gbuffer[1], pixel, 0).xy);
    Surface surface = make_surface(position, n, view.eye, albedo.rgb, material.y, material.x);
    vec3 color = shade(surface, view.sun_direction, view.sun_color);
#if SHADOW_WIDTH
    vec3 coord = (cascades.matrices[range > cascades.splits.x ? 1 : 0] * vec4(position, 1.0)).xyz;
    color *= dot(textureGather(shadow_map, vec3(coord.xy, range > cascades.splits.x), coord.z), vec4(0.25));
#endif
    for (uint mask = visible; mask != 0; mask &= mask - 1)
        color += shade_light(surface, lights[findLSB(mask)], SPOTS != 0);
    color += view.ambient * surface.diffuse * albedo.a;
    imageStore(target, pixel, vec4(apply_fog(color, position, FOG), 1.0));
}
