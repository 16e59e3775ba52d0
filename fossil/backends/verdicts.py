"""The cache of verdicts. One is kept by all that it depends on, whatever options made the code."""

import hashlib
import json
import pickle
import sys
import zlib
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import asdict
from functools import cache
from importlib.metadata import version

from fossil.backends.base import VerifyRequest
from fossil.cache.database import open_cache
from fossil.cache.identity import digest_of
from fossil.cache.own_code import own_digests
from fossil_check.judge.hunt import Pair
from fossil_check.judge.sides import Code
from fossil_check.verdict import Verdict
from fossil_check.workloads.references import References
from fossil_spirv.pipeline import Stage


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
_references_for = cache(References)


def packed(code: Code) -> bytes:
    """For `VerifyRequest.control`."""
    return zlib.compress(pickle.dumps(code), 1)


def verdicts_on(code: Code, stages: Sequence[Stage], request: VerifyRequest, facts: object) -> list[Verdict]:
    """`facts` are all of the code that the verdicts depend on, and must have a `repr` that shows them."""
    control: Code | None = pickle.loads(zlib.decompress(request.control)) if request.control else None
    search = request.seed, request.budget

    def verify() -> list[Verdict]:
        check = Pair(control, code, *search) if control else code.check(_references_for(*search))
        return [check.verdict(stage) for stage in stages]

    if not request.use_cache:
        return verify()
    return _cache_for(request.seed).verdicts((search, (code, control, stages) if control else facts), verify)
