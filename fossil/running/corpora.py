"""Opening the user's corpus as every command sees it."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from fossil.cache.capture_index import kept_index
from fossil.cache.identity import digest_of
from fossil.cache.own_code import own_digests
from fossil.config.fossil_toml import load_settings
from fossil_datasets import Corpus, open_corpus, open_files
from fossil_reports.runs.sources import shown_names


def users_corpus(
    paths: Sequence[str | Path], patterns: Sequence[str] = (), remember: bool = True, *, opengl: bool = False
) -> Corpus:
    """With the rules of fossil.toml, and with the names that reports use. `patterns` asks for plain files."""
    settings = load_settings()
    paths = paths or settings.corpus
    if patterns:
        corpus = open_files(paths, patterns)
    else:
        index = partial(kept_index, digest_of(own_digests())) if remember else None
        corpus = open_corpus(paths, index, settings.shaders, opengl=opengl)
    return corpus.shown_as(shown_names(corpus.apps()))
