"""Five vendors on Mesa 26, against what fossilize-replay reports for the same archives."""

import csv
import re
import shlex
import shutil
import warnings

import pytest

import fossil
from fossil.backends.mesa.drivers import DRIVERS
from fossil.commands.explain.instructions import Part, opcode_counts
from fossil.commands.explain.listing import shape
from fossil_datasets import source_name
from fossil_reports.names.stages import stage_name
from fossil_reports.names.statistics import statistic_name
from tests.support import needs
from tests.support.toy_mesa import OTHER_CODE

SHADER_DB = "corpus/sascha-willems"
IMGUI = f"{SHADER_DB}/imgui.f93c6e96adcd7946.1.foz"
EXPECTED_CHIPS = ("navi31", "gfx1201", "dg2", "a750", "ga102", "g13g")
# Honeykrisp's key for its in-memory cache leaves out sample shading. Fossilize keeps pipelines alive, so
# these two got the shader of a neighbour without it. Replayed alone, they have our numbers.
WRONG_IN_FOSSILIZE = {("g13g", "a6ba98f5", "fs"), ("g13g", "b918c85d", "fs")}


def expected_rows(chip):
    """Read without our importer."""
    rows = {}
    for row in csv.DictReader(needs.shared(f"expected/mesa26/{chip}.csv").read_text().splitlines()):
        titles = list(row)[7:]
        values = {
            name: int({"true": 1, "false": 0}.get(row[title], row[title]))
            for title in titles
            if (name := statistic_name(title, titles))
        }
        key = (
            source_name(row["Database"]).rpartition("/")[2],
            row["Pipeline hash"],
            stage_name(row["Executable name"]),
        )
        rows[key] = values | ({"code_hash": row["Hash"]} if "Hash" in row else {})
    return rows


def test_one_command_equals_fossilize_replay_on_six_chips(cli):
    words = ["--corpus", needs.shared(SHADER_DB), "--target", ",".join(EXPECTED_CHIPS), "-o", "run.parquet"]
    assert cli("run", needs.mesa26(), *words).code == 0
    frame = fossil.load("run.parquet")
    assert set(frame["outcome"]) == {"ok"}
    assert frame["code_hash"].notna().all()
    assert frame["message"].isna().all()

    differing = set()
    for chip in EXPECTED_CHIPS:
        theirs = expected_rows(chip)
        rows = frame[frame["target"] == chip].set_index(["source", "pipeline", "stage"])
        columns = list(next(iter(theirs.values())))
        assert set(rows.select_dtypes("number").dropna(axis="columns", how="all")) == {
            *columns,
            "compile_ms",
        } - {"code_hash"}
        ours = rows[columns].to_dict("index")
        assert ours.keys() == theirs.keys()
        differing |= {(chip, key[1][:8], key[2]) for key in theirs if ours[key] != theirs[key]}
    if "Mesa 26.1.6" in (compiler := frame.attrs["targets"]["navi31"]["compiler"]):
        assert differing == WRONG_IN_FOSSILIZE
    else:
        warnings.warn(f"Debian now serves {compiler}, so only keys and columns were compared", stacklevel=1)

    # A hash must not depend on what its worker compiled before.
    again = fossil.run(
        needs.mesa26(), needs.shared(SHADER_DB), "dg2,a750,ga102,g13g", sample=8, cache=False, jobs=1
    )
    key = ["target", "source", "pipeline", "stage", "code_hash"]
    assert len(again[key].merge(frame[key])) == len(again)


