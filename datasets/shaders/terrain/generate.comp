#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants 6 3
#pragma vary SHAPE 0 1 2
#pragma vary WARP 0 1
#pragma vary OCTAVES 1 2 4 6
#include "common.glsl"

layout(local_size_x = 8, local_size_y = 8) in;
layout(constant_id = 0) const int OCTAVES = 4;

layout(push_constant) uniform Tile { vec2 origin; float scale; uint seed; } tile;
layout(binding = 0, r32f) writeonly uniform image2D heights;

float lattice(ivec2 cell) { return float(hash(uint(cell.x) * 374761393u + uint(cell.y) + tile.seed) >> 8) / 8388608.0 - 1.0; }

float value_noise(vec2 p) {
    ivec2 cell = ivec2(floor(p));
    vec2 t = fract(p);
    t = t * t * (3.0 - 2.0 * t);
    return mix(mix(lattice(cell), lattice(cell + ivec2(1, 0)), t.x),
               mix(lattice(cell + ivec2(0, 1)), lattice(cell + ivec2(1, 1)), t.x), t.y);
}

void main() {
    vec2 p = tile.origin + vec2(gl_GlobalInvocationID.xy) * tile.scale;
#if WARP
    p += 0.4 * value_noise(p * 0.5);
#endif
    float height = 0.0, amplitude = 0.5;
    for (int i = 0; i < OCTAVES; i++) {
        float noise = value_noise(p);
#if SHAPE == 1
        noise = 1.0 - abs(noise);
        noise *= noise;
#elif SHAPE == 2
        noise = abs(noise) * 2.0 - 1.0;
#endif
        height += noise * amplitude;
        amplitude *= 0.5;
        p = mat2(1.6, 1.2, -1.2, 1.6) * p;
    }
    imageStore(heights, ivec2(gl_GlobalInvocationID.xy), vec4(height));
}
