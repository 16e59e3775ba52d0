#version 450
#extension GL_GOOGLE_include_directive : require
// The texture stages of games that have no pixel shaders.
#pragma variants 3 20
#pragma vary STAGES 1 2 3
#pragma vary FIRST_OPERATION 0 1 1 2 5
#pragma vary LATER_OPERATION 1 2 3 4 5 6
#pragma vary ALPHA_FUNC 0 1 2
#pragma vary FOG_MODE 0 1 2
#include "d3d9_output.glsl"

layout(constant_id = 2) const int FIRST_OPERATION = 1;
layout(constant_id = 3) const int LATER_OPERATION = 1;

layout(binding = 0) uniform sampler2D textures[STAGES];

layout(location = 0) in vec4 diffuse;
layout(location = 1) in vec4 specular;
layout(location = 2) in vec2 coords[STAGES];

vec4 combine(int operation, vec4 texel, vec4 current) {
    switch (operation) {
    case 0: return texel;
    case 1: return texel * current;
    case 2: return clamp(texel * current * 2.0, 0.0, 1.0);
    case 3: return clamp(texel + current, 0.0, 1.0);
    case 4: return clamp(texel + current - 0.5, 0.0, 1.0);
    case 5: return mix(current, texel, texel.a);
    default: return vec4(clamp(4.0 * dot(texel.rgb - 0.5, current.rgb - 0.5), 0.0, 1.0));
    }
}

void main() {
    vec4 current = combine(FIRST_OPERATION, texture(textures[0], coords[0]), diffuse);
#if STAGES > 1
    current = combine(LATER_OPERATION, texture(textures[1], coords[1]), current);
#endif
#if STAGES > 2
    current = combine(LATER_OPERATION, texture(textures[2], coords[2]), current);
#endif
    write_output(vec4(current.rgb + specular.rgb, current.a), specular.a);
}