def test_each_vendors_debug_variable_shows_and_is_explained(cli):
    variables = (
        "ACO_DEBUG=nosched INTEL_DEBUG=nocompact IR3_SHADER_DEBUG=nopreamble "
        "NAK_DEBUG=serial AGX_MESA_DEBUG=nopreamble"
    )
    words = ["--corpus", needs.shared(IMGUI), "--sample", 1, "--target", "gfx1100,dg2,a750,ga102,g13g"]
    done = cli("compare", f"{needs.mesa26()} {variables}", needs.mesa26(), *words)
    blocks = dict(re.findall(r"fossil-db \((\w+)\):\nTotals from [1-9].*\n((?:.+\n)*)", done.out))
    assert list(blocks) == ["navi31", "dg2", "a750", "ga102", "g13g"]
    # Each block has its own driver's lines, in that driver's order.
    assert re.search(r"^Instrs: (?s:.*)^cat0: (?s:.*)^Preamble inst: ", blocks["a750"], re.MULTILINE)
    assert cli("report", "--target", "GFX1100").out == f"{done.out.partition('fossil-db (dg2)')[0].strip()}\n"

    for target, listing, line in [
        ("gfx1100", "Assembly", r"[sv]_\w+ "),
        ("dg2", "GEN Assembly", r"\w+\(8\) .* compacted"),
        ("a750", "IR3 Assembly", r"shps "),
        ("ga102", "NAK assembly", r".*// delay="),
        ("g13g", "AGX assembly", r"load "),
    ]:
        explained = cli("explain", "--target", target, "--exact")
        assert re.search(rf"^{listing}\b(?s:.*)^[-+]\s*{line}", explained.out, re.MULTILINE), explained


def test_the_oldest_and_newest_chip_of_each_vendor_compile_their_own_code():
    chips = ["pitcairn", "strix1", "skl", "ptl", "a618", "a830", "gk104", "tu102"]
    another_shim = shlex.quote(f"LD_PRELOAD={needs.mesa26_libraries()}/libasahi_noop_drm_shim.so")
    frame = fossil.run(f"{needs.mesa26()} {another_shim}", needs.shared(IMGUI), chips, sample=1)
    assert set(frame["outcome"]) == {"ok"}
    assert frame[frame["stage"] == "vs"].set_index("target")["code_hash"][chips].is_unique


def test_plain_radv_finds_the_installed_driver_and_its_shim():
    _, prefix, python = shlex.split(needs.mesa26())
    installed = f"XDG_DATA_DIRS={prefix.removeprefix('prefix=')}/share"
    frame = fossil.run(shlex.join(["radv", installed, python]), needs.shared(IMGUI), sample=1)
    assert set(frame["outcome"]) == {"ok"}
    assert "Mesa 26" in frame.attrs["targets"]["navi10"]["compiler"]


def test_a_chip_has_one_name_in_every_release():
    frame = fossil.run(needs.mesa22(), needs.shared(IMGUI), "navi31,gfx1100", sample=1)
    assert list(frame.attrs["targets"]) == ["navi31"]
    assert "GFX1100" in frame.attrs["targets"]["navi31"]["device"]


def test_vulkan_tells_nvks_nameless_devices_apart(cli):
    folder = needs.mesa26_libraries()
    words = [
        "vulkan",
        f"icd={folder}/libvulkan_nouveau.so",
        f"LD_PRELOAD={folder}/libnouveau_noop_drm_shim.so",
    ]
    sides = [
        shlex.join([*words, shlex.split(needs.mesa26())[2], f"NOUVEAU_CHIPSET={each}"]) for each in (124, 172)
    ]
    assert cli("compare", *sides, "--corpus", needs.shared(IMGUI), "--sample", 1).out.startswith(
        "fossil-db (gm204 -> ga102):"
    )
    assert "NAK assembly" in cli("explain").out


def test_targets_lists_what_works_here(cli):
    done = cli("targets", needs.mesa26())
    assert re.search(r"^navi31 +gfx1100 +RADV$", done.out, re.MULTILINE)
    packaged = {driver.name for driver in DRIVERS} - {"PanVK", "panfrost", "v3d"}
    assert {line.split()[-1] for line in done.out.splitlines()[1:]} == packaged
    assert "fiji" not in done.out
    old = cli("targets", needs.mesa22().replace("radv", "mesa"))
    assert "fiji" in old.out
    assert "dg2" not in old.out
    assert "ANV needs libintel_noop_drm_shim.so" in old.err


