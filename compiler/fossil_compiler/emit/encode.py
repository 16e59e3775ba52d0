"""Machine code for a finished program. This gathers each instruction's fields; `encodings` places them."""

import struct
from collections.abc import Callable

from fossil_compiler.emit import forms, memory
from fossil_compiler.emit.encodings import ENCODINGS
from fossil_compiler.emit.encodings.gcn import DPP, SDWA
from fossil_compiler.emit.encodings.layout import FieldOverflow
from fossil_compiler.emit.forms import unencodable
from fossil_compiler.isa.dual import FIRST_HALVES, SECOND_HALVES
from fossil_compiler.isa.opcodes import Format
from fossil_compiler.isa.targets import Target
from fossil_compiler.mir.constants import LITERAL, long_form_takes_literal, operand_code
from fossil_compiler.mir.model import ABSENT, CONSTANT, M0, NULL, SGPR, VCC, VGPR, Dpp, Instr, Program, Value

_SDWA_SOURCE, _DPP_SOURCE, _FIRST_VGPR = 0xF9, 0xFA, 256
_UNUSED_PRESERVE = 2
_PARAMETERS = (2, 0, 1)  # the codes of P0, P10 and P20
_SCRATCH, _GLOBAL = 1, 2
_DPP_CONTROLS = {  # to which the argument is added
    "row_shl": 0x100, "row_shr": 0x110, "row_ror": 0x120, "wave_shl": 0x12F, "wave_shr": 0x137,
    "row_mirror": 0x140, "row_half_mirror": 0x141, "row_share": 0x150, "row_xmask": 0x160,
}  # fmt: skip


def _dpp_control(dpp: Dpp) -> int:
    if isinstance(dpp.argument, tuple):
        return _DPP_CONTROLS.get(dpp.pattern, 0) + sum(
            lane << 2 * index for index, lane in enumerate(dpp.argument)
        )
    if dpp.pattern == "row_bcast":
        return {15: 0x142, 31: 0x143}[dpp.argument]
    return _DPP_CONTROLS[dpp.pattern] + dpp.argument


