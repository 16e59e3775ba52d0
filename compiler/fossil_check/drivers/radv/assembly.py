"""The bytes of a shader, from RADV's disassembly."""

import re
import struct
from collections.abc import Sequence
from typing import NamedTuple

from fossil_check.drivers.radv.state import Unsure
from fossil_check.emulator.chips import Chip

_WORDS = re.compile(r";((?: [0-9a-f]{8})+)$")
_REPEATED = re.compile(r"\(then repeated (\d+) times\)")
_MRTZ, _DONE, _VALID_MASK = 8, 1 << 11, 1 << 12


class Assembly(NamedTuple):
    code: bytes
    after_code: bytes  # padding, and the constants that the code finds by its own address
    jumps: list[int]  # the offsets of those that leave the shader


def read_assembly(listing: str, ir: str) -> Assembly:
    text, _, table = listing.partition("/* constant data */")
    code, last = bytearray(), b""
    references, jumps = [], []
    program_counter = None
    for line in text.splitlines():
        if words := _WORDS.search(line):
            last = _packed(words[1])
            code += last
            if "s_setpc_b64" in line:
                jumps.append(len(code) - len(last))
            elif "s_getpc_b64" in line:
                program_counter = len(code)
            elif program_counter is not None and re.search("s_add_(co_)?u32", line) and len(last) == 8:
                references.append(program_counter + int.from_bytes(last[4:], "little"))
                program_counter = None
        elif repeated := _REPEATED.search(line):
            code += last * int(repeated[1])
    if not code:
        raise Unsure("the driver's listing has no bytes, as when Mesa is built without LLVM")
    # The listing leaves out the padding before the data, but the code's own references show its size.
    offsets = [int(each, 0) for each in re.findall(r"= p_constaddr (\w+)", ir)]
    references = [reference for reference in references if len(code) <= reference < 1 << 31]
    padding = min(references) - min(offsets) - len(code) if references and offsets else 0
    return Assembly(bytes(code), bytes(max(padding, 0)) + _packed(re.sub(r"\[\d+\]", "", table)), jumps)


def _packed(words: str) -> bytes:
    return b"".join(struct.pack("<I", int(word, 16)) for word in words.split())


def with_epilog(
    assembly: Assembly, chip: Chip, depth_channels: Sequence[int], colors: Sequence[int]
) -> Assembly:
    """The driver does not list the code that a fragment shader jumps to, so this adds the plainest.

    The shader leaves the depth, stencil reference and sample mask that it has in the first VGPRs, and behind
    them four for each colour. They are exported as they are.
    """
    if len(assembly.jumps) != 1 or assembly.after_code:
        raise Unsure("a shader with an epilog and constant data or long jumps is not modelled")
    exports = (
        [(_MRTZ, {channel: place for place, channel in enumerate(depth_channels)})] if depth_channels else []
    )
    for number, color in enumerate(colors):
        exports.append((number, {channel: len(depth_channels) + 4 * color + channel for channel in range(4)}))
    (export, branch, end), last = chip.words, _DONE | _VALID_MASK * chip.has_valid_mask
    words = []
    for index, (target, sources) in enumerate(exports, start=1):
        enabled = sum(1 << channel for channel in sources)
        words += [export | last * (index == len(exports)) | target << 4 | enabled]
        words += [sum(register << 8 * channel for channel, register in sources.items())]
    code, [jump] = bytearray(assembly.code), assembly.jumps
    struct.pack_into("<I", code, jump, branch | (len(code) - jump) // 4 - 1)
    return Assembly(bytes(code) + struct.pack(f"<{len(words) + 1}I", *words, end), b"", [])
