"""Building Mesa from a plain checkout, with the real Meson and Ninja."""

import re
import shlex
from pathlib import Path

import pytest

import fossil
from fossil.errors import UserError
from fossil.revisions.resolving import build_configuration
from tests.support import needs
from tests.support.toy_mesa import OTHER_CODE, ToyMesa


@pytest.fixture
def mesa(cli, tmp_path, monkeypatch):
    for name in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{name}_NAME", "A")
        monkeypatch.setenv(f"GIT_{name}_EMAIL", "a@example.org")
    monkeypatch.setenv("FOSSIL_DB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv(*shlex.split(needs.mesa26())[2].split("=", 1))
    checkout = ToyMesa(tmp_path / "mesa")
    monkeypatch.chdir(checkout.root / "src")
    return checkout


def logs(mesa):
    return "".join(path.read_text() for path in mesa.root.parent.glob("cache/builds/*/*/logs/*.log"))


def kept_files(configuration):
    return sorted(path.name for path in Path(configuration.options["prefix"]).rglob("*.*") if path.is_file())


def test_a_plain_checkout_gets_blocks_for_three_vendors(cli, mesa):
    mesa.git("switch", "-qc", "work")
    mesa.write("src/util/00-radv-defaults.conf", OTHER_CODE)
    mesa.commit("radv: split fma")
    corpus = needs.shared("corpus/sascha-willems/imgui.f93c6e96adcd7946.1.foz")
    done = cli("series", "main..HEAD", "mesa", "--amend", "--corpus", corpus, "--target", "navi31,dg2,a750")
    assert done.code == 0, done.err
    assert re.search(r"\(navi31\):\nTotals from [1-9]", mesa.git("log", "-1", "--format=%B"))
    assert re.search(r"\(dg2\):\nTotals from 0 .*\n\n.*\(a750\):\nTotals from 0", done.out)
    assert logs(mesa).count("$ meson setup") == 1

    # Fewer targets need no build, and the working tree is that of the last commit.
    before = logs(mesa)
    assert "libvulkan_intel.so" in kept_files(build_configuration("mesa", ["a750"]))
    assert logs(mesa) == before


def test_a_commit_gets_both_kinds_of_result_and_each_replaces_its_own(cli, mesa, tmp_path):
    mesa.git("switch", "-qc", "work")
    mesa.write("src/util/00-radv-defaults.conf", OTHER_CODE)
    mesa.commit("amd: other code")
    pipelines = needs.shared("corpus/sascha-willems/imgui.f93c6e96adcd7946.1.foz")
    programs = needs.shared("opengl/corpus/own/compute.shader_test")

    def amended(*options):
        done = cli("series", "main..HEAD", "mesa", "--amend", *options)
        assert done.code == 0, done.err
        return mesa.git("log", "-1", "--format=%B")

    both = "--corpus", pipelines, "--corpus", programs
    message = amended(*both, "--target", "navi31,navi33")
    headings = [f"{tool}-db ({chip}):" for tool in ("fossil", "shader") for chip in ("navi31", "navi33")]
    assert re.findall(r"^\w+-db .*", message, re.MULTILINE) == headings
    assert "shader-db (navi31):\ntotal " in message
    assert "-Dvulkan-drivers=amd -Dgallium-drivers=radeonsi" in logs(mesa)
    assert amended("--corpus", programs, "--target", "navi33") == message
    folded = amended(*both, "--target", "navi31,navi33", "--format", "intel")
    assert "shader-db (navi31, navi33):\nnavi31 and navi33 had similar results. (navi31 shown)\n" in folded
    assert folded.count("shader-db") == 1
    assert amended(*both, "--target", "navi31,navi33") == message
    assert logs(mesa).count("$ meson setup") == 1


def test_opengl_is_built_only_for_a_corpus_that_needs_it(mesa):
    programs = [needs.shared("opengl/corpus")]
    kept = kept_files(build_configuration("mesa", ["navi31"], programs))
    assert "libEGL.so.1.0.0" in kept
    assert "libvulkan_radeon.so" not in kept
    with pytest.raises(UserError, match="these targets have only OpenGL, and the corpus has no OpenGL"):
        build_configuration("mesa", ["hsw"])
    mesa.write("VERSION", "24.0.0\n")
    with pytest.raises(UserError, match=r"from Mesa 24\.2 on, and this is 24\.0"):
        build_configuration("mesa", ["navi31"], programs)


def test_a_drirc_file_beside_a_drivers_source_applies(mesa):
    def hashes(words):
        corpus = needs.shared("corpus/sascha-willems/imgui.f93c6e96adcd7946.1.foz")
        return list(fossil.run(words, corpus, "navi21", sample=1)["code_hash"])

    mesa.git("switch", "-qc", "work")
    mesa.write("src/amd/vulkan/00-radv-own.conf", OTHER_CODE)
    mesa.commit("radv: split fma")
    assert hashes("mesa rev=work") != hashes("mesa rev=main")


def test_only_what_the_targets_need_is_built(mesa):
    built = build_configuration("mesa assertions=on", ["a660"])
    assert kept_files(built) == [
        "00-radv-defaults.conf",
        "libfreedreno_noop_drm_shim.so",
        "libvulkan_freedreno.so",
    ]
    assert (
        "-Dvulkan-drivers=freedreno -Dgallium-drivers= -Dtools=drm-shim -Dllvm=auto -Db_ndebug=false"
        in logs(mesa)
    )
    assert build_configuration("mesa", ["a660"]).options != built.options
    assert "-Db_ndebug=true" in logs(mesa)


def test_the_radv_recipe_builds_an_old_release_without_llvm_or_a_shim(cli, mesa):
    (mesa.root / "fossil.toml").write_text('[compilers.mesa]\nrepository = "."\nrecipe = "radv"\n')
    mesa.write("src/util/xmlconfig.c", "")
    llvm = "if get_option('llvm') != 'disabled'\ndependency('llvm-of-2022')\nendif\n"
    mesa.write("meson.build", mesa.project.replace("subdir('src/amd/drm-shim')\n", "") + llvm)
    assert Path(build_configuration("mesa").options["icd"]).is_file()
    data = re.findall(r"-Dllvm=disabled .*-Ddatadir=(\S+)", logs(mesa))[0]
    assert Path(data, "drirc.d/00-radv-defaults.conf").is_file()
    with pytest.raises(UserError, match=r'dg2 needs ANV.*recipe = "mesa"'):
        build_configuration("mesa", ["dg2"])


@pytest.mark.parametrize(
    ("line", "says"),
    [
        ("dependency('libdrm_none', method: 'pkg-config')", r'"libdrm_none" not found.*Debian: libdrm-dev'),
        ("error('could not get syn/2.0.87 is the internet available?')", "cannot download syn/2.0.87"),
        ("find_program('glslangValidator-0')", "glslangValidator-0.* not found.*Debian: glslang-tools"),
        (
            "error('Python (3.x) mako module >= 0.8.0 required to build mesa.')",
            "mako module.*pip install mako",
        ),
    ],
)
def test_a_missing_dependency_is_named_with_its_cure(mesa, line, says):
    mesa.write("meson.build", f"{mesa.project}{line}\n")
    with pytest.raises(UserError, match=says):
        build_configuration("mesa")


@pytest.mark.parametrize(
    ("words", "target", "says"),
    [
        ("mesa", "rtx", "unknown target 'rtx'"),
        ("mesa aco_debug=x", "navi31", "no option 'aco_debug'"),
        ("mesa assertions=yes", "navi31", "on or off"),
        ("mesa rev=main prefix=/usr", "navi31", "no effect"),
    ],
)
def test_a_slip_is_found_before_the_build(mesa, words, target, says):
    with pytest.raises(UserError, match=says):
        build_configuration(words, [target])
    assert not logs(mesa)
