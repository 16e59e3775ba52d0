"""Sixteen shapes of a narrowed a * b + c on gfx900, written once for us and once for llc."""

import re
import subprocess
from functools import cache
from typing import NamedTuple

import pytest

from tests.compiler.floats.kernel import Kernel
from tests.support import needs


class Shape(NamedTuple):
    selects: str
    sources: str = "hhh"  # h for f16 and f for f32
    elements: int = 1
    clamp: str = ""  # before or after the narrowing
    placed: str = ""  # in a word's high half: what the low half is, or how it is shifted there


SHAPES = {
    "f32 sources": Shape("mixlo_f16 [0,0,0]", "fff"),
    "f16 sources": Shape("mixlo_f16 [1,1,1]"),
    "an f32 addend": Shape("mixlo_f16 [1,1,0]", "hhf"),
    "clamp after": Shape("mixlo_f16 [1,1,0] clamp", "hhf", clamp="after"),
    "clamp before": Shape("mixlo_f16 [1,1,0] clamp", "hhf", clamp="before"),
    "two": Shape("mixhi_f16 [1,1,1]; mixlo_f16 [1,1,1]", elements=2),
    "three": Shape("mixhi_f16 [1,1,1]; mixlo_f16 [1,1,1]; mixlo_f16 [1,1,1]", elements=3),
    "four": Shape("mixhi_f16 [1,1,1]; mixhi_f16 [1,1,1]; mixlo_f16 [1,1,1]; mixlo_f16 [1,1,1]", elements=4),
    "two, clamp after": Shape("mixhi_f16 [1,1,1] clamp; mixlo_f16 [1,1,1] clamp", elements=2, clamp="after"),
    "above undef": Shape("mixhi_f16 [1,1,1]", placed="undef"),
    "above a constant": Shape("mixhi_f16 [1,1,1]", placed="constant"),
    "above a register": Shape("mixhi_f16 [1,1,1]", placed="register"),
    "zero-extended and shifted": Shape("mixlo_f16 [1,1,1]", placed="zext"),
    "sign-extended and shifted": Shape("mixlo_f16 [1,1,1]", placed="sext"),
    "above undef, clamp before": Shape("mixhi_f16 [1,1,1] clamp", clamp="before", placed="undef"),
    "above undef, clamp after": Shape("mixhi_f16 [1,1,1] clamp", clamp="after", placed="undef"),
}
PLACINGS = {
    "undef": "%w0 = pack16 undef:16, %r0\nstore %w0 as high half",
    "constant": "%w0 = pack16 1.0h, %r0\nstore %w0 as halves",
    "register": "%w0 = pack16 %w, %r0\nstore %w0 as halves",
    "zext": "%wide = zext16 %r0\n%w0 = shl %wide, 16\nstore %w0 as halves",
    "sext": "%wide = zext16 %r0\n%up = shl %wide, 16\n%signed = ishr %up, 16\n"
    "%w0 = shl %signed, 16\nstore %w0 as halves",
}


def our_kernel(shape):
    lines = ["float16 [denormals='flush']", "float32 [denormals='flush']"]
    for i in range(shape.elements):
        for n, kind in enumerate(shape.sources):
            source = f"%{'xyz'[n]}"
            if shape.elements > 1:
                source = f"%half{n}_{i}"
                lines.append(f"{source} = {'high16' if i % 2 else 'low16'} %{('XYZ', 'abc')[i // 2][n]}")
            if kind == "h":
                lines.append(f"%s{n}_{i} = f2f32 {source}")
        a, b, c = (f"%s{n}_{i}" if kind == "h" else f"%{'abc'[n]}" for n, kind in enumerate(shape.sources))
        lines += [f"%p{i} = fmul {a}, {b}", f"%q{i} = fadd %p{i}, {c}"]
        steps = {"": ["f2f16"], "before": ["fsat", "f2f16"], "after": ["f2f16", "fsat"]}[shape.clamp]
        names = [f"%q{i}", *[f"%m{i}"] * bool(shape.clamp), f"%r{i}"]
        lines += [f"{names[k + 1]} = {step} {names[k]}" for k, step in enumerate(steps)]
    for i in range(1, shape.elements, 2):
        lines += [f"%w{i} = pack16 %r{i - 1}, %r{i}", f"store %w{i} as halves"]
    if shape.elements % 2:
        lines.append(PLACINGS.get(shape.placed, f"store %r{shape.elements - 1}"))
    return Kernel("\n".join(lines))


