"""The rules together: random expressions in both widths, under random float controls."""

import random

import pytest

from tests.compiler.floats.kernel import Kernel
from tests.support.machine import ALL_TARGETS, assemble

OPERATIONS = {
    "fadd": 2,
    "fmul": 2,
    "ffma": 3,
    "fmin": 2,
    "fmax": 2,
    "fneg": 1,
    "fabs": 1,
    "fsat": 1,
    "convert": 1,
}
WEIGHTS = (6, 6, 1, 1, 1, 4, 1, 2, 5)
CONSTANTS = ("0.5", "2.0", "4.0", "-1.0", "3.5", "0.1", "0.0")


def random_kernel(seed):
    """Precise throughout, or with one add at most that may contract: then the result is pinned down."""
    chance = random.Random(seed)
    lines = []
    for width in (16, 32):
        denormals, rounding = chance.choice((None, "flush", "preserve")), chance.choice((None, None, "rtz"))
        lines.append(f"float{width} [{denormals!r}, {rounding!r}, {chance.random() < 0.5}]")
    lines += ["%h = high16 %X", "%u = low16 %s"]
    values = {16: ["%u", "%h", "%x", "%y"], 32: ["%s", "%t", "%a", "%b", "%c"]}
    unread, width, loose_adds = {}, 32, 1
    for number in range(10):
        (name,) = chance.choices(list(OPERATIONS), WEIGHTS)
        others = [*values[width][:5], chance.choice(CONSTANTS) + "h" * (width == 16)]
        args = [values[width][-1], *chance.choices([*others, *values[width][-2:]], k=OPERATIONS[name] - 1)]
        chance.shuffle(args)
        suffix = ""
        if name == "convert":
            name, width = ("f2f16", 16) if width == 32 else ("f2f32", 32)
            suffix = chance.choice(("", "", " ['rtz']", " ['rtne']", " ['rtni']")) * (width == 16)
        elif name == "fmul" and width == 32 and chance.random() < 0.2:
            name = "fmul_legacy"
        elif name == "fadd":
            loose = loose_adds and chance.random() < 0.5
            loose_adds -= loose
            suffix = "" if loose else " precise"
        lines.append(f"%v{number} = {name} {', '.join(args)}{suffix}")
        values[width].append(f"%v{number}")
        unread = {value: None for value in (*unread, f"%v{number}") if value not in args}
    return Kernel("\n".join([*lines, *(f"store {value}" for value in unread)]))


@pytest.mark.parametrize("target", ALL_TARGETS)
def test_random_expressions(target):
    assembly, code = "", b""
    for seed in range(25):
        kernel = random_kernel(f"{target} {seed}")
        compiled = kernel.compile(target)
        kernel.check(compiled, waves=2)
        assembly, code = assembly + compiled.listings["asm"], code + compiled.code
    assert assemble(assembly, target) == code
