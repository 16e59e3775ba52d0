layout(set = 0, binding = 1) uniform Cascades {
    mat4 matrices[4];
    vec4 splits;
    float texel;
    float bias;
} cascades;
layout(set = 0, binding = 2) uniform sampler2DArrayShadow shadow_map;

float sun_shadow(vec3 position, float range, int cascade_count, int width) {
    int cascade = 0;
    for (int i = 1; i < cascade_count; i++)
        cascade += range > cascades.splits[i - 1] ? 1 : 0;
    vec3 coord = (cascades.matrices[cascade] * vec4(position, 1.0)).xyz;
    float lit = 0.0;
    for (int y = 0; y < width; y++) {
        for (int x = 0; x < width; x++) {
            vec2 offset = (vec2(x, y) - 0.5 * float(width - 1)) * cascades.texel;
            lit += texture(shadow_map, vec4(coord.xy + offset, cascade, coord.z - cascades.bias));
        }
    }
    return lit / float(width * width);
}
