"""Separates the pairs of instructions that the hardware does not keep apart by itself.

gfx803 and gfx900 need wait states, which any instruction supplies:

    first                              then                                  wait states
    s_setreg                           s_setreg                              2
    VALU writes an SGPR                VMEM reads it                         5
    VALU writes an SGPR                it selects a lane                     4
    VALU writes a VGPR, or EXEC        DPP reads it                          2, or 5
    a buffer store of over 64 bits     VALU overwrites its data              1
    SALU writes M0 (gfx900)            interpolation                         1

gfx1010 needs a cure at any distance, unless something in between has served as one:

    VMEM or LDS reads an SGPR          scalar code overwrites it             a VALU, or s_waitcnt_depctr
    SMEM reads an SGPR                 VALU overwrites it                    an SALU, or lgkmcnt(0)
    scalar code reads EXEC             VALU writes it                        s_waitcnt_depctr
    LDS, then a branch                 VMEM; or the other way round          s_waitcnt_vscnt

It also needs one wait state between an image instruction of four dwords or more and a buffer
access, and between v_writelane and scattered image addresses. Both it and gfx1030 need three
between a float atomic and s_denorm_mode.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from fossil_compiler.backend.flow import (
    EXEC_BITS,
    SGPR_BITS,
    register_mask,
    rewrite_forward,
    scalar_mask,
    written,
)
from fossil_compiler.isa import memory
from fossil_compiler.isa.opcodes import OPCODES, Format
from fossil_compiler.mir.model import M0, NULL, SGPR, Block, Instr, Program, constant

_NOP, _SETREG, _WAIT = OPCODES["s_nop"], OPCODES["s_setreg_imm32_b32"], OPCODES["s_waitcnt"]
_WAIT_STORES, _DENORM_MODE = OPCODES["s_waitcnt_vscnt"], OPCODES["s_denorm_mode"]
_BUFFERS = (Format.MUBUF, Format.MTBUF)
_VMEM_HAS_READ, _SALU_HAS_READ = 0xFFE3, 0xFFFE  # for s_waitcnt_depctr

Cause = tuple[int, Callable[[Instr], bool]]  # the wait states needed after an instruction that matches


def _valu_writes(mask: int) -> Callable[[Instr], bool]:
    return lambda first: first.op.valu and bool(register_mask(first.defs) & mask)


def _is_wide_store(instr: Instr) -> bool:
    op = instr.op
    return (
        op.stores
        and op.format in _BUFFERS
        and op.sources[0] in ("b96", "b128")
        and instr.srcs[1].kind != SGPR
    )


def _is_scattered(instr: Instr, addresses: int) -> bool:
    """Whether this is an image instruction that names at least so many addresses one by one."""
    if instr.op.format is not Format.MIMG:
        return False
    values = memory.image_addresses(instr)
    return len(values) >= addresses and not memory.is_consecutive(values)


def _gcn_causes(instr: Instr, level: int, after_wide_store: bool) -> Iterator[Cause]:
    op = instr.op
    if op.vmem:
        yield 5, _valu_writes(scalar_mask(instr.srcs) | EXEC_BITS)
    elif op is _SETREG:
        yield 2, lambda first: first.op is _SETREG
    elif op.lane_select:
        yield 4, _valu_writes(scalar_mask(instr.srcs[1:2]))
    elif op.valu and instr.fields and "quad_perm" in instr.fields:
        read = register_mask(instr.srcs) & ~SGPR_BITS
        yield 2, lambda first: (first.op.valu or first.op.vintrp) and bool(register_mask(first.defs) & read)
        yield 5, _valu_writes(EXEC_BITS)
    elif op.vintrp and level == 90:
        yield 1, lambda first: first.op.salu and bool(scalar_mask(first.defs) >> M0.reg & 1)
    if after_wide_store and (op.valu or op.vintrp):
        overwritten = register_mask(instr.defs) & ~SGPR_BITS
        yield 1, lambda first: _is_wide_store(first) and bool(register_mask(first.srcs[3:]) & overwritten)


def _rdna_causes(instr: Instr, level: int) -> Iterator[Cause]:
    op = instr.op
    if op is _DENORM_MODE:
        yield 3, lambda first: first.op.vmem and first.op.sources == ("f32",)
    elif level == 100 and op.format in _BUFFERS and (instr.fields or {}).get("offset", 0) & 6:
        yield 1, lambda first: _is_scattered(first, 6)
    elif level == 100 and _is_scattered(instr, 2):
        yield 1, lambda first: first.op.name == "v_writelane_b32"


def _missing(block: Block, instrs: list[Instr], cause: Cause) -> int:
    """The wait states still to be added after `instrs`, on the worst path that leads there."""
    states, matches = cause
    worst = 0
    paths = [(block, instrs, states)]
    reached: dict[Block, int] = {}
    while paths:
        block, instrs, left = paths.pop()
        for earlier in reversed(instrs):
            if matches(earlier):
                worst = max(worst, left)
            left -= 1 + (earlier.fields or {}).get("simm16", 0) if earlier.op is _NOP else 1
            if left <= worst:
                break
        else:
            for predecessor in block.wave_preds:
                if reached.get(predecessor, 0) < left:
                    reached[predecessor] = left
                    paths.append((predecessor, predecessor.instrs, left))
    return worst


def _insert_wait_states(program: Program) -> None:
    level = program.target.level
    for block in program.blocks:
        result: list[Instr] = []
        for instr in block.instrs:
            op = instr.op
            after_wide_store = level < 100 and (not result or result[-1].op.stores)
            if op.vmem or op.vintrp or op.lane_select or instr.fields or after_wide_store:
                causes = (
                    _gcn_causes(instr, level, after_wide_store) if level < 100 else _rdna_causes(instr, level)
                )
                missing = max((_missing(block, result, cause) for cause in causes), default=0)
                if missing:
                    result.append(Instr(_NOP, [], [], {"simm16": missing - 1}))
            result.append(instr)
        block.instrs = result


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
    return Instr(OPCODES["s_waitcnt_depctr"], [], [], {"simm16": counters})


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
            if (instr.fields or {}).get("lgkmcnt") == 0:
                read_by_smem = 0
        elif op is _WAIT_STORES:
            if not (instr.fields or {}).get("simm16"):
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


def insert_hazard_cures(program: Program) -> None:
    if program.target.level == 100:
        rewrite_forward(program, _Uncured(), _join, _cure_gfx1010)
    _insert_wait_states(program)
