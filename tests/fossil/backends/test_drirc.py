"""A driver that is not installed gets the settings of the source that it was built from."""

import json
import shlex
import shutil
from pathlib import Path

import pytest

import fossil
from fossil.backends.mesa.drivers import RADV
from fossil.errors import UserError
from tests.support import needs
from tests.support.toy_mesa import OTHER_CODE, SAME_CODE


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())


@pytest.fixture
def build(tmp_path):
    write(tmp_path / "mesa/src/util/00-mesa-defaults.conf", SAME_CODE)
    info = {"directories": {"source": str(tmp_path / "mesa")}}
    write(tmp_path / "build/meson-info/meson-info.json", json.dumps(info))
    return tmp_path / "build"


def hashes(*words):
    corpus = needs.shared("corpus/sascha-willems/imgui.f93c6e96adcd7946.1.foz")
    return list(fossil.run(shlex.join(words), corpus, "navi21", sample=1)["code_hash"])


def installed_radv():
    needs.mesa22()
    return next(Path("/usr/lib").glob(f"*/{RADV.library.name}")).read_bytes()


def test_the_drivers_own_folder_applies_and_is_in_the_key(build, tmp_path):
    for path in (RADV.library, RADV.shim):
        write(build / path, (needs.mesa26_libraries() / path.name).read_bytes())
    words = "radv", f"prefix={build}", shlex.split(needs.mesa26())[2]
    own, common = (tmp_path / "mesa/src" / name for name in ("amd/vulkan/00-radv.conf", "util/01.conf"))
    plain = hashes(*words)
    write(own, OTHER_CODE)
    other = hashes(*words)
    assert other != plain
    write(own, SAME_CODE)
    assert hashes(*words) == plain
    write(common, OTHER_CODE)
    assert hashes(*words) == other
    write(own, OTHER_CODE.replace("true", "false"))  # It is read last.
    assert hashes(*words) == plain


def test_a_build_whose_source_is_gone_is_refused(build, tmp_path):
    write(build / RADV.library, installed_radv())
    shutil.rmtree(tmp_path / "mesa")
    with pytest.raises(UserError, match="is gone, and its drirc files with it"):
        hashes("radv", f"prefix={build}")


def test_mesa_22_gets_its_sources_files_too(build, tmp_path):
    """As if built for a prefix in which nothing is installed."""
    write(build / RADV.library, installed_radv().replace(b"/usr/share/drirc.d\0", b"/not/there/drirc.d\0"))
    plain = hashes("radv", f"prefix={build}")
    write(tmp_path / "mesa/src/util/00-radv-defaults.conf", OTHER_CODE)
    assert hashes("radv", f"prefix={build}") != plain


def test_mesa_22_is_refused_if_it_would_read_other_files(build):
    write(build / RADV.library, installed_radv())
    with pytest.raises(UserError, match=r"would apply those in /usr/share/drirc\.d"):
        hashes("radv", f"prefix={build}")
    assert hashes("radv", f"prefix={build}", "DRIRC_CONFIGDIR=") == hashes("radv")
