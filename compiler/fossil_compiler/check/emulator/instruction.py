"""A decoded instruction, and the fault that stops a run."""

# Registers are numbered as source operands are, and sets of them are bit masks.
VCC, M0, NULL, EXEC, V0 = 106, 124, 125, 126, 256
LITERAL = 255
SCALAR_REGISTERS = (1 << 128) - 1
EXEC_REGISTERS = 3 << EXEC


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


class Instruction:
    __slots__ = (
        "crosses_lanes",
        "format",
        "gfx",
        "lane_select",
        "literal",
        "name",
        "offset",
        "order",
        "reads",
        "size",
        "target",
        "variant",
        "wide_data",
        "word",
        "writes",
    )

    def __init__(self, gfx: int, offset: int, format: str, name: str, word: int, size: int) -> None:
        self.gfx = gfx  # 803, 900, 1010 or 1030
        self.offset = offset
        self.format = format  # the encoding
        self.name = name
        self.word = word  # all of its bytes, little-endian
        self.size = size
        self.variant = ""  # sdwa, dpp, or e64 for a short opcode in the VOP3 encoding
        self.literal: int | None = None
        self.target: int | None = None  # the byte offset that a branch goes to
        # The rest is filled in when the instruction is given its meaning.
        self.reads = 0
        self.writes = 0
        self.crosses_lanes = False  # it reads lanes that may be inactive
        self.order = ""  # loads of one order write their registers in the order of issue
        self.lane_select = 0  # the register that names a lane
        self.wide_data = 0  # the registers of a store of more than 64 bits

    def field(self, low: int, width: int = 1) -> int:
        return self.word >> low & (1 << width) - 1

    def signed_field(self, low: int, width: int) -> int:
        sign = 1 << width - 1
        return (self.field(low, width) ^ sign) - sign

    def read(self, register: int, count: int = 1) -> int:
        self.reads |= self._span(register, count)
        return register

    def write(self, register: int, count: int = 1) -> int:
        self.writes |= self._span(register, count)
        return register

    def _span(self, register: int, count: int) -> int:
        if register == NULL and self.gfx >= 1010:
            return 0
        if register < V0 and register % min(count, 4):
            raise Fault("encoding", f"{count} registers from {register_name(register)} are not aligned")
        return registers(register, count)

    def __str__(self) -> str:
        return f"{self.name} at {self.offset:#x}"


def registers(first: int, count: int = 1) -> int:
    return (1 << count) - 1 << first


def register_name(register: int) -> str:
    if register >= V0:
        return f"v{register - V0}"
    special = {VCC: "vcc_lo", VCC + 1: "vcc_hi", M0: "m0", EXEC: "exec_lo", EXEC + 1: "exec_hi"}
    return special.get(register, f"s{register}")


def first_register_name(chosen: int) -> str:
    return register_name((chosen & -chosen).bit_length() - 1)
