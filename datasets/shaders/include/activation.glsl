// 0: none, 1: ReLU, 2: ReLU6, 3: leaky ReLU, 4: hard swish, 5: SiLU, 6: GELU.
layout(constant_id = 0) const int ACTIVATION = 0;

half4 activate(half4 x) {
    switch (ACTIVATION) {
    case 1: return max(x, 0.0hf);
    case 2: return clamp(x, 0.0hf, 6.0hf);
    case 3: return max(x, x * 0.1hf);
    case 4: return x * saturate(x * 0.16667hf + 0.5hf);
    case 5: return x / (1.0hf + exp(-x));
    case 6: return x / (1.0hf + exp2(x * (x * x * -0.10294hf - 2.3022hf)));
    default: return x;
    }
}
