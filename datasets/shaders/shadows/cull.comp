#version 450
#pragma variants 8 3
#pragma vary BOXES 0 1
#pragma vary OCCLUSION 0 1
#pragma vary LEVELS 0 1
#pragma vary PLANES 4 5 6

layout(local_size_x = 64) in;
layout(constant_id = 0) const int PLANES = 6;

struct Object { vec3 center; float radius; vec3 extent; uint mesh; };
struct Draw { uint index_count; uint instance_count; uint first_index; int vertex_offset; uint first_instance; };

layout(binding = 0) uniform Frustum { mat4 view_projection; vec4 planes[6]; vec3 eye; uint object_count; };
layout(binding = 1) readonly buffer Objects { Object objects[]; };
layout(binding = 2) readonly buffer Meshes { uvec2 index_ranges[]; };
layout(binding = 3) writeonly buffer Draws { Draw draws[]; };
layout(binding = 4) uniform sampler2D depth_pyramid;

void main() {
    uint index = gl_GlobalInvocationID.x;
    if (index >= object_count)
        return;
    Object object = objects[index];
    bool visible = true;
    for (int i = 0; i < PLANES; i++) {
        float reach = BOXES != 0 ? dot(abs(planes[i].xyz), object.extent) : object.radius;
        visible = visible && dot(planes[i].xyz, object.center) + planes[i].w > -reach;
    }
#if OCCLUSION
    if (visible) {
        vec4 clip = view_projection * vec4(object.center, 1.0);
        float level = ceil(log2(max(object.radius / clip.w * float(textureSize(depth_pyramid, 0).x), 1.0)));
        visible = (clip.z + object.radius) / clip.w >= textureLod(depth_pyramid, clip.xy / clip.w * 0.5 + 0.5, level).r;
    }
#endif
    uint mesh = object.mesh;
#if LEVELS
    mesh += min(uint(log2(max(distance(object.center, eye) / (8.0 * object.radius), 1.0))), 3u);
#endif
    draws[index] = Draw(index_ranges[mesh].y, visible ? 1u : 0u, index_ranges[mesh].x, 0, index);
}
