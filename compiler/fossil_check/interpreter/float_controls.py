"""What a shader's execution modes, and an instruction's decorations, promise of its floats.

The lists of instructions are those of Vulkan's "Precision and Operation of SPIR-V Instructions".
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from fossil_check.interpreter.floats import DOUBLE, FORMATS, Arithmetic
from fossil_check.interpreter.values import GENERATED, Value, unmarked
from fossil_spirv.operands import flags_of
from fossil_spirv.reader import Decorations, Words

_REWRITES = {"Fast", "AllowContract", "AllowReassoc", "AllowTransform"}

_BASIC = (
    *("FConvert", "FNegate", "FAdd", "FSub", "FMul", "Dot", "OuterProduct"),
    *("VectorTimes", "MatrixTimes", "FOrd", "FUnord", "NMin", "NMax", "NClamp", "Select", "Bitcast"),
)
# By how their names start.
_TAKE_NANS = (*_BASIC, "FDiv", "IsNan", "IsInf")
_KEEP_DENORMALS = (
    *_BASIC,
    *("FAbs", "FSign", "Radians", "Degrees", "FMin", "FMax", "FClamp", "FMix", "Fma", "DPd", "Fwidth"),
    *("PackHalf", "PackDouble", "UnpackHalf", "UnpackDouble", "IsNan", "IsInf"),
)
_NEED_NOT_FLUSH = (
    "Ldexp",
    "Frexp",
    "GroupNonUniform",
    "FDot2",
    "FaceForward",
)  # the last is listed, but only selects


def _with_fast_math(math: Arithmetic, mask: int) -> Arithmetic:
    """FloatControls2 lists what may be assumed or rewritten. All else is preserved."""
    allowed = flags_of("FPFastMathMode", (mask,))
    return replace(
        math,
        signed_zeros=not allowed.keys() & {"Fast", "NSZ"},
        infinities=not allowed.keys() & {"Fast", "NotInf"},
        nans=not allowed.keys() & {"Fast", "NotNaN"} and math.format is not DOUBLE,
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
            preserves, is_double = "SignedZeroInfNanPreserve" in own, format_ is DOUBLE
            self._defaults[bits] = Arithmetic(
                format_,
                rounding,
                None if is_double else denormals,
                signed_zeros=preserves,
                infinities=preserves,
                nans=preserves and not is_double,
            )

    def set_default(self, bits: int, fast_math: int) -> None:
        self._defaults[bits] = _with_fast_math(self._defaults[bits], fast_math)

    def default(self, bits: int) -> Arithmetic:
        return self._defaults[bits]

    def of_instruction(
        self, op: str, bits: int, operand_bits: Iterable[int], decorations: Decorations
    ) -> Arithmetic:
        math = self._defaults[bits]
        if (
            op.startswith(_NEED_NOT_FLUSH)
            if math.denormals == "flush"
            else not op.startswith(_KEEP_DENORMALS)
        ):
            math = replace(math, denormals=None) if math.denormals else math
        if "FPFastMathMode" in decorations:
            return _with_fast_math(math, decorations["FPFastMathMode"][0])
        # A conversion preserves only what both of its widths do.
        for other in (self._defaults[each] for each in operand_bits if each != bits):
            math = replace(
                math,
                signed_zeros=math.signed_zeros and other.signed_zeros,
                infinities=math.infinities and other.infinities,
                nans=math.nans and other.nans,
            )
        return replace(math, precise=True) if "NoContraction" in decorations else math

    def as_operand(self, op: str, math: Arithmetic, bits: int, value: Value) -> Value:
        """Without what the shader's controls have decided of a value, and this instruction may ignore."""
        if self._defaults[bits].has_specials and op not in ("Select", "Bitcast"):
            value = unmarked(value)
        if not (math.nans and op.startswith(_TAKE_NANS)):
            value = value.unless(np.isnan(value.centre))
        elif op not in ("IsNan", "Select", "Bitcast"):
            value = value.unless(np.isnan(value.centre) & (value.error == GENERATED))
        if (self._defaults[bits].infinities or math.has_specials) and not math.infinities:
            value = value.unless(np.isinf(value.centre))
        if self._defaults[bits].denormals == "preserve" and not op.startswith(_KEEP_DENORMALS):
            size = np.abs(value.centre)
            value = Value(value.centre, value.error + size * (size - value.error < FORMATS[bits].tiny))
        return value

    @property
    def decide_more(self) -> bool:
        """Whether `as_operand` can change anything."""
        return any(each.has_specials or each.denormals == "preserve" for each in self._defaults.values())
