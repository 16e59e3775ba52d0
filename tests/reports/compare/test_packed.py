import pytest

from fossil_reports.compare.comparer import compare
from fossil_reports.errors import ReportError
from tests.support.runs import run, shader

OWN, OTHER, OVERLAY = "a" * 16, "b" * 16, "c" * 16


def games(digests):
    rows = [("bloom", OWN, 10), ("bloom", OVERLAY, 20), ("hdr", OTHER, 30), ("hdr", OVERLAY, 40)]
    return run(
        *(
            shader(name, source=source, Instrs=count, **({"input_digest": source + name} if digests else {}))
            for source, name, count in rows
        )
    )


def instructions(before, after):
    [target] = compare(before, after).targets
    return sorted(
        zip(before.frame["Instrs"][target.before_rows], after.frame["Instrs"][target.after_rows], strict=True)
    )


def test_the_digest_says_which_application_a_pipeline_came_from():
    packed = run(shader(OVERLAY, source="bug", Instrs=1, input_digest="hdr" + OVERLAY))
    assert instructions(games(True), packed) == [(40, 1)]
    assert instructions(packed, games(True)) == [(1, 40)]


def test_without_digests_its_neighbours_do():
    packed = run(shader(OVERLAY, source="bug", Instrs=1), shader(OWN, source="bug", Instrs=2))
    assert instructions(games(False), packed) == [(10, 2), (20, 1)]


@pytest.mark.parametrize(
    "rows",
    [
        [shader(OVERLAY, source="bug", Instrs=1)],
        [shader(OWN, source="bug", Instrs=1, input_digest="optimised since")],
        [shader(OWN, source="sequel", Instrs=1), shader("d" * 16, source="sequel", Instrs=1)],
    ],
    ids=["in two applications", "another input", "another game"],
)
def test_what_may_be_another_pipeline_does_not_pair(rows):
    with pytest.raises(ReportError, match="no shader in common"):
        compare(games(True), run(*rows))


def test_a_loose_shader_pairs_with_the_hash_that_its_digest_gave():
    loose = run(
        shader("a.frag", Instrs=10, input_digest=OWN + "00"),
        shader("b.frag", Instrs=20, input_digest=OTHER + "00"),
    )
    assert instructions(loose, run(shader(OTHER, Instrs=1, input_digest="of the archive"))) == [(20, 1)]
