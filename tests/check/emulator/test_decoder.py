import re
import struct

import pytest

from fossil_check.emulator import Fault, blocks, decode
from fossil_check.emulator.chips import CHIPS
from fossil_check.emulator.lanes import LANE_IDS
from fossil_check.emulator.machine import Code, Trace
from fossil_check.emulator.opcodes import opcode_table
from fossil_check.emulator.wave import Surroundings, Wave
from tests.support.machine_code import TARGETS, assemble, llvm

VALID_SHAPES = {
    "v_readlane_b32": 2,
    "v_cndmask_b16": 4,
    "v_writelane_b32": 3,
    "v_permlane16_b32": 4,
    "v_permlanex16_b32": 4,
}


def candidates(format, n, chip):
    """Encodings of opcode `n` with operands of every shape; LLVM accepts at least one."""
    rdna, rdna3 = chip.encoding != "gcn", chip.encoding in ("rdna3", "rdna4")
    null = 124 if rdna3 else 125
    vop3 = (0xD4000000 if rdna else 0xD0000000) | n << 16 | 4
    vop3p = (0xCC004000 if rdna else 0xD3804000) | n << 16 | 4
    two, three = 256 | 260 << 9, 256 | 260 << 9 | 264 << 18
    buffer = 4 << 8 | 1 << 16 | 128 << 24
    shapes = {
        "SOP2": [[0x80000000 | n << 23 | 0x4080C]],
        "SOPK": [[0xB0000000 | n << 23 | r << 16 | 1] for r in (null if rdna else 4, 4)]
        + [[0xB0000000 | n << 23 | 1, 0]],
        "SOP1": [[0xBE840008 | n << 8], [0xBE840000 | n << 8]],
        "SOPC": [[0xBF000804 | n << 16]],
        "SOPP": [[0xBF800000 | n << 16]],
        "SMEM": [
            [(0xF4000402 if rdna else 0xC0020402) | n << 18, null << 25 if rdna else 0],
            [(0xF4000000 if rdna else 0xC0000000) | n << 18, 0],
        ],
        "VOP2": [[n << 25 | 0x81100], [n << 25 | 0x81100, 0x1234]],
        "VOP1": [[0x7E080100 | n << 9], [0x7E000000 | n << 9]],
        "VOPC": [[0x7C001100 | n << 17]],
        "VOPD": [
            [0xC8000000 | x << 22 | n << 17 | 256 | v << 9, 257 | (v and 5) << 9 | 8 << 24, *literal]
            for x, v in ((4, 4), (8, 0))
            for literal in ([], [1])
        ],
        "VINTERP": [[0xCD000004 | n << 16, three]],
        "LDSDIR": [[0xCE000004 | n << 20]],
        "VOP3": [
            [vop3, w]
            for w in (
                three,
                two,
                256 | 4 << 9,
                4 | 4 << 9,
                256 | 4 << 9 | 4 << 18,
                256 << 9,
                256 << 9 | 260 << 18,
            )
        ],
        "VOP3P": [[vop3p, w | 3 << 27] for w in (three, two)],
        "VINTRP": [[(0xC8000000 if rdna else 0xD4000000) | n << 16 | 4 << 18]],
        "EXP": [[0xF800000F if rdna else 0xC400000F, 0]],
        "DS": [
            [0xD8000000 | n << 17 + rdna, w]
            for w in (0x401, 0x4000001, 0x80401, 0x8000401, 0xC080401, 0x4000000, 0x400)
        ],
        "MUBUF": [[0xE0000000 | n << 18, w] for w in (buffer, 0)],
        "MTBUF": [
            [
                (0xE8A00000 if rdna else 0xEA200000)
                | ((n & 7) << 16 if chip.encoding == "rdna" else n << 15),
                buffer | (n >> 3 << 21) * (chip.encoding == "rdna"),
            ]
        ],
        "MIMG": [
            [
                0xF0000000 | (n << 18 if rdna3 else (n & 127) << 18 | n >> 7) | mask << 8,
                0x20400 | s << (26 if rdna3 else 21),
            ]
            for mask in (1, 3)
            for s in (1, 0)
        ],
        "FLAT": [[0xDC000000 | n << 18, (null << 16) * rdna | w] for w in (0x4000002, 0x402)],
    }
    if chip.encoding == "rdna4":
        shapes |= {
            "SOP1": [[0xBE8000C1 | n << 8]] * (n == 0x4E) + shapes["SOP1"],
            "SOP2": [*shapes["SOP2"], [*shapes["SOP2"][0], 0x1234]],
            "SMEM": [[0xF4000000 | n << 13 | w, s << 25] for w, s in ((0x402, null), (0, 0), (0, null))],
            "VOP3": [*shapes["VOP3"], [vop3, 8]],
            "MUBUF": [[0xC4000000 | n << 14 | null, 4 | 4 << 9 | 1 << 23, 0]],
            "MTBUF": [[0xC4200000 | n << 14 | null, 4 | 4 << 9 | 20 << 23, 0]],
            "MIMG": [[0xD0000000 | n << 14 | mask << 22, 4 | 8 << 9, 0] for mask in (1, 3)],
            "VSAMPLE": [
                [0xE4000000 | n << 14 | 1 << 22, 4 | 8 << 9 | 4 << 23, addresses]
                for addresses in (0, 0x0100, 0x020100, 0x03020100)
            ],
            "FLAT": [[0xEC000000 | n << 14 | null, w, 2] for w in (4, 4 << 23)]
            + [[0xEE000000 | n << 14 | null, 0, 0]],
        }
    return [struct.pack(f"<{len(words)}I", *words) for words in shapes[format]]


