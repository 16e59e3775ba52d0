// targets: gfx803 gfx900 gfx1030
// has: image_sample_b_o image_sample_c_lz image_sample_d image_sample_l image_gather4_c_lz image_get_lod
layout(location = 0) in vec4 p;
layout(location = 0) out vec4 result[8];
layout(binding = 0) uniform texture2D plain;
layout(binding = 1) uniform sampler nearest;
layout(binding = 2) uniform sampler1DArray rows;
layout(binding = 3) uniform samplerCubeArray cubes;
layout(binding = 4) uniform sampler2DShadow shadow;
layout(binding = 5) uniform sampler3D volume;
layout(binding = 6) uniform samplerCube cube;

vec4 through(texture2D image, sampler filtering, vec2 at) { return textureOffset(sampler2D(image, filtering), at, ivec2(-2, 3), p.z); }

void main() {
    result[0] = through(plain, nearest, p.xy);
    result[1] = textureGrad(rows, p.xy, p.z, p.w);
    result[2] = textureLod(cubes, vec4(p.xyz, abs(p.w)), 1.0);
    result[3] = vec4(textureProj(shadow, vec4(p.xyz, 2.0)), textureLod(shadow, p.xyz, 0.0), textureQueryLod(sampler2D(plain, nearest), p.xy));
    result[4] = textureGather(shadow, p.xy, p.z) + texture(volume, p.zyx);
    result[5] = textureGatherOffsets(sampler2D(plain, nearest), p.xy, ivec2[](ivec2(0), ivec2(1, -1), ivec2(-4, 2), ivec2(3)), 2);
    result[6] = textureGrad(cube, p.xyz, p.yzw * 0.125, p.wxy * 0.25);
    result[7] = vec4(dFdx(p.x), dFdyFine(p.y), fwidth(p.z), texture(cube, p.xyz).x);
}
