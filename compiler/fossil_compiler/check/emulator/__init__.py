"""Runs a shader's final bytes. It shares nothing with the compiler but the ABI."""

from fossil_compiler.check.emulator.decoder import decode
from fossil_compiler.check.emulator.driver import Driver, Setup
from fossil_compiler.check.emulator.formats import DataFormat
from fossil_compiler.check.emulator.instruction import Fault, Instruction, StepLimit
from fossil_compiler.check.emulator.launcher import execute, run_compute
from fossil_compiler.check.emulator.machine import blocks
from fossil_compiler.check.emulator.resources import Resources

__all__ = [
    "DataFormat",
    "Driver",
    "Fault",
    "Instruction",
    "Resources",
    "Setup",
    "StepLimit",
    "blocks",
    "decode",
    "execute",
    "run_compute",
]
