import json
import random

import pytest

from fossil_datasets import open_corpus
from fossil_datasets.extract import embedded_modules
from fossil_datasets.pack import write_archive
from fossil_datasets.pipeline import OTHER_STAGES
from tests.support.archives import (
    application,
    compute,
    layout,
    module,
    raw_entries,
    sample_pipelines,
    spirv,
    write,
)
from tests.support.needs import shared


def contents(*paths):
    return {(item.source, item.name): item.load() for item in open_corpus(paths).items}


def test_list(cli):
    lines = cli("corpus", "list", shared("corpus/sascha-willems")).out.splitlines()
    assert lines[0].split() == ["App", "Pipelines", "Shaders", "vs", "tcs", "tes", "gs", "fs", "cs", "Source"]
    assert (len(lines), lines[-1].split()[:2]) == (66, ["Total", "211"])
    listed = cli("corpus", "list", "--pipelines", "--corpus", shared("corpus/libraries")).out
    assert ["libraries/33856d57e0a00df8", "compute", "cs"] in [
        line.split()[:3] for line in listed.splitlines()
    ]


def test_modules_are_found_at_any_alignment_between_any_bytes():
    noise = random.Random(1).randbytes
    first, second = spirv(1), spirv(2)
    cut_off, lone_magic = first[:100], first[:4]
    data = (
        noise(33) + first + second + noise(7) + lone_magic + noise(50) + cut_off + second + bytes(9) + first
    )
    assert list(embedded_modules(data)) == [first, second, second, first]


def test_extract_from_a_binary(cli, tmp_path):
    (tmp_path / "libgame.so").write_bytes(b"\x7fELF." + spirv(1) + b"text" + spirv(2) + spirv(1))
    assert cli("corpus", "extract", "libgame.so", "-o", "out").out == "out: 2 modules\n"
    assert {path.read_bytes() for path in (tmp_path / "out").glob("*.cs.spv")} == {spirv(1), spirv(2)}


def test_archives_and_a_binary_of_their_modules_give_the_same_files(cli, tmp_path):
    archives = sorted(shared("corpus/sascha-willems").iterdir())
    assert cli("corpus", "extract", *archives, "-o", "a").out == "a: 234 modules\n"
    (tmp_path / "all.bin").write_bytes(b"\0".join(path.read_bytes() for path in (tmp_path / "a").iterdir()))
    assert cli("corpus", "extract", "all.bin", "-o", "b").out == "b: 234 modules\n"
    assert {path.name for path in tmp_path.glob("a/*")} == {path.name for path in tmp_path.glob("b/*")}


@pytest.mark.parametrize(
    ("content", "cause"), [(b"", "no SPIR-V"), (b"text", "no SPIR-V"), (None, "cannot read")]
)
def test_extract_from_nothing(cli, tmp_path, content, cause):
    if content is not None:
        (tmp_path / "file").write_bytes(content)
    done = cli("corpus", "extract", "file", "-o", "out")
    assert (done.code, cause in done.err, (tmp_path / "out").exists()) == (2, True, False)


def test_packing_writes_the_payloads_that_fossilize_wrote(cli, tmp_path):
    (original,) = shared("corpus/libraries").iterdir()
    assert cli("corpus", "pack", original, "--pipeline", "libraries/83af9bec/vs", "-o", "bug.foz").code == 0
    recorded = {(tag, hash): payload for tag, hash, payload in raw_entries(original)}
    (_, _, app), *objects = raw_entries(tmp_path / "bug.foz")
    assert app == recorded[0, "2df29053ea54f758"]
    assert sorted(tag for tag, _, _ in objects) == [2, 3, 4, 4, 6, 6, 6, 6, 6]
    assert all(payload == recorded[tag, hash] for tag, hash, payload in objects)


def test_a_sample_keeps_its_sources_and_content(cli, tmp_path):
    corpus = shared("corpus")
    assert cli("corpus", "pack", corpus, "--sample", 30, "-o", "sample").code == 0
    sample = {(item.source, item.name): item.load() for item in open_corpus([corpus]).sample(30).items}
    packed = contents(tmp_path / "sample")
    assert {key: packed[key] for key in sample} == sample


def test_a_packed_shader_remembers_its_file(cli, tmp_path):
    for name, code in {"a.spv": spirv(1), "copy.spv": spirv(1), "b.spv": spirv(2)}.items():
        (tmp_path / name).write_bytes(code)
    assert (
        cli("corpus", "pack", "a.spv", "b.spv", "copy.spv", "-o", "all.foz").out == "all.foz: 2 pipelines\n"
    )
    lines = cli("corpus", "list", "--pipelines", "all.foz").out.splitlines()
    assert [line.rpartition("/")[2] for line in lines[1:]] == ["a.spv", "b.spv"]


