from pathlib import Path

import pytest

import fossil
from fossil.config.fossil_toml import load_settings
from fossil.errors import UserError
from tests.support import needs

RELEASED = needs.ROOT / "tests/fossil/released-runs/format-1"

EXAMPLE = """\
corpus = ["fossils", "~/more fossils"]
targets = "navi21"

[configurations]
nosched = "radv ACO_DEBUG=nosched 'NOTE=two words'"
base = "nosched icd=a.so"

[compilers.mesa]
recipe = "radv"
repository = "../mesa"
build = ["make -j1", "make check"]
"""


def settings_of(folder, text):
    (folder / "fossil.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_settings(folder)


def test_paths_are_relative_to_the_file_which_is_found_from_below(tmp_path):
    settings_of(tmp_path, EXAMPLE)
    (tmp_path / "a/b").mkdir(parents=True)
    settings = load_settings(tmp_path / "a/b")
    assert settings.corpus == (tmp_path / "fossils", (Path.home() / "more fossils").resolve())
    assert settings.targets == ("navi21",)
    assert settings.compilers["mesa"].repository == tmp_path.parent / "mesa"


def test_own_keys_replace_the_recipes(tmp_path):
    mesa = settings_of(tmp_path, EXAMPLE).compilers["mesa"]
    assert mesa.build == ("make -j1", "make check")
    assert mesa.configuration[0] == "radv"


def test_the_llc_recipe_runs_what_it_keeps(tmp_path):
    compiler = settings_of(tmp_path, '[compilers.c]\nrecipe = "llc"\nrepository = "."').compilers["c"]
    assert compiler.configuration[1].endswith("={artifacts}/" + compiler.artifacts[0])
    assert "\n" not in compiler.setup[0]


def test_names_expand_and_later_words_win(tmp_path):
    settings = settings_of(tmp_path, EXAMPLE)
    assert settings.expand(["base", "env.ACO_DEBUG=noopt"]) == [
        "radv",
        "NOTE=two words",
        "icd=a.so",
        "env.ACO_DEBUG=noopt",
    ]
    assert settings.expand(["llc", "path=x"]) == ["llc", "path=x"]


def test_a_cycle_of_names_is_an_error(tmp_path):
    settings = settings_of(tmp_path, '[configurations]\na = "b"\nb = "a x=1"')
    with pytest.raises(UserError, match="a -> b -> a"):
        settings.expand(["a"])


def test_saved_on_windows(tmp_path):
    windows = b"\xef\xbb\xbf" + EXAMPLE.replace("\n", "\r\n").encode()
    assert settings_of(tmp_path, windows) == settings_of(tmp_path, EXAMPLE)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("target = 'navi10'", "unknown key target. Known: corpus, targets"),
        ("targets = [10]", "targets must be a string or a list"),
        ("targets = navi10", "line 1, column 11"),
        (EXAMPLE.encode("utf-16"), "Save it as UTF-8"),
        ("[configurations]\ntargets = 'navi10'", "above the first"),
        ("[compilers.c]\ncorpus = 'x'", "above the first"),
        ("[configurations]\na = 'radv \"x'", "configurations.a: No closing quotation"),
        ("[configurations]\na = ['radv']", "configurations.a must be a string"),
        ("[configurations]\na = 'radv A=1\u00a0B=2'", "has a no-break space"),
        ("[configurations]\n'a b' = 'radv'", "must be one word"),
        ("[compilers.c]\nrecipe = 'anv'", "Known: mesa, radv, llc"),
        ("[compilers.c]\nrecipe = 'radv'", "compilers.c.repository is missing"),
        ("[compilers.c]\nrecipe = 'radv'\nrepository = '.'\nartifacts = '../x'", "below the repository"),
        ("[compilers.c]\nrecipe = 'radv'\nrepository = '.'\nconfiguration = 'radv'", "must use {artifacts}"),
        (EXAMPLE.replace("base =", "mesa ="), "both a configuration and a compiler"),
        pytest.param("targets = " + "[" * 5000, "nested too deeply", id="deep"),
        pytest.param("#" * (1 << 20) + "\n", "limit of 1 MiB", id="large"),
    ],
)
def test_bad_files_name_themselves_and_the_cause(tmp_path, text, message):
    with pytest.raises(UserError) as raised:
        settings_of(tmp_path, text)
    assert str(tmp_path / "fossil.toml") in str(raised.value)
    assert message in str(raised.value)


def test_fossil_toml_holds_for_the_python_api_too(cli):
    Path("fossil.toml").write_text('heading = "Foz-DB {Target}:"\n[statistics]\nVGPRs = { name = "Regs" }\n')
    block = fossil.compare(RELEASED / "before.parquet", RELEASED / "after.parquet").block()
    assert block.startswith("Foz-DB Navi10:\n")
    assert "Regs: 96 -> 264" in block
    assert cli("report", RELEASED).out == block
    assert cli("report", RELEASED, "--heading", "{TARGET}").out.startswith("NAVI10\n")
