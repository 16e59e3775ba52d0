"""spirv-reduce and llvm-reduce, with this process as their test.

They run a script for each candidate. Ours passes the file's name through a pipe and waits for the verdict,
so that a step costs one compilation on a warm worker, and not the start of a Python.
"""

import os
import select
import shutil
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from fossil.errors import UserError
from fossil.system.children import Child, output_of, scratch_folder
from fossil.system.output import cause_of_failure

Test = Callable[[bytes], bool]

_SCRIPT = """#!/bin/sh
cd "$(dirname "$0")" && echo "$1" >asked && read -r status <answered && exit "$status"
"""
_POLL_SECONDS = 0.05
_LAYOUT = "--scalar-block-layout"
# Each takes a few milliseconds, for what spirv-reduce needs hundreds of steps.
_CLEANUPS = (
    ["--strip-debug", "--strip-nonsemantic"],
    ["--eliminate-dead-branches", "--eliminate-dead-code-aggressive", "--merge-blocks"],
    ["-Os"],
    ["--remove-unused-interface-variables", "--eliminate-dead-variables", "--eliminate-dead-const"],
)


def require_program(names: Sequence[str], package: str) -> str:
    for found in filter(None, map(shutil.which, names)):
        return found
    raise UserError(f"reduce needs {names[-1]}. Install it (Debian: {package})")


def is_valid_spirv(module: bytes) -> bool:
    command = ["spirv-val", "--target-env", "vulkan1.3", _LAYOUT, "-"]
    return output_of(command, module) is not None


def reduce_spirv(best: Callable[[], bytes], test: Test) -> None:
    """One round. `test` sees every candidate, and `best` gives the smallest that has passed it."""
    for passes in _CLEANUPS:
        cleaned = output_of(["spirv-opt", _LAYOUT, *passes, "-", "-o", "-"], best())
        if cleaned is not None and cleaned != best():
            test(cleaned)
    with _folder("in.spv", best()) as folder:
        limit = f"--step-limit={2**31}"
        _serve(["spirv-reduce", _LAYOUT, limit, "in.spv", "-o", "out.spv", "--", "./test"], folder, test)


def reduce_llvm(program: str, suffix: str, best: Callable[[], bytes], test: Test) -> None:
    with _folder(f"in{suffix}", best()) as folder:
        _serve([program, f"--test={folder}/test", f"in{suffix}", "-o", f"out{suffix}"], folder, test)


@contextmanager
def _folder(name: str, content: bytes) -> Iterator[Path]:
    with scratch_folder() as folder:
        (folder / name).write_bytes(content)
        (folder / "test").write_text(_SCRIPT)
        (folder / "test").chmod(0o700)
        os.mkfifo(folder / "asked")
        os.mkfifo(folder / "answered")
        yield folder


def _serve(command: list[str], folder: Path, test: Test) -> None:
    with ExitStack() as stack:
        # Open both ways, so that neither end waits for the other. If we die, the script reads an end of file.
        asked, answered = (
            stack.enter_context((folder / name).open("r+b", 0)) for name in ("asked", "answered")
        )
        log = stack.enter_context((folder / "log").open("wb"))
        process = Child(
            command,
            cwd=folder,
            env=os.environ | {"TMPDIR": str(folder)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=log,
        )
        stack.enter_context(process)
        steps = 0
        while process.poll() is None:
            if select.select([asked], [], [], _POLL_SECONDS)[0]:
                candidate = folder / os.fsdecode(asked.readline().rstrip(b"\n"))
                passed = test(candidate.read_bytes())
                if candidate.name.startswith("temp_"):  # spirv-reduce would leave thousands.
                    candidate.unlink()
                answered.write(b"0\n" if passed else b"1\n")
                steps += 1
    if not steps:
        cause = cause_of_failure((folder / "log").read_bytes())
        raise UserError(f"{Path(command[0]).name} cannot read the shader: {cause or 'it gave no reason'}")
