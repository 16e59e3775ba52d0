layout(set = 0, binding = 0) uniform View {
    mat4 view_projection;
    mat4 previous_view_projection;
    mat4 inverse_view_projection;
    mat4 world_to_view;
    vec3 eye;
    float time;
    vec3 sun_direction;
    float exposure;
    vec3 sun_color;
    float near;
    vec3 fog_color;
    float fog_density;
    vec2 fog_range;
    vec2 texel_size;
    vec4 clip_plane;
    vec4 wind;
    vec3 ambient;
} view;

vec3 world_position(vec2 uv, float depth) {
    vec4 position = view.inverse_view_projection * vec4(uv * 2.0 - 1.0, depth, 1.0);
    return position.xyz / position.w;
}

float linear_depth(float depth) { return view.near / max(depth, 1e-7); }

// 0: none, 1: linear, 2: exponential, 3: thinning with height.
vec3 apply_fog(vec3 color, vec3 position, int mode) {
    if (mode == 0)
        return color;
    float range = distance(position, view.eye);
    float clear;
    if (mode == 1)
        clear = saturate((view.fog_range.y - range) / (view.fog_range.y - view.fog_range.x));
    else if (mode == 2)
        clear = exp2(-view.fog_density * range);
    else
        clear = exp2(-view.fog_density * range * exp2(-0.1 * max(position.y, 0.0)));
    return mix(view.fog_color, color, clear);
}
