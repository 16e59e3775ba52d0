import json
import re

import pyarrow as pa
import pytest

from fossil.results.importers import load_results
from fossil.results.store import Results
from tests.support.needs import mesa22, shared
from tests.support.pages import stored_diffs

HEADER = "Database,Pipeline type,Pipeline hash,Executable name"


def expected(*names):
    return [shared(f"expected/{name}") for name in names]


def case(folder):
    return sorted(shared(f"inputs/{folder}").iterdir(), reverse=True)


@pytest.fixture
def pair(tmp_path):
    for name, instructions in (("before.csv", 100), ("after.csv", 110)):
        (tmp_path / name).write_text(
            f"{HEADER},Instructions,Pairs\ng.foz,GRAPHICS,01,FS,{instructions},{instructions}\n"
        )
    return "before.csv", "after.csv"


@pytest.mark.parametrize("switch", ["noopt", "nosched"])
def test_full_equals_report_fossil(cli, switch):
    *files, report = expected(f"mesa22-navi10-{switch}.csv", "mesa22-navi10.csv", f"report-{switch}.txt")
    assert cli("report", *files, "--format", "full").out == report.read_text()


def test_shader_db_equals_its_report(cli):
    *files, report = expected("shader-db-before.log", "shader-db-after.log", "report-shader-db.txt")
    assert cli("report", *files, "--format", "shader-db").out == report.read_text("utf-8")


def test_the_block_is_alone_on_standard_output(cli):
    *files, report = expected("mesa22-navi10-nosched.csv", "mesa22-navi10.csv", "report-nosched.txt")
    result = cli("report", *files, "--label", "navi10")
    assert result.out == "fossil-db (navi10):\n" + report.read_text().split("\n\n")[1] + "\n"
    assert "322 affected shaders are 155 distinct code changes" in result.err


def test_results_pair_across_radvs_renaming_of_stages(cli):
    result = cli("report", *expected("mesa22-navi10.csv", "mesa25-navi10.csv"))
    assert "of 418) affected" in result.out
    assert "Not in the totals: 2 shaders lost\nNot compared: VALU, " in result.out
    assert "not compared: VALU, SALU, VMEM, SMEM, VOPD, Inputs, Outputs (only after)" in result.err


def store(source, path, **metadata):
    frame = load_results(source).frame.assign(target="navi10")
    Results(pa.Table.from_pandas(frame, preserve_index=False), metadata).save(path)


def test_parquet_and_csv_in_any_mix(cli, tmp_path):
    *files, report = expected("mesa22-navi10-nosched.csv", "mesa22-navi10.csv", "report-nosched.txt")
    stored = [tmp_path / "before.parquet", tmp_path / "after.parquet"]
    for source, path in zip(files, stored, strict=True):
        store(source, path)
    for mix in (stored, (files[0], stored[1]), (stored[0], files[1])):
        assert cli("report", *mix, "--format", "full", "--target", "gfx1010").out == report.read_text()


def test_html_has_the_drivers_assembly_diffs(cli):
    mesa22()
    (corpus,) = shared("corpus/sascha-willems").glob("triangle.*")
    page = cli("compare", "radv ACO_DEBUG=nosched", "radv", "--corpus", corpus, "--format", "html").out
    [diff] = stored_diffs(page)
    assert re.search(r"^\+\s*[sv]_", diff, re.M)
    assert diff.split("\n", 2)[2] in cli("explain").out
    assert stored_diffs(cli("report", "--format", "html", "--no-diffs").out) == []


def test_the_block_of_2020(cli, tmp_path):
    columns = (
        "SGPRs,VGPRs,Code size,Subgroups per SIMD,Hash,Instructions,Copies,Branches,Busy Cycles,"
        "VMEM Clause,SMEM Clause,VMEM Score,SMEM Score,Pre-Sched SGPRs,Pre-Sched VGPRs"
    )
    unaffected = "".join(
        f"app{n // 1000}.foz,GRAPHICS,{n:016x},Fragment Shader,128,8,{n},20,{n},9,1,0,36,1,1,5,5,9,6\n"
        for n in range(1, 127_638)
    )
    for name, values in (
        ("before.csv", "128,44,4868,11,1,956,54,3,3824,19,7,504,109,30,43"),
        ("after.csv", "128,44,4552,11,2,863,58,3,3452,20,7,490,107,30,41"),
    ):
        (tmp_path / name).write_text(
            f"{HEADER},{columns}\n{unaffected}x.foz,COMPUTE,{0:016x},Compute Shader,{values}\n"
        )
    message = shared("seeds/mad16.txt").read_text("utf-8").splitlines(keepends=True)
    assert cli("report", "before.csv", "after.csv", "--label", "Navi, fp16 enabled").out == "".join(
        message[2:12]
    )


BLOCKS = {
    "unknown-statistic": (1, 1, ["Bank conflicts: 5 -> 9 (+80.00%)"]),
    "hash-only": (1, 1, []),
    "duration-only": (0, 1, []),
    "zero-sides": (1, 1, ["SpillSGPRs: 6 -> 0 (-inf%)", "LDS: 0 -> 4 (+inf%)"]),
    "cancelling": (2, 2, []),
    "lost-shader": (0, 1, ["Not in the totals: 1 shader lost"]),
    "other-folder": (1, 1, ["Instrs: 10 -> 9 (-10.00%)"]),
    "reordered-header": (1, 2, ["Instrs: 20 -> 18 (-10.00%)"]),
    "float-statistic": (1, 1, ["Cycles: 10.5 -> 9.75 (-7.14%)"]),
    "turnip-stages": (1, 2, ["Instrs: 10 -> 99 (+890.00%)"]),
    "float-log": (1, 1, ["cycles: 9.5 -> 8.5 (-10.53%)", "MaxWaves: 4 -> 8 (+100.00%)"]),
}
REFUSALS = {
    "duplicate-key": "before.csv: line 2 and line 3 .* game/01/fs",
    "cut-row": "after.csv, line 3",
    "no-rows": "after.csv .* nothing to compare",
    "empty-log": "before.log: no results in the file",
}


