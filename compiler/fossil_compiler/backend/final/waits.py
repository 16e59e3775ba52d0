"""Inserts s_waitcnt before the first instruction that touches what an access still has in flight.

Accesses fall into streams. Each stream is a queue of register masks, oldest first, so the number
of entries after one is the count that may stay outstanding when waiting for it.
"""

from itertools import zip_longest

from fossil_compiler.backend.final.flow import (
    EXEC_BITS,
    REGISTER_BITS,
    VCC_BITS,
    register_mask,
    rewrite_forward,
    written,
)
from fossil_compiler.emit.memory import wait_counts
from fossil_compiler.isa.opcodes import OPCODES, Format
from fossil_compiler.isa.targets import Target
from fossil_compiler.mir.model import Fields, Instr, Program

Queues = tuple[tuple[int, ...], ...]

_VECTOR, _STORES, _LDS, _SCALAR, _COLORS, _POSITIONS, _PARAMETERS, _INTERPOLANTS = range(8)
_COUNTERS = ("vmcnt", "vscnt", "lgkmcnt", "lgkmcnt", "expcnt", "expcnt", "expcnt", "expcnt")
_EMPTY: Queues = ((),) * len(_COUNTERS)

# Above the registers, a mask has them again for each of these. Loads of one kind write in order,
# so a later one need not wait to overwrite an earlier one's result.
_BY_SAMPLER, _BY_LDS, _EXPORTED = (REGISTER_BITS * plane for plane in (1, 2, 3))
_TOUCHES_LDS, _TOUCHES_MEMORY = 1 << 4 * REGISTER_BITS, 2 << 4 * REGISTER_BITS
_REGISTERS = (1 << REGISTER_BITS) - 1

_BARRIER, _WORKGROUP_BARRIER = OPCODES["p_barrier"], OPCODES["s_barrier"]


def _newest_only(queue: list[int]) -> tuple[int, ...]:
    """Drops what a newer entry implies, so that loops reach a fixed point at once."""
    seen = 0
    kept = []
    for mask in reversed(queue):
        kept.append(mask & ~seen)
        seen |= mask
    while kept and not kept[-1]:
        kept.pop()
    return tuple(reversed(kept))


