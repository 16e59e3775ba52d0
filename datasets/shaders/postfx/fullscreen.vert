#version 450
#pragma variants 8
#pragma vary FLIP 0 1
#pragma vary OUTPUTS 0 1 2 3
#pragma optimize(off)

layout(push_constant) uniform Pass { mat4 inverse_projection; vec4 viewport; vec2 texel; };

#if OUTPUTS > 0
layout(location = 0) out vec2 uv;
#endif
#if OUTPUTS > 1
layout(location = 1) out vec4 extra;
#endif

void main() {
    vec2 corner = vec2((gl_VertexIndex << 1) & 2, gl_VertexIndex & 2);
    gl_Position = vec4(corner * 2.0 - 1.0, 0.0, 1.0);
#if OUTPUTS > 0
    uv = corner * viewport.xy + viewport.zw;
#endif
#if OUTPUTS == 2
    extra = inverse_projection * gl_Position;
#elif OUTPUTS == 3
    extra = uv.xyxy + vec4(-texel, texel);
#endif
#if FLIP
    gl_Position.y = -gl_Position.y;
#endif
}
