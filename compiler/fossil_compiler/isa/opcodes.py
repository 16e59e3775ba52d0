"""Machine opcodes, read from opcodes.csv.

A row gives the opcode's hexadecimal number on each target that has it, its operand types and its
traits. A VALU row gives the VOP3 number, from whose range the 32-bit encoding follows, if there
is one. Names are LLVM's for gfx900; `spellings` lists the targets that print another.
"""

import csv
from enum import Enum
from importlib.resources import files

from fossil_compiler.isa.targets import TARGETS, Target


class Format(Enum):
    PSEUDO = "pseudo"
    SOP1 = "sop1"
    SOP2 = "sop2"
    SOPK = "sopk"
    SOPC = "sopc"
    SOPP = "sopp"
    SMEM = "smem"
    VOP1 = "vop1"
    VOP2 = "vop2"
    VOPC = "vopc"
    VOP3 = "vop3"
    VOP3P = "vop3p"
    VOPD = "vopd"
    VINTRP = "vintrp"
    LDSDIR = "ldsdir"
    VINTERP = "vinterp"
    DS = "ds"
    MUBUF = "mubuf"
    MTBUF = "mtbuf"
    MIMG = "mimg"
    FLAT = "flat"
    EXP = "exp"

    __hash__ = object.__hash__  # Enum's own is written in Python, and formats are keys of hot tables


FLOAT_TYPES = ("f64", "f32", "f16", "f16x2")
_TARGETS = dict.fromkeys(TARGETS.values())


def _valu_format(number: int, target: Target) -> Format:
    if number < 0x100:
        return Format.VOPC
    if number < 0x140:
        return Format.VOP2
    return Format.VOP1 if 0 <= number - target.first_vop1 < 0x80 else Format.VOP3


class Opcode:
    def __init__(self, row: dict[str, str]) -> None:
        kind, traits = row["format"], row["traits"].split()
        self.name = row["name"]
        self.numbers = {target.name: int(row[target.name], 16) for target in _TARGETS if row[target.name]}
        self.formats = {  # the shortest encoding
            name: _valu_format(number, TARGETS[name]) if kind == "valu" else Format(kind)
            for name, number in self.numbers.items()
        }
        self.format = self.formats.get("gfx900") or next(iter(self.formats.values()))
        self.spellings = dict(each.split(":") for each in row["spellings"].split())
        self.result = row["result"]  # f64, f32, f16, f16x2, mask, or b and a number of bits
        self.sources = tuple(row["sources"].split())

        self.pseudo = self.name.startswith("p_")
        self.valu = kind in ("valu", "vop3p", "vopd")
        self.vector_alu = self.valu or kind == "vinterp"
        self.salu = kind.startswith("sop")  # program control too
        self.vmem = kind in ("mubuf", "mtbuf", "mimg", "flat")
        self.flat = kind == "flat"
        self.scratch = self.name.startswith("scratch_")
        self.buffer = kind in ("mubuf", "mtbuf")
        self.smem = kind == "smem"
        self.ds = kind == "ds"
        self.vintrp = kind in ("vintrp", "ldsdir", "vinterp")
        self.long = "long" in traits  # interpolation that has only the VOP3 encoding
        self.export = kind == "exp"
        self.counted = (
            self.vmem or self.smem or self.ds or self.export or kind == "ldsdir"
        )  # by a wait counter
        self.branch = "branch" in traits
        self.loads = "loads" in traits  # an atomic both loads and stores
        self.stores = "stores" in traits
        self.sampler = "sampler" in traits
        self.two_offsets = "two_offsets" in traits

        self.reads_scc = "reads_scc" in traits
        self.writes_scc = "writes_scc" in traits
        self.reads_vcc = "reads_vcc" in traits  # these two without an operand that says so
        self.writes_exec = "writes_exec" in traits
        self.carry = "carry" in traits  # the second def is a carry mask
        self.mask_source = self.sources[-1:] == ("mask",)
        self.lane_select = "lane_select" in traits  # the second source names a lane
        self.tied = _position(traits, "tied")  # the source that shares the result's register
        self.literal = _position(traits, "literal")  # the K of an ak or mk form

        self.permutes = "permutes" in traits  # its first source is a VGPR, and the others are scalar
        self.one_scalar = "one_scalar" in traits  # whatever the constant bus could carry
        self.mix = "mix" in traits
        self.op_sel = "op_sel" in traits  # from gfx900, its VOP3 encoding can name halves
        self.short_only = "short_only" in traits  # neither VOP3, SDWA nor DPP
        self.exact = "exact" in traits  # a float result that does not depend on the rounding mode
        self.transcendental = "transcendental" in traits
        self.quarter_rate = "quarter_rate" in traits
        self.conversion = "conversion" in traits

        self.wide = any(each in ("b64", "f64") for each in (self.result, *self.sources))
        # Bit i: source i is a half. Bit 3: the result is.
        types = [*[*self.sources, "", "", ""][:3], self.result]
        self.half_operands = sum(1 << index for index, each in enumerate(types) if each in ("f16", "b16"))

        # Bit i: source i takes neg and abs.
        floats = [self.valu and not self.short_only and each in FLOAT_TYPES for each in self.sources]
        self.float_sources = sum(1 << index for index, is_float in enumerate(floats) if is_float)

        # Computes the same with the first two sources exchanged; may be itself.
        self.swapped: Opcode | None = self if "commutes" in traits else None
        self.inverse: Opcode | None = None  # the compare that holds exactly when this one does not
        self.general: Opcode | None = None  # the mad or fma that a mac, ak or mk form abbreviates

    def __repr__(self) -> str:
        return self.name

    def exists(self, target: Target) -> bool:
        return target.name in self.numbers

    def mnemonic(self, target: Target) -> str:
        return self.spellings.get(target.name, self.name)


