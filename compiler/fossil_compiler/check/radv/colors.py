"""Which export carries which colour attachment, and in what form."""

import re
from dataclasses import replace

from fossil_compiler.check.radv.listing import FIRST_COLOR, Listing
from fossil_compiler.check.radv.state import State, Unsure
from fossil_compiler.check.workload import Result
from fossil_compiler.interface import ColorTarget

_FIRST_32_BIT_FORMAT = 98  # VK_FORMAT_R32_UINT
_RED, _ALPHA = 1, 8


class Colors:
    """RADV numbers its exports without the gaps that unused attachments leave."""

    def __init__(self, listing: Listing, state: State) -> None:
        self._gfx = listing.gfx
        targets = {target.location: target for target in state.pipeline.color_targets or ()}
        formats = dict(enumerate(state.color_formats))
        dual_source = 1 in targets and not formats.get(1)
        if dual_source and listing.gfx >= 1100:
            raise Unsure("the dual-source exports of gfx1100 are not modelled")
        written = sorted(targets.keys() & {slot - FIRST_COLOR for slot in listing.outputs})
        self._locations = [0, 1] if dual_source else written
        # An attachment that f16 would do for may still get 32 bits.
        plain = {
            int(number)
            for number in re.findall(r"exp (?!.*compr).* mrt(\d)", listing.ir)
            if listing.gfx < 1100
        }
        for number, location in enumerate(self._locations):
            if number in plain and location in targets:
                targets[location] = targets[location]._replace(packed=False)
            elif not targets[location].packed and 0 < formats.get(location, 0) < _FIRST_32_BIT_FORMAT:
                del targets[location]
                if not targets.keys() & written:
                    raise Unsure("colours that are exported as 16-bit integers are not compared")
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
