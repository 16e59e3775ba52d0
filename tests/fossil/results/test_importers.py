import gzip

import pytest

from fossil.results import importers
from fossil.results.importers import load_results
from fossil_reports.errors import ReportError

HEADER = "Database,Pipeline type,Pipeline hash,Executable name,Hash,Instructions,Cycles\n"
ROWS = (
    "f/bloom.f93c6e96adcd7946.1.foz,GRAPHICS,0123456789012345,Vertex Shader,4000000000,1200,10.500000\n"
    "f/bloom.f93c6e96adcd7946.2.foz,COMPUTE,1234567890123e45,compute,0x10,7,\n"
)
CSV = HEADER + ROWS
LOG = (
    "ATTENTION: default value of option overridden\n"
    "shaders/2.shader_test - failed to compile shader: 0:12(3): error: syntax error, unexpected '}'\n"
    "shaders/my game/1.shader_test - FS SIMD8 shader: 10 inst, 3:4 spills:fills, "
    "scheduled with mode top-down, "
    "Promoted 0 constants, 1.5 cycles, 7 preamble inst, compacted 160 to 128 bytes.\n"
    "Thread 0 took 1.25 seconds and compiled 1 shaders\nThread 1 took 0.50 seconds and compiled 0 shaders\n"
)


@pytest.fixture
def load(tmp_path):
    def read(content):
        (tmp_path / "results").write_bytes(content.encode() if isinstance(content, str) else content)
        return load_results(tmp_path / "results")

    return read


def records(run):
    frame = run.frame.drop(columns=["target", "outcome"]).astype(object)
    return [list(row.dropna()) for _, row in frame.iterrows()]


def each_line(change, text=CSV):
    return "".join(change(line) + "\n" for line in text.splitlines())


SAVED_AGAIN = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "bom": lambda text: "\ufeff" + text,
    "blank lines": lambda text: "\n" + text.replace("\n", "\n\n  \n"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "through grep": lambda text: text.replace("shader", "\x1b[01;31m\x1b[Kshader\x1b[m\x1b[K"),
    "twice": lambda text: text + text,
    "no last newline": lambda text: text[:-1],
}
SPREADSHEETS = {
    "quoted": each_line(lambda line: ",".join(f'"{cell}"' for cell in line.split(","))),
    "semicolons": "sep=;\n" + CSV.replace(",", ";").replace("10.500000", "10,5"),
    "tabs": CSV.replace(",", "\t"),
    "padded": each_line(lambda line: line + ",,\n,,,,,,,,"),
    "title": "Results of Tuesday,,\n" + CSV,
    "spaces": CSV.replace(",", ", "),
    "no-break spaces": CSV.replace("Vertex ", "Vertex\xa0"),
    "through pandas": CSV.replace("4000000000", "4000000000.0").replace("1200", "1200.0"),
    "windows paths": CSV.replace("/", "\\"),
    "notes": HEADER.replace("\n", ",Notes\n") + ROWS.replace("\n", ",look at this\n"),
    "joined with marks": "\ufeff" + HEADER + "\ufeff" + CSV,
}


@pytest.mark.parametrize(
    "content",
    [CSV, *(save(CSV) for save in SAVED_AGAIN.values()), *SPREADSHEETS.values()],
    ids=["clean", *SAVED_AGAIN, *SPREADSHEETS],
)
def test_a_csv_as_people_keep_it(load, content):
    assert records(load(content)) == [
        ["f/bloom.f93c6e96adcd7946", "bloom", "0123456789012345", "vs", "4000000000", 1200, 10.5],
        ["f/bloom.f93c6e96adcd7946", "bloom", "1234567890123e45", "cs", "16", 7],
    ]


