"""Which export carries which colour attachment, and in what form."""

import re
from dataclasses import replace

from fossil_compiler.check.radv.listing import Listing
from fossil_compiler.check.radv.state import State, Unsure
from fossil_compiler.check.workload import Result
from fossil_compiler.interface import ColorTarget

_FIRST_32_BIT_FORMAT = 98  # VK_FORMAT_R32_UINT
_RED, _ALPHA, _RGBA = 1, 8, 15
_DEPTH, _SAMPLE_MASK = 0, 3  # NIR's slots


class Colors:
    """RADV numbers its exports without the gaps that unused attachments leave."""

    def __init__(self, listing: Listing, state: State) -> None:
        self._gfx = listing.gfx
        known = state.pipeline.color_targets
        if known is None:
            known = tuple(ColorTarget(location, _RGBA, False) for location in listing.colors)
        targets = {target.location: target for target in known}
        mask_alone = _SAMPLE_MASK in listing.outputs and _DEPTH not in listing.outputs
        if re.search(r"exp .*compr.* mrtz", listing.ir) or (mask_alone and " mrtz" in listing.ir):
            raise Unsure("a sample mask or stencil reference that is exported in 16 bits is not compared")
        if listing.has_epilog:
            self._locations = listing.colors
            targets = {location: target._replace(packed=False) for location, target in targets.items()}
        else:
            self._locations = _exported_locations(listing, targets, state)
            targets = _as_exported(listing, targets, self._locations, state)
        self.targets = tuple(targets.values())
        self._by_location = targets
        self.packed = frozenset(
            number
            for number, location in enumerate(self._locations)
            if location in targets and targets[location].packed
        )

    def by_location(self, result: Result) -> Result:
        exports = {key: export for key, export in result.exports.items() if key[0] != "mrt"}
        for (kind, number, channel), export in result.exports.items():
            if kind == "mrt" and number < len(self._locations):
                location = self._locations[number]
                moved = (
                    channel == 1
                    and self._alpha_is_second(self._by_location.get(location))
                    and (kind, number, 3) not in result.exports
                )
                exports[kind, location, 3 if moved else channel] = export
        return replace(result, exports=exports)

    def _alpha_is_second(self, target: ColorTarget | None) -> bool:
        """In the format with only red and alpha, from gfx1010."""
        return (
            self._gfx >= 1010
            and target is not None
            and not target.packed
            and target.channels & ~_RED == _ALPHA
        )


def _exported_locations(listing: Listing, targets: dict[int, ColorTarget], state: State) -> list[int]:
    is_dual_source = 1 in targets and not any(state.color_formats[1:2])
    if is_dual_source and listing.gfx >= 1100:
        raise Unsure("the dual-source exports of gfx1100 are not modelled")
    return [0, 1] if is_dual_source else [location for location in listing.colors if location in targets]


def _as_exported(
    listing: Listing, targets: dict[int, ColorTarget], locations: list[int], state: State
) -> dict[int, ColorTarget]:
    """An attachment may get 32 bits where f16 would do. One that gets 16-bit integers is left out."""
    plain = re.findall(r"exp (?!.*compr).* mrt(\d)", listing.ir) if listing.gfx < 1100 else []
    formats, targets = dict(enumerate(state.color_formats)), dict(targets)
    for number, location in enumerate(locations):
        if str(number) in plain:
            targets[location] = targets[location]._replace(packed=False)
        elif not targets[location].packed and 0 < formats.get(location, 0) < _FIRST_32_BIT_FORMAT:
            del targets[location]
            if targets.keys().isdisjoint(locations):
                raise Unsure("colours that are exported as 16-bit integers are not compared")
    return targets
