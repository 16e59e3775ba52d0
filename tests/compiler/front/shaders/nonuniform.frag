// has: read_first vote_all
layout(location = 0) flat in ivec4 n;
layout(location = 1) in vec2 at;
layout(location = 0) out vec4 result[3];
layout(binding = 0) uniform sampler2D images[];
layout(set = 1, binding = 0) uniform texture2D plain[4];
layout(set = 1, binding = 1) uniform sampler samplers[2];
layout(set = 1, binding = 2) uniform Block { vec4 value; } blocks[3];
void main() {
    result[0] = texture(images[nonuniformEXT(n.x & 3)], at);
    result[1] = textureLod(nonuniformEXT(sampler2D(plain[n.y & 3], samplers[n.z & 1])), at, 0.0);
    result[2] = blocks[nonuniformEXT(uint(n.w) % 3u)].value + blocks[2].value;
}
