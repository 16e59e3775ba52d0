"""Every opcode, in every form that we can give it, must assemble with llvm-mc to our bytes."""

import random
import re

import pytest

from fossil_check.emulator import decode
from fossil_compiler.backend.final.branch_offsets import fit_branch_offsets
from fossil_compiler.backend.final.dual_issue import pair_for_dual_issue
from fossil_compiler.backend.final.shorten import shorten
from fossil_compiler.emit import forms, memory
from fossil_compiler.emit.encode import encode
from fossil_compiler.errors import InternalError
from fossil_compiler.interface import Launch
from fossil_compiler.isa.dual import SECOND_HALVES
from fossil_compiler.isa.opcodes import OPCODES, Format
from fossil_compiler.isa.targets import Family
from fossil_compiler.mir.constants import is_literal, long_form_takes_literal
from fossil_compiler.mir.halves import can_read_high, can_write_half
from fossil_compiler.mir.model import CONSTANT, NONE, SGPR, VGPR, Dpp, Fields, Instr, Value, constant
from tests.support.machine import ALL_TARGETS, assert_assembles_alike, program

CONSTANTS = {
    2: (0, 7, 64, 0xFFF0, 0xFFFF, 0x3C00, 0xC400, 0x3118, 0x8000, 0x1234, 0xC123),
    4: (0, 7, 64, 65, -16, -17, 0x3F800000, 0xC0800000, 0x3E22F983, 0x80000000, 0x12345678, 0xFF00),
    8: (0, 5, -1, 0x12345, 0x3FF0 << 48, 0x3FC45F306DC9C882),
}
ADDRESSES = dict(zip(memory.DIMENSIONS, (1, 2, 3, 3, 2, 3, 3, 4), strict=True))


def size_of(kind, mask=8):
    return {"mask": mask, "f16x2": 4}.get(kind) or int(kind[1:]) // 8


