"""Linking: which varyings exist, and the parameter slot of each."""

from collections import Counter

from fossil_compiler.abi.tables import PARAMETERS, RASTERISER_VARYINGS
from fossil_compiler.abi.usage import outputs_of
from fossil_compiler.interface import Varying
from fossil_compiler.ir.nodes import Function, Node, walk
from fossil_compiler.isa.opcodes import OPCODES
from fossil_spirv.errors import Unsupported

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


def _worth_halving(vertex: Function, fragment: Function) -> set[Place]:
    """The varyings that both stages allow 16 bits, and that only 16-bit or relaxed arithmetic reads."""
    places = vertex.narrow_varyings & fragment.narrow_varyings
    interpolates = any(
        OPCODES[name].exists(fragment.target) for name in ("v_interp_p2_f16", "v_interp_p2_f16_f32")
    )
    if not interpolates or any(
        each.float16.denormals or each.float16.rounding for each in (vertex, fragment)
    ):
        return set()
    for node in walk(fragment.body) if places else ():
        for value in node.args:
            if value.op.name == "input" and (value.args or not (node.relaxed or node.op.name == "f2f16")):
                places.discard((value.attr.location, value.attr.component))
    return places


def _by_location(places: set[Place], first_parameter: int = 0) -> list[Varying]:
    locations = sorted({location for location, _ in places})
    return [
        Varying(location, component, 4 * (first_parameter + locations.index(location)) + component)
        for location, component in sorted(places)
    ]


def _parameters(read: dict[Place, str]) -> int:
    return sum(-(-count // (8 if kind == "half" else 4)) for kind, count in Counter(read.values()).items())


def _packed(read: dict[Place, str], written: dict[Place, Node], halves: dict[Place, int]) -> list[Varying]:
    """Notes in `halves` where each 16-bit varying is in its slot."""
    varyings = []
    next_slot = 0
    for kind in ("smooth", "half", "flat", "vertex"):  # the hardware treats a whole parameter alike
        numbers: dict[Node, int] = {}
        shared = 2 if kind == "half" else 1
        for place in sorted(place for place in read if read[place] == kind and place[0] < _FIRST_RASTERISED):
            value = written.get(place)
            if value is None or value.op.name in ("const", "undef"):
                varyings.append(Varying(*place, None, (value and value.attr) or 0))
            else:
                slot, half = divmod(numbers.setdefault(value, len(numbers)), shared)
                varyings.append(Varying(*place, next_slot + slot))
                if kind == "half":
                    halves[place] = half
        next_slot += -(-len(numbers) // shared) + 3 & ~3
    rasterised = {place for place in read if place[0] >= _FIRST_RASTERISED}
    return varyings + _by_location(rasterised, next_slot // 4)


def plan_varyings(
    vertex: Function | None, fragment: Function | None, link: bool, halve: bool
) -> list[Varying]:
    """With `link`, only what is read, tightly packed. Otherwise everything, a parameter per location."""
    read = _read_by(fragment)
    if fragment:
        fragment.launch.per_vertex = frozenset(place[0] for place in read if read[place] == "vertex")
    outputs = outputs_of(vertex) if vertex else {}
    written = {(where, part): value for (where, part), value in outputs.items() if isinstance(where, int)}
    if any(location >= _FIRST_RASTERISED for location, _ in written):
        raise Unsupported(f"a varying at location {_FIRST_RASTERISED} or above")
    if link and vertex:
        if fragment and halve:
            fragment.launch.varying_halves = vertex.launch.varying_halves
            narrow = [place for place in _worth_halving(vertex, fragment) if read.get(place) == "smooth"]
            if _parameters(read | dict.fromkeys(narrow, "half")) <= _parameters(read):
                read |= dict.fromkeys(narrow, "half")
        varyings = _packed(read, written, vertex.launch.varying_halves)
    else:
        varyings = _by_location({*read, *written})
    if any((varying.slot or 0) >= 4 * PARAMETERS for varying in varyings):
        raise Unsupported(f"more than {PARAMETERS} varyings")
    return varyings
