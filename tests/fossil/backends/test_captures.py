"""Ray tracing, DXVK and YCbCr on Mesa 26, against what fossilize-replay reports for the same archives."""

import csv
import subprocess
import sys
import warnings
from collections import defaultdict
from copy import deepcopy

import pytest

import fossil
from fossil_datasets import open_corpus
from fossil_datasets.pack import write_archive
from fossil_reports.names.statistics import statistic_name
from tests.support import needs

SHADOWS = "captures/ray-tracing/shadows.4c29ce878441a51c.1.foz"


@pytest.mark.parametrize(
    ("target", "capture", "shaders"),
    [
        ("navi31", "ray-tracing", 28),
        ("dg2", "ray-tracing", 43),
        ("navi21", "dxvk", 3),
        ("navi21", "ycbcr", 1),
    ],
)
def test_every_row_equals_fossilize_replays(cli, tmp_path, target, capture, shaders):
    expected = needs.shared(f"expected/mesa26/{target}-{capture}.csv")
    corpus = needs.shared(f"captures/{capture}")
    assert cli("run", needs.mesa26(), "--corpus", corpus, "--target", target, "-o", "run.parquet").code == 0
    frame = fossil.load(tmp_path / "run.parquet")
    assert frame["outcome"].tolist() == ["ok"] * shaders

    # Read without our importer.
    theirs = defaultdict(list)
    for row in csv.DictReader(expected.read_text().splitlines()):
        titles = [title for title in list(row)[7:] if statistic_name(title)]
        theirs[row["Pipeline hash"]].append({statistic_name(title): float(row[title]) for title in titles})
    columns = list(next(iter(theirs.values()))[0])
    ours = {name: rows[columns].to_dict("records") for name, rows in frame.groupby("pipeline")}
    if "Mesa 26.1.6" not in (compiler := frame.attrs["targets"][target]["compiler"]):
        assert ours.keys() == theirs.keys()
        warnings.warn(f"Debian now serves {compiler}, so only keys and columns were compared", stacklevel=1)
        return
    assert ours == theirs
    assert f"Totals from 0 (0.00% of {shaders}) affected" in cli("report", expected, "run.parquet").out


def test_explain_shows_the_second_miss_shader(cli):
    wide = f"{needs.mesa26()} RADV_PERFTEST=rtwave64"
    assert (
        cli("compare", wide, needs.mesa26(), "--corpus", needs.shared(SHADOWS), "--target", "navi31").code
        == 0
    )
    first, second = (cli("explain", f"shadows/b6b47482421eb640/{stage}") for stage in ("miss", "miss#2"))
    assert (first.code, second.code) == (0, 0)
    diffs = [each.out.partition("\n@@")[2].partition("To see this again")[0] for each in (first, second)]
    assert "" != diffs[1] != diffs[0]
    assert "of 2) affected" in cli("report", "--stage", "miss").out


def test_a_ray_tracing_pipeline_that_the_driver_would_crash_on(tmp_path):
    [item] = open_corpus([needs.shared(SHADOWS)]).items
    deep, stray = deepcopy(item.pipeline()), deepcopy(item.pipeline())
    deep.record.info["maxPipelineRayRecursionDepth"] = 99
    stray.record.info["groups"][0]["generalShader"] = 4
    write_archive(tmp_path / "deep.foz", [deep])
    write_archive(tmp_path / "stray.foz", [stray])
    rows = fossil.run(needs.mesa26(), tmp_path, "navi31", jobs=1)
    assert rows["outcome"].tolist() == ["unsupported", "error"]
    assert "maxRayRecursionDepth is 31" in rows["message"][0]
    assert "names stage 4" in rows["message"][1]


def test_a_device_without_ray_tracing_says_so():
    [row] = fossil.run(needs.mesa25(), needs.shared(SHADOWS), "vega10").itertuples()
    assert (row.outcome, "the device lacks" in row.message) == ("unsupported", True)


def test_packed_pipelines_pair_with_the_run_that_they_came_from(cli, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/rays.foz").symlink_to(needs.shared(SHADOWS))
    (tmp_path / "in/heap.comp").symlink_to(needs.shared("faults/shaders/heap.comp"))
    needs.program("glslangValidator")
    assert cli("corpus", "pack", "in", "--pipeline", "rays/b6b4", "-o", "out/bug.foz").code == 0
    assert cli("corpus", "pack", "in", "--pipeline", "heap.comp", "-o", "out/loose.foz").code == 0
    for corpus in ("in", "out"):
        cli("run", needs.mesa26(), "--corpus", corpus, "--target", "navi31", "-o", f"{corpus}.parquet")
    assert "Totals from 0 (0.00% of 6) affected" in cli("report", "in.parquet", "out.parquet").out


def test_a_run_does_not_pay_for_importing_pandas(tmp_path):
    words = ["run", needs.mesa26(), "--corpus", needs.shared("captures/ycbcr"), "-o", tmp_path / "a.parquet"]
    done = subprocess.run([sys.executable, "-X", "importtime", "-m", "fossil", *words], capture_output=True)
    assert (done.returncode, b" pyarrow\n" in done.stderr, b" pandas\n" in done.stderr) == (0, True, False)
