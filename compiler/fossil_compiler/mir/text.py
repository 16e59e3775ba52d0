"""Machine IR as text, for listings and tests, at any stage of the back end."""

from typing import Any

from fossil_compiler.mir.model import ABSENT, CONSTANT, NO_FIELDS, VGPR, Block, Fields, Instr, Program, Value

_SPECIAL = {
    (106, True): "vcc",
    (106, False): "vcc_lo",
    (107, False): "vcc_hi",
    (124, False): "m0",
    (125, False): "null",
    (126, True): "exec",
    (126, False): "exec_lo",
    (127, False): "exec_hi",
}
OMOD_TEXT = ("", "mul:2", "mul:4", "div:2")


def register_name(kind: int, first: int, size: int) -> str:
    """`size` bytes of registers from `first`, as assembly names them."""
    if kind != VGPR and (special := _SPECIAL.get((first, size > 4))):
        return special
    bank = "v" if kind == VGPR else "s"
    return f"{bank}{first}" if size <= 4 else f"{bank}[{first}:{first + size // 4 - 1}]"


def format_value(value: Value, defined: bool = False) -> str:
    if value.kind == ABSENT:
        return "off"
    if value.kind == CONSTANT:
        return f"{value.bits:#x}" if value.bits > 9 else str(value.bits)
    name = "" if value.id < 0 else f"%{value.id}"
    if value.reg < 0:
        return f"{name}:{'v' if value.kind == VGPR else 's'}{8 * value.size}" if defined else name
    register = register_name(value.kind, value.reg, value.size)
    if value.size == 2:
        register += ".h" if value.half else ".l"
    return f"{name}:{register}" if name else register


def _field(name: str, value: Any) -> str:
    if isinstance(value, Block):
        return f"BB{value.index}"
    return name if value is True else f"{name}:{value}"


def format_instr(instr: Instr) -> str:
    if instr.fields.dual:
        return " :: ".join(map(format_instr, instr.fields.dual))
    sources = []
    for index, value in enumerate(instr.srcs):
        text = f"|{format_value(value)}|" if instr.abs >> index & 1 else format_value(value)
        sources.append(f"-{text}" if instr.neg >> index & 1 else text)
    words = [instr.op.name, ", ".join(sources), OMOD_TEXT[instr.omod]]
    words += [flag for flag in ("clamp", "precise", "keep_half") if getattr(instr, flag)]
    if instr.fields is not NO_FIELDS:
        named = zip(Fields._fields, instr.fields, NO_FIELDS, strict=True)
        words += [_field(name, value) for name, value, default in named if value != default]
    results = ", ".join(format_value(value, defined=True) for value in instr.defs)
    return (f"{results} = " if results else "") + " ".join(filter(None, words))


def _header(block: Block) -> str:
    edges = {"preds": block.preds, "succs": block.succs, "wave_succs": block.wave_succs}
    notes = [f"{name} {' '.join(f'BB{each.index}' for each in ends)}" for name, ends in edges.items() if ends]
    if block.loop_depth:
        notes.append(f"depth {block.loop_depth}")
    return f"BB{block.index}:" + (f"  ; {', '.join(notes)}" if notes else "")


def format_program(program: Program) -> str:
    lines = []
    for block in program.blocks:
        lines.append(_header(block))
        lines += [f"    {format_instr(instr)}" for instr in (*block.phis, *block.instrs, *block.exits)]
    return "\n".join(lines) + "\n"
