import base64
import json
import random
import re
import shlex
import subprocess
import zlib

import pytest

from fossil.commands.explain.diff import unified_diff
from fossil.commands.explain.instructions import Part, opcode_counts
from fossil.commands.explain.listing import shape
from fossil.commands.explain.text import View, code_changes
from tests.support.needs import program, radv, shared


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("v_add_f32_e32 v1, s2, v30", "v_add_f32_e32  v7, s0, v1"),
        ("s_load_dwordx4 s[0:3], s[8:9], 0x10", "s_load_dwordx4 s[12:15], s[2:3], 0x10"),
        ("s_cbranch_execz BB12", "s_cbranch_execz BB3"),
        ("s_branch .LBB1_2", "s_branch .LBB4_7"),
        ("s_cbranch_scc0 65", "s_cbranch_scc0 -3"),
        ("v1: %12:v[3] = v_mul_f32 %4:v[0], %5", "v1: %9:v[1] = v_mul_f32 %1:v[2], %2"),
        ("vec1 32 ssa_4 = fmul ssa_1, ssa_2", "vec1 32 ssa_9 = fmul ssa_7, ssa_8"),
        ("mad (16) r32:f r3.15<0>:f r7:f", "mad (16) r29:f r4.15<0>:f r11:f"),
    ],
)
def test_numbering_is_no_change(one, other):
    assert shape(one) == shape(other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("v_mov_b32 v1, s2", "v_mov_b32 v1, v2"),
        ("v_mov_b32 v1, 2", "v_mov_b32 v1, 3"),
        ("v_add_f16 v1.l, v2.l, v3.l", "v_add_f16 v1.h, v2.l, v3.l"),
        ("image_load v[0:1], v0", "image_load v[0:3], v0"),
        ("s_waitcnt vmcnt(0)", "s_waitcnt vmcnt(1)"),
        ("ds_read_b32 v0, v1 offset:4", "ds_read_b32 v0, v1 offset:8"),
        ("exp param0 v0, v1", "exp param1 v0, v1"),
        ("v1: %1 = p_undef", "v2: %1 = p_undef"),
        ("mov (16) r13:d r1:d", "mov (16) r13:f r1:d"),
    ],
)
def test_everything_else_is(one, other):
    assert shape(one) != shape(other)


def test_opcodes_of_assembly_and_of_irs():
    listing = """\
BB0:
    v_add_f32_e32 v0, v1, v2     ; 06000501
    v_add_f32_e64 v0, |v1|, v2   ; d5030100 00020501
    v_dual_mov_b32 v0, 1 :: v_dual_mov_b32 v1, 2
.LBB0_1:
BB1
/* logical preds: BB0, / kind: uniform, */
    s2: %7,  s1: %8:scc = s_and_b64 %5, %6
    v1: (precise)%9 = v_mul_f32 %1, %2
    vec1 32 ssa_3 = intrinsic load_input (ssa_2) (base=0, component=1)
    s_endpgm
"""
    expected = {
        "v_add_f32": 2,
        "v_dual_mov_b32": 1,
        "s_and_b64": 1,
        "v_mul_f32": 1,
        "load_input": 1,
        "s_endpgm": 1,
    }
    assert opcode_counts(listing) == {(Part.UNCOUNTED, "v_dual_mov_b32"): 1} | {
        (Part.MAIN, name): count for name, count in expected.items()
    }


def test_repeats_that_aco_folds_are_counted():
    assert opcode_counts("\ts_nop 0 ; bf800000\n\t(then repeated 2 times)\n") == {(Part.MAIN, "s_nop"): 3}


def test_patch_applies_our_diffs(tmp_path):
    generator = random.Random(5)
    for context in [0, 1, 3] * 10:
        before, after = (
            "".join(f"op{generator.randrange(3)}\n" for _ in range(generator.randrange(40))) for _ in range(2)
        )
        (tmp_path / "file").write_text(before)
        diff = "".join(f"{line}\n" for line in unified_diff(before, after, exact=True, context=context))
        command = [program("git"), "apply", "--unidiff-zero"]
        subprocess.run(command, input=f"--- a/file\n+++ b/file\n{diff}", text=True, cwd=tmp_path, check=True)
        assert (tmp_path / "file").read_text() == after


def test_each_side_of_a_diff_is_its_own_code():
    generator = random.Random(6)
    for _ in range(100):
        old, new = (
            [f"op{generator.randrange(4)} v{generator.randrange(2)}" for _ in range(12)] for _ in "ab"
        )
        diff = unified_diff("\n".join(old), "\n".join(new), context=12)[1:]
        for own, marks in ((old, " <-"), (new, " >+")):
            assert [line[1:].removesuffix("  (moved)") for line in diff if line[0] in marks] == own
        unmoved = [{line[1:4] for line in diff if line[0] == mark and "moved" not in line} for mark in "-+"]
        assert not unmoved[0] & unmoved[1]


def test_moved_lines_are_told_from_removed_ones():
    before, after = "load v0\nneg v1\nadd v2\nmul v3", "add v2\nmul v1\nload v0"
    assert unified_diff(before, after)[1:] == [
        "-load v0  (moved)", "-neg v1", " add v2", "<mul v3", ">mul v1", "+load v0  (moved)",
    ]  # fmt: skip


def test_the_first_listing_that_differs_is_shown_too():
    text = explained({"NIR": "fneg\nfadd", "asm": "x"}, {"NIR": "fadd", "asm": "y"})
    assert text.index("\n-fneg\n fadd\n") < text.index("\n-x\n+y")


