import sys

import pandas as pd
import pytest


def write(folder, files):
    folder.mkdir(exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text)


def rows(cli, configuration, *arguments):
    done = cli("run", configuration, "--corpus", "in", "-o", "run.parquet", *arguments)
    assert done.code == 0, done.err
    return pd.read_parquet("run.parquet").set_index("pipeline")


def test_arguments_never_pass_through_a_shell(cli, tmp_path):
    names = ["$(touch made).x", "a; touch made.x", "it's {target}.x", "-n.x", "*.x"]
    write(tmp_path / "in", dict.fromkeys(names, "four") | {"notes.txt": ""})
    (tmp_path / "stats.py").write_text(
        "import json, sys\n"
        "size = len(open(sys.argv[1].removeprefix('--file=')).read())\n"
        "print(json.dumps({'Code size': size, 'stage': ' '.join(sys.argv[2:])}))"
    )
    arguments = "--file={input} {target} {processor} $HOME"
    run = rows(
        cli,
        f"command run='{sys.executable} -S stats.py {arguments}' glob=*.x",
    )
    assert run["CodeSize"].to_dict() == dict.fromkeys(names, 4)
    assert set(run["stage"]) == {"navi10 gfx1010 $HOME"}
    assert not list(tmp_path.rglob("made*"))


OUTPUTS = {
    "plain": ('{"Instrs": 3, "Cycles": 1.5, "VGPRs": null, "hash": "00ab"}', "ok", ""),
    "windows": ('\ufeff{"Instrs": 3}\r\n', "ok", ""),
    "declined": ('{"unsupported": "needs fp64"}', "unsupported", "needs fp64"),
    "chatter": ('compiling\n{"Instrs": 3}', "error", "is not one JSON object"),
    "list": ("[3]", "error", "is not one JSON object"),
    "repeat": ('{"Instrs": 3, "Instrs": 4}', "error", "a key is repeated"),
    "deep": ("[" * 100_000, "error", "is not one JSON object"),
    "text": ('{"Instrs": "3"}', "error", "'Instrs' is \"3\", not a 64-bit number"),
    "nan": ('{"Instrs": NaN}', "error", "not a 64-bit number"),
    "huge": ('{"Instrs": 1' + "0" * 400 + "}", "error", "not a 64-bit number"),
    "none": ("{}", "error", "has no statistic"),
    "accepted": ('{"Instrs": 3, "unsupported": false, "hash": 7, "stage": null}', "ok", ""),
    "blank": ('{"Instrs": 3, "unsupported": "", "hash": "", "assembly": "s_endpgm"}', "ok", ""),
    "declined-bare": ('{"unsupported": true}', "unsupported", "declined"),
    "declined-number": ('{"unsupported": 0, "Instrs": 1}', "error", "'unsupported' is 0"),
    "lines": ('{"assembly": ["s_nop", "s_endpgm"]}', "error", "not text"),
    "flag-hash": ('{"hash": false, "Instrs": 1}', "error", "'hash' is false, not text"),
    "stage-object": ('{"stage": {}, "Instrs": 1}', "error", "'stage' is {}, not text"),
    "stage-star": ('{"stage": "*", "Instrs": 1}', "error", "not a stage's name"),
    "flag": ('{"Instrs": true}', "error", "not a 64-bit number"),
    "overflow": ('{"Instrs": 1e999}', "error", "not a 64-bit number"),
    "nested": ('{"Instrs": {"vs": 1}}', "error", "not a 64-bit number"),
    "nameless": ('{"": 1}', "error", "cannot be a statistic's name"),
    "synonyms": ('{"Instructions": 1, "Instrs": 2}', "error", "are both the statistic Instrs"),
}


def test_each_kind_of_output(cli, tmp_path):
    write(tmp_path / "in", {name: output for name, (output, _, _) in OUTPUTS.items()})
    run = rows(cli, "command run='cat {input}'")
    for name, (_, outcome, message) in OUTPUTS.items():
        assert run.loc[name, "outcome"] == outcome, name
        assert message in str(run.loc[name, "message"]), name
    assert run.loc["plain", ["Instrs", "Cycles", "code_hash", "target"]].tolist() == [3, 1.5, "00ab", ""]
    assert run.loc["accepted", ["code_hash", "stage"]].tolist() == ["7", "main"]
    assert len(run.loc["blank", "code_hash"]) == 16


def test_a_program_that_fails_costs_one_row(cli, tmp_path):
    scripts = {
        "fine": "echo '{\"Instrs\": 1}'",
        "refuses": "echo '{\"Instrs\": 1}'; echo 'a:3: error: no type' >&2; echo stopping >&2; exit 4",
        "crashes": "kill -ABRT $$",
        "hangs": "sleep 600",
    }
    write(tmp_path / "in", scripts)
    run = rows(cli, "command run='sh {input}'", "--timeout", "3")
    assert run["outcome"].to_dict() == {
        "fine": "ok",
        "refuses": "error",
        "crashes": "crash",
        "hangs": "timeout",
    }
    assert run.loc["refuses", "message"] == "sh ended with exit status 4: a:3: error: no type"


@pytest.mark.parametrize(("depends", "cached"), [("", 0), ("depends=compiler", 1)])
def test_a_rebuilt_compiler_behind_a_script_is_never_a_stale_hit(cli, tmp_path, depends, cached):
    write(tmp_path / "in", {"a": ""})
    (tmp_path / "wrapper.sh").write_text("cat compiler/answer")
    configuration = f"command run='sh wrapper.sh {{input}}' {depends}"
    for count in (1, 2):
        write(tmp_path / "compiler", {"answer": f'{{"Instrs": {count}}}'})
        assert rows(cli, configuration)["Instrs"].tolist() == [count]
    assert f"{cached} from the cache" in cli("run", configuration, "--corpus", "in", "-o", "run.parquet").err


@pytest.mark.parametrize(
    ("configuration", "message"),
    [
        ("command", "needs run="),
        ("command run=cat", "needs run= with a program and {input}"),
        ("command run='cat {input} | wc'", "no shell reads it"),
        ("command run='absent {input}'", "'absent' is not a program"),
        ("command run='in/a {input}'", "'in/a' is not executable"),
        ("command run='cat {input}' depends=absent", "'absent' is no file"),
    ],
)
def test_bad_configurations(cli, tmp_path, configuration, message):
    write(tmp_path / "in", {"a": ""})
    done = cli("run", configuration, "--corpus", "in", "-o", "run.parquet")
    assert done.code == 2
    assert message in done.err