@pytest.mark.parametrize("save", [str, *SAVED_AGAIN.values()], ids=["clean", *SAVED_AGAIN])
def test_a_log_as_people_keep_it(load, save):
    run = load(save(LOG))
    assert records(run) == [
        ["shaders/my game", "my game", "1.shader_test", "fs_simd8", 10, 3, 4, 1.5, 7, 128]
    ]
    assert [each.name for each in run.statistics] == [
        "instructions",
        "spills",
        "fills",
        "cycles",
        "preamble inst",
        "bytes",
    ]


def test_a_logs_threads_add_up(load):
    assert load(LOG).metadata["cpu_seconds"] == 1.75


def test_every_spelling_of_a_value(load):
    values = ["0xffffffffffffffff", "true", "FALSE", "9007199254740993", ""]
    rows = "".join(f"a.foz,{n},FS,{value}\n" for n, value in enumerate(values))
    column = load("Database,Pipeline hash,Executable name,Odd\n" + rows).frame["Odd"]
    assert column.dropna().tolist() == [2**64 - 1, 1, 0, 2**53 + 1]


def test_a_column_that_only_some_headers_have_is_null_elsewhere(load):
    run = load(CSV + "Database,Pipeline hash,Executable name,VGPRs,Instructions\nb.foz,01,FS,8,3\n")
    assert run.frame["VGPRs"].isna().tolist() == [True, True, False]
    assert run.frame["Instrs"].tolist() == [1200, 7, 3]


def test_a_last_line_that_may_be_cut_is_doubted(load):
    assert load(CSV).metadata["doubts"] == []
    assert "does not end in a newline" in load(CSV[:-1]).metadata["doubts"][0]


def test_a_column_of_remarks_is_no_doubt(load):
    metadata = load(SPREADSHEETS["notes"]).metadata
    assert (metadata["doubts"], "'Notes' has no numbers" in metadata["notes"][0]) == ([], True)


def test_a_replay_that_wrote_only_its_header_is_doubted(load):
    (doubt,) = load(CSV + HEADER + CSV).metadata["doubts"]
    assert "a header without rows on line 4" in doubt


def test_a_remark_may_have_several_lines(load):
    assert records(load(SPREADSHEETS["notes"].replace("look at this", '"look,\nhere"'))) == records(load(CSV))


THIRD = "f/x.foz,COMPUTE,aaaaaaaaaaaaaaaa,compute,1,2,3\n"
REFUSED = {
    "line 2: a quote is not closed": SPREADSHEETS["notes"].replace(",look", ',"look'),
    "line 1: cannot read '10 inst, 12 inst'": "a - FS shader: 10 inst, 12 inst\n",
    "unpacks to more than the limit of 100 times": gzip.compress(b"\n" * (9 << 20)),
    "has 3003 columns": "a - FS shader: " + ", ".join(f"1 s{n}" for n in range(3000)),
    "has 3007 columns": HEADER[:-1] + "".join(f",s{n}" for n in range(3000)) + "\n",
    "share few of its 1503 columns": "".join(f"{n} - FS shader: 1 s{n}\n" for n in range(1500)),
    "has 1001 different headers": "".join(f"{HEADER[:-1]},s{n}\n" for n in range(1001)),
    "line 3, Pipeline hash: '1.23E.57' is a hash rounded": CSV.replace("1234567890123e45", "1.23E+57"),
    "line 2, Pipeline hash: .* lost digits": CSV.replace(",0123", ",123") + THIRD,
    "line 2, Hash: '4E.09' is a hash formatted": CSV.replace("4000000000", "4E+09"),
    "line 2, Instructions: '1,200' could be": CSV.replace("1200", '"1,200"'),
    "line 2, Instructions: '1.200' could be": CSV.replace(",", ";").replace("1200", "1.200"),
    "line 6, Instructions: 'n/a' is not a number": CSV + "\n" + HEADER + THIRD.replace(",2,", ",n/a,"),
    "line 2, Cycles: 'inf' is not a number": CSV.replace("10.500000", "inf"),
    "line 4: the header has 7 columns and this row 8": CSV + "a," + THIRD,
    "line 4, Database: .* names no shader": CSV + ",,,,,1207,\n",
    "line 4 and line 7 give different results.*f/x/a+/cs": CSV
    + THIRD
    + ",,,,,,\n"
    + HEADER
    + THIRD.replace(",1,", ",9,"),
    "line 1: a row comes before the first header": ROWS + HEADER,
    "line 1: the header has no 'Database'": CSV.replace("Database", "File"),
    "line 1: the header has 'Cycles' twice": CSV.replace("Instructions", "Cycles"),
    "line 4: the header has no 'Database'.*cut short": CSV + THIRD[:20] + CSV,
    "line 2: not UTF-8": CSV.replace("bloom", "blüm").encode("cp1252"),
    "UTF-16": CSV.encode("utf-16"),
    "damaged gzip": gzip.compress(CSV.encode())[:-12],
    "a Fossilize archive, not results": b"\x81FOSSILIZEDB\0\0\0\6",
    "workbook": b"PK\3\4\0",
    "no results in the file": "name,value\na,1\n",
    "line 1: cannot read '3' as a number and its name": "a - FS shader: 10 inst, 3",
    "line 1: .* mixed with another": "a - FS shader: 10 inst, 3 cyb - VS shader: 5 inst\n",
    "line 1 and line 3 give different": (
        "a - FS shader: 10 inst\nThread 0 took 1 seconds\na - FS shader: 11 inst\nThread 0 took 1 seconds\n"
    ),
    "line 1: cannot read 'Code Si'": "a - Shader Stats: SGPRS: 24 Code Si",
    "line 1: cannot read 'inb - type: 4.*mixed with another": "a - type: 0, gpr: 6, inb - type: 4, gpr: 6\n",
}


