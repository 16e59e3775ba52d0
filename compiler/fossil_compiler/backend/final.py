"""The passes after copy lowering, in order: (name, function, the switch without which it is skipped)."""

from collections.abc import Callable

from fossil_compiler.backend.branch_offsets import fit_branch_offsets
from fossil_compiler.backend.fp_mode import insert_fp_mode
from fossil_compiler.backend.hazards import insert_hazard_cures
from fossil_compiler.backend.shorten import shorten
from fossil_compiler.backend.waits import insert_waits
from fossil_compiler.mir.model import Program

PASSES: tuple[tuple[str, Callable[[Program], None], str | None], ...] = (
    ("shorten", shorten, None),
    ("fp_mode", insert_fp_mode, None),  # always runs; its switch chooses how it places mode changes
    ("waits", insert_waits, None),
    ("hazards", insert_hazard_cures, None),  # after the waits, which serve as wait states and cures
    ("branch_offsets", fit_branch_offsets, None),  # last, since it needs every instruction's size
)
