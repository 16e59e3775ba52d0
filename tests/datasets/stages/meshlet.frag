#version 450
#extension GL_EXT_mesh_shader : require

layout(location = 0) in vec3 normal;
layout(location = 1) perprimitiveEXT in Material { flat uint index; vec3 tint; } material;
layout(location = 0) out vec4 colour;

void main() {
    colour = vec4(normalize(normal) * material.tint, material.index);
}
