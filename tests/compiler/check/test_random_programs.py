"""Random structured programs through the whole compiler, its validators and verify."""

import os
from dataclasses import replace

import pytest

from fossil_compiler.check.verify import Verifier
from tests.compiler.check.matching import GPUS, assert_matches
from tests.compiler.check.programs import random_program
from tests.compiler.check.sources import glsl, optimised

SEEDS = int(os.environ.get("FOSSIL_DB_RANDOM_PROGRAMS", "4"))


@pytest.mark.parametrize("stage", ["cs", "fs", "vs"])
@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_program(seed, stage):
    shader = glsl(stage, random_program(seed, stage))
    if seed % 3 == 2:
        shader = replace(shader, spirv=optimised(shader.spirv))
    verifier = Verifier()
    assert_matches(shader, [GPUS[seed % 4]], verifier)
    assert_matches(shader, [GPUS[(seed + 1) % 4]], verifier, max_vgprs=12, max_sgprs=24)


@pytest.mark.parametrize("stage", ["cs", "fs"])
@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_program_on_16_bit_vectors(seed, stage):
    shader = glsl(stage, random_program(seed, stage, size=16, vectors16=True))
    verifier = Verifier()
    assert_matches(shader, [GPUS[1 + seed % 3]], verifier)
    assert_matches(shader, [GPUS[1 + (seed + 1) % 3]], verifier, max_vgprs=12)


def test_an_argument_spilled_in_a_later_round_waits_for_the_scratch_descriptor():
    assert_matches(glsl("cs", random_program(33, "cs")), ["gfx1010"], max_vgprs=12, max_sgprs=24)
