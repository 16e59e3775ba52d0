import csv

import pytest

from fossil_compiler.backend.final.statistics import statistics
from fossil_compiler.emit.encode import encode
from fossil_compiler.interface import Launch, Varying
from fossil_reports.names.chips import processor_of
from fossil_reports.names.statistics import ORDER_2020
from tests.support import needs
from tests.support.machine import program

ADD = "v0 = v_add_f32 v1, v2"
LOAD = "v1 = buffer_load_dword s[0:3], 0, off"


def measure(target, *lines, depth=0, stage="cs", **launch):
    code = program(
        target, "|".join(lines), launch=Launch(stage, **launch), counts={"PreSGPRs": 3, "PreVGPRs": 5}
    )
    code.blocks[-1].loop_depth, code.blocks[-1].weight = depth, 8.0**depth
    return statistics(code, encode(code))


def test_lines_come_in_the_order_of_2020():
    names = [name for name in measure("gfx900", ADD) if name in ORDER_2020]
    assert names == [name for name in ORDER_2020 if not name.endswith("Score")]


def test_cycles_are_four_per_instruction_but_for_slow_ones_and_loops():
    plain = measure("gfx1010", ADD, "v0 = v_mov_b32 1000", "s_endpgm")
    assert (plain["Instrs"], plain["Cycles"], plain["CodeSize"]) == (3, 12, 16)
    assert measure("gfx1010", "v0 = v_rcp_f32 v0")["Cycles"] == 16
    assert [measure(target, "v0 = v_fma_f32 v0, v0, v0")["Cycles"] for target in ("gfx803", "gfx900")] == [
        16,
        4,
    ]
    looped = measure("gfx900", ADD, "a:", ADD, "s_cbranch_scc0 a", depth=2)
    assert (looped["Cycles"], looped["Branches"]) == (4 + 8 * 16, 1)


def test_clauses_break_at_other_instructions_descriptors_and_directions():
    other, store = LOAD.replace("s[0:3]", "s[4:7]"), "buffer_store_dword s[0:3], 0, off, v0"
    pointers = ["s8 = s_load_dword s[0:1], off", "s9 = s_load_dword s[2:3], off"]
    counts = measure(
        "gfx900", LOAD, other, LOAD, store, ADD, LOAD, *pointers, "s9 = s_buffer_load_dword s[0:3], off"
    )
    assert [counts[name] for name in ("VMEM", "VClause", "SMEM", "SClause")] == [5, 4, 3, 2]


def test_latency_counts_waits_dependencies_and_weights():
    assert measure("gfx900", LOAD, ADD, "s_waitcnt; vmcnt=0")["Latency"] == 320 + 4
    assert measure("gfx900", LOAD, ADD, LOAD, "s_waitcnt; vmcnt=1")["Latency"] == 320 + 4
    assert measure("gfx900", ADD, "a:", ADD, depth=1)["Latency"] == 4 + 8 * 4
    assert measure("gfx1010", ADD, ADD)["Latency"] == 2 + 2
    assert measure("gfx1010", ADD, "v1 = v_mov_b32 v0")["Latency"] == 6 + 2


def test_registers_and_memory_are_rounded_as_allocated():
    assert measure("gfx900", ADD, sgprs=15)["SGPRs"] == 16
    assert measure("gfx900", "vcc = v_cmp_eq_u32 0, v0", sgprs=15)["SGPRs"] == 32
    sizes = measure("gfx1030", ADD, vgprs=9, lds_bytes=513, scratch_bytes=20)
    assert [sizes[name] for name in ("SGPRs", "VGPRs", "LDS", "Scratch")] == [128, 16, 1024, 2048]


def test_lds_limits_waves():
    assert measure("gfx900", ADD, lds_bytes=16384, workgroup_size=(16, 16, 1))["MaxWaves"] == 4
    assert (
        measure("gfx900", ADD, stage="fs", varyings=[Varying(0, 0, 4 * n) for n in range(32)])["MaxWaves"]
        == 10
    )


@pytest.mark.parametrize("chip", ["vega10", "navi10"])
def test_max_waves_agrees_with_radv(chip):
    with needs.shared(f"expected/mesa22-{chip}.csv").open() as file:
        rows = [
            row for row in csv.DictReader(file) if row["LDS size"] == "0" and row["Subgroup size"] == "64"
        ]
    cases = {(int(row["SGPRs"]), int(row["VGPRs"]), int(row["Subgroups per SIMD"])) for row in rows}
    assert len({waves for *_, waves in cases}) > 3
    for sgprs, vgprs, waves in cases:
        assert measure(processor_of(chip), ADD, sgprs=sgprs, vgprs=vgprs)["MaxWaves"] == waves


def test_max_waves_agrees_with_radv_on_navi31_in_both_wave_sizes():
    with needs.shared("expected/mesa26/navi31.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["LDS size"] == "0"]
    cases = {(int(row["Subgroup size"]), int(row["VGPRs"]), int(row["Subgroups per SIMD"])) for row in rows}
    assert {size for size, *_ in cases} == {32, 64} and len({waves for *_, waves in cases}) > 3
    for size, vgprs, waves in cases:
        measured = measure("gfx1100", ADD, vgprs=vgprs, wave_size=size)
        assert (measured["VGPRs"], measured["MaxWaves"]) == (vgprs, waves)
