"""A shader's final code, for drivers whose statistics have no hash of it."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import replace

from fossil.backends.base import Listing, Row
from fossil_reports.statistics import OF_ASSEMBLY

_ASSEMBLY = re.compile(r"assembly|\bisa\b|\bqpu\b", re.IGNORECASE)
# Turnip's heading and comments, which number the shaders in the order of their compilation.
_NOT_CODE = re.compile(r"^(;|Native code for ).*\n", re.MULTILINE)
# Intel's disassembler also validates.
_INVALID = re.compile(r"^\s+ERROR: .*", re.MULTILINE)


def assembly_of(row: Row, listings: Sequence[Listing]) -> str | None:
    texts = [each.text for each in listings if each.stage == row.stage and _ASSEMBLY.search(each.name)]
    return texts[-1] if texts and texts[-1].strip() else None


def with_code_hash(row: Row, listings: Sequence[Listing]) -> Row:
    """Without assembly there is no hash: an intermediate form can stay the same while the code changes."""
    assembly = assembly_of(row, listings)
    # A pipeline without a fragment shader gets one from Turnip that only ends, and has no listing.
    if assembly is None and row.statistics.get("Instrs") == 1:
        assembly = "end"
    if row.code_hash or assembly is None:
        return row
    digest = hashlib.blake2b(_NOT_CODE.sub("", assembly).encode(), digest_size=8)
    return replace(row, code_hash=OF_ASSEMBLY + digest.hexdigest())


def invalid_instruction(rows: Sequence[Row], listings: Sequence[Listing]) -> str | None:
    for row in rows:
        assembly = assembly_of(row, listings) or ""
        if "ERROR: " in assembly and (match := _INVALID.search(assembly)):
            instruction = assembly[: match.start()].rstrip().rpartition("\n")[2]
            return " ".join(f"{match[0]}: {instruction}".split())
    return None
