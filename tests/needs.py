"""What a test needs from outside the project. Absent, the test skips; in CI it fails."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent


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
