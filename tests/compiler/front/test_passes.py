"""The cases in passes/: IR, and after `gives` what the pass that the file is named for makes of it.

The IR may read %x and %y (inputs), %n (an integer input), %p and %q (booleans) and %buffer.
"""

import re
from pathlib import Path

import pytest

from fossil_compiler.ir.text import format_function, parse_function
from fossil_compiler.ir.validate import validate
from fossil_compiler.opt.dead import remove_dead
from fossil_compiler.opt.rebuilder import rebuild
from fossil_compiler.options import Options
from fossil_compiler.pipeline import IR_PASSES

PASSES = {name: run for name, run, *_ in IR_PASSES} | {
    "builder": rebuild,
    "dead": lambda function, _: None,
}
PROLOGUE = """
shader fs
%x = input [0, 0]
%y = input [0, 1]
%n = input [1, 0]
%p = flt %x, 0.5
%q = flt %y, 0.5
%buffer = descriptor 0 [0, 0]
"""


def read_cases():
    for path in sorted(Path(__file__).with_name("passes").glob("*.txt")):
        for case in re.split(r"^case ", path.read_text(), flags=re.MULTILINE)[1:]:
            name, _, rest = case.partition("\n")
            given, expected = re.split(r"^gives(?: the same)?$", rest, flags=re.MULTILINE)
            yield pytest.param(path.stem, given, expected.strip() or given, id=f"{path.stem}: {name}")


def tidy(function):
    validate(function)
    remove_dead(function)
    validate(function)
    return format_function(function)


@pytest.mark.parametrize(("name", "given", "expected"), list(read_cases()))
def test_pass(name, given, expected):
    function = parse_function(PROLOGUE + given)
    PASSES[name](function, Options(mediump_cost=False))
    wanted = parse_function(PROLOGUE + expected)
    found = tidy(function)
    assert found == tidy(wanted)
    if name == "dead":  # tidying both sides would hide a failure to remove anything
        assert found.count("\n") <= (PROLOGUE + expected).strip().count("\n") + 1
        assert re.findall(r"\b(?:if|loop|yield|break)\b", found) == re.findall(
            r"\b(?:if|loop|yield|break)\b", expected
        )
