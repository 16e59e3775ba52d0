"""Optimisation and lowering passes on the IR. Each returns at once if it has nothing to do."""

from collections.abc import Callable

from fossil_compiler.ir.nodes import Function
from fossil_compiler.opt.arrays import lower_arrays
from fossil_compiler.opt.dead import remove_dead
from fossil_compiler.opt.division import lower_division
from fossil_compiler.opt.hoist_common import hoist_common
from fossil_compiler.opt.if_convert import if_convert
from fossil_compiler.opt.late import apply_late_rules
from fossil_compiler.opt.licm import hoist_invariants
from fossil_compiler.opt.mediump import lower_mediump
from fossil_compiler.opt.merge_stores import merge_stores
from fossil_compiler.opt.park import park_values
from fossil_compiler.opt.rebuilder import rebuild
from fossil_compiler.opt.sink import sink
from fossil_compiler.opt.unroll import unroll
from fossil_compiler.options import Options

Pass = tuple[str, Callable[[Function, Options], None], str | None]
"""A name, the function, and the switch that turns it off."""

PASSES: tuple[Pass, ...] = (
    ("unroll", unroll, "unroll"),
    ("arrays", lower_arrays, None),
    ("hoist_common", hoist_common, "cse"),
    ("if_convert", if_convert, "if_convert"),
    ("division", lower_division, None),
    ("mediump", lower_mediump, "mediump"),
)
LATE_PASSES: tuple[Pass, ...] = (  # after the interface is lowered
    ("late_rules", apply_late_rules, None),
    ("licm", hoist_invariants, "licm"),
    ("merge_stores", merge_stores, "merge_stores"),
    ("sink", sink, "schedule"),
    ("park", park_values, None),
)

__all__ = ["LATE_PASSES", "PASSES", "rebuild", "remove_dead"]
