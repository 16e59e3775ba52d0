"""Every back end takes every name of each chip that it has."""

import json
from pathlib import Path

import pytest

import fossil
from fossil import backends
from fossil.config.configuration import from_words, split_words
from fossil_reports.names.chips import CHIPS, other_names, processor_of, target_name
from tests.support import needs


def names_of(chip):
    return [spelling for name in (chip, *other_names(chip)) for spelling in (name, name.upper())]


def backend(text):
    return backends.create(from_words(split_words(text)))


@pytest.mark.parametrize(
    "configuration",
    [
        lambda: "builtin",
        needs.mesa22,
        needs.mesa25,
        needs.mesa26,
        lambda: f"llc path={needs.program('llc-22')}",
    ],
    ids=["builtin", "mesa22", "mesa25", "mesa26", "llc"],
)
def test_every_name_of_a_listed_chip_gives_its_rows(configuration):
    chosen = backend(configuration())
    chips = [target.name for target in chosen.known_targets()]
    assert "navi21" in chips
    for chip in chips:
        assert chosen.targets(names_of(chip)) == [chip]


def test_llvm_knows_each_processor(tmp_path):
    llc = f"llc path={needs.program('llc-22')}"
    listed = {target.name for target in backend(llc).known_targets()}
    assert {target_name(chip.processor) for chip in CHIPS.values() if chip.processor} <= listed
    (tmp_path / "one.ll").write_text("define amdgpu_cs void @main() { ret void }")
    run = fossil.run(llc, tmp_path, ["navi31", "GFX1100", "sienna_cichlid", "navi48", "polaris10"], jobs=1)
    assert list(zip(run.target, run.outcome, strict=True)) == [
        (chip, "ok") for chip in ("navi31", "navi21", "gfx1201", "polaris10")
    ]


def test_a_command_gets_the_chip_and_its_processor(cli):
    Path("in").write_text("")
    Path("tell.sh").write_text(f"echo $1 $2 >> told; echo '{json.dumps({'Instrs': 1})}'")
    script = "command run='sh tell.sh {target} {processor} {input}'"
    assert cli("run", script, "--corpus", "in", "--target", "navi31,gfx1030,gfx942,dg2", "-j1").code == 0
    told = sorted(Path("told").read_text().splitlines())
    assert told == ["dg2 dg2", "gfx942 gfx942", "navi21 gfx1030", "navi31 gfx1100"]


def test_a_name_means_one_chip():
    for chip in CHIPS:
        assert {target_name(name) for name in names_of(chip)} == {chip}
    assert (target_name("gfx803"), processor_of("polaris11")) == ("fiji", "gfx803")
