"""A ray-tracing pipeline around one shader, as Fossilize's JSON.

It is a library. In a whole pipeline a driver inlines the other stages into the ray generation shader,
where they get no row, and folds away whatever depends on stages that are not there.
"""

from fossil_datasets.errors import UnsupportedShaderError
from fossil_datasets.loose.reflection import Shader
from fossil_datasets.pipeline import Json

MAX_HIT_ATTRIBUTE_BYTES = 32

_LIBRARY = 0x800
_UNUSED = 0xFFFFFFFF
_BARYCENTRICS_BYTES = 8
_GENERAL, _TRIANGLES, _PROCEDURAL = 0, 1, 2
_GROUPS = {
    "rgen": (_GENERAL, "generalShader"),
    "rmiss": (_GENERAL, "generalShader"),
    "rcall": (_GENERAL, "generalShader"),
    "rchit": (_TRIANGLES, "closestHitShader"),
    "rahit": (_TRIANGLES, "anyHitShader"),
    "rint": (_PROCEDURAL, "intersectionShader"),
}


def ray_tracing_state(shader: Shader) -> Json:
    """The members of the create-info, less its one stage and its handles."""
    if shader.hit_attribute_bytes > MAX_HIT_ATTRIBUTE_BYTES:
        raise UnsupportedShaderError(f"hit attributes are limited to {MAX_HIT_ATTRIBUTE_BYTES} bytes")
    type, member = _GROUPS[shader.stage]
    return {
        "flags": _LIBRARY,
        "maxPipelineRayRecursionDepth": 1,
        "groups": [{"type": type, **{unused: _UNUSED for _, unused in _GROUPS.values()}, member: 0}],
        "libraryInterface": {
            "maxPipelineRayPayloadSize": shader.ray_payload_bytes,
            "maxPipelineRayHitAttributeSize": max(shader.hit_attribute_bytes, _BARYCENTRICS_BYTES),
        },
    }
