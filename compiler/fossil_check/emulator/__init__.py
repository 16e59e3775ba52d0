"""Runs a shader's final bytes. It shares nothing with the compiler but the ABI."""

from fossil_check.emulator.access.formats import DataFormat
from fossil_check.emulator.decoder import decode, decoded
from fossil_check.emulator.instruction import Fault, Instruction, NotModelled, StepLimit
from fossil_check.emulator.launch.driver import Driver, Setup
from fossil_check.emulator.launch.launcher import execute
from fossil_check.emulator.launch.resources import Resources
from fossil_check.emulator.machine import Watched, blocks

__all__ = [
    "DataFormat",
    "Driver",
    "Fault",
    "Instruction",
    "NotModelled",
    "Resources",
    "Setup",
    "StepLimit",
    "Watched",
    "blocks",
    "decode",
    "decoded",
    "execute",
]
