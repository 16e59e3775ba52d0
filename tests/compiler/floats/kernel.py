"""A few lines of IR as a compute shader: compiled, run on the emulator over awkward values, and checked.

The lines may read %a %b %c %d (f32), %x %y %z %w (f16), %X %Y %Z (words of two f16) and %s %t
(uniform f32). `store %r` writes a result; `store %r as halves` a word of two f16, and
`store %r as high half` one whose low half may be anything.
"""

import itertools
import re
from functools import cache

import numpy as np

from fossil_compiler.ir.nodes import walk
from fossil_compiler.ir.text import parse_function
from fossil_compiler.isa.targets import TARGETS
from fossil_compiler.options import Options
from fossil_compiler.pipeline import compile_function
from tests.compiler.floats.reference import Reference, flushed, to_bits, to_number
from tests.support.execution import run_compute

ROW = 16  # words per lane, in either buffer
PUSH_CONSTANTS = np.array([1.25, -3.0], np.float32).view(np.uint32)
INPUTS = {
    **{f"%{name}": f"%{name} = load_buffer %in, %at [offset={4 * i}]" for i, name in enumerate("abcd")},
    **{
        f"%{name}": f"%{name}:16 = load_buffer %in, %at [offset={16 + 4 * i}, size=2]"
        for i, name in enumerate("xyzw")
    },
    **{f"%{name}": f"%{name} = load_buffer %in, %at [offset={16 + 4 * i}]" for i, name in enumerate("XYZ")},
    **{f"%{name}": f"%{name} = push_constant 0 [offset={4 * i}]" for i, name in enumerate("st")},
}
PROLOGUE = f"""
shader cs
workgroup_size [64, 1, 1]
binding [0, 0, 'buffer', 0, 16, 1]
binding [0, 1, 'buffer', 16, 16, 1]
%in = descriptor 0 [0, 0]
%out = descriptor 0 [0, 16]
%local = builtin ['LocalInvocationId', 0]
%group = builtin ['WorkgroupId', 0]
%first = imul %group, 64
%lane = iadd %first, %local
%at = imul %lane, {4 * ROW}
"""

# Every triple of these is tried: both zeros, a denormal, an infinity, a NaN, the largest, and two plain.
CORE = {
    32: (0, 0x80000000, 0x00400001, 0xFF800000, 0x7FC00000, 0x7F7FFFFF, 0x3F800001, 0xBFC00000),
    16: (0, 0x8000, 0x0201, 0xFC00, 0x7E00, 0x7BFF, 0x3C01, 0xBE00),
}
# These are drawn at random: more of the same, and values whose sums, products and narrowings are ties.
EXTRA = {
    32: (
        *(0x7F800000, 0x80000001, 0x00800000, 0x3F800000, 0xBF800000, 0x3F000000, 0x3EAAAAAB, 0xBF800002),
        *(0x3F801000, 0xBF803000, 0x3F800800, 0x33800000, 0x30800000, 0x477FF000, 0xC7800000, 0x33000000),
    ),
    16: (0x7C00, 0x8001, 0x0400, 0x3C00, 0xBC00, 0x3800, 0x3555, 0xBC02, 0x3E00, 0x1000, 0x3C20, 0x5BFF),
}


@cache
def inputs(waves):
    random = np.random.default_rng(4)
    rows = np.zeros((64 * waves, ROW), np.uint32)
    for width, columns in (
        (32, rows[:, :4]),
        (16, rows.view(np.uint16)[:, 8:16:2]),
        (16, rows.view(np.uint16)[:, 9:16:2]),
    ):
        columns[:] = random.choice(CORE[width] + 3 * EXTRA[width], columns.shape)
        if waves > 8:
            columns[:512, :3] = random.permutation(list(itertools.product(CORE[width], repeat=3)))
    # Rounding a * b + c to f32 and then to f16 gives another result here than rounding once.
    rows[-1, :3] = 0x3F800000, 0x3F801000, 0x30800000
    rows[-1, 4:7] = 0x3C01, 0x3E00, 0x8001
    return rows


class Kernel:
    def __init__(self, body):
        self.halves = []  # for each stored word, the shifts of the f16 that it holds
        lines = [line for name, line in INPUTS.items() if re.search(rf"{name}\b", body)]
        self.text = "\n".join(
            [PROLOGUE, *lines, re.sub(r"store (\S+)(?: as (halves|high half))?", self.store, body)]
        )
        self.parsed = self.function()
        self.widths = [node.args[2].bits for node in walk(self.parsed.body) if node.op.name == "store_buffer"]

    def store(self, match):
        self.halves.append({"halves": (0, 16), "high half": (16,)}.get(match[2]))
        return f"store_buffer %out, %at, {match[1]} [offset={4 * len(self.halves) - 4}]"

    def function(self):
        function = parse_function(self.text)
        for node in walk(function.body):
            if node.op.name == "store_buffer":
                node.attr = node.attr._replace(size=node.args[2].bits // 8)
        return function

    def compile(self, target, **switches):
        """Algebraic rules are off unless asked for, so that the combiner sees the lines as written."""
        options = Options(**{"algebraic": False, "validate": True} | switches)
        return compile_function(self.function(), TARGETS[target], options, listings=True)

    def canonical(self, rows, reference):
        """Results as numbers' bits, less what the shader has not asked to keep."""
        columns = []
        for slot, (width, halves) in enumerate(zip(self.widths, self.halves, strict=True)):
            width = 16 if halves else width
            controls = reference.function.float16 if width == 16 else reference.function.float32
            for shift in halves or (0,):
                numbers = to_number(rows[:, slot] >> shift, width)
                numbers = flushed(numbers, width) if reference.flushes(width) else numbers
                numbers = numbers if controls.preserve_special else numbers + 0.0
                columns.append(to_bits(np.where(np.isnan(numbers), np.nan, numbers), width))
        return np.stack(columns, axis=1)

    def check(self, compiled, waves=11):
        """Each result must be the reference's, with or without the contractions that are allowed."""
        memory = {0: inputs(waves), 1: np.zeros_like(inputs(waves))}
        flat = {binding: rows.ravel().copy() for binding, rows in memory.items()}
        stored = run_compute(compiled, flat, waves, PUSH_CONSTANTS.tobytes())[1].reshape(-1, ROW)
        references = [Reference(self.parsed, memory, PUSH_CONSTANTS, fuse) for fuse in (None, 0, 1)]
        allowed = np.stack([self.canonical(each.memory[1], each) for each in references])
        actual = self.canonical(stored, references[0])
        wrong = (allowed != actual).all(axis=0)
        for lane, slot in np.argwhere(wrong)[:1]:
            given = " ".join(f"{word:08x}" for word in memory[0][lane, :8])
            expected = {f"{bits:#x}" for bits in allowed[:, lane, slot]}
            message = (
                f"{wrong.sum()} wrong; from {given} result {slot} is {actual[lane, slot]:#x}, not {expected}"
            )
            raise AssertionError(f"{message}\n{self.text}\n{compiled.listings['asm']}")
