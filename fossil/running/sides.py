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
from fossil_datasets import Corpus


@dataclass(frozen=True, eq=False)
class Side:
    """A configuration that is ready to run."""

    backend: Backend
    corpus: Corpus
    compilers: list[tuple[WorkerSpec, Identity]]
    """One for each target."""
    named_files: list[NamedFiles]
    """Likewise."""
    outdated: Path | None
    """A file of ours whose digest is not that of the running code, so that no cache key can be trusted."""

    @cached_property
    def stale_build(self) -> StaleBuild | None:
        return stale_build(file for _, identity in self.compilers for file in identity.files)


def worker_spec(backend: Backend, target: str) -> WorkerSpec:
    inherited = {name: value for name, value in os.environ.items() if not is_harmless(name)}
    return WorkerSpec(
        label=repr(backend.configuration.text),
        compiler=backend.compiler,
        target=target,
        options=backend.options,
        environment=inherited | backend.environment(target),
        places=backend.places(target),
        start_advice=backend.start_advice(),
    )


@contextmanager
def prepared(
    configurations: Sequence[Configuration], options: RunOptions
) -> Iterator[tuple[list[Side], Pool]]:
    started_ns, settings = time.time_ns(), load_settings()
    chosen = [backends.create(each) for each in configurations]
    specs = [
        [worker_spec(backend, target) for target in backend.targets(options.targets or settings.targets)]
        for backend in chosen
    ]
    every_spec = [spec for own in specs for spec in own]
    outdated = source_that_does_not_run(folder for backend in chosen for folder in backend.python_sources())
    with closing(Pool(options.cores + SPARE_WORKERS)) as pool:
        # The compilers load while Arrow does and the corpus is being indexed.
        for spec in every_spec[: pool.capacity]:
            pool.warm(spec)
        import_module("fossil.results.rows")
        corpora: dict[tuple[str, ...], Corpus] = {}
        sides = []
        for backend, own in zip(chosen, specs, strict=True):
            patterns = tuple(backend.file_patterns(backend.options))
            if patterns not in corpora:
                corpora[patterns] = open_side_corpus(patterns, options, remember=not outdated)
            side = Side(backend, corpora[patterns], [], [], outdated)
            for started in own:
                identity = pool.identify(started)
                spec, named = with_what_it_reads(backend, started, identity, started_ns)
                if options.scheduler:
                    for name in named.too_large:
                        warn(f"{name} names too many files to check that the cluster has the same")
                    spec = for_a_cluster(backend, spec, identity, side.corpus, pool, options.timeout)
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
