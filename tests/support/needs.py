"""What a test needs from outside the project. Absent, the test skips; in CI it fails."""

import os
import re
import shlex
import shutil
from functools import cache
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


@cache
def _installed_mesa():
    """The version of the installed RADV, and whether it has a shim. No code of the product decides a skip."""
    for library in [
        *Path("/usr").glob("lib*/libvulkan_radeon.so"),
        *Path("/usr/lib").glob("*/libvulkan_radeon.so"),
    ]:
        binary = library.read_bytes()
        is_64_bit = binary[4] == 2
        if is_64_bit and (version := re.search(rb"Mesa (\d+)\.(\d+)\.(\d+)", binary)):
            return tuple(map(int, version.groups())), library.with_name("libamdgpu_noop_drm_shim.so").exists()
    return None, False


def radv():
    """The configuration for the installed RADV, of any version."""
    version, has_shim = _installed_mesa()
    if not version:
        missing("RADV (Debian's mesa-vulkan-drivers)")
    if version >= (26,) and not has_shim:
        missing("RADV's drm-shim (Debian's mesa-drm-shim)")
    return "radv"


def mesa22():
    """The configuration for Mesa 22.3.6, which must be the installed one."""
    return "radv" if _installed_mesa()[0] == (22, 3, 6) else missing("Mesa 22.3.6 (Debian 12's)")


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


def recent_mesa():
    """For a test that holds on any Mesa from 26 on."""
    return newest_mesa() if os.environ.get("NEWEST_MESA") else mesa26()


def newest_mesa():
    """CI has none, since it changes from week to week."""
    root = ROOT / ".deps/newest-mesa"
    if not (root / "python").exists():
        pytest.skip("needs .ci/newest-mesa")
    return shlex.join(["mesa", f"prefix={root}/usr", f"FOSSIL_DB_PYTHON={root}/python"])
