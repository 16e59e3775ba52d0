#version 450
layout(push_constant) uniform Pushed { vec4 scale; uint index; };
layout(set = 0, binding = 0) uniform Constants { vec4 offset; };
layout(set = 0, binding = 1) uniform sampler2D picture;
layout(set = 0, binding = 2) readonly buffer Table { vec4 table[4]; };
layout(set = 1, binding = 0) uniform sampler2D other;
layout(location = 0) in vec4 tint;
layout(location = 0) out vec4 colour;
layout(location = 1) out vec4 place;
void main() {
    colour = tint + offset * scale + table[index % 4u] + textureLod(picture, vec2(0.25), 0.0) + textureLod(other, vec2(0.75), 0.0);
    place = gl_FrontFacing ? gl_FragCoord : -gl_FragCoord;
}
