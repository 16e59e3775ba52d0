// targets: gfx803 gfx1030
#extension GL_EXT_scalar_block_layout : require
layout(local_size_x = 32) in;
struct Item { vec3 position; uint8_t flags; int8_t change; float16_t weight; mat2x3 turn; };
layout(binding = 0, std140, row_major) uniform Rows { mat3x2 wide[2]; layout(column_major) mat2 square; float spaced[3]; };
layout(binding = 1, scalar) readonly buffer Packed { uint first; Item items[]; };
layout(binding = 2, std430, row_major) buffer Sink { uint total, largest; mat2x3 turns[128]; i16vec4 narrow[128]; vec4 sums[]; };
layout(push_constant) uniform Push { layout(offset = 8) vec2 pushed[2]; };
shared Item passed[32];
shared bool marks[33];
shared uint counter;

void main() {
    uint id = gl_GlobalInvocationID.x, local = gl_LocalInvocationIndex;
    passed[local] = items[id % 4];
    marks[local + 1] = (id & 2) != 0;
    if (local == 0) { counter = 0; marks[0] = true; }
    barrier();
    atomicAdd(counter, local);
    barrier();
    Item item = passed[31 - local];
    turns[id] = item.turn;
    narrow[id] = i16vec4(item.flags, item.change, marks[local], counter + items.length());
    sums[id] = vec4(wide[id & 1] * item.position + square[1], wide[1][id % 3][id & 1] + spaced[id % 3], pushed[id & 1].y + item.weight);
    atomicAdd(total, id);
    atomicMax(largest, id * 3);
}