def _position(traits: list[str], prefix: str) -> int | None:
    return next((int(trait.removeprefix(prefix)) for trait in traits if trait.startswith(prefix)), None)


_MIRRORED = {"lt": "gt", "le": "ge", "nlt": "ngt", "nle": "nge"}
_INTEGER_INVERSES = {"lt": "ge", "le": "gt", "eq": "ne"}
_FLOAT_INVERSES = {"lt": "nlt", "le": "nle", "gt": "ngt", "ge": "nge", "eq": "neq", "lg": "nlg", "o": "u"}


def _partner(condition: str, pairs: dict[str, str]) -> str | None:
    return pairs.get(condition) or next((left for left, right in pairs.items() if right == condition), None)


def _relate(opcodes: dict[str, Opcode]) -> None:
    """Fills in the relations that an opcode's name implies."""
    for name, op in opcodes.items():
        if name.startswith(("v_cmp_", "s_cmp_")) and "class" not in name:
            unit, _, condition, operand = name.split("_")
            inverses = _FLOAT_INVERSES if operand[0] == "f" else _INTEGER_INVERSES
            if unit == "s":
                inverses = inverses | {"eq": "lg"}
            op.swapped = opcodes[f"{unit}_cmp_{_partner(condition, _MIRRORED) or condition}_{operand}"]
            op.inverse = opcodes[f"{unit}_cmp_{_partner(condition, inverses)}_{operand}"]
        elif name.startswith(("v_subrev_", "v_subbrev_")):
            op.swapped = opcodes[name.replace("rev_", "_")]
            op.swapped.swapped = op
        elif name.startswith(("v_mac_", "v_madak_", "v_madmk_")):
            op.general = opcodes["v_mad_" + name.split("_", 2)[2]]
        elif name.startswith(("v_fmac_", "v_fmaak_", "v_fmamk_")):
            op.general = opcodes["v_fma_" + name.split("_", 2)[2]]


def _load() -> dict[str, Opcode]:
    table = files(__package__).joinpath("opcodes.csv").read_text(encoding="ascii")
    opcodes = {row["name"]: Opcode(row) for row in csv.DictReader(table.splitlines())}
    _relate(opcodes)
    return opcodes


OPCODES = _load()
