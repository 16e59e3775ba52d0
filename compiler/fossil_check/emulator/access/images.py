"""Image instructions. What an image contains is the business of `texture.py`."""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from fossil_check import texture
from fossil_check.emulator.access import transfer
from fossil_check.emulator.access.atomics import atomic_of, run_atomic
from fossil_check.emulator.access.image_addresses import Addresses
from fossil_check.emulator.access.transfer import Span
from fossil_check.emulator.alu.floats import F32
from fossil_check.emulator.image_descriptors import (
    DIMENSIONS,
    SAMPLER_TRUNCATES,
    BoundImage,
    hardware_dimension,
)
from fossil_check.emulator.instruction import V0, Fault, Instruction, NotModelled
from fossil_check.emulator.lanes import (
    ALL,
    EVERY_BYTE,
    LANES,
    Array,
    any_byte,
    broadcast,
    first_lane,
    poison_to_bytes,
    to_mask,
    whole_quads,
)
from fossil_check.emulator.wave import Lanes, Step, Wave
from fossil_check.workload import Descriptor, Image

_T = TypeVar("_T")


def _rotation(coordinates: list[Array]) -> Array:
    rotation: Array = 1 + coordinates[0] + coordinates[1]
    return rotation


def _turned(image: Image, sample: Array | int, rotation: Array) -> Array:
    return np.where(sample < image.samples, (sample + rotation) % image.samples, sample)


def _fragment_mask(image: Image, coordinates: list[Array]) -> Array:
    """Four bits a sample say where it is stored: here, some places further on, depending on the pixel."""
    places = [_turned(image, sample, _rotation(coordinates)) << 4 * sample for sample in range(8)]
    mask: Array = np.sum(places, axis=0).astype(np.uint32)
    return mask


