"""Finds what a vector ALU opcode computes."""

import operator
from functools import cache

import numpy as np

from fossil_check.emulator.alu.float_operations import FLOAT_OPERATIONS
from fossil_check.emulator.alu.integer_operations import INTEGER_OPERATIONS
from fossil_check.emulator.alu.operation import Compute, Operation, op
from fossil_check.emulator.chips import Chip
from fossil_check.emulator.lanes import DWORD, Array

_RELATIONS: dict[str, Compute] = {
    "f": lambda a, b: np.zeros(len(a), bool),
    "lt": operator.lt,
    "eq": operator.eq,
    "le": operator.le,
    "gt": operator.gt,
    "lg": lambda a, b: (a < b) | (a > b),
    "ge": operator.ge,
    "o": lambda a, b: (a == a) & (b == b),
}
_OPPOSITES = {"tru": "f", "t": "f", "u": "o", "ne": "eq", **{f"n{name}": name for name in _RELATIONS}}


def _comparison(relation: str, t: str) -> Operation:
    holds = _RELATIONS[_OPPOSITES.get(relation, relation)]
    negated = relation in _OPPOSITES

    def compute(a: Array, b: Array) -> Array:
        flags = holds(a.view(np.uint64), b.view(np.uint64)) if t == "u64" else holds(a, b)
        return ~flags if negated else flags

    return op(f"mask {t} {t}", compute)


def _within_256_turns(compute: Compute) -> Compute:
    return lambda turns: compute(np.where(np.isfinite(turns) & (np.abs(turns) > 256), 0.0, turns))


_OPERATIONS = FLOAT_OPERATIONS | INTEGER_OPERATIONS
# Opcodes that differ from another only in encoding, or in where operands and the carry go.
_SPELLINGS = (
    ("v_cmpx_", "v_cmp_"),
    ("v_pk_", "v_"),
    ("_nc_", "_"),
    ("add_co_ci_", "addc_"),
    ("sub_co_ci_", "subb_"),
    ("subrev_co_ci_", "subbrev_"),
    ("_co_", "_"),
    ("_iflag_", "_"),
    ("_dot2c_", "_dot2_"),
    ("_dot4c_", "_dot4_"),
    ("mul_lo_i32", "mul_lo_u32"),
    *((f"legacy_{t}16", f"{t}16") for t in "fui"),
    *((f"v_{form}_", "v_mad_") for form in ("mac", "madak", "madmk")),
    *((f"v_{form}_", "v_fma_") for form in ("fmac", "fmaak", "fmamk")),
)


@cache
def find_operation(name: str, chip: Chip) -> Operation:
    for spelling, plain in _SPELLINGS:
        name = name.replace(spelling, plain)
    if name.startswith("v_cmp_") and "class" not in name:
        return _comparison(*name.split("_")[2:])
    operation = _OPERATIONS[name]
    if not chip.trigonometry_wraps and name.startswith(("v_sin_", "v_cos_")):
        return operation._replace(compute=_within_256_turns(operation.compute))
    return operation


def integer_range(t: str) -> tuple[int, int]:
    ones = DWORD >> 32 - int(t[1:])
    return (~(ones >> 1), ones >> 1) if t[0] == "i" else (0, ones)
