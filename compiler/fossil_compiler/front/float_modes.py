"""What a module demands of floating-point arithmetic: for the whole shader, and for single instructions."""

from dataclasses import replace

from fossil_compiler.front.values.context import Context
from fossil_compiler.ir.nodes import Function
from fossil_spirv.errors import InvalidSpirv, Malformed
from fossil_spirv.operands import Words

Modes = list[tuple[str, Words]]

_CONTROLS: dict[str, dict[str, str | bool]] = {
    "DenormPreserve": {"denormals": "preserve"},
    "DenormFlushToZero": {"denormals": "flush"},
    "SignedZeroInfNanPreserve": {"preserve_special": True},
    "RoundingModeRTE": {"rounding": "rtne"},
    "RoundingModeRTZ": {"rounding": "rtz"},
}
# Of FPFastMathMode.
_IGNORES_SPECIALS = 0x7  # NotNaN, NotInf, NSZ
_MAY_REWRITE = 0x70000  # AllowContract, AllowReassoc, AllowTransform
_FAST = 0x10


def _demand(function: Function, width: int, control: str) -> None:
    """The hardware has one mode for f16 and f64."""
    field = "float32" if width == 32 else "float16"
    setattr(function, field, replace(getattr(function, field), **_CONTROLS[control]))


def apply_controls(function: Function, modes: Modes) -> None:
    for name, operands in modes:
        if name in _CONTROLS:
            _demand(function, operands[0], name)


def _defaults(t: Context, modes: Modes) -> dict[int, int]:
    """The flags of FPFastMathDefault, by width."""
    try:
        return {
            t.declared[operands[0]].width: t.constant(operands[1])
            for name, operands in modes
            if name == "FPFastMathDefault"
        }
    except Malformed as error:
        raise InvalidSpirv(f"the execution mode FPFastMathDefault: {error}") from None


def instruction_flags(t: Context, modes: Modes) -> dict[int, tuple[bool, bool]]:
    """Whether an instruction is precise and whether it is relaxed, by id, for those that are either.

    FloatControls2 is finer than we are. An instruction that lacks any leave to be rewritten is precise, and
    one that needs a kind of special value makes the shader keep them all at its width.
    """
    decorations, defaults = t.module.decorations, _defaults(t, modes)
    precise = {key for key, found in decorations.items() if "NoContraction" in found}
    relaxed = {key for key, found in decorations.items() if "RelaxedPrecision" in found}
    if defaults or any("FPFastMathMode" in found for found in decorations.values()):
        blocks = (block for key in t.usage.sizes for block in t.module.functions[key].blocks.values())
        for instruction in (each for block in blocks for each in block.body if each.result):
            own = decorations.get(instruction.result, {}).get("FPFastMathMode")
            types = (t.types.get(key) for key in (instruction.result, *instruction.operands[:3]))
            for width in {type.width for type in types if type and type.is_float}:
                flags = own[0] if own else defaults.get(width, _FAST)
                if not flags & _FAST and ~flags & _MAY_REWRITE:
                    precise.add(instruction.result)
                if not flags & _FAST and ~flags & _IGNORES_SPECIALS:
                    _demand(t.function, width, "SignedZeroInfNanPreserve")
    return {key: (key in precise, key in relaxed) for key in precise | relaxed}
