"""What a shader's execution modes, and an instruction's decorations, promise of its floats."""

from collections.abc import Iterable
from dataclasses import replace

from fossil_check.interpreter.floats import FORMATS, Arithmetic
from fossil_spirv.operands import flags_of
from fossil_spirv.reader import Decorations, Words

_REWRITES = {"Fast", "AllowContract", "AllowReassoc", "AllowTransform"}


def _with_fast_math(math: Arithmetic, mask: int) -> Arithmetic:
    """FloatControls2 lists what may be assumed or rewritten. All else is preserved."""
    allowed = flags_of("FPFastMathMode", (mask,))
    return replace(
        math,
        signed_zeros=not allowed.keys() & {"Fast", "NSZ"},
        infinities=not allowed.keys() & {"Fast", "NotInf"},
        precise=not allowed.keys() & _REWRITES,
    )


class FloatControls:
    def __init__(self, modes: list[tuple[str, Words]]) -> None:
        self._defaults = {}
        for bits, format_ in FORMATS.items():
            own = {name for name, operands in modes if operands == (bits,)}
            rounding = next((mode for mode in ("RTE", "RTZ") if f"RoundingMode{mode}" in own), None)
            denormals = (
                "preserve" if "DenormPreserve" in own else "flush" if "DenormFlushToZero" in own else None
            )
            preserves = "SignedZeroInfNanPreserve" in own
            self._defaults[bits] = Arithmetic(
                format_, rounding, denormals if bits < 64 else None, preserves, preserves
            )

    def set_default(self, bits: int, fast_math: int) -> None:
        self._defaults[bits] = _with_fast_math(self._defaults[bits], fast_math)

    def default(self, bits: int) -> Arithmetic:
        return self._defaults[bits]

    def of_instruction(self, bits: int, operand_bits: Iterable[int], decorations: Decorations) -> Arithmetic:
        math = self._defaults[bits]
        if "FPFastMathMode" in decorations:
            return _with_fast_math(math, decorations["FPFastMathMode"][0])
        # A conversion preserves only what both of its widths do.
        for other in (self._defaults[each] for each in operand_bits if each != bits):
            math = replace(
                math,
                signed_zeros=math.signed_zeros and other.signed_zeros,
                infinities=math.infinities and other.infinities,
            )
        return replace(math, precise=True) if "NoContraction" in decorations else math