class Maker:
    """Random legal instructions."""

    def __init__(self, target, wave):
        self.wave = wave
        self.target = target
        self.random = random.Random(target.name)

    def flag(self, chance=0.5):
        return self.random.random() < chance

    def sgpr(self, size=4):
        return Value(SGPR, size, reg=self.random.randrange(0, 84, min(max(size // 4, 1), 4)))

    def vgpr(self, size=4):
        return Value(VGPR, size, reg=self.random.randrange(240))

    def vgprs(self, count):
        first = self.random.randrange(240)
        return [Value(VGPR, 4, reg=first + index) for index in range(count)]

    def constant(self, size):
        return constant(self.random.choice(CONSTANTS[size]), size)

    def salu(self, op):
        srcs = [self.sgpr(size_of(kind)) for kind in op.sources]
        if self.flag():
            index = self.random.randrange(len(srcs))
            srcs[index] = self.constant(srcs[index].size)
        return Instr(op, [self.sgpr(size_of(op.result))] if op.result else [], srcs)

    def sopk(self, op):
        number = constant(self.random.randrange(1 << 16))
        if op.name == "s_setreg_imm32_b32":
            return Instr(op, [], [number], {"simm16": self.random.choice((0x3801, 0x05C1))})
        if op.name == "s_waitcnt_vscnt":
            return Instr(op, [], [], {"simm16": number.bits & 63})
        register = self.sgpr()
        return Instr(op, [register] if op.result else [], [register, number][-len(op.sources) :])

    def sopp(self, op):
        if op.name == "s_waitcnt":
            limits = self.random.sample(
                [(name, getattr(self.target.counters, name)) for name in memory.WAIT_COUNTERS], 2
            )
            return Instr(op, [], [], {counter: self.random.randrange(limit) for counter, limit in limits})
        if op.name == "s_sendmsg":
            return Instr(op, [], [], {"simm16": 9})
        if op.name == "s_delay_alu":
            first, second = self.random.choices((1, 2, 3, 4, 5, 6, 7, 9), k=2)
            return Instr(
                op, [], [], {"simm16": first | (self.random.randrange(6) << 4 | second << 7) * self.flag()}
            )
        if op.branch:
            return Instr(op, [], [], {"block": self.random.choice(self.blocks)})
        return Instr(
            op, [], [], {} if op.name in ("s_endpgm", "s_barrier") else {"simm16": self.random.randrange(8)}
        )

    def smem(self, op):
        register = self.sgpr() if self.flag() else NONE
        offset = (
            self.random.randrange(1 << 20) * self.flag() * (register is NONE or self.target.scalar_offset_sum)
        )
        base = self.sgpr(16 if "buffer" in op.name else 8)
        return Instr(
            op, [self.sgpr(size_of(op.result))], [base, register], {"offset": offset, "glc": self.flag()}
        )

    def lane_operation(self, op):
        lane = self.sgpr() if self.flag() else constant(63)
        return {
            "v_nop": Instr(op, [], []),
            "v_swap_b32": Instr(op, [self.vgpr(), self.vgpr()], []),
            "v_readfirstlane_b32": Instr(op, [self.sgpr()], [self.vgpr()]),
            "v_permlane64_b32": Instr(op, [self.vgpr()], [self.vgpr()]),
            "v_permlane16_b32": Instr(op, [self.vgpr()], [self.vgpr(), self.sgpr(), constant(0x76543210)]),
            "v_permlanex16_b32": Instr(op, [self.vgpr()], [self.vgpr(), constant(0), self.sgpr()]),
            "v_readlane_b32": Instr(op, [self.sgpr()], [self.vgpr(), lane]),
            "v_writelane_b32": Instr(op, [self.vgpr()], [self.sgpr(), constant(5)]),
        }.get(op.name)

    def mask(self):
        return self.wave.vcc if self.flag() else self.sgpr(self.wave.mask_size)

    def valu_operands(self, op):
        sizes = [size_of(kind) for kind in op.sources]
        result = size_of(op.result)
        if op.mix or op.name.startswith("v_pk"):
            sizes = [self.random.choice((2, 4)) for _ in sizes]
        elif (
            op.name in ("v_mov_b32", "v_cndmask_b32", "v_or_b32", "v_cvt_f32_u32")
            and self.target.sdwa
            and self.flag()
        ):
            sizes = [2 if size == 4 else size for size in sizes]
            result = 2 if op.result == "b32" and self.flag() else 4
        srcs = [
            self.mask() if kind == "mask" else self.vgpr(size)
            for kind, size in zip(op.sources, sizes, strict=True)
        ]
        defs = [self.mask() if op.result == "mask" else self.vgpr(result)] + [self.mask()] * op.carry
        index = 0 if op.general else self.random.randrange(len(srcs) - op.mask_source)
        bus_is_taken = self.target.constant_bus == 1 and (op.mask_source or op.literal is not None)
        if op.literal is not None:
            srcs[op.literal] = self.constant(sizes[0])
        if not bus_is_taken and self.flag():
            scalar = op.literal is not None or self.flag()
            srcs[index] = self.sgpr(sizes[index]) if scalar else self.constant(sizes[index])
        if op.tied is not None:
            srcs[op.tied] = defs[0]
        return Instr(op, defs, srcs)

    def valu(self, op):
        if special := self.lane_operation(op):
            return special
        instr = self.valu_operands(op)
        if self.flag() and not op.short_only:
            modifiable = (3 if op.name == "v_cndmask_b32" else op.float_sources) & (3 if op.general else 7)
            instr.neg = self.random.randrange(8) & modifiable
            instr.abs = self.random.randrange(8) & modifiable * (op.mix or op.format is not Format.VOP3P)
            instr.clamp = op.result in ("f32", "f16") and self.flag()
            instr.omod = self.random.randrange(4) * (
                op.result in ("f32", "f16") and op.format is not Format.VOP3P
            )
        for index, source in enumerate(instr.srcs):
            if (
                source.kind == VGPR
                and source.size == 2
                and index != op.tied
                and can_read_high(instr, index, self.target)
            ):
                source.half = int(self.flag(0.3))
        if instr.defs[0].size == 2 and can_write_half(instr, self.target):
            instr.defs[0].half = int(self.flag(0.3) or "mixhi" in op.name)
            instr.keep_half = self.flag(0.3)
        if op.name in ("v_mov_b32", "v_add_f32", "v_sub_f32", "v_subrev_f32") and self.flag(0.3):
            instr = Instr(op, [self.vgpr()], self.vgprs(len(op.sources)))
            instr.fields = Fields(dpp=self.dpp())
            instr.neg, instr.abs = (self.random.randrange(4) & op.float_sources for _ in range(2))
        return instr if self.has_encoding(instr) else self.valu(op)

    def dpp(self):
        patterns = [("quad_perm", tuple(self.random.randrange(4) for _ in range(4))), ("row_mirror", ())]
        patterns += [("row_half_mirror", ()), ("row_shl", 1), ("row_shr", 4), ("row_ror", 15)]
        if self.target.family is Family.GCN:
            patterns += [("row_bcast", 15), ("row_bcast", 31), ("wave_shl", 1), ("wave_shr", 1)]
        else:
            patterns += [("row_share", 3), ("row_xmask", 8)]
        return Dpp(
            *self.random.choice(patterns), self.random.randrange(16), self.random.randrange(16), self.flag()
        )

    def has_encoding(self, instr):
        op = instr.op
        if op.general and (self.target.true16 or any(value.half for value in instr.defs + instr.srcs)):
            return True  # shortening gives it the general opcode
        try:
            form = forms.form_of(instr, self.target)
        except InternalError:
            assert not any(value.half for value in instr.defs + instr.srcs) and not instr.keep_half
            return False
        constants = [index for index, source in enumerate(instr.srcs) if source.kind == CONSTANT]
        if any(op.sources[index] == "f16x2" and instr.srcs[index].size == 4 for index in constants):
            return False
        literals = [instr.srcs[index] for index in constants if is_literal(instr, index)]
        if any(each.size == 8 for each in literals):
            return False
        return form == forms.SHORT or all(long_form_takes_literal(op, each, self.target) for each in literals)

    def vintrp(self, op):
        result, fields = self.vgpr(), {"slot": self.random.randrange(128), "high": op.long and self.flag()}
        fields |= {"vertex": self.random.randrange(3), "wait_vdst": self.random.randrange(16)}
        return Instr(
            op, [result], [self.vgpr(), self.vgpr() if op.long else result][: len(op.sources)], fields
        )

    def vinterp(self, op):
        result = Value(VGPR, 2, reg=7, half=self.flag()) if op.result == "f16" else self.vgpr()
        fields = {"wait_exp": self.random.randrange(8), "high": self.flag()}
        return Instr(op, [result], [self.vgpr() for _ in range(3)], fields)

    def flat(self, op):
        based = self.target.global_offsets and self.flag()
        base = self.sgpr(4 if op.scratch else 8) if based else NONE
        address = NONE if op.scratch and self.flag() else self.vgpr(4 if based or op.scratch else 8)
        data = self.vgprs(size_of(op.sources[0]) // 4) if op.sources else []
        defs = self.vgprs(size_of(op.result) // 4) if op.result and (not data or self.flag()) else []
        fields = {
            "offset": self.random.randint(0, self.target.global_offsets),
            "glc": self.flag(),
            "dlc": self.flag(),
        }
        return Instr(op, defs, [base, NONE, address, *data], fields)

    def ds(self, op):
        defs = self.vgprs(max(size_of(op.result) // 4, 1)) if op.result else []
        data = [register for kind in op.sources for register in self.vgprs(size_of(kind) // 4)]
        names = ("offset0", "offset1") if op.two_offsets else ("offset",)
        fields = {name: self.random.randrange(1 << 16 // len(names)) for name in names}
        return Instr(op, defs, [self.vgpr(), *data], fields)

    def data_and_results(self, op, count):
        data = self.vgprs(size_of(op.sources[0]) // 4 if op.sources else count)
        if op.loads and op.stores:
            return data, data[: size_of(op.result) // 4 * self.flag()]
        return (data, []) if op.stores else ([], data)

    def buffer(self, op):
        if not (op.loads or op.stores):
            return Instr(op, [], [])
        fields = {name: self.flag() for name in ("idxen", "offen", "glc", "dlc")}
        fields["offset"] = self.random.randrange(4096)
        if op.format is Format.MTBUF:
            bits = self.random.choice((8, 16, 32, 10, 11))
            numbers = {32: ("uint", "sint", "float"), 11: ("float",), 16: memory.NUMBER_FORMATS}
            number = self.random.choice(list(numbers.get(bits) or list(memory.NUMBER_FORMATS)[:-1]))
            fields["format"] = (bits, self.random.choice((1, 2, 3, 4) if bits == 32 else (1, 2, 4)), number)
        address = self.vgprs(fields["idxen"] + fields["offen"]) or [NONE]
        data, defs = self.data_and_results(op, max(size_of(op.result or "b32") // 4, 1))
        return Instr(
            op, defs, [self.sgpr(16), self.sgpr() if self.flag() else constant(0), *address, *data], fields
        )

    def image(self, op):
        words = op.name.split("_")
        filtered = op.sampler or "mip" in words
        dim = self.random.choice(
            ("2d", "cube", "2d_array") if "gather4" in words else memory.DIMENSIONS[: 6 if filtered else 8]
        )
        count = (
            1
            if "resinfo" in words
            else ADDRESSES[dim] + sum(word in ("o", "b", "c", "l", "cl", "mip") for word in words)
        )
        count += 2 * {"1": 1, "3": 3}.get(dim[0], 2) * ("d" in words)
        addresses = self.vgprs(count)
        if count <= self.target.scattered_addresses and self.flag():
            addresses = [self.vgpr() for _ in range(count)]
        dmask = 1 << self.random.randrange(4) if "gather4" in words else self.random.randrange(1, 16)
        d16 = op.sampler and "lod" not in words and self.target.d16 and self.flag()
        channels = 4 if "gather4" in words else dmask.bit_count()
        data, defs = self.data_and_results(op, channels + d16 >> d16)
        fields = {"addresses": count, "dim": dim, "dmask": (1 << len(data)) - 1 if op.sources else dmask}
        fields |= {name: self.flag() for name in ("unorm", "glc", "dlc")} | {"d16": d16}
        if not op.stores and not d16 and self.flag(0.2):
            data = defs = self.vgprs(channels + 1)
            fields["tfe"] = True
        return Instr(
            op, defs, [self.sgpr(32), self.sgpr(16) if op.sampler else NONE, *addresses, *data], fields
        )

    def export(self, op):
        fields = {name: self.flag() and self.target.export_flags for name in ("compressed", "vm")}
        fields["done"] = self.flag()
        fields["target"] = self.random.choice(
            (0, 7, 8, 12, 15, *(9, 32, 63) * self.target.export_flags, *(20,) * self.target.ngg)
        )
        return Instr(
            op,
            [],
            [self.vgpr() if self.flag(0.7) else NONE for _ in range(4 >> fields["compressed"])],
            fields,
        )

    def make(self, op):
        makers = {
            "sopk": self.sopk,
            "sopp": self.sopp,
            "smem": self.smem,
            "vintrp": self.vintrp,
            "ldsdir": self.vintrp,
            "vinterp": self.vinterp,
            "ds": self.ds,
            "flat": self.flat,
        }
        makers |= {"mubuf": self.buffer, "mtbuf": self.buffer, "mimg": self.image, "exp": self.export}
        instr = makers.get(op.format.value, self.valu if op.valu else self.salu)(op)
        if isinstance(instr.fields, dict):
            instr.fields = Fields(**instr.fields)
        return instr


@pytest.mark.parametrize(
    ("name", "wave"), [*((name, 64) for name in ALL_TARGETS), ("gfx1030", 32), ("gfx1100", 32)]
)
def test_every_opcode_assembles_to_our_bytes_and_decodes(name, wave):
    code = program(name, "middle:", launch=Launch("cs", wave_size=wave))
    maker = Maker(code.target, code.wave)
    maker.blocks = code.blocks
    opcodes = [op for op in OPCODES.values() if op.exists(code.target) and not op.pseudo]
    for op in opcodes:
        if op.format is not Format.VOPD:
            code.blocks[op.vmem].instrs += [maker.make(op) for _ in range(16 if op.valu else 6)]
    shorten(code)
    if OPCODES["v_dual"] in opcodes and wave == 32:
        halves = [maker.make(maker.random.choice(list(SECOND_HALVES))) for _ in range(1500)]
        code.blocks[0].instrs += halves
        shorten(code)
        pair_for_dual_issue(code)
        assert {half.op for instr in code.blocks[0].instrs for half in instr.fields.dual or ()} == {
            *SECOND_HALVES
        }
    fit_branch_offsets(code)
    instrs = [instr for block in code.blocks for instr in block.instrs]
    assert {op.name for op in opcodes} - {instr.op.name for instr in instrs} <= {"v_dual"}
    single = [instr for instr in instrs if instr.op.valu and not instr.fields.dual]
    assert len({forms.form_of(instr, code.target) for instr in single}) == (
        4 if name in ("gfx803", "gfx1100") else 5
    )
    assert_assembles_alike(code)

    # The emulator has a table of its own, which calls every segment flat, and gfx803's f16 mad legacy.
    def plain(mnemonic):
        return re.sub("^(global|scratch)", "flat", mnemonic).replace("_legacy_f16", "_f16")

    for instr, decoded in zip(instrs, decode(encode(code), name, wave), strict=True):
        assert instr.fields.dual or plain(decoded.mnemonic) in map(
            plain, (instr.op.name, instr.op.mnemonic(code.target))
        )


@pytest.mark.parametrize(
    ("target", "line", "reason"),
    [
        ("gfx1030", "v0 = v_mad_f32 v1, v2, v3", "no such instruction"),
        ("gfx900", "v0 = p_copy v1", "no such instruction"),
        ("gfx900", "v0 = v_mad_f32 v1, v2, 0x12345", "no such literal"),
        ("gfx900", "s[0:1] = v_cmp_lt_f32 0x12345, v1", "no such literal"),
        ("gfx1010", "v0 = v_fma_mix_f32 v1.l, v2, 0x12345", "no such literal"),
        ("gfx1010", "v0 = v_fma_f32 v1, 0x54321, 0x12345", "one 32-bit literal"),
        ("gfx803", "v0.l = v_add_f16 s1.l, v2.h", "selects halves"),
        ("gfx900", "v0.h = v_cndmask_b32 v1.l, v2.l, s[0:1]", "selects halves"),
        ("gfx900", "v0 = v_madak_f32 v1, v2, 0x12345; neg=1", "no modifiers"),
        ("gfx900", "v0, v2 = ds_read_b64 v1", "consecutive"),
        ("gfx900", "v0 = buffer_load_dword s[0:3], 0, off; offset=4096", "12 bits"),
        ("gfx900", "v0 = buffer_load_dword s[0:3], 100, off", "soffset"),
        ("gfx900", "v0 = buffer_atomic_add s[0:3], 0, off, v1", "first data register"),
        ("gfx803", "s0 = s_load_dword s[0:1], s2; offset=4", "offset does not fit"),
        ("gfx900", "exp s0, off, off, off", "only VGPRs"),
    ],
)
def test_what_cannot_be_encoded_is_refused(target, line, reason):
    with pytest.raises(InternalError, match=reason):
        encode(program(target, line))
