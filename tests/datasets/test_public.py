"""`corpus get`, with git turned to local repositories and a script in npm's place."""

import os
import subprocess
import tarfile
from dataclasses import replace

import pytest

from fossil_datasets import open_corpus
from fossil_datasets.public import sets
from fossil_datasets.public.install import digest
from fossil_datasets.public.origins import Repository
from tests.support.archives import spirv
from tests.support.needs import program

REAL = {each.name: each for each in sets.SETS}


def write(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*.spv")}


def git(folder, *words):
    command = [program("git"), "-C", folder, "-c", "user.name=a", "-c", "user.email=a@example.org", *words]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """Makes a local repository stand in for a set, whose files must come out as `expected`."""
    server = tmp_path / "server"
    (tmp_path / "gitconfig").write_text(
        f'[url "file://{server}/"]\ninsteadOf = https://\n[uploadpack]\nallowFilter = true\n'
        '[core]\nautocrlf = true\n[protocol]\nallow = never\n[protocol "file"]\nallow = always\n'
    )
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    monkeypatch.setattr(sets, "SETS", ())

    def publish(name, files, expected):
        real = REAL[name]
        folder = server / real.origin.urls[-1].removeprefix("https://")
        write(folder, {real.licence_file: b"Do as you like.\n", **files})
        git(folder, "init")
        git(folder, "add", ".")
        git(folder, "commit", "-m", "Pinned")
        origin = Repository(real.origin.urls, git(folder, "rev-parse", "HEAD"))
        git(folder, "rm", "-r", real.folder)
        git(folder, "commit", "-m", "Later")
        sets.SETS += (replace(real, origin=origin, shaders=len(expected), digest=digest(expected.items())),)
        return folder

    return publish


VULKAN_DEMOS = {
    "shaders/glsl/a/x.spv": spirv(1),
    "shaders/glsl/b/same.spv": spirv(1),
    "shaders/y.spv": spirv(2),
}
LAID_OUT = {"glsl/a/x.spv": spirv(1), "y.spv": spirv(2)}


def test_without_names_the_sets_are_listed(cli, tmp_path):
    rows = [line.split() for line in cli("corpus", "get").out.splitlines()[1:]]
    assert [row[0] for row in rows] == [
        "shader-db",
        "opengl",
        "vulkan-demos",
        "vulkan-samples",
        "bgfx",
        "ggml",
    ]
    assert list(tmp_path.iterdir()) == []


def test_sets_arrive_once_with_their_licence_and_origin(cli, publish, tmp_path, monkeypatch):
    publish("vulkan-demos", {**VULKAN_DEMOS, "shaders/x.frag": b"text", "other/z.spv": spirv(3)}, LAID_OUT)
    wrapped = {"examples/runtime/shaders/spirv/cs_a.bin": b"CSH\x0b" + bytes(9) + spirv(4) + bytes(3)}
    publish("bgfx", wrapped, {"cs_a.spv": spirv(4)})
    monkeypatch.setenv("GIT_DIR", str(tmp_path / "users-own"))
    root = tmp_path / "my fossils"
    write(root, {".downloading/complete/left-by-a-killed-run.spv": b""})
    done = cli("corpus", "get", "all", "-o", "my fossils")
    assert done.out == "my fossils/vulkan-demos: 2 shaders\nmy fossils/bgfx: 1 shader\n"
    assert "[2/2] bgfx: fetching https://github.com/bkaradzic/bgfx" in done.err
    assert (contents(root / "vulkan-demos"), contents(root / "bgfx")) == (LAID_OUT, {"cs_a.spv": spirv(4)})
    assert (root / "bgfx/LICENSE").read_bytes() == b"Do as you like.\n"
    assert sets.SETS[1].origin.commit in (root / "bgfx/ORIGIN").read_text()
    assert sorted(os.listdir(root)) == ["bgfx", "vulkan-demos"]
    assert not (tmp_path / "users-own").exists()
    assert open_corpus([root]).warnings == []

    monkeypatch.setenv("PATH", "")
    again = cli("corpus", "get", "all", "-o", "my fossils")
    assert (again.code, again.err, again.out.count("already there")) == (0, "", 2)


def test_only_the_needed_files_are_fetched(cli, publish):
    server = publish("vulkan-demos", {**VULKAN_DEMOS, "assets/big.ktx": b"a texture"}, LAID_OUT)
    blob = git(server, "rev-parse", "HEAD:assets/big.ktx")
    (server / ".git/objects" / blob[:2] / blob[2:]).unlink()
    assert cli("corpus", "get", "vulkan-demos").code == 0


def test_a_mirror_serves_when_the_first_address_fails(cli, publish):
    publish("shader-db", {"fossils/a/b.foz": b"bytes"}, {"a/b.foz": b"bytes"})
    done = cli("corpus", "get", "shader-db")
    assert (done.code, done.err.count("fetching")) == (0, 2)


def test_failures_leave_nothing_and_lose_nothing(cli, publish, tmp_path, monkeypatch):
    def refused(*names):
        done = cli("corpus", "get", *names)
        assert (done.code, done.out) == (2, "")
        return done.err

    server = publish("vulkan-demos", VULKAN_DEMOS, {**LAID_OUT, "y.spv": spirv(5)})
    assert "is not the set vulkan-demos: its 2 files have the digest" in refused("vulkan-demos")
    server.rename(tmp_path / "gone")
    assert "cannot download vulkan-demos: https://github.com/SaschaWillems/Vulkan: git" in refused("all")
    assert os.listdir("fossils") == []
    assert "no public set 'demos'. Known: vulkan-demos" in refused("demos")
    monkeypatch.setenv("PATH", "")
    assert "with git, which is not on PATH" in refused("all")
    write(tmp_path, {"fossils/vulkan-demos/mine.spv": b"mine"})
    assert "move it away" in refused("all")
    assert contents(tmp_path / "fossils") == {"vulkan-demos/mine.spv": b"mine"}


def test_a_librarys_modules_are_named_by_symbol_and_slow_ones_set_aside(cli, tmp_path, monkeypatch):
    real, modules = REAL["ggml"], {"add_f32": spirv(1), "huge_f16": spirv(2)}
    source = "".join(
        f"{name}_data: .byte {','.join(map(str, data))}\n.size {name}_data, {len(data)}\n"
        for name, data in modules.items()
    )
    library = tmp_path / "package" / real.folder / real.pattern
    write(tmp_path, {library: b"", "package/LICENSE": b"MIT", "a.s": f".data\n{source}".encode()})
    subprocess.run([program("cc"), "-shared", "-nostdlib", "a.s", "-o", library], check=True)
    with tarfile.open("packed.tgz", "w:gz") as archive:
        archive.add("package")
    script = f'#!/bin/sh\n[ "$1" = pack ] && cp "{tmp_path}/packed.tgz" .\n'
    write(tmp_path, {"bin/npm": script.encode()})
    (tmp_path / "bin/npm").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    expected = {"add_f32.spv": spirv(1), ".slow/huge_f16.spv": spirv(2)}
    monkeypatch.setattr(sets, "SETS", (replace(real, slow=("huge_*",), digest=digest(expected.items())),))

    assert cli("corpus", "get", "ggml").code == 0
    assert contents(tmp_path / "fossils/ggml") == expected
    assert [item.name for item in open_corpus(["fossils"]).items] == ["add_f32.spv"]
    assert len(open_corpus(["fossils", "fossils/ggml/.slow"]).items) == 2


def test_opengl_programs_keep_their_copies_and_licences(cli, publish, tmp_path):
    programs = dict.fromkeys(("a/1.shader_test", "b/1.shader_test"), b"[require]\nGLSL >= 1.10\n")
    files = {f"shaders/{name}": data for name, data in programs.items()}
    publish("opengl", {**files, "licenses/GPL-2": b"The GPL.\n"}, programs)
    for _ in range(2):
        assert cli("corpus", "get", "opengl").code == 0
    assert (tmp_path / "fossils/opengl/licenses/GPL-2").read_text() == "The GPL.\n"
    corpus = open_corpus([tmp_path / "fossils"], opengl=True)
    assert (len(corpus.items), corpus.warnings) == (2, [])
