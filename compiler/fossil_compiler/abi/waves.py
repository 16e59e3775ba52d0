"""How many lanes a shader's waves have."""

from math import prod

from fossil_compiler.ir.nodes import Function
from fossil_compiler.options import Options
from fossil_spirv.errors import Unsupported


def choose_wave_size(function: Function, options: Options, required: int | None = None) -> None:
    """A size that the pipeline requires comes before the option."""
    target = function.target
    is_small = function.stage == "cs" and prod(function.launch.workgroup_size) <= 32
    size = required or options.wave or (32 if is_small and target.small_workgroups_wave32 else 64)
    if size not in target.wave_sizes:
        raise Unsupported(f"{target.name} has no waves of {size} lanes")
    function.launch.wave_size = size
