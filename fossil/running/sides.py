"""Getting configurations ready to run: their back ends, compilers and corpora."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import import_module
from pathlib import Path

from fossil import backends
from fossil.backends.base import Backend
from fossil.cache.identity import Identity, is_harmless
from fossil.cache.named_files import NamedFiles
from fossil.cache.own_code import source_that_does_not_run
from fossil.config.configuration import Configuration
from fossil.config.corpus_apis import api_of, apis_in
from fossil.config.fossil_toml import load_settings
from fossil.config.run_options import RunOptions
from fossil.errors import UserError
from fossil.messages import note, warn
from fossil.revisions.staleness import StaleBuild, stale_build
from fossil.running.corpora import users_corpus
from fossil.running.sending import for_a_cluster
from fossil.running.variables import with_what_it_reads
from fossil.system.garbage import collection_paused
from fossil.workers.pool import SPARE_WORKERS, Pool, WorkerSpec
from fossil.workers.worker import Failure
from fossil_datasets import Corpus, Item
from fossil_reports.names.apis import Api


@dataclass(frozen=True, eq=False)
class Side:
    """A configuration that is ready to run."""

    backend: Backend
    corpus: Corpus
    compilers: list[tuple[WorkerSpec, Identity]]
    """One for each target and API."""
    named_files: list[NamedFiles]
    """Likewise."""
    outdated: Path | None
    """A file of ours whose digest is not that of the running code, so that no cache key can be trusted."""

    def takes(self, spec: WorkerSpec, item: Item) -> bool:
        return api_of(item) is spec.api

    def accounts_for(self, spec: WorkerSpec, item: Item) -> bool:
        """Whether the item has rows among this compiler's: also if the target has no driver that takes it."""
        return self.takes(spec, item) or (spec.target, api_of(item)) not in self._parts

    @cached_property
    def _parts(self) -> set[tuple[str, Api]]:
        return {(spec.target, spec.api) for spec, _ in self.compilers}

    @cached_property
    def stale_build(self) -> StaleBuild | None:
        return stale_build(file for _, identity in self.compilers for file in identity.files)


def without_a_driver(spec: WorkerSpec, item: Item) -> Failure:
    return Failure("unsupported", api_of(item).lacking(spec.target))


def worker_spec(backend: Backend, target: str) -> WorkerSpec:
    inherited = {name: value for name, value in os.environ.items() if not is_harmless(name)}
    return WorkerSpec(
        label=repr(backend.configuration.text),
        compiler=backend.compiler,
        target=target,
        options=backend.options,
        environment=inherited | backend.environment(target),
        api=backend.api,
        places=backend.places(target),
        start_advice=backend.start_advice(),
    )


@contextmanager
def prepared(
    configurations: Sequence[Configuration], options: RunOptions
) -> Iterator[tuple[list[Side], Pool]]:
    started_ns, settings = time.time_ns(), load_settings()
    chosen = [backends.create(each) for each in configurations]
    outdated = source_that_does_not_run(folder for backend in chosen for folder in backend.python_sources())
    corpora: dict[object, Corpus] = {}

    def corpus_of(backend: Backend) -> Corpus:
        key = (
            tuple(backend.file_patterns(backend.options)),
            backend.takes_opengl,
            backend.configuration.corpus,
        )
        if key not in corpora:
            corpora[key] = open_side_corpus(backend, options.of(backend.configuration), remember=not outdated)
        return corpora[key]

    def compilers_of(backend: Backend) -> list[tuple[Backend, WorkerSpec]]:
        apis = {Api.VULKAN}
        if backend.takes_opengl and Api.OPENGL in apis_in(options.of(backend.configuration).corpus):
            apis = set(map(api_of, corpus_of(backend).items))
        parts = backend.parts(options.targets or settings.targets, apis)
        return [(part, worker_spec(part, target)) for part, target in parts]

    specs = [compilers_of(backend) for backend in chosen]
    every_spec = [spec for own in specs for _, spec in own]
    with closing(Pool(options.cores + SPARE_WORKERS)) as pool:
        # The compilers load while Arrow does and the corpus is being indexed.
        for spec in every_spec[: pool.capacity]:
            pool.warm(spec)
        import_module("fossil.results.rows")
        sides = []
        for backend, own in zip(chosen, specs, strict=True):
            side = Side(backend, corpus_of(backend), [], [], outdated)
            for part, started in own:
                identity = pool.identify(started)
                spec, named = with_what_it_reads(part, started, identity, started_ns)
                if options.scheduler:
                    for name in named.too_large:
                        warn(f"{name} names too many files to check that the cluster has the same")
                    spec = for_a_cluster(part, spec, identity, side.corpus, pool, options.timeout)
                side.compilers.append((spec, identity))
                side.named_files.append(named)
            sides.append(side)
        if options.scheduler and not options.quiet:
            _name_what_stays(sides)
        yield sides, pool


def _name_what_stays(sides: Sequence[Side]) -> None:
    sent = {name for side in sides for spec, _ in side.compilers for name in spec.environment}
    if kept := sorted(name for name in os.environ if name not in sent and not is_harmless(name)):
        note(
            f"note: the cluster compiles without these variables: {', '.join(kept)}. "
            "To send one, write it in the configuration"
        )


def open_side_corpus(backend: Backend, options: RunOptions, remember: bool = True) -> Corpus:
    with collection_paused():
        patterns = backend.file_patterns(backend.options)
        corpus = users_corpus(options.corpus or (), patterns, remember, opengl=backend.takes_opengl)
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
