#version 450
layout(vertices = 3) out;
layout(location = 0) in vec3 normal[];
layout(location = 0) out vec3 bent[];
layout(location = 1) patch out float size;

void main() {
    bent[gl_InvocationID] = normalize(normal[gl_InvocationID]);
    gl_out[gl_InvocationID].gl_Position = gl_in[gl_InvocationID].gl_Position;
    size = distance(gl_in[0].gl_Position, gl_in[1].gl_Position);
    gl_TessLevelOuter = float[](size, size, size, size);
}
