"""GLSL and SPIR-V assembly as modules."""

import subprocess
import tempfile
from functools import cache
from pathlib import Path

from fossil_spirv.pipeline import Shader
from tests.support import needs

_SUFFIXES = {"vs": "vert", "fs": "frag", "cs": "comp"}
_HEADER = """#version 460
#extension GL_EXT_shader_explicit_arithmetic_types : enable
#extension GL_EXT_demote_to_helper_invocation : enable
#extension GL_EXT_nonuniform_qualifier : enable
"""


def _convert(program, data, *arguments):
    with tempfile.TemporaryDirectory() as folder:
        source, output = Path(folder, "input"), Path(folder, "output.spv")
        source.write_bytes(data)
        done = subprocess.run(
            [needs.program(program), *arguments, source, "-o", output], capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return output.read_bytes()


@cache
def glsl(stage, source):
    arguments = "-V", "--target-env", "vulkan1.1", "-S", _SUFFIXES[stage]
    return Shader(_convert("glslangValidator", (_HEADER + source).encode(), *arguments), stage)


def assembled(stage, text):
    return Shader(_convert("spirv-as", text.encode(), "--target-env", "vulkan1.2"), stage)


@cache
def disassembled(spirv):
    return _convert("spirv-dis", spirv).decode()


def optimised(spirv):
    return _convert("spirv-opt", spirv, "-O")
