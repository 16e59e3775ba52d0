"""What RADV's listings of a shader say about its launch."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property

from fossil_check.binary import ADDRESS_HIGH
from fossil_check.drivers.radv.assembly import read_assembly, with_epilog
from fossil_check.drivers.radv.state import Executable, Unsure
from fossil_check.emulator.chips import CHIPS

FIRST_ATTRIBUTE, FIRST_COLOR, FIRST_VARYING = 15, 4, 32
"""NIR's numbers for location 0."""
SLOTS = {"CLIP_DIST0": 17, "CLIP_DIST1": 18, "PRIMITIVE_ID": 21, "LAYER": 22, "VIEWPORT": 23, "PNTC": 25}

_COLORS = 8
_DEPTH_CHANNELS = {0: 0, 1: 1, 3: 2}  # by the slots of depth, stencil reference and sample mask

_ARGUMENT = re.compile(r"([sv])(\d+): ((?:\(\w+\))*)%(\d+):[sv]\[(\d+)")
_TEMPORARY = re.compile(r"%(\d+)")
_COPY = re.compile(r"^\s*s1: \S*%(\d+) = p_(?:parallelcopy|create_vector|as_uniform) (\S+)$", re.MULTILINE)
_PAIR = re.compile(r"s2: \S*%(\d+) = p_create_vector (\S+), (\S+)$", re.MULTILINE)
_SCALAR_LOAD = re.compile(r"= s_load_[a-z]+(\d*) \S*%(\d+), (\S+)(,?)")
_FRAGMENT_INPUT = re.compile(
    r"(\d+)(?:x(\d))?(?: \w+)? +\S+ = (?:intrinsic |@)load_(?:interpolated_|per_primitive_)?input\w* \(.*"
    r"base=(\d+),.* component=(\d),.* location=(\w+)"
)


@dataclass
class Register:
    """One of the values that the ACO IR starts with."""

    first: int
    size: int
    live: bool
    pointer: bool = False  # it is seen to be the low half of an address
    loads: set[range] = field(default_factory=set)  # the dwords of each scalar load at a constant offset


