#version 450
#extension GL_EXT_nonuniform_qualifier : require
layout(constant_id = 3) const int LAYERS = 2;
layout(set = 0, binding = 0) uniform Uniforms { vec4 tint; };
layout(set = 0, binding = 1) buffer Storage { uint counter; };
layout(set = 0, binding = 4) uniform sampler2D layers[LAYERS * 3];
layout(set = 2, binding = 0) uniform sampler plain;
layout(set = 2, binding = 1) uniform texture2D bindless[];
layout(set = 2, binding = 2, r32f) uniform image2D image;
layout(set = 2, binding = 3) uniform samplerBuffer texels;
layout(set = 2, binding = 4, r32f) uniform imageBuffer stored_texels;
layout(set = 2, binding = 5, input_attachment_index = 1) uniform usubpassInput earlier;
layout(location = 0) in vec2 uv;
layout(location = 1) flat in int material;
layout(location = 0) out vec3 color;
layout(location = 2) out uvec2 ids;

void main() {
    color = tint.rgb * texture(layers[1], uv).rgb + texture(sampler2D(bindless[nonuniformEXT(material)], plain), uv).rgb;
    color += imageLoad(image, ivec2(uv)).r + texelFetch(texels, material).r + imageLoad(stored_texels, material).r;
    ids = subpassLoad(earlier).xy + counter;
    gl_FragDepth = gl_FrontFacing ? uv.x : gl_ClipDistance[0];
}