def llvm_function(number, shape):
    def vector(element):
        return f"<{shape.elements} x {element}>" if shape.elements > 1 else element

    def clamped(kind, value):
        one = f"splat ({kind.split()[-1][:-1]} 1.0)" if shape.elements > 1 else "1.0"
        return [
            f"%low = call {kind} @llvm.maxnum({kind} {value}, {kind} zeroinitializer)",
            f"%clamped = call {kind} @llvm.minnum({kind} %low, {kind} {one})",
        ]

    half, wide = vector("half"), vector("float")
    parameters = [f"{half} %h{n}" if kind == "h" else f"{wide} %f{n}" for n, kind in enumerate(shape.sources)]
    lines = [f"%f{n} = fpext {half} %h{n} to {wide}" for n, kind in enumerate(shape.sources) if kind == "h"]
    lines.append(f"%sum = call {wide} @llvm.fmuladd({wide} %f0, {wide} %f1, {wide} %f2)")
    lines += clamped(wide, "%sum") if shape.clamp == "before" else []
    lines.append(f"%narrow = fptrunc {wide} {'%clamped' if shape.clamp == 'before' else '%sum'} to {half}")
    lines += clamped(half, "%narrow") if shape.clamp == "after" else []
    kind, result = half, "%clamped" if shape.clamp == "after" else "%narrow"
    if shape.placed.endswith("ext"):
        lines += [f"%bits = bitcast half {result} to i16", f"%word = {shape.placed} i16 %bits to i32"]
        lines.append("%placed = shl i32 %word, 16")
        kind, result = "i32", "%placed"
    elif shape.placed:
        low = {"undef": "undef", "constant": "1.0", "register": "%other"}[shape.placed]
        lines.append(f"%pair = insertelement <2 x half> undef, half {low}, i32 0")
        lines.append(f"%placed = insertelement <2 x half> %pair, half {result}, i32 1")
        kind, result = "<2 x half>", "%placed"
    head = f"define {kind} @shape{number}({', '.join(parameters)}, half %other)"
    return "\n".join([head, '"denormal-fp-math"="preserve-sign" {', *lines, f"ret {kind} {result}", "}"])


def arithmetic(assembly):
    return re.findall(r"^\s*(v_(?!mov_b32_e32).*)", assembly, re.MULTILINE)


@cache
def llc_assembly():
    module = "\n".join(llvm_function(number, shape) for number, shape in enumerate(SHAPES.values()))
    command = [needs.program("llc-22"), "-mtriple=amdgcn", "-mcpu=gfx900"]
    done = subprocess.run(command, input=module, text=True, capture_output=True)
    assert done.returncode == 0, done.stderr
    return dict(zip(SHAPES, re.split(r"^shape\d+:", done.stdout, flags=re.MULTILINE)[1:], strict=True))


@cache
def address_arithmetic():
    return len(arithmetic(Kernel("store %a").compile("gfx900", algebraic=True).listings["asm"]))


def mixes(lines):
    for line in lines:
        if line.startswith("v_mad_mix"):
            widths = re.search(r"op_sel_hi:(\S+)", line)
            yield f"{line.split()[0][6:]} {widths[1] if widths else '[0,0,0]'}{' clamp' * ('clamp' in line)}"


@pytest.mark.parametrize("name", SHAPES)
def test_shape_selects_its_mixes_in_no_more_instructions_than_llc(name):
    kernel = our_kernel(SHAPES[name])
    compiled = kernel.compile("gfx900", algebraic=True)
    ours, theirs = arithmetic(compiled.listings["asm"]), arithmetic(llc_assembly()[name])
    assert "; ".join(sorted(mixes(ours))) == SHAPES[name].selects
    assert len(list(mixes(theirs))) == SHAPES[name].elements
    assert len(ours) - address_arithmetic() <= len(theirs), (ours, theirs)
    kernel.check(compiled, waves=4)