class _Encoder:
    def __init__(self, target: Target) -> None:
        self.target = target
        self.encodings = ENCODINGS[target.family]
        self.layouts = self.encodings.formats
        self.moved = {M0.reg: target.m0, NULL.reg: target.null}

    def encode(self, instr: Instr) -> list[int]:
        op = instr.op
        number = op.numbers.get(self.target.name)
        if number is None or op.pseudo:
            raise unencodable(instr, f"{self.target.name} has no such instruction")
        try:
            return _METHODS[op.format](self, instr, number)
        except FieldOverflow as error:
            raise unencodable(instr, str(error)) from None

    def register(self, value: Value) -> int:
        """The code of a register in a field that knows its bank."""
        return self.moved.get(value.reg, value.reg) if value.kind == SGPR else value.reg

    def sources(self, instr: Instr) -> tuple[list[int], list[int]]:
        """Nine-bit operand codes, padded to three, and the literal dword if there is one."""
        codes = [0, 0, 0]
        literal: list[int] = []
        for index, source in enumerate(instr.srcs):
            if source.kind == VGPR:
                codes[index] = _FIRST_VGPR + source.reg
            elif source.kind == SGPR:
                codes[index] = self.register(source)
            else:
                codes[index] = operand_code(instr, index)
                if codes[index] == LITERAL:
                    if (literal and literal[0] != source.bits) or (
                        source.size == 8 and (source.bits >> 31 or instr.op.valu)
                    ):
                        raise unencodable(instr, "an instruction has one 32-bit literal")
                    literal = [source.bits]
        return codes, literal

    def salu(self, instr: Instr, number: int) -> list[int]:
        codes, literal = self.sources(instr)
        result = self.register(instr.defs[0]) if instr.defs else 0
        return (
            self.layouts[instr.op.format].pack(op=number, sdst=result, src0=codes[0], src1=codes[1]) + literal
        )

    def sopk(self, instr: Instr, number: int) -> list[int]:
        pack = self.layouts[Format.SOPK].pack
        if instr.op.name == "s_setreg_imm32_b32":
            return [*pack(op=number, simm16=instr.fields.simm16), instr.srcs[0].bits]
        if instr.op.name == "s_waitcnt_vscnt":
            return pack(op=number, sdst=self.target.null, simm16=instr.fields.simm16)
        register = self.register((instr.defs or instr.srcs)[0])
        return pack(op=number, sdst=register, simm16=instr.srcs[-1].bits & 0xFFFF)

    def sopp(self, instr: Instr, number: int) -> list[int]:
        simm16 = instr.fields.simm16
        if instr.op.name == "s_waitcnt":
            counts = {name: getattr(self.target.counters, name) for name in memory.WAIT_COUNTERS}
            [simm16] = self.encodings.counters.pack(**counts | memory.wait_counts(instr))
        return self.layouts[Format.SOPP].pack(op=number, simm16=simm16)

    def smem(self, instr: Instr, number: int) -> list[int]:
        register, offset = memory.scalar_offsets(instr, self.target)
        code = None if register is None else self.register(register)
        return self.layouts[Format.SMEM].pack(
            op=number,
            sdata=memory.span(instr, instr.defs).first,
            base=instr.srcs[0].reg >> 1,
            glc=instr.fields.glc,
            dlc=memory.is_dlc(instr, self.target),
            **self.encodings.scalar_offsets(code, offset, self.target.null),
        )

    def short(self, instr: Instr, number: int, first: int, second: int) -> list[int]:
        """VOP1, VOP2 or VOPC."""
        shortest = instr.op.formats[self.target.name]
        pack = self.layouts[shortest].pack
        if shortest is Format.VOPC:
            return pack(op=number, src0=first, src1=second & 255)
        result = self.register(instr.defs[0]) if instr.defs else 0
        if self.target.true16 and instr.defs:
            result += forms.TRUE16_HIGH * instr.defs[0].half
        if shortest is Format.VOP2:
            return pack(op=number - 0x100, vdst=result, src0=first, src1=second & 255)
        return pack(op=number - self.target.first_vop1, vdst=result, src0=first)

    def sdwa(self, instr: Instr, first: int) -> list[int]:
        result, sources = instr.defs[0], instr.srcs[:2]
        output = {}
        if instr.op.result != "mask":
            output = {"dst_sel": forms.word_select(result), "clamp": instr.clamp, "omod": instr.omod}
            output["dst_unused"] = _UNUSED_PRESERVE if result.size == 2 else 0
        elif result.reg != VCC:
            output = {"has_sdst": 1, "sdst": result.reg}
        return SDWA.pack(
            src0=first & 255,
            selects=sum(forms.word_select(source) << 3 * index for index, source in enumerate(sources)),
            scalar=sum((source.kind != VGPR) << index for index, source in enumerate(sources)),
            neg=instr.neg,
            abs=instr.abs,
            **output,
        )

    def dpp(self, instr: Instr, first: int, has_modifiers: bool = True) -> list[int]:
        dpp = instr.fields.dpp
        assert dpp is not None
        return DPP.pack(
            src0=first & 255,
            control=_dpp_control(dpp),
            bound_ctrl=dpp.bound_ctrl,
            neg=instr.neg * has_modifiers,
            abs=instr.abs * has_modifiers,
            bank_mask=dpp.bank_mask,
            row_mask=dpp.row_mask,
        )

    def valu(self, instr: Instr, number: int) -> list[int]:
        op, target = instr.op, self.target
        form = forms.form_of(instr, target)
        codes, literal = self.sources(instr)
        if form == forms.SHORT:
            if target.true16 and op.half_operands:
                for index, source in enumerate(instr.srcs):
                    codes[index] += forms.TRUE16_HIGH * source.half
            if op.name == "v_swap_b32":
                codes[0] = _FIRST_VGPR + instr.defs[1].reg
            return self.short(instr, number, codes[0], codes[forms.second_source(instr)]) + literal
        if form == forms.SDWA:
            return self.short(instr, number, _SDWA_SOURCE, codes[1]) + self.sdwa(instr, codes[0])
        if form == forms.DPP:
            return self.short(instr, number, _DPP_SOURCE, codes[1]) + self.dpp(instr, codes[0])

        if literal and not long_form_takes_literal(op, instr.srcs[codes.index(LITERAL)], target):
            raise unencodable(instr, f"its 64-bit encoding takes no such literal on {target.name}")
        if op.tied is not None:
            codes[op.tied] = 0
        if instr.fields.dpp:
            literal, codes[0] = self.dpp(instr, codes[0], has_modifiers=False), _DPP_SOURCE
        result, halves = instr.defs[0], forms.op_sel(instr)
        if form == forms.PACKED:
            layout = self.layouts[Format.VOP3P]
            own = {"op_sel": halves, "neg_hi": instr.abs if op.mix else instr.neg & op.float_sources}
            own["op_sel_hi"] = forms.op_sel_hi(instr) | (len(instr.srcs) == 2) << 2
        else:
            layout = self.layouts[Format.VOP3]
            own = (
                {"carry": instr.defs[1].reg}
                if op.carry
                else {"op_sel": halves | result.half << 3, "abs": instr.abs}
            )
        words = layout.pack(
            op=number,
            vdst=self.register(result),
            src0=codes[0],
            src1=codes[1],
            src2=codes[2],
            neg=instr.neg,
            clamp=instr.clamp,
            omod=instr.omod,
            **own,
        )
        return words + literal

    def dual(self, instr: Instr, number: int) -> list[int]:
        assert instr.fields.dual is not None
        x, y = instr.fields.dual
        (of_x, literal_x), (of_y, literal_y) = self.sources(x), self.sources(y)
        words = self.layouts[Format.VOPD].pack(
            op_x=FIRST_HALVES[x.op],
            op_y=SECOND_HALVES[y.op],
            vdst_x=x.defs[0].reg,
            vdst_y=y.defs[0].reg >> 1,  # its lowest bit is the opposite of the other's
            src0_x=of_x[0],
            src0_y=of_y[0],
            src1_x=of_x[forms.second_source(x)] & 255,
            src1_y=of_y[forms.second_source(y)] & 255,
        )
        return words + (literal_x or literal_y)

    def vintrp(self, instr: Instr, number: int) -> list[int]:
        fields, result = instr.fields, instr.defs[0].reg
        if instr.op.long:
            attribute, channel = divmod(fields.slot, 4)
            weight, partial, _ = self.sources(instr)[0]
            parameter = fields.high << 8 | channel << 6 | attribute
            return self.layouts[Format.VOP3].pack(
                op=number, vdst=result, src0=parameter, src1=weight, src2=partial
            )
        source = instr.srcs[0].reg if instr.srcs else _PARAMETERS[fields.vertex]
        return self.layouts[Format.VINTRP].pack(op=number, vdst=result, source=source, slot=fields.slot)

    def ldsdir(self, instr: Instr, number: int) -> list[int]:
        return self.layouts[Format.LDSDIR].pack(
            op=number, vdst=instr.defs[0].reg, slot=instr.fields.slot, wait_vdst=instr.fields.wait_vdst
        )

    def vinterp(self, instr: Instr, number: int) -> list[int]:
        codes = self.sources(instr)[0]
        return self.layouts[Format.VINTERP].pack(
            op=number,
            vdst=instr.defs[0].reg,
            src0=codes[0],
            src1=codes[1],
            src2=codes[2],
            op_sel=forms.interpolated_halves(instr),
            wait_exp=instr.fields.wait_exp,
        )

    def flat(self, instr: Instr, number: int) -> list[int]:
        base, _, address, *data = instr.srcs
        scalar = {}
        if self.target.global_offsets:
            saddr = (self.encodings.no_saddr or self.target.null) if base.kind == ABSENT else base.reg
            scalar = {"segment": _SCRATCH if instr.op.scratch else _GLOBAL, "saddr": saddr}
        elif base.kind != ABSENT or instr.fields.offset:
            raise unencodable(instr, "a flat access has neither a scalar base nor an offset")
        return self.layouts[Format.FLAT].pack(
            op=number,
            offset=instr.fields.offset,
            glc=memory.is_glc(instr),
            dlc=memory.is_dlc(instr, self.target),
            has_vaddr=instr.op.scratch and address.kind != ABSENT,
            vaddr=memory.span(instr, [address]).first,
            vdata=memory.span(instr, data).first,
            vdst=memory.span(instr, instr.defs).first,
            **scalar,
        )

    def ds(self, instr: Instr, number: int) -> list[int]:
        fields = instr.fields
        return self.layouts[Format.DS].pack(
            op=number,
            vdst=memory.span(instr, instr.defs).first,
            address=instr.srcs[0].reg,
            offset=fields.offset,
            offset0=fields.offset0,
            offset1=fields.offset1,
            **{f"data{index}": data.first for index, data in enumerate(memory.lds_data(instr))},
        )

    def buffer(self, instr: Instr, number: int) -> list[int]:
        layout, fields = self.layouts[instr.op.format], instr.fields
        if not instr.srcs:
            return layout.pack(op=number)
        address, first_stored = memory.buffer_address(instr)
        descriptor, soffset = instr.srcs[:2]
        scalar = operand_code(instr, 1) if soffset.kind == CONSTANT else self.register(soffset)
        if scalar == LITERAL or soffset.kind not in (SGPR, CONSTANT):
            raise unencodable(instr, "soffset is an SGPR or an inline constant")
        return layout.pack(
            op=number,
            format=self.encodings.buffer_formats[memory.buffer_format(fields.format)] if fields.format else 0,
            offset=fields.offset,
            offen=fields.offen,
            tfe=fields.tfe,
            idxen=fields.idxen,
            glc=memory.is_glc(instr),
            dlc=memory.is_dlc(instr, self.target),
            vaddr=address.first,
            vdata=memory.vector_data(instr, first_stored).first,
            resource=descriptor.reg >> 2,
            soffset=scalar,
        )

    def image(self, instr: Instr, number: int) -> list[int]:
        fields, addresses = instr.fields, memory.image_addresses(instr)
        image, sampler = instr.srcs[:2]
        scattered: list[int] = []
        if not memory.is_consecutive(addresses):
            if len(addresses) > self.target.scattered_addresses:
                raise unencodable(instr, f"on {self.target.name} so many addresses must be consecutive")
            rest = bytes(address.reg for address in addresses[1:])
            scattered = [
                int.from_bytes(rest[start : start + 4], "little") for start in range(0, len(rest), 4)
            ]
        words = self.layouts[Format.MIMG].pack(
            op=number,
            dmask=fields.dmask,
            unorm=fields.unorm,
            d16=fields.d16,
            tfe=fields.tfe,
            glc=memory.is_glc(instr),
            dlc=memory.is_dlc(instr, self.target),
            more_dwords=len(scattered),
            vaddr=addresses[0].reg,
            vdata=memory.vector_data(instr, 2 + len(addresses)).first,
            resource=image.reg >> 2,
            sampler=0 if sampler.kind == ABSENT else sampler.reg >> 2,
            **self.encodings.image_shape(fields.dim),
        )
        return words + scattered

    def export(self, instr: Instr, number: int) -> list[int]:
        fields = instr.fields
        enabled = sources = 0
        for index, source in enumerate(instr.srcs):
            if source.kind == VGPR:
                enabled |= 3 << 2 * index if fields.compressed else 1 << index
                sources |= source.reg << 8 * index
            elif source.kind != ABSENT:
                raise unencodable(instr, "only VGPRs can be exported")
        return self.layouts[Format.EXP].pack(
            enabled=enabled,
            sources=sources,
            target=fields.target,
            compressed=fields.compressed,
            done=fields.done,
            vm=fields.vm,
        )


