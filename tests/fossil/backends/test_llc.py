import re
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest

from tests.support.needs import program

IR = Path(__file__).parent / "llvm-ir"


def tool(name, *arguments):
    return subprocess.run([program(name), *arguments], capture_output=True, text=True, check=True).stdout


def rows(cli, configuration, corpus, *arguments):
    program(re.search(r"path=(\S+)", configuration)[1])
    done = cli("run", configuration, "--corpus", corpus, "-o", "run.parquet", *arguments)
    assert done.code == 0, done.err
    return pd.read_parquet("run.parquet").set_index("pipeline")


@pytest.mark.parametrize("llc", ["llc-14", "llc-22"])
def test_statistics_agree_with_the_object_file(cli, llc):
    run = rows(cli, f"llc path={llc}", IR)
    sizes, instructions = {}, {}
    for file in IR.glob("*.ll"):
        tool(llc, "-mtriple=amdgcn--", "-mcpu=gfx1010", "-filetype=obj", file, "-o", "out.o")
        for start, size, name in re.findall(r"(\w+) (\w+) T (\w+)", tool("llvm-nm-22", "-S", "out.o")):
            sizes[f"{file.name}:{name}"] = int(size, 16)
            within = f"--start-address=0x{start}", f"--stop-address={int(start, 16) + int(size, 16)}"
            code = tool("llvm-objdump-22", "-d", *within, "out.o")
            # s_nop pads a loop to its alignment, and is no instruction of llc's.
            instructions[f"{file.name}:{name}"] = len(re.findall(r"^\t(?!s_nop)\w", code, re.MULTILINE))
    assert len(sizes) == 9
    assert run["CodeSize"].to_dict() == sizes
    assert run["Instrs"].to_dict() == instructions

    brighten = run.loc["shaders.ll:brighten"]
    assert brighten[["stage", "VGPRs", "SGPRs", "Copies", "MaxWaves"]].tolist() == ["kernel", 1, 0, 0, 20]
    assert run.loc["kernels.ll:reverse", "LDS"] == 256
    assert 400 <= run.loc["kernels.ll:through_scratch", "Scratch"] <= 416
    assert run.loc["kernels.ll:caller", "Copies"] == {"llc-14": 10, "llc-22": 16}[llc]
    assert pd.isna(run.loc["mixed-precision.ll:tint", "MaxWaves"]), "llc gives a called function no occupancy"


def test_two_versions(cli):
    program("llc-14"), program("llc-22")
    done = cli("compare", "llc path=llc-14", "llc path=llc-22", "--corpus", IR)
    assert done.out.startswith("fossil-db (navi10):\nTotals from 8 (88.89% of 9) affected shaders:\nInstrs: ")
    assert "brighten" not in cli("report", "--list", "affected").out, "the same bytes have the same hash"


def test_flushing_denormals_selects_mad_mix_on_vega(cli):
    program("llc-22")
    flushing = "llc path=llc-22 args=-denormal-fp-math-f32=preserve-sign"
    done = cli(
        "compare", "llc path=llc-22", flushing, "--corpus", IR / "mixed-precision.ll", "--target", "vega10"
    )
    assert "Totals from 3 (100.00% of 3) affected shaders:\nInstrs: 20 -> 10 (-50.00%)" in done.out
    explained = cli("explain", "tint").out
    assert re.search(r"v_mad_mix_f32 +0 -> 1 ", explained)
    assert re.search(r"v_cvt_f32_f16 +2 -> 0 ", explained)
    assert "\n+    v_mad_mix_f32 v0, v0, v1, v2 op_sel_hi:[1,1,0]\n" in explained


def test_a_crash_costs_one_file(cli, tmp_path):
    (tmp_path / "plain.ll").write_text("define void @nothing() { ret void }")
    shutil.copy(IR / "mixed-precision.ll", tmp_path)
    run = rows(cli, "llc path=llc-22 args=-mattr=-fma-mix-insts", tmp_path)
    crashed = run.loc["mixed-precision.ll"]
    assert (crashed["stage"], crashed["outcome"]) == ("*", "crash")
    assert "LLVM ERROR: Cannot select" in crashed["message"]
    assert run.loc["plain.ll:nothing", "outcome"] == "ok"


