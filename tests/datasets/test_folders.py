import os
from pathlib import Path

import pytest

from fossil_datasets import CorpusError, open_corpus, open_files
from tests.support.archives import application, compute, layout, module, spirv, write


def keys(corpus):
    return [(item.source, item.app, item.name) for item in corpus.items]


def test_what_is_no_shader_is_named_and_passed_over(tmp_path, monkeypatch):
    write(tmp_path / "games/good.foz")
    (tmp_path / "games/loop").symlink_to(tmp_path)
    (tmp_path / "self.spv").symlink_to("self.spv")
    (tmp_path / "dangling.foz").symlink_to("nowhere")
    (tmp_path / "notes.txt").write_text("hello")
    (tmp_path / "text.spv").write_text("; SPIR-V assembly")
    (tmp_path / "text.foz").write_text("hello")
    (tmp_path / "secret.spv").write_bytes(spirv())
    (tmp_path / ".git").mkdir()
    (tmp_path / ".git/hidden.spv").write_bytes(spirv())
    os.mkfifo(tmp_path / "pipe.foz")
    read_bytes = Path.read_bytes

    def refuse_secret(path):
        # Permission bits do not stop root.
        if path.name == "secret.spv":
            raise PermissionError(13, "Permission denied")
        return read_bytes(path)

    monkeypatch.setattr(Path, "read_bytes", refuse_secret)
    corpus = open_corpus([tmp_path])
    assert keys(corpus) == [("games/good", "good", "d" * 16)]
    names = [
        "loop",
        "self.spv",
        "dangling.foz",
        "notes.txt",
        "text.spv",
        "text.foz",
        "secret.spv",
        "pipe.foz",
    ]
    assert [sum(f"/{name}" in warning for warning in corpus.warnings) for name in names] == [1] * len(names)
    assert corpus.unreadable == 5


def test_a_linked_folder_is_followed_once(tmp_path):
    write(tmp_path / "elsewhere/a.foz")
    write(tmp_path / "corpus/real/b.foz")
    (tmp_path / "corpus/linked").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "corpus/alias").symlink_to("real")
    assert [item.source for item in open_corpus([tmp_path / "corpus"]).items] == ["linked/a", "real/b"]


def test_several_paths_do_not_collide_or_repeat(tmp_path):
    for folder in ("old", "new"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "a.spv").write_bytes(spirv())
    corpus = open_corpus([tmp_path / "old", tmp_path / "new", tmp_path / "new/a.spv", tmp_path / "old"])
    assert keys(corpus) == [("new", "new", "a.spv"), ("old", "old", "a.spv")]
    assert keys(open_corpus([tmp_path / "old"])) == [(".", "old", "a.spv")]


def test_a_name_that_is_not_utf8(tmp_path):
    Path(os.fsdecode(os.fsencode(tmp_path) + b"/caf\xe9.spv")).write_bytes(spirv())
    (item,) = open_corpus([tmp_path]).items
    assert item.name.encode() == rb"caf\udce9.spv"
    assert item.pipeline().kind == "compute"


def test_missing_empty_and_wrong_paths(tmp_path):
    with pytest.raises(CorpusError, match=r"cannot read the corpus .*nowhere: No such file"):
        open_corpus([tmp_path / "nowhere"])
    (tmp_path / "a.txt").write_text("hello")
    with pytest.raises(CorpusError, match=r"(?s)the corpus is empty.*a\.txt"):
        open_corpus([tmp_path])
    with pytest.raises(CorpusError, match=r"a\.txt cannot be part of a corpus"):
        open_corpus([tmp_path / "a.txt"])


def test_plain_files_by_glob(tmp_path):
    (tmp_path / "deep/er").mkdir(parents=True)
    for name in ("a.ll", "deep/er/b.bc", "deep/c.txt"):
        (tmp_path / name).write_text(name)
    corpus = open_files([tmp_path], ["*.ll", "**/*.bc"])
    assert keys(corpus) == [(".", tmp_path.name, "a.ll"), ("deep/er", "er", "b.bc")]
    assert corpus.items[1].load().data == b"deep/er/b.bc"
    assert "c.txt" in corpus.warnings[0]
    (tmp_path / "a.ll").write_text("edited")
    assert open_files([tmp_path], ["*.ll"]).items[0].digest != corpus.items[0].digest
    with pytest.raises(CorpusError, match="changed during the run"):
        corpus.items[0].load()


@pytest.fixture
def forty(tmp_path):
    pipelines = [compute(f"{i // 2:04x}{i:012x}") for i in range(1, 41)]
    write(tmp_path / "x/game.0123456789abcdef.1.foz", application(), layout(), module(), *pipelines)
    return open_corpus([tmp_path])


def test_samples_nest_and_do_not_depend_on_the_root(forty, tmp_path):
    small, large = ({item.name for item in forty.sample(count).items} for count in (5, 20))
    assert len(small) == 5
    assert small < large
    assert small != {item.name for item in forty.items[:5]}
    assert {item.name for item in open_corpus([tmp_path / "x"]).sample(5).items} == small
    assert (forty.sample(5).sampled_from, forty.sample(40).sampled_from) == (40, None)


@pytest.mark.parametrize("name", ["0014", "game/0014", "game/0014000000000028/cs", "x/game/0014", "0014/cs"])
def test_selecting_a_pipeline_as_reports_name_it(forty, name):
    assert [item.name for item in forty.select([name]).items] == ["0014000000000028"]


@pytest.mark.parametrize(("name", "cause"), [("0001", "fits several"), ("other/0014", "has no pipeline")])
def test_selecting_nothing_or_too_much(forty, name, cause):
    with pytest.raises(CorpusError, match=cause):
        forty.select([name])
