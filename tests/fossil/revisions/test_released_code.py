"""What a release's own code made or runs keeps working with today's."""

import os
import subprocess
import sys

import pytest

import fossil
from tests.support import needs

RELEASE = "b25a02f"


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    """A checkout of the release."""
    git, folder = needs.program("git"), tmp_path_factory.mktemp("release")
    if subprocess.run([git, "-C", needs.ROOT, "cat-file", "-e", RELEASE], capture_output=True).returncode:
        needs.missing(f"the commit {RELEASE}")
    subprocess.run([git, "clone", "--quiet", "--shared", "--no-checkout", needs.ROOT, folder], check=True)
    subprocess.run([git, "-C", folder, "checkout", "--quiet", "--detach", RELEASE], check=True)
    return folder


def run_release(release, *arguments):
    roots = [release, *(release / root for root in ("compiler", "datasets", "reports"))]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, roots))}
    command = [sys.executable, "-P", "-m", "fossil", *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("target", ["fiji", "navi21"])
def test_the_released_compiler_runs_by_its_revision(release, target, cli, tmp_path, monkeypatch):
    # Captured pipelines, since the release gave the compiler no state for a loose or bundled shader.
    corpus = ["--corpus", str(needs.shared("corpus/sascha-willems")), "--sample", "2", "--jobs", "1"]
    run_release(release, "run", "builtin", "-o", "then.parquet", "--target", target, *corpus)
    monkeypatch.chdir(release)
    done = cli("run", f"builtin rev={RELEASE}", "-o", tmp_path / "now.parquet", "--target", target, *corpus)
    assert done.code == 0, done.err
    then, now = (fossil.load(tmp_path / f"{name}.parquet") for name in ("then", "now"))
    assert now["code_hash"].notna().all()
    assert list(now["code_hash"]) == list(then["code_hash"])


def test_the_released_compiler_takes_loose_shaders(release, cli):
    needs.program("glslangValidator")
    loose = [needs.ROOT / "tests/datasets/shaders" / name for name in ("fill.comp", "wide.vert")]
    corpus = [word for path in loose for word in ("--corpus", path)]
    assert "2 shaders ok (" in cli("run", f"builtin source={release}/compiler", "-j", "1", *corpus).err


def test_a_comparison_that_the_release_stored_is_reported_and_explained(release, cli):
    corpus = ["--corpus", str(needs.shared("corpus/sascha-willems")), "--sample", "2", "--jobs", "1"]
    block = run_release(release, "compare", f"{needs.mesa22()} ACO_DEBUG=noopt", needs.mesa22(), *corpus)
    assert cli("report").out == block
    assert cli("explain").code == 2, "that release kept no record of what its user ran"
    explained = cli("explain", "--trust")
    assert explained.code == 0, explained.err
    assert "Opcodes:" in explained.out


@pytest.mark.parametrize(("revision", "status"), [(RELEASE, 1), ("9456e80", 0)])
def test_todays_checker_judges_a_released_compiler(release, revision, status, cli, monkeypatch):
    """The first release's vertex shaders can hang gfx1010, which its own checker did not know."""
    monkeypatch.chdir(release)
    corpus = needs.shared("corpus/sascha-willems"), "--sample", "2", "--stage", "vs", "-j1"
    done = cli("verify", f"builtin rev={revision}", "--target", "navi10", "--corpus", *corpus)
    assert (done.code, " 2 executed, " in done.out) == (status, True), done


def test_the_releases_run_pairs_with_todays_of_the_same_archives(release, cli):
    loose = "--corpus", str(needs.ROOT / "tests/datasets/shaders/fill.comp")
    needs.program("glslangValidator")
    reports = []
    for corpus in (("--corpus", str(next(needs.shared("corpus/sascha-willems").rglob("bloom.*")))), loose):
        run_release(release, "run", needs.mesa22(), "-o", "then.parquet", *corpus)
        assert cli("run", needs.mesa22(), "-o", "now.parquet", *corpus).code == 0
        reports.append(cli("report", "then.parquet", "now.parquet").out.splitlines()[2:])
    danger = "so an edited shader may count as the compiler's change"
    assert reports[0] == []
    assert reports[1] == [f"Caution: then.parquet does not record its shaders' inputs, {danger}"]
