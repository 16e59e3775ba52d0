"""Compute shaders that use every arithmetic instruction, and the ways that lanes cooperate."""

from tests.support.sources import glsl

KERNEL = """
#extension GL_KHR_shader_subgroup_vote : enable
#extension GL_KHR_shader_subgroup_ballot : enable
#extension GL_KHR_shader_subgroup_shuffle : enable
#extension GL_KHR_shader_subgroup_shuffle_relative : enable
#extension GL_KHR_shader_subgroup_arithmetic : enable
#extension GL_KHR_shader_subgroup_clustered : enable
#extension GL_KHR_shader_subgroup_quad : enable
#extension GL_EXT_shader_subgroup_extended_types_int64 : enable
#extension GL_EXT_spirv_intrinsics : enable
#define DOT(op) spirv_instruction(extensions = ["SPV_KHR_integer_dot_product"], \\
    capabilities = [6016, 6018, 6019], id = op)
DOT(4450) int sdot(int a, int b, spirv_literal int format);
DOT(4451) uint udot(uint a, uint b, spirv_literal int format);
DOT(4452) int sudot(i16vec4 a, u16vec4 b);
DOT(4453) int sdotSat(int a, int b, int c, spirv_literal int format);
DOT(4454) uint udotSat(uint a, uint b, uint c, spirv_literal int format);
DOT(4455) int sudotSat(int a, uint b, int c, spirv_literal int format);
#define HALVES(x) ivec4(unpack32(int64_t((x)[0])), unpack32(int64_t((x)[1])))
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
DOTS = """
    ivec4(sdot(i.x, j.x, 0), udot(u.y, v.y, 0), sudot(i16vec4(i), u16vec4(v)), 1);
    ivec4(sdotSat(~i.x, j.x, 0x7fffffff - (i.y & 255), 0), sdotSat(i.z, ~j.z, 1 << 31 | i.y & 255, 0),
          udotSat(u.x, v.x, ~(u.y & 255), 0), sudotSat(-i.w, ~v.w, j.y, 0))"""
LONGS = """
    HALVES(p + q); HALVES(p - q); HALVES(p * q); HALVES(-p); HALVES(p / (q | 1L)); HALVES(r / (s | 1UL));
    HALVES(r % (s >> 20 | 1UL)); HALVES(p << (j.xy & 63)); HALVES(p >> (j.xy & 63)); HALVES(r >> (s & 63UL));
    HALVES(p & q | ~p ^ q); HALVES(abs(p)); HALVES(sign(p)); HALVES(min(p, q)); HALVES(max(r, s));
    HALVES(clamp(p, -5L, 1L << 40)); ivec4(lessThan(p, q), greaterThanEqual(r, s));
    ivec4(equal(p, q), i16vec2(p)); HALVES(i64vec2(i.x, u.y)); HALVES(mix(p, q, lessThan(a.xy, b.xy)).yx);
    HALVES(i64vec2(p[i.z & 1], 0x123456789abcdefL)); (p[i.w & 1] = q.x, HALVES(p));
    HALVES(i64vec2(a.xy * 1073741824.0 * 1024.0)); HALVES(doubleBitsToInt64(dvec2(a.xy)))"""
DOUBLES = """
    x + y; x * y - z; x / y; -x; abs(x); fma(x, y, z); floor(x * 3); fract(x); min(x, y); sqrt(abs(x));
    inversesqrt(abs(x)); dvec4(i); dvec4(u); dvec4(p, r); dvec4(vec4(x * y)); dvec4(vec2(p), vec2(r));
    dvec4(ivec4(x * 9)); dvec4(lessThan(x, y)); dvec4(dot(x, y)); dmat4(m) * x; mix(x, y, z);
    dvec4(packDouble2x32(uvec2(u.x, 0x3ff00000 + (u.y & 0xfffff))))"""
_WIDE_OPERANDS = """
    i64vec2 p = i64vec2(pack64(i.xy), pack64(i.zw)), q = i64vec2(pack64(j.xy), pack64(j.zw));
    u64vec2 r = u64vec2(p), s = u64vec2(q);"""
_DOUBLE_OPERANDS = "dvec4 x = dvec4(a) * 1.1lf, y = dvec4(b), z = dvec4(c);"
SUBGROUP_FLOATS = """
    subgroupAdd(a); subgroupMul(1 + a / 64); subgroupMin(a); subgroupMax(a); subgroupInclusiveAdd(a);
    subgroupExclusiveAdd(a); subgroupExclusiveMul(1 + a / 64); subgroupInclusiveMax(a);
    subgroupBroadcast(a, 3); subgroupBroadcastFirst(a); subgroupShuffleXor(a, 5);
    subgroupQuadSwapDiagonal(a) + 2 * subgroupQuadSwapVertical(a) + 4 * subgroupQuadSwapHorizontal(a);
    a.x < b.x ? subgroupAdd(a) : subgroupInclusiveMin(b)"""
SUBGROUP_INTEGERS = """
    subgroupAdd(i); subgroupMul(i | 1); subgroupMin(i); ivec4(subgroupMax(u)); subgroupAnd(i | j);
    subgroupInclusiveOr(i); subgroupExclusiveXor(i); subgroupExclusiveMin(i); subgroupExclusiveMax(i);
    ivec4(subgroupExclusiveMin(u)); subgroupExclusiveAnd(i); subgroupShuffle(i, v.x % gl_SubgroupSize);
    subgroupShuffleUp(i, 2); subgroupShuffleDown(i, 1); subgroupQuadBroadcast(i, 2);
    ivec4(subgroupAll(a.x < 1.2), subgroupAny(a.x > 1.2), subgroupAllEqual(id / 12), subgroupElect());
    ivec4(subgroupAnd(a.x < 1.2), subgroupOr(a.x > 1.2), subgroupXor(a.x < b.x), subgroupAllEqual(a.xy));
    ivec4(high = subgroupBallot(a.x < b.x));
    ivec4(subgroupBallotBitCount(high), subgroupBallotInclusiveBitCount(high),
          subgroupBallotExclusiveBitCount(high), subgroupBallotBitExtract(high, u.x & 7));
    ivec4(subgroupBallotFindLSB(high), subgroupBallotFindMSB(high), subgroupInverseBallot(high), 0);
    ivec4(gl_SubgroupSize, gl_SubgroupInvocationID, gl_SubgroupID, gl_NumSubgroups);
    ivec4(gl_SubgroupEqMask.x, gl_SubgroupGeMask.x, gl_SubgroupLtMask.x, gl_SubgroupLeMask.x);
    a.x < b.x ? subgroupInclusiveAdd(i) : subgroupBroadcastFirst(j) + int(subgroupElect())"""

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
WIDE_MEMORY = {
    "addresses": """#extension GL_EXT_buffer_reference2 : enable
        layout(local_size_x = 32) in;
        layout(buffer_reference) buffer Node;
        layout(buffer_reference, buffer_reference_align = 4) buffer Word { uint word; };
        layout(buffer_reference, row_major) buffer Node { Node next; mat3x2 m; float16_t scale; };
        layout(buffer_reference) buffer List { float values[]; };
        layout(push_constant) uniform P { Node node; List source, sink; uint64_t words; };
        layout(binding = 0) buffer B { float sums[]; };
        void main() {
            uint id = gl_GlobalInvocationID.x;
            Node own = id % 3 == 0 ? node : node.next;
            sink.values[id * 3] = source.values[id] * own.next.scale;
            sums[id] = own.m[id % 3].y;
            (Word(words) + id).word += id;
        }""",
    "long atomics": """#extension GL_EXT_shader_atomic_int64 : enable
        layout(local_size_x = 32) in;
        layout(binding = 0) buffer B { int64_t least; uint64_t sum, own[64], before[64]; int64_t values[]; };
        void main() {
            uint id = gl_GlobalInvocationID.x;
            int64_t value = values[id] * 0x87654321L;
            atomicMin(least, -value); atomicAdd(sum, value);
            before[id] = atomicCompSwap(own[id], 1, value);
        }""",
    "float atomics": """#extension GL_EXT_shader_atomic_float : enable
        layout(local_size_x = 32) in;
        layout(binding = 0) buffer B { float sums[4], own[64], before[64], values[]; };
        shared float partial;
        void main() {
            uint id = gl_GlobalInvocationID.x;
            if (id % 32 == 0) partial = 0;
            barrier();
            atomicAdd(sums[id & 1], values[id]); atomicAdd(partial, values[id]);
            before[id] = atomicAdd(own[id], 2.0);
            barrier();
            if (id % 32 == 0) atomicAdd(sums[2], partial);
        }""",
}
WIDE_STAGES = {
    "vs": """layout(location = 0) in dvec4 a; layout(location = 2) in i64vec3 n;
        layout(location = 4) in double b;
        layout(location = 0) out dvec3 x; layout(location = 1, component = 2) out double y;
        layout(location = 2) out i64vec4 m; layout(location = 4) out float f;
        void main() {
            gl_Position = vec4(a); x = a.wzy * b + 0.1lf; y = a.x; f = float(b);
            m = i64vec4(n * 0x987654321L, -n.z);
        }""",
    "fs": """layout(location = 0) flat in dvec3 x; layout(location = 1, component = 2) flat in double y;
        layout(location = 2) flat in i64vec4 m; layout(location = 4) in float f;
        layout(location = 0) out vec4 c; layout(location = 1) out uvec4 u;
        void main() {
            c = vec4(x * gl_FragCoord.z, y + f);
            u = uvec4(unpackDouble2x32(y), unpack32(m.x + m.z ^ m.y - m.w));
        }""",
}
_INTRINSICS = """#extension GL_EXT_spirv_intrinsics : enable
    #extension GL_KHR_shader_subgroup_basic : enable
    #define ROTATE spirv_instruction(extensions = ["SPV_KHR_subgroup_rotate"], \\
        capabilities = [6026], id = 4431)
    ROTATE uint rotate(uint scope, uint x, uint by);
    ROTATE uint rotate(uint scope, uint x, uint by, uint cluster);
    ROTATE dvec2 rotate(uint scope, dvec2 x, uint by);
    #define QUAD(op) spirv_instruction(extensions = ["SPV_KHR_quad_control"], capabilities = [5087], id = op)
    QUAD(5110) bool quadAll(bool x);
    QUAD(5111) bool quadAny(bool x);
