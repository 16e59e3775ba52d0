"""Which export carries which output of a fragment shader, and in what form."""

import re
from dataclasses import replace

import numpy as np

from fossil_check.drivers.radv.listing import Listing
from fossil_check.drivers.radv.state import State, Unsure
from fossil_check.workload import Export, Result
from fossil_spirv import vulkan
from fossil_spirv.pipeline import ColorTarget

_FIRST_32_BIT_FORMAT = vulkan.number("VK_FORMAT_R32_UINT")
_RED, _ALPHA, _RGBA = 1, 8, 15
_DEPTH, _STENCIL, _SAMPLE_MASK = 0, 1, 3  # NIR's slots


class Colors:
    """RADV numbers its exports without the gaps that unused attachments leave."""

    def __init__(self, listing: Listing, state: State) -> None:
        self._chip, self._outputs = listing.chip, listing.outputs
        known = state.pipeline.color_targets
        if known is None:
            known = tuple(ColorTarget(location, _RGBA, False) for location in listing.colors)
        targets = {target.location: target for target in known}
        if listing.has_epilog:
            self._locations = listing.colors
            targets = {location: target._replace(packed=False) for location, target in targets.items()}
        else:
            self._locations = _exported_locations(listing, targets, state)
            targets = _as_exported(listing, targets, self._locations, state)
        self.pipeline = replace(
            state.pipeline,
            color_targets=tuple(targets.values()),
            dual_source=state.pipeline.dual_source and not listing.has_epilog,
            alpha_to_coverage=state.pipeline.alpha_to_coverage and not listing.epilog_takes_depth,
        )
        """With the state that the listed code has to follow. An epilog sees to the rest."""
        self._by_location = targets
        self.packed = frozenset(
            number
            for number, location in enumerate(self._locations)
            if location in targets and targets[location].packed
        )

    def by_location(self, result: Result, has_two_sources: bool) -> Result:
        """With static state, RADV uses the dual-source exports even if the shader has only one source."""
        exports = {("mrtz", 0, channel): export for channel, export in self._depth_channels(result).items()}
        for (kind, number, channel), export in result.exports.items():
            if kind != "mrtz" and number < len(self._locations):
                location = self._locations[number]
                moved = (
                    channel == 1
                    and self._alpha_is_second(self._by_location.get(location))
                    and (kind, number, 3) not in result.exports
                )
                target = "mrt" if self.pipeline.dual_source and not has_two_sources else kind
                exports[target, location, 3 if moved else channel] = export
        return replace(result, exports=exports)

    def _depth_channels(self, result: Result) -> dict[int, Export]:
        """Depth, stencil reference, sample mask and alpha, whichever format RADV has picked for them."""
        given = {channel: export for (kind, _, channel), export in result.exports.items() if kind == "mrtz"}
        if any(export.packed for export in given.values()):
            return {channel: export._replace(packed=False) for channel, export in given.items()}
        has_mask = _SAMPLE_MASK in self._outputs
        if _DEPTH not in self._outputs and (0 in given or (has_mask and 2 not in given)):
            # Four channels of 16 bits, which on gfx1100 the instruction does not say.
            if 0 in given:
                given[0] = given[0]._replace(bits=given[0].bits >> np.uint32(16))
            return {channel + 1: export for channel, export in given.items()}
        if not has_mask and _STENCIL not in self._outputs and 1 in given:  # only red and alpha
            given[3] = given.pop(1)
        return given

    def _alpha_is_second(self, target: ColorTarget | None) -> bool:
        """In the format with only red and alpha."""
        return (
            self._chip.alpha_follows_red
            and target is not None
            and not target.packed
            and target.channels & ~_RED == _ALPHA
        )


def _exported_locations(listing: Listing, targets: dict[int, ColorTarget], state: State) -> list[int]:
    return [0, 1] if state.pipeline.dual_source else [each for each in listing.colors if each in targets]


def _as_exported(
    listing: Listing, targets: dict[int, ColorTarget], locations: list[int], state: State
) -> dict[int, ColorTarget]:
    """An attachment may get 32 bits where f16 would do. One that gets 16-bit integers is left out."""
    plain = (
        re.findall(r"exp (?!.*compr).* mrt(\d)", listing.ir) if listing.chip.has_compressed_exports else []
    )
    formats, targets = dict(enumerate(state.color_formats)), dict(targets)
    for number, location in enumerate(locations):
        if str(number) in plain:
            targets[location] = targets[location]._replace(packed=False)
        elif not targets[location].packed and 0 < formats.get(location, 0) < _FIRST_32_BIT_FORMAT:
            del targets[location]
            if targets.keys().isdisjoint(locations):
                raise Unsure("colours that are exported as 16-bit integers are not compared")
    return targets
