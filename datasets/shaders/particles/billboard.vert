#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants 20 2
#pragma vary FACING 0 1 2
#pragma vary SPIN 0 1
#pragma vary FLIPBOOK 0 1
#pragma vary SORTED 0 1
#pragma vary GROW 0 1
#include "common.glsl"
#include "view.glsl"

layout(constant_id = 0) const bool GROW = false;

struct Particle { vec3 position; float age; vec3 velocity; uint color; };

layout(push_constant) uniform Emitter { vec2 sizes; float inverse_lifetime; float spin; uint columns; float frames; } emitter;
layout(set = 1, binding = 0) readonly buffer Particles { Particle particles[]; };
layout(set = 1, binding = 1) readonly buffer Order { uint order[]; };

layout(location = 0) out vec2 uv;
layout(location = 1) out vec4 color;

void main() {
    uint index = uint(gl_VertexIndex) >> 2;
    Particle p = particles[SORTED != 0 ? order[index] & 0xffffu : index];
    float life = p.age * emitter.inverse_lifetime;
    uv = vec2(gl_VertexIndex & 1, (gl_VertexIndex >> 1) & 1);
    vec2 corner = (uv - 0.5) * (GROW ? mix(emitter.sizes.x, emitter.sizes.y, life) : emitter.sizes.x);
#if SPIN
    float s = sin(p.age * emitter.spin), c = cos(p.age * emitter.spin);
    corner = vec2(corner.x * c - corner.y * s, corner.x * s + corner.y * c);
#endif
#if FACING == 0
    vec3 offset = vec3(corner, 0.0) * mat3(view.world_to_view);
#elif FACING == 1
    vec3 offset = normalize(cross(p.velocity, view.eye - p.position)) * corner.x + p.velocity * corner.y;
#else
    vec3 offset = vec3(corner.x, 0.0, corner.y);
#endif
#if FLIPBOOK
    uint frame = uint(life * emitter.frames), columns = max(emitter.columns, 1u);
    uv = (uv + vec2(frame % columns, frame / columns)) / float(columns);
#endif
    color = unpackUnorm4x8(p.color);
    color.a *= saturate(4.0 - 4.0 * life);
    gl_Position = view.view_projection * vec4(p.position + offset, 1.0);
}
