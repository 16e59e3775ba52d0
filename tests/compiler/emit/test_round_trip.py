"""llvm-mc must assemble the text of real shaders to exactly their bytes."""

import os
from functools import cache

import pytest

from fossil.backends.state import compiler_pipeline
from fossil_compiler.isa.targets import TARGETS
from fossil_compiler.options import Options
from fossil_compiler.pipeline import compile_pipeline
from fossil_datasets import open_corpus
from fossil_spirv.errors import Unsupported
from tests.support import needs
from tests.support.machine import ALL_TARGETS, assemble


@cache
def pipelines():
    """The distinct ones of the captured and the bundled corpus."""
    items = open_corpus([needs.shared("corpus/sascha-willems")]).items + open_corpus().items
    distinct = {}
    for item in items:
        try:
            pipeline = compiler_pipeline(item.pipeline())
        except Unsupported:
            continue
        distinct.setdefault(repr(pipeline), (f"{item.app}/{item.name}", pipeline))
    return list(distinct.values())


MACHINES = [*((target, 64) for target in ALL_TARGETS), *((target, 32) for target in ALL_TARGETS[2:])]
STEP = 1 if os.environ.get("FOSSIL_DB_WHOLE_MATRIX") else 4 * len(MACHINES)


@pytest.mark.parametrize(("target", "wave"), MACHINES)
def test_corpus_assembles_to_the_same_bytes(target, wave, monkeypatch):
    share = pipelines()[MACHINES.index((target, wave)) % STEP :: STEP]
    for printer in ("format_function", "format_program"):  # a listing after every pass is slow
        monkeypatch.setattr(f"fossil_compiler.pipeline.{printer}", lambda _: "")
    shaders = [
        (name, shader)
        for name, pipeline in share
        for shader in compile_pipeline(pipeline, TARGETS[target], Options(wave=wave), listings=True)
    ]
    assert len(shaders) > 75
    texts = [
        shader.listings["asm"].replace("BB", f"S{number}_") for number, (_, shader) in enumerate(shaders)
    ]
    theirs, position = assemble("".join(texts), target, wave), 0
    for name, shader in shaders:
        assert theirs[position : (position := position + len(shader.code))] == shader.code, name
    assert position == len(theirs)