_METHODS: dict[Format, Callable[[_Encoder, Instr, int], list[int]]] = {
    **dict.fromkeys((Format.SOP1, Format.SOP2, Format.SOPC), _Encoder.salu),
    **dict.fromkeys((Format.VOP1, Format.VOP2, Format.VOPC, Format.VOP3, Format.VOP3P), _Encoder.valu),
    **dict.fromkeys((Format.MUBUF, Format.MTBUF), _Encoder.buffer),
    Format.SOPK: _Encoder.sopk,
    Format.SOPP: _Encoder.sopp,
    Format.SMEM: _Encoder.smem,
    Format.VINTRP: _Encoder.vintrp,
    Format.LDSDIR: _Encoder.ldsdir,
    Format.VINTERP: _Encoder.vinterp,
    Format.VOPD: _Encoder.dual,
    Format.DS: _Encoder.ds,
    Format.FLAT: _Encoder.flat,
    Format.MIMG: _Encoder.image,
    Format.EXP: _Encoder.export,
}


def instruction_encoder(target: Target) -> Callable[[Instr], list[int]]:
    """Gives an instruction's dwords; a branch's offset is left zero."""
    return _Encoder(target).encode


def encode(program: Program) -> bytes:
    encode_instr = instruction_encoder(program.target)
    words: list[int] = []
    starts = {}
    branches = []
    for block in program.blocks:
        starts[block] = len(words)
        for instr in block.instrs:
            if instr.op.branch:
                branches.append((len(words), instr))
            words += encode_instr(instr)
    for position, branch in branches:
        offset = starts[branch.destination] - position - 1
        if not -0x8000 <= offset < 0x8000:
            raise unencodable(branch, "its target is out of reach")
        words[position] |= offset & 0xFFFF
    return struct.pack(f"<{len(words)}I", *words)
