"""What a test needs from outside the project. Absent, the test skips; in CI it fails."""

import os
import shlex
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def missing(what):
    if os.environ.get("CI"):
        pytest.fail(f"{what} is missing, and CI must have it")
    pytest.skip(f"{what} is missing")


def shared(relative):
    path = ROOT.parent / "shared" / relative
    if not path.exists():
        missing(f"../shared/{relative}")
    return path


def program(name):
    return shutil.which(name) or missing(name)


def radv():
    """The configuration for the installed Mesa 22.3.6."""
    if not list(Path("/usr/share/vulkan/icd.d").glob("radeon_icd*.json")):
        missing("RADV (Debian's mesa-vulkan-drivers)")
    return "radv"


def mesa25_libraries():
    folders = list((ROOT / ".deps/mesa25/usr/lib").glob("*-linux-gnu"))
    return folders[0] if folders else missing("Mesa 25 (.ci/unpack-mesa25)")


def mesa25():
    """The configuration for Mesa 25.0.7."""
    folder = mesa25_libraries()
    return shlex.join(["radv", f"icd={folder}/libvulkan_radeon.so", f"LD_LIBRARY_PATH={folder}"])


def mesa26_libraries():
    folders = list((ROOT / ".deps/mesa26/usr/lib").glob("*-linux-gnu"))
    return folders[0] if folders else missing("Mesa 26 (.ci/unpack-mesa26)")


def mesa26():
    """The configuration for Mesa 26.1.6."""
    root = mesa26_libraries().parents[2]
    return shlex.join(["mesa", f"prefix={root}/usr", f"FOSSIL_DB_PYTHON={root}/python"])
