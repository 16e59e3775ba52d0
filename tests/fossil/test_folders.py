"""Writing a file loses nothing that was there."""

import resource
import subprocess
import sys

import pytest

from fossil.folders import write_atomically, write_file
from tests.support import needs

RELEASED = needs.ROOT / "tests/fossil/released-runs/format-1"


@pytest.mark.parametrize(
    "words", [["report", "-o", "out.json"], ["plot", "--chart", "curve", "-o", "out.svg"]]
)
def test_a_full_disk_leaves_the_old_output_whole(tmp_path, words):
    (tmp_path / words[-1]).write_text("good")
    done = subprocess.run(
        [sys.executable, "-B", "-m", "fossil", *words, RELEASED],
        cwd=tmp_path,
        capture_output=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200)),
    )
    assert (done.returncode, words[-1] in done.stderr.decode()) == (2, True)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {words[-1]: "good"}


def test_an_output_keeps_its_link_and_its_mode(tmp_path):
    (real := tmp_path / "real").touch(0o600)
    (link := tmp_path / "link").symlink_to(real)
    write_file(link, b"new")
    assert (link.is_symlink(), real.read_bytes(), real.stat().st_mode & 0o777) == (True, b"new", 0o600)


def test_a_failed_write_names_the_users_file(tmp_path):
    path = tmp_path / "gone" / "run.parquet"
    with pytest.raises(FileNotFoundError) as failure, write_atomically(path) as temporary:
        temporary.write_bytes(b"")
    assert failure.value.filename == str(path)
