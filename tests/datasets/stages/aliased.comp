#version 450
#extension GL_EXT_nonuniform_qualifier : require
layout(local_size_x = 4) in;
layout(binding = 0, r32f) uniform image2D images[];
layout(binding = 0) buffer Numbers { float numbers[]; } buffers[];
layout(binding = 0) uniform sampler2D textures[2];
layout(binding = 3) uniform Indices { uint first, second; };

void main() {
    ivec2 at = ivec2(gl_GlobalInvocationID);
    buffers[first].numbers[at.x] = imageLoad(images[second], at).x + texelFetch(textures[1], at, 0).x;
}
