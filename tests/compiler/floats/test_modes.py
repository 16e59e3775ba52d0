"""Rounding, denormal and overflow modes: where they are switched, and what the emulator then computes."""

import random
import re

import pytest

from fossil_compiler.backend.final.fp_mode import insert_fp_mode
from fossil_compiler.ir.nodes import FloatControls
from fossil_compiler.options import Options
from tests.compiler.floats.kernel import Kernel
from tests.support.machine import ALL_TARGETS, listing, program

ROUNDINGS = ("rtne", "rtpi", "rtni", "rtz")
UP, DOWN, NEAREST = (f"v0.l = p_cvt_f16_f32_{rounding} v1" for rounding in ("rtpi", "rtni", "rtne"))
ADD16, ADD32 = "v0.l = v_add_f16 v1.l, v2.l", "v0 = v_add_f32 v1, v2"
MIX_RTZ = "v0.h = p_fma_mixhi_f16_rtz v1, v2, v3"
SWITCH = re.compile(r"s_setreg.*|s_round_mode.*|s_denorm_mode.*")


def modes(*lines, target="gfx1010", on=True, **settings):
    """The launch mode, then each switch's value, with a dot for any other instruction."""
    code = program(target, "|".join(lines), options=Options(fp_mode=on), **settings)
    insert_fp_mode(code)
    instrs = [line for line in listing(code) if not line.endswith(":")]
    steps = [
        ("ovfl" if "23, 1" in line else line.split()[-1]) if SWITCH.match(line) else "." for line in instrs
    ]
    return " ".join([f"{code.launch.float_mode:#x}:", *steps])


def test_the_launch_state_carries_the_shaders_own_mode():
    assert modes(ADD32) == "0xc0: ."
    assert modes(ADD32, float32=FloatControls("preserve", "rtz"), float16=FloatControls("flush")) == "0x33: ."


def test_the_first_need_is_met_at_launch_and_the_last_is_never_undone():
    assert modes(UP, UP, ADD16, DOWN) == "0xc4: . . 0x0 . 0x8 ."
    assert modes(UP, UP, ADD16, DOWN, target="gfx900") == "0xc4: . . 0xc0 . 0xc8 ."
    assert modes(UP, UP, ADD16, on=False) == "0xc0: 0x4 . 0x0 0x4 . 0x0 ."


def test_a_rounding_that_is_already_the_shaders_needs_nothing():
    assert modes(ADD16, NEAREST, ADD16, on=False) == "0xc0: . . ."
    assert modes(ADD16, NEAREST, float16=FloatControls(rounding="rtz")) == "0xcc: . 0x0 ."


@pytest.mark.parametrize(
    "line",
    [
        ADD32,
        "v0.l = v_max_f16 v1.l, v2.l",
        "v0.l = v_med3_f16 v1.l, v2.l, v3.l",
        "v0.l = v_floor_f16 v1.l",
        "v0 = v_cvt_f32_f16 v1.l",
        "v0 = v_cvt_pkrtz_f16_f32 v1, v2",
        "v0 = v_pack_b32_f16 v1.l, v2.l",
        "v0 = v_fma_mix_f32 v1.l, v2, v3",
        "vcc = v_cmp_lt_f16 v1.l, v2.l",
        "ds_add_f32 v0, v1",
    ],
)
def test_these_do_not_depend_on_f16_rounding(line):
    assert modes(UP, line, UP) == "0xc4: . . ."


@pytest.mark.parametrize(
    "line",
    [ADD16, "v0.l = v_cvt_f16_f32 v1", "v0 = v_pk_add_f16 v1, v2", "v0.h = v_fma_mixhi_f16 v1, v2, v3"],
)
def test_these_do(line):
    assert modes(UP, line, UP) == "0xc4: . 0x0 . 0x4 ."


def test_a_switch_keeps_the_other_widths_rounding():
    assert modes(ADD16, MIX_RTZ, float32=FloatControls(rounding="rtz")) == "0xc3: . 0xf ."


def test_the_overflow_clamp_is_never_set_at_launch():
    assert modes(ADD32, ADD16, fp16_overflow_clamp=True) == "0xc0: ovfl . ."
    assert modes(ADD32, fp16_overflow_clamp=True) == "0xc0: ."
    assert modes(ADD32, fp16_overflow_clamp=True, on=False) == "0xc0: ovfl ."


def test_successors_that_agree_share_a_switch_and_one_that_differs_gets_its_own():
    assert modes(ADD16, "s_cbranch_scc0 a", UP, "s_endpgm", "a:", UP) == "0xc0: . 0x4 . . . ."
    assert modes(ADD16, "s_cbranch_scc0 a", UP, "s_endpgm", "a:", ADD16) == "0xc0: . . 0x4 . . ."


