"""Runs a shader's final bytes. It shares nothing with the compiler but the ABI."""

from fossil_compiler.check.emulator.access.formats import DataFormat
from fossil_compiler.check.emulator.decoder import decode
from fossil_compiler.check.emulator.instruction import Fault, Instruction, NotModelled, StepLimit
from fossil_compiler.check.emulator.launch.driver import Driver, Setup
from fossil_compiler.check.emulator.launch.launcher import execute, run_compute
from fossil_compiler.check.emulator.launch.resources import Resources
from fossil_compiler.check.emulator.machine import blocks

__all__ = [
    "DataFormat",
    "Driver",
    "Fault",
    "Instruction",
    "NotModelled",
    "Resources",
    "Setup",
    "StepLimit",
    "blocks",
    "decode",
    "execute",
    "run_compute",
]
