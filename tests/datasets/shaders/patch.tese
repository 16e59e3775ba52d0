#version 450
layout(triangles, fractional_odd_spacing, cw) in;
layout(location = 0) in vec3 bent[];
layout(location = 1) patch in float size;
layout(location = 0) out vec3 normal;

void main() {
    normal = mat3(bent[0], bent[1], bent[2]) * gl_TessCoord * size;
    gl_Position = mat3x4(gl_in[0].gl_Position, gl_in[1].gl_Position, gl_in[2].gl_Position) * gl_TessCoord;
}
