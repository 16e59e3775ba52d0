"""Opening the user's corpus as every command sees it."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from fossil.cache.capture_index import kept_index
from fossil.cache.identity import own_digest
from fossil.config.fossil_toml import load_settings
from fossil_datasets import Corpus, open_corpus, open_files
from fossil_reports.sources import shown_names


def users_corpus(paths: Sequence[str | Path], patterns: Sequence[str] = ()) -> Corpus:
    """With the rules of fossil.toml, and with the names that reports use. `patterns` asks for plain files."""
    settings = load_settings()
    paths = paths or settings.corpus
    if patterns:
        corpus = open_files(paths, patterns)
    else:
        corpus = open_corpus(paths, partial(kept_index, own_digest()), settings.shaders)
    return corpus.shown_as(shown_names(corpus.apps()))
