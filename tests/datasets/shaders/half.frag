#version 450
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(location = 0) in f16vec2 a;
layout(location = 1) flat in int16_t b;
layout(location = 2) flat in uint16_t c;
layout(location = 3) flat in double d;
layout(location = 0, index = 0) out vec4 color;
layout(location = 0, index = 1) out vec4 weights;

void main() {
    color = vec4(a, b, c);
    weights = vec4(d);
}