@pytest.mark.parametrize(
    ("more", "target", "says"),
    [
        ("", "navi99", r"has no navi99\. Its targets: pitcairn, "),
        ("", "gfx803", r"has no fiji\. Its gfx803 is polaris10\. Its targets: (?!.*fiji)"),
        (
            "",
            "rtx",
            r"unknown target 'rtx'.*\n  RADV: (?!.*fiji).*\n  ANV: .*dg2.*\n  Turnip: .*\n  NVK: .*\n.*g13g",
        ),
        ("FD_GPU_ID=660", "a750", "FD_GPU_ID would choose the chip"),
        ("FD_CHIP_ID=6030001", "a750", "FD_CHIP_ID would choose the chip"),
        ("AMD_FORCE_FAMILY=navi10", "navi31", "AMD_FORCE_FAMILY would choose the chip"),
        ("prefix=.", "dg2", "has no ANV .*-Dvulkan-drivers=intel"),
        ("prefix=nowhere", "dg2", "no such folder"),
        ("assertions=on", "dg2", "inside a checkout"),
        ("rev=main", "dg2", "inside a git checkout of Mesa"),
    ],
)
def test_a_bad_set_up_is_named(cli, more, target, says):
    done = cli("run", f"{needs.mesa26()} {more}", "--target", target)
    assert (done.code, done.out) == (2, "")
    assert re.search(says, done.err)


@pytest.mark.parametrize(
    ("variable", "value", "target"),
    [
        ("INTEL_STUB_GPU_DEVICE_ID", "9a49", "dg2"),
        ("FD_CHIP_ID", "6030001", "a750"),
        ("AMD_FORCE_FAMILY", "navi10", "navi31"),
    ],
)
def test_an_exported_variable_cannot_change_the_chip(cli, monkeypatch, variable, value, target):
    monkeypatch.setenv(variable, value)
    done = cli("run", needs.mesa26(), "--target", target, "--corpus", needs.shared(IMGUI))
    assert done.code == 2
    assert f"{variable} would choose another chip than {target}" in done.err


def test_a_driver_gets_its_own_drirc_files(tmp_path):
    prefix = tmp_path / "my mesa"
    (prefix / "share/drirc.d").mkdir(parents=True)
    (prefix / "lib").mkdir()
    for name in ("libvulkan_radeon.so", "libamdgpu_noop_drm_shim.so"):
        shutil.copy(needs.mesa26_libraries() / name, prefix / "lib")

    def hashes(option):
        words = shlex.join(["radv", option, shlex.split(needs.mesa26())[2]])
        return fossil.run(words, needs.shared(IMGUI), "navi21", sample=1)["code_hash"].tolist()

    plain = hashes(f"prefix={prefix}")
    (prefix / "share/drirc.d/00-radv-defaults.conf").write_text(OTHER_CODE)
    assert hashes(f"prefix={prefix}") == hashes(f"icd={prefix}/lib/libvulkan_radeon.so") != plain


def test_other_vendors_opcodes_and_registers_are_read():
    listing = """\
(+f0.0) send(8)  nullUD  g1UD  g11UD  0x02080007  0x00000200
                urb MsgDesc: offset 0 SIMD8 write  mlen 1 ex_mlen 8 rlen 0 { align1 1Q $0 };
Native code for unnamed FRAG shader (null) with blake3 0a465071:
@in(r0.x)\tin0 (wrmask=0x3)
l4:
(sy)(rpt1)mul.f r2.z, (last)(r)r1.z, (last)(r)r0.z
block.u 0 L0 [] -> {
 r2..4  = ald a[0x90]                 // delay=1 wr:0
iter     r4_r5_r6_r7, cf1, cf0      // 6191010000000000
"""
    assert opcode_counts(listing) == {
        (Part.MAIN, name): count for name, count in {"send": 1, "mul.f": 2, "ald": 1, "iter": 1}.items()
    }
    assert shape("mul.f r2.z, r0l, r4_r5, r2..4, g8UD") == "mul.f r#, r#, r#x2, r#x2, g#"
