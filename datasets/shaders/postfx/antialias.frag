#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants 3 4
#pragma vary LUMA 0 1 2
#pragma vary SEARCH_STEPS 0 2 4 8
#include "common.glsl"

layout(constant_id = 0) const int SEARCH_STEPS = 4;

layout(push_constant) uniform Pass { vec2 texel; float threshold; };
layout(binding = 0) uniform sampler2D source;

layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 out_color;

float luma(vec2 offset) {
    vec4 color = textureLod(source, uv + offset * texel, 0.0);
    return LUMA == 0 ? color.a : LUMA == 1 ? color.g : luminance(color.rgb);
}

float edge_length(vec2 start, vec2 along, float level, float tolerance) {
    float reach = 1.0;
    for (int i = 0; i < SEARCH_STEPS; i++) {
        if (abs(luma(start + along * reach) - level) > tolerance)
            break;
        reach += 1.5;
    }
    return reach;
}

void main() {
    float center = luma(vec2(0.0));
    vec4 around = vec4(luma(vec2(-1, 0)), luma(vec2(1, 0)), luma(vec2(0, -1)), luma(vec2(0, 1)));
    float high = max(max(max(around.x, around.y), max(around.z, around.w)), center);
    float low = min(min(min(around.x, around.y), min(around.z, around.w)), center);
    if (high - low < max(0.03, high * threshold)) {
        out_color = textureLod(source, uv, 0.0);
        return;
    }
    bool horizontal = abs(around.z + around.w - 2.0 * center) >= abs(around.x + around.y - 2.0 * center);
    vec2 pair = horizontal ? around.zw : around.xy;
    vec2 along = horizontal ? vec2(1.0, 0.0) : vec2(0.0, 1.0);
    bool backward = abs(pair.x - center) > abs(pair.y - center);
    vec2 across = backward ? -along.yx : along.yx;
    float other = backward ? pair.x : pair.y;
    float level = 0.5 * (center + other), tolerance = 0.25 * abs(other - center);
    vec2 ends = vec2(edge_length(0.5 * across, along, level, tolerance), edge_length(0.5 * across, -along, level, tolerance));
    float subpixel = smoothstep(0.0, 1.0, abs(dot(around, vec4(0.25)) - center) / (high - low));
    float shift = max(0.5 - min(ends.x, ends.y) / (ends.x + ends.y), 0.75 * subpixel * subpixel);
    out_color = textureLod(source, uv + across * shift * texel, 0.0);
}
