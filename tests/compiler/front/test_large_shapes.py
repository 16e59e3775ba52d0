"""Switches of any length, and more live values than registers."""

import random

import pytest

from fossil_compiler.front.translation import translate
from fossil_compiler.ir.nodes import walk
from fossil_compiler.isa.targets import TARGETS
from fossil_compiler.opt import park
from fossil_compiler.options import Options
from fossil_spirv.pipeline import Pipeline
from tests.support.matching import assert_matches, compiled
from tests.support.sources import glsl, optimised

HEAD = "layout(local_size_x = 64) in; layout(binding = 0) buffer B { int data[]; };"


def kernel(body):
    start = "int lane = int(gl_LocalInvocationIndex), x = data[lane];"
    return glsl("cs", f"{HEAD} void main() {{ {start} {body} data[lane] = x; }}")


def test_a_switch_whose_51_cases_fall_through():
    cases = "".join(f"case {n}: x = 3 * x + {n};" for n in range(51))
    assert_matches(kernel(f"switch (lane) {{ {cases} }}"), ["gfx1030"])


@pytest.mark.parametrize("seed", range(6))
def test_random_switches(seed):
    rng = random.Random(seed)
    labels = [f"case {n}:" for n in rng.sample(range(-20, 44), rng.choice((5, 14, 40)))]
    labels.insert(rng.randrange(len(labels)), "default:")
    endings = ["", "", "break;", "break;", "break;", "if ((x & 4) == 0) break;", "if (x > 0) continue;"]
    cases = "".join(
        label + f"x = 5 * x + {n}; {rng.choice(endings)}" * (rng.random() < 0.85)
        for n, label in enumerate(labels)
    )
    shader = kernel(f"for (int n = 0; n < 2; n++) {{ switch (lane - 20) {{ {cases} break; }} x ^= 9; }}")
    if seed % 2:
        shader = type(shader)(optimised(shader.spirv), "cs")
    assert_matches(shader, ["gfx1030"], unroll=False)


def test_a_long_switch_compares_each_case_about_once():
    cases = "".join(f"case {7 * n}: data[{n}] = 1; break;" for n in range(400))
    function = translate(kernel(f"switch (x) {{ {cases} }}"), TARGETS["gfx1030"], Options())
    assert sum(node.op.name in ("ieq", "ine", "ult", "uge") for node in walk(function.body)) < 600


def test_parked_values_come_back(monkeypatch):
    for name, value in {"_LONG": 8, "_TOO_MANY": 4, "_KEPT": 2}.items():
        monkeypatch.setattr(park, name, value)
    steps = "".join(
        f"bool b{n} = x > {n}; float16_t h{n} = float16_t(x & {n}); int a{n} = {n};"
        f"if (lane > {5 * n}) {{ a{n} = data[64 + lane]; data[128 + lane] = {n}; }}"
        for n in range(1, 8)
    )
    shader = kernel(steps + "".join(f"x = (b{n} ? x : -x) * a{n} + int(h{n});" for n in range(1, 8)))
    assert compiled(Pipeline((shader,)))[0].launch.scratch_bytes >= 4 * 12
    assert_matches(shader, ["gfx803", "gfx1030"])
