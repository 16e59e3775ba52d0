"""Quick pipelines go to a worker together, and still fail alone."""

import pytest

import fossil
from tests.support.toy_backend import Toy

NAMES = [f"p{number:02}" for number in range(24)]


@pytest.fixture
def toy(toy, monkeypatch):
    monkeypatch.setattr(Toy, "batch", 4)
    toy.write(**{name: f"rows = [Row('cs', {{'Instrs': {number}}})]" for number, name in enumerate(NAMES)})
    return toy


def test_each_pipeline_is_compiled_once_and_gets_its_own_rows(toy):
    assert fossil.run(toy.configuration, toy.corpus, jobs=2)["Instrs"].tolist() == list(range(24))
    assert sorted(toy.take_compiled()) == NAMES


@pytest.mark.parametrize(("program", "outcome"), [("os.abort()", "crash"), ("time.sleep(999)", "timeout")])
def test_a_failure_costs_only_its_own_row(toy, program, outcome):
    toy.write(p05=program)
    rows = fossil.run(toy.configuration, toy.corpus, jobs=1, timeout=1).set_index("pipeline")
    assert rows["outcome"].pop("p05.toy") == outcome
    assert rows["Instrs"].dropna().tolist() == [number for number in range(24) if number != 5]
    assert toy.take_compiled().count("p05") == 2