@pytest.mark.parametrize(("message", "content"), REFUSED.items(), ids=range(len(REFUSED)))
def test_refusals_name_the_file_and_the_cause(load, message, content):
    with pytest.raises(ReportError, match=f"results.*{message}"):
        load(content)


def test_unpacking_stops_at_the_limit(load, monkeypatch):
    monkeypatch.setattr(importers, "MAX_TEXT_BYTES", 1 << 20)
    with pytest.raises(ReportError, match="more than 1 MiB"):
        load(gzip.compress(b"\n" * (2 << 20)))


RAYS_HEADER = "Database,Pipeline type,Pipeline hash,PSO duration (ns),Executable name,Instructions\n"


def rays(duration, *shaders):
    return "".join(f"a.foz,COMPUTE,{'1' * 16},{duration},{shader}\n" for shader in shaders)


SHADERS = "raygen,9", "miss,5", "closest hit,7", "miss,5", "miss,4"


@pytest.mark.parametrize(
    "again", ["", rays(200, *SHADERS), "\n" + RAYS_HEADER + rays(100, *SHADERS), RAYS_HEADER]
)
def test_ray_tracing_stages_are_numbered_within_each_replay(load, again):
    frame = load(RAYS_HEADER + rays(100, *SHADERS) + again).frame
    assert frame[["stage", "Instrs"]].values.tolist() == [
        ["raygen", 9],
        ["miss", 5],
        ["closest hit", 7],
        ["miss#2", 5],
        ["miss#3", 4],
    ]


def test_two_replays_of_a_ray_tracing_pipeline_must_agree(load):
    with pytest.raises(ReportError, match=r"line 3 and line 5 give different results .*/miss#2"):
        load(RAYS_HEADER + rays(100, "miss,5", "miss,4") + rays(200, "miss,5", "miss,3"))


def test_sorted_ray_tracing_stages_are_doubted(load):
    rows = rays(100, *SHADERS) + rays(100, *SHADERS).replace("1" * 16, "2" * 16)
    assert load(RAYS_HEADER + rows).metadata["doubts"] == []
    (doubt,) = load(RAYS_HEADER + "".join(sorted(rows.splitlines(True)))).metadata["doubts"]
    assert "was sorted" in doubt
