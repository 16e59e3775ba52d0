#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants 12 3
#pragma vary NORMALS 0 1 2
#pragma vary BOUNDS 0 1
#pragma vary HISTORY 0 1
#pragma vary INFLUENCES 1 2 3 4
#include "common.glsl"

layout(local_size_x = 64) in;
layout(constant_id = 0) const int INFLUENCES = 4;

struct Vertex {
    vec3 position;
    uint normal;
    uint tangent;
    uint joints;
    uint weights;
    uint uv;
};

layout(push_constant) uniform Mesh { uint vertex_count; };
layout(binding = 0) readonly buffer Rest { Vertex rest[]; };
layout(binding = 1) readonly buffer Bones { mat3x4 bones[]; };
layout(binding = 2) buffer Posed { Vertex posed[]; };
layout(binding = 3) writeonly buffer History { vec4 previous[]; };
layout(binding = 4) buffer Bounds { int low[3]; int high[3]; };

uint turn(uint direction, mat3x4 skin) {
    vec4 unpacked = unpackSnorm4x8(direction);
    return packSnorm4x8(vec4(normalize(unpacked.xyz * mat3(skin)), unpacked.w));
}

void main() {
    uint index = gl_GlobalInvocationID.x;
    if (index >= vertex_count)
        return;
    Vertex vertex = rest[index];
    vec4 weights = unpackUnorm4x8(vertex.weights);
    mat3x4 skin = bones[vertex.joints & 0xffu] * weights.x;
    for (int i = 1; i < INFLUENCES; i++)
        skin += bones[bitfieldExtract(vertex.joints, 8 * i, 8)] * weights[i];
    vec3 position = vec4(vertex.position, 1.0) * skin;
#if HISTORY
    previous[index] = vec4(posed[index].position, 1.0);
#endif
    posed[index].position = position;
#if NORMALS > 0
    posed[index].normal = turn(vertex.normal, skin);
#endif
#if NORMALS > 1
    posed[index].tangent = turn(vertex.tangent, skin);
#endif
#if BOUNDS
    for (int axis = 0; axis < 3; axis++) {
        atomicMin(low[axis], int(floor(position[axis] * 256.0)));
        atomicMax(high[axis], int(ceil(position[axis] * 256.0)));
    }
#endif
}
