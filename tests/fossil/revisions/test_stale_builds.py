"""A compiler in a real build folder, which its build system has or has not brought up to date."""

import shutil
import subprocess
from pathlib import Path

import pytest

import fossil
from fossil.backends.mesa.drivers import RADV
from tests.support import needs
from tests.support.toy_mesa import ToyMesa
from tests.support.toy_repository import own_git  # noqa: F401

SOURCES = {
    "main.c": '#include <stdio.h>\n#include "made.h"\nint cost(void);\n'
    'int main(void) { return !printf("{\\"Instrs\\": %d}", cost() + MADE); }\n',
    "cost.c": '#include "a header.h"\nint cost(void) { return COST; }\n',
    "a header.h": "#define COST 1\n",
    "made.in": "#define MADE 1\n",
    "other.c": "never built\n",
    # As Mesa's git_sha1.h, one file is made by every build.
    "meson.build": """project('toy', 'c')
copy = ['sh', '-c', 'cmp -s "$0" "$1" || cp "$0" "$1"', '@INPUT@', '@OUTPUT@']
made = custom_target(input: 'made.in', output: 'made.h', command: copy, build_always_stale: true)
executable('compiler', 'main.c', made, link_with: shared_library('cost', 'cost.c', version: '1.2.0'))
executable('other', 'other.c')
""",
    "CMakeLists.txt": """cmake_minimum_required(VERSION 3.20)
project(toy C)
add_custom_command(OUTPUT made.h DEPENDS made.in
    COMMAND cmake -E copy_if_different ${CMAKE_SOURCE_DIR}/made.in made.h)
include_directories(${CMAKE_BINARY_DIR})
add_library(cost SHARED cost.c)
add_executable(compiler main.c made.h)
target_link_libraries(compiler cost)
add_executable(other other.c)
""",
}
_FLAG = ["cmake", "-B", "build", "-DCMAKE_C_FLAGS=-O1"]
# The description, and the commands that set up, change a flag and build.
SYSTEMS = {
    "meson": (
        "meson.build",
        ["meson", "setup", "build", "the source"],
        ["meson", "setup", "--reconfigure", "-Doptimization=1", "build", "the source"],
        ["ninja", "-C", "build", "compiler"],
    ),
    **{
        f"cmake, {tool}": (
            "CMakeLists.txt",
            ["cmake", "-B", "build", "-S", "the source", "-G", generator],
            [*_FLAG, "-S", "the source"],
            [tool, "-C", "build", "compiler"],
        )
        for tool, generator in (("ninja", "Ninja"), ("make", "Unix Makefiles"))
    },
}
COMPILER = "command run='build/compiler {input}'"


def call(command):
    subprocess.run([needs.program(command[0]), *command[1:]], check=True)


def times(folder):
    return {path: path.lstat().st_ctime_ns for path in (Path(folder), *Path(folder).rglob("*"))}


@pytest.mark.parametrize("system", SYSTEMS)
def test_each_kind_of_edit_is_seen_until_it_is_built(cli, system):
    def is_stale():
        before = times("build")
        found = fossil.run(COMPILER, "a.in", jobs=1).attrs.get("stale_build")
        assert times("build") == before
        assert found in (None, str(Path("build").resolve()))
        return bool(found)

    description, set_up, change_a_flag, build = SYSTEMS[system]
    (source := Path("the source")).mkdir()
    for name, text in SOURCES.items():
        (source / name).write_text(text)
    Path("a.in").touch()
    call(set_up)
    call(build)
    (source / "other.c").touch()
    assert not is_stale()
    for edit in (*((source / name).touch for name in ("a header.h", "made.in", description)), None):
        edit() if edit else call(change_a_flag)
        assert is_stale(), edit
        call(build)
        assert not is_stale(), edit
    (source / "a header.h").unlink()
    assert is_stale()
    shutil.rmtree(source)
    assert not is_stale(), "there is no source to be older than"


@pytest.mark.usefixtures("own_git")
def test_only_an_after_must_be_up_to_date(cli, tmp_path):
    mesa = ToyMesa(tmp_path / "mesa")
    call(["meson", "setup", "build", "mesa", "-Dvulkan-drivers=amd"])
    call(["ninja", "-C", "build", RADV.library, RADV.shim])
    installed = needs.mesa26()
    built = f"{installed} prefix=build"
    words = ["--sample", 1, "-j", 1]
    assert cli("compare", installed, built, *words).code == 0

    mesa.write("meson.build", f"{mesa.project}# edited\n")
    refused = cli("compare", installed, built, *words)
    assert (refused.code, refused.out, "shaders ok" in refused.err) == (2, "", False)
    assert "mesa/meson.build is newer than build.ninja" in refused.err
    allowed = cli("compare", built, installed, *words)
    assert (allowed.code, "is out of date" in allowed.err) == (0, True)


def test_the_command_hash_of_newer_ninjas():
    """From the .ninja_log of ninja 1.13. The installed one's hash is tested above."""
    from fossil.revisions.staleness.command_hashes import BY_LOG_VERSION

    logged = {
        3: "ef179f5022af3256",
        7: "77bdafd5bc73184a",
        15: "6f2a88d783a0346",
        35: "9f9f51cb4c4fb95d",
        97: "7d459aecfdb667e4",
        141: "c27a2696ac5fe2d4",
    }
    assert {size: f"{BY_LOG_VERSION['7']((b':' + b' x' * 99)[:size]):x}" for size in logged} == logged
