import os
import shlex
import shutil
import subprocess
from dataclasses import replace

import pytest

import fossil
from fossil.cache import capture_index, database, file_memos, identity
from fossil_datasets import open_corpus
from fossil_datasets.pack import write_archive
from tests.support import needs
from tests.support.toy_backend import COMMAND

DRIRC = """<driconf><device><application name="demos" application_name_match="vulkanExample">
<option name="radv_invariant_geom" value="true"/>
</application></device></driconf>"""


def compiled_by(toy, words="", **options):
    fossil.run(f"{toy.configuration} {words}", toy.corpus, jobs=1, **options)
    return toy.take_compiled()


@pytest.fixture
def archive(tmp_path, monkeypatch):
    needs.radv()
    monkeypatch.setenv("HOME", str(tmp_path))
    return needs.shared("corpus/sascha-willems/offscreen.f93c6e96adcd7946.1.foz")


def test_only_what_has_not_been_seen_is_compiled(toy, monkeypatch):
    toy.write(a="", b="rows = [Row('*', outcome='unsupported', message='no')]")
    assert compiled_by(toy) == ["a", "b"]
    per_job = ("GITHUB_RUN_ID", "GITLAB_USER_LOGIN", "FF_TIMESTAMPS", "INVOCATION_ID", "JOURNAL_STREAM")
    for harmless in ("TERM", "SSH_CONNECTION", "OLDPWD", "DEPLOY_TOKEN", "SYSTEMD_EXEC_PID", *per_job):
        monkeypatch.setenv(harmless, "other")
    assert compiled_by(toy) == []
    toy.write(a="pass")
    assert compiled_by(toy) == ["a"]
    assert compiled_by(toy, "level=2") == ["a", "b"]
    assert compiled_by(toy, "env.lower=1") == ["a", "b"]
    assert compiled_by(toy, "TERM=configured") == ["a", "b"]
    assert compiled_by(toy, target="navi21") == ["a", "b"]
    assert compiled_by(toy, target=["gfx1030", "navi10"]) == []
    monkeypatch.setenv("radv_invariant_geom", "true")
    assert compiled_by(toy) == ["a", "b"]


def test_no_cache_neither_reads_nor_writes_nor_needs_one(toy, monkeypatch):
    toy.write(a="")
    assert compiled_by(toy, cache=False) == ["a"]
    assert compiled_by(toy) == ["a"]
    assert compiled_by(toy, cache=False) == ["a"]
    monkeypatch.setenv("FOSSIL_DB_CACHE", str(toy.home / "binary" / "impossible"))
    assert compiled_by(toy, cache=False) == ["a"]


def test_crashes_and_timeouts_are_tried_again(toy):
    toy.write(a="os.abort()", b="time.sleep(600)", c="rows = [Row('*', outcome='crash', message='x')]", d="")
    compiled_by(toy, timeout=2)
    toy.write(e="")
    assert sorted(compiled_by(toy, timeout=2)) == ["a", "b", "c", "e"]


def test_a_remembered_digest_does_not_outlive_the_content(tmp_path, monkeypatch):
    monkeypatch.setattr(file_memos, "_SETTLED_NS", 0)
    binary = tmp_path / "binary"
    digests = set()
    for byte in (b"1", b"2"):
        binary.write_bytes(byte * (8 << 20))
        os.utime(binary, (1, 1))
        digests |= {identity.digest_files({"it": binary}, 2**63)["it"] for _ in range(2)}
    assert len(digests) == 2


def test_a_kept_index_loads_the_same_pipelines_until_the_archive_changes(tmp_path, monkeypatch):
    monkeypatch.setattr(file_memos, "_SETTLED_NS", 0)
    monkeypatch.setattr(file_memos, "_WORTH_BYTES", 0)
    monkeypatch.setattr(capture_index, "_ORIGINS_PER_BLOCK", 3)
    indexed = []

    def remember(parts, source, compute):
        return capture_index.kept_index("1", parts, source, lambda: indexed.append(source) or compute())

    def contents(corpus):
        return [(item._replace(origin=None), item.load()) for item in corpus.items]

    for count, name in enumerate(("zink", "libraries"), 1):
        [original] = needs.shared(f"corpus/{name}").iterdir()
        (tmp_path / "game.foz").write_bytes(original.read_bytes())
        for _ in range(2):
            assert contents(open_corpus([tmp_path], remember)) == contents(open_corpus([tmp_path]))
        assert len(indexed) == count