def known_encodings(target, codes):
    """LLVM's mnemonic for each of the encodings that it accepts whole. Of a VOPD pair, the second."""
    # Each candidate is a group of its own, so that one that is cut short takes nothing from the next.
    source = "\n".join(f"[{' '.join(map(hex, code))}]" for code in codes)
    arguments = "-triple=amdgcn", "-disassemble", "-show-encoding"
    listing = llvm("llvm-mc", target, source, *arguments, check=False, wave_size=wave_size_for(target))
    return {
        bytes(int(byte, 16) for byte in encoding.split(",")): re.sub("_e(32|64)$", "", name)
        for name, encoding in re.findall(r"(?m)^(?:.*::)?\s*(\w+).*encoding: \[(.*)\]", listing.decode())
    }


def wave_size_for(target):
    return 32 if target in ("gfx1100", "gfx1201") else 64


def disassembled(target):
    """For each of our opcodes: the encodings that LLVM accepts, and its mnemonic there."""
    table = [(f, n, name) for f, names in opcode_table(target).items() for n, name in names.items()]
    tried = {entry: candidates(*entry[:2], CHIPS[target]) for entry in table}
    known = known_encodings(target, [code for codes in tried.values() for code in codes])
    return {entry: [(code, known[code]) for code in codes if code in known] for entry, codes in tried.items()}


@pytest.mark.parametrize("target", TARGETS)
def test_every_opcode_is_named_as_llvm_names_it_and_has_a_meaning(target):
    found = disassembled(target)
    assert len(found) > 650
    for (format, number, name), accepted in found.items():
        assert accepted, name
        # LLVM also lists shapes that are not valid, such as a VGPR for a lane number.
        code, theirs = accepted[-1 if "cmpswap" in name and format == "MIMG" else 0]
        if name in VALID_SHAPES:
            code = candidates(format, number, CHIPS[target])[VALID_SHAPES[name]]
        [instruction] = decode(code, target)
        if target == "gfx803":
            name = re.sub(r"_co(?=_u32)|_legacy(?=_.16)", "", name)
        assert name == theirs
        size = wave_size_for(target)
        wave = Wave(Surroundings(), size=size)
        for number in range(16):
            wave.set_scalar(number, 0)
            wave.set_vector(256 + number, LANE_IDS * 0)
        wave.set_pair(106, 0)
        wave.set_scalar(124, 0)
        wave.scc_poison = False
        try:
            Code(code + assemble(target, ""), target, wave_size=size).run([wave], Trace())
        except Fault as fault:
            assert instruction.format in ("SMEM", "FLAT", "SOPK", "SOPP"), str(fault)


@pytest.mark.parametrize("target", TARGETS)
def test_lengths_of_literals_and_extensions(target):
    lines = [
        "s_mov_b32 s0, 0x12345",
        "v_add_f32 v0, 0x12345, v1",
        "v_add_f32 v0, v0, v1 "
        + ("dpp8:[0,1,2,3,4,5,6,6]" if not CHIPS[target].has_sdwa else "src0_sel:WORD_1"),
        "v_mov_b32_dpp v3, v2 quad_perm:[1,1,1,1]",
        "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 8), 3",
        "v_add_f32_e64 v0, v0, -v1",
    ]
    if target.startswith("gfx1"):
        lines += [
            "v_fma_f32 v0, v1, 0x12345, v2",
            "image_sample v[0:3], [v9, v4], s[0:7], s[8:11] dmask:0xf dim:SQ_RSRC_IMG_2D",
        ]
    instructions = decode(assemble(target, ";".join(lines)), target)
    assert [each.size for each in instructions] == [8] * 6 + [12] * (len(lines) - 6) + [4]
    assert [each.variant for each in instructions[2:6]] == [
        "dpp8" if not CHIPS[target].has_sdwa else "sdwa",
        "dpp",
        "",
        "e64",
    ]


def test_blocks_start_at_targets_and_after_branches():
    code = assemble("gfx900", "s_nop 0; top: s_nop 0; s_cbranch_scc1 top; s_nop 0")
    assert [[each.offset for each in block] for block in blocks(decode(code, "gfx900"))] == [
        [0],
        [4, 8],
        [12, 16],
    ]
