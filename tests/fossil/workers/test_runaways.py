"""A compiler with an endless loop is stopped after a few timeouts."""

import re
import shlex

import pytest

from tests.support import toy_repository

toy, own_git = toy_repository.toy, toy_repository.own_git
LIMITS = "--timeout", "1.5", "-j", "2"


@pytest.fixture
def looping(toy):
    """Three commits on `main`, of which the second never ends."""
    toy.edit(**{f"more{number}": 1 for number in range(20)})
    for name in toy.costs:
        (toy.folder / f"inputs/{name}.in").write_text(name)
    toy.commit("toy: take more inputs")
    toy.git("switch", "-qc", "topic")
    toy.change("toy: shrink a", a=90)
    with (toy.root / "compiler.sh").open("a") as script:
        script.write("exec sleep 1000\n")
    bad = toy.commit("toy: loop")
    toy.change("toy: shrink b", b=190)
    return bad


def test_compare_stops_and_points_to_debug(cli, toy, looping):
    done = cli("compare", "toy rev=main", "toy", *LIMITS)
    assert (done.code, done.out, "3 pipelines that compiled quickly before" in done.err) == (2, "", True)
    assert len(toy.take("compiled")) < 24 + 8
    command = shlex.split(re.search(r"fossil-db (debug .*) --under", done.err)[1])
    assert command[3] == f"toy rev={toy.git('rev-parse', 'HEAD')[:12]}"
    command[3] = "toy rev=main"
    assert "Instrs" in cli(*command).out


def test_bisect_finds_the_loop(cli, toy, looping):
    done = cli("bisect", "main..HEAD", "toy", "--fail-on", "lost", *LIMITS)
    assert done.out.startswith(f"First bad commit: {looping}\n"), done.err
    assert len(toy.take("compiled")) < 24 + 24


def test_what_was_slow_before_may_time_out(cli, toy, looping):
    done = cli("compare", "toy", "toy SIDE=after", "--timeout", "0.05", "-j", "8")
    assert ("may loop" in done.err, "nothing compiled" in done.err) == (False, True)
