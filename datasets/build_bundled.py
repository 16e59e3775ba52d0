"""Rebuild the bundled corpus from datasets/shaders: `python datasets/build_bundled.py [APP]...`

Needs glslang and spirv-tools. A source says how it varies:

    #pragma vary NAME VALUE...    a define, or a specialisation constant if the source declares one
                                  of that name; a repeated value is chosen more often
    #pragma variants M [N]        up to M sets of defines, each with up to N sets of constants
    #pragma optimize(off)         ship glslang's output as it is
"""

import hashlib
import math
import os
import re
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path
from string import Template
from typing import NamedTuple

from fossil_datasets import CorpusError, Pipeline
from fossil_datasets.corpus import BUNDLED
from fossil_datasets.loose import glslang
from fossil_datasets.loose.synthesis import pipeline_for
from fossil_datasets.pack import write_archive

SHADERS = Path(__file__).parent / "shaders"
INCLUDE = SHADERS / "include"

# What an engine's build does to shrink its shaders. `spirv-opt -O` would also fuse multiplies and
# adds, which is one of the things that the corpus is there to measure.
_OPTIMIZATIONS = """
    merge-return inline-entry-points-exhaustive eliminate-dead-functions private-to-local
    scalar-replacement convert-local-access-chains ssa-rewrite eliminate-dead-branches vector-dce
    eliminate-dead-code-aggressive merge-blocks redundancy-elimination eliminate-dead-code-aggressive
"""
_INCLUDE = re.compile(r'^(?:; )?#include "(.+)"$', re.MULTILINE)
_CONSTANTS = (
    re.compile(r"constant_id = (?P<id>\d+)\) const \w+ (?P<name>\w+)"),
    re.compile(r"OpDecorate %(?P<name>\w+) SpecId (?P<id>\d+)"),
)

Choice = dict[str, str]


class Module(NamedTuple):
    path: Path
    defines: Choice
    constant_ids: dict[str, int]
    specializations: list[Choice]


def choices(axes: dict[str, list[str]], wanted: int, seed: str) -> list[Choice]:
    """Distinct combinations of values, the same on every machine."""
    wanted = min(wanted, math.prod(len(set(values)) for values in axes.values()))
    chosen: list[Choice] = []
    attempts = count()
    while len(chosen) < wanted:
        draws = hashlib.sha256(f"{seed} {next(attempts)}".encode()).digest()
        choice = {name: values[draws[i] % len(values)] for i, (name, values) in enumerate(axes.items())}
        if choice not in chosen:
            chosen.append(choice)
    return chosen


def with_includes(path: Path) -> str:
    return _INCLUDE.sub(lambda match: (INCLUDE / match[1]).read_text(), path.read_text())


def modules(path: Path) -> list[Module]:
    text = with_includes(path)
    axes = {name: values.split() for name, values in re.findall(r"#pragma vary (\w+) (.+)", text)}
    ids = {match["name"]: int(match["id"]) for pattern in _CONSTANTS for match in pattern.finditer(text)}
    constants = {name: axes.pop(name) for name in ids if name in axes}
    ((module_count, specialization_count),) = re.findall(r"#pragma variants (\d+) ?(\d*)", text)
    return [
        Module(
            path, defines, ids, choices(constants, int(specialization_count or 1), f"{path.name} {defines}")
        )
        for defines in choices(axes, int(module_count), path.name)
    ]


def compile_module(module: Module) -> bytes:
    path, text = module.path, with_includes(module.path)
    passes = ["strip-debug", "compact-ids"]
    if path.suffix == ".spvasm":
        spirv = _tool(
            ["spirv-as", "--target-env", "vulkan1.2"], Template(text).substitute(module.defines).encode()
        )
    else:
        program = glslang.find_glslang()
        if not program:
            raise CorpusError(glslang.MISSING)
        options = [f"-I{INCLUDE}", *(f"-D{name}={value}" for name, value in module.defines.items())]
        spirv = glslang.compile_source(program, path, glslang.Entry(path.suffix[1:], "main"), options)
        if "#pragma optimize(off)" not in text:
            passes = _OPTIMIZATIONS.split() + passes
    # spirv-opt validates what it is given.
    return _tool(["spirv-opt", "--target-env=vulkan1.2", *(f"--{name}" for name in passes)], spirv)


def _tool(command: list[str], data: bytes) -> bytes:
    try:
        done = subprocess.run([*command, "-", "-o", "-"], input=data, capture_output=True)
    except FileNotFoundError:
        raise CorpusError(f"{command[0]} is missing; install spirv-tools") from None
    if done.returncode:
        raise CorpusError(f"{command[0]}: {done.stderr.decode()}")
    return done.stdout


def pipelines(module: Module) -> list[Pipeline]:
    try:
        spirv = compile_module(module)
        return [_specialized(module, spirv, constants) for constants in module.specializations]
    except CorpusError as error:
        raise CorpusError(f"{module.path} with {module.defines}: {error}") from None


def _specialized(module: Module, spirv: bytes, constants: Choice) -> Pipeline:
    values = {module.constant_ids[name]: struct.pack("<i", int(value)) for name, value in constants.items()}
    settings = (f"{name}={value}" for name, value in (module.defines | constants).items())
    return pipeline_for(spirv, specialization=values).labelled(" ".join([module.path.name, *settings]))


def apps() -> list[str]:
    return sorted(folder.name for folder in SHADERS.iterdir() if folder.is_dir() and folder != INCLUDE)


def build(app: str, archive: Path) -> int:
    planned = [module for path in sorted((SHADERS / app).iterdir()) for module in modules(path)]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return write_archive(archive, (each for built in pool.map(pipelines, planned) for each in built))


if __name__ == "__main__":
    try:
        for name in sys.argv[1:] or apps():
            print(f"{name}: {build(name, BUNDLED / f'{name}.foz')} shaders")
    except (CorpusError, OSError) as failure:
        sys.exit(str(failure))
