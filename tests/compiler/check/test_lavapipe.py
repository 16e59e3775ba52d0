"""The interpreter against an outside oracle: what lavapipe computes lies within its bounds."""

from dataclasses import replace

import numpy as np
import pytest

from fossil_compiler.check.expectation import Comparison, Mismatch, Observer, tight
from fossil_compiler.check.interpreter import Interpreter
from fossil_compiler.check.interpreter.values import Value, from_bits
from fossil_compiler.check.shaping import Shaper
from fossil_compiler.check.workload import Dispatch
from fossil_compiler.interface import Launch, Pipeline
from tests.compiler.check.kernels import COOPERATIVE, FLOATS, INTEGERS, kernel, listed
from tests.compiler.check.lavapipe import Lavapipe
from tests.compiler.check.programs import random_program
from tests.compiler.check.sources import glsl, optimised


@pytest.fixture(scope="module")
def lavapipe():
    driver = Lavapipe()
    yield driver
    driver.close()


def agreeing_runs(lavapipe, shader, attempts=range(5), oracle=None):
    interpreter = Interpreter(shader)
    run = lavapipe.load(Interpreter(oracle or shader).program)
    for attempt in attempts:
        workload = Shaper(interpreter, 0, attempt).workload()
        workload.invocations = Dispatch((2, 1, 1), [(0, 0, 0), (1, 0, 0)])
        observer = Observer(interpreter.program, Pipeline((shader,)))
        comparison = Comparison(observer, workload, interpreter.run(workload), Launch("cs"), run(workload))
        comparison.run()
        yield comparison


@pytest.mark.parametrize(
    ("type_", "text"), [("vec4", FLOATS), ("ivec4", INTEGERS)], ids=["floats", "integers"]
)
def test_every_operation(lavapipe, type_, text):
    expressions = listed(text)
    decided = np.zeros(len(expressions))
    for comparison in agreeing_runs(lavapipe, kernel(type_, expressions)):
        cells = comparison.outcome.memory["buffers", (0, 1, 0)].cells
        with np.errstate(all="ignore"):
            narrow = (
                tight(from_bits(Value(cells.centre, cells.error), 32))
                if type_ == "vec4"
                else cells.error == 0
            )
        decided = np.maximum(decided, narrow.reshape(len(expressions), -1).mean(1))
    assert [expression for expression, share in zip(expressions, decided, strict=True) if share < 0.5] == []


@pytest.mark.parametrize("name", COOPERATIVE)
def test_kernels(lavapipe, name):
    for comparison in agreeing_runs(lavapipe, glsl("cs", COOPERATIVE[name])):
        cells = comparison.outcome.memory["buffers", (0, 0, 0)].cells
        assert comparison.decided
        assert np.isfinite(cells.error).all()
        assert name != "precise" or (cells.error < 1e-200).all()


@pytest.mark.parametrize("seed", range(8))
def test_random_programs(lavapipe, seed):
    shader = glsl("cs", random_program(seed, "cs"))
    if seed % 2:
        shader = replace(shader, spirv=optimised(shader.spirv))
    assert all(comparison.values > 1000 for comparison in agreeing_runs(lavapipe, shader, range(2)))


@pytest.mark.parametrize(
    ("meant", "ran"), [("a * b + c", "a * b + c * 1.00001"), ("exp(a)", "exp(a * 1.00002)")]
)
def test_a_slightly_different_shader_does_not_agree(lavapipe, meant, ran):
    with pytest.raises(
        Mismatch, match=r"buffer \(set 0, binding 1, element 0\), byte \d+: expected .* ± .*, got"
    ):
        list(agreeing_runs(lavapipe, kernel("vec4", [meant]), oracle=kernel("vec4", [ran])))
