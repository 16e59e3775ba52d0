"""The payload of an archive entry: JSON, and for a shader module its words as varints."""

import json
import struct
from collections.abc import Iterator
from contextlib import contextmanager

from fossil_datasets.foz import VERSIONS, Entry
from fossil_datasets.pipeline import SECTIONS, Json, Record, Tag


@contextmanager
def malformed_as_damage(entry: Entry) -> Iterator[None]:
    """Report JSON of the wrong shape as damage to its entry."""
    try:
        yield
    except KeyError as error:
        raise entry.damaged(f"it lacks {error}") from None
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise entry.damaged(str(error)) from None


def decode_application(entry: Entry, payload: bytes) -> Json:
    with malformed_as_damage(entry):
        document = json.loads(payload.partition(b"\0")[0])
        return {key: dict(document.get(key, {})) for key in ("applicationInfo", "physicalDeviceFeatures")}


def decode_link(entry: Entry, payload: bytes) -> tuple[str, str]:
    """The hashes of an object and of the application that created it."""
    with malformed_as_damage(entry):
        link = json.loads(payload)["link"]
        return str(link["hash"]), str(link["application"])


def decode_record(entry: Entry, payload: bytes) -> Record:
    tag = Tag(entry.tag)
    text, _, varints = payload.partition(b"\0")
    with malformed_as_damage(entry):
        document = json.loads(text)
        section = next((name for name in SECTIONS[tag] if name in document), SECTIONS[tag][0])
        info = dict(document[section][entry.hash])
        if tag is not Tag.MODULE:
            return Record(tag, entry.hash, section, info, label=str(document.get("label", "")))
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
    words = []
    word = shift = 0
    for byte in varints:
        if byte < 0x80:
            words.append((word | byte << shift) & 0xFFFFFFFF)
            word = shift = 0
        elif shift == 28:
            raise ValueError("a SPIR-V word is longer than 32 bits")
        else:
            word |= (byte & 0x7F) << shift
            shift += 7
    return struct.pack(f"<{len(words)}I", *words)


def _encode_words(spirv: bytes) -> bytes:
    varints = bytearray()
    for (word,) in struct.iter_unpack("<I", spirv):
        while word >= 0x80:
            varints.append(word & 0x7F | 0x80)
            word >>= 7
        varints.append(word)
    return bytes(varints)
