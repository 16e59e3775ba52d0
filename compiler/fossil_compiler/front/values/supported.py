"""The types that the compiler has no values of."""

from fossil_spirv.errors import Unsupported
from fossil_spirv.types import Type

_KINDS = (
    "Void", "Bool", "Int", "Float", "Vector", "Matrix", "Array", "Struct", "Pointer", "Function", "Image",
    "Sampler", "SampledImage",
)  # fmt: skip
_FEATURES = {
    "AccelerationStructureKHR": "ray queries (RayQueryKHR)",
    "RayQueryKHR": "ray queries (RayQueryKHR)",
    "CooperativeMatrixKHR": "cooperative matrices (CooperativeMatrixKHR)",
    "CooperativeMatrixNV": "cooperative matrices (CooperativeMatrixNV)",
}


def require_supported(type: Type) -> None:
    if type.kind not in _KINDS:
        raise Unsupported(_FEATURES.get(type.kind, f"OpType{type.kind}"))
    if type.has_other_encoding:
        raise Unsupported("bfloat16 and 8-bit floats")
    if type.is_scalar and type.width not in ((16, 32, 64) if type.is_float else (8, 16, 32, 64)):
        raise Unsupported(f"{'floats' if type.is_float else 'integers'} of {type.width} bits")
    if type.kind in ("Vector", "Matrix") and type.count > 4:
        raise Unsupported(f"a {type.kind.lower()} of {type.count} parts")
    if type.kind != "Image":
        return
    if type.dim not in ("1D", "2D", "3D", "Cube", "Buffer", "SubpassData"):
        raise Unsupported(f"images of dimension {type.dim}")
    if type.element.width == 64:
        raise Unsupported("images of 64-bit texels (Int64ImageEXT)")
    if type.multisampled and type.dim not in ("2D", "SubpassData"):
        raise Unsupported(f"multisampled images of dimension {type.dim}")
