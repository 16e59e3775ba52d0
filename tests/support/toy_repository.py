"""A real git repository with a toy compiler, whose instruction count for each input stands in a table."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.support.needs import program

COMPILER = """\
#!/bin/sh
name=$(basename "$1" .in)
echo "$name" >> '{compiled}'
cost=$(sed -n "s/^$name //p" "$(dirname "$0")/costs")
[ "$cost" = crash ] && kill -SEGV $$
echo "{{\\"Instrs\\": $cost, \\"assembly\\": \\"s_nop $cost\\"}}"
"""
BUILD = """\
echo "$(pwd) $(stat -c %y compiler.sh)" >> '{built}'
mkdir -p out && cp compiler.sh costs out/
"""
SETTINGS = """\
corpus = "inputs"
targets = "navi10"

[compilers.toy]
repository = "toy compiler"
setup = "echo set up >> ../../../../set-ups"
build = "sh build.sh"
artifacts = ["out/compiler.sh", "out/costs"]
configuration = "command run='{artifacts}/out/compiler.sh {input} {target}' depends={artifacts}"
"""


class Checkout:
    def __init__(self, root):
        self.root = root
        root.mkdir(exist_ok=True)
        self.git("init", "-q", "-b", "main")

    def git(self, *arguments, stdin=None):
        command = [program("git"), "-C", self.root, *arguments]
        return subprocess.run(command, input=stdin, capture_output=True, text=True, check=True).stdout.strip()

    def commit(self, message):
        """Returns the commit as our commands name it."""
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-F", "-", stdin=message)
        return self.git("log", "-1", "--abbrev=12", "--format=%h %s")

    def files(self):
        """Everything in the checkout and in .git."""
        return {path: path.read_bytes() for path in self.root.rglob("*") if path.is_file()}


class Toy(Checkout):
    def __init__(self, folder):
        super().__init__(folder / "toy compiler")
        self.folder = folder
        self.costs = {"a": 100, "b": 200, "c": 300, "d": 400}
        (folder / "inputs").mkdir()
        for name in self.costs:
            (folder / f"inputs/{name}.in").write_text(name)
        (folder / "fossil.toml").write_text(SETTINGS)
        (self.root / "compiler.sh").write_text(COMPILER.format(compiled=folder / "compiled"))
        (self.root / "compiler.sh").chmod(0o755)
        self.base = self.change("toy: start")

    def edit(self, before_build="", **costs):
        self.costs |= costs
        (self.root / "costs").write_text("".join(f"{name} {cost}\n" for name, cost in self.costs.items()))
        (self.root / "build.sh").write_text(f"{before_build}\n{BUILD.format(built=self.folder / 'built')}")

    def change(self, message, before_build="", **costs):
        self.edit(before_build, **costs)
        return self.commit(message)

    def break_build(self, message):
        return self.change(message, "echo 'toy.c:1: expected ;'; exit 3")

    def take(self, trace):
        """The lines added to `built` or `compiled` since the last call."""
        path = self.folder / trace
        lines = path.read_text().splitlines() if path.exists() else []
        path.unlink(missing_ok=True)
        return lines


def log_named_in(message):
    return Path(message.split("Log: ")[1].splitlines()[0]).read_text()


@pytest.fixture
def own_git(tmp_path, monkeypatch):
    """No configuration of this machine's, and a build cache of the test's own."""
    monkeypatch.setenv("FOSSIL_DB_CACHE", str(tmp_path / "our cache"))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_SYSTEM", os.devnull)
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "Dev")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "dev@example.org")


@pytest.fixture
def toy(tmp_path, own_git):
    return Toy(tmp_path)
