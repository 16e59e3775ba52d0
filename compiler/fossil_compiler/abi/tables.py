"""Numbers that the ABI fixes."""

from fossil_compiler.ir.opcodes import DRIVER_TABLE

VERTEX_BUFFERS = -2
TABLE_POINTERS = {DRIVER_TABLE: "driver_table", VERTEX_BUFFERS: "vertex_buffers"}
"""The descriptor tables that are not the application's sets, and the arguments that point to them."""

USER_SGPRS = 16

ATTRIBUTE_RING = 48  # its descriptor's place in the driver's table

DEPTH_TARGET, NULL_TARGET, POSITION_TARGET, PRIMITIVE_TARGET, PARAMETER_TARGET = 8, 9, 12, 20, 32
DUAL_SOURCE_TARGET = 21  # and the next
PARAMETERS = 32

RASTERISER_VARYINGS = {
    "PointCoord": 32,
    "PrimitiveId": 33,
    "ViewportIndex": 34,
    "ClipDistance": 35,
    "CullDistance": 37,
}
"""Built-in fragment inputs that arrive as varyings, and their first locations."""
