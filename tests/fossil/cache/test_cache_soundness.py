"""A cached run equals an uncached one, whatever has been edited, replaced or damaged."""

import itertools
import os
import py_compile
import random
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

import fossil
import fossil_datasets
from fossil.backends.mesa.drivers import RADV
from fossil.cache import database, file_memos, own_code
from fossil.cache.identity import digest_of
from fossil.errors import UserError
from tests.support import needs
from tests.support.toy_mesa import OTHER_CODE, SAME_CODE

# Every part of the set-up shows in a statistic of its own.
SCRIPT = """\
cd "$(dirname "$1")"
[ -e "$HOME/killed" ] && rm "$HOME/killed" && exit 137
[ -e "$HOME/hook" ] && mv "$HOME/hook" "$HOME/hooked" && sh "$HOME/hooked"
echo "{\\"Size\\": $(wc -c <"$1"), \\"Include\\": $(cat value.h), \\"Folder\\": ${#PWD}, \\"Option\\": $2,
    \\"Variable\\": ${LEVEL:-0}, \\"Compiler\\": $(cat "$HOME"/compiler/lib/*)}"
"""


class Setup:
    def __init__(self, home):
        self.home, self.option = home, 1
        self.write("stats.sh", SCRIPT)
        self.write("elsewhere/version", 1)
        (home / "compiler").mkdir()
        (home / "compiler/lib").symlink_to(home / "elsewhere")
        for number, folder in enumerate(("high", "low"), 1):
            self.write(f"corpus/{folder}/main.hlsl", '#include "value.h"')
            self.write(f"corpus/{folder}/value.h", number)

    def write(self, name, content):
        """With one time stamp, as a careless copy leaves."""
        (self.home / name).parent.mkdir(parents=True, exist_ok=True)
        (self.home / name).write_text(str(content))
        os.utime(self.home / name, (1, 1))

    @property
    def configuration(self):
        return f"command run='sh stats.sh {{input}} {self.option}' glob=*.hlsl depends=compiler"

    def run(self, **options):
        return fossil.run(self.configuration, "corpus", jobs=1, **options).assign(compile_ms=0.0)


