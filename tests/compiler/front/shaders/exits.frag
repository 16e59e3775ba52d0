// Every way out of a construct, with values that are live across it.
// also: optimised
layout(location = 0) flat in ivec4 n;
layout(location = 0) out ivec4 result;

int search(int wanted, inout int steps) {
    for (int i = 0; i < (n.y & 3) + 1; i++) {
        for (int j = 0; j < (n.z & 3) + 1; j++) {
            steps++;
            if (i * 2 + j == wanted) return i - j;
            if (j > i) { if (((i + wanted) & 1) == 0) continue; steps += 3; }
            if (steps == 9) break;
        }
    }
    return 77;
}

int cases(int key) {
    int value = 1;
    for (int round = 0; round < 2 + (key & 1); round++) {
        switch ((key + round) & 7) {
            case 0: value += 2;
            case 1: case 5: if (n.w > 1) break; value *= 3;
            default: value ^= 5; break;
            case 2: continue;
            case 3: if (n.y > 2) return value - 9;
            case 4: value -= round;
        }
        value += 100;
    }
    return value;
}

#define TRY(k) if ((key & 31) == k) return key * k; key += n.y & 1;
int chain(int key) {
    TRY(0) TRY(1) TRY(2) TRY(3) TRY(4) TRY(5) TRY(6) TRY(7) TRY(8) TRY(9) TRY(10) TRY(11) TRY(12) TRY(13) TRY(14)
    return -1;
}

#define CASE(k) case k: value = key * k + n.w; break;
int many(int key) {
    int value = 0;
    switch (key & 15) {
        CASE(0) CASE(1) CASE(2) CASE(3) CASE(4) CASE(5) CASE(6) CASE(7) CASE(8) CASE(9) CASE(10) CASE(11) CASE(12)
    }
    return value;
}

void leave() { discard; }

void main() {
    int steps = 0;
    result = ivec4(search(n.x & 7, steps), cases(n.x), chain(n.z), many(n.w * 5 + n.x));
    do { steps += 2; if (steps == 7) leave(); } while (steps < 8);
    if (steps > 12) { if (n.x > 2) return; result.y++; }
    result.x += steps * 100;
}
