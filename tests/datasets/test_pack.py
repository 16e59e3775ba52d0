import pytest

from fossil_datasets import CorpusError, open_corpus
from fossil_datasets.pack import pack
from tests.datasets import archives as foz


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
