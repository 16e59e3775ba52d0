#version 460
#extension GL_EXT_multiview : require
layout(push_constant) uniform Pushed { vec4 scale; uint index; };
layout(set = 0, binding = 0) uniform Constants { vec4 offset; };
layout(set = 0, binding = 1) uniform sampler2D picture;
layout(set = 0, binding = 2) readonly buffer Table { vec4 table[4]; };
layout(set = 1, binding = 0) uniform sampler2D other;
layout(location = 0) in vec4 place;
layout(location = 0) flat out ivec4 ids;
void main() {
    gl_Position = place + offset * scale + table[index % 4u] + textureLod(picture, vec2(0.25), 0.0) + textureLod(other, vec2(0.75), 0.0);
    ids = ivec4(gl_VertexIndex, gl_InstanceIndex, gl_DrawID, gl_ViewIndex);
}
