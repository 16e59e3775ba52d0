"""What the parameters between a vertex and a fragment shader hold.

NIR's slots say which export an attribute of the fragment shader reads. They do not say which varying of the
SPIR-V that is, since linking packs, merges and rewrites them. Running the vertex shader shows it.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations, islice
from typing import NamedTuple

import numpy as np

from fossil_check.drivers.radv.listing import FIRST_VARYING, SLOTS, Listing
from fossil_check.drivers.radv.usage import Place, usage_of
from fossil_check.interpreter.inputs import RASTERISER_LOCATIONS
from fossil_check.interpreter.program import Slot
from fossil_check.interpreter.values import UNDEFINED, WORD, Array, Value, float_of_bits
from fossil_check.workload import WAVE, Export, Fragments, Result, Words
from fossil_check.workloads.observer import Observer, tight_as
from fossil_check.workloads.search import Reference
from fossil_check.workloads.trial import Inputs, Trial

_MAX_PLACEMENTS = 6
_EXPORTED_BUILTINS = {SLOTS[name] for name in ("LAYER", "VIEWPORT")}  # those that come before the varyings
_FROM_RASTERISER = {
    SLOTS["PNTC"]: RASTERISER_LOCATIONS["PointCoord"],
    SLOTS["PRIMITIVE_ID"]: RASTERISER_LOCATIONS["PrimitiveId"],
    SLOTS["VIEWPORT"]: RASTERISER_LOCATIONS["ViewportIndex"],
}


class Carrier(NamedTuple):
    """Where a varying travels."""

    channel: int  # 4 * parameter + channel
    half: int | None  # of a 16-bit varying
    scalar_kind: str
    signed: bool = False


def routes(vertex: Listing, fragment: Listing | None) -> dict[int, int | None]:
    """For each channel of a varying that the fragment shader reads, the export that it gets, if there is one.

    Without a fragment shader, every channel leads to itself.
    """
    slots = [slot for slot in vertex.outputs if slot >= FIRST_VARYING or slot in _EXPORTED_BUILTINS]
    if fragment is None:
        own = [
            4 * n + channel for n, slot in enumerate(slots) if slot >= FIRST_VARYING for channel in range(4)
        ]
        return {channel: channel for channel in own}
    return {
        channel: 4 * slots.index(slot) + channel % 4 if slot in slots else None
        for channel, slot in fragment.fragment_inputs.items()
        if slot >= FIRST_VARYING
    }


def _export(result: Result, channel: int) -> Export | None:
    return result.exports.get(("param", *divmod(channel, 4)))


def _widened(bits: Words, carrier: Carrier) -> Words:
    if carrier.half is None:
        return bits
    half = (bits >> 16 * carrier.half).astype(np.uint16)
    if carrier.scalar_kind == "float":
        return half.view(np.float16).astype(np.float32).view(np.uint32)
    return (half.view(np.int16) if carrier.signed else half).astype(np.uint32)


def _carried(export: Export, carrier: Carrier) -> Export:
    """Poison is known only for the whole word, and the other half may well be undefined."""
    poisoned = export.poisoned & (carrier.half is None)
    return export._replace(bits=_widened(export.bits, carrier), poisoned=poisoned)


def _narrowed(bits: Words, carrier: Carrier) -> Words:
    if carrier.half is None:
        return bits
    half = (
        bits.view(np.float32).astype(np.float16).view(np.uint16) if carrier.scalar_kind == "float" else bits
    )
    return (half.astype(np.uint32) & np.uint32(0xFFFF)) << np.uint32(16 * carrier.half)


class Identification:
    """Which of the exported `channels` equal which varying, in every lane of every run."""

    def __init__(
        self, observer: Observer, runs: Sequence[tuple[Trial, Result]], channels: Iterable[int]
    ) -> None:
        self._results = [result for _, result in runs]
        self._slots: dict[Place, Slot] = {}
        self._values: dict[Place, list[Value]] = {}
        for trial, _ in runs:
            for slot, value in observer.outputs(trial.outcome):
                if not slot.builtin:
                    self._slots[slot.location, slot.component] = slot
                    self._values.setdefault((slot.location, slot.component), []).append(value)
        exported = [n for n in sorted(set(channels)) if any(_export(result, n) for result in self._results)]
        self._shares = {place: self._agreement(place, exported) for place in sorted(self._slots)}
        self.carriers: dict[Place, list[Carrier]] = {
            place: [carrier for carrier, share in shares.items() if share == 1]
            for place, shares in self._shares.items()
            if self._is_decided(place)
        }
        explained = {carrier.channel for carriers in self.carriers.values() for carrier in carriers}
        self.unexplained = [channel for channel in exported if channel not in explained]
        # Nothing is known of these, so each may be what one unexplained channel holds.
        self.open_varyings = len(self._slots) - len(self.carriers)

    def _is_decided(self, place: Place) -> bool:
        return any(tight_as(value, self._slots[place].scalar).any() for value in self._values[place])

    def _agreement(self, place: Place, channels: list[int]) -> dict[Carrier, float]:
        """For each place that could carry the varying, the share of the lanes in which it does."""
        scalar = self._slots[place].scalar
        centre, error = (
            np.concatenate([getattr(v, part)[0] for v in self._values[place]]) for part in ("centre", "error")
        )
        known = error < UNDEFINED
        number = float_of_bits(centre, 32) if scalar.kind == "int" else centre
        nothing = Export(np.zeros(WAVE, np.uint32), np.zeros(WAVE, bool), np.zeros(WAVE, bool))
        shares = {}
        for channel in channels:
            exports = [_export(result, channel) or nothing for result in self._results]
            for half in (None,) if scalar.bits == 32 else (0, 1, None):
                carrier = Carrier(channel, half, scalar.kind, scalar.signed)
                carried = [_carried(export, carrier) for export in exports]
                bits = np.concatenate([each.bits for each in carried])
                usable = np.concatenate([each.written & ~each.poisoned for each in carried])
                found = bits if scalar == WORD else float_of_bits(bits, 32)
                close = (np.abs(found - number) <= error + 1e-13 * np.abs(number)) | (found == number)
                if scalar.kind == "int":
                    close = np.where(error > 0, close, bits == centre)
                shares[carrier] = float((close & usable)[known].mean()) if known.any() else 0.0
        return shares

    def lost(self) -> list[Place]:
        """The varyings that no channel carries, although they differ between vertices."""
        return [place for place, carriers in self.carriers.items() if not carriers and self._varies(place)]

    def _varies(self, place: Place) -> bool:
        return any(len(np.unique(value.centre[value.error < UNDEFINED])) > 1 for value in self._values[place])

    def closest(self, places: Sequence[Place]) -> tuple[Place, Carrier | None]:
        """The pair of a varying and an unexplained channel that a message should show."""
        pairs = [
            (share, place, carrier)
            for place in places
            for carrier, share in self._shares[place].items()
            if carrier.channel in self.unexplained
        ]
        return max(pairs, key=lambda pair: pair[0])[1:] if pairs else (places[0], None)


def one_parameter_each(result: Result, carriers: Sequence[Carrier | None]) -> Result:
    """The result as if carrier `n` had been exported to the first channel of parameter `n`, as 32 bits."""
    exports = {key: export for key, export in result.exports.items() if key[0] != "param"}
    for number, carrier in enumerate(carriers):
        if carrier and (export := _export(result, carrier.channel)):
            exports["param", number, 0] = _carried(export, carrier)
    return replace(result, exports=exports)


def _fragments(inputs: Inputs) -> Fragments:
    assert isinstance(inputs.workload.invocations, Fragments)
    return inputs.workload.invocations


def rasterised(fragment: Listing, inputs: Inputs) -> dict[int, Words]:
    """The attributes that are built-ins."""
    parameters, fragments = {}, _fragments(inputs)
    distances = sorted(
        place for place in fragments.varyings if place[0] >= RASTERISER_LOCATIONS["ClipDistance"]
    )
    places = dict(enumerate(distances, start=4 * SLOTS["CLIP_DIST0"]))  # one array, the clip distances first
    places |= {4 * slot + n: (location, n) for slot, location in _FROM_RASTERISER.items() for n in range(4)}
    for channel, slot in fragment.fragment_inputs.items():
        place = places.get(4 * slot + channel % 4)
        if slot == SLOTS["LAYER"]:
            parameters[channel] = np.tile(fragments.layer, (3, 1))
        elif place in fragments.varyings:
            parameters[channel] = fragments.varyings[place]
    return parameters


def exported(result: Result, routing: Mapping[int, int | None], corners: Array) -> dict[int, Words]:
    """The attributes from a vertex shader's run. One that it lacks reads as 0."""
    parameters = {}
    for attribute, channel in routing.items():
        if channel is None:
            parameters[attribute] = np.zeros(corners.shape, np.uint32)
        elif export := _export(result, channel):
            parameters[attribute] = export.bits[corners]
    return parameters


