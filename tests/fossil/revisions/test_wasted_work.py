"""Nothing is built or compiled twice, and no slip is found only after a build."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from fossil.backends.mesa.drivers import RADV
from fossil.commands.compare import load_runs
from fossil.config.configuration import pinned
from fossil.revisions.resolving import build_configuration
from tests.support import needs, toy_repository
from tests.support.toy_mesa import ToyMesa

toy, own_git = toy_repository.toy, toy_repository.own_git


@pytest.fixture
def mesa(tmp_path, own_git, monkeypatch):
    checkout = ToyMesa(tmp_path / "mesa")
    monkeypatch.setenv("FOSSIL_DB_PYTHON", str(needs.mesa26_libraries().parents[2] / "python"))
    return checkout


def test_a_driver_whose_bytes_stay_compiles_nothing(cli, mesa, monkeypatch):
    monkeypatch.chdir(mesa.root)
    words = "--corpus", needs.shared("captures/dxvk"), "--target", "navi31,a750", "-j1"
    assert "(6 pipelines, 0 from the cache)" in cli("run", "mesa", *words).err
    rule = mesa.root / "src/amd/vulkan/meson.build"
    longer = """['sh', '-c', 'cp "$0" "$1" && echo edit >> "$1"',"""
    rule.write_text(rule.read_text().replace("['cp',", longer))
    done = cli("compare", "mesa rev=main", "mesa", *words)
    assert re.findall(r"(\d+) from the cache", done.err) == ["6", "3"]
    assert "not in the cache" not in done.err


def test_a_rebase_over_a_docs_commit_compiles_nothing(cli, toy):
    toy.git("switch", "-qc", "topic")
    toy.change("toy: shrink a", a=90)
    first = cli("series", "main..HEAD", "toy")
    toy.git("switch", "-q", "main")
    (toy.root / "README").write_text("A toy.")
    toy.commit("docs: say what this is")
    toy.git("rebase", "-q", "main", "topic")
    toy.take("compiled")
    assert cli("series", "main..HEAD", "toy").out.splitlines()[2:5] == first.out.splitlines()[2:5]
    assert toy.take("compiled") == []


def test_sides_with_equal_builds_share_the_work(cli, toy):
    (toy.root / "README").write_text("A toy.")
    assert "of 4) affected" in cli("compare", "toy rev=main", "toy").out
    assert sorted(toy.take("compiled")) == list("abcd")


def test_a_second_worktree_uses_the_firsts_builds(cli, toy, tmp_path):
    assert cli("run", "toy").code == 0
    toy.git("worktree", "add", "-q", "-b", "other", tmp_path / "second")
    Path("fossil.toml").write_text(Path("fossil.toml").read_text().replace("toy compiler", "second"))
    assert "4 from the cache" in cli("run", "toy").err
    assert len(toy.take("built")) == 1


def test_a_cache_inside_the_checkout_is_no_source(cli, toy, monkeypatch):
    monkeypatch.setenv("FOSSIL_DB_CACHE", str(toy.root / "our [cache]"))
    (toy.root / ".gitignore").write_text("set-ups")
    assert [cli("run", "toy").code for _ in range(2)] == [0, 0]
    assert len(toy.take("built")) == 1
    assert not list(toy.root.glob("our */builds/*/tree/our *"))


def test_a_restored_cache_keeps_the_times_of_unchanged_sources(cli, toy, tmp_path):
    assert cli("run", "toy").code == 0
    cache = Path(os.environ["FOSSIL_DB_CACHE"])
    [source] = cache.glob("builds/*/tree/compiler.sh")
    os.utime(source, (1e9, 1e9))
    cache.rename(tmp_path / "archived")
    shutil.copytree(tmp_path / "archived", cache)
    toy.edit(a=90)
    assert cli("run", "toy").code == 0
    assert (source.stat().st_mtime, "a 90" in source.with_name("costs").read_text()) == (1e9, True)


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["compare", "toy rev=main", "toy", "--corpus", "inptus"], "inptus"),
        (["compare", "toy rev=main", "toy rev=mian"], "rev=mian is no commit"),
        (["compare", "toy rev=main", "radv icd=none.so"], "no such file"),
        (["compare", "toy rev=main", "toy", "--apps", "inptus"], "no application 'inptus'"),
        (["compare", "toy rev=main", "toy", "--fail-on", "Instrs"], "cannot read the rule"),
        (["compare", "toy rev=main", "toy", "--verify"], "can be verified"),
        (["series", "HEAD~..HEAD", "toy", "--corpus", "inptus"], "inptus"),
        (["bisect", "HEAD~..HEAD", "toy", "--fail-on", "lost", "--corpus", "inptus"], "inptus"),
        (["run", "toy", "--corpus", "inptus"], "inptus"),
    ],
)
def test_a_slip_is_found_before_any_build(cli, toy, words, complaint):
    toy.change("toy: shrink a", a=90)
    done = cli(*words)
    assert (done.code, complaint in done.err, toy.take("built")) == (2, True, []), done.err


def test_a_misspelt_statistic_is_sought_in_mesas_source(cli, mesa, monkeypatch):
    monkeypatch.chdir(mesa.root)
    words = "compare", "mesa rev=main", "mesa", "--sample", "1", "--fail-on", "Instrz>1%"
    done = cli(*words)
    assert ("Did you mean 'Instrs'?" in done.err, "Building" in done.err) == (True, False)
    mesa.write("src/util/shader_stats.xml", '<stat name="Instrz"/>')
    assert "Building" in cli(*words).err


def test_an_edit_made_during_befores_build_is_not_measured(cli, toy):
    toy.change("toy: edit meanwhile", f"sed -i 's/^a .*/a 1/' '{toy.root}/costs'")
    toy.edit(a=90)
    assert "Instrs: 100 -> 90 " in cli("compare", "toy rev=HEAD", "toy").out


def test_a_build_shows_how_far_it_has_come(cli, toy):
    toy.edit("echo '[3/7] Compiling C object a.o'; sleep 1")
    assert "  [3/7] built\n" in cli("run", "toy").err


def test_debuginfo_is_a_build_of_its_own_with_symbols(mesa, monkeypatch):
    monkeypatch.chdir(mesa.root)
    plain, with_symbols = (
        Path(build_configuration(text).artifacts) for text in ("mesa", "mesa debuginfo=on")
    )
    for kept, expected in ((plain, "false"), (with_symbols, "true")):
        options = (kept.parents[1] / "tree/build/meson-info/intro-buildoptions.json").read_text()
        assert re.search(r'"name": "debug",\s*"value": (\w+)', options)[1] == expected


def test_the_docs_job_leaves_out_the_target_branchs_commits(toy):
    """In a merged-results pipeline, GitLab checks out the request merged into its target."""
    base = toy.git("rev-parse", "main")
    toy.git("switch", "-qc", "request")
    toy.change("toy: shrink a", a=90)
    toy.git("switch", "-q", "main")
    toy.edit(a=100, d=1)
    toy.commit("toy: someone else shrinks d")
    toy.git("merge", "-q", "--no-edit", "request")
    job = re.search(r'fossil-db (compare "mesa .*")', (needs.ROOT / "docs/ci.md").read_text())[1]
    variables = {
        "CI_MERGE_REQUEST_DIFF_BASE_SHA": base,
        "CI_MERGE_REQUEST_SOURCE_BRANCH_SHA": toy.git("rev-parse", "request"),
    }
    command = f"{shlex.quote(sys.executable)} -m fossil {job.replace('mesa', 'toy')}"
    done = subprocess.run(
        command, shell=True, cwd=toy.folder, env=os.environ | variables, capture_output=True
    )
    assert b"Totals from 1 (25.00% of 4) affected shaders:\nInstrs: 100 -> 90 " in done.stdout, done.stderr


def test_a_shim_that_is_only_configured_gets_its_ninja_command(cli, mesa):
    subprocess.run(
        ["meson", "setup", "build", "mesa", "-Dvulkan-drivers=amd"], check=True, capture_output=True
    )
    subprocess.run(["ninja", "-C", "build", RADV.library], check=True, capture_output=True)
    words = "run", "mesa prefix=build", "--sample", 1, "-j1"
    advice = cli(*words).err.partition("has not been built. Run: ")[2]
    subprocess.run(shlex.split(advice), check=True, capture_output=True)
    assert cli(*words).code == 0


def test_a_python_of_another_version_is_named(cli, tmp_path, monkeypatch):
    pretend = "import sys; sys.version_info, sys.version = (3, 99, 0), '3.99.0'"
    other = tmp_path / "python"
    other.write_text(f'#!/bin/sh\ncode=$3; shift 3; exec "{sys.executable}" -c "{pretend}\n$code" "$@"\n')
    other.chmod(0o755)
    monkeypatch.setenv("FOSSIL_DB_PYTHON", str(other))
    done = cli("run", "builtin", "--sample", 1, "-j1")
    assert (done.code, "as our own is, and not 3.99.0" in done.err) == (2, True)


def test_a_command_for_later_names_the_commit(cli, toy):
    toy.change("toy: grow a", a=200)
    assert cli("compare", "toy rev=HEAD~1", "toy rev=HEAD").code == 0
    later = [pinned(run.title, run.metadata["commit"]) for run in load_runs(None)]
    toy.change("toy: grow b", b=200)
    assert (
        cli("compare", *later).out.splitlines()[1:]
        == cli("compare", "toy rev=@~2", "toy rev=@~").out.splitlines()[1:]
    )
