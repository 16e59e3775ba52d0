"""Which value RADV puts in which register.

The ACO IR shows the registers, which of them are live and which are addresses, but not what they mean. The
order of the arguments is fixed; which of them a shader has depends on what survived optimisation. So this
module lists every layout that fits both the IR and the SPIR-V, the likeliest first.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations, islice, product
from typing import NamedTuple

from fossil_check.binary import Argument
from fossil_check.drivers.radv.descriptors import is_dynamic
from fossil_check.drivers.radv.listing import Listing, Register
from fossil_check.drivers.radv.state import State
from fossil_check.drivers.radv.usage import Usage

_MAX_LAYOUTS = 64

Key = tuple[str, int]
Option = tuple[int, tuple[Key, ...]]
"""A cost, which is 2 for each surprise, and the arguments that it stands for, an SGPR each."""
_Picks = dict[tuple[int, ...], int]
"""Choices of push constants, each with its cost."""

_RING = (("ring_offsets", 0), ("ring_offsets", 1))
_INLINE: list[Option] = [(0, (("push_constant", -1),))]  # as many as the other arguments leave room for
_UNUSED = "unused", 0
_POINTERS = {
    "set",
    "sets",
    "push_constants",
    "dynamic_buffers",
    "dynamic_starts",
    "vertex_buffers",
    "epilog",
    "queries",
}
_MAX_DIRECT_SETS = 6
_INLINE_WITH_POINTER = 8  # push constants in registers, if others are loaded
_FEWEST_USER_SGPRS = 16

# What the hardware can give a fragment shader, in its order, with the registers of each.
_FRAGMENT_INPUTS: list[tuple[Key, ...]] = [
    tuple((kind, first + number) for number in range(size))
    for kind, first, size in (
        *((f"persp_{place}", 0, 2) for place in ("sample", "center", "centroid")),
        ("persp_pull_model", 0, 3),
        *((f"linear_{place}", 0, 2) for place in ("sample", "center", "centroid")),
        ("line_stipple", 0, 1),
        *(("position", channel, 1) for channel in range(4)),
        *((kind, 0, 1) for kind in ("front_face", "ancillary", "coverage", "pixel_position")),
    )
]
_PERSP_CENTER, _LINEAR, _STIPPLE, _POSITION, _FRONT_FACE, _ANCILLARY, _COVERAGE = 1, 4, 7, 8, 12, 13, 14


class Layout(NamedTuple):
    sgprs: tuple[Argument, ...]
    vgprs: tuple[Argument, ...]


def layouts(listing: Listing, usage: Usage, state: State) -> tuple[list[Layout], bool]:
    """The likeliest that fit, and whether they are all."""
    vectors = _vector_layouts(listing)
    ranked = [Layout(sgprs, vgprs) for sgprs in _scalar_layouts(listing, usage, state) for vgprs in vectors]
    return ranked[:_MAX_LAYOUTS], len(ranked) <= _MAX_LAYOUTS


def _always(*keys: Key) -> list[Option]:
    return [(0, keys)]


def _maybe(possible: bool, *keys: Key, likely: bool = True) -> list[Option]:
    return [(2 * likely, ()), (2 * (not likely), keys)] if possible else [(0, ())]


def _axes(kind: str, count: int) -> list[Key]:
    return [(kind, axis) for axis in range(count)]


def _resource_options(listing: Listing, usage: Usage, state: State) -> list[list[Option]]:
    sets: dict[int, bool] = {}
    for (number, _), likely in sorted(usage.bindings.items()):
        sets[number] = sets.get(number) or likely
    if len(sets) > _MAX_DIRECT_SETS:
        one_missing = [(2, tuple(("set", n) for n in kept)) for kept in combinations(sets, len(sets) - 1)]
        options = [[(0, tuple(("set", n) for n in sets)), (1, (("sets", 0),)), *one_missing]]
    else:
        options = [_maybe(True, ("set", number), likely=likely) for number, likely in sets.items()]
    dynamic = any(is_dynamic(each) and each[:2] in usage.bindings for each in state.bindings)
    separate = dynamic and listing.release.separates_dynamic_buffers
    return [
        *options,
        [(0, ()), (0, (("push_constants", 0),))] if usage.push_dwords or dynamic else _always(),
        _maybe(separate, ("dynamic_buffers", 0)),
        _maybe(separate and not state.pipeline.linked, ("dynamic_starts", 0), likely=False),
        _INLINE,
    ]


def _compute_options(listing: Listing, usage: Usage) -> list[list[Option]]:
    grid = (
        _axes("workgroup_count", 3) if listing.chip.has_grid_in_sgprs else _axes("workgroup_count_address", 2)
    )
    ids = [
        _maybe(
            not listing.chip.has_ids_in_ttmps
            and bool({("WorkgroupId", axis), ("GlobalInvocationId", axis)} & usage.builtins),
            ("workgroup_id", axis),
        )
        for axis in range(3)
    ]
    counts_waves = usage.reads("LocalInvocationIndex", "SubgroupId", "NumSubgroups")
    # NIR also derives the local index from the local id, and the other way round.
    may_count = counts_waves or usage.reads("LocalInvocationId", "GlobalInvocationId")
    return [
        _maybe(usage.reads("NumWorkgroups"), *grid),
        *ids,
        _maybe(may_count, ("workgroup_info", 0), likely=counts_waves),
    ]


def _vertex_options(listing: Listing, usage: Usage, state: State) -> list[list[Option]]:
    attributes = state.pipeline.attributes
    if listing.has_prolog:  # which has the first three
        own = ("base_vertex", 0), ("draw_index", 0), ("base_instance", 0)
        return [_always(_UNUSED, _UNUSED, _UNUSED, *own)]
    instanced = any(each.per_instance and each.location in listing.attributes for each in attributes or ())
    return [
        _maybe(bool(listing.attributes), ("vertex_buffers", 0)),
        _always(("base_vertex", 0)),
        _maybe(usage.reads("DrawIndex"), ("draw_index", 0)),
        _maybe(instanced or usage.reads("BaseInstance", "InstanceIndex"), ("base_instance", 0)),
    ]


def _primitive_options(listing: Listing) -> list[list[Option]]:
    """What an NGG shader takes last."""
    return [
        _maybe(listing.release.has_ngg_lds_layout, _UNUSED),
        _maybe(True, ("ngg_state", 0), likely=False),
        _maybe(listing.culls, *_axes("culling", 5)),  # LDS and a barrier may also pass the primitive's id
        _maybe(not listing.chip.has_gds_queries, ("queries", 0), likely=False),
    ]


def _options(listing: Listing, usage: Usage, state: State) -> list[list[Option]]:
    """The choices that make up a layout, in the order of their registers."""
    resources = _resource_options(listing, usage, state)
    scratch = _always() if listing.chip.flat_scratch == "known" else _always(("scratch_offset", 0))
    if listing.stage == "cs":
        has_rings = listing.release.compute_always_has_rings or listing.chip.flat_scratch != "known"
        return [_always(*_RING * has_rings), *resources, *_compute_options(listing, usage), scratch]
    if listing.stage == "fs":
        epilog = _always(*_axes("epilog", listing.has_epilog))
        own = _maybe(True, ("fragment_state", 0), likely=False)
        provoking = _maybe(usage.reads_barycentrics, ("provoking_vertex", 0))
        view = _maybe(
            listing.release.fragments_take_view_index and usage.reads("ViewIndex"), ("view_index", 0)
        )
        user = [*resources, epilog, own, view]
        return [_always(*_RING), *user, _always(("primitive_mask", 0)), provoking, scratch]
    view = _maybe(bool(state.pipeline.multiview) or usage.reads("ViewIndex"), ("view_index", 0))
    user = [*_vertex_options(listing, usage, state), *resources, view]
    if not listing.ngg:
        return [_always(*_RING), *user, scratch]
    offset = "attribute_offset" if listing.chip.has_attribute_ring else "scratch_offset"
    system = ("group_info", 0), ("wave_info", 0), _UNUSED, (offset, 0), _UNUSED, _UNUSED
    return [_always(*_RING, *system), *user, *_primitive_options(listing)]


def _scalar_layouts(listing: Listing, usage: Usage, state: State) -> list[tuple[Argument, ...]]:
    registers = [each for each in listing.sgprs for _ in range(each.size)]
    needs_memory = usage.has_push_array or bool(usage.indexed) or any(map(is_dynamic, state.bindings))
    costs: dict[tuple[Argument, ...], int] = {}
    for choice in product(*_options(listing, usage, state)):
        keys = [key for _, part in choice for key in part]
        at, inline = keys.index(_INLINE[0][1][0]), len(registers) - len(keys) + 1
        if not 0 <= inline <= len(usage.push_dwords):
            continue
        keys[at : at + 1] = keys[at : at + 1] * inline
        pairs = list(zip(keys, registers, strict=True))
        if any(register.pointer and key[0] not in _POINTERS for key, register in pairs):
            continue
        if any(register.live and key == _UNUSED for key, register in pairs):
            continue
        cost = sum(cost for cost, _ in choice)
        # An address that only gets an index added to it is not seen as one.
        cost += 4 * sum(key[0] in _POINTERS and each.live and not each.pointer for key, each in pairs)
        places = [place for place in range(at, at + inline) if registers[place].live]
        pointer = next((each for key, each in pairs if key[0] == "push_constants" and each.live), None)
        is_full = inline == _INLINE_WITH_POINTER or len(registers) >= _FEWEST_USER_SGPRS
        if pointer and (
            inline > _INLINE_WITH_POINTER or not (is_full or needs_memory or _trimmed(usage, pointer))
        ):
            continue
        live = [each.live for each in registers[at : at + inline]]
        for dwords, extra in _inline_dwords(usage, live, pointer).items():
            for place, dword in zip(places, dwords, strict=True):
                keys[place] = "push_constant", dword
            layout = tuple(Argument(*key, place) for place, key in enumerate(keys) if registers[place].live)
            costs[layout] = min(costs.get(layout, cost + extra), cost + extra)
    return sorted(costs, key=costs.__getitem__)


def _trimmed(usage: Usage, pointer: Register) -> set[int]:
    """Mesa 26 loads a vector whose first components are not read, although there may be registers for it."""
    return {dword for load in pointer.loads if load.start in usage.inner for dword in load}


def _inline_dwords(usage: Usage, live: Sequence[bool], pointer: Register | None) -> _Picks:
    """The likeliest ways to pick the push constants for the registers that are `live`.

    RADV takes the lowest, in order. A dead register most likely holds one too, of which no use is left.
    """
    trimmed = _trimmed(usage, pointer) if pointer else set()
    loads = pointer.loads if pointer else ()
    first_loaded = min((load.start for load in loads if load.start not in trimmed), default=None)
    pool = [dword for dword in sorted(usage.push_dwords) if first_loaded is None or dword < first_loaded]
    passed_over = len(pool) < sum(live)  # as are those that have fewer than 32 bits or a computed index
    # By the number of registers that are accounted for.
    best: list[_Picks] = [{(): int(passed_over)}, *({} for _ in live)]

    def pass_dead_registers() -> None:
        for size, is_live in enumerate(live):
            if not is_live:
                best[size + 1] = _cheapest(best[size + 1], _extended(best[size], 2))

    pass_dead_registers()
    for dword in sorted(usage.push_dwords) if passed_over else pool:
        likely, needed = usage.push_dwords[dword], dword in usage.needed
        for size in range(len(live), -1, -1):
            is_loaded = pointer is not None and (
                not any(live[size:]) or passed_over or dword in usage.indexed or dword in trimmed
            )
            ways = [_extended(best[size], 2 * (likely and not is_loaded))] if is_loaded or not needed else []
            if size and live[size - 1]:
                doubt = (not likely or dword in trimmed) + (dword not in usage.read)
                ways.append(_extended(best[size - 1], doubt, dword))
            elif size and not needed:
                ways.append(best[size - 1])
            best[size] = _cheapest(*ways)
        pass_dead_registers()
    return best[-1]


def _extended(picks: _Picks, cost: int, *dwords: int) -> _Picks:
    return {chosen + dwords: before + cost for chosen, before in picks.items()}


def _cheapest(*ways: _Picks) -> _Picks:
    merged: _Picks = {}
    for cost, chosen in sorted((cost, chosen) for picks in ways for chosen, cost in picks.items()):
        merged.setdefault(chosen, cost)
    return dict(islice(merged.items(), _MAX_LAYOUTS + 1))


def _vector_layouts(listing: Listing) -> list[tuple[Argument, ...]]:
    registers = [each for each in listing.vgprs for _ in range(each.size)]
    found = []
    for keys in _fragment_vgprs(listing) if listing.stage == "fs" else [_fixed_vgprs(listing, registers)]:
        pairs = list(enumerate(zip(keys, registers, strict=False)))
        if len(keys) == len(registers) and not any(key == _UNUSED and each.live for _, (key, each) in pairs):
            # The hardware's rules for a fragment shader are about all that is enabled, live or not.
            given = [(key, place) for place, (key, each) in pairs if each.live or listing.stage == "fs"]
            found.append(tuple(Argument(*key, place) for key, place in given))
    return found


def _fixed_vgprs(listing: Listing, registers: Sequence[Register]) -> Sequence[Key]:
    keys = _hardware_vgprs(listing, registers)
    if listing.has_prolog:
        fetched = sum(each.size == 4 for each in registers)
        keys = [*keys, *_axes("attribute", fetched), *[_UNUSED] * (len(registers) - len(keys) - fetched)]
    return keys


def _hardware_vgprs(listing: Listing, registers: Sequence[Register]) -> Sequence[Key]:
    if listing.stage == "cs":
        return [("local_ids", 0)] if len(registers) == 1 else _axes("local_id", 3)
    vertex, instance = ("vertex_id", 0), ("instance_id", 0)
    if not listing.ngg:
        keys = [vertex, _UNUSED, ("primitive_id", 0), _UNUSED]
        keys[listing.chip.instance_id_register] = instance
        return keys
    if listing.chip.packs_primitives:
        return [("primitive", 0), ("primitive_id", 0), _UNUSED, vertex, instance]
    passthrough = len(registers) > 1 and not registers[1].live
    indices = [("primitive", 0), _UNUSED] if passthrough else _axes("vertex_indices", 2)
    return [*indices, ("primitive_id", 0), ("invocation_id", 0), _UNUSED, vertex, _UNUSED, _UNUSED, instance]


def _fragment_vgprs(listing: Listing) -> Iterator[list[Key]]:
    """The hardware packs the enabled inputs. Some are enabled only because it must have them."""
    wanted = _fragment_inputs_read(listing)
    spare = [n for n in (_PERSP_CENTER, _STIPPLE, *range(len(_FRAGMENT_INPUTS))) if n not in wanted]
    missing = len(listing.vgprs) - len(wanted)
    seen = set()
    for extra in combinations(dict.fromkeys(spare), missing) if 0 <= missing <= 4 else ():
        enabled = list(zip(sorted({*wanted, *extra}), listing.vgprs, strict=True))
        fits = all(len(_FRAGMENT_INPUTS[n]) == each.size for n, each in enabled)
        has_weights = enabled[0][0] <= _STIPPLE
        live = tuple(n for n, each in enabled if each.live)  # a centroid may fall back on its centre
        if fits and has_weights and set(live) <= wanted | {_PERSP_CENTER, _LINEAR + 1} and live not in seen:
            seen.add(live)
            yield [key for n, _ in enabled for key in _FRAGMENT_INPUTS[n]]


def _fragment_inputs_read(listing: Listing) -> set[int]:
    """Today's NIR names the arguments. Older NIR has an intrinsic for each."""
    wanted = set(listing.vector_arguments)
    for index, names in enumerate(("sample", "(?:pixel|at_offset|at_sample)", "centroid")):
        wanted |= {index + _LINEAR * linear for linear in listing.interpolations(names)}
    wanted |= {_POSITION + channel for channel in listing.channels_read("load_frag_coord")}
    wanted |= {_POSITION + channel for channel in listing.channels_read("load_sample_pos") if channel < 2}
    intrinsics = {
        _FRONT_FACE: "load_front_face",
        _ANCILLARY: "load_(sample_id|frag_shading_rate)",
        _COVERAGE: "load_sample_mask_in",
    }
    return wanted | {index for index, name in intrinsics.items() if listing.uses(name)}
