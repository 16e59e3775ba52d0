// One local array for each home: registers after unrolling, selects, a table and scratch.
// has: constant_data load_scratch select
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Source { int source[64]; };
layout(binding = 1) buffer Sink { ivec4 sink[]; };
struct Pair { bool odd; int16_t small; ivec2 both[3]; };
const int primes[12] = int[](2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37);

int element(int values[6], int at) { return values[at]; }

void main() {
    uint id = gl_GlobalInvocationID.x;
    int x = source[id & 63], unrolled[6], large[80];
    Pair pairs[2];
    for (int i = 0; i < 6; i++) unrolled[i] = x * i + primes[i];
    for (int i = 0; i < 80; i++) large[i] = x ^ i;
    for (int i = 0; i < 2; i++) pairs[i] = Pair(((x + i) & 1) == 1, int16_t(x - i), ivec2[](ivec2(i), ivec2(x), ivec2(3, 4)));
    large[uint(x) % 80u] += 1000;
    pairs[x & 1].both[id % 3].y = 9;
    if (x > 2) x -= 2;
    Pair chosen = pairs[id & 1];
    sink[id] = ivec4(
        element(unrolled, int(id % 6)),
        primes[uint(x) % 12u],
        large[id % 80] + large[3],
        int(chosen.odd) + chosen.small + chosen.both[uint(x) % 3u][x & 1]
    );
}
