#version 450
#pragma variants 12 4
#pragma vary TYPE float vec2 vec4
#pragma vary BILATERAL 0 1
#pragma vary VERTICAL 0 1
#pragma vary RADIUS 1 2 3 4 6

layout(constant_id = 0) const int RADIUS = 2;

layout(binding = 0) uniform Kernel { vec4 taps[7]; float sharpness; };
layout(binding = 1) uniform sampler2D source;
layout(binding = 2) uniform sampler2D depth_buffer;

layout(location = 0) in vec2 uv;
layout(location = 0) out TYPE out_value;

void main() {
    float center = texture(depth_buffer, uv).r;
    float total = taps[0].y;
    TYPE sum = TYPE(texture(source, uv)) * total;
    for (int i = 1; i <= RADIUS; i++) {
        vec2 offset = VERTICAL != 0 ? vec2(0.0, taps[i].x) : vec2(taps[i].x, 0.0);
        vec2 weights = taps[i].yy;
#if BILATERAL
        vec2 apart = vec2(texture(depth_buffer, uv - offset).r, texture(depth_buffer, uv + offset).r) - center;
        weights *= exp2(-abs(apart) * sharpness);
        total += weights.x + weights.y;
#endif
        sum += TYPE(texture(source, uv - offset)) * weights.x + TYPE(texture(source, uv + offset)) * weights.y;
    }
    out_value = BILATERAL != 0 ? sum / total : sum;
}
