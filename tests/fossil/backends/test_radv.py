"""The real drivers, against what fossilize-replay reports for the same archives."""

import csv
import json
import re
import shlex
import shutil

import pytest

import fossil
from fossil.config.run_options import RunOptions
from fossil.revisions.resolving import build_configuration
from fossil.running.runner import run_task
from fossil.workers.tasks import CompileWithListings
from fossil_datasets import app_name, open_corpus, source_name
from fossil_reports.names.stages import stage_name
from fossil_reports.names.statistics import FIXED_COLUMNS, statistic_name
from tests.support import needs

BLOOM = "corpus/sascha-willems/bloom.f93c6e96adcd7946.1.foz"


def expected_rows(name, app=None):
    """Read without our importer."""
    rows = {}
    with needs.shared(f"expected/{name}.csv").open() as file:
        for values in csv.reader(file):
            if values[0] == "Database":
                header = values
                continue
            row = dict(zip(header, values, strict=True))
            key = (
                app_name(source_name(row["Database"])),
                row["Pipeline hash"],
                stage_name(row["Executable name"]),
            )
            statistics = {statistic_name(name): int(row[name]) for name in header[7:] if statistic_name(name)}
            if app in (None, key[0]):
                rows[key] = statistics | {"code_hash": row["Hash"]}
    return rows


def ok_rows(frame):
    columns = ["code_hash", *frame.columns[len(FIXED_COLUMNS) :].drop("input_digest")]
    return frame[frame["outcome"] == "ok"].set_index(["app", "pipeline", "stage"])[columns].to_dict("index")


@pytest.mark.parametrize(
    ("driver", "corpus", "target", "expected", "ok", "unsupported"),
    [
        (needs.mesa22, "sascha-willems", "navi10", "mesa22-navi10", 420, 0),
        (needs.mesa22, "sascha-willems", "gfx900", "mesa22-vega10", 423, 0),
        (needs.mesa25, "sascha-willems", "navi10", "mesa25-navi10", 418, 0),
        (needs.mesa25, "zink", "navi21", "mesa25-navi21-zink", 22, 33),
        (needs.mesa25, "libraries", "navi21", "mesa25-navi21-libraries", 12, 0),
    ],
)
def test_every_statistic_and_hash_equals_fossilize_replays(driver, corpus, target, expected, ok, unsupported):
    frame = fossil.run(driver(), needs.shared(f"corpus/{corpus}"), target)
    assert sorted(frame["outcome"]) == ["ok"] * ok + ["unsupported"] * unsupported
    assert ok_rows(frame) == expected_rows(expected)
    assert all("VK_FORMAT_X8_D24_UNORM_PACK32" in message for message in frame["message"].dropna())


def test_the_main_command_prints_exactly_the_block(cli):
    corpus = needs.shared("corpus/sascha-willems")
    done = cli(
        "compare", f"{needs.mesa22()} ACO_DEBUG=nosched", "radv", "--corpus", corpus, "--target", "navi10"
    )
    report = needs.shared("expected/report-nosched.txt").read_text()
    assert (done.code, done.out) == (
        0,
        "fossil-db (navi10):\n" + re.search(r"Totals from.*\n(.+\n)+", report)[0],
    )
    assert cli("report").out == done.out


def test_an_old_driver_refuses_a_new_capture_without_crashing(cli):
    done = cli(
        "run",
        needs.mesa22(),
        "--corpus",
        needs.shared("corpus/zink"),
        "--target",
        "navi21",
        "-o",
        "z.parquet",
    )
    assert fossil.load("z.parquet")["outcome"].tolist() == ["unsupported"] * 44
    assert (done.code, done.out) == (2, "")
    assert "nothing compiled" in done.err
    assert "44 unsupported: the device lacks extendedDynamicState3" in done.err


def test_through_the_shim(monkeypatch):
    monkeypatch.setenv("RADV_FORCE_FAMILY", "fiji")
    shim = shlex.quote(f"shim={needs.mesa25_libraries()}/libamdgpu_noop_drm_shim.so")
    frame = fossil.run(f"{needs.mesa25()} {shim}", needs.shared(BLOOM))
    assert "Null" not in frame.attrs["targets"]["navi10"]["device"]
    assert ok_rows(frame) == expected_rows("mesa25-navi10", "bloom")


def test_a_manifest_leads_to_its_own_library_and_not_the_installed_one():
    folder = needs.mesa25_libraries()
    manifest = folder.parents[1] / "share/vulkan/icd.d/radeon_icd.json"
    assert "/" not in json.loads(manifest.read_text())["ICD"]["library_path"]
    words = ["radv", f"icd={manifest}", f"LD_PRELOAD={folder}/libdrm.so.2:{folder}/libdrm_amdgpu.so.1"]
    assert (
        "25.0.7" in fossil.run(shlex.join(words), needs.shared(BLOOM)).attrs["targets"]["navi10"]["compiler"]
    )


