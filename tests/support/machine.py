"""Allocated machine code written as text, and llvm-mc as the judge of our encodings."""

import ast
import re
import subprocess
import tempfile
from pathlib import Path

from fossil_compiler.backend.final.flow import link_blocks
from fossil_compiler.emit.assembly import format_assembly, format_line
from fossil_compiler.emit.encode import encode, instruction_encoder
from fossil_compiler.interface import Launch
from fossil_compiler.isa.opcodes import OPCODES
from fossil_compiler.isa.targets import TARGETS
from fossil_compiler.mir.model import (
    M0,
    NO_FIELDS,
    NONE,
    NULL,
    SGPR,
    VGPR,
    WAVES,
    Block,
    Dpp,
    Fields,
    Instr,
    Program,
    Value,
    constant,
)
from fossil_compiler.options import Options
from tests.support import needs

ALL_TARGETS = ("gfx803", "gfx900", "gfx1010", "gfx1030", "gfx1100")
NAMED = {
    "vcc": WAVES[64].vcc,
    "exec": WAVES[64].exec,
    "vcc_lo": WAVES[32].vcc,
    "exec_lo": WAVES[32].exec,
    "m0": M0,
    "null": NULL,
    "off": NONE,
}


def value(text):
    """v3, v3.h, s[4:7], vcc, 0x10, or 0x3c00.l for a 2-byte constant."""
    text, _, half = text.partition(".")
    if text in NAMED:
        return NAMED[text]
    if text[0] not in "sv":
        return constant(int(text, 0), 2 if half else 4)
    numbers = [int(number) for number in re.findall(r"\d+", text)]
    size = 2 if half else 4 * (numbers[-1] - numbers[0] + 1)
    return Value(VGPR if text[0] == "v" else SGPR, size, reg=numbers[0], half=int(half == "h"))


def instruction(line, blocks=None):
    """`results = opcode sources; flag field=value`"""
    code, _, extras = line.partition(";")
    results, _, rest = code.rpartition("=")
    name, *sources = rest.replace(",", " ").split()
    instr = Instr(OPCODES[name], [value(each) for each in results.replace(",", " ").split()], [])
    fields = {}
    if instr.op.branch:
        fields["block"] = blocks[sources.pop()]
    instr.srcs = [value(each) for each in sources]
    for extra in extras.split():
        key, _, text = extra.partition("=")
        setting = ast.literal_eval(text) if text else True
        if key == "quad_perm":
            fields["dpp"] = Dpp(key, setting)
        elif key in Instr.__slots__:
            setattr(instr, key, setting)
        else:
            fields[key] = setting
    instr.fields = Fields(**fields) if fields else NO_FIELDS
    return instr


def program(target, text, **settings):
    """Instructions on lines or between bars. `name:` starts a block, and so does the end of a branch."""
    lines = [line.strip() for line in re.split(r"[\n|]", text) if line.strip()]
    labels = {line[:-1]: Block() for line in lines if line.endswith(":")}
    blocks = [Block()]
    for line in lines:
        if line.endswith(":"):
            blocks.append(labels[line[:-1]])
            continue
        instr = instruction(line, labels)
        if not instr.op.branch and blocks[-1].instrs and blocks[-1].instrs[-1].op.branch:
            blocks.append(Block())
        blocks[-1].instrs.append(instr)
    settings = {"options": Options(), "launch": Launch("cs")} | settings
    result = Program(TARGETS[target], blocks=blocks, **settings)
    link_blocks(result)
    return result


def listing(code):
    return [line.strip() for line in format_assembly(code).splitlines()]


def assemble(text, target, wave_size=64):
    """The bytes that llvm-mc makes of assembly text."""
    features = [f"-mattr=+wavefrontsize{wave_size}"] if 32 in TARGETS[target].wave_sizes else []
    with tempfile.TemporaryDirectory() as folder:
        elf, raw = Path(folder, "code.o"), Path(folder, "code.bin")
        command = [
            needs.program("llvm-mc-22"),
            "-triple=amdgcn",
            f"-mcpu={target}",
            "-filetype=obj",
            "-o",
            elf,
        ]
        done = subprocess.run(command + features, input=text, text=True, capture_output=True)
        assert done.returncode == 0 and not done.stderr, done.stderr[:3000]
        subprocess.run(
            [needs.program("llvm-objcopy-22"), "-O", "binary", "-j", ".text", elf, raw], check=True
        )
        return raw.read_bytes()


def assert_assembles_alike(code):
    theirs, ours = assemble(format_assembly(code), code.target.name, code.wave.size), encode(code)
    if theirs != ours:
        position = 0
        for instr in (instr for block in code.blocks for instr in block.instrs):
            part = slice(position, position := position + 4 * len(instruction_encoder(code.target)(instr)))
            assert instr.op.branch or ours[part] == theirs[part], format_line(instr, code.target)
    assert theirs == ours
