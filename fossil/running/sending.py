"""The environment that goes to a cluster: no secret, and all that decides the rows."""

import os
import re
from dataclasses import replace

from fossil.backends.base import Backend
from fossil.cache.identity import Identity
from fossil.errors import UserError
from fossil.running.variables import known_to_be_read, named_in
from fossil.workers.pool import Pool, WorkerSpec
from fossil.workers.tasks import Compile
from fossil.workers.worker import Failure, Request
from fossil_datasets import Corpus, Item

# What the system's loader, the C library and a worker's Python read.
_READ_BY_ALL = re.compile(
    r"PATH|LD_(LIBRARY_PATH|PRELOAD)|GLIBC_TUNABLES|(A|L|T|UB)SAN_OPTIONS|LANG|LANGUAGE|LC_(ALL|CTYPE|COLLATE|NUMERIC)"
    r"|TZ|XDG_(CONFIG|DATA)_(HOME|DIRS)|FOSSIL_DB_PYTHON"
    r"|PYTHON(HOME|PATH|HASHSEED|OPTIMIZE|UTF8|IOENCODING|UNBUFFERED|DONTWRITEBYTECODE)"
)
_TRIAL_PIPELINES = 8


def for_a_cluster(
    backend: Backend, local: WorkerSpec, identity: Identity, corpus: Corpus, pool: Pool, timeout: float
) -> WorkerSpec:
    """Raises UserError where a variable that stays here is seen to matter."""
    inherited = local.environment.keys() - backend.environment(local.target).keys()
    kept = {name for name in inherited if not _READ_BY_ALL.fullmatch(name)}
    kept -= set(known_to_be_read(backend, identity, kept))
    if asked := named_in(identity.own_files, kept):
        raise _refusal(local, f"names {', '.join(asked)}")
    sent = _alone(local, {name: value for name, value in local.environment.items() if name not in kept})
    if difference := identity.difference(pool.identify(sent)):
        raise _refusal(local, f"loads {difference} without your other variables")
    if backend.runs_other_programs:

        def rows(spec: WorkerSpec, item: Item) -> object:
            result = pool.call(spec, identity, Request(Compile(), item), timeout).result
            found = [result.row] if isinstance(result, Failure) else result
            return [replace(row, message=None) for row in found]

        for item in corpus.sample(_TRIAL_PIPELINES).items:
            # The third try tells a variable's doing from that of a compiler which varies by itself.
            if (expected := rows(local, item)) != rows(sent, item) and expected == rows(local, item):
                causes = (
                    name
                    for name, value in local.whole_environment().items()
                    if name not in sent.environment
                    and rows(_alone(sent, {**sent.environment, name: value}), item) == expected
                )
                without = next(causes, "your other variables")
                raise _refusal(local, f"gives another result for {item.label} without {without}")
    return sent


def _alone(spec: WorkerSpec, environment: dict[str, str]) -> WorkerSpec:
    return replace(spec, environment=environment, is_isolated=True, owner=os.urandom(16))


def _refusal(spec: WorkerSpec, finding: str) -> UserError:
    return UserError(
        f"the compiler of {spec.label} {finding}. A cluster is sent only the variables that are known to be "
        "no secret. Write NAME=VALUE in the configuration to send one, or unset it"
    )
