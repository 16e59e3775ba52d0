"""Made pipelines on real drivers, which remove whatever a companion does not keep alive."""

import re

import pytest

import fossil
from fossil.config.run_options import RunOptions
from fossil.revisions.resolving import build_configuration
from fossil.running.runner import run_task
from fossil.workers.tasks import CompileWithListings
from fossil_datasets.extract import extract
from tests.support import needs
from tests.support.archives import own_spirv, sample_pipelines

STATISTICS = ["stage", "code_hash", "Instrs", "VGPRs"]


@pytest.fixture
def samples(tmp_path):
    folder = tmp_path / "samples"
    folder.mkdir()
    for name, pipeline in sample_pipelines().items():
        (folder / f"{name}.spv").write_bytes(own_spirv(pipeline))
    return folder


@pytest.mark.parametrize(("driver", "primitive_id"), [(needs.mesa22, 0), (needs.mesa25, 1)])
def test_inputs_and_outputs_stay_alive(driver, primitive_id, samples):
    options = RunOptions(
        corpus=[samples / "wide.vert.spv", samples / "half.frag.spv"], targets=["vega10"], jobs=1
    )
    assembly = {
        (result.item.name, listing.stage): listing.text
        for result in run_task(build_configuration(driver()), options, CompileWithListings())
        for listing in result.result[1]
    }
    vertex, fragment = assembly["wide.vert.spv", "vs"], assembly["half.frag.spv", "fs"]
    exported = [
        operand for line in re.findall(r"exp param\d+ ([^;]*)", vertex) for operand in line.split(",")
    ]
    assert sum("v" in operand for operand in exported) == 3 + 1 + 2 + 1 + 4 + primitive_id
    assert len(re.findall(r"v_interp_p2", fragment)) == 2
    assert "v_cvt_f32_f64" in fragment
    assert "9e3779b1" not in (vertex + fragment).lower(), "a companion's arithmetic moved across"


def test_every_stage_compiles_and_packs_to_the_same_rows(cli, samples, tmp_path):
    loose = fossil.run(needs.mesa25(), samples, "navi21", jobs=1)
    assert list(loose["outcome"]) == ["ok"] * 10
    assert {"vs_tcs", "tes", "vs_gs", "mesh"} < set(loose["stage"])
    assert cli("corpus", "pack", samples, "-o", "packed").code == 0
    packed = fossil.run(needs.mesa25(), tmp_path / "packed", "navi21", jobs=1, cache=False)
    assert sorted(packed[STATISTICS].values.tolist()) == sorted(loose[STATISTICS].values.tolist())


def test_captured_modules_compile_as_loose_files(tmp_path):
    for archive in needs.shared("corpus/sascha-willems").iterdir():
        extract(archive, tmp_path, pytest.fail)
    rows = fossil.run(needs.radv(), tmp_path)
    assert list(rows["outcome"]) == ["ok"] * 234
