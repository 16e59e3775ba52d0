import pytest


@pytest.fixture
def two_scripts(tmp_path):
    """The words of a comparison whose program leaves a trace."""
    (tmp_path / "corpus").mkdir()
    for name in "ab":
        (tmp_path / "corpus" / name).write_text(name)
    (tmp_path / "count.sh").write_text('touch ran; echo "{\\"Instrs\\": $1, \\"assembly\\": \\"s_nop $1\\"}"')
    sides = [f"command run='sh count.sh {count} {{input}}'" for count in (2, 1)]
    return ["compare", *sides, "--corpus", "corpus", "-j", "1"]