def test_a_wrapper_script_is_never_a_stale_hit(cli, tmp_path):
    (tmp_path / "wrapper").write_text('#!/bin/sh\nexec "$(cat chosen)" "$@"')
    (tmp_path / "wrapper").chmod(0o755)
    (tmp_path / "chosen").write_text(program("llc-14"))
    for _ in range(2):
        done = cli("run", "llc path=./wrapper", "--corpus", IR / "shaders.ll", "-o", "run.parquet")
    assert "2 shaders ok (1 pipeline, 0 from the cache)" in done.err


BRANCHING = """
define amdgpu_ps void @NAME(i32 inreg %flag) {
  %taken = icmp eq i32 %flag, 0
  br i1 %taken, label %then, label %done
then:
  call void asm sideeffect "v_nop\\0Av_nop", ""()
  br label %done
done:
  ret void
}
"""
UNUSUAL = """
target triple = "amdgcn-amd-amdhsa"
declare void @unknown()
@alias = alias float (float), float (float)* @"two words"
define float @"two words"(float %x) { %y = call float @hidden(float %x)
  ret float %y }
define private float @hidden(float %x) noinline { ret float %x }
define amdgpu_kernel void @calls_out() { call void @unknown()
  ret void }
"""


def test_files_of_every_kind(cli, tmp_path):
    corpus = tmp_path / "ir"
    corpus.mkdir()
    shaders = (IR / "shaders.ll").read_text()
    pinned = 'define void @f() #0 { ret void }\nattributes #0 = { "target-cpu"="gfx90a" }'
    files = {
        "plain": shaders,
        "windows": "\ufeff" + shaders.replace("\n", "\r\n"),
        "twins": BRANCHING.replace("NAME", "first") + BRANCHING.replace("NAME", "second"),
        "unusual": UNUSUAL,
        "pinned": pinned,
        "empty": "",
        "wrong": "define oops",
    }
    for name, text in files.items():
        (corpus / f"{name}.ll").write_bytes(text.encode())
    for name in ("plain", "pinned"):
        tool("llvm-as-22", corpus / f"{name}.ll")
    run = rows(cli, "llc path=llc-22", corpus)

    assert (
        run.loc[[f"{name}:falloff" for name in ("plain.ll", "plain.bc", "windows.ll")], "code_hash"].nunique()
        == 1
    )
    assert run.loc["twins.ll:first", "code_hash"] == run.loc["twins.ll:second", "code_hash"]
    assert run.loc["twins.ll:first", ["Instrs", "CodeSize"]].tolist() == [6, 24]
    assert run.loc["unusual.ll:hidden", ["Instrs", "CodeSize"]].tolist() == [2, 8]
    assert run.loc["unusual.ll:two words", "outcome"] == "ok"
    assert pd.isna(run.loc["unusual.ll:calls_out", "VGPRs"]), "llc prints a formula, not a figure"
    for name in ("pinned.ll", "pinned.bc"):
        assert (run.loc[name, "outcome"], '"target-cpu" is gfx90a' in run.loc[name, "message"]) == (
            "unsupported",
            True,
        )
    assert run.loc["empty.ll", "outcome"] == "unsupported"
    assert (run.loc["wrong.ll", "outcome"], "wrong.ll:1:8: error" in run.loc["wrong.ll", "message"]) == (
        "error",
        True,
    )


@pytest.mark.parametrize(
    ("configuration", "target", "message"),
    [
        ("llc path=llc-14", "gfx1100", "'gfx1100' is not a recognized processor"),
        ("llc path=llc-14 args=-mattr=+nonsense", "navi10", "is not a recognized feature"),
        ("llc path=llc-14 args=-nonsense", "navi10", "Unknown command line argument '-nonsense'"),
        ("llc path=llc-14 args=-mcpu=gfx900", "navi10", "Choose the chip with --target"),
        ("llc path=llc-14 args=-mtriple=amdgpu9.00--", "navi10", "is for gfx900, but the --target"),
        ("llc path=llc-0", "navi10", "Set path= to one of llc-14"),
    ],
)
def test_settings_that_llc_would_ignore_or_refuse(cli, configuration, target, message):
    program("llc-14")
    done = cli("run", configuration, "--corpus", IR, "--target", target, "-o", "run.parquet")
    assert done.code == 2
    assert message in done.err


