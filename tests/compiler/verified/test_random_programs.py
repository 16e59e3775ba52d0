"""Random structured programs through the whole compiler, its validators and verify."""

import os
from dataclasses import replace

import pytest

from fossil_check.drivers.builtin.verifier import Verifier
from tests.support.matching import assert_matches
from tests.support.random_programs import random_program
from tests.support.sources import glsl, optimised

SEEDS = int(os.environ.get("FOSSIL_DB_RANDOM_PROGRAMS", "4"))
MACHINES = (
    ("gfx803", 64), ("gfx1100", 64), ("gfx900", 64), ("gfx1100", 32), ("gfx1010", 64), ("gfx1030", 32),
    ("gfx1030", 64), ("gfx1010", 32),
)  # fmt: skip


def assert_matches_on(turn, shader, verifier, **options):
    gpu, wave = MACHINES[turn % len(MACHINES)]
    assert_matches(shader, [gpu], verifier, wave=wave, **options)


@pytest.mark.parametrize("stage", ["cs", "fs", "vs"])
@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_program(seed, stage):
    shader = glsl(stage, random_program(seed, stage))
    if seed % 3 == 2:
        shader = replace(shader, spirv=optimised(shader.spirv))
    verifier = Verifier()
    assert_matches_on(seed + 4 * (stage == "cs"), shader, verifier)
    assert_matches_on(seed + 1 + 4 * (stage == "vs"), shader, verifier, max_vgprs=12, max_sgprs=24)


@pytest.mark.parametrize("stage", ["cs", "fs"])
@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_program_on_16_bit_vectors(seed, stage):
    shader = glsl(stage, random_program(seed, stage, size=16, vectors16=True))
    verifier = Verifier()
    assert_matches_on(seed + 1, shader, verifier)
    assert_matches_on(seed + 3 * (stage == "cs"), shader, verifier, max_vgprs=12)


def test_an_argument_spilled_in_a_later_round_waits_for_the_scratch_descriptor():
    assert_matches(glsl("cs", random_program(33, "cs")), ["gfx1010"], max_vgprs=12, max_sgprs=24)
