"""Which register each argument arrives in."""

from fossil_compiler.abi.tables import USER_SGPRS
from fossil_compiler.interface import Argument
from fossil_compiler.mir.model import SGPR, Program
from fossil_spirv.errors import Unsupported

Key = tuple[str, int]

_POINTERS = ("set", "driver_table", "push_constants", "vertex_buffers")
_SYSTEM_SGPRS = ("workgroup_id", "primitive_mask", "scratch_offset")  # the hardware puts these last
_NGG_SGPRS = {"group_info": 2, "wave_info": 3, "scratch_offset": 5, "attribute_offset": 5}
_NGG_FIRST_USER_SGPR = 8
_NGG_VGPRS = {"primitive": 0, "vertex_id": 5, "instance_id": 8}
_BARYCENTRICS = tuple(f"{how}_{at}" for how in ("persp", "linear") for at in ("sample", "center", "centroid"))
_FRAGMENT_SINGLES = (
    *(("position", i) for i in range(4)),
    ("front_face", 0),
    ("ancillary", 0),
    ("coverage", 0),
)


def _sgpr_layout(wanted: list[Key]) -> list[Key | None]:
    pointers = sorted(key for key in wanted if key[0] in _POINTERS)
    others = sorted(key for key in wanted if key[0] not in _POINTERS + _SYSTEM_SGPRS)
    spare = USER_SGPRS - len(pointers) - len(others)
    if spare < 0:
        raise Unsupported(f"more descriptor sets than fit in {USER_SGPRS} user SGPRs")
    layout: list[Key | None] = []
    for i, pointer in enumerate(pointers):  # a gap lets the pointer widen in place
        layout += [pointer, None] if i < spare else [pointer]
    return [*layout, *others, *(key for kind in _SYSTEM_SGPRS for key in sorted(wanted) if key[0] == kind)]


def _at_fixed_places(wanted: list[Key], places: dict[str, int], count: int) -> list[Key | None]:
    by_register = {places[key[0]]: key for key in wanted if key[0] in places}
    return [by_register.get(register) for register in range(count)]


def _ngg_sgpr_layout(wanted: list[Key]) -> list[Key | None]:
    user = _sgpr_layout([key for key in wanted if key[0] not in _NGG_SGPRS])
    return _at_fixed_places(wanted, _NGG_SGPRS, _NGG_FIRST_USER_SGPR) + user


def _vgpr_layout(wanted: list[Key], program: Program) -> list[Key | None]:
    if program.launch.ngg:
        last = _NGG_VGPRS["instance_id" if ("instance_id", 0) in wanted else "vertex_id"]
        return _at_fixed_places(wanted, _NGG_VGPRS, last + 1)
    if program.launch.stage == "cs" and program.target.packed_local_id:
        return [("local_ids", 0)]
    if program.launch.stage == "cs":
        return [("local_id", axis) for axis in range(1 + max((axis for _, axis in wanted), default=0))]
    if program.launch.stage == "vs":
        gap = [None] * (program.target.instance_id_vgpr - 1)
        return (
            [("vertex_id", 0), *gap, ("instance_id", 0)]
            if ("instance_id", 0) in wanted
            else [("vertex_id", 0)]
        )
    kinds = {kind for kind, _ in wanted}
    # The hardware always loads a pair, and gives w only with a perspective one.
    needed = _BARYCENTRICS[:3] if ("position", 3) in wanted else _BARYCENTRICS
    if kinds.isdisjoint(needed):
        kinds.add("persp_center")
    pairs = [kind for kind in _BARYCENTRICS if kind in kinds]
    return [
        *((kind, i) for kind in pairs for i in range(2)),
        *(key for key in _FRAGMENT_SINGLES if key in wanted),
    ]


def place_arguments(program: Program) -> dict[int, int]:
    """Record the arguments in the launch state. Returns their registers by temporary."""
    start = program.blocks[0].instrs[0]
    values = dict(zip(start.fields.arguments, start.defs, strict=True))
    layout = _ngg_sgpr_layout if program.launch.ngg else _sgpr_layout
    sgprs = layout([key for key, value in values.items() if value.kind == SGPR])
    vgprs = _vgpr_layout([key for key, value in values.items() if value.kind != SGPR], program)
    launch = program.launch
    launch.sgpr_arguments = [Argument(*key, register) for register, key in enumerate(sgprs) if key]
    launch.vgpr_arguments = [Argument(*key, register) for register, key in enumerate(vgprs) if key]
    launch.sgprs, launch.vgprs = len(sgprs), len(vgprs)
    return {
        values[kind, number].id: register
        for kind, number, register in launch.sgpr_arguments + launch.vgpr_arguments
        if (kind, number) in values
    }
