"""The driver's side of a launch, as the hardware's side sees it."""

from collections.abc import Callable
from dataclasses import dataclass, field

from fossil_compiler.check.emulator.launch.resources import Resources
from fossil_compiler.check.workload import Words, Workload
from fossil_compiler.interface import CompiledShader

Key = tuple[str, int]
"""The kind and number of an `Argument`."""


@dataclass
class Setup:
    """What a driver has prepared. The shader's `Launch` says which registers the arguments go to."""

    scalars: dict[Key, int] = field(default_factory=dict)  # user SGPRs, of kinds that the driver names
    undefined: frozenset[str] = frozenset()  # kinds that hold poison where `scalars` lacks them
    parameters: dict[int, Words] = field(default_factory=dict)  # by 4 * parameter + channel: [vertex, lane]
    after_code: bytes = b""  # what lies directly behind the code, for `s_getpc_b64` to find


Driver = Callable[[CompiledShader, Workload, Resources], Setup]
"""Puts descriptor sets and other tables into `Resources.memory`."""