def test_a_driver_rebuilt_at_the_same_path(archive, tmp_path):
    needs.mesa22()
    folder = needs.mesa25_libraries()
    driver = tmp_path / "libvulkan_radeon.so"
    configuration = shlex.join(["radv", f"icd={driver}", f"LD_LIBRARY_PATH={folder}"])
    shutil.copy(f"/usr/lib/{folder.name}/{driver.name}", driver)
    old = fossil.run(configuration, archive)
    assert fossil.run(configuration, archive).attrs["cached"] > 0
    shutil.copy(folder / driver.name, driver)
    new = fossil.run(configuration, archive)
    assert new.attrs["cached"] == 0
    assert new["CodeSize"].sum() != old["CodeSize"].sum()

    # The same version, size and time stamp.
    status = driver.stat()
    driver.write_bytes(driver.read_bytes().replace(b"Unknown family", b"unknown family"))
    os.utime(driver, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert fossil.run(configuration, archive).attrs["cached"] == 0


def test_a_rebuilt_library_of_the_driver(archive, tmp_path):
    folder = needs.mesa25_libraries()
    library = tmp_path / "libdrm_amdgpu.so.1"
    shutil.copy(folder / library.name, library)
    configuration = f"{needs.mesa25()} LD_LIBRARY_PATH={tmp_path}:{folder}"
    assert [fossil.run(configuration, archive).attrs["cached"] > 0 for _ in range(2)] == [False, True]
    with library.open("ab") as file:
        file.write(b"\0")
    assert fossil.run(configuration, archive).attrs["cached"] == 0


def test_an_inherited_variable(archive, monkeypatch):
    plain = fossil.run("radv", archive)
    configured = fossil.run("radv ACO_DEBUG=noopt", archive)
    monkeypatch.setenv("ACO_DEBUG", "noopt")
    inherited = fossil.run("radv", archive)
    assert inherited["code_hash"].tolist() == configured["code_hash"].tolist() != plain["code_hash"].tolist()


def test_a_changed_drirc(archive, tmp_path):
    needs.mesa22()  # In Mesa 26 the option leaves this code as it is.
    plain = fossil.run("radv", archive)
    (tmp_path / ".drirc").write_text(DRIRC)
    assert fossil.run("radv", archive)["code_hash"].tolist() != plain["code_hash"].tolist()
    (tmp_path / ".drirc").write_text(DRIRC.replace("true", "false"))
    assert fossil.run("radv", archive)["code_hash"].tolist() == plain["code_hash"].tolist()


def test_one_hash_in_two_archives_that_differ_in_robustness(tmp_path):
    items = open_corpus([needs.shared("corpus/sascha-willems/computecloth.f93c6e96adcd7946.1.foz")]).items
    pipelines = [item.pipeline() for item in items]
    for name, robust in (("plain", 0), ("robust", 1)):
        features = {
            "robustBufferAccess": robust,
            "pNext": [{"sType": 1000286000, "robustBufferAccess2": robust}],
        }
        application = pipelines[0].application | {"physicalDeviceFeatures": features}
        write_archive(
            tmp_path / f"{name}.foz", [replace(each, application=application) for each in pipelines]
        )
    fossil.run(needs.radv(), tmp_path / "plain.foz")
    rows = fossil.run("radv", tmp_path)
    plain, robust = (rows[rows["app"] == name] for name in ("plain", "robust"))
    assert plain["pipeline"].tolist() == robust["pipeline"].tolist()
    assert plain["code_hash"].tolist() != robust["code_hash"].tolist()


def test_several_runs_at_once(toy, tmp_path):
    toy.write(**{f"s{size:03}": "#" * size for size in range(200)})
    outputs = [tmp_path / f"{number}.parquet" for number in range(3)]
    command = [*COMMAND, "run", toy.configuration, "--corpus", toy.corpus, "-j", "1", "-o"]
    processes = [subprocess.Popen([*command, output], cwd=needs.ROOT) for output in outputs]
    assert [process.wait() for process in processes] == [0, 0, 0]
    for output in outputs:
        assert fossil.load(output)["Instrs"].tolist() == list(range(200))
    with database.open_cache() as opened:
        assert [entry.pipelines for entry in opened.entries()] == [200]


def test_the_compiler_used_longest_ago_makes_room(toy, monkeypatch, capsys):
    toy.write(a="rows = [Row('cs', {'Instrs': 1}, 'x' * 4000)]")
    monkeypatch.setenv("FOSSIL_DB_CACHE_LIMIT", "10 KiB")
    assert [compiled_by(toy, f"level={level}") for level in (1, 2, 1, 3, 1, 2)] == [
        ["a"],
        ["a"],
        [],
        ["a"],
        [],
        ["a"],
    ]
    assert "do not fit" not in capsys.readouterr().err
    monkeypatch.setenv("FOSSIL_DB_CACHE_LIMIT", "1k")
    compiled_by(toy)
    assert "do not fit in the cache" in capsys.readouterr().err


def test_the_cache_can_be_inspected_cleared_and_repaired(toy, cli, monkeypatch):
    toy.write(a="", b="pass")
    compiled_by(toy)
    *_, line = cli("cache").out.splitlines()
    assert line.split()[2] == "2"
    assert line.endswith(f"{toy.configuration} (navi10, toy 1)")
    assert cli("cache", "clear").code == 0
    assert len(cli("cache", "show").out.splitlines()) == 1
    assert compiled_by(toy) == ["a", "b"]

    database.database_path().write_bytes(b"rubbish" * 1000)
    assert cli("cache", "clear").code == 0
    assert compiled_by(toy) == ["a", "b"]

    monkeypatch.setenv("FOSSIL_DB_CACHE_LIMIT", "plenty")
    assert "is not a size" in cli("cache").err
