// targets: gfx803 gfx1010
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Source { int source[64]; };
layout(binding = 1) buffer Sink { ivec4 sink[][9]; };
void main() {
    uint id = gl_GlobalInvocationID.x, carry, borrow, high, low;
    int x = source[id & 63] * 0x3779B1 - int(id << 27), y = int(id * 0x9E3779B9u) >> (id & 31) | 1, upper, lower;
    int8_t a = int8_t(x), b = int8_t(y | 2) & int8_t(0x7E);
    uint16_t c = uint16_t(x), d = uint16_t(y);
    uint sum = uaddCarry(x, y, carry), difference = usubBorrow(x, y, borrow);
    umulExtended(x, y, high, low);
    imulExtended(x, y, upper, lower);
    sink[id][0] = ivec4(sum + carry, difference + borrow, high ^ low, upper ^ lower);
    sink[id][1] = ivec4(x / y, abs(x >> 1) % abs(y >> 1 | 1), uint(x) / 7u, x / -12);
    sink[id][2] = ivec4(findMSB(x >> (id & 31)), findMSB(uint(y) >> 1), findLSB(x << (id & 31)), bitCount(x) + sign(y));
    sink[id][3] = ivec4(bitfieldExtract(x, 0, int(id % 33)), bitfieldExtract(uint(x), 3, 9), bitfieldInsert(x, y, 0, int(id % 33)), bitfieldReverse(x));
    sink[id][4] = ivec4(a * b, a / b, a >> 2, max(a, b) + abs(b));
    sink[id][5] = ivec4(c + d, c / d, uint16_t(c << 3) >> 5, a < b);
    sink[id][6] = ivec4(unpack8(x)) + ivec4(unpack16(y), pack16(i8vec2(a, b)), pack32(u16vec2(c, d)));
    sink[id][7] = ivec4(float(a), float16_t(b), clamp(x, -1000, 1000), ~a);
    sink[id][8] = ivec4(float16BitsToUint16(float16_t(b)), packFloat2x16(f16vec2(a, b)), mix(ivec2(x), ivec2(y), bvec2(a > 0, c > d)));
}