def member_sets(value, path, found):
    if isinstance(value, dict):
        found.setdefault(path, []).append({key: type(member) for key, member in value.items()})
        for key, member in value.items():
            key = "stages" if key == OTHER_STAGES else key
            member_sets(member, (*path, "HASH" if len(path) == 1 and len(key) == 16 else key), found)
    elif isinstance(value, list):
        for element in value:
            member_sets(element, (*path, element["sType"]) if path[-1] == "pNext" else path, found)


def shapes(archives):
    found = {}
    for archive in archives:
        for _, _, payload in raw_entries(archive):
            member_sets(json.loads(payload.partition(b"\0")[0]), (), found)
    return {path: objects for path, objects in found.items() if len(path) > 1}


def test_made_pipelines_have_the_members_of_recorded_ones(tmp_path):
    """Fossilize reads without defaults each member that it always writes, and ignores ours."""
    for name, pipeline in sample_pipelines().items():
        write_archive(tmp_path / f"{name}.foz", [pipeline])
        assert list(contents(tmp_path / f"{name}.foz").values()) == [pipeline]
    recorded = shapes(path for path in shared("corpus").glob("*/*.foz") if "texture3d" not in path.name)
    for path, objects in shapes(tmp_path.iterdir()).items():
        always = set.intersection(*(set(members.items()) for members in recorded[path]))
        ever = set.union(*(set(members.items()) for members in recorded[path]))
        for members in objects:
            assert always <= set(members.items()) <= ever | {(OTHER_STAGES, list)}, path


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        ((application(robust=1), layout(), module(), compute()), "features differ"),
        ((application(), layout(), module(spirv(2)), compute()), "to different objects"),
    ],
)
def test_pipelines_that_cannot_share_an_archive(cli, tmp_path, other, cause):
    write(tmp_path / "in/a.foz")
    write(tmp_path / "in/b.foz", *other)
    (tmp_path / "out.foz").write_text("earlier")
    done = cli("corpus", "pack", "in", "-o", "out.foz")
    assert (done.code, cause in done.err) == (2, True)
    assert {path.name for path in tmp_path.iterdir()} == {"in", "out.foz"}
    assert (tmp_path / "out.foz").read_text() == "earlier"
    assert cli("corpus", "pack", "in", "-o", "out").code == 0
    assert contents(tmp_path / "out") == contents(tmp_path / "in")


def test_packing_never_overwrites_its_input(cli, tmp_path):
    before = write(tmp_path / "a.1.foz").read_bytes()
    for output in ("a.1.foz", "."):
        assert "part of the corpus" in cli("corpus", "pack", "a.1.foz", "-o", output).err
    assert (tmp_path / "a.1.foz").read_bytes() == before


@pytest.mark.parametrize("output", ["c", "link", "c/a.1.foz", "new/../c"])
@pytest.mark.parametrize("given", ["c", "c/a.2.foz"])
def test_packing_never_overwrites_a_part_without_pipelines(cli, tmp_path, given, output):
    before = write(tmp_path / "c/a.1.foz", module(spirv(2), "e" * 16)).read_bytes()
    write(tmp_path / "c/a.2.foz")
    (tmp_path / "link").symlink_to("c")
    assert "part of the corpus" in cli("corpus", "pack", given, "--sample", 1, "-o", output).err
    assert (tmp_path / "c/a.1.foz").read_bytes() == before


def test_packing_never_overwrites_an_archive_that_it_cannot_read(cli, tmp_path):
    write(tmp_path / "c/a.foz")
    (tmp_path / "c/newer.foz").write_text("of a later version")
    assert cli("corpus", "pack", "c", "-o", "c/newer.foz").code == 2
    assert (tmp_path / "c/newer.foz").read_text() == "of a later version"


def test_extracting_never_overwrites_its_input(cli, tmp_path):
    (tmp_path / "binary").write_bytes(spirv())
    assert [cli("corpus", "extract", "binary", "-o", "out").code for _ in range(2)] == [0, 0]
    (module_file,) = (tmp_path / "out").iterdir()
    module_file.write_bytes(spirv() + b"and more")
    assert "already there" in cli("corpus", "extract", module_file, "-o", "out").err
    assert module_file.read_bytes() == spirv() + b"and more"
