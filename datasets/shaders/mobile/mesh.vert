#version 310 es
#pragma variants 30 2
#pragma vary SKINNED 0 0 1
#pragma vary LIGHTING 0 1 2
#pragma vary FOG 0 1
#pragma vary LIGHTMAP 0 1
#pragma vary COLORS 0 1
#pragma vary POINT_LIGHTS 0 1 2

layout(constant_id = 0) const int POINT_LIGHTS = 0;

layout(set = 0, binding = 0) uniform Frame {
    mat4 view_projection;
    vec4 light_positions[2];
    mediump vec4 light_colors[2];
    mediump vec3 sun_direction;
    mediump vec3 sun_color;
    mediump vec3 sky_color;
    mediump vec3 ground_color;
    vec2 fog;
} frame;
layout(set = 1, binding = 0) uniform Object { mat4 model; vec4 lightmap_rect; mat3x4 bones[32]; } object;

layout(location = 0) in vec3 in_position;
layout(location = 1) in mediump vec3 in_normal;
layout(location = 2) in vec4 in_uv;
layout(location = 3) in mediump vec4 in_color;
layout(location = 4) in uvec2 joints;
layout(location = 5) in float weight;
layout(location = 0) out vec2 uv;
layout(location = 1) out mediump vec4 color;
#if LIGHTING == 2
layout(location = 2) out mediump vec3 normal;
#endif
#if LIGHTMAP
layout(location = 3) out vec2 lightmap_uv;
#endif
#if FOG
layout(location = 4) out mediump float fog;
#endif

void main() {
    vec4 local = vec4(in_position, 1.0);
    mediump vec3 n = in_normal;
#if SKINNED
    mat3x4 skin = object.bones[joints.x & 31u] * weight + object.bones[joints.y & 31u] * (1.0 - weight);
    local.xyz = local * skin;
    n = n * mat3(skin);
#endif
    vec4 world = object.model * local;
    n = mat3(object.model) * n;
    n = normalize(n);
    mediump vec3 light = vec3(1.0);
#if LIGHTING > 0
    light = mix(frame.ground_color, frame.sky_color, n.y * 0.5 + 0.5);
#endif
#if LIGHTING == 1
    light += frame.sun_color * max(dot(n, frame.sun_direction), 0.0);
#elif LIGHTING == 2
    normal = n;
#endif
    for (int i = 0; i < POINT_LIGHTS; i++) {
        vec3 to_light = frame.light_positions[i].xyz - world.xyz;
        float squared = dot(to_light, to_light);
        mediump vec3 direction = to_light * inversesqrt(squared);
        mediump float attenuation = 1.0 / (1.0 + squared * frame.light_positions[i].w);
        light += frame.light_colors[i].rgb * (max(dot(n, direction), 0.0) * attenuation);
    }
    color = vec4(light, 1.0);
#if COLORS
    color *= in_color;
#endif
    uv = in_uv.xy;
#if LIGHTMAP
    lightmap_uv = in_uv.zw * object.lightmap_rect.xy + object.lightmap_rect.zw;
#endif
    gl_Position = frame.view_projection * world;
#if FOG
    fog = clamp(gl_Position.w * frame.fog.x + frame.fog.y, 0.0, 1.0);
#endif
}
