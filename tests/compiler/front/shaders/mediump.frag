// has: f2f16 loop
// lacks: f2fmp
precision mediump float;
layout(location = 0) in vec4 v;
layout(location = 1) flat in int n;
layout(location = 0) out vec2 result;
void main() {
    float sum = 0.0;
    for (int i = 0; i < (n & 3); i++) sum = v.x > 0.0 ? sum * 0.5 + v.y : sum - v.z;
    result = vec2(sum, exp2(v.w * 0.25));
}
