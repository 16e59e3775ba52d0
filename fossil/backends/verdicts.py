"""The cache of verdicts. One is kept by all that it depends on, whatever options made the code."""

import hashlib
import json
import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict
from functools import cache
from importlib.metadata import version

from fossil.backends.base import VerifyRequest
from fossil.cache.database import open_cache
from fossil.cache.identity import digest_of
from fossil.cache.own_code import own_digests
from fossil_check.verdict import Verdict


class _VerdictCache:
    def __init__(self, seed: int) -> None:
        self._open = ExitStack()  # for the life of the worker
        self._cache = self._open.enter_context(open_cache(required=False))
        key = digest_of(own_digests(("fossil_check", "fossil_spirv")), version("numpy"), sys.version, seed)
        self._number = self._cache.register(key, f"verify (seed {seed})") if self._cache else 0

    def verdicts(self, facts: object, verify: Callable[[], list[Verdict]]) -> list[Verdict]:
        if self._cache is None:
            return verify()
        digest = hashlib.sha256(repr(facts).encode()).hexdigest()[:32]
        if known := dict(self._cache.results(self._number, [digest])):
            return [Verdict(**each) for each in json.loads(known[digest])]
        verdicts = verify()
        self._cache.store(self._number, digest, json.dumps([asdict(each) for each in verdicts]).encode())
        return verdicts


_cache_for = cache(_VerdictCache)


def cached_verdicts(
    request: VerifyRequest, facts: object, verify: Callable[[], list[Verdict]]
) -> list[Verdict]:
    """`facts` must have a `repr` that shows all of them."""
    return _cache_for(request.seed).verdicts(facts, verify) if request.use_cache else verify()
