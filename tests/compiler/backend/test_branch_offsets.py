import pytest

from fossil_compiler.backend.final.branch_offsets import fit_branch_offsets
from fossil_compiler.emit.encode import encode
from tests.support.machine import assemble, assert_assembles_alike, instruction, listing, program

FILLER = "v0 = v_mov_b32 0"


@pytest.mark.parametrize(
    ("target", "skipped", "nops"), [("gfx1010", 63, 1), ("gfx1010", 62, 0), ("gfx1030", 63, 0)]
)
def test_gfx1010_never_branches_by_0x3f(target, skipped, nops):
    code = program(target, "|".join(["s_cbranch_scc0 a", *[FILLER] * skipped, "a:", "s_endpgm"]))
    fit_branch_offsets(code)
    assert listing(code).count("s_nop 0") == nops
    assert encode(code)[0] == skipped + nops
    assert_assembles_alike(code)


def test_padding_one_branch_may_break_another():
    lines = ["s_cbranch_scc0 a", "s_cbranch_scc1 b", *[FILLER] * 61, "a:", FILLER, FILLER, "b:", "s_endpgm"]
    code = program("gfx1010", "|".join(lines))
    fit_branch_offsets(code)
    assert listing(code).count("s_nop 0") == 2
    assert_assembles_alike(code)


def straight_run(code, block):
    """The instructions from `block` to the next conditional branch or the end, through any jumps."""
    run = []
    while True:
        for instr in block.instrs:
            if instr.op.name == "s_branch":
                block = instr.destination
                break
            run.append(instr)
            if instr.op.branch or instr.op.name == "s_endpgm":
                return run
        else:
            block = code.blocks[block.index + 1]


def test_long_branches_are_relayed_in_both_directions():
    code = program("gfx1030", "top:|s_cbranch_scc0 out|body:|s_cbranch_scc1 top|out:|s_endpgm")
    _, top, body, out = code.blocks
    (forward,), (backward,), (end,) = top.instrs, body.instrs, out.instrs
    work = [instruction("v0 = v_fma_f32 v1, v2, 0x12345")] * 22_000
    body.instrs[:0] = work
    fit_branch_offsets(code)
    assert straight_run(code, forward.destination) == [end]
    assert straight_run(code, backward.destination) == [forward]
    assert straight_run(code, body) == [*work, backward]
    assert assemble("\n".join(listing(code)), "gfx1030") == encode(code)


def test_far_branches_to_one_place_share_their_relays():
    code = program("gfx1030", "|".join([*["s_cbranch_scc0 out|" + FILLER] * 50, "body:", "out:", "s_endpgm"]))
    code.blocks[-2].instrs += [instruction("v0 = v_fma_f32 v1, v2, 0x12345")] * 12_000
    fit_branch_offsets(code)
    assert sum(line.startswith("s_branch") for line in listing(code)) == 2  # the relay, and the way past it
    assert_assembles_alike(code)
