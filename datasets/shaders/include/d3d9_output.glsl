// The fixed-function fog and alpha test that follow every Direct3D 9 pixel shader.
layout(constant_id = 0) const int ALPHA_FUNC = 0;
layout(constant_id = 1) const int FOG_MODE = 0;

layout(push_constant) uniform RenderState { vec3 fog_color; float fog_density; float alpha_reference; } state;
layout(location = 0) out vec4 oC0;

void write_output(vec4 color, float vertex_fog) {
    if (FOG_MODE != 0) {
        float clear = FOG_MODE == 1 ? vertex_fog : exp(-state.fog_density / gl_FragCoord.w);
        color.rgb = mix(state.fog_color, color.rgb, clamp(clear, 0.0, 1.0));
    }
    float alpha = roundEven(color.a * 255.0);
    if ((ALPHA_FUNC == 1 && !(alpha >= state.alpha_reference)) || (ALPHA_FUNC == 2 && alpha == state.alpha_reference))
        discard;
    oC0 = color;
}
