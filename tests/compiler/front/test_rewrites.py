"""The cases in rewrites.txt."""

import re
from pathlib import Path

import pytest

from fossil_compiler.ir.nodes import FloatControls
from fossil_compiler.ir.validate import validate
from fossil_compiler.opt.rebuilder import rebuild
from fossil_compiler.options import Options
from fossil_compiler.pipeline import IR_PASSES
from tests.compiler.front.expressions import parse, results_of, shape

LINES = Path(__file__).with_name("rewrites.txt").read_text().splitlines()


def controls(words):
    denormals = next((word for word in ("flush", "preserve") if word in words), None)
    return {
        "float32": FloatControls(denormals, "rtz" if "rtz" in words else None, "special" in words),
        "float16": FloatControls(
            "flush" if "flush16" in words else None, "rtz" if "rtz16" in words else None
        ),
        "fp16_overflow_clamp": "clamp16" in words,
    }


@pytest.mark.parametrize("line", [line for line in LINES if line and not line.startswith("#")])
def test_rewrite(line):
    given, conditions, expected = re.fullmatch(r"(.*?)(?:\[(.*)\])? -> (.*)", line).groups("")
    words = conditions.split()
    options = Options(
        mediump_cost=False, **{word.removesuffix("=off"): False for word in words if "=" in word}
    )
    function = parse(given, **controls(words))
    rebuild(function, options)
    for _, run, _, switch in IR_PASSES:
        if switch is None or getattr(options, switch):
            run(function, options)
            validate(function)
    wanted = parse(given if expected == "same" else expected)
    if "f2f16(1.0)" in expected:  # the only way to write a lone f16 constant
        rebuild(wanted, options)
    assert list(map(shape, results_of(function))) == list(map(shape, results_of(wanted)))
