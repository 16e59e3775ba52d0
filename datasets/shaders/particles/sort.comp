#version 450
#pragma variants 12
#pragma vary PHASE 0 1 2 3
#pragma vary THREADS 32 64 128

layout(local_size_x = THREADS) in;

layout(push_constant) uniform Pass { uint block; uint stride; };
layout(binding = 0) buffer Keys { uint keys[]; };
layout(binding = 1) writeonly buffer Totals { uint totals[]; };

shared uint local_keys[THREADS * 2];

uint lower_partner(uint thread, uint gap) { return (thread & ~(gap - 1)) * 2 + (thread & (gap - 1)); }

void merge(uint size, bool descending) {
    for (uint gap = size / 2; gap > 0; gap /= 2) {
        barrier();
        uint low = lower_partner(gl_LocalInvocationIndex, gap);
        uint a = local_keys[low], b = local_keys[low + gap];
        if ((a > b) != descending) {
            local_keys[low] = b;
            local_keys[low + gap] = a;
        }
    }
}

void main() {
    uint thread = gl_LocalInvocationIndex, index = gl_GlobalInvocationID.x;
#if PHASE < 2
    // A bitonic sort of a group's keys, or the last steps of a larger merge.
    local_keys[thread * 2] = keys[index * 2];
    local_keys[thread * 2 + 1] = keys[index * 2 + 1];
#if PHASE == 0
    for (uint size = 2; size <= THREADS * 2; size *= 2)
        merge(size, (index & (size / 2)) != 0);
#else
    merge(THREADS * 2, (index & block) != 0);
#endif
    barrier();
    keys[index * 2] = local_keys[thread * 2];
    keys[index * 2 + 1] = local_keys[thread * 2 + 1];
#elif PHASE == 2
    uint gap = 1u << (stride & 15u), low = lower_partner(index, gap);
    uint a = keys[low], b = keys[low + gap];
    bool descending = (index & block) != 0;
    keys[low] = descending ? max(a, b) : min(a, b);
    keys[low + gap] = descending ? min(a, b) : max(a, b);
#else
    // A prefix sum of the live particles in each mask, for compaction.
    uint sum = bitCount(keys[index]);
    for (uint gap = 1; gap < THREADS; gap *= 2) {
        local_keys[thread] = sum;
        barrier();
        if (thread >= gap)
            sum += local_keys[thread - gap];
        barrier();
    }
    keys[index] = sum;
    if (thread == THREADS - 1)
        totals[gl_WorkGroupID.x] = sum;
#endif
}
