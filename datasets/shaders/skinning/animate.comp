#version 450
#pragma variants 8 3
#pragma vary SLERP 0 1
#pragma vary PACKED_KEYS 0 1
#pragma vary MATRICES 0 1
#pragma vary LAYERS 1 2 3
#pragma optimize(off)

layout(local_size_x = 64) in;
layout(constant_id = 0) const int LAYERS = 1;

struct Layer { uint first_key; uint next_key; float fraction; float weight; };

layout(binding = 0) uniform Layers { Layer layers[4]; };
layout(binding = 1) readonly buffer Keys {
#if PACKED_KEYS
    uvec2 keys[];
#else
    vec4 keys[];
#endif
};
layout(binding = 2) writeonly buffer Pose { vec4 pose[]; };

vec4 key(uint index) {
#if PACKED_KEYS
    return vec4(unpackSnorm2x16(keys[index].x), unpackSnorm2x16(keys[index].y));
#else
    return keys[index];
#endif
}

vec4 interpolate(vec4 from, vec4 to, float t) {
    float cosine = dot(from, to);
    if (cosine < 0.0) {
        to = -to;
        cosine = -cosine;
    }
#if SLERP
    if (cosine < 0.995) {
        float angle = acos(cosine);
        return (from * sin((1.0 - t) * angle) + to * sin(t * angle)) / sin(angle);
    }
#endif
    return mix(from, to, t);
}

void main() {
    uint bone = gl_GlobalInvocationID.x;
    vec4 q = vec4(0.0);
    for (int i = 0; i < LAYERS; i++) {
        Layer layer = layers[i];
        q += layer.weight * interpolate(key(layer.first_key + bone), key(layer.next_key + bone), layer.fraction);
    }
    q = normalize(q);
#if MATRICES
    vec3 twice = q.xyz * 2.0;
    vec3 squares = q.xyz * twice, mixed = q.xxy * twice.yzz, turned = q.w * twice;
    pose[bone * 3 + 0] = vec4(1.0 - squares.y - squares.z, mixed.x - turned.z, mixed.y + turned.y, 0.0);
    pose[bone * 3 + 1] = vec4(mixed.x + turned.z, 1.0 - squares.x - squares.z, mixed.z - turned.x, 0.0);
    pose[bone * 3 + 2] = vec4(mixed.y - turned.y, mixed.z + turned.x, 1.0 - squares.x - squares.y, 0.0);
#else
    pose[bone] = q;
#endif
}
