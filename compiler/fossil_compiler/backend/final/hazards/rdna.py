"""The hazards of gfx1010 and gfx1030.

gfx1010 needs a cure at any distance, unless something in between has served as one:

    VMEM or LDS reads an SGPR          scalar code overwrites it             a VALU, or s_waitcnt_depctr
    SMEM reads an SGPR                 VALU overwrites it                    an SALU, or lgkmcnt(0)
    scalar code reads EXEC             VALU writes it                        s_waitcnt_depctr
    LDS, then a branch                 VMEM; or the other way round          s_waitcnt_vscnt

It also needs one wait state between an image instruction of four dwords or more and a buffer
access, and between v_writelane and scattered image addresses. Both it and gfx1030 need three
between a float atomic and s_denorm_mode.
"""

from collections.abc import Iterator
from typing import NamedTuple

from fossil_compiler.backend.final.flow import EXEC_BITS, rewrite_forward, scalar_mask, written
from fossil_compiler.backend.final.hazards.wait_states import Cause, insert_wait_states
from fossil_compiler.emit import memory
from fossil_compiler.isa.opcodes import OPCODES, Format
from fossil_compiler.mir.model import NULL, SGPR, Fields, Instr, Program, constant

_WAIT = OPCODES["s_waitcnt"]
_WAIT_STORES, _DENORM_MODE = OPCODES["s_waitcnt_vscnt"], OPCODES["s_denorm_mode"]
_VMEM_HAS_READ, _SALU_HAS_READ = 0xFFE3, 0xFFFE  # for s_waitcnt_depctr


def _is_scattered(instr: Instr, addresses: int) -> bool:
    """Whether this is an image instruction that names at least so many addresses one by one."""
    if instr.op.format is not Format.MIMG:
        return False
    values = memory.image_addresses(instr)
    return len(values) >= addresses and not memory.is_consecutive(values)


def _rdna2_causes(instr: Instr, previous: Instr | None) -> Iterator[Cause]:
    if instr.op is _DENORM_MODE:
        yield 3, lambda first: first.op.vmem and first.op.sources == ("f32",)


def _rdna1_causes(instr: Instr, previous: Instr | None) -> Iterator[Cause]:
    if not instr.op.vmem:
        yield from _rdna2_causes(instr, previous)
    elif instr.op.buffer and instr.fields.offset & 6:
        yield 1, lambda first: _is_scattered(first, 6)
    elif _is_scattered(instr, 2):
        yield 1, lambda first: first.op.name == "v_writelane_b32"


_LDS, _VMEM = 1, 2


class _Uncured(NamedTuple):
    """First halves of gfx1010's hazards, as masks."""

    read_by_vmem: int = 0
    read_by_smem: int = 0
    exec_read: int = 0
    accessed: int = 0  # _LDS and _VMEM, since the last branch
    accessed_before_branch: int = 0


def _join(ours: _Uncured, theirs: _Uncured) -> _Uncured:
    return _Uncured(*(one | other for one, other in zip(ours, theirs, strict=True)))


def _depctr(counters: int) -> Instr:
    return Instr(OPCODES["s_waitcnt_depctr"], [], [], Fields(simm16=counters))


def _cure_gfx1010(instrs: list[Instr], state: _Uncured) -> tuple[list[Instr], _Uncured]:
    read_by_vmem, read_by_smem, exec_read, accessed, before_branch = state
    result = []
    for instr in instrs:
        op = instr.op
        if op.valu:
            read_by_vmem = 0
            if instr.defs and instr.defs[-1].kind == SGPR:
                writes = scalar_mask(instr.defs)
                if writes & read_by_smem:
                    result.append(Instr(OPCODES["s_mov_b32"], [NULL], [constant(0)]))
                    read_by_smem = 0
                if writes & exec_read:
                    result.append(_depctr(_SALU_HAS_READ))
                exec_read = 0
        elif op.vmem or op.ds:
            kind = _LDS if op.ds else _VMEM
            if before_branch & ~kind:
                result.append(Instr(_WAIT_STORES, [], []))
                accessed = before_branch = 0
            accessed |= kind
            read_by_vmem |= scalar_mask(instr.srcs) | EXEC_BITS
        elif op.branch:
            before_branch |= accessed
            accessed = 0
        elif op is _WAIT:
            if instr.fields.lgkmcnt == 0:
                read_by_smem = 0
        elif op is _WAIT_STORES:
            if not instr.fields.simm16:
                accessed = before_branch = 0
        elif op.salu or op.smem:
            if read_by_vmem and written(instr) & read_by_vmem:
                result.append(_depctr(_VMEM_HAS_READ))
                read_by_vmem = 0
            reads = scalar_mask(instr.srcs)
            exec_read |= EXEC_BITS if op.writes_exec else reads & EXEC_BITS
            if op.smem:
                read_by_smem |= reads
            elif instr.defs:
                read_by_smem = 0
        result.append(instr)
    return result, _Uncured(read_by_vmem, read_by_smem, exec_read, accessed, before_branch)


def cure_rdna1(program: Program) -> None:
    rewrite_forward(program, _Uncured(), _join, _cure_gfx1010)
    insert_wait_states(program, _rdna1_causes)


def cure_rdna2(program: Program) -> None:
    insert_wait_states(program, _rdna2_causes)