class _Access:
    def __init__(self, instruction: Instruction) -> None:
        dmask, chip = instruction["dmask"], instruction.chip
        if instruction["r128"] or instruction["lwe"]:
            raise NotModelled("encoding", "r128 and lwe are not emulated")
        self.instruction = instruction
        _, self.kind, *self.suffixes = instruction.name.replace("get_", "").split("_")
        self.samples = self.kind in ("sample", "gather4", "lod")
        self.channels = [channel for channel in range(4) if dmask >> channel & 1]
        if not self.channels or (self.kind == "gather4" and len(self.channels) > 1):
            raise Fault("encoding", f"dmask {dmask:#x} is not valid")
        if self.samples and instruction["unorm"]:
            raise NotModelled("encoding", "unnormalised coordinates are not emulated")
        self.layout = "32" if not instruction["d16"] else "packed" if chip.packs_d16 else "unpacked"
        self.data = V0 + instruction["data"]
        self.descriptor = instruction.read(4 * instruction["descriptor"], 8)
        self.sampler = instruction.read(4 * instruction["sampler"], 4) if self.samples else 0
        count = 4 if self.kind == "gather4" else len(self.channels)
        self.size = transfer.channel_registers(count, self.layout)
        if self.kind in ("store", "atomic"):
            instruction.read(self.data, self.size)
        if self.kind == "atomic":
            atomic = atomic_of(instruction.name)
            width, rest = divmod(count, 1 + (atomic.kind == "cmpswap"))
            if rest or width > 2:
                raise Fault("encoding", f"dmask {dmask:#x} is not valid for this atomic")
            self.atomic = atomic._replace(size=4 * width)
            instruction.write(self.data, width * instruction["glc"])
        elif self.kind != "store":
            instruction.write(self.data, self.size + instruction["tfe"])
        self.implicit = self.kind != "gather4" and self.samples and not {"l", "lz", "d"} & {*self.suffixes}
        if self.samples and chip.samples_out_of_order:
            instruction.order = "sampler"

    def __call__(self, wave: Wave) -> None:
        known = wave.outside.images
        bound = self._look_up(wave, known.images, self.descriptor, 8)
        sampler = self._look_up(wave, known.samplers, self.sampler, 4) if self.samples else None
        addresses = Addresses(self.instruction, wave)
        if bound is None or (self.samples and sampler is None):
            if self.instruction.writes:
                self._finish(wave, addresses, np.zeros((4, LANES), np.uint32), 0, None)
            return
        image = bound.image
        has_layer = self._has_layer(bound)
        if has_layer is None:
            addresses.undefined = ALL
            self._finish(wave, addresses, np.zeros((4, LANES), np.uint32), 0, None)
        elif sampler is not None:
            values = texture.sample(self._request(image, sampler, addresses))
            self._finish(wave, addresses, values, 0, image)
        elif self.kind == "resinfo":
            values = texture.extent(image, addresses.integer())
            if hardware_dimension(image, self.instruction.chip) == "1d array":
                values[1] = values[2]
            self._finish(wave, addresses, values, 0, None)
        else:
            self._texel_access(wave, bound, addresses, has_layer)

    @staticmethod
    def _look_up(wave: Wave, known: dict[tuple[int, ...], _T], register: int, count: int) -> _T | None:
        first, *rest = wave.defined_scalars(register, count, "descriptor")
        words = (first & ~SAMPLER_TRUNCATES if count == 4 else first, *rest)
        if any(words) and words not in known:
            raise Fault("memory", f"s{register} holds no {'image' if count == 8 else 'sampler'} descriptor")
        return known.get(words)

    def _has_layer(self, bound: BoundImage) -> bool | None:
        """Whether the addresses include one. Without a sampler that is for the instruction to say.

        None if it reads an image of another dimension, which is harmless while the result is not used.
        """
        image, chip = bound.image, self.instruction.chip
        actual = hardware_dimension(replace(image, samples=1) if bound.is_fmask else image, chip)
        if self.instruction.has("dim"):
            stated = DIMENSIONS[self.instruction["dim"]]
            layered = stated.endswith(("array", "cube"))
            if self.samples:
                fits = stated == actual or (self.kind == "lod" and actual == f"{stated} array")
            else:
                fits = (
                    len({each.replace("cube", "2d").removesuffix(" array") for each in (stated, actual)}) == 1
                )
        else:
            layered = bool(self.instruction["da"])
            stated = "an array" if layered else "no array"
            fits = self.kind == "lod" or not self.samples or layered == actual.endswith(("array", "cube"))
        if not fits and self.kind in ("store", "atomic"):
            raise Fault("memory", f"the image is {actual}, but the instruction says {stated}")
        return layered if fits or self.kind == "resinfo" else None

    def _request(self, image: Image, sampler: Descriptor, addresses: Addresses) -> texture.Sample:
        suffixes, chip = self.suffixes, self.instruction.chip
        count = {"1d": 1, "3d": 3}.get(image.dimension, 2)
        given = 2 if count == 1 and not chip.has_1d_images else count
        request = texture.Sample(image, sampler, ())
        if self.kind != "sample":
            request.operation = "lod" if self.kind == "lod" else "gather"
            request.channel = self.channels[0] if self.kind == "gather4" else 0
        if "o" in suffixes:
            packed = addresses.take(32).astype(np.int64)
            request.offsets = [(packed >> 8 * axis & 63 ^ 32) - 32 for axis in range(count)]
        if "b" in suffixes:
            request.bias = addresses.floats(1)[0]
        if "c" in suffixes:
            request.reference = F32.value(addresses.take(32))
        if "d" in suffixes:
            narrow = "g16" in suffixes if chip.has_g16 else self.instruction["a16"]
            request.dx, request.dy = (addresses.floats(given, 16 if narrow else 32)[:count] for _ in "xy")
        coordinates = []
        for _ in range(given):
            coordinates.append(addresses.float())
            if self.implicit:
                addresses.undefined |= whole_quads(addresses.last_undefined & ALL // 15 * 0b0111)
        if self.kind == "gather4" and image.numeric != "float" and chip.integer_gather_is_shifted:
            coordinates = [each + 0.5 / side for each, side in zip(coordinates, image.size, strict=False)]
        request.coordinates = coordinates[:count]
        if self.implicit:
            request.dx, request.dy = zip(*map(texture.quad_derivatives, request.coordinates), strict=True)
        if image.dimension == "cube" or (image.arrayed and self.kind != "lod"):
            layer = (np.rint if chip.rounds_layers else np.floor)(addresses.float())
            whole = np.clip(np.nan_to_num(layer), -(2**31), 2**31).astype(np.int64)
            request.layer, request.face = divmod(whole, 8) if image.dimension == "cube" else (whole, 0)
        if "l" in suffixes:
            request.lod = addresses.float()
        if "cl" in suffixes:
            request.min_lod = addresses.float()
        return request

    def _texel_access(self, wave: Wave, bound: BoundImage, addresses: Addresses, has_layer: bool) -> None:
        image = bound.image
        coordinates = [addresses.integer()]
        is_one_row = image.dimension == "1d" and not self.instruction.chip.has_1d_images
        on_first_row = addresses.integer() == 0 if is_one_row else True
        coordinates += [addresses.integer() for _ in range({"1d": 0, "3d": 2}.get(image.dimension, 1))]
        if image.dimension != "3d":
            layer = addresses.integer() if has_layer else np.zeros(LANES, np.int64)
            if image.arrayed or image.dimension == "cube":
                coordinates.append(layer)
        if bound.is_fmask:
            self._finish(wave, addresses, np.tile(_fragment_mask(image, coordinates), (4, 1)), 0, None)
            return
        level_or_sample = addresses.integer() if image.samples > 1 or "mip" in self.suffixes else 0
        if image.descriptor in wave.outside.images.compressed:
            level_or_sample = _turned(image, level_or_sample, -_rotation(coordinates))
        if image.texels is None:
            if self.kind != "load":
                raise Fault("memory", "the image is not a storage image")
            values = texture.load(image, coordinates, level_or_sample) * on_first_row
            self._finish(wave, addresses, values.astype(np.uint32), 0, image)
            return

        index, inside = texture.locate(image, coordinates, level_or_sample if image.samples > 1 else 0)
        stored = image.texels.shape[-1]
        size = self.atomic.size if self.kind == "atomic" else 4 * stored
        starts = bound.address + 4 * stored * np.ravel_multi_index(index, image.texels.shape[:-1])
        reached = np.repeat((inside & on_first_row & wave.active)[:, None], size, axis=1)
        span = Span(wave.outside.memory, starts[:, None] + np.arange(size), reached)
        if self.kind == "load":
            data, poison = span.load()
            values = np.zeros((4, LANES), np.uint32)
            values[3] = 0x3F800000 if image.numeric == "float" else 1
            values[:stored] = data.view(np.uint32).T
            self._finish(wave, addresses, values, any_byte(poison.reshape(LANES, stored, 4)).T, image)
            return
        wave.waits.check(self.instruction, wave.exec)
        if lost := addresses.undefined & wave.exec:
            raise Fault("poison", f"a coordinate is undefined in lane {first_lane(lost)}")
        if self.kind == "store":
            self._store(wave, span, stored, image.numeric)
            return
        comparand = self.data + self.atomic.shape.registers * (self.atomic.kind == "cmpswap")
        old = run_atomic(wave, span, self.atomic, self.data, comparand)
        if self.instruction.writes:
            transfer.write_loaded(wave, self.data, self.atomic.shape, *old)

    def _store(self, wave: Wave, span: Span, stored: int, numeric: str) -> None:
        given = transfer.read_channels(wave, self.data, len(self.channels), self.layout, numeric)
        by_channel = dict(zip(self.channels, given, strict=True))
        rest = given[0] if self.instruction.chip.stores_repeat_first else Lanes(broadcast(0))
        channels = [by_channel.get(channel, rest) for channel in range(stored)]
        span.store(
            np.stack([channel.bits for channel in channels], axis=1).view(np.uint8),
            np.hstack([poison_to_bytes(channel.poison) for channel in channels]),
        )

    def _finish(
        self, wave: Wave, addresses: Addresses, values: Array, poison: Array | int, image: Image | None
    ) -> None:
        """Reading is safe at any coordinates, so undefined ones only poison the result.

        `image` is given if the values are its texels.
        """
        is_float = self.kind == "lod" or (image is not None and image.numeric == "float")
        wave.waits.check(self.instruction, wave.exec)
        lost = [] if isinstance(poison, int) else [to_mask(flags) for flags in poison]
        lost += [0] * 4
        channels = [
            Lanes(np.ascontiguousarray(values[channel]), (addresses.undefined | lost[channel]) * EVERY_BYTE)
            for channel in (range(4) if self.kind == "gather4" else self.channels)
        ]
        transfer.write_channels(wave, self.data, channels, self.layout, is_float)
        if self.instruction["tfe"]:
            code = broadcast(0) if image is None else texture.residency(image.numeric == "float", values[0])
            wave.write(self.data + self.size, code, (addresses.undefined | lost[0]) * EVERY_BYTE)


def bind_image(instruction: Instruction) -> Step:
    return transfer.counted(
        instruction, "sampler" if instruction.format == "VSAMPLE" else "vector", _Access(instruction)
    )