class _Waits:
    def __init__(self, target: Target) -> None:
        self.target = target
        self.limits = [getattr(target.counters, counter) for counter in _COUNTERS]
        self.limits[_SCALAR] = 1  # these return in any order, so they are all one entry
        self.has_flat = False
        self.queues: list[list[int]] = []
        self.loading = 0  # registers that may be neither read nor written
        self.busy = 0  # those, and the ones that may not be written

    def join(self, ours: Queues, theirs: Queues) -> Queues:
        joined = []
        for one, other in zip(ours, theirs, strict=True):
            if one and other and one != other:
                masks = [a | b for a, b in zip_longest(reversed(one), reversed(other), fillvalue=0)]
                joined.append(_newest_only(masks[::-1]))
            else:
                joined.append(one or other)
        return tuple(joined)

    def summarise(self) -> None:
        masks = 0
        for queue in self.queues:
            for mask in queue:
                masks |= mask
        self.loading = (masks | masks >> _BY_SAMPLER | masks >> _BY_LDS) & _REGISTERS
        self.busy = self.loading | masks >> _EXPORTED & _REGISTERS

    def wait_for(self, wanted: list[int]) -> list[Instr]:
        """Waits until no stream has an entry that meets its mask in `wanted`."""
        counts: dict[str, int] = {}
        for stream, queue in enumerate(self.queues):
            for later, mask in enumerate(reversed(queue)):
                if mask & wanted[stream]:
                    counts[_COUNTERS[stream]] = min(later, counts.get(_COUNTERS[stream], later))
                    break
        if self.has_flat and "vmcnt" in counts:
            counts["vmcnt"] = 0  # flat accesses return in any order
        for stream, queue in enumerate(self.queues):
            left = counts.get(_COUNTERS[stream])
            if left == 0:
                queue.clear()
            elif left is not None:
                del queue[:-left]
        self.summarise()
        stores = counts.pop("vscnt", None)
        waits = (
            [
                Instr(
                    OPCODES["s_waitcnt"],
                    [],
                    [],
                    Fields(
                        vmcnt=counts.get("vmcnt"), expcnt=counts.get("expcnt"), lgkmcnt=counts.get("lgkmcnt")
                    ),
                )
            ]
            if counts
            else []
        )
        return (
            waits
            if stores is None
            else [*waits, Instr(OPCODES["s_waitcnt_vscnt"], [], [], Fields(simm16=stores))]
        )

    def wait_before(self, instr: Instr, reads: int, writes: int) -> list[Instr]:
        op, touched = instr.op, reads | writes
        unsampled = reads if op.vmem and not op.sampler else touched
        sampled = reads if op.sampler else touched
        exported = writes << _EXPORTED
        lds = (reads if op.ds else touched) << _BY_LDS
        return self.wait_for(
            [unsampled | sampled << _BY_SAMPLER, 0, lds, touched, exported, exported, exported, touched]
        )

    def enqueue(self, stream: int, mask: int) -> None:
        queue = self.queues[stream]
        queue.append(mask)
        if len(queue) > self.limits[stream]:  # no count can tell the oldest two apart
            queue[:2] = [queue[0] | queue[1]]

    def issue(self, instr: Instr) -> None:
        op = instr.op
        if op.export:
            held = register_mask(instr.srcs) | EXEC_BITS
            number = instr.fields.target
            stream = _COLORS if number < 12 else _POSITIONS if number < 32 else _PARAMETERS
            self.enqueue(stream, held << _EXPORTED)
            self.busy |= held
            return
        loaded = register_mask(instr.defs)
        self.loading |= loaded
        self.busy |= loaded
        if op.flat and not self.target.global_offsets:  # it could be in LDS, so it counts there too
            self.has_flat = True
            self.enqueue(_SCALAR, loaded)
        if op.smem:
            self.enqueue(_SCALAR, loaded)
        elif op.vintrp:
            self.enqueue(_INTERPOLANTS, loaded)
        elif op.ds:
            self.enqueue(_LDS, loaded << _BY_LDS | _TOUCHES_LDS)
        elif op.sampler:
            self.enqueue(_VECTOR, loaded << _BY_SAMPLER)
        elif loaded or op.stores:
            self.enqueue(
                _VECTOR if loaded or not self.target.counters.vscnt else _STORES, loaded | _TOUCHES_MEMORY
            )

    def invalidation(self) -> list[Instr]:
        return [Instr(OPCODES[name], [], []) for name in self.target.cache_invalidation]

    def rewrite(self, instrs: list[Instr], state: Queues) -> tuple[list[Instr], Queues]:
        self.queues = [list(queue) for queue in state]
        self.summarise()
        result: list[Instr] = []
        invalidation: list[Instr] = []  # held back until the workgroup has met, if it is about to
        for instr in instrs:
            op = instr.op
            if op is _BARRIER:
                fields = instr.fields
                kinds = (_TOUCHES_LDS if fields.lds else 0) | (_TOUCHES_MEMORY if fields.memory else 0)
                result += self.wait_for([kinds] * len(_COUNTERS))
                if fields.memory:
                    invalidation = self.invalidation()
                continue
            if invalidation and op is not _WORKGROUP_BARRIER:
                result += invalidation
                invalidation = []
            if self.busy:
                reads = VCC_BITS if op.reads_vcc else register_mask(instr.srcs)
                writes = written(instr)
                if reads & self.loading or writes & self.busy:
                    result += self.wait_before(instr, reads, writes)
            result.append(instr)
            if op.counted:
                self.issue(instr)
        return result + invalidation, tuple(_newest_only(queue) if queue else () for queue in self.queues)


def _fold_into_interpolation(instrs: list[Instr]) -> list[Instr]:
    """VINTERP has a field that waits for expcnt."""
    result: list[Instr] = []
    for instr in instrs:
        if instr.op.format is Format.VINTERP and result and result[-1].fields.expcnt is not None:
            wait = result.pop()
            instr.fields = instr.fields._replace(wait_exp=wait.fields.expcnt or 0)
            wait.fields = wait.fields._replace(expcnt=None)
            result += [wait] * bool(wait_counts(wait))
        result.append(instr)
    return result


def insert_waits(program: Program) -> None:
    waits = _Waits(program.target)
    rewrite_forward(program, _EMPTY, waits.join, waits.rewrite)
    for block in program.blocks if program.target.quad_parameters and program.launch.stage == "fs" else ():
        block.instrs = _fold_into_interpolation(block.instrs)