@pytest.fixture
def setup(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("FOSSIL_DB_CACHE", str(tmp_path / "cache"))
    return Setup(tmp_path)


def flip_a_digit(generator):
    with closing(sqlite3.connect(database.database_path())) as connection, connection:
        for number, rows in connection.execute("SELECT rowid, rows FROM results").fetchall():
            place = rows.index(b'"s:Include":') + len(b'"s:Include":')
            damaged = rows[:place] + bytes([rows[place] ^ generator.choice([1, 2, 64])]) + rows[place + 1 :]
            connection.execute("UPDATE results SET rows = ? WHERE rowid = ?", (damaged, number))


def flip_anywhere(generator):
    data = bytearray(database.database_path().read_bytes())
    for place in generator.sample([at for at, byte in enumerate(data) if byte], 12):
        data[place] ^= 1 << generator.randrange(8)
    database.database_path().write_bytes(data)


@pytest.mark.parametrize("seed", [1, 2])
def test_random_edits_and_runs(setup, seed, monkeypatch):
    generator = random.Random(seed)

    def some():
        return generator.randint(1, 3)

    def folder():
        return f"corpus/{generator.choice(['high', 'low'])}"

    def with_results(damage):
        setup.run()
        damage(generator)

    edits = [
        lambda: setup.write(f"{folder()}/main.hlsl", '#include "value.h"' + " " * some()),
        lambda: setup.write(f"{folder()}/more{some()}.hlsl", '#include "value.h"'),
        lambda: setup.write(f"{folder()}/value.h", some()),
        lambda: setup.write("elsewhere/version", some()),
        lambda: setup.write("elsewhere/another", some()),
        lambda: setattr(setup, "option", some()),
        lambda: monkeypatch.setenv("LEVEL", str(some())),
        lambda: with_results(flip_anywhere),
    ]
    hits = 0
    for edit in generator.sample(edits * 2, 2 * len(edits)):
        edit()
        cached = setup.run()
        pd.testing.assert_frame_equal(cached, setup.run(cache=False))
        assert set(cached["outcome"]) == {"ok"}
        hits += cached.attrs["cached"]
    assert hits


def test_builds_count_by_their_content_and_not_their_place(setup, monkeypatch):
    generator, seen = random.Random(3), set()
    monkeypatch.setenv("FOSSIL_DB_PYTHON", str(needs.mesa26_libraries().parents[2] / "python"))
    corpus = needs.shared("corpus/sascha-willems/bloom.f93c6e96adcd7946.1.foz")
    settings = {"same": SAME_CODE, "other": OTHER_CODE}
    for place in ("one", "two"):
        (setup.home / place / "lib").mkdir(parents=True)
        for name in (RADV.library.name, RADV.shim.name):
            shutil.copy(needs.mesa26_libraries() / name, setup.home / place / "lib")

    def run(place, cache=True):
        return fossil.run(f"mesa prefix={place}", corpus, "navi31", jobs=1, cache=cache)

    expected = {}
    builds = list(itertools.product(("one", "two"), settings, (b"", b"\0")))
    for place, setting, tail in generator.sample(builds, len(builds)):
        setup.write(f"{place}/share/drirc.d/00-radv-defaults.conf", settings[setting])
        library = (needs.mesa26_libraries() / RADV.library.name).read_bytes()
        (setup.home / place / "lib" / RADV.library.name).write_bytes(library + tail)
        if setting not in expected:
            expected[setting] = run(place, cache=False)["code_hash"].tolist()
        found = run(place)
        assert found["code_hash"].tolist() == expected[setting]
        assert bool(found.attrs["cached"]) == ((setting, tail) in seen)
        seen.add((setting, tail))
    assert expected["same"] != expected["other"]


def test_equal_files_in_two_folders_are_two_shaders(setup):
    assert setup.run(cache=False)["Include"].tolist() == [1, 2]
    setup.write("corpus/low/value.h", 1)
    assert setup.run(cache=False)["Folder"].nunique() == 2


def test_an_edited_include_is_an_edited_shader(setup):
    before = setup.run()
    setup.write("corpus/low/value.h", 7)
    block = fossil.compare(before, setup.run()).block()
    assert "Totals from 0 (0.00% of 1)" in block
    assert "1 shader whose input differs" in block


def test_an_error_is_tried_again(setup):
    setup.write("killed", "")
    assert setup.run()["outcome"].tolist() == ["error", "ok"]
    assert setup.run()["outcome"].tolist() == ["ok", "ok"]


@pytest.mark.parametrize(
    "hook", ["echo 2 >~/elsewhere/version", "printf 2 >~/elsewhere/new", "echo >>~/stats.sh"]
)
def test_a_compiler_replaced_during_a_run_stops_it_and_leaves_nothing(setup, hook):
    expected = setup.run(cache=False)
    setup.write("hook", hook)
    with pytest.raises(UserError, match="changed during the run"):
        setup.run()
    (setup.home / "elsewhere/new").unlink(missing_ok=True)
    setup.write("elsewhere/version", 1)
    setup.write("stats.sh", SCRIPT)
    pd.testing.assert_frame_equal(setup.run(), expected)


def test_a_compiler_that_is_only_touched_is_loaded_again(setup):
    setup.write("hook", "touch ~/elsewhere/version")
    assert setup.run()["Compiler"].tolist() == [1, 1]


def test_a_scripts_interpreter_is_a_part_of_it(setup):
    shutil.copy("/bin/sh", "shell")
    setup.write("compiler/wrapper", f"#!{setup.home}/shell\n")
    setup.run()
    with open("shell", "ab") as file:
        file.write(b"\0")
    assert setup.run().attrs["cached"] == 0


@pytest.mark.parametrize("value", ["table/cost", "table", "none:table", "-O2 --table=table/cost"])
@pytest.mark.parametrize("inherited", [False, True])
def test_the_files_that_a_variable_names(setup, monkeypatch, value, inherited):
    setup.write("read.sh", 'echo "{\\"Cost\\": $(cat table/cost)}" # from $TABLE')
    words = "command run='sh read.sh {input}' glob=*.hlsl depends=read.sh"
    if inherited:
        monkeypatch.setenv("TABLE", value)
    for cost, cached in ((1, 0), (2, 0), (1, 2)):
        setup.write("table/cost", cost)
        run = fossil.run(words if inherited else f"{words} 'TABLE={value}'", "corpus", jobs=1)
        assert (run["Cost"].tolist(), run.attrs["cached"]) == ([cost] * 2, cached)


def test_a_named_folder_that_changes_or_is_huge_is_not_cached(setup, monkeypatch, capsys):
    from fossil.cache import named_files

    def run():
        found = fossil.run(f"{setup.configuration} DUMP_PATH=dump", "corpus", jobs=1)
        assert set(found["outcome"]) == {"ok"}
        return found.attrs["cached"]

    setup.write("dump/old", 1)
    setup.write("hook", "touch ~/dump/new")
    assert run() == 0
    assert "the files that DUMP_PATH names changed during the run" in capsys.readouterr().err
    (setup.home / "dump/new").unlink()
    monkeypatch.setenv("NOT_READ", str(setup.home))
    assert [run(), run()] == [0, 2]
    monkeypatch.setattr(named_files, "MAX_ENTRIES", 1)
    assert [run(), run()] == [0, 0]
    assert "not cached: DUMP_PATH names over" in capsys.readouterr().err


def test_mesa_reads_a_replaced_module(setup):
    def run(variable):
        return fossil.run(f"{needs.mesa26()} {variable}=modules", "a.comp", jobs=1)["Instrs"].item()

    def dumped(expression):
        head = "#version 450\nlayout(binding = 0) buffer B { float f[]; };\n"
        setup.write("a.comp", f"{head}void main() {{ f[0] = {expression}; }}")
        shutil.rmtree("modules", ignore_errors=True)
        os.mkdir("modules")
        return run("MESA_SPIRV_DUMP_PATH"), max(Path("modules").iterdir(), key=os.path.getmtime)

    needs.program("glslangValidator")
    long, module = dumped("sin(f[1]) * f[2]")
    replacement = module.read_bytes()
    short, module = dumped("1.0")
    assert run("MESA_SPIRV_READ_PATH") == short < long
    module.write_bytes(replacement)
    assert run("MESA_SPIRV_READ_PATH") == long


def test_a_harmless_variable_that_the_script_asks_for(setup, monkeypatch):
    setup.write("stats.sh", SCRIPT.replace("LEVEL", "CI_LEVEL"))
    for level in (1, 2):
        monkeypatch.setenv("CI_LEVEL", str(level))
        assert setup.run()["Variable"].tolist() == [level] * 2


def test_nested_response_files(setup):
    words = f"llc path={needs.program('llc-22')} args=@outer"
    corpus = needs.ROOT / "tests/fossil/backends/llvm-ir/mixed-precision.ll"
    setup.write("outer", "'@an inner'")
    found = []
    for flag in ("-O2", "-O0"):
        setup.write("an inner", flag)
        found.append(fossil.run(words, corpus, jobs=1)["Instrs"].sum())
    assert found[0] < found[1]
    setup.write("an inner", "-mcpu=gfx900 @outer")
    with pytest.raises(UserError, match="cannot have -mcpu"):
        fossil.run(words, corpus)


def test_the_verdicts_key_has_all_that_the_checkers_import_and_no_pass(tmp_path):
    shutil.copytree(needs.ROOT / "compiler", tmp_path, dirs_exist_ok=True)

    def python(program):
        environment = os.environ | {"PYTHONPATH": str(tmp_path), "FOSSIL_DB_CACHE": str(tmp_path / "cache")}
        return subprocess.check_output([sys.executable, "-c", program], env=environment, text=True).split()

    keys = []
    for name in (
        "fossil_compiler/opt/__init__.py",
        "fossil_compiler/pipeline.py",
        "fossil_spirv/operands.py",
        "fossil_check/verdict.py",
    ):
        with (tmp_path / name).open("a") as file:
            file.write("\n")
        keys += python("from fossil.backends.verdicts import _VerdictCache; print(_VerdictCache(0)._number)")
    assert keys[0] == keys[1] != keys[2] != keys[3]


def test_a_damaged_result_is_compiled_again(setup):
    expected = setup.run()
    flip_a_digit(random.Random(0))
    for cached in (0, 2):
        again = setup.run()
        pd.testing.assert_frame_equal(again, expected)
        assert again.attrs["cached"] == cached


def test_a_damaged_database_starts_afresh(setup, capsys):
    setup.run()
    database.database_path().write_bytes(b"rubbish" * 1000)
    assert [setup.run().attrs["cached"] for _ in range(3)] == [0, 0, 2]
    assert capsys.readouterr().err.count("It was damaged") == 1


@pytest.mark.parametrize("cache", [True, False])
def test_a_run_goes_on_when_the_caches_disk_fills_up(setup, cache, monkeypatch, capsys):
    class Filling(sqlite3.Connection):
        def execute(self, query, *values):
            if "INTO timings" in query:
                super().execute("PRAGMA max_page_count = 1")
                super().execute("CREATE TABLE one_page_too_many (a)")
            return super().execute(query, *values)

    connect = sqlite3.connect
    monkeypatch.setattr(sqlite3, "connect", lambda *given, **named: connect(*given, **named, factory=Filling))
    assert setup.run(cache=cache)["Include"].tolist() == [1, 2]
    assert ("disk is full. This run went on without it" in capsys.readouterr().err) == cache


def test_a_damaged_memo_is_not_believed(setup, monkeypatch):
    monkeypatch.setattr(file_memos, "_SETTLED_NS", 0)
    monkeypatch.setattr(file_memos, "_WORTH_BYTES", 0)
    files = [setup.home / "stats.sh"]
    file_memos.remembered(files, "test", "1", lambda: "207")
    assert file_memos.remembered(files, "test", "1", lambda: "again") == "207"
    [memo] = (setup.home / "cache/memos").iterdir()
    memo.write_bytes(memo.read_bytes().replace(b"207", b"307"))
    assert file_memos.remembered(files, "test", "1", lambda: "again") == "again"


def test_a_miss_names_what_differs(setup, monkeypatch, capsys):
    setup.run()
    monkeypatch.setenv("JOB_NONCE", "private words")
    setup.write("elsewhere/version", 2)
    setup.run()
    err = capsys.readouterr().err
    assert "since its last run: the content of compiler/lib/version, the variable JOB_NONCE" in err
    stored = database.database_path().read_bytes()
    assert b"private words" not in stored
    assert digest_of("private words").encode() not in stored, "it would confirm a guess"
    setup.run()
    assert "not in the cache" not in capsys.readouterr().err


def test_a_miss_is_held_against_the_nearest_run(setup, monkeypatch, capsys):
    setup.run()
    with monkeypatch.context() as far:
        far.setenv("FAR", "1")
        setup.write("elsewhere/another", 1)
        setup.run()
    (setup.home / "elsewhere/another").unlink()
    setup.write("elsewhere/version", 2)
    capsys.readouterr()
    setup.run()
    [note] = (line for line in capsys.readouterr().err.splitlines() if "not in the cache" in line)
    assert note.endswith(": the content of compiler/lib/version")


@pytest.fixture
def package(tmp_path, monkeypatch):
    """A copy of one of our packages, as the only one."""
    copy = tmp_path / "copy_of_ours"
    shutil.copytree(
        Path(fossil_datasets.__file__).parent, copy, ignore=shutil.ignore_patterns("bundled", "*.pyc")
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(own_code, "PACKAGES", [copy.name])
    return copy


def test_every_file_of_ours_is_in_the_key(package):
    digests = [own_code.own_digests([package.name])]
    for name in ("loose/items.py", "loose/a_new_table.json"):
        with (package / name).open("a") as file:
            file.write("\n")
        digests.append(own_code.own_digests([package.name]))
    assert digests[0] != digests[1] != digests[2]


def test_workers_do_not_run_the_bytecode_of_an_edited_file(package):
    source = package / "switch.py"
    for value in (1, 2):
        source.write_text(f"ON = {value}")
        os.utime(source, (1, 1))
        if value == 1:
            py_compile.compile(source)
    (package / "__init__.py").write_text("")
    command = [sys.executable, "-S", "-c", f"from {package.name}.switch import ON; print(ON)"]
    assert subprocess.check_output(command, cwd=package.parent) == b"1\n", "Python alone is deceived"
    assert own_code.source_that_does_not_run() is None
    assert subprocess.check_output(command, cwd=package.parent) == b"2\n"


def test_a_notebook_whose_code_has_changed_does_not_use_the_cache(setup, monkeypatch, capsys):
    setup.run()
    monkeypatch.setattr(own_code, "_IMPORTED_NS", 0)
    assert setup.run().attrs["cached"] == 0
    assert "has changed since Python loaded it" in capsys.readouterr().err
