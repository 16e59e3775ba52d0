"""Linking: which varyings exist, and the parameter slot of each."""

from fossil_compiler.abi.tables import PARAMETERS, RASTERISER_VARYINGS
from fossil_compiler.abi.usage import outputs_of
from fossil_compiler.errors import Unsupported
from fossil_compiler.interface import Varying
from fossil_compiler.ir.nodes import Function, Node, walk

Place = tuple[int, int]  # location, component
_KINDS = {"persp": "smooth", "linear": "smooth", "flat": "flat", "vertex": "vertex"}
_FIRST_RASTERISED = min(RASTERISER_VARYINGS.values())


def rasteriser_place(name: str, index: int) -> Place:
    return RASTERISER_VARYINGS[name] + index // 4, index % 4


def _read_by(fragment: Function | None) -> dict[Place, str]:
    """The varyings that a fragment shader reads, and the kind of parameter that each needs."""
    read = {}
    for node in walk(fragment.body) if fragment else ():
        if node.op.name == "input":
            read[node.attr.location, node.attr.component] = _KINDS[node.attr.interpolation]
        elif node.op.name == "builtin" and node.attr[0] in RASTERISER_VARYINGS:
            read[rasteriser_place(*node.attr)] = "smooth"
    return read


def _by_location(places: set[Place], first_parameter: int = 0) -> list[Varying]:
    locations = sorted({location for location, _ in places})
    return [
        Varying(location, component, 4 * (first_parameter + locations.index(location)) + component)
        for location, component in sorted(places)
    ]


def _packed(read: dict[Place, str], written: dict[Place, Node]) -> list[Varying]:
    varyings = []
    next_slot = 0
    for kind in dict.fromkeys(_KINDS.values()):  # the hardware treats a whole parameter alike
        slots: dict[Node, int] = {}
        for place in sorted(place for place in read if read[place] == kind and place[0] < _FIRST_RASTERISED):
            value = written.get(place)
            if value is None or value.op.name in ("const", "undef"):
                varyings.append(Varying(*place, None, (value and value.attr) or 0))
            else:
                varyings.append(Varying(*place, slots.setdefault(value, next_slot + len(slots))))
        next_slot += len(slots) + 3 & ~3
    rasterised = {place for place in read if place[0] >= _FIRST_RASTERISED}
    return varyings + _by_location(rasterised, next_slot // 4)


def plan_varyings(vertex: Function | None, fragment: Function | None, link: bool) -> list[Varying]:
    """With `link`, only what is read, tightly packed. Otherwise everything, a parameter per location."""
    read = _read_by(fragment)
    if fragment:
        fragment.launch.per_vertex = frozenset(place[0] for place in read if read[place] == "vertex")
    outputs = outputs_of(vertex) if vertex else {}
    written = {(where, part): value for (where, part), value in outputs.items() if isinstance(where, int)}
    if any(location >= _FIRST_RASTERISED for location, _ in written):
        raise Unsupported(f"a varying at location {_FIRST_RASTERISED} or above")
    varyings = _packed(read, written) if link and vertex else _by_location({*read, *written})
    if any((varying.slot or 0) >= 4 * PARAMETERS for varying in varyings):
        raise Unsupported(f"more than {PARAMETERS} varyings")
    return varyings