def test_one_insertion_in_a_long_and_monotonous_listing():
    lines = [f"v_fma_f32 v{place % 200}, v1, v2, v3" for place in range(47_000)]
    after = [line.replace("v1,", "v9,") for line in (*lines[:30_000], "s_nop 0", *lines[30_000:])]
    assert unified_diff("\n".join(lines), "\n".join(after), context=0) == [
        "@@ -30000,0 +30001,1 @@",
        "+s_nop 0",
    ]


def explained(before, after):
    return "\n".join(
        line for lines in code_changes(before, after, View(None, False, 3, False)) for line in lines
    )


def test_the_first_differing_pass_may_be_on_one_side_only():
    plain = {"read": "a", "fold": "a", "asm": "x"}
    assert "differs: fuse, which only AFTER has" in explained(
        plain, {"read": "a", "fuse": "b", "fold": "b", "asm": "y"}
    )
    assert "differs: asm\n" in explained({"read": "a", "idle": "a", "fold": "a", "asm": "y"}, plain)


def test_two_different_compilers_are_compared_by_their_assembly():
    text = explained({"ir": "fadd", "asm": "v_add_f32"}, {"NIR": "fadd", "Assembly": "v_add_f16"})
    assert text.endswith("\n-v_add_f32\n+v_add_f16")


def test_a_driver_without_a_disassembler_shows_its_last_ir():
    apology = "Shader disassembly is not supported in the current configuration (LLVM not available).\n"
    text = explained(
        *({"ACO IR": f"v1: %1 = {op} %0", "Assembly": apology} for op in ("v_rcp_f32", "v_rsq_f32"))
    )
    assert "ACO IR stands in for Assembly: Shader disassembly is not supported" in text
    assert "\n+v1: %1 = v_rsq_f32 %0" in text


def test_radv(cli):
    [bloom] = shared("corpus/sascha-willems").glob("bloom.*")
    assert cli("compare", radv(), "radv ACO_DEBUG=noopt", "--corpus", bloom).code == 0
    out = cli("explain", "bloom/4451/fs").out
    assert out.startswith("bloom/44517d93e149b398/fs (navi10)\n--- radv\n+++ radv ACO_DEBUG=noopt\n")
    assert "First pass whose output differs: ACO IR\n" in out
    before, after = map(int, re.search(r"^Instrs: (\d+) -> (\d+)", out, re.MULTILINE).groups())
    opcodes = re.findall(r"^  \w+ +\d+ -> \d+ +([-+]\d+)$", out, re.MULTILINE)
    diff = out.partition("\nAssembly, ")[2]
    assert sum(map(int, opcodes)) == diff.count("\n+") - diff.count("\n-") == after - before > 0
    assert "NIR Shader(s): the same on both sides." in cli("explain", "bloom/4451/fs", "--listing", "nir").out


@pytest.fixture
def compared(cli, tmp_path):
    """Two compilers that print the answers in their folders."""
    codes = {
        "small": ("v_mov v0, 1", "v_mov v4, 1\nv_nop \x1b[2J"),
        "large": ("v_nop\n" * 50, "v_nop\n" * 55),
        "helped": ("v_nop\nv_nop", "v_nop"),
        "renumbered": ("v_mov v0, 1", "v_mov v1, 1"),
        "lost": ("v_nop", None),
    }
    for folder in ("in", "old", "new"):
        (tmp_path / folder).mkdir()
    for name, pair in codes.items():
        (tmp_path / "in" / name).write_text(name)
        for folder, code in zip(("old", "new"), pair, strict=True):
            answer = (
                {"Instrs": len(code.splitlines()), "assembly": code} if code else {"unsupported": "no fp64"}
            )
            (tmp_path / folder / name).write_text(json.dumps(answer))
    (tmp_path / "answer.sh").write_text('cat "$1/$(cat "$2")"')
    sides = (f"command run='sh answer.sh {folder} {{input}}'" for folder in ("old", "new"))
    assert cli("compare", *sides, "--corpus", "in").code == 0


def test_the_default_shader_and_the_command_that_repeats_it(cli, compared):
    out = cli("explain").out
    assert out.startswith("in/small/main\n")
    assert "\nInstrs: 1 -> 2 (+100.00%)\n" in out
    assert "\n<v_mov v0, 1\n>v_mov v4, 1\n+v_nop \\x1b[2J\n" in out
    assert cli(*shlex.split(out.rpartition("To see this again: fossil-db")[2])).out == out
    assert "\x1b[31m-v_mov v0, 1\x1b[0m\n" in cli("explain", "--exact", "--color").out
    assert (
        "only register numbers and addresses differ:\n@@ -1,1 +1,1 @@\n-v_mov v0" in cli("explain", "ren").out
    )
    packed = re.findall(r'"(e[A-Za-z0-9+/]{20,}=*)"', cli("report", "--format", "html").out)
    assert any(rb"+v_nop \\x1b[2J" in zlib.decompress(base64.b64decode(text)) for text in packed)


def test_refusals(cli, compared, tmp_path):
    def refusal(*arguments):
        done = cli("explain", *arguments)
        assert done.code == 2
        return done.err

    assert "could be any of 4 shaders" in refusal("in")
    assert "Did you mean in/small/main" in refusal("in/smell/main")
    assert "has no code in AFTER to compare with (unsupported: no fp64)" in refusal("lost")
    (tmp_path / "new/small").write_text('{"Instrs": 2, "assembly": "other code"}')
    assert "no longer gives this shader the recorded code: the code's hash differs" in refusal("small")
    (tmp_path / "in").rename(tmp_path / "moved")
    assert "name it with `explain --corpus`" in refusal("helped")
    assert "\n-v_nop\n" in cli("explain", "helped", "--corpus", "moved").out
    csvs = [shared(f"expected/mesa22-navi10{name}.csv") for name in ("", "-noopt")]
    assert "does not say which compiler made it" in refusal(*csvs)
