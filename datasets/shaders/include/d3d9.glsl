// Shader model 3 instructions as a translation layer spells them. In Direct3D 9 zero times
// anything is zero, even times infinity or NaN, and games rely on it.
#define ZERO_IF(type, value, other) mix(value, type(0.0), equal(other, type(0.0)))

float mul(float a, float b) { return mix(a, 0.0, b == 0.0) * mix(b, 0.0, a == 0.0); }
vec2 mul(vec2 a, vec2 b) { return ZERO_IF(vec2, a, b) * ZERO_IF(vec2, b, a); }
vec3 mul(vec3 a, vec3 b) { return ZERO_IF(vec3, a, b) * ZERO_IF(vec3, b, a); }
vec4 mul(vec4 a, vec4 b) { return ZERO_IF(vec4, a, b) * ZERO_IF(vec4, b, a); }

#define mad(a, b, c) (mul(a, b) + (c))
#define lrp(t, a, b) mad(t, (a) - (b), b)
#define sat(x) clamp(x, 0.0, 1.0)
#define slt(a, b) mix(0.0, 1.0, (a) < (b))
#define sge(a, b) mix(0.0, 1.0, (a) >= (b))
#define cmp(x, a, b) mix(b, a, (x) >= 0.0)
#define rcp(x) (1.0 / (x))
#define rsq(x) inversesqrt(abs(x))

float dp3(vec3 a, vec3 b) { return mad(a.z, b.z, mad(a.y, b.y, mul(a.x, b.x))); }
float dp4(vec4 a, vec4 b) { return mad(a.w, b.w, dp3(a.xyz, b.xyz)); }
vec3 nrm(vec3 v) { return mul(v, vec3(rsq(dot(v, v)))); }
float power(float x, float y) { return exp2(mul(y, log2(abs(x)))); }
