"""Kernels of our own, compiled by llc, must compute what numpy does."""

import re
from dataclasses import replace
from fractions import Fraction
from functools import cache
from unittest.mock import patch

import numpy as np
import pytest

from fossil_check.binary import Argument, Binding, Launch
from fossil_check.emulator import Fault
from tests.support.execution import run_compute
from tests.support.machine_code import MACHINES, compile_functions, shader

N = 128
NEWEST = ("gfx1100", "gfx1201")
u8, u16, u32, u64 = np.uint8, np.uint16, np.uint32, np.uint64
i16, i32, i64 = np.int16, np.int32, np.int64
f16, f32, f64 = np.float16, np.float32, np.float64
LLVM_TYPES = {u8: "i8", u16: "i16", i16: "i16", u32: "i32", i32: "i32", u64: "i64", i64: "i64"}
LLVM_TYPES |= {f16: "half", f32: "float", f64: "double"}


def signed(a):
    return a.view(f"i{a.itemsize}")


def bit_length(a):
    return np.array([int(x).bit_length() for x in a.ravel()]).reshape(a.shape)


def saturated(wide, like):
    return np.clip(wide, np.iinfo(like.dtype).min, np.iinfo(like.dtype).max)


def remainder(a, b):
    return np.fmod(signed(a).astype(i64), signed(b | 1))


def fused(a, b, c):
    wide = a.astype(np.longdouble) * b + c
    if a.dtype == f64:  # too wide even for that
        for lane in np.flatnonzero(np.isfinite(wide.astype(f64)) & (wide != 0)):
            wide[lane] = float(Fraction(a[lane]) * Fraction(b[lane]) + Fraction(c[lane]))
    return wide


