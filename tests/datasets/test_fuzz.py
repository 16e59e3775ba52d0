"""Whatever the bytes, the outcome is a result or a CorpusError. FOSSIL_FUZZ_ROUNDS runs longer."""

import json
import os
import random
import struct
from collections import Counter

import pytest

from fossil_datasets import CorpusError, open_corpus
from fossil_datasets.extract import extract
from fossil_datasets.listing import pipeline_table, source_table
from fossil_datasets.loose.synthesis import pipeline_for
from fossil_datasets.pack import pack
from tests.support.archives import entry, own_spirv, raw_entries, sample_pipelines, write
from tests.support.needs import shared

ROUNDS = int(os.environ.get("FOSSIL_FUZZ_ROUNDS", 100))
ODD_VALUES = [None, True, -1, 1 << 70, 0.5, "", "x", "0" * 16, "\ud800", [], [[]], [7], {}, {"libraries": 3}]


def damage_bytes(data, rng):
    data = bytearray(data)
    for _ in range(rng.randint(1, 4)):
        at, length = rng.randrange(len(data)), rng.choice([1, 1, 4, 60])
        data[at : at + length] = rng.choice([b"", rng.randbytes(length), b"\xff" * length, bytes(length)])
    return bytes(data)


def damage_words(spirv, rng):
    words = list(struct.unpack(f"<{len(spirv) // 4}I", spirv))
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(words))
        choices = [rng.randrange(words[3] % 300 + 1), rng.randrange(40), rng.choice(words), 0xFFFFFFFF]
        words[at] = rng.choice([*choices, words[at] ^ 1 << rng.randrange(20)])
    return struct.pack(f"<{len(words)}I", *words)


def places(value):
    for key in value.keys() if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


def damage_json(payload, rng):
    text, zero, rest = payload.partition(b"\0")
    document = json.loads(text)
    holder, key = rng.choice(list(places(document)))
    if rng.random() < 0.3:
        del holder[key]
    else:
        holder[key] = rng.choice(ODD_VALUES)
    return json.dumps(document).encode() + zero + rest


def use_archive(path):
    warnings = []
    try:
        corpus = open_corpus([path])
        source_table(corpus.items, warnings.append)
        pipeline_table(corpus.items, warnings.append).encode()
        pack(corpus.items, path.with_name("packed.foz"), warnings.append)
    except CorpusError:
        return "refused"
    return "warned" if warnings or corpus.warnings else "read"


@pytest.mark.parametrize("layer", ["container", "payload", "json"])
def test_archives(tmp_path, layer):
    (original,) = shared("corpus/libraries").iterdir()
    entries = [found for found in raw_entries(original) if found[0] != 8]
    intact = [entry(*found) for found in entries]
    outcomes = Counter()
    for seed in range(ROUNDS):
        rng = random.Random(seed)
        if layer == "container":
            (tmp_path / "a.foz").write_bytes(damage_bytes(original.read_bytes(), rng))
        else:
            tag, hash, payload = rng.choice(entries)
            damaged = (damage_json if layer == "json" else damage_bytes)(payload, rng)
            write(tmp_path / "a.foz", entry(tag, hash, damaged), *intact)
        outcomes[use_archive(tmp_path / "a.foz")] += 1
    assert outcomes["read"] and outcomes["warned"]


def test_reflection():
    modules = [own_spirv(pipeline) for pipeline in sample_pipelines().values()]
    outcomes = Counter()
    for seed in range(ROUNDS * 12):
        rng = random.Random(seed)
        try:
            outcomes[pipeline_for(damage_words(rng.choice(modules), rng)).kind] += 1
        except CorpusError as error:
            outcomes[type(error).__name__] += 1
    assert outcomes.keys() == {"graphics", "compute", "CorpusError", "UnsupportedShaderError"}


def test_extraction(tmp_path):
    modules = [own_spirv(pipeline) for pipeline in sample_pipelines().values()]
    for seed in range(ROUNDS):
        rng = random.Random(seed)
        damaged, intact = rng.sample(modules, 2)
        (tmp_path / "binary").write_bytes(rng.choice([damage_bytes, damage_words])(damaged, rng) + intact)
        written = extract(tmp_path / "binary", tmp_path / "out", lambda warning: None)
        assert intact in [path.read_bytes() for path in written]
