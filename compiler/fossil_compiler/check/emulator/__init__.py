"""Runs a shader's final bytes. It shares nothing with the compiler but the ABI."""

from fossil_compiler.check.emulator.decoder import decode
from fossil_compiler.check.emulator.instruction import Fault, Instruction, StepLimit
from fossil_compiler.check.emulator.launcher import execute, run_compute
from fossil_compiler.check.emulator.machine import blocks

__all__ = ["Fault", "Instruction", "StepLimit", "blocks", "decode", "execute", "run_compute"]
