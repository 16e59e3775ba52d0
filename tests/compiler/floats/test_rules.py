"""The cases in rules/. Each is IR (see kernel.py), then lines `targets [switch=off] -> instructions`.

The instructions are the floating-point ones that the combiner must leave, in any order, each with the
modifiers that it has. The compiled code is then run on the emulator and checked.
"""

import re
from pathlib import Path

import pytest

from fossil_compiler.backend.combine import mix
from fossil_compiler.backend.combine.graph import Graph, Term
from fossil_compiler.backend.combine.modifiers import LEGACY_MULTIPLY
from fossil_compiler.backend.final import fp_mode
from fossil_compiler.mir.model import constant
from tests.compiler.floats.kernel import Kernel
from tests.support.machine import ALL_TARGETS


def read_cases():
    for path in sorted(Path(__file__).with_name("rules").glob("*.txt")):
        for case in re.split(r"^case ", path.read_text(), flags=re.MULTILINE)[1:]:
            name, *lines = case.splitlines()
            expectations = [line.split("->") for line in lines if "->" in line]
            body = "\n".join(line for line in lines if "->" not in line)
            yield pytest.param(body, expectations, id=f"{path.stem}: {name}")


def float_instructions(listing):
    for name, rest in re.findall(r"= (\w+_f(?:16|32)\w*|p_f\w+|v_cndmask_b32) (.*)", listing):
        flags = ["neg"] * ("-" in rest) + ["abs"] * ("|" in rest) + re.findall(r"mul:\d|div:2|clamp", rest)
        yield " ".join([name, *flags])


@pytest.mark.parametrize(("body", "expectations"), list(read_cases()))
def test_rule(body, expectations):
    kernel = Kernel(body)
    assert expectations
    for conditions, expected in expectations:
        words = conditions.replace("all", " ".join(ALL_TARGETS)).split()
        switches = {word.split("=")[0]: word.endswith("=on") for word in words if "=" in word}
        for target in (word for word in words if "=" not in word):
            compiled = kernel.compile(target, **switches)
            found = sorted(
                float_instructions(compiled.listings.get("packed") or compiled.listings["combine"])
            )
            assert found == sorted(each.strip() for each in expected.split(",") if each.strip()), conditions
        kernel.check(compiled)


PLANTED = {
    "a product that adds +0": (mix, "_NEGATIVE_ZERO", Term(constant(0)), "%q = fmul %a, %b\n%r = f2f16 %q"),
    "a mix that takes a legacy product": (
        mix,
        "_MUL",
        LEGACY_MULTIPLY,
        "%q = fmul_legacy %a, %b\n%r = f2f16 %q",
    ),
    "omod despite signed zeros": (
        Graph,
        "keeps_specials",
        lambda *_: False,
        "%q = fadd %a, %b\n%r = fmul %q, 2.0",
    ),
    "a mad despite denormals": (Graph, "flushes", lambda *_: True, "%q = fmul %a, %b\n%r = fadd %q, %c"),
    "no mode switch": (fp_mode, "_switches", lambda *_: [], "%q = f2f16 %a ['rtpi']\n%r = fmul %q, %x"),
}


@pytest.mark.parametrize("name", PLANTED)
def test_execution_catches_a_planted_bug(name, monkeypatch):
    *patch, body = PLANTED[name]
    denormals = "preserve" if "denormals" in name else "flush"
    kernel = Kernel(f"float16 [None, None, True]\nfloat32 [{denormals!r}, None, True]\n{body}\nstore %r")
    kernel.check(kernel.compile("gfx1010"))
    monkeypatch.setattr(*patch)
    with pytest.raises(AssertionError, match="wrong"):
        kernel.check(kernel.compile("gfx1010"))
