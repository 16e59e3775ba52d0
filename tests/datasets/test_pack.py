import pytest

from fossil_datasets import CorpusError, open_corpus
from fossil_datasets.pack import pack
from tests.support import archives as foz
from tests.support.needs import shared


def files(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_a_failure_leaves_every_archive_as_it_was(tmp_path):
    for source in ("a", "new/b", "z"):
        foz.write(tmp_path / f"in/{source}.foz")
    (tmp_path / "out/z.1.foz").mkdir(parents=True)
    (tmp_path / "out/a.1.foz").write_text("an earlier archive")
    before = files(tmp_path)
    with pytest.raises(CorpusError, match=r"z\.1\.foz: it is a folder"):
        pack(open_corpus([tmp_path / "in"]).items, tmp_path / "out", print)
    assert files(tmp_path) == before


def test_an_interrupted_pack_leaves_nothing(tmp_path):
    def interrupt(warning):
        raise KeyboardInterrupt

    entries = foz.layout(), foz.module(), foz.compute(), foz.compute("e" * 16, module="f" * 16)
    items = open_corpus([foz.write(tmp_path / "a.foz", *entries)]).items
    with pytest.raises(KeyboardInterrupt):
        pack(items, tmp_path / "new/out.foz", interrupt)
    assert list(tmp_path.iterdir()) == [tmp_path / "a.foz"]


def test_a_captured_pipeline_keeps_its_digest(tmp_path):
    derivatives = shared("corpus/sascha-willems").glob("pipelines.*")
    items = open_corpus([*derivatives, shared("captures/ray-tracing"), shared("corpus/libraries")]).items
    pack(items, tmp_path, print)
    assert {(item.source, item.name, item.digest) for item in open_corpus([tmp_path]).items} == {
        (item.source, item.name, item.digest) for item in items
    }


def test_a_derivative_is_packed_without_its_base(tmp_path):
    derivative = foz.compute("e" * 16, flags=4, basePipelineHandle=foz.PIPELINE)
    path = foz.write(tmp_path / "a.foz", foz.layout(), foz.module(), foz.compute(flags=2), derivative)
    [item] = open_corpus([path]).select(["eeee"]).items
    pack([item], tmp_path / "b.foz", print)
    assert not any(foz.PIPELINE.encode() in payload for _, _, payload in foz.raw_entries(tmp_path / "b.foz"))
    assert [each.digest for each in open_corpus([tmp_path / "b.foz"]).items] == [item.digest]
