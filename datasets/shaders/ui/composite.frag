#version 450
#pragma variants 6 7
#pragma vary SOURCE 0 1 2
#pragma vary MASK 0 1
#pragma vary MODE 0 1 2 3 4 5 6
#pragma optimize(off)

layout(constant_id = 0) const int MODE = 0;

layout(push_constant) uniform Layer { mat3x4 from_yuv; float opacity; } layer;
layout(binding = 0) uniform sampler2D planes[3];
layout(binding = 1) uniform sampler2D backdrop;
layout(binding = 2) uniform sampler2D mask;

layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 out_color;

vec3 blend(vec3 below, vec3 above) {
    switch (MODE) {
    case 1: return below * above;
    case 2: return below + above - below * above;
    case 3: return mix(2.0 * below * above, 1.0 - 2.0 * (1.0 - below) * (1.0 - above), step(0.5, below));
    case 4: return abs(below - above);
    case 5: return min(below / max(1.0 - above, 1e-4), 1.0);
    case 6: return below + (2.0 * above - 1.0) * mix(below * (1.0 - below), sqrt(below) - below, step(0.5, above));
    default: return above;
    }
}

void main() {
    vec4 color = texture(planes[0], uv);
#if SOURCE == 1
    color = vec4(vec4(color.r, texture(planes[1], uv).rg, 1.0) * layer.from_yuv, 1.0);
#elif SOURCE == 2
    color = vec4(vec4(color.r, texture(planes[1], uv).r, texture(planes[2], uv).r, 1.0) * layer.from_yuv, 1.0);
#endif
    float alpha = color.a * layer.opacity;
#if MASK
    alpha *= texture(mask, uv).a;
#endif
    vec4 below = texelFetch(backdrop, ivec2(gl_FragCoord.xy), 0);
    out_color = vec4(mix(below.rgb, blend(below.rgb, color.rgb), alpha), alpha + below.a * (1.0 - alpha));
}
