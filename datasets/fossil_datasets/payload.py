"""The payload of an archive entry: JSON, and for a shader module its words as varints."""

import base64
import json
import re
import struct
from types import TracebackType

from fossil_datasets.foz import VERSIONS, Entry
from fossil_datasets.pipeline import SECTIONS, Json, Record, Tag

_LANE = 6
_MARKED = bytes(byte | 0x80 for byte in range(256))
_TAB_IF_LAST = b"\t" * 128 + b"\0" * 128
_GROUP = bytes(128) + bytes(range(128))
# Byte n of a word is the top of its 7-bit group n and the bottom of the next.
_SHARES = [
    (bytes(group >> n for group in _GROUP), bytes(group << 7 - n & 0xFF for group in _GROUP))
    for n in range(4)
]
_OPENING = re.compile(rb'\{\s*"version":\s*\d+,\s*"(\w+)":\s*\{\s*(?:"([0-9a-f]{16})")?')
_TAGS = {section.encode(): tag for tag, sections in SECTIONS.items() for section in sections}
_TAGS |= {b"applicationInfo": Tag.APPLICATION, b"link": Tag.LINK}


def contradicts(payload: bytes, tag: int, hash: bytes) -> bool:
    """Whether a payload starts like another entry's. No checksum covers a header's tag and hash."""
    opening = _OPENING.match(payload)
    return opening is not None and (_TAGS.get(opening[1], tag) != tag or opening[2] not in (None, hash))


class MalformedAsDamage:
    """Reports JSON of the wrong shape as damage to its entry."""

    def __init__(self, entry: Entry) -> None:
        self._entry = entry

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        if isinstance(error, KeyError):
            raise self._entry.damaged(f"it lacks {error}") from None
        if isinstance(error, ValueError | TypeError | AttributeError | RecursionError):
            raise self._entry.damaged(str(error)) from None


def decode_application(entry: Entry, payload: bytes) -> Json:
    with MalformedAsDamage(entry):
        document = json.loads(payload.partition(b"\0")[0])
        return {key: dict(document.get(key, {})) for key in ("applicationInfo", "physicalDeviceFeatures")}


def decode_link(entry: Entry, payload: bytes) -> tuple[str, str]:
    """The hashes of an object and of the application that created it."""
    with MalformedAsDamage(entry):
        link = json.loads(payload)["link"]
        return str(link["hash"]), str(link["application"])


def decode_record(entry: Entry, payload: bytes) -> Record:
    tag = Tag(entry.tag)
    text, _, varints = payload.partition(b"\0")
    with MalformedAsDamage(entry):
        document = json.loads(text.decode())
        section = SECTIONS[tag][-1] if SECTIONS[tag][-1] in document else SECTIONS[tag][0]
        info = dict(document[section][entry.hash])
        if tag is not Tag.MODULE:
            return Record(tag, entry.hash, section, info, label=str(document.get("label", "")))
        if "code" in info:
            spirv = base64.b64decode(info.pop("code"), validate=True)
        else:
            start = info.pop("varintOffset")
            spirv = _decode_words(varints[start : start + info.pop("varintSize")])
        if len(spirv) != info["codeSize"]:
            raise ValueError(f"{len(spirv)} bytes of SPIR-V where {info['codeSize']} are declared")
        return Record(tag, entry.hash, section, info, spirv)


def encode_document(document: Json) -> bytes:
    return json.dumps({"version": VERSIONS[-1], **document}, separators=(",", ":")).encode()


def encode_record(record: Record) -> bytes:
    if record.tag is not Tag.MODULE:
        label = {"label": record.label} if record.label else {}
        return encode_document({record.section: {record.hash: record.info}, **label})
    varints = _encode_words(record.spirv)
    info = {"varintOffset": 0, "varintSize": len(varints), **record.info}
    return encode_document({record.section: {record.hash: info}}) + b"\0" + varints


def _decode_words(varints: bytes) -> bytes:
    """A word is up to five groups of 7 bits, of which the last lacks the top bit.

    A loop over the bytes would cost a tenth of the driver's time. So a tab follows each word, and
    expanding the tabs lines the words up in lanes, whose columns are then shifted and joined whole.
    """
    tabbed = bytearray(2 * len(varints))
    tabbed[::2], tabbed[1::2] = varints.translate(_MARKED), varints.translate(_TAB_IF_LAST)
    lanes = bytes(tabbed).translate(None, b"\0").expandtabs(_LANE)
    count, rest = divmod(len(lanes), _LANE)
    if rest or lanes[_LANE - 1 :: _LANE] != b" " * count:
        raise ValueError("a SPIR-V word is cut off or longer than 32 bits")
    words = bytearray(4 * count)
    for n, (low, high) in enumerate(_SHARES):
        columns = lanes[n::_LANE].translate(low), lanes[n + 1 :: _LANE].translate(high)
        words[n::4] = (int.from_bytes(columns[0]) | int.from_bytes(columns[1])).to_bytes(count)
    return bytes(words)


def _encode_words(spirv: bytes) -> bytes:
    varints = bytearray()
    for (word,) in struct.iter_unpack("<I", spirv):
        while word >= 0x80:
            varints.append(word & 0x7F | 0x80)
            word >>= 7
        varints.append(word)
    return bytes(varints)
