#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants 12 3
#pragma vary SHAPE 0 1 2
#pragma vary SOFT 0 1
#pragma vary LIT 0 1
#pragma vary BLEND 0 1 2
#include "common.glsl"
#include "view.glsl"

layout(constant_id = 0) const int BLEND = 0;

layout(push_constant) uniform Emitter { float softness; float erosion; };
layout(set = 1, binding = 0) uniform sampler2D sprite;
layout(set = 1, binding = 1) uniform sampler2D depth_buffer;

layout(location = 0) in vec2 uv;
layout(location = 1) in vec4 tint;
layout(location = 0) out vec4 out_color;
layout(location = 1) out float out_revealage;

void main() {
    vec4 color = tint;
#if SHAPE == 0
    color.a *= saturate(1.0 - length(uv * 2.0 - 1.0));
#elif SHAPE == 1
    color *= texture(sprite, uv);
#else
    vec4 texel = texture(sprite, uv);
    color = vec4(color.rgb * texel.rgb, saturate((texel.a - 1.0 + color.a) * erosion));
#endif
#if SOFT
    float behind = linear_depth(texelFetch(depth_buffer, ivec2(gl_FragCoord.xy), 0).r);
    color.a *= saturate((behind - linear_depth(gl_FragCoord.z)) * softness);
#endif
#if LIT
    float wrapped = dot(unpack_normal(uv), mat3(view.world_to_view) * view.sun_direction) * 0.5 + 0.5;
    color.rgb *= view.ambient + view.sun_color * wrapped;
#endif
    out_revealage = color.a;
    if (BLEND > 0)
        color.rgb *= color.a;
    if (BLEND == 2)
        color *= clamp(3000.0 * pow(gl_FragCoord.z, 3.0), 0.01, 3000.0);
    out_color = color;
}
