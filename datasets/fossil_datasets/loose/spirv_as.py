"""SPIR-V's text form to its binary, through spirv-as."""

import codecs
import re
import shutil
import subprocess
from pathlib import Path

from fossil_datasets.errors import CorpusError
from fossil_datasets.item import read_file

SUFFIX = ".spvasm"
_VERSION = re.compile(rb"^; Version: (1\.\d)", re.MULTILINE)
# From 1.4 an entry point must list every global variable, which a text without a version may not do.
_WITHOUT_A_VERSION = ("1.3", "1.6")


def assemble(path: Path) -> bytes:
    program = shutil.which("spirv-as")
    if program is None:
        raise CorpusError(f"{path} needs spirv-as; install it (Debian: spirv-tools) or give .spv files")
    text = read_file(path).removeprefix(codecs.BOM_UTF8)
    stated = _VERSION.search(text)
    for version in [stated[1].decode()] if stated else _WITHOUT_A_VERSION:
        command = [program, "--target-env", f"spv{version}", "-o", "-", "-"]
        done = subprocess.run(command, input=text, capture_output=True)
        if not done.returncode:
            return done.stdout
    cause = done.stderr.decode(errors="replace").strip().partition("\n")[0].removeprefix("error: ")
    raise CorpusError(f"spirv-as rejects {path}: {cause[:300]}")
