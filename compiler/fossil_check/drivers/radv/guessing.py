"""The launches that fit a shader: its argument layouts, with the descriptor packings and float modes."""

import re
from collections.abc import Container, Iterator
from functools import cached_property
from itertools import product

from fossil_check.binary import Binary, Launch
from fossil_check.drivers.radv import descriptors
from fossil_check.drivers.radv.arguments import Layout, layouts
from fossil_check.drivers.radv.driver import Guess
from fossil_check.drivers.radv.listing import Listing
from fossil_check.drivers.radv.state import State, Unsure
from fossil_check.drivers.radv.usage import Place, Usage, tested
from fossil_check.interpreter.program import Program
from fossil_check.workloads.search import Reference

_ROUNDINGS = {"rtne": 0, "rtpi": 1, "rtni": 2, "rtz": 3}
_FEW = 6  # layouts, which are quicker to try than to narrow down
_SGPRS = 106


def _float_modes(program: Program, listing: Listing) -> Iterator[int]:
    """MODE at entry. Where instructions have a rounding of their own, ACO may start in that one."""
    modes = {(name, *operands) for name, operands in program.modes}
    denormals = 0x30 * (("DenormPreserve", 32) in modes)
    denormals |= 0xC0 * (not modes & {("DenormFlushToZero", 16), ("DenormFlushToZero", 64)})
    single = _ROUNDINGS["rtz"] * (("RoundingModeRTZ", 32) in modes)
    half = _ROUNDINGS["rtz"] * bool(modes & {("RoundingModeRTZ", 16), ("RoundingModeRTZ", 64)})
    own = [_ROUNDINGS[name] for name in re.findall(r"= p_[sv]_\w+_(rtne|rtpi|rtni|rtz)\b", listing.ir)]
    for rounding in dict.fromkeys([*own[:1], half, *own]):
        yield denormals | rounding << 2 | single


class Guesses:
    """The launches that fit a shader, the likeliest first. After the last, `sure` says that one was right."""

    def __init__(
        self,
        listing: Listing,
        reference: Reference,
        usage: Usage,
        state: State,
        consumed: Container[Place] | None = None,
    ) -> None:
        """`consumed` are the varyings that a linked fragment shader reads. Raises Unsure."""
        if listing.stage == "vs" and not listing.has_prolog:
            _refuse_wrapped_attributes(state)
        self._listing, self._reference, self._usage, self._state, self._consumed = (
            listing,
            reference,
            usage,
            state,
            consumed,
        )
        self._fitting, self.sure = layouts(listing, usage, state)
        if not self._fitting:
            raise Unsure("the arguments in the ACO IR fit no layout that the model knows")

    def __iter__(self) -> Iterator[Guess]:
        listing = self._listing
        by_places = {
            (*descriptors.places(self._state.bindings, packing).values(), packing.fmask): packing
            for packing in listing.release.packings(listing.chip.has_fmask)
        }
        program = self._reference.observer.program
        modes = list(_float_modes(program, listing))
        for layout in self._layouts():
            for packing, mode in product(by_places.values(), modes):
                yield Guess(
                    listing, self._state, self._compiled(layout, mode), packing, program.asks_buffer_sizes
                )

    def _layouts(self) -> Iterator[Layout]:
        likeliest = self._fitting[:_FEW]
        yield from likeliest
        if len(self._fitting) > _FEW:
            yield from (layout for layout in self._narrowed or self._fitting if layout not in likeliest)

    @cached_property
    def _narrowed(self) -> list[Layout]:
        """Finding the push constants that matter costs a run of the interpreter for each."""
        usage = tested(self._usage, self._reference, self._consumed)
        fitting, complete = layouts(self._listing, usage, self._state)
        self.sure = complete if fitting else self.sure
        return fitting

    def _compiled(self, layout: Layout, float_mode: int) -> Binary:
        executable, program = self._listing.executable, self._reference.observer.program
        launch = Launch(
            executable.stage,
            list(layout.sgprs),
            list(layout.vgprs),
            workgroup_size=program.workgroup_size,
            float_mode=float_mode,
            sgprs=_SGPRS,
            vgprs=executable.vgprs,
            lds_bytes=executable.lds_bytes,
            scratch_bytes=executable.scratch_bytes // executable.wave_size,
            wave_size=executable.wave_size,
            ngg=self._listing.ngg,
        )
        return Binary(program.shader, executable.target, self._listing.code, launch)


def _refuse_wrapped_attributes(state: State) -> None:
    """RADV turns such an offset into an index, which holds only for the pipeline's own stride."""
    for attribute in state.pipeline.attributes or ():
        if 0 < state.vertex_strides.get(attribute.binding, 0) <= attribute.offset:
            raise Unsure("a vertex attribute lies beyond its binding's stride, which is not modelled")
