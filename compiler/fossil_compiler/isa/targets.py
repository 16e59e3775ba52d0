"""The GPUs that we compile for."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Target:
    name: str
    chip: str
    level: int  # 80, 90, 100 or 103, for comparisons between generations
    max_waves: int
    vgpr_file: int
    vgpr_granule: int
    constant_bus: int


_TARGETS = (
    Target("gfx803", "fiji", 80, max_waves=10, vgpr_file=256, vgpr_granule=4, constant_bus=1),
    Target("gfx900", "vega10", 90, max_waves=10, vgpr_file=256, vgpr_granule=4, constant_bus=1),
    Target("gfx1010", "navi10", 100, max_waves=20, vgpr_file=512, vgpr_granule=4, constant_bus=2),
    Target("gfx1030", "navi21", 103, max_waves=16, vgpr_file=512, vgpr_granule=8, constant_bus=2),
)
TARGETS = {name: target for target in _TARGETS for name in (target.name, target.chip)}
