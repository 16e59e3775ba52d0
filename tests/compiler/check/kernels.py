"""Compute shaders that use every arithmetic instruction, and the ways that lanes cooperate."""

from tests.compiler.check.sources import glsl

KERNEL = """
layout(local_size_x = 32) in;
struct Operands { vec4 a, b, c; ivec4 i, j; mat4 m; mat3x2 n; };
layout(binding = 0) readonly buffer Source { Operands operands[64]; };
layout(binding = 1) buffer Sink { %s results[%d][64]; };
layout(binding = 2, row_major) uniform Rows { mat4x3 rows[2]; };
void main() {
    uint id = gl_GlobalInvocationID.x;
    vec4 a = operands[id].a, b = operands[id].b, c = operands[id].c, f;
    ivec4 i = operands[id].i, j = operands[id].j, e;
    uvec4 u = uvec4(i), v = uvec4(j), high, low;
    f16vec4 g = f16vec4(a), h = f16vec4(b);
    mat4 m = operands[id].m;
    mat3x2 n = operands[id].n;
    %s
}
"""
FLOATS = """
    a + b; a * b - c; a / b; -a; mod(a, b); fma(a, b, c); abs(a); sign(a); floor(a); ceil(a); trunc(a);
    round(a); roundEven(a * 2); fract(a); radians(a); degrees(a); sin(a); cos(a); tan(a); asin(a);
    acos(a); atan(a); atan(a, b); sinh(a); cosh(a); tanh(a); asinh(a); acosh(a + 1); atanh(a);
    pow(a, b); exp(a); exp2(a); log(a); log2(a); sqrt(a); inversesqrt(a); min(a, b); max(a, b);
    clamp(a, -b, b); mix(a, b, c); mix(a, b, lessThan(b, c)); step(a, b); smoothstep(a, a + abs(b), c);
    modf(a * 3, f) + 2 * f; frexp(a, e) + e; ldexp(a, i & 7); vec4(i); vec4(u);
    vec4(length(a), distance(a, b), dot(a, b), determinant(m));
    vec4(cross(a.xyz, b.xyz), determinant(mat3(m))); normalize(a); faceforward(a, b, c); reflect(a, b);
    refract(normalize(a), normalize(b), c.x * 2); m * a; a * m; (m * transpose(m))[1]; inverse(m)[2];
    inverse(mat3(m))[0].xyzx; inverse(mat2(m))[1].xyxy; outerProduct(a, b.xy)[1];
    vec4(n * a.xyz, (n * mat3(m))[2]); (b.xy * n).xyzz; (rows[id & 1] * a).xyzx; rows[1][i.x & 3].zyxx;
    unpackUnorm4x8(u.x * 2654435761u); unpackSnorm4x8(u.x * 2654435761u);
    vec4(unpackUnorm2x16(u.y), unpackSnorm2x16(u.z));
    unpackHalf2x16(u.x & 0xbfffbfffu | 0x20002000u).xyxy; vec4(g * h + g); vec4(g / h);
    vec4(max(g, h)); vec4(a[i.x & 3])"""
INTEGERS = """
    i + j; i - j; i * j; i / j; -i; abs(i) % abs(j); ivec4(u / v); ivec4(u % v); i << (j & 31);
    i >> (j & 31); ivec4(u >> (v & 31)); i & j | ~i ^ j; abs(i); sign(i); min(i, j); ivec4(max(u, v));
    clamp(i, -2, 2); findLSB(i); findMSB(i); findMSB(u); bitCount(i); bitfieldReverse(i);
    bitfieldExtract(i, j.x & 15, j.y & 15); ivec4(bitfieldExtract(u, j.x & 15, j.y & 15));
    bitfieldInsert(i, j, j.x & 15, j.y & 15); ivec4(uaddCarry(u, v, high) + 3 * high);
    ivec4(usubBorrow(u, v, high) + 3 * high); (umulExtended(u, v, high, low), ivec4(high ^ low));
    (imulExtended(i, j, e, j), e); ivec4(a * 9); ivec4(uvec4(abs(a) * 9));
    ivec4(lessThan(i, j)) + 2 * ivec4(lessThan(u, v));
    ivec4(greaterThanEqual(a, b)) + 8 * ivec4(notEqual(a, c));
    ivec4(any(lessThan(a, b)), all(lessThan(a, b + 1)), isnan(a.x), a.x < b.x != a.y < b.y);
    floatBitsToInt(a);
    ivec4(packUnorm4x8(a), packSnorm4x8(a), packUnorm2x16(a.xy), packSnorm2x16(a.zw));
    ivec4(packHalf2x16(a.xy)); ivec4(i16vec4(i) * i16vec4(j)); ivec4(u8vec4(u) + u8vec4(v));
    ivec4(i8vec4(i) >> 1); ivec4(unpack8(u.x)); ivec4(pack32(u16vec2(u.xy)))"""

COOPERATIVE = {
    "reduction": """layout(local_size_x = 128) in;
        layout(binding = 0) buffer B { float sums[4]; float values[]; };
        shared float partial[128];
        void main() {
            uint id = gl_LocalInvocationID.x;
            partial[id] = values[gl_GlobalInvocationID.x];
            for (uint span = 64; span > 0; span >>= 1) {
                barrier();
                if (id < span) partial[id] += partial[id + span];
            }
            if (id == 0) sums[gl_WorkGroupID.x] = partial[0] + values.length();
        }""",
    "atomics": """layout(local_size_x = 8, local_size_y = 3, local_size_z = 2) in;
        layout(binding = 0) buffer B { int least; uint most, bits, bins[4], own[96], before[96];
                                       int values[]; };
        shared uint counts[4];
        void main() {
            uint id = gl_LocalInvocationIndex, global = gl_WorkGroupID.x * 48 + id;
            int value = values[global] - int(gl_LocalInvocationID.y * gl_NumWorkGroups.x);
            value += int(gl_LocalInvocationID.z);
            if (id < 4) counts[id] = 0;
            barrier();
            atomicAdd(counts[value & 3], 1); atomicMin(least, value);
            atomicMax(most, value); atomicXor(bits, value);
            before[global] = atomicCompSwap(own[global], 1, 77) + atomicExchange(values[global], 5);
            barrier();
            if (id < 4) atomicAdd(bins[id], counts[id]);
        }""",
    "precise": """layout(local_size_x = 32) in;
        layout(binding = 0) buffer B { vec4 values[]; };
        void main() {
            vec4 v = values[gl_GlobalInvocationID.x];
            precise vec4 r = v * v.yzwx - v.wxyz * 0.3 + v.zwxy;
            values[gl_GlobalInvocationID.x] = r;
        }""",
    "narrow": """layout(local_size_x = 32) in;
        struct Mixed { uint8_t bytes[2]; float16_t scale; i16vec2 shorts; float sum; };
        layout(binding = 0) buffer B { Mixed items[]; };
        void main() {
            Mixed item = items[gl_GlobalInvocationID.x];
            item.sum = float(item.scale) * item.bytes[1] + item.shorts.y;
            item.bytes[0] += uint8_t(200); item.scale *= 3.0hf; item.shorts = -item.shorts.yx;
            items[gl_GlobalInvocationID.x] = item;
        }""",
}


def kernel(type_, expressions):
    lines = [f"results[{n}][id] = {expression};" for n, expression in enumerate(expressions)]
    return glsl("cs", KERNEL % (type_, len(lines), "\n".join(lines)))


def listed(text):
    return [expression.strip() for expression in text.split(";")]
