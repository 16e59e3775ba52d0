#version 450
layout(local_size_x = 64, local_size_y = 2) in;
layout(push_constant) uniform Pushed { vec4 scale; uint index; };
layout(set = 0, binding = 0) uniform Constants { vec4 offset; };
layout(set = 0, binding = 1) uniform sampler2D picture;
layout(set = 0, binding = 2) readonly buffer Table { vec4 table[4]; };
layout(set = 1, binding = 0) uniform sampler2D other;
layout(set = 2, binding = 0) writeonly buffer Results { vec4 colour; uvec4 ids[]; };
void main() {
    colour = offset * scale + table[index % 4u] + textureLod(picture, vec2(0.25), 0.0) + textureLod(other, vec2(0.75), 0.0);
    ids[gl_LocalInvocationIndex] = uvec4(gl_WorkGroupID + 8u * gl_NumWorkGroups, gl_LocalInvocationID.y);
}
