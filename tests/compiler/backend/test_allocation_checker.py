"""Small programs with registers assigned by hand: each is right until one register is changed."""

import random

import pytest

from fossil_compiler import pipeline
from fossil_compiler.backend.regalloc.checker import check_allocation
from fossil_compiler.errors import InternalError
from fossil_compiler.interface import Launch
from fossil_compiler.isa.opcodes import OPCODES
from fossil_compiler.isa.targets import TARGETS
from fossil_compiler.mir.model import NONE, SGPR, VGPR, Block, Fields, Instr, Program, Value, constant
from fossil_compiler.options import Options
from tests.support.matching import GPUS, assert_matches
from tests.support.sources import glsl


def build(text, registers, target="gfx900"):
    """Lines are `defs = opcode srcs`, `name: succs | wave succs` or `keep` before an instruction.

    `registers` reads `a=v0 b=v1.h c=s4:16`, with the size in bytes after the colon.
    """
    program = Program(TARGETS[target], Options(max_vgprs=8, max_sgprs=32), Launch("cs"))
    values = {"_": NONE, "0": constant(0), "lanes": Value(VGPR, 4, reg=7)}
    for entry in registers.split():
        name, place = entry.split("=")
        place, _, size = place.partition(":")
        value = values[name] = program.temp(
            VGPR if place[0] == "v" else SGPR, 2 if "." in place else int(size or 4)
        )
        value.reg, value.half = int(place[1:].partition(".")[0]), int(place.endswith(".h"))
    lines = [line.strip() for line in text.replace("\n", ";").split(";")]
    blocks = {line.partition(":")[0]: Block() for line in ["entry:", *lines] if ":" in line}
    block = blocks["entry"]
    for line in lines:
        if ":" in line:
            name, edges = line.split(":")
            block = blocks[name]
            block.succs = [blocks[each] for each in edges.split("|")[0].split()]
            block.wave_succs = [blocks[each] for each in edges.split("|")[-1].split()]
            continue
        defs, _, rest = line.removeprefix("keep").rpartition("=")
        name, *srcs = rest.split()
        fields = Fields(offset=2, addresses=len(srcs) - 2)
        instr = Instr(OPCODES[name], [values[d] for d in defs.split()], [values[s] for s in srcs], fields)
        instr.keep_half = line.startswith("keep")
        block.instrs.append(instr)
    program.blocks = list(blocks.values())
    for index, block in enumerate(program.blocks):
        block.index = index
        block.preds = [other for other in program.blocks if block in other.succs]
        block.wave_preds = [other for other in program.blocks if block in other.wave_succs]
    return program


DIAMOND = """entry: then else | then; a = p_start; then: merge | else; b = {0} 0
    else: merge; c = {0} a; merge:"""
LOOP = """entry: loop; a b = p_start; i = p_copy b
    loop: loop exit; j = v_add_u32 i a; k = v_not_b32 j; i = p_copy k; exit:"""
ATOMIC = "d a b = p_start; r = buffer_atomic_cmpswap d 0 _ a b"
SAMPLE = "i s a b = p_start; r = image_sample i s a b"
OVERWRITTEN = "holds something else"

