"""Image instructions. What an image contains is the business of `check/texture.py`."""

from typing import TypeVar

import numpy as np

from fossil_compiler.check import texture
from fossil_compiler.check.emulator.access import transfer
from fossil_compiler.check.emulator.access.transfer import Span
from fossil_compiler.check.emulator.alu.floats import F32
from fossil_compiler.check.emulator.image_descriptors import DIMENSIONS, BoundImage, hardware_dimension
from fossil_compiler.check.emulator.instruction import V0, Fault, Instruction
from fossil_compiler.check.emulator.lanes import (
    ALL,
    EVERY_BYTE,
    LANES,
    Array,
    any_byte,
    broadcast,
    first_lane,
    poison_to_bytes,
    poisoned_lanes,
    to_mask,
    whole_quads,
)
from fossil_compiler.check.emulator.wave import Lanes, Step, Wave
from fossil_compiler.check.workload import Descriptor, Image

_T = TypeVar("_T")


class _Addresses:
    """Hands out the address registers in order. How many there are depends on the descriptor."""

    def __init__(self, instruction: Instruction, wave: Wave) -> None:
        self._instruction, self._wave = instruction, wave
        first = V0 + instruction.field(32, 8)
        scattered = [V0 + instruction.field(8 * byte, 8) for byte in range(8, instruction.size)]
        self._registers = iter([first, *scattered] if scattered else range(first, V0 + 256))
        self.undefined = 0  # lanes
        self.last_undefined = 0

    def take(self) -> Array:
        register = next(self._registers, None)
        if register is None:
            raise Fault("encoding", "the image needs more addresses than the instruction has")
        self._instruction.read(register)
        self.last_undefined = poisoned_lanes(self._wave.v_poison[register])
        self.undefined |= self.last_undefined
        return self._wave.v[register]

    def float(self) -> Array:
        return F32.value(self.take())

    def integer(self) -> Array:
        return self.take().view(np.int32).astype(np.int64)


