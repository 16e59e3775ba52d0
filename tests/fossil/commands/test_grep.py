"""`grep`, `explain --all` and the Python API's listings, held to the listings that `explain` reads."""

import re
from collections import Counter
from pathlib import Path

import pytest

import fossil
from fossil.commands.explain.instructions import opcode_counts
from fossil.commands.explain.listing import code_lines
from fossil_datasets.corpus import BUNDLED
from tests.support import needs

BLOOM = "corpus/sascha-willems/bloom.f93c6e96adcd7946.1.foz"


def hits(out):
    return [
        (name, int(times), int(lines))
        for times, lines, name in re.findall(r"^ +(\d+) +(\d+)  (.*)", out, re.M)
    ]


@pytest.mark.parametrize(
    ("pattern", "words", "listing"),
    [("v_mul_f32", [], "Assembly"), (r"fmul .*\n.* fadd", ["--listing", "nir"], "NIR Shader(s)")],
)
def test_counts_are_those_of_explains_listings(cli, pattern, words, listing):
    corpus = ["--corpus", needs.shared(BLOOM), "--sample", 2, "-j", 1]
    done = cli("grep", pattern, needs.radv(), *corpus, *words, "-o", "found")
    assert done.code == 0, done.err
    run = fossil.run("radv", needs.shared(BLOOM), sample=2, jobs=1)
    comparison, expected = fossil.compare(run, run), []
    for row in run.itertuples():
        name = f"bloom/{row.pipeline}/{row.stage}"
        lines = code_lines(comparison.explain(name).after[listing])
        if times := len(re.findall(pattern, "\n".join(lines))):
            expected.append((name, times, len(lines)))
            assert Path("found/navi10", f"{name}.txt").read_text().splitlines() == lines
    assert hits(done.out) == sorted(expected, key=lambda hit: (hit[2], hit[0])) != []
    assert done.out.startswith(f"{sum(hit[1] for hit in expected)} matches in {len(expected)} (")


@pytest.mark.parametrize("pattern", ["^v_", r"^\s+v_", r"^v_add .*\nv_mul|^v_sub"])
def test_indentation_is_optional(cli, pattern):
    Path("in").mkdir()
    Path("in/a").write_text(r'{"assembly": "BB0:\n\tv_add v0\n\ts_mov v_\n\tv_sub v1"}')
    out = cli("grep", pattern, "command run='cat {input}'", "--corpus", "in", "-j", 1).out
    assert out.startswith("1 match in 1 " if "|" in pattern else "2 matches in 1 ")


def test_what_was_not_searched_is_said(cli, tmp_path):
    (tmp_path / "in").mkdir()
    outputs = {"a": '{"assembly": "s_nop 0", "stage": "../../.."}', "b": '{"Instrs": 1}', "c": "rubbish"}
    for name, text in outputs.items():
        (tmp_path / "in" / name).write_text(text)
    words = ["command run='cat {input}'", "--corpus", "in", "-j", 1]
    assert cli("grep", "S_NOP", "-i", *words, "-o", "out/found").out.splitlines()[:2] == [
        "1 match in 1 (100.00% of 1) shaders (Assembly)",
        "Not searched: 1 pipeline (error), 1 shader without that listing",
    ]
    assert len(list(tmp_path.glob("out/found/**/*.txt"))) == 1
    nothing = cli("grep", "v_add", *words)
    assert (nothing.code, nothing.out.startswith("0 matches in 0 ")) == (0, True)
    for bad, message in (
        (["v[0"], "cannot read the pattern"),
        (["a", "--listing", "NIR"], "one of: Assembly"),
    ):
        done = cli("grep", *bad, *words)
        assert (done.code, message in done.err) == (2, True)


def test_a_pattern_that_backtracks_is_refused_at_the_first_listing(cli):
    Path("in").mkdir()
    for number in range(8):
        Path(f"in/{number}").write_text(f'{{"assembly": "s_nop {"1" * 60}"}}')
    Path("log.sh").write_text('echo >>compiled; cat "$1"')
    words = ["command run='sh log.sh {input}'", "--corpus", "in", "-j", 1, "--timeout", 2]
    done = cli("grep", r"(\d+)+x", *words)
    assert (done.code, done.out, "the pattern backtracks" in done.err) == (2, "", True)
    assert len(Path("compiled").read_text()) <= 2


def test_mad16_turns_multiplies_and_adds_into_fused_ones(cli):
    corpus = ["--corpus", BUNDLED / "ml.foz", "--sample", 4, "-j", 1]
    assert cli("compare", "builtin mad16=off", "builtin", *corpus).code == 0
    done = cli("explain", "--all")
    assert done.code == 0, done.err
    changes = {
        name: int(change) for name, change in re.findall(r"^  (\w+) .* ([-+]?\d+)  in ", done.out, re.M)
    }
    kinds = Counter()
    for name, change in changes.items():
        kinds[re.sub(r"v_(pk_)?(mul|add|fma|mad|mac)\w*_f16", r"\2", name)] += change
    assert kinds["mul"] < 0 > kinds["add"]
    assert kinds["fma"] + kinds["mad"] + kinds["mac"] > 0

    comparison = fossil.compare(
        *(next(Path("fossil-runs").glob(f"*/{side}.parquet")) for side in ("before", "after"))
    )
    summed = Counter()
    for row in comparison.shaders.query("affected").itertuples():
        shader = comparison.explain(f"{row.app}/{row.pipeline}/{row.stage}")
        summed.update(opcode_counts(shader.after["asm"]))
        summed.subtract(opcode_counts(shader.before["asm"]))
    assert {name: each for name, each in changes.items() if each} == {
        name: each for (_, name), each in summed.items() if each
    }
    assert shader.diff().startswith("@@ ")
    assert shader.diff() in cli("explain", shader.name).out
    assert shader.diff() in repr(shader)


def test_a_comparison_in_a_notebook():
    folder = Path(__file__).parents[1] / "released-runs" / "format-1"
    before, after = (
        fossil.load(folder / f"{side}.parquet").assign(target="<b>") for side in ("before", "after")
    )
    comparison = fossil.compare(before, after)
    assert "fossil-db (&lt;b&gt;):" in comparison._repr_html_()
    assert "<b>" not in comparison._repr_html_()
    figure = comparison.plot("curve", stats=["Instrs", "VGPRs"])
    assert len(figure.axes) == 2
    assert figure._repr_png_().startswith(b"\x89PNG")