def test_a_real_crash_costs_one_pipeline():
    archive = needs.shared("corpus/sascha-willems/computecullandlod.f93c6e96adcd7946.1.foz")
    frame = fossil.run(f"{needs.mesa22()} RADV_DEBUG=llvm", archive)
    [message] = frame["message"][frame["outcome"] == "crash"]
    assert message.startswith("SIG")
    assert (frame["outcome"] == "ok").sum() == len(frame) - 1 >= 3


def test_vulkan_takes_the_device_that_it_finds():
    needs.mesa22()
    frame = fossil.run("vulkan device=radv RADV_FORCE_FAMILY=vega10", needs.shared(BLOOM))
    assert set(frame["target"]) == {"vega10"}
    assert ok_rows(frame) == expected_rows("mesa22-vega10", "bloom")


def test_listings_come_with_the_recorded_code():
    expected = expected_rows("mesa22-navi10", "bloom")
    options = RunOptions(corpus=[needs.shared(BLOOM)], sample=2)
    for result in run_task(build_configuration(needs.mesa22()), options, CompileWithListings()):
        rows, listings = result.result
        for row in rows:
            assert row.code_hash == expected["bloom", result.item.name, row.stage]["code_hash"]
            first, *_, last = [listing for listing in listings if listing.stage == row.stage]
            assert "NIR" in first.name
            assert last.name == "Assembly"
            assert "s_endpgm" in last.text


def test_loose_modules_get_one_row_each(tmp_path):
    for item in open_corpus([needs.shared("corpus/sascha-willems")]).items:
        for stage in item.pipeline().stages():
            (tmp_path / f"{stage.info['module']}.{stage.name}.spv").write_bytes(stage.spirv)
    frame = fossil.run(needs.radv(), tmp_path)
    assert set(frame["outcome"]) == {"ok"}
    shaders = frame[frame["stage"] != "gs_copy"]
    assert len(shaders) == shaders["pipeline"].nunique() == len(list(tmp_path.iterdir()))
    assert all(
        name.split(".")[1] in stage.split("_") for name, stage in shaders[["pipeline", "stage"]].values
    )


def test_a_damaged_entry_is_named_and_costs_only_its_pipelines(tmp_path):
    data = bytearray(needs.shared(BLOOM).read_bytes())
    data[data.index(b"%024x" % 4) + 70] ^= 0xFF
    (tmp_path / "bloom.foz").write_bytes(data)
    frame = fossil.run(needs.radv(), tmp_path)
    assert set(frame["outcome"]) == {"ok", "error"}
    assert all("bloom.foz" in message and "damaged" in message for message in frame["message"].dropna())


@pytest.mark.parametrize(
    ("arguments", "cause", "cure"),
    [
        (["radv", "--target", "navi99"], "has no navi99", "fiji, stoney"),
        (["radv icd=nothing.json"], "icd=nothing.json", "no such file"),
        (["radv icd=text.json"], "not a driver manifest", "library_path"),
        (["vulkan icd=text.so"], "cannot load the driver", "LD_LIBRARY_PATH"),
        (["vulkan icd=library.so"], "not a Vulkan driver", "libvulkan_radeon.so"),
        (["radv XDG_DATA_DIRS=/nowhere"], "RADV is not installed", "mesa-vulkan-drivers"),
        (["radv icd={lavapipe}"], "is not RADV", "libvulkan_radeon.so"),
        (["radv RADV_FORCE_FAMILY=fiji"], "RADV_FORCE_FAMILY", "--target"),
        (["vulkan icd={lavapipe}"], "lacks VK_KHR_pipeline_executable_properties", "use `radv`"),
        (["vulkan device=geforce9"], "device=geforce9", "llvmpipe"),
        (["vulkan RADV_FORCE_FAMILY=fiji", "--target", "vangogh"], "no device is a vangogh", "leave out"),
    ],
)
def test_a_bad_set_up_gets_one_message(cli, tmp_path, arguments, cause, cure):
    needs.mesa22()
    folder = needs.mesa25_libraries()
    for name in ("text.json", "text.so"):
        (tmp_path / name).write_text("[]")
    shutil.copy(folder / "libdrm.so.2", tmp_path / "library.so")
    lavapipe = f"/usr/lib/{folder.name}/libvulkan_lvp.so"
    done = cli("run", arguments[0].format(lavapipe=lavapipe), *arguments[1:], "--corpus", needs.shared(BLOOM))
    assert (done.code, done.out) == (2, "")
    assert done.err.startswith("fossil-db: error: ")
    assert cause in done.err
    assert cure in done.err


def test_doctor_really_loads_each_compiler(cli, monkeypatch):
    needs.mesa22()
    assert re.search(r"^radv +ok .*\n +radv Mesa 22\.3\.6 on .*NAVI10", cli("doctor").out, re.MULTILINE)
    monkeypatch.setenv("XDG_DATA_DIRS", "/nowhere")
    done = cli("doctor")
    assert done.code == 0
    assert re.search(r"^radv +missing .*\n.*mesa-vulkan-drivers", done.out, re.MULTILINE)