class _Access:
    def __init__(self, instruction: Instruction) -> None:
        bits, gfx = instruction.field, instruction.gfx
        if bits(15, 3) or (gfx >= 1010 and bits(62)):
            raise Fault("encoding", "a16, r128, tfe and lwe are not emulated")
        self.instruction = instruction
        _, self.kind, *self.suffixes = instruction.name.replace("get_", "").split("_")
        self.samples = self.kind in ("sample", "gather4", "lod")
        self.channels = [channel for channel in range(4) if bits(8 + channel)]
        if not self.channels or (self.kind == "gather4" and len(self.channels) > 1):
            raise Fault("encoding", f"dmask {bits(8, 4):#x} is not valid")
        if self.samples and bits(12):
            raise Fault("encoding", "unnormalised coordinates are not emulated")
        self.layout = "32" if not bits(63) else "packed" if gfx >= 900 else "unpacked"
        self.data = V0 + bits(40, 8)
        self.descriptor = 4 * bits(48, 5)
        instruction.read(self.descriptor, 8)
        self.sampler = instruction.read(4 * bits(53, 5), 4) if self.samples else 0
        count = 4 if self.kind == "gather4" else len(self.channels)
        size = transfer.channel_registers(count, self.layout)
        if self.kind in ("store", "atomic"):
            instruction.read(self.data, size)
        if self.kind == "atomic":
            if count != 1 + (self.suffixes == ["cmpswap"]):
                raise Fault("encoding", f"dmask {bits(8, 4):#x} is not valid for a 32-bit atomic")
            instruction.write(self.data, bits(13))
        elif self.kind != "store":
            instruction.write(self.data, size)
        self.implicit = self.kind != "gather4" and self.samples and not {"l", "lz", "d"} & {*self.suffixes}
        instruction.crosses_lanes = self.implicit
        if self.samples and gfx >= 1010:
            instruction.order = "sampler"

    def __call__(self, wave: Wave) -> None:
        known = wave.outside.images
        bound = self._look_up(wave, known.images, self.descriptor, 8)
        sampler = self._look_up(wave, known.samplers, self.sampler, 4) if self.samples else None
        addresses = _Addresses(self.instruction, wave)
        if bound is None or (self.samples and sampler is None):
            if self.instruction.writes:
                self._finish(wave, addresses, np.zeros((4, LANES), np.uint32), 0, True)
            return
        image = bound.image
        self._check_dimension(image)
        if sampler is not None:
            values = texture.sample(self._request(image, sampler, addresses))
            self._finish(wave, addresses, values, 0, image.numeric == "float" or self.kind == "lod")
        elif self.kind == "resinfo":
            values = texture.extent(image, addresses.take())
            if hardware_dimension(image, self.instruction.gfx) == "1d array":
                values[1] = values[2]
            self._finish(wave, addresses, values, 0, False)
        else:
            self._texel_access(wave, bound, addresses)

    @staticmethod
    def _look_up(wave: Wave, known: dict[tuple[int, ...], _T], register: int, count: int) -> _T | None:
        words = tuple(wave.defined_scalars(register, count, "descriptor"))
        if any(words) and words not in known:
            raise Fault("memory", f"s{register} holds no {'image' if count == 8 else 'sampler'} descriptor")
        return known.get(words)

    def _check_dimension(self, image: Image) -> None:
        if self.kind == "resinfo":
            return
        gfx, actual = self.instruction.gfx, hardware_dimension(image, self.instruction.gfx)
        if gfx >= 1010:
            stated = DIMENSIONS[self.instruction.field(3, 3)]
            fits = stated == actual or (not self.samples and {stated, actual} == {"cube", "2d array"})
            fits = fits or (self.kind == "lod" and actual == f"{stated} array")
        else:
            stated = "an array" if self.instruction.field(14) else "no array"
            fits = self.kind == "lod" or (stated == "an array") == actual.endswith(("array", "cube"))
        if not fits:
            raise Fault("encoding", f"the image is {actual}, but the instruction says {stated}")

    def _request(self, image: Image, sampler: Descriptor, addresses: _Addresses) -> texture.Sample:
        suffixes = self.suffixes
        count = {"1d": 1, "3d": 3}.get(image.dimension, 2)
        given = 2 if count == 1 and self.instruction.gfx == 900 else count
        request = texture.Sample(image, sampler, ())
        if self.kind != "sample":
            request.operation = "lod" if self.kind == "lod" else "gather"
            request.channel = self.channels[0] if self.kind == "gather4" else 0
        if "o" in suffixes:
            packed = addresses.integer()
            request.offsets = [(packed >> 8 * axis & 63 ^ 32) - 32 for axis in range(count)]
        if "b" in suffixes:
            request.bias = addresses.float()
        if "c" in suffixes:
            request.reference = addresses.float()
        if "d" in suffixes:
            request.dx, request.dy = ([addresses.float() for _ in range(given)][:count] for _ in "xy")
        coordinates = []
        for _ in range(given):
            coordinates.append(addresses.float())
            if self.implicit:
                addresses.undefined |= whole_quads(addresses.last_undefined & ALL // 15 * 0b0111)
        request.coordinates = coordinates[:count]
        if self.implicit:
            request.dx, request.dy = zip(*map(texture.quad_derivatives, request.coordinates), strict=True)
        if image.dimension == "cube" or (image.arrayed and self.kind != "lod"):
            whole = np.clip(np.nan_to_num(np.floor(addresses.float())), -(2**31), 2**31).astype(np.int64)
            request.layer, request.face = divmod(whole, 8) if image.dimension == "cube" else (whole, 0)
        if "l" in suffixes:
            request.lod = addresses.float()
        if "cl" in suffixes:
            request.min_lod = addresses.float()
        return request

    def _texel_access(self, wave: Wave, bound: BoundImage, addresses: _Addresses) -> None:
        image = bound.image
        count = {"1d": 1, "2d": 2}.get(image.dimension, 3) + (image.arrayed and image.dimension != "cube")
        coordinates = [addresses.integer()]
        on_first_row = (
            addresses.integer() == 0 if image.dimension == "1d" and self.instruction.gfx == 900 else True
        )
        coordinates += [addresses.integer() for _ in range(count - 1)]
        level_or_sample = addresses.integer() if image.samples > 1 or "mip" in self.suffixes else 0
        is_float = image.numeric == "float"
        if image.texels is None:
            if self.kind != "load":
                raise Fault("memory", "the image is not a storage image")
            values = texture.load(image, coordinates, level_or_sample) * on_first_row
            self._finish(wave, addresses, values.astype(np.uint32), 0, is_float)
            return

        index, inside = texture.locate(image, coordinates, level_or_sample if image.samples > 1 else 0)
        stored = image.texels.shape[-1]
        size = 4 if self.kind == "atomic" else 4 * stored
        starts = bound.address + 4 * stored * np.ravel_multi_index(index, image.texels.shape[:-1])
        reached = np.repeat((inside & on_first_row & wave.active)[:, None], size, axis=1)
        span = Span(wave.outside.memory, starts[:, None] + np.arange(size), reached)
        if self.kind == "load":
            data, poison = span.load()
            values = np.zeros((4, LANES), np.uint32)
            values[3] = 0x3F800000 if is_float else 1
            values[:stored] = data.view(np.uint32).T
            self._finish(wave, addresses, values, any_byte(poison.reshape(LANES, stored, 4)).T, is_float)
            return
        wave.waits.check(self.instruction, wave.exec)
        if lost := addresses.undefined & wave.exec:
            raise Fault("poison", f"a coordinate is undefined in lane {first_lane(lost)}")
        if self.kind == "store":
            self._store(wave, span, stored, image.numeric)
            return
        kind = self.suffixes[0]
        old = transfer.run_atomic(wave, span, kind, self.data, self.data + (kind == "cmpswap"))
        if self.instruction.writes:
            transfer.write_loaded(wave, self.data, transfer.Shape(4, False, None), *old)

    def _store(self, wave: Wave, span: Span, stored: int, numeric: str) -> None:
        given = transfer.read_channels(wave, self.data, len(self.channels), self.layout, numeric)
        by_channel = dict(zip(self.channels, given, strict=True))
        channels = [by_channel.get(channel, Lanes(broadcast(0))) for channel in range(stored)]
        span.store(
            np.stack([channel.bits for channel in channels], axis=1).view(np.uint8),
            np.hstack([poison_to_bytes(channel.poison) for channel in channels]),
        )

    def _finish(
        self, wave: Wave, addresses: _Addresses, values: Array, poison: Array | int, is_float: bool
    ) -> None:
        """Reading is safe at any coordinates, so undefined ones only poison the result."""
        wave.waits.check(self.instruction, wave.exec)
        lost = [] if isinstance(poison, int) else [to_mask(flags) for flags in poison]
        lost += [0] * 4
        channels = [
            Lanes(np.ascontiguousarray(values[channel]), (addresses.undefined | lost[channel]) * EVERY_BYTE)
            for channel in (range(4) if self.kind == "gather4" else self.channels)
        ]
        transfer.write_channels(wave, self.data, channels, self.layout, is_float)


def bind_image(instruction: Instruction) -> Step:
    return transfer.counted(instruction, "vector", _Access(instruction))
