// glslang makes branches of these conditionals, since their arms load.
// has: fmul_legacy
// lacks: select if fmul
layout(location = 0) in vec4 v;
layout(location = 0) out vec2 result;
layout(binding = 0) uniform Constants { vec4 c[2]; };
#define MUL(a, b) (((b) == 0.0 ? 0.0 : (a)) * ((a) == 0.0 ? 0.0 : (b)))
void main() { result = vec2(MUL(v.x, c[1].y), fma(v.z != 0.0 ? -v.y : 0.0, v.y != 0.0 ? v.z : 0.0, v.w)); }
