"""Small inputs that would expand without bound."""

from fossil_datasets import open_corpus
from fossil_datasets.loose import glslang
from tests.support.archives import PIPELINE, entry, layout, module, write
from tests.support.needs import program


def test_an_entry_is_refused_before_it_is_unpacked(tmp_path):
    packed = entry(7, PIPELINE, b"[" + b"[]," * (1 << 20))
    corpus = open_corpus([write(tmp_path / "a.foz", layout(), module(), packed)])
    assert "the limit is 100 times its stored size" in corpus.warnings[0]


def test_a_header_that_includes_itself(tmp_path, monkeypatch):
    program("glslangValidator")
    monkeypatch.setattr(glslang, "MAX_MEMORY_BYTES", 32 << 20)
    (tmp_path / "a.comp").write_text('#version 450\n#include "a.h"\nvoid main() {}\n')
    (tmp_path / "a.h").write_text('#include "a.h"\n' + "\n" * 10_000)
    assert "needs over 32 MiB" in open_corpus([tmp_path]).warnings[0]
