"""Which operands of a memory instruction must be in VGPRs, and which of those in consecutive ones."""

from fossil_compiler.isa.opcodes import Format
from fossil_compiler.isa.targets import Target
from fossil_compiler.mir.model import Instr


def image_addresses(instr: Instr) -> range:
    return range(2, 2 + instr.fields.addresses)


def source_groups(instr: Instr, target: Target) -> list[range]:
    """The runs of sources that need registers of their own, in order. An atomic overwrites its data."""
    op, count = instr.op, len(instr.srcs)
    if op.ds:
        return [range(1, count)] if count > 2 and not (op.two_offsets or op.loads) else []
    if not op.vmem:
        return []
    groups = []
    first_data = 3
    if op.format is Format.MIMG:
        addresses = image_addresses(instr)
        first_data = addresses.stop
        if len(addresses) > target.scattered_addresses:
            groups.append(addresses)
    if count - first_data > 1 or instr.returns_in_data:
        groups.append(range(first_data, count))
    return groups


def vector_sources(instr: Instr, target: Target) -> list[int]:
    """The sources that must be VGPRs, and are in no group."""
    grouped = source_groups(instr, target)
    first = 2 if instr.op.vmem else 0
    return [i for i in range(first, len(instr.srcs)) if not any(i in group for group in grouped)]
