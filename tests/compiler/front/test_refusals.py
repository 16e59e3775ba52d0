"""Modules that are malformed, absurd or beyond us get one clear error."""

import random
import struct
from dataclasses import replace
from itertools import count
from pathlib import Path

import pytest

from fossil_compiler.errors import InternalError
from fossil_compiler.front.translation import translate
from fossil_compiler.ir.builder import Builder
from fossil_compiler.ir.validate import validate
from fossil_compiler.ir.variables import Variables
from fossil_compiler.isa.targets import TARGETS
from fossil_compiler.options import Options
from fossil_compiler.pipeline import IR_PASSES
from fossil_spirv import enums
from fossil_spirv.errors import CompileError, InvalidSpirv, Unsupported
from fossil_spirv.pipeline import Shader
from fossil_spirv.reader import instructions, words_of
from tests.compiler.front.test_extensions import COMPUTE, FRAGMENT, FRAGMENTS, PROGRAMS, kernel
from tests.support.sources import assembled, glsl

SHADERS = Path(__file__).with_name("shaders")
NUMBERS = {name: number for number, name in enums.OPCODES.items()}
VOID, MAIN_TYPE, MAIN, BOOL, UNKNOWN, FLOAT, UINT = range(1, 8)


def front_half(shader):
    function = translate(shader, TARGETS["gfx1010"], Options())
    for _, run, *_ in IR_PASSES:
        validate(function)
        run(function, Options())
    return function


def module(declarations=(), body=(), functions=()):
    """A fragment shader from (opcode, *words); unlike an assembler, this checks nothing."""
    lines = [
        ("EntryPoint", 4, MAIN, int.from_bytes(b"main", "little"), 0),
        *(
            ("TypeVoid", VOID),
            ("TypeFunction", MAIN_TYPE, VOID),
            ("TypeBool", BOOL),
            ("Undef", BOOL, UNKNOWN),
        ),
        *(("TypeFloat", FLOAT, 32), ("TypeInt", UINT, 32, 0)),
        *declarations,
        *function(MAIN, 9, body),
        *functions,
    ]
    words = [0x07230203, 0x10000, 0, 100_000, 0]
    for op, *operands in lines:
        words += [len(operands) + 1 << 16 | NUMBERS.get(op, op), *operands]
    return Shader(struct.pack(f"<{len(words)}I", *words), "fs")


def function(name, label, body):
    return [("Function", VOID, name, 0, MAIN_TYPE), ("Label", label), *body, ("Return",), ("FunctionEnd",)]


def nested_branches(depth):
    starts = range(100, 100 + 2 * depth, 2)
    opening = [
        line
        for at in starts
        for line in (("SelectionMerge", at + 1, 0), ("BranchConditional", UNKNOWN, at, at + 1), ("Label", at))
    ]
    return module(
        body=opening + [line for at in starts[::-1] for line in (("Branch", at + 1), ("Label", at + 1))]
    )


def calls(depth, width):
    ids = count(50_000)
    bodies = [
        [("FunctionCall", VOID, next(ids), 100 + level) for _ in range(width)] for level in range(depth)
    ]
    callees = [
        line
        for level, body in enumerate([*bodies[1:], []])
        for line in function(100 + level, next(ids), body)
    ]
    return module(body=bodies[0], functions=callees)


HUGE_ARRAY = [("Constant", UINT, 20, 2**32 - 1), ("TypeArray", 21, FLOAT, 20)]
MALFORMED = {
    "word 0 is not": Shader(b"#version 450\nvoid main() {}\n", "fs"),
    "cut off at word 3": Shader(module().spirv[:13], "fs"),
    "OpFunction at word 27 .* cut off": Shader(module().spirv[:-4], "fs"),
    "no vs entry point .* has fs 'main'": replace(module(), stage="vs"),
    "%9 a second time": module([("TypeSampler", 9)]),
    "%100000, outside the bound": module([("TypeSampler", 100_000)]),
    r"OpFAdd at word \d+ \(id %20\): id %77 is not defined": module(body=[("FAdd", FLOAT, 20, 77, 77)]),
    r"OpFAdd at word \d+ has too few operands": module(body=[("FAdd", FLOAT, 20)]),
    r"id %20\): it has too many operands": module(body=[("LogicalNot", BOOL, 20, UNKNOWN, UNKNOWN)]),
    r"id %20\): its operands or its result": module(body=[("FNegate", FLOAT, 20, UNKNOWN)]),
    "id %4 is not defined for this use": module(body=[("LogicalNot", BOOL, 20, BOOL)]),
    "id %5 is no type": module(body=[("LogicalNot", UNKNOWN, 20, UNKNOWN)]),
    r"id %23\): id %22 is not defined": module(  # defined in one arm only
        body=[
            *(("SelectionMerge", 21, 0), ("BranchConditional", UNKNOWN, 20, 21), ("Label", 20)),
            *(("LogicalNot", BOOL, 22, UNKNOWN), ("Branch", 21), ("Label", 21), ("LogicalNot", BOOL, 23, 22)),
        ]
    ),
    r"OpBranch at word \d+ leads to %77": module(body=[("Branch", 77), ("Label", 20)]),
    "block %9 is entered twice": module(body=[("Branch", 9), ("Label", 20)]),
    "block %9 has no terminator": module(body=[("Label", 20)]),
    "function %3 is recursive": module(body=[("FunctionCall", VOID, 20, MAIN)]),
}
PAST_OUR_KNOWLEDGE_OR_LIMITS = {
    "opcode 65000": module(body=[(65000, 1, 2, 3)]),
    "capability 65000": module([("Capability", 65000)]),
    "decoration 65000": module([("Decorate", UNKNOWN, 65000)]),
    "execution mode 65000": module([("ExecutionMode", MAIN, 65000)]),
    "StorageClass 65000": module([("TypePointer", 20, 65000, FLOAT)]),
    "OpSizeOf": module(body=[("SizeOf", UINT, 20, FLOAT)]),  # its operand is no value
    "a vector of 8": module([("TypeVector", 20, FLOAT, 8)]),
    "nests more than 100 deep": nested_branches(5000),
    "calls that nest more than 100": calls(2000, 1),
    "inlines to more than 500000": calls(60, 2),
    "types that nest more than 64": module(
        [("TypeStruct", n + 1, n if n > 100 else FLOAT) for n in range(100, 5000)]
    ),
    "more than 65536 scalars": module([*HUGE_ARRAY, ("ConstantNull", 21, 22)]),
    "a value of more than 65536": module([*HUGE_ARRAY, ("TypePointer", 22, 6, 21), ("Variable", 22, 23, 6)]),
}


