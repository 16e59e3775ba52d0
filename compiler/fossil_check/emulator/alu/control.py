"""Branches, waits, messages and the hardware registers."""

from collections.abc import Callable

from fossil_check.emulator.alu.scalar import (
    SCC,
    Reader,
    bind_immediate,
    bind_scalar,
    result_writer,
    scalar_reader,
)
from fossil_check.emulator.instruction import EXEC, LITERAL, M0, NULL, VCC, Fault, Instruction, NotModelled
from fossil_check.emulator.lanes import DWORD
from fossil_check.emulator.waits import VM_VSRC, awaits_dependency, waitcnt_fields
from fossil_check.emulator.wave import BARRIER, END, SIGNAL, Step, Wave

_MODE_REGISTER, _FLAT_SCRATCH_REGISTERS = 1, (20, 21)
_WORKGROUPS_BARRIER = 193  # the constant -1
_GS_ALLOC_REQ, DEALLOC_VGPRS = 9, 3


def _hardware_register(instruction: Instruction) -> Step:
    number, shift = instruction.field(0, 6), instruction.field(6, 5)
    chosen = (2 << instruction.field(11, 5)) - 1 << shift & DWORD
    reads = instruction.name == "s_getreg_b32"
    sets_scratch = (
        number in _FLAT_SCRATCH_REGISTERS and instruction.chip.flat_scratch != "sgprs" and not reads
    )
    if number != _MODE_REGISTER and not (sets_scratch and chosen == DWORD):
        raise NotModelled("encoding", f"hardware register {number} is not emulated")
    if reads:
        store = result_writer(instruction, 32)
        return lambda wave: store(wave, (wave.mode & chosen) >> shift, 0)
    read = scalar_reader(instruction, instruction.operand(16, 7) if instruction.literal is None else LITERAL)

    def set_scratch(wave: Wave) -> None:
        bits, poison = read(wave)
        wave.flat_scratch[_FLAT_SCRATCH_REGISTERS.index(number)] = None if poison else bits

    return set_scratch if sets_scratch else _set_mode(read, shift, chosen)


def _set_mode(read: Reader, shift: int, chosen: int) -> Step:
    def step(wave: Wave) -> None:
        bits, poison = read(wave)
        if poison << shift & chosen:
            raise Fault("poison", "the new MODE is undefined")
        wave.mode = wave.mode & ~chosen | bits << shift & chosen

    return step


def _mode_field(instruction: Instruction) -> Step:
    shift, fixed = 4 * (instruction.name == "s_denorm_mode"), (instruction.field(0, 4), 0)
    return _set_mode(lambda wave: fixed, shift, 0xF << shift)


def _wait(instruction: Instruction) -> Step:
    if instruction.format == "SOPK" and instruction.operand(16, 7) != NULL:
        raise NotModelled("encoding", "a count in a register is not emulated")
    counts = list(waitcnt_fields(instruction).items())

    def step(wave: Wave) -> None:
        for counter, left in counts:
            wave.waits.wait(counter, left)

    return step


def _wait_for_dependency(instruction: Instruction) -> Step:
    sends = awaits_dependency(instruction, VM_VSRC)
    return lambda wave: wave.waits.send_lds_accesses() if sends else None


def _branch(instruction: Instruction) -> Step:
    target = instruction.target
    if instruction.name == "s_branch":
        return lambda wave: target
    condition = instruction.name.removeprefix("s_cbranch_")
    read = scalar_reader(
        instruction, {"scc": SCC, "vcc": VCC, "exe": EXEC}[condition[:3]], instruction.wave_size
    )
    if_nonzero = condition.endswith(("1", "nz"))

    def step(wave: Wave) -> int | None:
        bits, poison = read(wave)
        if poison and not bits & ~poison:
            raise Fault("poison", "the branch depends on an undefined value")
        return target if bool(bits) == if_nonzero else None

    return step


def _message(instruction: Instruction) -> Step:
    message, chip = instruction["message"], instruction.chip
    if message == DEALLOC_VGPRS and chip.frees_vgprs:
        return lambda wave: None
    instruction.read(M0)
    if message != _GS_ALLOC_REQ:
        raise NotModelled("encoding", f"message {message} is not emulated")

    def allocate(wave: Wave) -> None:
        if wave.exports:
            raise Fault("launch", "the wave has exported before asking for the space")
        wave.outside.allocations += wave.defined_scalars(M0, 1, "size of the allocation")

    return allocate


def _program_counter(instruction: Instruction) -> Step:
    """48 bits and no more: ACO makes a buffer descriptor of it as it is."""
    store, after = result_writer(instruction, 64), instruction.offset + instruction.size
    return lambda wave: store(wave, wave.outside.code_address + after, 0)


def _signal_barrier(instruction: Instruction) -> Step:
    if instruction.field(0, 8) != _WORKGROUPS_BARRIER:
        raise NotModelled("encoding", "only the workgroup's barrier is emulated")

    def step(wave: Wave) -> int:
        wave.waits.has_signalled = True
        return SIGNAL

    return step


def _await_barrier(wave: Wave) -> int:
    if not wave.waits.has_signalled:
        raise Fault("wait", "the wave waits at a barrier that it has not signalled")
    wave.waits.has_signalled = False
    return BARRIER


def _past_the_end(wave: Wave) -> None:
    raise Fault("opcode", "the wave ran into the padding after the code")


_BINDERS: dict[str, Callable[[Instruction], Step]] = {
    **dict.fromkeys(("s_getreg_b32", "s_setreg_b32", "s_setreg_imm32_b32"), _hardware_register),
    **dict.fromkeys(("s_round_mode", "s_denorm_mode"), _mode_field),
    **{f"s_waitcnt_{counter}": _wait for counter in ("vmcnt", "vscnt", "expcnt", "lgkmcnt")},
    **{f"s_wait_{counter}cnt": _wait for counter in ("load", "store", "sample", "bvh", "exp", "ds", "km")},
    **{f"s_wait_{counter}_dscnt": _wait for counter in ("loadcnt", "storecnt")},
    "s_barrier_signal": _signal_barrier,
    "s_barrier_wait": lambda instruction: _await_barrier,
    "s_waitcnt": _wait,
    "s_wait_idle": _wait,
    "s_waitcnt_depctr": _wait_for_dependency,
    "s_sendmsg": _message,
    "s_getpc_b64": _program_counter,
    "s_code_end": lambda instruction: _past_the_end,
    "s_endpgm": lambda instruction: lambda wave: END,
    "s_barrier": lambda instruction: lambda wave: BARRIER,
}


def bind_scalar_or_control(instruction: Instruction) -> Step:
    """The five scalar formats. What is left of SOPP only affects speed."""
    if instruction.name in _BINDERS:
        return _BINDERS[instruction.name](instruction)
    if instruction.target is not None:
        return _branch(instruction)
    if instruction.format == "SOPP":
        return lambda wave: None
    return bind_immediate(instruction) if instruction.format == "SOPK" else bind_scalar(instruction)
