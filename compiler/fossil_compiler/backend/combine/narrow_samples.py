"""A sample, texel or attribute whose channels are all narrowed for RelaxedPrecision comes as halves (d16)."""

from fossil_compiler.backend.combine.graph import EXTRACT
from fossil_compiler.isa.opcodes import OPCODES
from fossil_compiler.mir.model import VGPR, Fields, Instr, Program, Value

_NARROW = OPCODES["v_cvt_f16_f32"]


def is_relaxed_narrowing(instr: Instr) -> bool:
    """It may round either way."""
    return instr.op is _NARROW and instr.relaxed and not (instr.clamp or instr.omod or instr.precise)


def narrow_samples(program: Program) -> None:
    if not program.target.d16 or program.float16.rounding or program.float16.denormals:
        return
    instrs = [instr for block in program.blocks for instr in block.phis + block.instrs + block.exits]
    samples = [instr for instr in instrs if instr.fields.floats]
    readers: dict[Value, list[Instr]] = {value: [] for sample in samples for value in sample.defs}
    for instr in instrs if samples else ():
        for source in instr.srcs:
            if source in readers:
                readers[source].append(instr)
    for sample in samples:
        narrowings = [(index, reader) for index, value in enumerate(sample.defs) for reader in readers[value]]
        if all(is_relaxed_narrowing(reader) and not (reader.neg or reader.abs) for _, reader in narrowings):
            if sample.op.buffer:
                sample.op = OPCODES[sample.op.name.replace("format_", "format_d16_")]
            else:
                sample.fields = sample.fields._replace(d16=True)
            sample.defs = [program.temp(VGPR) for _ in sample.defs[::2]]
            for index, reader in narrowings:
                reader.op, reader.srcs = EXTRACT, [sample.defs[index >> 1]]
                reader.fields = Fields(offset=2 * (index & 1))
