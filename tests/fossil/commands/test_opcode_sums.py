"""The opcode table against each driver's own count of instructions."""

from pathlib import Path

import pytest

from fossil.commands.explain.choice import run_keys
from fossil.commands.explain.extracts import Extract
from fossil.commands.explain.instructions import Part, opcode_counts, total
from fossil.commands.explain.recompile import extracts_of
from fossil.results.importers import load_results
from tests.support import needs

# What the driver may count beyond its listing, by stage. docs/explain.md gives the reasons.
UNLISTED = {"dg2": {"fs": range(2)}, "g13g": {"fs": range(1, 40)}}


@pytest.mark.parametrize("target", ["navi31", "gfx1201", "dg2", "bmg", "a750", "ga102", "g13g", "builtin"])
def test_the_sum_is_the_drivers_count(cli, target):
    compiler = (
        ["builtin", "--target", "navi31"]
        if target == "builtin"
        else [needs.recent_mesa(), "--target", target]
    )
    corpus = needs.shared("corpus/sascha-willems")
    assert cli("run", *compiler, "--corpus", corpus, "--sample", 12, "-o", "run.parquet").code == 0
    run = load_results(Path("run.parquet"))
    frame = run.frame[run.frame["outcome"] == "ok"]
    found = extracts_of(run, list(run_keys(frame)), Extract(opcode_counts))
    assert len(found) > 12
    for key, row in zip(run_keys(frame), frame.to_dict("records"), strict=True):
        *_, counts = found[key].values()
        assert row["Instrs"] - total(counts) in UNLISTED.get(target, {}).get(row["stage"][:2], [0]), key
        assert total(counts, Part.PREAMBLE) == row.get("Preamble inst", 0), key
