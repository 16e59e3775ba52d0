"""A decoded instruction, and the fault that stops a run."""

from fossil_check.emulator.chips import Chip
from fossil_check.emulator.fields import FIELDS

# Registers are numbered as gfx1030's source operands are, and sets of them are bit masks.
FLAT_SCRATCH, VCC, M0, NULL, EXEC, V0 = 102, 106, 124, 125, 126, 256
TTMP0, LITERAL = 108, 255
SCALAR_REGISTERS = (1 << 128) - 1
EXEC_REGISTERS = 3 << EXEC

VALU = frozenset({"VOP1", "VOP2", "VOPC", "VOP3", "VOP3P", "VOPD", "VINTRP", "VINTERP"})
SALU = frozenset({"SOP1", "SOP2", "SOPC", "SOPK"})
VMEM = frozenset({"MUBUF", "MTBUF", "MIMG", "VSAMPLE", "FLAT"})


class Fault(Exception):
    """The code did something that is wrong on hardware, or whose outcome is not defined there."""

    def __init__(self, kind: str, detail: str) -> None:
        super().__init__(kind, detail)
        self.kind = kind  # opcode, encoding, register, poison, wait, hazard, memory, launch or steps
        self.detail = detail
        self.place = ""

    def at(self, instruction: "Instruction") -> "Fault":
        self.place = self.place or f"{instruction}: "
        return self

    def __str__(self) -> str:
        return self.place + self.detail


class StepLimit(Fault):
    """The run was given up, which may be no fault of the code."""


class NotModelled(Fault):
    """The emulator does not know what the hardware would do, which may be no fault of the code."""


class Instruction:
    __slots__ = (
        "chip",
        "crosses_lanes",
        "format",
        "lane_mask",
        "lane_select",
        "literal",
        "mnemonic",
        "name",
        "offset",
        "order",
        "partner",
        "reads",
        "size",
        "target",
        "variant",
        "wave_size",
        "wide_data",
        "word",
        "writes",
    )

    def __init__(
        self,
        chip: Chip,
        wave_size: int,
        offset: int,
        format: str,
        mnemonic: str,
        name: str,
        word: int,
        size: int,
    ) -> None:
        self.chip = chip
        self.wave_size = wave_size
        self.offset = offset
        self.format = format  # the encoding
        self.mnemonic = mnemonic  # LLVM's on this chip
        self.name = name  # what earlier chips call the same operation
        self.word = word  # all of its bytes, little-endian
        self.size = size
        self.variant = ""  # sdwa, dpp, dpp8, or e64 for a short opcode in the plain VOP3 encoding
        self.partner = ""  # the name of a VOPD pair's second operation
        self.literal: int | None = None
        self.target: int | None = None  # the byte offset that a branch goes to
        # The rest is filled in when the instruction is given its meaning.
        self.reads = 0
        self.writes = 0
        self.crosses_lanes = False  # it reads lanes that may be inactive
        self.order = ""  # loads of one order write their registers in the order of issue
        self.lane_select = 0  # the register that names a lane
        self.lane_mask = 0  # the registers that a VALU reads a bit a lane
        self.wide_data = 0  # the registers of a store of more than 64 bits

    def field(self, low: int, width: int = 1) -> int:
        return self.word >> low & (1 << width) - 1

    def signed_field(self, low: int, width: int) -> int:
        sign = 1 << width - 1
        return (self.field(low, width) ^ sign) - sign

    def operand(self, low: int, width: int) -> int:
        """A field that can name a scalar register. gfx1100 exchanges the numbers of M0 and null."""
        code = self.word >> low & (1 << width) - 1
        return code ^ 1 if code | 1 == NULL and self.chip.swaps_m0_and_null else code

    def place_of(self, name: str) -> tuple[int, int]:
        """Of a field in fields.py. One that this chip lacks has no bits."""
        return FIELDS[self.chip.encoding][self.format].get(name, (0, 0))

    def has(self, name: str) -> bool:
        return name in FIELDS[self.chip.encoding][self.format]

    def __getitem__(self, name: str) -> int:
        return self.field(*self.place_of(name))

    def read(self, register: int, count: int = 1) -> int:
        self.reads |= self._span(register, count)
        return register

    def write(self, register: int, count: int = 1) -> int:
        self.writes |= self._span(register, count)
        return register

    def write_mask(self, register: int) -> int:
        return self.write(register, self.wave_size // 32)

    def _span(self, register: int, count: int) -> int:
        if register == NULL and self.chip.has_null_register:
            return 0
        misaligned = register < V0 and register % (count if count < 3 else 4)
        if misaligned and not (self.chip.shifts_unaligned_pairs and self.name == "v_lshrrev_b64"):
            raise Fault("encoding", f"{count} registers from {register_name(register)} are not aligned")
        return registers(register, count)

    def __str__(self) -> str:
        return f"{self.mnemonic} at {self.offset:#x}"


def registers(first: int, count: int = 1) -> int:
    return (1 << count) - 1 << first


def register_name(register: int) -> str:
    if register >= V0:
        return f"v{register - V0}"
    special = {VCC: "vcc_lo", VCC + 1: "vcc_hi", M0: "m0", EXEC: "exec_lo", EXEC + 1: "exec_hi"}
    return special.get(register, f"s{register}")


def first_register_name(chosen: int) -> str:
    return register_name((chosen & -chosen).bit_length() - 1)
