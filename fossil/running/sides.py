"""Getting configurations ready to run: their back ends, compilers and corpora."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path

from fossil import backends
from fossil.backends.base import Backend
from fossil.cache.identity import Identity, is_harmless
from fossil.cache.own_code import source_that_does_not_run
from fossil.config.configuration import Configuration
from fossil.config.fossil_toml import load_settings
from fossil.config.run_options import RunOptions
from fossil.errors import UserError
from fossil.messages import warn
from fossil.running.corpora import users_corpus
from fossil.system.garbage import collection_paused
from fossil.workers.pool import SPARE_WORKERS, Pool, WorkerSpec
from fossil_datasets import Corpus


@dataclass(frozen=True, eq=False)
class Side:
    """A configuration that is ready to run."""

    backend: Backend
    corpus: Corpus
    compilers: list[tuple[WorkerSpec, Identity]]
    """One for each target."""
    outdated: Path | None
    """A file of ours whose digest is not that of the running code, so that no cache key can be trusted."""


def worker_spec(backend: Backend, target: str) -> WorkerSpec:
    inherited = {name: value for name, value in os.environ.items() if not is_harmless(name)}
    return WorkerSpec(
        label=repr(backend.configuration.text),
        compiler=backend.compiler,
        target=target,
        options=backend.options,
        environment=inherited | backend.environment(target),
        python_path=tuple(backend.python_path()),
        start_advice=backend.start_advice(),
    )


@contextmanager
def prepared(
    configurations: Sequence[Configuration], options: RunOptions
) -> Iterator[tuple[list[Side], Pool]]:
    settings = load_settings()
    chosen = [backends.create(each) for each in configurations]
    specs = [
        [worker_spec(backend, target) for target in backend.targets(options.targets or settings.targets)]
        for backend in chosen
    ]
    every_spec = [spec for own in specs for spec in own]
    paths = dict.fromkeys(spec.python_path for spec in every_spec)
    outdated = next(filter(None, [source_that_does_not_run(path) for path in paths]), None)
    with closing(Pool(options.cores + SPARE_WORKERS)) as pool:
        # The compilers load while Arrow does and the corpus is being indexed.
        for spec in every_spec[: pool.capacity]:
            pool.warm(spec)
        import_module("fossil.results.rows")
        corpora: dict[tuple[str, ...], Corpus] = {}
        sides = []
        for backend, own in zip(chosen, specs, strict=True):
            patterns = tuple(backend.file_patterns())
            if patterns not in corpora:
                corpora[patterns] = open_side_corpus(patterns, options, remember=not outdated)
            sides.append(
                Side(backend, corpora[patterns], [(spec, pool.identify(spec)) for spec in own], outdated)
            )
        yield sides, pool


def open_side_corpus(patterns: Sequence[str], options: RunOptions, remember: bool = True) -> Corpus:
    with collection_paused():
        corpus = users_corpus(options.corpus or (), patterns, remember)
    if not options.quiet:
        for warning in corpus.warnings:
            warn(warning)
    if options.only is not None:
        # A row's pipeline may be an item's name followed by `:function`.
        wanted = {
            (source, ":".join(parts[:length]))
            for source, parts in ((source, pipeline.split(":")) for source, pipeline in options.only)
            for length in range(1, len(parts) + 1)
        }
        corpus = replace(corpus, items=[item for item in corpus.items if (item.source, item.name) in wanted])
        if not corpus.items:
            raise UserError("the corpus no longer holds the shaders of this comparison; run `compare` again")
    return corpus.sample(options.sample) if options.sample else corpus