"""
LANE_MOVES = {
    "cs": _INTRINSICS
    + """layout(local_size_x = 64) in;
        layout(binding = 0) buffer B { uint by; uvec4 a[128], b[128], c[128]; dvec2 d[128]; };
        void main() {
            uint id = gl_GlobalInvocationID.x % 128, x = a[id].x + id * 5;
            a[id] = uvec4(rotate(3, x, 1), rotate(3, x, 16), rotate(3, x, 32), rotate(3, x, by));
            b[id] = uvec4(rotate(3, x, 1, 2), rotate(3, x, 3, 4), rotate(3, x, 5, 8), rotate(3, x, by, 16));
            c[id] = uvec4(rotate(3, x, 7, 16), rotate(3, x, 9, 32), quadAll(x % 7 > 0), quadAny(x % 7 == 0));
            d[id] = rotate(3, d[id], 3);
        }""",
    "fs": _INTRINSICS
    + """spirv_execution_mode(extensions = ["SPV_KHR_quad_control"], capabilities = [5087], 5089);
        layout(location = 0) out uvec4 c;
        void main() {
            bool far = gl_FragCoord.z > 0.3;
            c = uvec4(quadAll(far), quadAny(!far), far ? quadAny(gl_FragCoord.w > 1.5) : true, 1);
        }""",
}


def kernel(type_, expressions):
    lines = [f"results[{n}][id] = {expression};" for n, expression in enumerate(expressions)]
    operands = _WIDE_OPERANDS * (type_ == "dvec4" or "HALVES" in lines[0]) + _DOUBLE_OPERANDS * (
        type_ == "dvec4"
    )
    return glsl("cs", KERNEL % (type_, len(lines), operands, "\n".join(lines)))


def listed(text):
    return [expression.strip() for expression in text.split(";")]