def test_accumulation_registers(cli, tmp_path):
    (tmp_path / "a.ll").write_text(
        'define amdgpu_kernel void @k() { call void asm sideeffect "", "~{a7}"()\n ret void }'
    )
    run = rows(cli, "llc path=llc-22", "a.ll", "--target", "gfx942,navi10").set_index("target")
    assert run.loc["gfx942", "AGPRs"] == 8
    assert pd.isna(run.loc["navi10", "AGPRs"])


# Stands in for LLVM's main branch: it lists the new architecture, and notes each triple that it is given.
NEWER_LLC = """#!/bin/sh
[ "$1" = --version ] && exec printf 'LLVM version 24.0.0git\\n    amdgpu - AMDGPU gfx6+\\n'
for word; do case $word in -march=*) exit 1;; -mtriple=*) echo "$word" >> triples;; esac; done
exec llc-22 -march=amdgcn "$@"
"""


@pytest.mark.parametrize("llc", ["llc-22", "./newer"])
def test_a_chip_in_the_triple(cli, tmp_path, llc):
    (tmp_path / "newer").write_text(NEWER_LLC)
    (tmp_path / "newer").chmod(0o755)
    corpus = tmp_path / "ir"
    corpus.mkdir()
    starts = {"same": "amdgpu9.42", "other": "amdgpu9.0a", "family": "amdgpu9.4", "rdna": "amdgpu11"}
    for name, start in starts.items():
        (corpus / f"{name}.ll").write_text(
            f'target triple = "{start}-amd-amdhsa"\ndefine amdgpu_kernel void @k() {{ ret void }}'
        )
    tool("llvm-as-22", corpus / "other.ll")
    run = rows(cli, f"llc path={llc}", corpus, "--target", "gfx942")
    assert list(run.index[run["outcome"] == "ok"]) == ["family.ll:k", "same.ll:k"]
    causes = run["message"].dropna().str.extract("triple is for (.*);")[0].to_dict()
    assert causes == {"other.bc": "gfx90a", "other.ll": "gfx90a", "rdna.ll": "gfx11-generic"}
    if llc == "./newer":
        given = set((tmp_path / "triples").read_text().split())
        assert given == {"-mtriple=amdgpu9.42--", "-mtriple=amdgpu9.42-amd-amdhsa"}


@pytest.mark.parametrize("llc", ["llc-14", "llc-22"])
def test_spills_are_those_of_the_objects_notes(cli, llc):
    pointer = "<4 x float> addrspace(1)*" if llc == "llc-14" else "ptr addrspace(1)"
    loads = "".join(f"%v{n} = load volatile <4 x float>, {pointer} %p\n" for n in range(12))
    stores = "".join(f"store volatile <4 x float> %v{n}, {pointer} %p\n" for n in range(12))
    Path("in").mkdir()
    Path("in/k.llir").write_text(
        'target triple = "amdgcn-amd-amdhsa"\n'
        f"define amdgpu_kernel void @idle() {{ ret void }}\n"
        f"define amdgpu_kernel void @tight({pointer} %p) #0 {{\n{loads}{stores}ret void }}\n"
        'attributes #0 = { "amdgpu-num-vgpr"="32" "amdgpu-flat-work-group-size"="64,64" }\n'
    )
    run = rows(cli, f"llc path={llc}", "in", "--target", "gfx900,gfx908")
    vega, cdna = (part for _, part in run.groupby("target", sort=False))
    tool(llc, "-mcpu=gfx900", "-filetype=obj", "in/k.llir", "-o", "out.o")
    noted = re.findall(r"vgpr_spill_count: +(\d+)", tool("llvm-readelf-22", "--notes", "out.o"))
    assert vega["SpillVGPRs"].tolist() == list(map(int, noted)) != [0, 0]
    moves = tool(llc, "-mcpu=gfx908", "in/k.llir", "-o", "-").count("v_accvgpr_")
    assert cdna["Copies"]["k.llir:tight"] >= moves > 8
