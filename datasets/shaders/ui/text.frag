#version 450
#pragma variants 12 3
#pragma vary FIELD 0 1 2
#pragma vary OUTLINE 0 1
#pragma vary SHADOW 0 1
#pragma vary BLEND 0 1 2
#pragma optimize(off)

layout(constant_id = 0) const int BLEND = 0;

layout(push_constant) uniform Style { vec4 outline_color; vec4 shadow_color; vec2 shadow_offset; float outline; float gamma; } style;
layout(binding = 0) uniform sampler2D atlas;

layout(location = 0) in vec2 uv;
layout(location = 1) in vec4 tint;
layout(location = 0) out vec4 out_color;

float field(vec2 coord) {
    vec3 s = texture(atlas, coord).rgb;
    return FIELD == 2 ? max(min(s.r, s.g), min(max(s.r, s.g), s.b)) : s.r;
}

float coverage(float value, float edge) {
    return FIELD == 0 ? value : clamp((value - edge) / max(fwidth(value), 1e-4) + 0.5, 0.0, 1.0);
}

void main() {
    float value = field(uv);
    vec4 color = vec4(tint.rgb, tint.a * coverage(value, 0.5));
#if OUTLINE
    color = mix(style.outline_color, tint, color.a);
    color.a *= coverage(value, 0.5 - style.outline);
#endif
#if SHADOW
    vec4 shadow = style.shadow_color * smoothstep(0.3, 0.6, field(uv - style.shadow_offset));
    color = mix(shadow, color, color.a);
#endif
    if (BLEND == 1)
        color.rgb *= color.a;
    if (BLEND == 2)
        color.a = pow(color.a, style.gamma);
    out_color = color;
}
