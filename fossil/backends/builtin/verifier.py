"""Verification in a worker. A verdict is cached by SPIR-V, state and code, whatever options made the code."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from fossil.cache.database import open_cache
from fossil_compiler import check, spirv
from fossil_compiler.check.verdict import Verdict
from fossil_compiler.check.verify import Verifier
from fossil_compiler.interface import CompiledShader, Pipeline


def _sources() -> Iterator[bytes]:
    """All that a verdict depends on, besides its shader."""
    yield np.__version__.encode()
    files = [path for path in Path(check.__file__).parent.rglob("*") if path.suffix in (".py", ".txt")]
    files += [Path(spirv.__file__).with_name(name) for name in ("reader.py", "enums.py")]
    yield from (path.read_bytes() for path in sorted(files))


def _digest(pipeline: Pipeline, shader: CompiledShader, compiled: Sequence[CompiledShader]) -> str:
    """A fragment shader's verdict also depends on the vertex shader that feeds it, though not on its code."""
    stage = shader.shader.stage
    feeding = [(each.shader, each.launch) for each in compiled if (each.shader.stage, stage) == ("vs", "fs")]
    state = replace(pipeline, shaders=(), color_targets=pipeline.color_targets if stage == "fs" else None)
    facts = (
        state,
        shader.shader,
        shader.target,
        shader.code,
        shader.launch,
        feeding if pipeline.linked else (),
    )
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:32]


class CachedVerifier:
    def __init__(self, seed: int, use_cache: bool) -> None:
        self._verifier = Verifier(seed)
        self._open = ExitStack()  # for the life of the worker
        self._cache = self._open.enter_context(open_cache(required=False)) if use_cache else None
        key = hashlib.sha256(b"".join(_sources()) + b"%d" % seed).hexdigest()
        self._number = self._cache.register(key, f"verify (seed {seed})") if self._cache else 0

    def verify(self, pipeline: Pipeline, compiled: Sequence[CompiledShader]) -> list[Verdict]:
        if self._cache is None:
            return self._verifier.verify(pipeline, compiled)
        verdicts = []
        for shader in compiled:
            digest = _digest(pipeline, shader, compiled)
            if known := dict(self._cache.results(self._number, [digest])):
                verdicts.append(Verdict(**json.loads(known[digest])))
            else:
                verdicts.append(self._verifier.verdict(pipeline, shader, compiled))
                self._cache.store(self._number, digest, json.dumps(asdict(verdicts[-1])).encode())
        return verdicts
