// All of GLSL.std.450 on floats.
// targets: gfx803 gfx1030
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Source { vec4 source[64]; mat4 matrix; };
layout(binding = 1) buffer Sink { vec4 sink[][20]; };
void main() {
    uint id = gl_GlobalInvocationID.x;
    vec4 v = source[id & 63], whole;
    float t = float(id & 63) / 32.0 - 0.99, x = v.x + t;
    ivec2 exponent;
    mat4 m = matrix * 0.125 + mat4(3.0 + t);
    sink[id][0] = vec4(sin(t * 3.0), cos(t * 3.0), tan(t), radians(x) + degrees(t));
    sink[id][1] = vec4(asin(t), acos(t), atan(t * 9.0), atan(t, v.y));
    sink[id][2] = vec4(sinh(t), cosh(t), tanh(t * 4.0), asinh(x));
    sink[id][3] = vec4(acosh(2.5 + t), atanh(t), pow(t + 1.5, v.y), pow(t + 1.5, 5.0));
    sink[id][4] = vec4(exp(t), log(t + 2.0), exp2(t) + log2(t + 2.0), sqrt(t + 1.0) + inversesqrt(t + 2.0));
    sink[id][5] = vec4(roundEven(x), trunc(x) + floor(x) * ceil(x), fract(x), sign(x) + mod(x, 0.7));
    sink[id][6] = modf(v, whole) + 8.0 * whole;
    sink[id][7] = vec4(frexp(v.xy, exponent), ldexp(v.zw, exponent));
    sink[id][8] = vec4(mix(v.x, v.y, t), step(v.x, t), smoothstep(-0.5, 0.75, t), fma(v.x, v.y, t));
    sink[id][9] = vec4(cross(v.xyz, v.wzx), length(v) + distance(v.xy, v.zw));
    sink[id][10] = vec4(normalize(v.xy + t), faceforward(v.xy, v.zw, vec2(t, 1.0)));
    sink[id][11] = vec4(reflect(v.xy, v.zw), refract(vec2(0.6, -0.8), vec2(0.0, 1.0), t + 1.1));
    sink[id][12] = vec4(determinant(m), determinant(mat3(m)), determinant(mat2(m)), clamp(x, -0.5, 0.5));
    sink[id][13] = inverse(m)[id & 3];
    sink[id][14] = vec4(inverse(mat3(m))[id % 3], inverse(mat2(m))[id & 1][0]);
    sink[id][15] = v * transpose(outerProduct(v, v.wzyx)) * m;
    sink[id][16] = unpackSnorm4x8(id * 0x9E3779B9u) + unpackUnorm4x8(id * 0x3779B1u);
    sink[id][17] = vec4(unpackSnorm2x16(id * 0x9E3779B9u) + unpackUnorm2x16(id * 0x3779B1u), unpackHalf2x16(id * 0x00A10093u));
    sink[id][18] = vec4(packSnorm4x8(vec4(t, -t, 2.0, 0.1)) >> 8, packUnorm4x8(vec4(t, -t, 2.0, 0.1)) >> 8, packSnorm2x16(vec2(t)) >> 16, packUnorm2x16(vec2(t)) & 0xFFFF);
    sink[id][19] = vec4(unpackHalf2x16(packHalf2x16(v.xy)), atan(float16_t(t)), smoothstep(0.0hf, 1.0hf, float16_t(t)));
}