# The program, right registers, one wrong one, and the complaint.
CASES = {
    "overwritten": ("a = p_start; b = v_not_b32 a; c = v_add_u32 a b", "a=v0 b=v1 c=v0", "b=v0", OVERWRITTEN),
    "two results": ("a b = p_start; c = v_add_u32 a b", "a=v0 b=v1 c=v0", "b=v0", OVERWRITTEN),
    "part of a pair": (
        "a = p_start; b = s_mov_b32 0; c = s_not_b64 a",
        "a=s0:8 b=s2 c=s0:8",
        "b=s1",
        OVERWRITTEN,
    ),
    "copies share a register until one changes": (
        "a = p_start; b = p_copy a; c = p_copy b; d = v_add_u32 a c; e = v_add_u32 a d",
        "a=v0 b=v1 c=v0 d=v1 e=v0",
        "d=v0",
        OVERWRITTEN,
    ),
    "a copy is parallel": (
        "a b = p_start; c d = p_copy a b; e = v_add_u32 c d",
        "a=v0 b=v1 c=v1 d=v0 e=v0",
        "d=v1",
        OVERWRITTEN,
    ),
    "a redefined name leaves its copies": (
        "a = p_start; b = p_copy a; a = s_not_b32 a; c = s_add_u32 a b",
        "a=s0 b=s1 c=s0",
        "b=s0",
        OVERWRITTEN,
    ),
    "around a loop": (LOOP, "a=v0 b=v1 i=v1 j=v1 k=v2", "k=v0", OVERWRITTEN),
    "a half takes its register": (
        "a = p_start; b = v_add_f16 a a; c = v_add_f16 a b",
        "a=v0.h b=v1.l c=v0.l",
        "b=v0.l",
        OVERWRITTEN,
    ),
    "a kept half": (
        "a = p_start; keep b = v_add_f16 a a; c = v_add_f16 a b",
        "a=v0.h b=v0.l c=v0.l",
        "b=v0.h",
        OVERWRITTEN,
    ),
    "halves move": (
        "a = p_start; h = p_extract a; w = p_concat _ h; c = v_add_u32 a w",
        "a=v0 h=v0.h w=v0 c=v0",
        "h=v0.l",
        OVERWRITTEN,
    ),
    "scalar alignment": ("a = p_start", "a=s4:16", "a=s2:16", "not aligned"),
    "scalar group": ("p = p_start; a b = s_load_dwordx2 p _", "p=s0:8 a=s2 b=s3", "a=s3 b=s4", "not aligned"),
    "load results": ("a = p_start; b c = ds_read_b64 a", "a=v0 b=v1 c=v2", "c=v3", "not consecutive"),
    "store data": ("a b c = p_start; ds_write_b64 a b c", "a=v0 b=v1 c=v2", "c=v3", "not consecutive"),
    "image addresses": (SAMPLE, "i=s0:32 s=s8:16 a=v0 b=v1 r=v0", "b=v2", "not consecutive"),
    "tied addend": ("a b = p_start; c = v_mac_f32 a a b", "a=v0 b=v1 c=v1", "c=v0", "must take the register"),
    "tied atomic": (ATOMIC, "d=s0:16 a=v0 b=v1 r=v0", "r=v1", "must take the register"),
    "vector limit": ("a = p_start", "a=v7", "a=v8", "beyond the limit"),
    "scalar limit": ("a = p_start", "a=s106:8", "a=s32:8", "beyond the limit"),
    "unassigned": ("a = p_start", "a=v0", "a=v-1", "has no register"),
    "spill lanes": ("a b = p_start; lanes = v_writelane_b32 a 0", "a=s0 b=v6", "b=v7", "spilled SGPRs"),
}


@pytest.mark.parametrize("name", CASES)
def test_a_planted_bug_is_found(name):
    text, right, wrong, complaint = CASES[name]
    check_allocation(build(text, right))
    with pytest.raises(InternalError, match=complaint):
        check_allocation(build(text, f"{right} {wrong}"))


def test_the_sides_of_a_divergent_branch_share_vgprs_but_not_sgprs():
    check_allocation(build(DIAMOND.format("v_mov_b32"), "a=v0 b=v0 c=v0"))
    with pytest.raises(InternalError, match="in block 2 reads %0 in s0"):
        check_allocation(build(DIAMOND.format("s_mov_b32"), "a=s0 b=s0 c=s0"))


def test_an_undefined_source_asks_nothing_and_destroys_nothing():
    text = (
        "entry: then merge; a = p_start; p = p_copy _; then: merge; p = p_copy a; merge:; r = v_add_u32 p a"
    )
    check_allocation(build(text, "a=v0 p=v0 r=v0"))


def test_image_addresses_may_be_scattered_from_gfx1010():
    check_allocation(build(SAMPLE, "i=s0:32 s=s8:16 a=v4 b=v1 r=v0", "gfx1010"))


LOOPING = """layout(local_size_x = 40) in; layout(binding = 0) buffer B { uvec4 v[]; };
void main() {
    uvec4 a = v[gl_LocalInvocationIndex];
    for (uint i = 0; i < (a.w & 3); i++) {
        a.xyz = a.yzx * (a.x ^ i) + (a.y >> 3);
        if ((a.x & 4) == 0) a.y += a.z % 7; else if (a.z > a.y) break;
    }
    v[gl_LocalInvocationIndex] = a * a.yzwx + (a >> 5);
}"""


@pytest.mark.parametrize("seed", range(3))
def test_what_it_accepts_of_random_reassignments_still_runs_right(seed, monkeypatch):
    rng, outcomes = random.Random(seed), set()

    def reassign(program):
        instrs = [i for block in program.blocks for i in block.instrs if i.op.name != "p_start"]
        temps = [value for instr in instrs for value in instr.defs if value.id >= 0 and value.kind == VGPR]
        for _ in range(60):
            moved, other = rng.sample(temps, 2)
            before, moved.reg = moved.reg, other.reg
            try:
                check_allocation(program)
                outcomes.add("same" if before == moved.reg else "accepted")
            except InternalError:
                moved.reg = before
                outcomes.add("refused")

    monkeypatch.setattr(pipeline, "check_allocation", reassign)
    assert_matches(glsl("cs", LOOPING), [GPUS[seed]])
    assert {"accepted", "refused"} <= outcomes
