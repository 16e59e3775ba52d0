// has: centroid offset linear is_helper demote
struct Light { vec3 colour; float range[2]; };
layout(location = 0) in Light light;
layout(location = 3) noperspective in mat2 turn;
layout(location = 5, component = 2) flat in ivec2 n;
layout(location = 6) in Block { sample vec2 one; layout(location = 9) float16_t other; };
layout(location = 0, index = 0) out vec4 first;
layout(location = 0, index = 1) out vec4 second;
void main() {
    if (n.x == 3) demote;
    first = vec4(light.colour, light.range[n.x & 1]);
    second = vec4(interpolateAtCentroid(light.colour).y, interpolateAtOffset(one, vec2(0.25, -0.125)).x, interpolateAtSample(one, 1).y, other);
    second[n.y & 3] += turn[n.x & 1].y + float(gl_FrontFacing) + float(helperInvocationEXT());
    gl_FragDepth = gl_FragCoord.z * 0.5;
}
