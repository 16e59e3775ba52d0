#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants 20 3
#pragma vary DRAG 0 1
#pragma vary TURBULENCE 0 1
#pragma vary COLLISION 0 1 2
#pragma vary EMITTER 0 1 2
#pragma vary ATTRACTORS 0 1 2
#pragma vary COLOR_RAMP 0 1
#include "common.glsl"

layout(local_size_x = 64) in;
layout(constant_id = 0) const int ATTRACTORS = 0;
layout(constant_id = 1) const bool COLOR_RAMP = false;

struct Particle { vec3 position; float age; vec3 velocity; uint color; };

layout(binding = 0) uniform System {
    vec3 gravity;
    float dt;
    vec3 origin;
    float lifetime;
    vec4 collider;
    vec4 attractors[2];
    float drag;
    float bounce;
    float speed;
    uint frame;
} system;
layout(binding = 1) buffer Particles { Particle particles[]; };
layout(binding = 2) uniform sampler3D flow;
layout(binding = 3) uniform sampler2D ramp;

void respawn(inout Particle p, uint seed) {
    p.age = 0.0;
    p.position = system.origin;
#if EMITTER == 1
    float height = random(seed) * 2.0 - 1.0, angle = random(seed) * 2.0 * PI;
    p.velocity = vec3(vec2(cos(angle), sin(angle)) * sqrt(1.0 - height * height), height) * system.speed;
#elif EMITTER == 2
    p.position += vec3(random(seed), 0.0, random(seed)) - 0.5;
    p.velocity = vec3(0.0, system.speed, 0.0);
#else
    p.velocity = vec3(0.0);
#endif
}

void main() {
    uint index = gl_GlobalInvocationID.x;
    Particle p = particles[index];
    p.age += system.dt;
    if (p.age > system.lifetime)
        respawn(p, index + system.frame * 65537u);
    vec3 force = system.gravity;
#if DRAG
    force -= p.velocity * length(p.velocity) * system.drag;
#endif
#if TURBULENCE
    force += textureLod(flow, p.position * 0.1, 0.0).xyz;
#endif
    for (int i = 0; i < ATTRACTORS; i++) {
        vec3 toward = system.attractors[i].xyz - p.position;
        float inverse = inversesqrt(dot(toward, toward) + 0.01);
        force += toward * (system.attractors[i].w * inverse * inverse * inverse);
    }
    p.velocity += force * system.dt;
    p.position += p.velocity * system.dt;
#if COLLISION
    vec3 away = p.position - system.collider.xyz;
    vec3 normal = COLLISION == 1 ? system.collider.xyz : normalize(away);
    float gap = (COLLISION == 1 ? dot(p.position, normal) : length(away)) - system.collider.w;
    if (gap < 0.0) {
        p.position -= normal * gap;
        p.velocity = reflect(p.velocity, normal) * system.bounce;
    }
#endif
    if (COLOR_RAMP)
        p.color = packUnorm4x8(textureLod(ramp, vec2(p.age / system.lifetime, 0.5), 0.0));
    particles[index] = p;
}
