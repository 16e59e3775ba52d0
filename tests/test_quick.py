"""Which tests `make quick` runs."""

import subprocess
import sys

from tests.support import quick
from tests.support.needs import ROOT


def test_folders_take_turns_and_a_file_starts_with_its_cheapest():
    known = {"a/x.py::slow": 3, "a/x.py::fast": 1, "a/y.py::one": 1}
    costs = quick.estimates([*known, "a/x.py::new", "b/z.py::new"], known)
    assert quick.in_turns(costs) == [
        "a/x.py::fast",
        "a/x.py::new",
        "a/x.py::slow",
        "b/z.py::new",
        "a/y.py::one",
    ]


def test_a_slow_test_is_left_out_once_it_is_known_and_a_failure_still_fails(tmp_path):
    (tmp_path / "conftest.py").write_text(
        f"import sys\nsys.path.insert(0, {str(ROOT)!r})\n"
        "from tests.conftest import pytest_addoption, pytest_configure, quick\n"
        "clock = [0]\nquick._cpu_seconds = lambda: clock[0]\n"
    )
    (tmp_path / "test_a.py").write_text(
        "from conftest import clock\ndef test_slow(): clock[0] += 46\ndef test_wrong(): assert False\n"
    )

    def run(*words):
        command = [sys.executable, "-m", "pytest", "-q", *words]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout

    assert "1 passed, 1 skipped in" in run("--quick")
    assert "1 failed, 1 passed in" in run()
    assert "1 failed, 1 deselected in" in run("--quick")
