import csv
import pickle
import struct
import zlib

import pytest

from fossil_datasets import CorpusError, Tag, app_name, open_corpus, source_name
from tests.support import archives as foz
from tests.support.archives import application, compute, entry, layout, module, spirv, write
from tests.support.needs import shared


def only_item(path):
    (item,) = open_corpus([path]).items
    return item


@pytest.mark.parametrize(
    ("folder", "expected"),
    [("sascha-willems", "mesa22-navi10.csv"), ("libraries", "mesa25-navi21-libraries.csv")],
)
def test_finds_the_pipelines_that_fossilize_replays(folder, expected):
    with shared(f"expected/{expected}").open() as file:
        rows = [row for row in csv.DictReader(file) if row["Database"] != "Database"]
    replayed = {(source_name(row["Database"].rpartition("/")[2]), row["Pipeline hash"]) for row in rows}
    corpus = open_corpus([shared(f"corpus/{folder}")])
    assert {(item.source, item.name) for item in corpus.items} == replayed
    assert corpus.warnings == []


def test_a_link_has_the_stages_of_its_libraries():
    (item,) = open_corpus([shared("corpus/libraries")]).select(["307efe56d739685d"]).items
    pipeline = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(item)).load()))
    stages = [(stage.name, stage.specialization) for stage in pipeline.stages()]
    assert stages == [("vs", {}), ("fs", {0: struct.pack("<I", 5)})]
    assert sorted(item.origin.stage_names()) == ["fs", "vs"]
    assert pipeline.application["physicalDeviceFeatures"]["robustBufferAccess"] == 1
    created = set()
    for key, record in pipeline.dependencies.items():
        assert created >= set(record.dependencies())
        created.add(key)


@pytest.mark.parametrize(
    ("path", "source", "app"),
    [
        ("x/bloom.f93c6e96adcd7946.1.foz", "x/bloom.f93c6e96adcd7946", "bloom"),
        ("game.6285009281700000.foz", "game.6285009281700000", "game"),
        ("Game.exe.f93c6e96adcd7946.12.FOZ", "Game.exe.f93c6e96adcd7946", "Game.exe"),
        ("plain.foz", "plain", "plain"),
    ],
)
def test_names(path, source, app):
    assert (source_name(path), app_name(source_name(path))) == (source, app)


def test_parts_are_one_capture(tmp_path):
    write(tmp_path / "game.1.foz", application(), layout(), module())
    write(tmp_path / "game.2.foz", compute(), module(spirv(9)))
    item = only_item(tmp_path)
    assert (item.source, item.pipeline().stages()[0].spirv) == ("game", spirv())
    with pytest.raises(CorpusError, match=r"lacks pipeline layout b+.*keep all parts"):
        only_item(tmp_path / "game.2.foz").load()


def test_the_digest_follows_content_and_not_place(tmp_path):
    contents = {
        "base": (application(), layout(), module(), compute()),
        "robust": (application(robust=1), layout(), module(), compute()),
        "layout": (application(), layout(flags=2), module(), compute()),
        "optimised under the same hash": (application(), layout(), module(spirv(2)), compute()),
        "flags": (application(), layout(), module(), compute(flags=1)),
    }
    digests = {name: only_item(write(tmp_path / f"{name}.foz", *e)).digest for name, e in contents.items()}
    assert len(set(digests.values())) == len(contents)
    reordered = write(tmp_path / "x/y.foz", module(spirv(3), "e" * 16), *reversed(contents["base"]))
    assert only_item(reordered).digest == digests["base"]


def test_a_merged_archive_gives_each_pipeline_its_own_application(tmp_path):
    other_app, other = "1" * 16, "2" * 16
    link = entry(8, "3" * 16, {"link": {"application": other_app, "tag": 7, "hash": other}})
    entries = application(), application(1, other_app), layout(), module(), compute(), compute(other), link
    items = open_corpus([write(tmp_path / "a.foz", *entries)]).items
    robust = [item.pipeline().application["physicalDeviceFeatures"]["robustBufferAccess"] for item in items]
    assert robust == [0, 1]


def test_a_derivative_does_not_need_its_base(tmp_path):
    derived = compute(flags=5, basePipelineHandle="9" * 16, pNext=[{"sType": 1000470005, "flags": 6}])
    info = only_item(write(tmp_path / "a.foz", layout(), module(), derived)).pipeline().record.info
    assert (info["flags"], info["basePipelineHandle"], info["pNext"][0]["flags"]) == (1, foz.NULL, 0)


def test_indexing_unpacks_no_module(tmp_path):
    header = f"{4:024x}{foz.MODULE}".encode() + struct.pack("<4I", 4, 2, zlib.crc32(b"junk"), 100)
    corpus = open_corpus([write(tmp_path / "a.foz", layout(), header + b"junk", compute())])
    assert corpus.warnings == []
    with pytest.raises(CorpusError, match=r"entry c+ at byte \d+ is damaged"):
        corpus.items[0].load()


@pytest.mark.parametrize(
    ("options", "cause"), [({"checksum": 1}, "wrong checksum"), ({"size": 3 << 30}, "the limit is 64 MiB")]
)
def test_a_damaged_entry_costs_the_pipelines_that_need_it(tmp_path, options, cause):
    good = module(hash="e" * 16), compute("1" * 16, module="e" * 16)
    path = write(tmp_path / "a.foz", layout(), module(**options), compute(), compute("2" * 16), *good)
    corpus = open_corpus([path])
    (warning,) = corpus.warnings
    assert cause in warning
    for item in corpus.items[:2]:
        with pytest.raises(CorpusError, match=cause):
            item.load()
    assert corpus.items[2].pipeline().dependencies[Tag.MODULE, "e" * 16].spirv == spirv()


def test_unpacking_stops_at_the_declared_size(tmp_path):
    item = only_item(
        write(tmp_path / "a.foz", layout(), entry(4, foz.MODULE, bytes(1 << 22), size=9), compute())
    )
    with pytest.raises(CorpusError, match="declared 9 bytes"):
        item.load()


def test_libraries_in_a_cycle(tmp_path):
    def linking(hash, other):
        info = {"flags": 0, "pNext": [{"sType": 1000290000, "libraries": [other]}]}
        return entry(6, hash, {"graphicsPipelines": {hash: info}})

    corpus = open_corpus(
        [write(tmp_path / "a.foz", linking("1" * 16, "2" * 16), linking("2" * 16, "1" * 16))]
    )
    with pytest.raises(CorpusError, match="cycle"):
        corpus.items[0].load()


def test_an_archive_that_changes_under_a_run_is_noticed(tmp_path):
    item = only_item(write(tmp_path / "a.foz"))
    write(tmp_path / "a.foz", application(), layout(), module(spirv(2)), compute())
    with pytest.raises(CorpusError, match="changed during the run"):
        item.load()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"version https://example.invalid/spec/v1\n", "git lfs pull"),
        (b"PK\3\4" + bytes(40), "not a Fossilize archive"),
        (foz.HEADER[:-1] + b"\x07", "format version 7"),
        (foz.HEADER, "the corpus is empty"),
    ],
)
def test_files_that_are_no_archive(tmp_path, content, cause):
    (tmp_path / "a.foz").write_bytes(content)
    with pytest.raises(CorpusError, match=cause):
        open_corpus([tmp_path / "a.foz"])
