"""Reading a compiler's listing: its lines of code, and what is left of a line without its numbering."""

import re
from functools import lru_cache

# NAK prints an instruction's delay and barriers as a comment, though they are part of it.
_COMMENT = re.compile(r"\s*(;|//(?! delay=)|^Native code for ).*")
_ADDRESS = re.compile(r"^\s*(/\*[0-9a-f]+\*/|(0x)?[0-9a-f]{4,}:(?=\s))", re.IGNORECASE)
# How ACO prints a run of equal instructions.
_REPEATS = re.compile(r"\s*\(then repeated (\d{1,5}) times\)")
LABEL = re.compile(
    r"(?<![\w.])(\.LBB|BB|\.Ltmp|\.Lpost_getpc|block_|block |bb|label_?|LABEL|l|L)\d+(_\d+)?\b"
)
_BRANCH_OFFSET = re.compile(r"^(s_c?branch\w*) -?(0x[0-9a-f]+|\d+)$")
_VALUE = re.compile(r"(%|\bssa_)\d+")
# `v1:` is a register class in ACO's IR, and no register. Intel's `r32:f` is a register and its type.
_REGISTER = re.compile(r"(?<![\w.])(v|s|a|ttmp|r|hr|ur|dr|g|R|UR)\d+(?:\.[xyzw]|[lh]|UD)?(?!\w|:(?!\w))")
_REGISTER_RANGE = re.compile(r"\b(v|s|a|ttmp)\[(\d+)(?:[:-](\d+))?\]")
_NVIDIA_RANGE = re.compile(r"\b(u?r)(\d+)\.\.(\d+)")
_APPLE_RANGE = re.compile(r"\br\d+[lh]?(_r\d+[lh]?)+")


def code_lines(listing: str) -> list[str]:
    """The lines that hold code or labels, less comments, encodings and addresses."""
    lines: list[str] = []
    for written in listing.splitlines():
        line = _COMMENT.sub("", _ADDRESS.sub("", written)).rstrip().expandtabs(4)
        if repeats := _REPEATS.fullmatch(line):
            lines += lines[-1:] * int(repeats[1])
        elif line:
            lines.append(line)
    return lines


@lru_cache(maxsize=1 << 16)  # The two sides of a diff share most of their lines.
def shape(line: str) -> str:
    """A line without branch distances or the numbers of labels and registers. Kinds and widths stay."""

    def width(match: re.Match[str]) -> str:
        count = int(match[3] or match[2]) - int(match[2]) + 1
        return f"{match[1]}#" if count == 1 else f"{match[1]}#x{count}"

    line = _BRANCH_OFFSET.sub(r"\1 #", " ".join(line.split()))
    line = _VALUE.sub(r"\1#", LABEL.sub(r"\1#", line))
    line = _NVIDIA_RANGE.sub(lambda match: f"{match[1]}#x{int(match[3]) - int(match[2])}", line)
    line = _APPLE_RANGE.sub(lambda match: f"r#x{match[0].count('r')}", line)
    return _REGISTER_RANGE.sub(width, _REGISTER.sub(r"\1#", line))