def placements(fragment: Listing, reference: Reference, linked: bool) -> Iterator[dict[Place, Carrier]]:
    """Where the varyings are, if no vertex shader shows it. After linking these are guesses."""
    inputs = reference.observer.program.inputs()
    slots = {word[1:3]: word for slot in inputs for word in slot.words() if not slot.builtin}
    channels = {
        channel: slot for channel, slot in sorted(fragment.fragment_inputs.items()) if slot >= FIRST_VARYING
    }
    orders = [[(slot - FIRST_VARYING, channel % 4) for channel, slot in channels.items()]]
    if linked:
        orders = _packed_orders(sorted(usage_of(reference).varyings), len(channels))
    for places in orders:
        yield {
            place: Carrier(channel, None if slots[place].scalar.bits == 32 else 0, slots[place].scalar.kind)
            for channel, place in zip(channels, places, strict=False)
            if place in slots
        }


def _packed_orders(read: list[Place], count: int) -> list[list[Place]]:
    """Packing keeps the order of the varyings, but those of a location may turn out to be dead."""
    locations = sorted({location for location, _ in read})
    subsets = (kept for size in range(len(locations), -1, -1) for kept in combinations(locations, size))
    orders = ([place for place in read if place[0] in kept] for kept in islice(subsets, 256))
    return [order for order in orders if len(order) == count][:_MAX_PLACEMENTS] or [read]


def supplied(carriers: Mapping[Place, Carrier], inputs: Inputs) -> dict[int, Words]:
    """The attributes from a workload's own varyings."""
    given = _fragments(inputs).varyings
    return {
        carrier.channel: _narrowed(given[place], carrier)
        for place, carrier in carriers.items()
        if place in given
    }
