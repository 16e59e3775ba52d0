// targets: gfx803 gfx900 gfx1030
// has: image_load_mip image_store image_atomic_add image_get_resinfo
layout(location = 0) flat in ivec4 n;
layout(location = 0) out vec4 result[3];
layout(location = 3) out ivec4 sizes[3];
layout(binding = 0) uniform sampler1DArray rows;
layout(binding = 1) uniform sampler2DMS samples;
layout(binding = 2) uniform samplerBuffer linear;
layout(binding = 3) uniform samplerCubeArray cubes;
layout(binding = 4, input_attachment_index = 0) uniform subpassInput earlier;
layout(binding = 5, rgba32f) uniform writeonly imageCube faces;
layout(binding = 6, r32i) uniform iimage2D counts;
void main() {
    result[0] = texelFetchOffset(rows, n.xy & 1, n.z & 1, 1);
    result[1] = texelFetch(samples, n.xy & 1, n.z & 1) + texelFetch(linear, n.w & 3);
    result[2] = subpassLoad(earlier);
    sizes[0] = ivec4(textureSize(rows, 1), textureSize(linear), textureSamples(samples));
    sizes[1] = ivec4(textureSize(cubes, 0), textureQueryLevels(cubes));
    sizes[2] = ivec4(imageSize(faces), textureSize(samples));
    imageStore(faces, ivec3(n.xy & 1, 3), vec4(n.xy & 1, 2, 3));
    imageAtomicAdd(counts, n.xy & 1, n.z);
}