def test_every_misleading_input_has_a_test():
    assert {path.name for path in shared("inputs").iterdir() if path.is_dir()} == {*BLOCKS, *REFUSALS}


@pytest.mark.parametrize("folder", BLOCKS)
def test_misleading_inputs(cli, folder):
    affected, compared, lines = BLOCKS[folder]
    result = cli("report", *case(folder))
    first = f"Totals from {affected} ({affected / compared:.2%} of {compared}) affected shaders:"
    assert (result.code, result.out.splitlines()) == (0, ["fossil-db:", first, *lines])


@pytest.mark.parametrize("folder", REFUSALS)
def test_unusable_inputs(cli, folder):
    result = cli("report", *case(folder))
    assert (result.code, result.out, result.err.count("\n")) == (2, "", 1)
    assert re.search(REFUSALS[folder], result.err)


def test_cancelling_shows_in_rankings_and_json(cli):
    assert re.search(
        r"IMPROVEMENTS.*game/02/fs.*REGRESSIONS.*game/01/fs",
        cli("report", *case("cancelling"), "--top", 5).out,
        re.S,
    )
    (statistic,) = json.loads(cli("report", *case("cancelling"), "--format", "json").out)["targets"][0][
        "statistics"
    ]
    assert (statistic["helped"], statistic["hurt"]) == (1, 1)


def test_float_log_is_helped_twice(cli):
    sections = cli("report", *case("float-log"), "--format", "shader-db").out.split("\n\n")
    assert [(text.split()[1], "helped: 1\nHURT: 0" in text) for text in sections[1:3]] == [
        ("cycles", True),
        ("MaxWaves", True),
    ]


def test_filters_equal_the_applications_row_of_the_table(cli):
    files = expected("mesa22-navi10-nosched.csv", "mesa22-navi10.csv")
    result = cli("report", *files, "--apps", "bloom", "--stats", "vgprs,Instrs", "--format", "full")
    assert result.out.splitlines()[-2].split() == ["Total", "12", "+24.49%", "-2.38%"]


def test_a_broken_rule_is_exit_1_after_the_report(cli, pair):
    assert cli("report", *pair, "--fail-on", "Instrs>10%", "--fail-on", "lost").code == 0
    result = cli("report", *pair, "--fail-on", "Instrs>9%")
    assert (result.code, "Instrs: 100 -> 110" in result.out) == (1, True)
    assert "FAILED Instrs>9%" in result.err
    assert "g/01/fs: 100 -> 110" in result.err


def test_fossil_toml_teaches_names_and_directions(cli, pair, tmp_path):
    assert cli("report", *pair, "--fail-on", "Pairs>0").code == 1
    (tmp_path / "fossil.toml").write_text('[statistics]\nPairs = { name = "Duals", better = "more" }\n')
    result = cli("report", *pair, "--fail-on", "Duals>0")
    assert (result.code, result.out.splitlines()[-1]) == (0, "Duals: 100 -> 110 (+10.00%)")


def test_one_file_lists_its_worst_shaders(cli, pair):
    assert cli("report", pair[0], "--list", "worst", "--stats", "Instrs").out.split()[-2:] == [
        "g/01/fs",
        "100",
    ]


@pytest.mark.parametrize(
    ("command", "name", "start"),
    [
        ("report", "r.md", b"### fossil-db"),
        ("report", "r.csv", b'"target"'),
        ("report", "r.html", b"<!doctype"),
        ("report", "r.txt", b"fossil-db:"),
        ("plot", "r.png", b"\x89PNG"),
    ],
)
def test_the_outputs_ending_picks_the_format(cli, pair, tmp_path, command, name, start):
    assert cli(command, *pair, "-o", name).out == ""
    assert (tmp_path / name).read_bytes().startswith(start)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("report before.csv gone.csv", "cannot read gone.csv"),
        ("report before.csv .", "cannot read .: Is a directory"),
        ("report before.csv", "expected two result files"),
        ("report before.csv after.csv --stats Instrs Pairs", "with commas"),
        ("report before.csv after.csv --apps ,", "--apps names nothing"),
        ("report before.csv after.csv --apps doom", "no application 'doom'"),
        ("report before.csv after.csv --fail-on Instr>1%", "Did you mean 'Instrs'"),
        ("report before.csv after.csv --fail-on Instrs", "cannot read the rule"),
        ("report before.csv after.csv -o after.csv", "would overwrite"),
        ("report before.csv after.csv -o nowhere/r.md", "the folder nowhere is missing"),
        ("plot before.csv after.csv -o r.jpeg", ".png, .svg or .pdf"),
    ],
)
def test_bad_requests_are_exit_2(cli, pair, arguments, message):
    result = cli(*arguments.split())
    assert (result.code, result.out) == (2, "")
    assert message in result.err
