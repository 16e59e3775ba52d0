"""Which instructions differ between two compilations of a shader."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from fossil_check.emulator import Instruction

_TIMING = ("s_delay_alu", "s_nop", "s_clause", "s_wait", "s_code_end", "s_setprio", "s_inst_prefetch")
_LONG = 300  # from this many instructions, the commonest are left out of the search for what is the same
_ORIGINS = {
    "ceil": "Ceil",
    "floor": "Floor|FMod",
    "trunc": "Trunc|FRem|Modf",
    "rndne": "Round",
    "fract": "Fract|FMod",
    "sqrt|rsq": "Sqrt|Normalize|Length|Distance",
    "rcp": "Div|Mod$|Rem$",
    "exp_f|log_f": "Exp|Log2?$|Pow",
    "sin|cos": "Sin|Cos|Tan",
    "mul_hi": "[US](Div|Mod|Rem|MulExtended)",
    "mul_lo|m(ul|ad)_[iu]": "IMul",
    "shr|bfe": "ShiftRight|BitField|[US](Div|Convert)",
    "shl": "ShiftLeft",
    r"cmp.*_f\d": "^F(Ord|Unord)|^Step",
    r"cmp.*_[iu]\d": "^[IUS].*(Equal|Than)",
    r"(min|max|med)\w*_f\d": "[FN](Min|Max|Clamp)|SmoothStep",
    r"(min|max|med)\w*_[iu]\d": "[US](Min|Max|Clamp)",
    r"cvt_f\d+_[iu]": "Convert[US]ToF",
    r"cvt_[iu]\d+_f": "ConvertFTo",
}
"""By a pattern of machine opcodes, one of the SPIR-V instructions that they are usually made from."""


class Changes(NamedTuple):
    """Of one side, by offset."""

    changed: set[int]
    """New or other bytes. Where instructions were only taken out, the one after them."""
    operations: set[int]
    """Those that do something else, and were not just moved or given other registers."""
    origins: set[str]
    """Patterns for the SPIR-V instructions that these may come from."""


def _bytes(instruction: Instruction) -> Hashable:
    """A branch's distance changes with the code that it passes over."""
    return instruction.word if instruction.target is None else instruction.name


def _operation(instruction: Instruction) -> tuple[str, str, str, int | None]:
    return instruction.name, instruction.partner, instruction.variant, instruction.literal


def _unaligned(
    sides: Sequence[Sequence[Instruction]], key: Callable[[Instruction], Hashable]
) -> list[list[tuple[int, int]]]:
    """For each side, the ranges that have no counterpart. One may be empty."""
    old, new = ([key(each) for each in side] for side in sides)
    shorter = min(len(old), len(new))
    start = next((n for n in range(shorter) if old[n] != new[n]), shorter)
    end = next((n for n in range(shorter - start) if old[~n] != new[~n]), shorter - start)
    old, new = old[start : len(old) - end], new[start : len(new) - end]
    matcher = SequenceMatcher(None, old, new, autojunk=len(new) > _LONG)
    spans = [span for kind, *span in matcher.get_opcodes() if kind != "equal"]
    return [[(start + span[n], start + span[n + 1]) for span in spans] for n in (0, 2)]


def changes_between(before: Sequence[Instruction], after: Sequence[Instruction]) -> tuple[Changes, Changes]:
    sides = [[each for each in side if each.name != "s_code_end"] for side in (before, after)]
    changed = [
        {each.offset for first, end in spans for each in side[first : max(end, first + 1)]}
        for side, spans in zip(sides, _unaligned(sides, _bytes), strict=True)
    ]
    sides = [[each for each in side if not each.name.startswith(_TIMING)] for side in sides]
    old, new = (Counter(map(_operation, side)) for side in sides)
    moved = _unaligned(sides, _operation) if old != new else [[], []]
    operations = [
        {each.offset for first, end in spans for each in side[first:end] if _operation(each) in surplus}
        for side, spans, surplus in zip(sides, moved, (old - new, new - old), strict=True)
    ]
    origins = [
        {spirv for opcode, spirv in _ORIGINS.items() if re.search(opcode, names)}
        for names in (
            "\n".join(f"{name}\n{partner}" for name, partner, *_ in each) for each in (old - new, new - old)
        )
    ]
    return Changes(changed[0], operations[0], origins[0]), Changes(changed[1], operations[1], origins[1])
