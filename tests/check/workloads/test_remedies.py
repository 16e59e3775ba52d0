"""Where tame inputs show little of a shader, others are found that show most of it."""

import pytest

from fossil_check.workloads.observer import decided_cells
from fossil_check.workloads.references import References
from fossil_check.workloads.search import reference_for
from fossil_spirv.pipeline import Pipeline
from tests.support.sources import glsl


def trials(stage, source, seed=0, budget=1 << 17):
    shader = glsl(stage, source)
    reference = References(seed, budget).get(
        None, 64, lambda: reference_for(Pipeline((shader,)), shader, seed=seed)
    )
    return reference.observer, [trial.outcome for trial in reference.trials]


@pytest.mark.parametrize("seed", range(4))
def test_a_wave_s_stores_are_decided_although_most_strides_make_them_race(seed):
    observer, outcomes = trials(
        "cs",
        """layout(local_size_x = 512) in;
        layout(binding = 0) writeonly buffer Y { uint y[]; };
        layout(push_constant) uniform P { uint width, rows, layers, row_stride, layer_stride; };
        void main() {
            uint i = gl_GlobalInvocationID.x;
            if (i >= width) return;
            for (uint z = 0; z < layers; z++)
                for (uint n = 0; n < rows; n++) y[z * layer_stride + n * row_stride + i] = i * 9 + n;
        }""",
        seed,
    )
    whole = [each for each in outcomes if observer.decided_share(each) == 1]
    assert max(decided_cells(memory).sum() for each in whole for memory in each.memory.values()) >= 64


def test_a_colour_is_decided_although_tame_angles_leave_its_divisor_unknown():
    observer, outcomes = trials(
        "fs",
        """layout(location = 0) in vec3 v; layout(location = 0) out vec4 o;
        layout(push_constant) uniform P { float inner, outer; };
        void main() { o = vec4(v / (cos(radians(inner / 64)) - cos(radians(outer / 64))), 1); }""",
        budget=1,  # one further workload
    )
    assert observer.decided_share(outcomes[0]) == 0.25
    assert max(map(observer.decided_share, outcomes)) > 0.9