class Listing:
    def __init__(self, executable: Executable) -> None:
        if executable.release is None:
            raise Unsure(
                "this Mesa is newer than the model, and launches such shaders in a way that it does not know"
            )
        self.executable, self.release = executable, executable.release
        self.stage, self.nir, self.ir = executable.stage, executable.nir, executable.aco_ir
        self.chip = CHIPS[executable.target]
        start = re.search(r"^(.*) = p_startpgm", self.ir, re.MULTILINE)
        if start is None:
            raise Unsure("the driver shows no ACO IR, as when it compiles with LLVM")
        if "p_pops_gfx9" in self.ir:
            raise Unsure("fragment interlock that polls for other waves is not modelled")
        self.ngg = bool(re.search(r"shader stage: .*(_ngg|NEXT_GEN)", self.ir))
        self.sgprs: list[Register] = []
        self.vgprs: list[Register] = []
        by_temporary = {}
        for file, size, flags, temporary, first in _ARGUMENT.findall(start[1]):
            by_temporary[temporary] = Register(int(first), int(size), "(kill)" not in flags)
            (self.sgprs if file == "s" else self.vgprs).append(by_temporary[temporary])
        self.address_high = ADDRESS_HIGH if self.chip.has_high_addresses else 0  # of 32-bit pointers
        _find_pointers(self.ir, by_temporary, self.address_high)
        self.culls = self.ngg and "p_barrier" in self.ir and executable.lds_bytes > 0
        self.has_prolog = self.stage == "vs" and any(each.size == 4 for each in self.vgprs)
        jump = re.search(r"p_jump_to_epilog (.*)", self.ir)
        self.has_epilog = jump is not None
        self.epilog_takes_depth = jump is not None and jump[1].count(",") > 4 * len(self.colors)
        assembly = read_assembly(executable.assembly, self.ir)
        if jump:
            passed = self.outputs if self.epilog_takes_depth else []
            depth = [_DEPTH_CHANNELS[slot] for slot in passed if slot in _DEPTH_CHANNELS]
            assembly = with_epilog(assembly, self.chip, depth, self.colors)
        self.code, self.after_code, _ = assembly

    @property
    def subgroup_size(self) -> int:
        """As the SPIR-V sees it."""
        listed = re.search(r"^api_subgroup_size: (\d+)", self.nir, re.MULTILINE)
        return int(listed[1]) if listed else self.executable.wave_size

    @property
    def colors(self) -> list[int]:
        """The locations that a fragment shader writes. A second source for blending counts as 1."""
        locations = {slot - FIRST_COLOR for slot in self.outputs if slot >= FIRST_COLOR}
        return sorted({1 if location >= _COLORS else location for location in locations})

    def uses(self, intrinsic: str) -> bool:
        return bool(self._calls(intrinsic))

    def _calls(self, intrinsic: str) -> list[tuple[str, str]]:
        """The result and the rest of the line of each call."""
        return [(result, rest) for result, name, rest in self._intrinsics if re.fullmatch(intrinsic, name)]

    @cached_property
    def _intrinsics(self) -> list[tuple[str, str, str]]:
        return re.findall(r" ([%s]\w+) += (?:intrinsic |@)(\w+) (.*)", self.nir)

    def channels_read(self, intrinsic: str) -> set[int]:
        """Of a vector that NIR loads. A use without a swizzle reads them all."""
        found: set[int] = set()
        for name, _ in self._calls(intrinsic):
            for swizzle in re.findall(rf"{name}\b(?! +=)(?:\.([xyzw]+))?", self.nir):
                found |= {"xyzw".index(channel) for channel in swizzle or "xyzw"}
        return found

    def interpolations(self, place: str) -> set[bool]:
        """Whether the barycentrics that NIR loads for this place are linear."""
        calls = self._calls(f"load_barycentric_{place}")
        return {bool(re.search(r"interp_mode=(3|noperspective)", rest, re.IGNORECASE)) for _, rest in calls}

    @cached_property
    def vector_arguments(self) -> set[int]:
        """The VGPR arguments that NIR names, counted among all that the stage can have."""
        bases = re.findall(r"load_vector_arg_amd (?:\(\) )?\(base=(\d+)", self.nir)
        return {int(base) - len(self.sgprs) for base in bases}

    @cached_property
    def attributes(self) -> list[int]:
        """The locations of the vertex attributes that have a descriptor."""
        declared = {
            int(first) + offset
            for type_, first in re.findall(
                r"decl_var shader_in \w+ (\S+) .*\(VERT_ATTRIB_GENERIC(\d+)", self.nir
            )
            for offset in range(_locations_of(type_))
        }
        return sorted(declared or {slot - FIRST_ATTRIBUTE for slot in self._header_slots("inputs_read")})

    @cached_property
    def outputs(self) -> list[int]:
        """NIR's slots."""
        stored = re.findall(r"intrinsic store_output .* location=(\d+)", self.nir)
        return sorted(self._header_slots("outputs_written") or set(map(int, stored)))

    @cached_property
    def fragment_inputs(self) -> dict[int, int]:
        """The slot of each 4 * attribute + channel that is read."""
        found = {}
        for line in self.nir.splitlines():
            if "input" in line and (
                match := _FRAGMENT_INPUT.search(re.sub(r"vec(\d) +(\d+)", r"\2x\1", line))
            ):
                _, count, attribute, first, name = match.groups()
                for channel in range(int(first), int(first) + int(count or 1)):
                    found[4 * int(attribute) + channel] = _slot(name)
        for attribute, channel in re.findall(r" attr(\d+)\.([xyzw])", self.ir):
            if 4 * int(attribute) + "xyzw".index(channel) not in found:
                raise Unsure("the ACO IR reads an attribute that the model does not find in the NIR")
        return found

    @cached_property
    def packed_attributes(self) -> frozenset[int]:
        """Those that are interpolated as pairs of f16."""
        lines = re.findall(r" 16(?:x\d)? .*load_interpolated_input .*base=(\d+)", self.nir)
        return frozenset(map(int, lines))

    @cached_property
    def per_vertex_attributes(self) -> frozenset[int]:
        return frozenset(map(int, re.findall(r"load_input_vertex .*base=(\d+)", self.nir)))

    @cached_property
    def constant_samplers(self) -> list[tuple[int, ...]]:
        """All constants of four words, among which are the immutable samplers."""
        scalars = dict(
            re.findall(r" ([%s]\w+) += load_const \((0x[0-9a-f]+)[^,\n]*$", self.nir, re.MULTILINE)
        )
        vectors = [re.findall(r"%\d+|ssa_\d+", each) for each in re.findall(r"= vec4 (.*)", self.nir)]
        return [
            tuple(int(scalars[name], 16) for name in names) for names in vectors if scalars.keys() >= {*names}
        ]

    def _header_slots(self, name: str) -> set[int]:
        line = re.search(rf"^{name}: ([\d,-]+)$", self.nir, re.MULTILINE)
        spans = [span.split("-") for span in line[1].split(",")] if line else []
        return {slot for span in spans for slot in range(int(span[0]), int(span[-1]) + 1)}


def _locations_of(type_: str) -> int:
    count = int(columns[1]) if (columns := re.search(r"mat(\d)", type_)) else 1
    for length in re.findall(r"\[(\d+)\]", type_):
        count *= int(length)
    return count


def _slot(name: str) -> int:
    name = name.removeprefix("VARYING_SLOT_")
    if number := re.fullmatch(r"(VAR)?(\d+)", name):
        return int(number[2]) + FIRST_VARYING * bool(number[1])
    if name not in SLOTS:
        raise Unsure(f"the fragment input {name} is not modelled")
    return SLOTS[name]


def _find_pointers(ir: str, arguments: dict[str, Register], address_high: int) -> None:
    """Without the optimiser, arguments and constants reach their uses through copies."""
    copies = dict(_COPY.findall(ir))

    def source(operand: str) -> str:
        while (temporary := _TEMPORARY.search(operand)) and temporary[1] in copies:
            operand = copies[temporary[1]]
        return operand

    addresses = defaultdict(list)
    for dwords, address, offset, has_more in _SCALAR_LOAD.findall(ir):
        if not has_more and re.fullmatch(r"\d+|0x[0-9a-f]+", constant := source(offset)):
            first = int(constant, 0) // 4
            addresses[address].append(range(first, first + int(dwords or 1)))
    for address, low, high in _PAIR.findall(ir):
        temporary = _TEMPORARY.search(source(low))
        if (
            temporary
            and temporary[1] in arguments
            and source(high) in (f"{address_high:#x}", str(address_high))
        ):
            arguments[temporary[1]].pointer = True
            arguments[temporary[1]].loads.update(addresses[address])
