"""What RADV has changed from release to release, as far as a launch shows it."""

from dataclasses import dataclass, replace
from typing import NamedTuple

Version = tuple[int, int, int]
_DEVELOPMENT = 99
"""A build of main gives this patch number, and the version of the release before."""
_TRIANGLES = 2


class Packing(NamedTuple):
    """How a set's descriptors lie."""

    grouped: bool  # the bindings of one alignment come before the others, not in the order of their numbers
    fmask: bool  # a sampled image has room for a second descriptor
    drops_samplers: bool  # immutable samplers that are all the same take no room


@dataclass(frozen=True)
class Release:
    """It holds until the next one. The defaults are those of Mesa 22."""

    since: tuple[int, int]
    groupings: tuple[bool, ...] = (False,)  # both, where it is not known which
    always_has_fmask: bool = True  # otherwise the chip decides, unless a drirc keeps it
    drops_samplers: bool = True
    moves_code: bool = False  # between linked stages
    separates_dynamic_buffers: bool = False  # from the push constants
    has_ngg_lds_layout: bool = False
    signed_front_face: bool = False  # a back face is -1
    compute_always_has_rings: bool = True  # otherwise only where scratch needs their address
    fragments_take_view_index: bool = False
    # PS_STATE without the number of samples: an invocation covers one sample, of a triangle.
    fragment_state: int = 1 << 6 | _TRIANGLES << 22

    def packings(self, chip_has_fmask: bool) -> list[Packing]:
        fmasks = dict.fromkeys((self.always_has_fmask or chip_has_fmask, True))
        return [
            Packing(grouped, fmask, self.drops_samplers) for grouped in self.groupings for fmask in fmasks
        ]


_22 = Release((0, 0))
_23 = replace(_22, since=(23, 0), groupings=(True, False), always_has_fmask=False)
_24 = replace(_23, since=(24, 0), moves_code=True)
_25 = replace(
    _24, since=(25, 0), separates_dynamic_buffers=True, has_ngg_lds_layout=True, signed_front_face=True
)
_26 = replace(_25, since=(26, 0), groupings=(True,), drops_samplers=False)
_26_1 = replace(_26, since=(26, 1))
_26_2 = replace(
    _26_1,
    since=(26, 2),
    compute_always_has_rings=False,
    fragments_take_view_index=True,
    # Bits 24 and 26 choose the position and the sample mask that the hardware gives.
    fragment_state=_26_1.fragment_state | 1 << 24 | 1 << 26,
)
RELEASES = [_22, _23, _24, _25, _26, _26_1, _26_2]
FORESEEN = [replace(_26_2, since=(26, 3), fragment_state=_26_2.fragment_state ^ 0b11 << 5)]
"""Read from the source of main and never run, so only calibration may choose one."""


def known_release(version: Version) -> Release | None:
    """None for one that is newer than all records, and for a build of main since Mesa 26."""
    major, minor, patch = version
    if (major, minor) > RELEASES[-1].since or (patch == _DEVELOPMENT and (major, minor) >= _26.since):
        return None
    return [each for each in RELEASES if each.since <= (major, minor)][-1]


def likely_releases(version: Version) -> list[Release]:
    """For a version that has no record: that of the release before it, then the later ones."""
    known = [*RELEASES, *FORESEEN]
    return known[sum(each.since <= version[:2] for each in RELEASES) - 1 :]
