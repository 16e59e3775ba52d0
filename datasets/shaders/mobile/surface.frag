#version 310 es
#pragma variants 40 3
#pragma vary MODEL 0 1 2 3 4
#pragma vary NORMAL_MAP 0 1
#pragma vary LIGHTMAP 0 1
#pragma vary SHADOW 0 1
#pragma vary REFLECTION 0 0 1
#pragma vary FOG 0 1
#pragma vary ALPHA_TEST 0 0 1
#pragma vary GAMMA 0 1
precision mediump float;

layout(constant_id = 0) const bool FOG = false;
layout(constant_id = 1) const bool ALPHA_TEST = false;
layout(constant_id = 2) const bool GAMMA = false;

layout(set = 0, binding = 0) uniform Frame { highp vec3 eye; vec3 sun_direction; vec3 sun_color; vec3 fog_color; } frame;
layout(set = 0, binding = 1) uniform mediump sampler2DShadow shadow_map;
layout(set = 0, binding = 2) uniform mediump samplerCube probe;
layout(set = 1, binding = 0) uniform Material { vec4 tint; vec3 specular; float gloss; float cutoff; } material;
layout(set = 1, binding = 1) uniform mediump sampler2D base_map;
layout(set = 1, binding = 2) uniform mediump sampler2D normal_map;
layout(set = 1, binding = 3) uniform mediump sampler2D lightmap;

layout(location = 0) in highp vec4 uv;
layout(location = 1) in vec4 ambient_and_fog;
layout(location = 2) in vec3 normal;
layout(location = 3) in vec4 tangent;
layout(location = 4) in highp vec3 position;
layout(location = 5) in highp vec3 shadow_coord;
layout(location = 0) out vec4 out_color;

void main() {
    vec4 base = texture(base_map, uv.xy) * material.tint;
    if (GAMMA)
        base.rgb *= base.rgb;
    vec3 n = normal;
#if NORMAL_MAP
    vec3 bump = texture(normal_map, uv.xy).xyz * 2.0 - 1.0;
    n = tangent.xyz * bump.x + cross(normal, tangent.xyz) * (tangent.w * bump.y) + normal * bump.z;
#endif
    n = normalize(n);
    vec3 to_eye = normalize(frame.eye - position);
    vec3 half_way = normalize(to_eye + frame.sun_direction);
    float n_l = dot(n, frame.sun_direction);
    float n_h = clamp(dot(n, half_way), 0.0, 1.0);

#if MODEL == 0
    vec3 direct = base.rgb * max(n_l, 0.0);
#elif MODEL == 1
    vec3 direct = (base.rgb + material.specular * pow(n_h, material.gloss * 64.0)) * max(n_l, 0.0);
#elif MODEL == 2
    float roughness = 1.0 - material.gloss;
    float squared = roughness * roughness;
    highp float peak = n_h * n_h * (squared - 1.0) + 1.00001;
    float l_h = clamp(dot(frame.sun_direction, half_way), 0.3, 1.0);
    float highlight = squared / (peak * peak * l_h * l_h * (roughness * 4.0 + 2.0));
    vec3 direct = (base.rgb + material.specular * min(highlight, 100.0)) * max(n_l, 0.0);
#elif MODEL == 3
    vec3 direct = base.rgb * smoothstep(0.0, 0.05, n_l) + material.specular * step(material.gloss, n_h);
#else
    float wrapped = n_l * 0.5 + 0.5;
    float rim = 1.0 - clamp(dot(n, to_eye), 0.0, 1.0);
    vec3 direct = base.rgb * (wrapped * wrapped) + material.specular * (rim * rim * rim);
#endif
#if SHADOW
    direct *= texture(shadow_map, shadow_coord);
#endif
    vec3 ambient = ambient_and_fog.rgb;
#if LIGHTMAP
    vec4 baked = texture(lightmap, uv.zw);
    ambient += baked.rgb * (baked.a * 5.0);
#endif
    vec3 color = direct * frame.sun_color + ambient * base.rgb;
#if REFLECTION
    color += material.specular * textureLod(probe, reflect(-to_eye, n), 6.0 - 6.0 * material.gloss).rgb;
#endif
    if (FOG)
        color = mix(frame.fog_color, color, ambient_and_fog.a);
    if (ALPHA_TEST && base.a < material.cutoff)
        discard;
    out_color = vec4(GAMMA ? sqrt(color) : color, base.a);
}
