"""The records of Mesa's releases, and what becomes of a Mesa that has none."""

from dataclasses import replace

import pytest

import fossil
from fossil.backends.base import VerifyRequest
from fossil.backends.mesa.calibration import releases_for
from fossil.backends.mesa.verifier import verify_pipeline
from fossil.config.run_options import RunOptions
from fossil.running.building import built
from fossil.running.runner import run_task
from fossil.workers.tasks import Task
from fossil_check.drivers.radv import releases
from fossil_check.drivers.radv.releases import RELEASES, known_release, likely_releases
from tests.support import needs

OPEN = ("bda.comp", "view.frag", "dynamic-samples.foz")


class VerifyWithRecords(Task):
    """As if these were the only records, and the driver were newer than all."""

    def __init__(self, records):
        self.records = records

    def perform(self, compiler, content):
        releases.RELEASES[:], releases.FORESEEN[:] = self.records, []
        if not hasattr(compiler, "found"):
            compiler.found = releases_for((99, 0, 0), compiler.target, compiler.all_listings)
        content, request = compiler.as_compiled(content), VerifyRequest(0, False)
        return verify_pipeline(content, compiler.all_listings, compiler.target, compiler.found, request)


def statuses(configuration, records):
    needs.program("glslangValidator")
    options = RunOptions(
        corpus=[needs.shared(f"faults/open/{name}") for name in OPEN], targets=["navi31"], jobs=1
    )
    results = run_task(built([configuration], options)[0], options, VerifyWithRecords(records))
    return {(verdict.stage, verdict.status) for each in results for verdict in each.result}


@pytest.mark.parametrize(
    ("version", "since"),
    [((22, 3, 6), (0, 0)), ((25, 2, 99), (25, 0)), ((26, 1, 6), (26, 1)), ((26, 2, 0), (26, 2))],
)
def test_a_release_has_the_last_record_before_it(version, since):
    assert known_release(version).since == since


def test_main_and_newer_releases_must_be_calibrated():
    assert known_release((26, 1, 99)) is known_release((RELEASES[-1].since[0], 9, 0)) is None
    assert [each.since for each in likely_releases((26, 1, 99))][:2] == [(26, 1), (26, 2)]


def test_calibration_keeps_a_record_that_fits_and_refuses_one_that_does_not(cli):
    right = known_release((26, 1, 6))
    assert statuses(needs.mesa26(), [right]) == {("cs", "matched"), ("fs", "matched")}
    wrong = replace(right, compute_always_has_rings=False, fragment_state=3 << 4)
    assert statuses(needs.mesa26(), [wrong]) == {("cs", "unsupported"), ("fs", "unsupported")}


def test_the_newest_mesa_without_its_record_is_not_accused(cli):
    newest = needs.newest_mesa()
    assert statuses(newest, RELEASES[:-1]) == {("cs", "unsupported"), ("fs", "unsupported")}
    assert statuses(newest, RELEASES) == {("cs", "matched"), ("fs", "matched")}


@pytest.mark.parametrize("target", ["navi31", "gfx1201"])
def test_what_the_newest_mesa_changed(cli, target):
    corpus = [f"--corpus={needs.shared(f'faults/open/{name}')}" for name in (*OPEN, "descriptor-heap.foz")]
    done = cli("verify", needs.newest_mesa(), *corpus, "--target", target)
    assert "7 executed, 7 matched" in done.out and done.code == 0
    assert "2 not executed: a descriptor heap is not modelled" in done.err


def test_a_chip_by_the_shims_own_id(cli):
    corpus = needs.shared("faults/open/bda.comp")
    run = fossil.run(needs.mesa26(), corpus, ["ga102", "NOUVEAU_CHIPSET=172", "NOUVEAU_CHIPSET=124"], jobs=1)
    assert set(run["outcome"]) == {"ok"}
    assert run["code_hash"][0] == run["code_hash"][1] != run["code_hash"][2]


def test_the_newest_chips(cli):
    corpus = sorted(needs.shared("corpus/sascha-willems").glob("triangle.*"))  # a610 has no SPIR-V 1.5
    run = fossil.run(needs.newest_mesa(), corpus, ["gb202", "ad102", "a610", "nvl"])
    assert set(run["outcome"]) == {"ok"} and run["target"].nunique() == 4


def test_the_newest_mesa_masks_the_address_of_a_scalar_load(cli, tmp_path):
    needs.program("glslangValidator")
    (tmp_path / "address.comp").write_text("""#version 450
        #extension GL_EXT_buffer_reference : require
        layout(buffer_reference) readonly buffer From { uint x; };
        layout(binding = 0) buffer To { uint y; };
        layout(push_constant) uniform P { From from; };
        void main() { y = from.x; }""")
    result = cli("verify", needs.newest_mesa(), "--corpus", tmp_path / "address.comp", "--target", "navi31")
    assert "1 executed, 1 matched" in result.out
