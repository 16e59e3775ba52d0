"""`series --amend` can be left alone: it loses nothing, and does what a rebase does."""

import subprocess

import pytest

from tests.support import needs, toy_repository
from tests.support.toy_mesa import OTHER_CODE, ToyMesa

toy, own_git = toy_repository.toy, toy_repository.own_git
AMEND = "series", "main..HEAD", "toy", "--amend"


@pytest.fixture
def stack(toy):
    """The branch `upper`, on `lower`, on `main`."""
    toy.git("switch", "-qc", "lower")
    toy.change("toy: shrink a", a=90)
    toy.git("switch", "-qc", "upper")
    toy.change("toy: shrink b", b=190)
    return toy


def test_another_targets_block_stays(cli, stack):
    assert cli(*AMEND, "--target", "navi31").code == 0
    first = stack.git("log", "-1", "--format=%B")
    done = cli(*AMEND, "--target", "a750")
    assert (
        stack.git("log", "-1", "--format=%B")
        == f"{first}\n\n{first.partition(chr(10) * 2)[2].replace('navi31', 'a750')}"
    )
    assert "keeps its old 'fossil-db (navi31):', which was not measured again" in done.err


@pytest.mark.parametrize("reference", [None, "refs/notes/review"])
def test_notes_follow(cli, stack, reference):
    chosen = ["--ref", reference] if reference else []
    if reference:
        stack.git("config", "notes.rewriteRef", reference)
    stack.git("notes", *chosen, "add", "-m", "Looks right", "HEAD~")
    assert cli(*AMEND).code == 0
    assert stack.git("notes", *chosen, "show", "HEAD~") == "Looks right"


def test_stacked_branches_follow_if_a_rebase_would_move_them(cli, stack, tmp_path):
    old = stack.git("rev-parse", "lower")
    stack.git("branch", "held", "lower")
    stack.git("worktree", "add", "-q", tmp_path / "elsewhere", "held")
    assert "the branch lower stays on the old commits" in cli(*AMEND).err
    assert stack.git("rev-parse", "lower") == old

    stack.git("reset", "-q", "--soft", "ORIG_HEAD")
    stack.git("config", "rebase.updateRefs", "true")
    done = cli(*AMEND)
    assert stack.git("rev-parse", "lower") == stack.git("rev-parse", "HEAD~") != old
    assert (stack.git("rev-parse", "held"), "since it is checked out" in done.err) == (old, True)
    assert f"git branch -f lower {old[:12]}" in done.err


def test_the_hook_hears_what_it_hears_from_a_rebase(cli, stack, tmp_path):
    (tmp_path / "hooks").mkdir()
    (hook := tmp_path / "hooks/post-rewrite").write_text("#!/bin/sh\n(echo $1; cat) > ../heard; echo noise")
    hook.chmod(0o755)
    stack.git("config", "core.hooksPath", hook.parent)
    old = stack.git("rev-list", "--reverse", "main..").split()
    done = cli(*AMEND)
    pairs = zip(old, stack.git("rev-list", "--reverse", "main..").split(), strict=True)
    assert (tmp_path / "heard").read_text().splitlines() == ["rebase", *map(" ".join, pairs)]
    assert "noise" not in done.out


def test_commits_are_signed_again(cli, stack, tmp_path):
    subprocess.run(
        [needs.program("ssh-keygen"), "-qN", "", "-t", "ed25519", "-f", tmp_path / "key"], check=True
    )
    (tmp_path / "signers").write_text(f"dev@example.org {(tmp_path / 'key.pub').read_text()}")
    settings = {
        "gpg.format": "ssh",
        "gpg.ssh.allowedSignersFile": tmp_path / "signers",
        "commit.gpgSign": "true",
    }
    for setting in (settings | {"user.signingKey": tmp_path / "key"}).items():
        stack.git("config", *setting)
    people = stack.git("log", "--format=%T %an %ae %ad %cn %cd")
    assert cli(*AMEND).code == 0
    assert stack.git("log", "--format=%G?", "main..").split() == ["G", "G"]
    assert stack.git("log", "--format=%T %an %ae %ad %cn %cd") == people


def test_a_real_compilers_figures_from_the_bundled_corpus_say_so(cli, tmp_path, own_git, monkeypatch):
    mesa = ToyMesa(tmp_path / "mesa")
    mesa.git("switch", "-qc", "topic")
    mesa.write("src/util/00-radv-defaults.conf", OTHER_CODE)
    mesa.commit("radv: split fma")
    monkeypatch.chdir(mesa.root)
    refused = cli("series", "main..HEAD", "mesa", "--amend")
    assert (refused.code, "--amend needs --corpus" in refused.err, "Building" in refused.err) == (
        2,
        True,
        False,
    )

    monkeypatch.chdir(tmp_path)
    line = "\nFrom a synthetic corpus: "
    assert line in cli("compare", needs.radv(), "builtin", "--sample", "1").out
    assert line in cli("report").out
    assert line not in cli("compare", "builtin", "builtin", "--sample", "1").out
