"""What a comparison points out on standard error."""

from pathlib import Path


def test_one_shader_can_move_more_than_the_total(cli):
    header = "Database,Pipeline type,Pipeline hash,Executable name,Instructions\n"
    for name, counts in (("before.csv", [100] * 5), ("after.csv", [52, 104, 104, 104, 104])):
        rows = [f"g.foz,GRAPHICS,{number:016x},FS,{count}\n" for number, count in enumerate(counts)]
        Path(name).write_text(header + "".join(rows))
    assert "is -48 against a net -32 in Instrs" in cli("report", "before.csv", "after.csv").err


def test_a_variable_that_the_shell_exports_makes_both_sides_one(cli, monkeypatch):
    command = "compare", "builtin SOME_DEBUG=on", "builtin", "--sample", "1"
    assert "the same compiler" not in cli(*command).err
    monkeypatch.setenv("SOME_DEBUG", "on")
    assert "the same compiler with the same settings" in cli(*command).err


def test_a_variable_that_changes_no_code_is_named(cli):
    assert (
        "Check ACO_DEBUG=noshed:"
        in cli("compare", "builtin ACO_DEBUG=noshed", "builtin", "--sample", "1").err
    )
    assert "no code changed" not in cli("compare", "builtin A=1 mad32=off", "builtin", "--sample", "5").err
