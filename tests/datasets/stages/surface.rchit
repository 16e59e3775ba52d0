#version 460
#extension GL_EXT_ray_tracing : require
layout(location = 0) rayPayloadInEXT vec3 color;
hitAttributeEXT vec2 weights;
layout(shaderRecordEXT) buffer Record { vec3 tint; };

void main() { color = tint * weights.x + weights.y; }
