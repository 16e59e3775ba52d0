// lacks: loop load_scratch select constant_data
layout(local_size_x = 64) in;
layout(binding = 0) buffer Data { float data[]; };
void main() {
    float tile[10][8], sum = 0.0;
    for (int i = 0; i < 10; i++) for (int j = 0; j < 8; j++) tile[i][j] = data[256 + i] * float(j);
    for (int j = 0; j < 8; j++) for (int i = 0; i < 10; i++) sum += tile[i][7 - j];
    data[gl_GlobalInvocationID.x] = sum;
}