@pytest.mark.parametrize("message", MALFORMED)
def test_malformed(message):
    with pytest.raises(InvalidSpirv, match=message):
        front_half(MALFORMED[message])


@pytest.mark.parametrize("message", PAST_OUR_KNOWLEDGE_OR_LIMITS)
def test_what_may_be_valid_is_not_called_invalid(message):
    with pytest.raises(Unsupported, match=message):
        front_half(PAST_OUR_KNOWLEDGE_OR_LIMITS[message])


@pytest.mark.parametrize(
    "fault", [AttributeError, KeyError, IndexError, TypeError, ValueError, InternalError]
)
@pytest.mark.parametrize(
    "place", [(Builder, "make"), (Builder, "join"), (Builder, "finish"), (Variables, "loop")]
)
def test_our_own_fault_is_not_blamed_on_the_module(monkeypatch, fault, place):
    def fail(*arguments):
        raise fault("ours")

    shader = glsl("fs", (SHADERS / "exits.frag").read_text())
    monkeypatch.setattr(*place, fail)
    with pytest.raises(fault, match="ours") as raised:
        front_half(shader)
    assert not isinstance(raised.value, CompileError)


def test_nesting_up_to_the_limit_is_compiled():
    source = "if (v.x > @.0) { o += sin(v * o); "
    body = "".join(source.replace("@", str(level)) for level in range(95)) + "}" * 95
    shader = glsl(
        "fs", f"layout(location=0) in vec4 v; layout(location=0) out vec4 o; void main() {{ o = v; {body} }}"
    )
    assert front_half(shader).body


LACKING = {
    "fragment interlock": """#extension GL_ARB_fragment_shader_interlock : require
        void main() { beginInvocationInterlockARB(); endInvocationInterlockARB(); }""",
    "PartitionedReduce": """#extension GL_NV_shader_subgroup_partitioned : require
        shared uint n; void main() { n = subgroupPartitionedAddNV(n, uvec4(3)); }""",
    "65536 bytes of shared memory": "shared float f[20000]; void main() { f[0] = 1.0; }",
}


@pytest.mark.parametrize("feature", LACKING)
def test_a_feature_that_we_lack_is_named(feature):
    with pytest.raises(Unsupported, match=feature):
        front_half(glsl("fs" if "fragment" in feature else "cs", LACKING[feature]))


def test_every_truncation_is_refused():
    spirv = module(body=[("FNegate", FLOAT, 21, 20)], declarations=[("Constant", FLOAT, 20, 0)]).spirv
    for length in range(len(spirv)):
        with pytest.raises(InvalidSpirv, match=r"word \d+|no fs entry point"):
            front_half(Shader(spirv[:length], "fs"))


def mutated(spirv, rng):
    """Mostly changes that keep the module readable: another id, or another opcode of the same length."""
    words = list(words_of(spirv))
    starts = [each.word for each in instructions(tuple(words)) if each.op not in ("Name", "MemberName")]
    for _ in range(rng.choice((1, 1, 2))):
        start = rng.choice(starts)
        at = start + rng.randrange(words[start] >> 16 or 1)
        if at == start:
            words[at] = words[at] & 0xFFFF0000 | words[rng.choice(starts)] & 0xFFFF
        else:
            words[at] = rng.choice((words[at] + rng.randint(-3, 3), rng.randrange(words[3]), 0, -1)) % 2**32
    return struct.pack(f"<{len(words)}I", *words)


NEWER = {
    "addresses": lambda: glsl("cs", COMPUTE + PROGRAMS["addresses"]),
    "sparse": lambda: glsl("fs", FRAGMENT + FRAGMENTS["sparse residency"]),
    "subgroups": lambda: kernel(
        {"uint64_t": "subgroupAdd(U); subgroupShuffle(X, u); subgroupBallot(s > 0)[0]"}
    ),
}


@pytest.mark.parametrize(
    "name", ["modern.comp.spvasm", "varyings.frag", "texels.frag", "mediump.frag", *NEWER]
)
def test_mutated_modules_compile_or_are_refused(name):
    """Nothing in the front end catches its own faults, so any other exception fails this."""
    if name in NEWER:
        shader = NEWER[name]()
    else:
        text = (SHADERS / name).read_text()
        shader = assembled("cs", text) if name.endswith("asm") else glsl("fs", text)
    rng = random.Random(name)
    refused = 0
    for _ in range(150):
        try:
            front_half(replace(shader, spirv=mutated(shader.spirv, rng)))
        except (InvalidSpirv, Unsupported):
            refused += 1
    assert 30 < refused < 145
