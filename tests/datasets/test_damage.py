"""An archive never loses a pipeline silently: it has an error row, or the archive counts as damaged."""

import random
import struct

import pytest

import fossil
from fossil.cache import file_memos
from fossil.running.corpora import users_corpus
from fossil_datasets import CorpusError, open_corpus
from tests.support.archives import APP, HEADER, application, compute, entry, layout, module, write
from tests.support.needs import program, shared

NAMES = [f"{number:016x}" for number in range(1, 4)]


def link(hash, creator=APP):
    payload = {"link": {"application": creator, "tag": 7, "hash": hash}}
    return entry(8, "f" + hash[1:], payload, compress=False)


def recording():
    pipelines = (each for name in NAMES for each in (link(name), compute(name)))
    return [application(robust=1), layout(), module(), *pipelines]


def loaded(corpus):
    found = {}
    for item in corpus.items:
        try:
            found[item.name] = item.load()
        except CorpusError:
            found[item.name] = None
    return found


def flipped(data, bit):
    data = bytearray(data)
    data[bit // 8] ^= 1 << bit % 8
    return data


def header_offsets(data):
    at = len(HEADER)
    while at + 56 <= len(data):
        yield at
        at += 56 + struct.unpack_from("<I", data, at + 40)[0]


def check_flips(path, data, bits):
    path.write_bytes(data)
    intact = loaded(open_corpus([path]))
    for bit in bits:
        path.write_bytes(flipped(data, bit))
        corpus = open_corpus([path])
        found = loaded(corpus)
        if not corpus.damaged:
            assert len(found) >= len(intact), bit
            assert all(pipeline in (None, intact.get(name)) for name, pipeline in found.items()), bit
        assert len(found) >= len(intact) - 1, bit


def test_every_flip_of_a_header(tmp_path):
    data = HEADER + b"".join(recording())
    fields = [0, 22, 23, 24, 39, *range(40, 46), 48, 52, 55]
    bits = [8 * (at + byte) + bit for at in header_offsets(data) for byte in fields for bit in range(8)]
    check_flips(tmp_path / "a.foz", data, bits)


@pytest.mark.parametrize("name", ["bloom", "texture3d"])
def test_flips_in_a_real_archive(tmp_path, name):
    (original,) = shared("corpus/sascha-willems").glob(f"{name}.*")
    data, rng = original.read_bytes(), random.Random(0)
    bits = [8 * at + rng.randrange(8 * 56) for at in header_offsets(data)]
    bits += rng.sample(range(8 * len(HEADER), 8 * len(data)), 30)
    if name == "texture3d":
        # A second pipeline keeps the corpus from being empty when the first is hit.
        data = data[:16] + compute("1" * 16) + data[16:]
        bits = [bit + 8 * len(compute("1" * 16)) for bit in bits]
    check_flips(tmp_path / "a.foz", data, bits)


def test_a_size_that_ends_on_a_later_entry_hides_nothing(tmp_path):
    entries = recording()
    size = struct.pack("<I", len(entries[3]) - 56 + len(entries[4]))
    entries[3] = entries[3][:40] + size + entries[3][44:]
    corpus = open_corpus([write(tmp_path / "a.foz", *entries)])
    assert (corpus.damaged, [name for name, pipeline in loaded(corpus).items() if pipeline]) == (1, NAMES)


def test_a_stretch_of_zeros_costs_only_the_entries_in_it(tmp_path):
    entries = recording()
    entries[4] = bytes(len(entries[4]))
    corpus = open_corpus([write(tmp_path / "a.foz", *entries)])
    assert (corpus.damaged, [name for name, pipeline in loaded(corpus).items() if pipeline]) == (1, NAMES[1:])
    assert f"damaged at byte {len(HEADER) + len(b''.join(entries[:4]))}" in corpus.warnings[0]


def test_a_truncated_copy_is_damaged_and_a_killed_recording_is_not(tmp_path):
    (killed,) = shared("corpus/sascha-willems").glob("texture3d.*")
    corpus = open_corpus([killed])
    assert (corpus.damaged, corpus.warnings) == (0, [])
    data = killed.read_bytes()
    for size in (8192, len(data) - 1, 7487 + 20, 5000):
        (tmp_path / "a.foz").write_bytes(data[:size])
        corpus = open_corpus([tmp_path])
        assert (corpus.damaged, len(corpus.items), "is cut off" in corpus.warnings[0]) == (1, 1, True)


def test_a_merged_archive_that_lacks_a_pipelines_application(tmp_path):
    entries = application(), application(1, "2" * 16), layout(), module(), link(NAMES[0], "3" * 16)
    assert open_corpus([write(tmp_path / "a.foz", *entries, compute(NAMES[0]))]).damaged == 1


def test_a_kept_index_keeps_the_damage(tmp_path, monkeypatch):
    monkeypatch.setattr(file_memos, "_SETTLED_NS", -(10**18))
    monkeypatch.setattr(file_memos, "_WORTH_BYTES", 0)
    path = write(tmp_path / "a.foz", *recording(), compute()[:70])
    assert users_corpus([path]).damaged == 1
    monkeypatch.delattr("fossil_datasets.corpus.Capture")
    assert users_corpus([path]).damaged == 1


def test_parts_of_a_steam_cache(tmp_path):
    captures = tmp_path / "shadercache/7/fozpipelinesv6"
    write(captures / "a.1.foz", *recording())
    write(captures / "a.2.foz", flipped(compute(), 0), compute("e" * 16))
    (captures / "steam_pipeline_cache.foz").touch()
    (captures / "bucket").symlink_to("nowhere")
    corpus = open_corpus([tmp_path])
    assert (len(corpus.items), corpus.damaged, corpus.unreadable) == (4, 1, 2)


def test_a_source_with_an_entry_point_and_no_stage_is_counted(tmp_path):
    program("glslangValidator")
    write(tmp_path / "a.foz")
    (tmp_path / "header.glsl").write_text("// Call it from main().\nfloat one() { return 1.0; }\n")
    (tmp_path / "shader.glsl").write_text("#version 450\nvoid main() {}\n")
    assert open_corpus([tmp_path]).unreadable == 1


def test_a_run_records_what_its_corpus_lost(cli, tmp_path):
    write(tmp_path / "c/a.foz", *recording(), compute()[:70])
    (tmp_path / "c/b.foz").symlink_to("nowhere")
    cli("run", "builtin", "--corpus", tmp_path / "c", "-o", tmp_path / "run.parquet")
    corpus = fossil.load(tmp_path / "run.parquet").attrs["corpus"]
    assert (corpus["pipelines"], corpus["damaged"], corpus["unreadable"]) == (3, 1, 1)