# %a, %b and %c are the inputs and %r the result, all of type T. W is their width less one.
INTEGER = {
    "add": ("%x = add T %a, %b; %r = sub T %x, %c", lambda a, b, c: a + b - c),
    "mad": ("%x = mul T %a, %b; %r = add T %x, %c", lambda a, b, c: a * b + c),
    "logic": ("%x = and T %a, %b; %y = or T %x, %c; %r = xor T %y, %a", lambda a, b, c: (a & b | c) ^ a),
    "insert": ("%x = xor T %b, %c; %y = and T %a, %x; %r = xor T %y, %c", lambda a, b, c: a & b | ~a & c),
    "shl": ("%n = and T %b, W; %x = shl T %a, %n; %r = add T %x, %c", lambda a, b, c: (a << b % bits(a)) + c),
    "lshr": ("%n = and T %b, W; %r = lshr T %a, %n", lambda a, b, c: a >> b % bits(a)),
    "ashr": ("%n = and T %b, W; %r = ashr T %a, %n", lambda a, b, c: signed(a) >> signed(b % bits(a))),
    "field": ("%x = shl T %a, (2); %r = ashr T %x, (5)", lambda a, b, c: signed(a << 2) >> 5),
    "umin": ("%x = @umin(%a, %b); %r = @umin(%x, %c)", lambda a, b, c: np.minimum(np.minimum(a, b), c)),
    "smax": ("%x = @smax(%a, %b); %r = @smax(%x, %c)", lambda *v: np.max([signed(x) for x in v], axis=0)),
    "clamp": ("%x = @smax(%a, (-7)); %r = @smin(%x, (100))", lambda a, b, c: np.clip(signed(a), -7, 100)),
    "abs": ("%x = sub T (0), %a; %r = @smax(%a, %x)", lambda a, b, c: np.abs(signed(a))),
    "select": (
        "%p = icmp slt T %a, %b; %q = icmp uge T %b, %c; %s = xor B %p, %q; %r = select B %s, T %a, T %c",
        lambda a, b, c: np.where((signed(a) < signed(b)) ^ (b >= c), a, c),
    ),
    "carry": (
        "%p = icmp ne T %a, %b; %x = zext B %p to T; %y = add T %x, %c; %r = sub T %y, %a",
        lambda a, b, c: c + (a != b) - a,
    ),
    "count": ("%r = @ctpop(%a)", lambda a, b, c: np.vectorize(lambda x: int(x).bit_count())(a)),
    "leading": ("%r = @ctlz(%a, i1 0)", lambda a, b, c: bits(a) - bit_length(a)),
    "trailing": ("%r = @cttz(%a, i1 0)", lambda a, b, c: bit_length(~a & a - 1)),
    "reverse": (
        "%r = @bitreverse(%a)",
        lambda a, b, c: np.vectorize(lambda x: int(f"{int(x):0{bits(a)}b}"[::-1], 2), [a.dtype])(a),
    ),
    "rotate": (
        "%r = @fshr(%a, %b, %c)",
        lambda a, b, c: np.where(c % bits(a), b >> c % bits(a) | a << -c % bits(a), b),
    ),
}
NARROW_INTEGER = {
    "udiv": ("%d = or T %b, (1); %r = udiv T %a, %d", lambda a, b, c: a // (b | 1)),
    "srem": ("%d = or T %b, (1); %r = srem T %a, %d", lambda a, b, c: remainder(a, b)),
    "div7": ("%r = sdiv T %a, (7)", lambda a, b, c: np.trunc(signed(a) / 7).astype(i64)),
    "uadd_sat": ("%r = @uadd.sat(%a, %b)", lambda a, b, c: saturated(a.astype(i64) + b, a)),
    "usub_sat": ("%r = @usub.sat(%a, %b)", lambda a, b, c: saturated(a.astype(i64) - b, a)),
    "ssub_sat": (
        "%r = @ssub.sat(%a, %b)",
        lambda a, b, c: saturated(signed(a).astype(i64) - signed(b), signed(a)),
    ),
}
FLOAT = {
    "arithmetic": (
        "%x = fsub T %a, %b; %y = fmul T %x, %c; %r = fadd T %y, %a",
        lambda a, b, c: (a - b) * c + a,
    ),
    "modifiers": ("%x = @fabs(%a); %y = fneg T %x; %r = fmul T %y, %b", lambda a, b, c: -abs(a) * b),
    "fma": ("%r = @fma(%a, %b, %c)", lambda a, b, c: fused(a, b, c)),
    "fma_literal": ("%r = @fma(%a, (10.5), %c)", lambda a, b, c: fused(a, np.full_like(a, 10.5), c)),
    "extremes": ("%x = @minnum(%a, %b); %r = @maxnum(%x, %c)", lambda a, b, c: np.fmax(np.fmin(a, b), c)),
    "saturate": (
        "%x = fadd T %a, %b; %y = @maxnum(%x, (0.0)); %r = @minnum(%y, (1.0))",
        lambda a, b, c: np.fmin(np.fmax(a + b, 0), 1),
    ),
    "floor": (
        "%x = @floor(%a); %y = @ceil(%b); %r = fsub T %x, %y",
        lambda a, b, c: np.floor(a) - np.ceil(b),
    ),
    "rint": ("%x = @rint(%a); %y = @trunc(%b); %r = fadd T %x, %y", lambda a, b, c: np.rint(a) + np.trunc(b)),
    "copysign": ("%r = @copysign(%a, %b)", lambda a, b, c: np.copysign(a, b)),
    "compare": (
        "%p = fcmp ult T %a, %b; %q = fcmp one T %b, %c; %s = and B %p, %q; %r = select B %s, T %a, T %c",
        lambda a, b, c: np.where(~(a >= b) & ((b < c) | (b > c)), a, c),
    ),
}
APPROXIMATE = {
    "divide": ("%r = fdiv afn T %a, %b", lambda a, b, c: a / b),
    "root": ("%r = afn @sqrt(%a)", lambda a, b, c: np.sqrt(a)),
    "power": ("%x = afn @log2(%a); %r = afn @exp2(%x)", lambda a, b, c: a),
    "waves": ("%x = @sin(%a); %y = @cos(%b); %r = fadd T %x, %y", lambda a, b, c: np.sin(a) + np.cos(b)),
}


def bits(a):
    return 8 * a.itemsize


def llvm_type(dtype, width):
    return LLVM_TYPES[dtype] if width == 1 else f"<{width} x {LLVM_TYPES[dtype]}>"


def expand(body, dtype, width):
    t = llvm_type(dtype, width)
    body = body.replace(" W", f" ({8 * dtype(0).itemsize - 1})")
    body = re.sub(r" \((-?[\d.]+)\)", r" \1" if width == 1 else rf" splat ({LLVM_TYPES[dtype]} \1)", body)

    def call(match):
        arguments = [each if each.startswith("i1") else f"T {each}" for each in match[3].split(", ")]
        return f"call {match[1] or ''}T @llvm.{match[2]}({', '.join(arguments)})"

    body = re.sub(r"(afn )?@(?!llvm|lds)([\w.]+)\(([^;]*)\)", call, body)
    return re.sub(r"\bB\b", "i1" if width == 1 else f"<{width} x i1>", re.sub(r"\bT\b", t, body))


def function(name, body, t, result, index="%id", flush=False):
    """Inputs come through flat or global loads, or with a uniform index through scalar ones."""
    space = 1 if index == "%id" else 4
    lines = []
    for binding, variable in enumerate("abcr"):
        kind, where, at = (result, 1, "%id") if variable == "r" else (t, space, index)
        lines += [
            f"%{variable}.entry = getelementptr inbounds i8, ptr addrspace(6) %set, i32 {16 * binding}",
            f"%{variable}.base = load ptr addrspace({where}), ptr addrspace(6) %{variable}.entry, align 16",
            f"%{variable}.at = getelementptr {kind}, ptr addrspace({where}) %{variable}.base, i32 {at}",
        ]
        if variable != "r":
            lines.append(f"%{variable} = load {t}, ptr addrspace({space}) %{variable}.at")
    mode = "preserve-sign" if flush else "ieee"
    return "\n".join(
        [
            f"define amdgpu_cs void @{name}(ptr addrspace(6) inreg %set, i32 inreg %group, i32 %id)",
            f'"amdgpu-32bit-address-high-bits"="0xffff8000" "denormal-fp-math"="{mode}"',
            f'"amdgpu-flat-work-group-size"="{N},{N}" {{ entry:',
            *lines,
            *body.split(";"),
            f"store {result} %r, ptr addrspace(1) %r.at\nret void\n}}",
        ]
    )


LOOP = """br label %head; head:; %x = phi i32 [%a, %entry], [%next, %tail]
    %n = phi i32 [0, %entry], [%m, %tail]
    %odd = trunc i32 %x to i1; br i1 %odd, label %up, label %down
    up:; %u = mul i32 %x, 3; %v = add i32 %u, 1; %big = icmp ugt i32 %v, 4000000000
    br i1 %big, label %out, label %tail
    down:; %d = udiv i32 %x, 6; br label %tail
    tail:; %next = phi i32 [%v, %up], [%d, %down]; %m = add i32 %n, 1; %limit = and i32 %b, 15
    %more = icmp ult i32 %m, %limit; br i1 %more, label %head, label %out
    out:; %r = phi i32 [%n, %up], [%next, %tail]"""


def loop(x, limit):
    for n in range(max(limit & 15, 1)):
        x, odd = (3 * x + 1 & 0xFFFFFFFF, True) if x & 1 else (x // 6, False)
        if odd and x > 4_000_000_000:
            return n
    return x


BARRIER = """fence syncscope("workgroup") release; call void @llvm.amdgcn.s.barrier()
    fence syncscope("workgroup") acquire"""
SHARED = f"""%twice = shl i32 %id, 1; %p = getelementptr i32, ptr addrspace(3) @lds, i32 %twice
    %q = getelementptr i32, ptr addrspace(3) %p, i32 1
    store i32 %a, ptr addrspace(3) %p; store i32 %b, ptr addrspace(3) %q; {BARRIER}
    %low = and i32 %c, 7; %t = getelementptr i32, ptr addrspace(3) @lds, i32 %low
    %old = atomicrmw add ptr addrspace(3) %t, i32 %c syncscope("workgroup") monotonic; {BARRIER}
    %back = sub i32 127, %id; %u = getelementptr i32, ptr addrspace(3) @lds, i32 %back
    %v = getelementptr i32, ptr addrspace(3) %u, i32 128
    %x = load i32, ptr addrspace(3) %u; %y = load i32, ptr addrspace(3) %v; %r = xor i32 %x, %y"""


def shared(a, b, c):
    lds = np.stack([a, b], axis=1).ravel()
    np.add.at(lds, c & 7, c)
    return (lds[:128] ^ lds[128:])[::-1]


BUFFER = """%d = load <4 x i32>, ptr addrspace(6) %b.entry; %o = mul i32 %id, 6
    %x = call i16 @llvm.amdgcn.raw.buffer.load.i16(<4 x i32> %d, i32 %o, i32 0, i32 0)
    %y = sext i16 %x to i32
    %z = call i32 @llvm.amdgcn.s.buffer.load.i32(<4 x i32> %d, i32 12, i32 0); %r = add i32 %y, %z"""
WIDEN = "; ".join(f"%{v}w = fpext half %{v} to float" for v in "abc")
MIX = f"{WIDEN}; %x = fmul contract float %aw, %bw; %y = fadd contract float %x, %cw"
QUAD = """%x = call i32 @llvm.amdgcn.mov.dpp.i32(i32 %a, i32 177, i32 15, i32 15, i1 true)
    %r = sub i32 %x, %b"""


def atomic(operation, t, cell):
    """Every lane in turn applies %a to one cell, which starts as the first %b, and keeps the old value."""
    first = f"%start = load {t}, ptr addrspace(1) %b.base"
    if cell == "global":
        return f"%r = atomicrmw {operation} ptr addrspace(1) %b.base, {t} %a {NATIVE}"
    return f"""{first}; store {t} %start, ptr addrspace(3) @lds; {BARRIER}
        %r = atomicrmw {operation} ptr addrspace(3) @lds, {t} %a syncscope("workgroup") monotonic"""


def scan(ufunc):
    return lambda a, b, c: ufunc.accumulate(np.concatenate([b[:1], a[:-1]]), dtype=a.dtype)


def dot(a, b, c, first, second):
    return (a.view(first).astype(i64) * b.view(second)).reshape(N, -1).sum(axis=1) + c


def lane_of_half(a, b):
    return a[np.arange(N) & ~31 | b & 31]


NATIVE = 'syncscope("agent") monotonic, !amdgpu.no.remote.memory !0'  # otherwise it becomes a loop
SHUFFLE = """%l = and i32 %b, 31; %h = and i32 %id, 32; %s = or i32 %l, %h; %o = shl i32 %s, 2
    %r = call i32 @llvm.amdgcn.ds.bpermute(i32 %o, i32 %a)"""
SCRATCH = """%t = alloca [64 x i32], addrspace(5); %i = and i32 %c, 63; %j = xor i32 %i, 5
    %p = getelementptr i32, ptr addrspace(5) %t, i32 %i; %q = getelementptr i32, ptr addrspace(5) %t, i32 %j
    store volatile i32 %a, ptr addrspace(5) %p; store volatile i32 %b, ptr addrspace(5) %q
    %x = load volatile i32, ptr addrspace(5) %p; %y = load volatile i32, ptr addrspace(5) %q
    %r = sub i32 %x, %y"""
HALF_DOT = """%x = bitcast float %a to <2 x half>; %y = bitcast float %b to <2 x half>
    %n = fneg <2 x half> %y
    %r = call float @llvm.amdgcn.fdot2(<2 x half> %x, <2 x half> %n, float %c, i1 false)"""


def half_dot(a, b, c):
    return c - (a.view(f16).astype(np.longdouble) * b.view(f16)).reshape(N, 2).sum(axis=1)


# The input type, the result type, the body and the answer.
OTHERS = {
    "loop": (u32, u32, LOOP, lambda a, b, c: np.array([*map(loop, a.tolist(), b.tolist())])),
    "shared": (u32, u32, SHARED, shared),
    "buffer": (u32, u32, BUFFER, lambda a, b, c: np.pad(b, (0, N)).view(i16)[: 3 * N : 3] + i64(b[3])),
    "quad": (u32, u32, QUAD, lambda a, b, c: a[np.arange(N) ^ 1] - b),
    "shuffle": (u32, u32, SHUFFLE, lambda a, b, c: lane_of_half(a, b)),
    "scan_add": (u32, u32, atomic("add", "i32", "lds"), scan(np.add)),
    "scan_min": (i32, i32, atomic("min", "i32", "global"), scan(np.minimum)),
    "scan_add_64": (u64, u64, atomic("add", "i64", "global"), scan(np.add)),
    "scan_max_64": (i64, i64, atomic("max", "i64", "lds"), scan(np.maximum)),
    "scan_float": (f32, f32, atomic("fmax", "float", "lds"), scan(np.fmax)),
    "swap_64": (u64, u64, atomic("xchg", "i64", "global"), lambda a, b, c: np.concatenate([b[:1], a[:-1]])),
    "compare_swap": (
        u64,
        u64,
        """%p = getelementptr i64, ptr addrspace(3) @lds, i32 %id; store volatile i64 %a, ptr addrspace(3) %p
        %x = cmpxchg volatile ptr addrspace(3) %p, i64 %b, i64 %c monotonic monotonic
        %r = load volatile i64, ptr addrspace(3) %p""",
        lambda a, b, c: np.where(a == b, c, a),
    ),
    "widen": (f32, f64, "%r = fpext float %a to double", lambda a, b, c: a),
    "narrow_64": (f64, f32, "%r = fptrunc double %a to float", lambda a, b, c: a),
    "from_long": (i64, f64, "%r = sitofp i64 %a to double", lambda a, b, c: a),
    "bytes": (u32, u32, "%r = call i32 @llvm.bswap(i32 %a)", lambda a, b, c: a.byteswap()),
    "high": (
        i32,
        i64,
        "%x = sext i32 %a to i64; %y = sext i32 %b to i64; %r = mul i64 %x, %y",
        lambda a, b, c: a.astype(i64) * b,
    ),
    "from_int": (i32, f32, "%r = sitofp i32 %a to float", lambda a, b, c: a),
    "from_short": (u16, f16, "%r = uitofp i16 %a to half", lambda a, b, c: a),
    "from_byte": (
        u32,
        f32,
        "%x = lshr i32 %a, 16; %y = trunc i32 %x to i8; %r = uitofp i8 %y to float",
        lambda a, b, c: a >> 16 & 255,
    ),
    "to_int": (
        f32,
        i32,
        "%r = call i32 @llvm.fptosi.sat(float %a)",
        lambda a, b, c: np.clip(np.nan_to_num(a.astype(f64)), -(2**31), 2**31 - 1),
    ),
    "narrow": (f32, f16, "%r = fptrunc float %a to half", lambda a, b, c: a),
    "mix": (f16, f32, MIX.replace("%y", "%r"), lambda a, b, c: a.astype(f32) * b + c),
    "mixlo": (f16, f16, f"{MIX}; %r = fptrunc float %y to half", lambda a, b, c: a.astype(f32) * b + c),
}


DOTS = {
    "udot4": (
        u32,
        u32,
        "%r = call i32 @llvm.amdgcn.udot4(i32 %a, i32 %b, i32 %c, i1 false)",
        lambda a, b, c: dot(a, b, c, u8, u8),
    ),
    "sdot4": (
        i32,
        i32,
        "%r = call i32 @llvm.amdgcn.sdot4(i32 %a, i32 %b, i32 %c, i1 true)",
        lambda a, b, c: saturated(dot(a, b, c, np.int8, np.int8), a),
    ),
    "fdot2": (f32, f32, HALF_DOT, half_dot),
}
RDNA3 = {
    "sudot4": (
        i32,
        i32,
        "%r = call i32 @llvm.amdgcn.sudot4(i1 true, i32 %a, i1 false, i32 %b, i32 %c, i1 false)",
        lambda a, b, c: dot(a, b, c, np.int8, u8),
    ),
    "scratch": (u32, u32, SCRATCH, lambda a, b, c: a - b),
}


# Hazards that ACO cures and LLVM leaves. Our rules keep the safe side.
_SAVED_EXEC = "s_or_saveexec_b64 .* scalar code overwrites an SGPR that a VMEM or LDS access may still read"
HAZARDS = {
    # LLVM cures this for an instruction that names EXEC, but looks only at the results that are spelt out.
    **{("gfx1010", f"scan_{name}"): _SAVED_EXEC for name in ("add", "min", "add_64", "max_64", "float")},
    # v_sin_f16 writes one half of a VGPR and v_cos_f16 reads the other. LLVM takes the two for unrelated.
    ("gfx1100", "waves_float16x1_approximate"): "v_cos_f16 .* reads a transcendental's result too soon",
}


def run_kernel(name, binary, buffers):
    """A kernel with a known hazard must be refused for it, and must be right if hazards are ignored."""
    hazard = HAZARDS.get((binary.target, name))
    if hazard is None:
        return run_compute(binary, buffers)
    with pytest.raises(Fault, match=hazard):
        run_compute(binary, buffers)
    with patch("fossil_check.emulator.machine.check_hazards"):
        # Longer by a second end, or the emulator would keep it as checked.
        return run_compute(replace(binary, code=binary.code + binary.code[-4:]), buffers)


def exists(name, target):
    if name == "waves_float16x1_approximate":
        # In a hazard LLVM takes a register's halves for unrelated, and ACO does not.
        return target not in NEWEST
    if name.startswith("scan_") and target == "gfx1010":
        # LLVM lets s_or_saveexec follow a load that may still read EXEC, and ACO does not.
        return False
    return target in NEWEST or (name not in RDNA3 and (target == "gfx1030" or name not in DOTS))


def cases():
    """By name: LLVM text, input type, result type, vector width, answer, and how it is run."""
    found = {}
    shapes = [
        (INTEGER, [(u8, 1), (u8, 4), (u16, 1), (u16, 2), (u32, 1), (u64, 1)], ""),
        (NARROW_INTEGER, [(u16, 1), (u16, 2), (u32, 1)], ""),
        (INTEGER | NARROW_INTEGER, [(u16, 2), (u32, 1)], "uniform"),
        (INTEGER, [(u64, 1)], "uniform"),
        (FLOAT, [(f16, 1), (f16, 2), (f32, 1), (f64, 1)], ""),
        (FLOAT, [(f16, 2), (f32, 1)], "flush"),
        (APPROXIMATE, [(f16, 1), (f32, 1)], "approximate"),
    ]
    for table, types, kind in shapes:
        for name, (body, answer) in table.items():
            for dtype, width in types:
                label, t = f"{name}_{dtype.__name__}x{width}_{kind}", llvm_type(dtype, width)
                index = "%group" if kind == "uniform" else "%id"
                text = function(label, expand(body, dtype, width), t, t, index, kind == "flush")
                found[label] = text, dtype, dtype, width, answer, kind
    for name, (dtype, result, body, answer) in (OTHERS | DOTS | RDNA3).items():
        kind = "flush" if "mix" in name else ""
        text = function(name, body, LLVM_TYPES[dtype], LLVM_TYPES[result], flush=bool(kind))
        found[name] = text, dtype, result, 1, answer, kind
    return found


CASES = cases()


@cache
def compiled(target, wave_size):
    lds = "@lds = addrspace(3) global [256 x i32] poison, align 16\n!0 = !{}"
    texts = [case[0] for name, case in CASES.items() if exists(name, target)]
    return compile_functions(target, "\n".join([lds, *texts]), wave_size)


def inputs(rng, dtype, width, kind):
    shape = (3, N, width)
    if kind == "approximate":
        return rng.uniform(0.5, 6, shape).astype(dtype)
    if np.issubdtype(dtype, np.integer):
        size = dtype(0).itemsize
        values = np.frombuffer(rng.bytes(3 * N * width * size), dtype).reshape(shape)
        special = np.array([0, 1, -1, 1 << 8 * size - 2, 7]).astype(dtype)
    elif kind == "flush":  # values whose results stay clear of denormals
        values = (rng.integers(-2000, 2000, shape) / 16).astype(dtype)
        special = np.array([0, 1, np.inf], dtype)
    else:
        values = (rng.normal(size=shape) * 2.0 ** rng.integers(-8, 8, shape)).astype(dtype)
        info = np.finfo(dtype)
        special = np.array([0, 1, 2.5, np.inf, -np.inf, np.nan, info.max, info.tiny, -info.tiny / 4], dtype)
    return np.where(rng.random(shape) < 0.25, rng.choice(special, shape), values)


@pytest.mark.parametrize(("target", "wave_size"), MACHINES)
def test_kernels_compute_what_numpy_does(target, wave_size):
    rng = np.random.default_rng(1)
    wrong = []
    for name, (_, dtype, result, width, answer, kind) in CASES.items():
        if not exists(name, target):
            continue
        launch = Launch(
            "cs",
            [Argument("set", 0, 0), Argument("workgroup_id", 0, 1)],
            [Argument("local_ids" if target in NEWEST else "local_id", 0, 0)],
            [Binding(0, binding, "buffer", 16 * binding, 16, 1) for binding in range(4)],
            workgroup_size=(1 if kind == "uniform" else N, 1, 1),
            float_mode=0 if kind == "flush" else 0xF0,
            lds_bytes=1024,
            scratch_bytes=260 * (name == "scratch"),
            wave_size=wave_size,
            sgprs=106 if "gfx1" in target else 102,
        )
        for _ in range(6 if kind == "uniform" else 1):
            a, b, c = inputs(rng, dtype, width, kind).reshape(3, -1)
            buffers = dict(enumerate([a, b, c, np.zeros(a.shape, result)]))
            try:
                got = run_kernel(name, shader(target, compiled(target, wave_size)[name], launch), buffers)[3]
            except Fault as fault:
                wrong.append(f"{name}: {fault}")
                break
            with np.errstate(all="ignore"):
                expected = answer(a, b, c).astype(result)
            if kind == "uniform":
                got, expected = got[:width], expected[:width]
            tolerance = 16 * np.finfo(result).eps if kind == "approximate" else 0
            if not (
                np.allclose(got, expected, tolerance, tolerance)
                if tolerance
                else np.array_equal(got, expected, True)
            ):
                wrong.append(name)
    assert not wrong
