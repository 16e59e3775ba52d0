"""Reading SPIR-V and translating it to the IR."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fossil_compiler.interface import Shader
    from fossil_compiler.ir.nodes import Function
    from fossil_compiler.isa.targets import Target
    from fossil_compiler.options import Options


def translate(shader: "Shader", target: "Target", options: "Options") -> "Function":
    """The IR of a shader's entry point. Those who only read modules do not pay for importing this."""
    from fossil_compiler.spirv import translation

    return translation.translate(shader, target, options)
