"""The text form and the validator."""

import pytest

from fossil_compiler.errors import InternalError
from fossil_compiler.ir.nodes import FloatControls
from fossil_compiler.ir.text import InvalidText, format_function, parse_function
from fossil_compiler.ir.validate import validate

TEXT = """\
shader cs gfx900
float16 [denormals='flush', rounding='rtz', preserve_special=True]
fp16_overflow_clamp
workgroup_size [8, 4, 1]
lds_bytes [64]
constant_data 3b000000 0000803f
binding [0, 1, 'buffer', 16, 16, 1]
%0 = descriptor 0 [0, 16]
%1:16 = load_buffer %0, 0 [offset=2, size=2]
%2 = fmul %1, -1.5h precise
%3 = f2f32 %2
%4 = loop %5 = 0x7fc00000, %6 = true ['unroll'] {
  %7 = fadd %5, 0.1 relaxed
  %8 = if %6 {
    %9 = iadd %7, -3
    yield %9
  } else {
    break undef
  }
  yield %8, false
}
store_shared 0, %4, %3
"""


def test_text_parses_back():
    function = parse_function(TEXT)
    validate(function)
    assert format_function(function) == TEXT
    assert function.float16 == FloatControls("flush", "rtz", True)
    assert function.launch.constant_data == b";\0\0\0\0\0\x80\x3f"


def test_comments_names_and_line_endings_are_free():
    typed = TEXT.replace("%7", "%sum").replace("\n", "  ; a note\r\n")
    assert format_function(parse_function(typed)) == TEXT


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("f2f32", "widen", "line 11: there is no opcode 'widen'"),
        ("f2f32 %2", "f2f32 %77", "line 11: %77 is not defined"),
        ("%3 =", "%2 =", "line 11: %2 is defined twice"),
        ("size=2", "bytes=2", "line 9: .*bytes"),
        ("-1.5h", "one", "line 10: .*'one'"),
        ("\n}\n", "\n}\n}\n", "braces do not pair"),
        ("gfx900", "gfx1", "line 1: expected `shader"),
        ("store_shared", "loop {\n" * 300, "nest more than 200"),
    ],
)
def test_bad_text_names_its_line(old, new, message):
    with pytest.raises(InvalidText, match=message):
        parse_function(TEXT.replace(old, new))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("yield %8, false", "yield %9, false", "uses a iadd that is not visible"),
        ("%4, %3", "%5, %3", "uses a phi that is not visible"),
        ("yield %8, false", "yield %8", "hands over"),
        ("break undef", "break true", "hands over"),
        ("-1.5h", "-1.5", r"fmul has arguments of \[16, 32\] bits"),
        ("%3 = f2f32", "%3:16 = f2f32", "f2f32 has 16 bits"),
        ("if %6", "if %7", "if has arguments"),
        ("%4, %3", "%4, %3\nbreak", "outside any loop"),
        ("    yield %9", "    yield %9\n    barrier", "not the last"),
        ("offset=2", "offset=-2", "has the access"),
        ("%4, %3", "%2", r"stores \[16\] bits"),
    ],
)
def test_the_validator_catches_a_planted_bug(old, new, message):
    with pytest.raises(InternalError, match=message):
        validate(parse_function(TEXT.replace(old, new)))
