#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants 14
#pragma vary CLIP 0 1
#pragma vary YCOCG 0 1
#pragma vary DILATE 0 1
#pragma vary FULL_BLOCK 0 1
#include "common.glsl"

layout(local_size_x = 8, local_size_y = 8) in;

layout(push_constant) uniform Pass { vec2 texel; float feedback; };
layout(binding = 0) uniform sampler2D current;
layout(binding = 1) uniform sampler2D history;
layout(binding = 2) uniform sampler2D motion;
layout(binding = 3) uniform sampler2D depth_buffer;
layout(binding = 4, rgba16f) writeonly uniform image2D target;

vec3 to_working(vec3 c) {
    return YCOCG != 0 ? vec3(dot(c, vec3(0.25, 0.5, 0.25)), 0.5 * (c.r - c.b), dot(c, vec3(-0.25, 0.5, -0.25))) : c;
}

vec3 from_working(vec3 c) { return YCOCG != 0 ? vec3(c.x + c.y - c.z, c.x + c.z, c.x - c.y - c.z) : c; }

void main() {
    ivec2 pixel = ivec2(gl_GlobalInvocationID.xy);
    vec3 center = to_working(texelFetch(current, pixel, 0).rgb);
    vec3 low = center, high = center, sum = vec3(0.0), squares = vec3(0.0);
    ivec2 closest = pixel;
    float closest_depth = 0.0;
    for (int y = -1; y <= 1; y++) {
        for (int x = -1; x <= 1; x++) {
            if (FULL_BLOCK == 0 && x != 0 && y != 0)
                continue;
            vec3 color = to_working(texelFetch(current, pixel + ivec2(x, y), 0).rgb);
            low = min(low, color);
            high = max(high, color);
            sum += color;
            squares += color * color;
#if DILATE
            float depth = texelFetch(depth_buffer, pixel + ivec2(x, y), 0).r;
            if (depth > closest_depth) {
                closest_depth = depth;
                closest = pixel + ivec2(x, y);
            }
#endif
        }
    }
    vec2 uv = (vec2(pixel) + 0.5) * texel + texelFetch(motion, closest, 0).xy;
    vec3 previous = to_working(textureLod(history, uv, 0.0).rgb);
#if CLIP
    float share = FULL_BLOCK != 0 ? 1.0 / 9.0 : 0.2;
    vec3 mean = sum * share;
    vec3 excess = abs(previous - mean) * inversesqrt(max(squares * share - mean * mean, 1e-6));
    previous = mean + (previous - mean) / max(max(excess.x, excess.y), max(excess.z, 1.0));
#else
    previous = clamp(previous, low, high);
#endif
    float keep = uv == saturate(uv) ? feedback : 0.0;
    imageStore(target, pixel, vec4(from_working(mix(center, previous, keep)), 1.0));
}
