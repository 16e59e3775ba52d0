#version 450
layout(location = 0) in vec3 position;
layout(location = 2) in mat2 turn;
layout(location = 5) in ivec2 cell;
layout(location = 6) in uint index;
layout(location = 0) out vec3 a;
layout(location = 0, component = 3) out float b;
layout(location = 1) out Block { vec2 c; flat int d; mat2 e; } block;
layout(push_constant) uniform Push { layout(offset = 16) mat3 m; float scale[3]; };

void main() {
    a = m * position;
    b = sin(position.x) * scale[2];
    block.c = turn * position.xy;
    block.d = cell.x * cell.y + int(index);
    block.e = turn * turn;
    gl_Position = vec4(position, 1.0);
}
