"""Small archives and modules, written without the code under test."""

import functools
import json
import struct
import zlib
from pathlib import Path

from fossil_datasets import open_corpus
from tests.support.needs import program

SHADERS = Path(__file__).parents[1] / "datasets/shaders"
HEADER = b"\x81FOSSILIZEDB\0\0\0\x06"
NULL = "0" * 16
APP, LAYOUT, MODULE, PIPELINE = "a" * 16, "b" * 16, "c" * 16, "d" * 16


def spirv(local_size=1):
    """An empty compute shader."""
    words = [0x07230203, 0x10000, 0, 5, 0, 0x20011, 1, 0x3000E, 0, 1, 0x5000F, 5, 1, 0x6E69616D, 0]
    words += [0x60010, 1, 17, local_size, 1, 1, 0x20013, 2, 0x30021, 3, 2]
    words += [0x50036, 2, 1, 0, 3, 0x200F8, 4, 0x100FD, 0x10038]
    return struct.pack(f"<{len(words)}I", *words)


def entry(tag, hash, payload, compress=True, size=None, checksum=None):
    if isinstance(payload, dict):
        payload = json.dumps({"version": 6, **payload}, separators=(",", ":")).encode()
    stored = zlib.compress(payload) if compress else payload
    checksum = zlib.crc32(stored) if checksum is None else checksum
    sizes = struct.pack("<4I", len(stored), 2 if compress else 1, checksum, size or len(payload))
    return f"{tag:024x}{hash}".encode() + sizes + stored


def application(robust=0, hash=APP):
    info = {"applicationName": "test", "applicationVersion": 0, "engineVersion": 0, "apiVersion": 1 << 22}
    return entry(0, hash, {"applicationInfo": info, "physicalDeviceFeatures": {"robustBufferAccess": robust}})


def layout(flags=0):
    return entry(3, LAYOUT, {"pipelineLayouts": {LAYOUT: {"flags": flags, "setLayouts": []}}})


def module(code=None, hash=MODULE, **options):
    code = code or spirv()
    varints = b""
    for (word,) in struct.iter_unpack("<I", code):
        groups = [word >> shift & 0x7F for shift in range(0, max(word.bit_length(), 1), 7)]
        varints += bytes([group | 0x80 for group in groups[:-1]] + groups[-1:])
    info = {"varintOffset": 0, "varintSize": len(varints), "codeSize": len(code), "flags": 0}
    text = json.dumps({"version": 6, "shaderModules": {hash: info}}).encode()
    return entry(4, hash, text + b"\0" + varints, **options)


def compute(hash=PIPELINE, module=MODULE, **members):
    stage = {"flags": 0, "stage": 32, "module": module, "name": "main"}
    info = {"flags": 0, "layout": LAYOUT, "basePipelineHandle": NULL, "basePipelineIndex": -1, "stage": stage}
    return entry(7, hash, {"computePipelines": {hash: {**info, **members}}})


def write(path, *entries):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(HEADER + b"".join(entries or (application(), layout(), module(), compute())))
    return path


def raw_entries(path):
    data, at = path.read_bytes(), len(HEADER)
    while at + 56 <= len(data):
        stored, form, checksum, size = struct.unpack_from("<4I", data, at + 40)
        payload = data[at + 56 : at + 56 + stored]
        assert checksum == zlib.crc32(payload)
        payload = zlib.decompress(payload) if form == 2 else payload
        assert len(payload) == size
        yield int(data[at : at + 24], 16), data[at + 24 : at + 40].decode(), payload
        at += 56 + stored


@functools.cache
def sample_pipelines():
    """The shaders in shaders/, by name."""
    program("glslangValidator")
    corpus = open_corpus([SHADERS])
    assert corpus.warnings == []
    return {item.name: item.pipeline() for item in corpus.items}


def own_spirv(pipeline):
    (stage,) = [stage for stage in pipeline.stages() if stage.reported]
    return stage.spirv
