#version 450
layout(lines) in;
layout(points, max_vertices = 1) out;
layout(location = 0) in vec4 color[];
layout(location = 0) out vec4 mixed;

void main() {
    mixed = color[0] * color[1];
    gl_Position = gl_in[0].gl_Position + gl_in[1].gl_Position;
    gl_PointSize = gl_in[0].gl_PointSize;
    EmitVertex();
}
