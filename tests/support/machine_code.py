"""Machine code from LLVM, so that the emulator is judged without our compiler."""

import io
import subprocess
from functools import cache

import numpy as np
from elftools.elf.elffile import ELFFile

from fossil_check.binary import Binary
from fossil_check.emulator.instruction import V0
from fossil_check.emulator.lanes import ALL, poisoned_lanes
from fossil_check.emulator.machine import Code, Trace
from fossil_check.emulator.wave import DX10_CLAMP, Surroundings, Wave
from fossil_spirv.pipeline import Shader
from tests.support import needs

TARGETS = ["gfx803", "gfx900", "gfx1010", "gfx1030", "gfx1100", "gfx1201"]
MACHINES = [(target, 64) for target in TARGETS] + [("gfx1030", 32), ("gfx1100", 32), ("gfx1201", 32)]


def llvm(tool, target, source, *arguments, check=True, wave_size=64):
    features = f"+wavefrontsize{wave_size},-xnack" + ",+real-true16" * (target in ("gfx1100", "gfx1201"))
    command = [needs.program(f"{tool}-22"), f"-mcpu={target}", f"-mattr={features}", *arguments]
    done = subprocess.run(command, input=source.encode(), capture_output=True)
    assert done.returncode == 0 or not check, done.stderr.decode()
    return done.stdout


@cache
def assemble(target, text, wave_size=64):
    """Instructions may be separated by semicolons."""
    source = text.replace(";", "\n") + "\ns_endpgm\n"
    elf = ELFFile(
        io.BytesIO(llvm("llvm-mc", target, source, "-triple=amdgcn", "-filetype=obj", wave_size=wave_size))
    )
    return elf.get_section_by_name(".text").data()


def compile_functions(target, module, wave_size=64):
    """Each function's code, by name. Atomics become scans of the wave, which use much of DPP."""
    options = "-mtriple=amdgcn", "-filetype=obj", "-amdgpu-atomic-optimizer-strategy=DPP"
    elf = ELFFile(io.BytesIO(llvm("llc", target, module, *options, wave_size=wave_size)))
    text = elf.get_section_by_name(".text").data()
    return {
        symbol.name: text[symbol["st_value"] :][: symbol["st_size"]]
        for symbol in elf.get_section_by_name(".symtab").iter_symbols()
        if symbol["st_info"]["type"] == "STT_FUNC"
    }


def shader(target, code, launch):
    launch.sgprs, launch.vgprs = launch.sgprs or 102, launch.vgprs or 256
    return Binary(Shader(b"", launch.stage), target, code, launch)


def run(target, text, *vectors, mode=0xC0, lanes=ALL, outside=None, wave_size=64):
    """The wave after `text`, which finds the bits of `vectors`, repeated over the lanes, from v0."""
    wave = Wave(outside or Surroundings(), lanes, mode | DX10_CLAMP, wave_size)
    for index, values in enumerate(vectors):
        wave.set_vector(V0 + index, np.resize(np.array(values, np.int64), 64))
    Code(assemble(target, text, wave_size), target, wave_size=wave_size).run([wave], Trace(10_000))
    return wave


def vector(wave, number, count=64):
    """A VGPR's lanes, with None for the poisoned ones."""
    poison = poisoned_lanes(wave.v_poison[V0 + number])
    return [None if poison >> lane & 1 else int(wave.v[V0 + number][lane]) for lane in range(count)]