def test_a_loop_header_sets_again_only_what_the_loop_changes():
    assert modes(ADD16, "a:", UP, ADD32, "s_cbranch_scc0 a", ADD32) == "0xc0: . 0x4 . . . ."
    assert modes("a:", UP, DOWN, "s_cbranch_scc0 a") == "0xc0: 0x4 . 0x8 . ."


def test_a_lone_conversion_after_a_merge_costs_no_more_than_switching_around_it():
    lines = ["s_cbranch_scc0 a", ADD16, "s_branch b", "a:", ADD16, "b:", UP, ADD16]
    assert modes(*lines) == modes(*lines, on=False) == "0xc0: . . . . 0x4 . 0x0 ."


@pytest.mark.parametrize("target", ["gfx803", "gfx1030"])
@pytest.mark.parametrize(
    "header",
    [
        "float16 [preserve_special=True]",
        "float16 [rounding='rtz', denormals='flush', preserve_special=True]",
        "float32 [denormals='preserve', rounding='rtz']",
        "fp16_overflow_clamp",
    ],
)
def test_every_rounding_on_the_emulator(header, target):
    lines = [f"%{rounding} = f2f16 %a ['{rounding}']\nstore %{rounding}" for rounding in ROUNDINGS]
    lines += ["%own = f2f16 %a\nstore %own", "%p = fmul %x, %y\nstore %p", "%q = fadd %a, %b\nstore %q"]
    kernel = Kernel("\n".join([header, *lines]))
    for switch in (True, False):
        kernel.check(kernel.compile(target, fp_mode=switch), waves=4)


class ControlFlow:
    """Random nests of branches and loops, whose statements each add to a checksum under some mode."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.lines = [self.random.choice(("", "float16 [rounding='rtz']", "fp16_overflow_clamp"))]
        self.lines += ["%bits = and %a, 0x03ffffff", "%plain = iadd %bits, 0x3e000000"]
        self.count = 0

    def emit(self, text):
        self.count += 1
        self.lines.append(f"%n{self.count} = {text}")
        return f"%n{self.count}"

    def statement(self, total):
        # Each has its own operand, which no rounding leaves as it is, and none makes a NaN or a zero.
        wide = self.emit(f"iadd %plain, {self.emit(f'and {total}, 0x7fffff')}")
        if self.random.random() < 0.3:
            wide = self.emit(f"ffma {wide}, -0.5, -4.0")
        rounding = self.random.choice((None, None, *ROUNDINGS))
        half = self.emit(f"f2f16 {wide} [{rounding!r}]")
        if self.random.random() < 0.4:
            half = self.emit(f"fmul {half}, 0.3h")
        return self.emit(f"iadd {self.emit(f'imul {total}, 12345')}, {self.emit(f'zext16 {half}')}")

    def chooser(self):
        return self.emit(f"and {self.random.choice(('%lane', '%group'))}, {self.random.choice((1, 2, 3))}")

    def branch(self, total, depth):
        result = self.emit(f"if {self.emit(f'ieq {self.chooser()}, 0')} ['keep'] {{")
        for closing in ("} else {", "}"):
            self.lines += [f"yield {self.region(total, depth + 1)}", closing]
        return result

    def loop(self, total, depth):
        limit = self.chooser()
        counter, carried = f"%i{self.count}", f"%carried{self.count}"
        result = self.emit(f"loop {counter} = 0, {carried} = {total} ['keep'] {{")
        total = self.region(carried, depth + 1)
        self.lines += [f"if {self.emit(f'ieq {counter}, {limit}')} {{", f"break {total}", "}"]
        total = self.region(total, depth + 1)
        self.lines += [f"yield {self.emit(f'iadd {counter}, 1')}, {total}", "}"]
        return result

    def region(self, total, depth):
        for _ in range(self.random.randrange(3) if depth else 3):
            nest = self.random.choice((None, None, self.branch, self.loop)) if depth < 2 else None
            total = nest(total, depth) if nest else self.statement(total)
        return total

    def kernel(self):
        checksum = self.emit(f"and {self.region('%lane', 0)}, 0x3fffffff")
        plain = self.emit(f"iadd {checksum}, 0x00800000")
        return Kernel("\n".join([*self.lines, f"store {plain}"]))


@pytest.mark.parametrize("seed", range(24))
def test_random_control_flow_with_mixed_modes(seed):
    kernel = ControlFlow(seed).kernel()
    switches = []
    for switch in (True, False):
        target = ALL_TARGETS[seed % len(ALL_TARGETS)]
        kernel.check(kernel.compile(target, fp_mode=switch), waves=4)
        compiled = kernel.compile(target, fp_mode=switch, mad_mix=False)  # so that both have the same needs
        switches.append(len(SWITCH.findall(compiled.listings["asm"])))
    assert switches[0] <= switches[1]
