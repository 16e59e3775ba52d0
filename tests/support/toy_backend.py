"""A back end for testing the runner: each `.toy` file is Python that plays the compiler's part."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from fossil.backends import BACKENDS
from fossil.backends.base import Backend, Compiler, Description, Row
from fossil.workers.tasks import Task

COMMAND = [sys.executable, "-m", "tests.support.toy_backend"]
ENTRY = "tests.support.toy_backend:Toy"


class Toy(Backend):
    summary = "A toy"
    has_fixed_statistics = False
    compiler = "tests.support.toy_backend:ToyCompiler"

    def known_options(self):
        return ("home", "level")

    @classmethod
    def file_patterns(cls, options):
        return ("*.toy",)


class ToyCompiler(Compiler):
    def describe(self):
        return Description("toy 1", self.target, {"binary": Path(self.options["home"], "binary")})

    def compile(self, content):
        home = Path(self.options["home"])
        with (home / "compiled").open("a") as log:
            log.write(f"{content.path.stem} {os.getpid()}\n")
        names = {"os": os, "sys": sys, "time": time, "signal": signal, "subprocess": subprocess}
        names |= {"Row": Row, "self": self, "home": home, "rows": [Row("cs", {"Instrs": len(content.data)})]}
        exec(content.data, names)
        return names["rows"]


class Shout(Task):
    def __init__(self, suffix):
        self.suffix = suffix

    def perform(self, compiler, content):
        compiler.compile(content)
        return content.path.stem.upper() + self.suffix


class Bench:
    """A folder with a corpus, a "binary" and a log of what was really compiled."""

    def __init__(self, home):
        self.home = home
        self.corpus = home / "corpus"
        self.corpus.mkdir(parents=True)
        (home / "binary").write_text("1")
        (home / "compiled").touch()
        self.configuration = f"toy home={home}"

    def write(self, **programs):
        for name, program in programs.items():
            (self.corpus / f"{name}.toy").write_text(program)

    def log(self):
        return [line.split() for line in (self.home / "compiled").read_text().splitlines()]

    def take_compiled(self):
        names = [name for name, _ in self.log()]
        (self.home / "compiled").write_text("")
        return names


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)


def heed_signals():
    """For `preexec_fn`. A test runner in the background or under nohup passes these on as ignored."""
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


if __name__ == "__main__":
    from fossil.cli import main

    BACKENDS["toy"] = ENTRY
    main()
